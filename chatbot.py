"""Trains TensorBro, talks to it, and scores it.

    python chatbot.py --mode train
    python chatbot.py --mode chat
    python chatbot.py --mode eval

What needs TensorFlow is imported where it is used, so that prompts and refusals come at once.
"""

import json
import os
import shlex
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorbro import cli, corpora, evaluation, terminal
from tensorbro.checkpoints import Run
from tensorbro.console import say
from tensorbro.conversation import Conversation, Transcript
from tensorbro.corpora.dialogue import Pair
from tensorbro.errors import UserError
from tensorbro.files import locked
from tensorbro.processed import Processed
from tensorbro.responders import Loading
from tensorbro.responders.generator import Generator
from tensorbro.schedule import Progress, Schedule
from tensorbro.scoring import scored
from tensorbro.settings import Settings

if TYPE_CHECKING or not __package__:
    import config
    import data
else:  # installed, these four files are the package tensorbro.app
    from . import config, data

# A checkpoint's own values of these win when it is loaded, and resuming needs them unchanged.
FIXED = config.DATA_SETTINGS + config.NETWORK_SETTINGS
BUDGET = {"MINUTES", "EPOCHS"}
SMALL_CORPUS = 5000  # pairs


def _model_module() -> ModuleType:
    if TYPE_CHECKING or not __package__:
        import model
    else:
        from . import model
    return model


# ---- Train ----


def train(arguments: Namespace, settings: Settings) -> int:
    """Starts, resumes, extends or refuses, by what the run's folder holds."""
    run = Run(settings, arguments.run)
    busy = f"Another trainer is using {run.root}. Wait for it, or pick another --workspace."
    with locked(run.root, busy):
        if not arguments.fresh:
            run.read()
        _check_same_settings(run, settings)
        processed = data.prepare(settings, arguments.data, partial(_check_same_data, run))
        batches, valid = data.TrainingSet(processed, settings), data.held_out(processed, "valid")
        progress, schedule = _pick_up(run, arguments, Schedule.default(settings, batches.steps))
        if schedule.finished:
            say(
                f"The run in {run.folder} has finished, at {progress.best:.3f} bits per character.",
                "Talk to it with --mode chat, or train it further with --minutes or --epochs.",
            )
            return 0

        from tensorbro.training import Trainer

        model = _model_to_train(run, settings, processed, batches, progress)
        flags = _flags(arguments, processed.sources)
        run.record |= {"settings": settings.values, "sources": processed.sources, "flags": flags}
        say(f"Training for at most {schedule}. Ctrl-C saves and stops.")
        trainer = Trainer(model, run, batches, valid, processed.vocabulary, progress, schedule)
        if signal := trainer.train():
            say(f"Stopped and saved. Resume with: {_command('train', run)} {flags}")
            return 128 + signal
    why = "Finished" if schedule.done >= 1 else "Stopped early, as validation no longer improved"
    say(f"{why}: {progress.best:.3f} bits per character. Talk to it with: {_command('chat', run)}")
    if len(batches) < SMALL_CORPUS and settings.KEEP == "best":
        say("A corpus this small talks better learned by heart: try --preset memorize --fresh.")
    return 0


def _model_to_train(
    run: Run,
    settings: Settings,
    processed: Processed,
    batches: data.TrainingSet,
    progress: Progress,
) -> Any:
    """The run's latest weights, or new ones in a new run."""
    from tensorbro import runtime

    say(runtime.describe_device())
    with cli.no_garbage_collection():
        build = _model_module().TrainableModel
        model = build(settings, batches.token_counts, len(batches), progress.seed)
    if run.record:
        run.restore("latest", model.session, model.state_saver)
        say(f"Resuming at step {progress.step:,}.")
        if changed := _differences(run, settings, sorted(settings.values.keys() - BUDGET)):
            say(f"Settings have changed: until now it had {changed}.")
    else:
        if aside := run.move_aside():
            say(f"The old run is now --run {aside}.")
        run.begin(processed.vocabulary, data=processed.fingerprint, context=batches.has_context)
    return model


def _pick_up(run: Run, arguments: Namespace, default: Schedule) -> tuple[Progress, Schedule]:
    """Where the run stands, and the schedule to follow: its own, unless the flags set another."""
    asked = (arguments.minutes, arguments.epochs)
    wanted = Schedule(*asked) if any(asked) else default
    if not run.record:
        return Progress(seed=arguments.seed or 0), wanted
    saved = dict(run.record["progress"])
    own = Schedule(**saved.pop("schedule"))
    keeps_own = not any(asked) or (asked == (own.minutes, own.epochs) and not own.finished)
    return Progress(**saved), own if keeps_own else wanted


def _differences(run: Run, settings: Settings, names: Sequence[str]) -> str:
    new = settings.values
    old = new | run.record.get("settings", {})
    return "; ".join(f"{n}={old[n]}, not {new[n]}" for n in names if old[n] != new[n])


def _check_same_settings(run: Run, settings: Settings) -> None:
    if changed := _differences(run, settings, FIXED):
        raise _mismatch(run, f"has {changed}")


def _check_same_data(run: Run, fingerprint: str, sources: list[str]) -> None:
    if run.record.get("data", fingerprint) != fingerprint:
        old, new = ", ".join(run.record["sources"]), ", ".join(sources)
        difference = f"{old} before it changed" if old == new else f"{old}, not {new}"
        raise _mismatch(run, f"was trained on other data: {difference}")


def _mismatch(run: Run, difference: str) -> UserError:
    return UserError(
        f"The run in {run.folder} {difference}. (Its flags were: {run.record['flags']})\n"
        "Use --run NAME to train a new one beside it, or --fresh to move it aside."
    )


def _flags(arguments: Namespace, sources: list[str]) -> str:
    preset = ["--preset", arguments.preset] if arguments.preset else []
    changes = [part for change in arguments.set for part in ("--set", change)]
    return shlex.join(["--data", *sources, *preset, *changes])


def _command(mode: str, run: Run) -> str:
    words = [*(["tensorbro"] if __package__ else ["python", "chatbot.py"]), "--mode", mode]
    words += ["--workspace", str(run.workspace)] if run.workspace.parts else []
    return shlex.join([*words, "--run", run.name] if run.name else words)


# ---- Chat ----


def find_trained(settings: Settings, name: str | None = None) -> Run:
    run = Run(settings, name)
    if not run.read():
        others = (
            f"\nThese runs exist, for --run: {', '.join(run.others())}." if run.others() else ""
        )
        raise UserError(
            f"No model is trained in {run.folder}. Train one: {_command('train', run)}{others}"
        )
    return run


def load_bot(run: Run, settings: Settings, seed: int | None = None) -> Generator:
    """The run's best weights, on the CPU. Its architecture wins; how it decodes stays free."""
    settings = settings.but(**{name: run.record["settings"][name] for name in FIXED})
    if not run.record["context"]:  # it has only ever seen lone prompts
        settings = settings.but(CONTEXT_TURNS=1)
    vocabulary = run.vocabulary()
    with cli.no_garbage_collection():
        model = _model_module().ChatBotModel(settings, np.zeros(len(vocabulary)))
    run.restore("best", model.session, model.weights_saver)
    return Generator(model, vocabulary, seed)


def chat(arguments: Namespace, settings: Settings) -> int:
    run = find_trained(settings, arguments.run)
    transcript = Transcript(settings.folder("PROCESSED_PATH") / settings.OUTPUT_FILE)

    def load() -> Generator:
        bot = load_bot(run, settings, arguments.seed)
        bot.respond(["hi"])  # a session's first run is slow, so it is spent while the user types
        return bot

    terminal.chat(Conversation(Loading(load), transcript))
    return 0


# ---- Eval ----


def evaluate(arguments: Namespace, settings: Settings) -> int:
    run = find_trained(settings, arguments.run)
    seed = arguments.seed or 0
    random = np.random.default_rng(seed)
    if arguments.data:
        pairs = evaluation.sample(
            _all_pairs(arguments.data, settings), settings.TESTSET_SIZE, random
        )
    else:
        pairs = _held_out_pairs(arguments.split or "valid", run, settings)
    if not pairs:
        raise UserError("There are no pairs to score. Choose another --split or --data.")
    figures = evaluation.evaluate(load_bot(run, settings, seed), pairs, random)
    print(json.dumps(figures) if arguments.json else evaluation.table(figures))
    return 0


def _all_pairs(names: Sequence[str], settings: Settings) -> Sequence[Pair]:
    sources = [corpora.find(name, settings.folder("DATA_PATH")) for name in names]
    with cli.no_garbage_collection():
        dialogues = (dialogue for source in sources for dialogue in source.read(Counter()))
        return scored(
            [pair for dialogue in dialogues for pair in data.to_pairs(dialogue, Counter())]
        )


def _held_out_pairs(split: str, run: Run, settings: Settings) -> list[Pair]:
    processed = Processed(settings.folder("PROCESSED_PATH"))
    if not processed.is_whole():
        raise UserError(f"{processed.folder} is not prepared. Run data.py, or give --data SOURCE.")
    if processed.sources != run.record["sources"]:
        say(f"Scoring {', '.join(processed.sources)}, which this run was not trained on.")
    return data.held_out(processed, split)


# ---- Command line ----

MODES = {"train": train, "chat": chat, "eval": evaluate}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = cli.chatbot_arguments(argv)
    if arguments.mode != "train":
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # the GPU's memory is the trainer's
    return MODES[arguments.mode](arguments, cli.settings_from(arguments, config))


def command() -> None:
    """The installed `tensorbro` command."""
    cli.run(main)


if __name__ == "__main__":
    command()
