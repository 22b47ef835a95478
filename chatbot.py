"""Trains TensorBro, talks to it, and scores it. This file builds the parts and wires them up.

    python chatbot.py --mode train
    python chatbot.py --mode chat
    python chatbot.py --mode eval | duet | serve | submit

What is slow to load is imported where it is used, so that prompts and refusals come at once.
"""

import getpass
import json
import os
import shlex
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorbro import settings as settings_module
from tensorbro.chat import terminal
from tensorbro.chat.bot import Bot, hybrid_indexes, safety_filter
from tensorbro.chat.duet import duet
from tensorbro.chat.session import Session
from tensorbro.chat.transcript import Transcript
from tensorbro.cli import arguments as cli
from tensorbro.console import say
from tensorbro.corpora import finding
from tensorbro.corpora.dialogue import Pair
from tensorbro.dataset.processed import Processed
from tensorbro.decoding.scoring import scored
from tensorbro.errors import UserError
from tensorbro.evaluation import replies as evaluation
from tensorbro.files import locked
from tensorbro.responders.generator import Generator
from tensorbro.responders.hybrid import SMALL_CORPUS
from tensorbro.settings import Settings
from tensorbro.store import Store
from tensorbro.training.plan import BUDGET, Plan
from tensorbro.training.runs import Run
from tensorbro.training.schedule import Progress, Schedule

if TYPE_CHECKING or not __package__:
    import config
    import data
else:  # installed, these four files are the package tensorbro.app
    from . import config, data

# A checkpoint's own values of these win when it is loaded.
FIXED = config.DATA_SETTINGS + config.NETWORK_SETTINGS
REPORTED = 200  # conversations that the report's evaluation replies to
MAX_SAMPLED = 2_000_000  # pairs that eval --data reads, to draw its sample from


def _model_module() -> ModuleType:
    if TYPE_CHECKING or not __package__:
        import model
    else:
        from . import model
    return model


# ---- Train ----


def train(arguments: Namespace, settings: Settings) -> int:
    """Starts, resumes, extends, fine-tunes or refuses, by what the run's folder holds."""
    if arguments.distribute:
        from tensorbro.graph import replicas

        if not replicas.is_chief():
            return replicas.follow(_model_module().TrainableModel)
    run = Run(settings, arguments.run)
    settings = data.fit_settings(arguments, settings)
    busy = f"Another trainer is using {run.root}. Wait for it, or pick another --workspace."
    with locked(run.root, busy):
        plan = Plan(arguments, settings, run, config)
        processed = data.prepare(plan.settings, plan.sources, plan.check_data, plan.base)
        plan.choose_speaker(processed.vocabulary)
        batches, valid = _training_data(plan, processed)
        rounds = Schedule(None, settings.LESSON_ROUNDS) if plan.rehearses(processed) else None
        progress = plan.pick_up(rounds or Schedule.default(plan.settings, batches.steps))
        schedule = progress.schedule
        if schedule.finished:
            say(
                f"The run in {run.folder} has finished, at {progress.best:.3f} bits per character.",
                "Talk to it with --mode chat, or train it further with --minutes or --epochs.",
            )
            return 0

        from tensorbro.training.trainer import Trainer

        model = _model_to_train(plan, processed, batches, progress)
        bot = Generator(
            model, processed.vocabulary, None, plan.settings.SPEAKER, safety_filter(settings)
        )
        say(f"Training for at most {schedule}. Ctrl-C saves and stops.")
        with closing(model):
            signal = Trainer(model, run, batches, valid, bot, progress).train()
        if signal:
            say(f"Stopped and saved. Resume with: {_command('train', run)} {run.record.flags}")
            return 128 + signal
    if not run.record.task:
        hybrid_indexes(run, settings)  # now, so that the first chat need not wait for them
    why = "Finished" if schedule.done >= 1 else "Stopped early, as validation no longer improved"
    say(f"{why}: {progress.best:.3f} bits per character. Talk to it with: {_command('chat', run)}")
    if len(batches) < SMALL_CORPUS and plan.settings.KEEP == "best" and not plan.ancestor:
        say("A corpus this small talks better learned by heart: try --preset memorize --fresh.")
    return 0


def _training_data(plan: Plan, processed: Processed) -> tuple[data.TrainingSet, list[Pair]]:
    """The batches, which carry the settings to train with, and the pairs to validate on."""
    settings, valid = plan.settings, data.held_out(processed, "valid")
    if not valid:
        raise UserError(
            "There is too little data: it takes one pair to learn from and another to validate on. "
            "Add more, or add smalltalk to --data."
        )
    rehearses = plan.rehearses(processed)
    if rehearses:
        rates = (np.array(settings.LR) * settings.LESSON_RATE).tolist()
        settings = settings.but(LR=rates, PATIENCE=0, KEEP="last")
    batches = data.TrainingSet(processed, settings)
    if rehearses:
        batches.rehearse()
    if not batches.weights.any():
        raise UserError(f"{settings.SPEAKER} says nothing in {', '.join(processed.sources)}.")
    return batches, [pair for pair in valid if pair.speaker == settings.SPEAKER != ""] or valid


def _model_to_train(
    plan: Plan, processed: Processed, batches: data.TrainingSet, progress: Progress
) -> Any:
    """The run's latest weights, a copy of its parent's, or new ones."""
    from tensorbro.graph import runtime

    run, settings, voiced = plan.run, batches.settings, bool(processed.vocabulary.voices)
    say(runtime.describe_device(suggests_large=not plan.arguments.preset and not plan.resumes))
    with cli.no_garbage_collection():
        build = _model_module().TrainableModel
        if plan.arguments.distribute:
            from tensorbro.graph.replicas import Leader

            build = partial(Leader, build)
        model = build(settings, batches.token_counts, voiced, batches.batch_tokens, progress.seed)
    if plan.resumes:
        run.restore("latest", model.session, model.state_saver)
        say(f"Resuming at step {progress.step:,}.")
        if changed := plan.differences(sorted(settings.values.keys() - BUDGET)):
            say(f"Settings have changed: until now it had {changed}.")
    else:
        if plan.parent:
            model.inherit(plan.parent.weights())
            say(f"Fine-tuning a copy of {plan.parent.folder}.")
        plan.begin(processed, batches.has_context, progress)
    plan.note(processed, progress)
    return model


def _command(mode: str, run: Run) -> str:
    words = [*(["tensorbro"] if __package__ else ["python", "chatbot.py"]), "--mode", mode]
    words += ["--workspace", str(run.workspace)] if run.workspace.parts else []
    return shlex.join([*words, "--run", run.name] if run.name else words)


# ---- Talk ----


def find_trained(settings: Settings, name: str | None = None) -> Run:
    run = Run(settings, name)
    if not run.read():
        others = f" These runs exist, for --run: {', '.join(run.others())}." * bool(run.others())
        raise UserError(
            f"No model is trained in {run.folder}. Train one: {_command('train', run)}\n"
            f"--bot eliza and --bot retrieval need no training.{others}"
        )
    return run


def load_generator(run: Run, settings: Settings, seed: int | None = None) -> Generator:
    """The run's best weights, on the CPU. Its architecture wins; how it decodes stays free."""
    settings = settings.but(**run.settings(settings).pick(FIXED))
    if not run.record.context:  # it has only ever seen lone prompts
        settings = settings.but(CONTEXT_TURNS=1)
    vocabulary = run.vocabulary()
    with cli.no_garbage_collection():
        build = _model_module().ChatBotModel
        model = build(settings, np.zeros(len(vocabulary)), bool(vocabulary.voices))
    run.restore("best", model.session, model.weights_saver)
    return Generator(model, vocabulary, seed, allows=safety_filter(settings))


def make_bot(
    kind: str, settings: Settings, name: str | None, sources: Sequence[str], seed: int | None
) -> Bot:
    if kind == "eliza":
        return Bot(kind, settings, seed=seed)
    if kind == "retrieval":
        run = find_trained(settings, name) if settings.REPRESENTATION == "vectors" else None
        found = data.retrieval_sources(sources, settings)
        return Bot(kind, settings, run, sources=found, seed=seed)
    if kind == "task" and not ((run := Run(settings, name)).read() and run.record.task):
        if sources or name:
            raise UserError(
                "This run was not trained on dialogues with a database. See docs/tasks.md."
            )
        return Bot(kind, settings, seed=seed)
    trained = find_trained(settings, name)

    def network() -> Generator:
        generator = load_generator(trained, settings)
        generator.respond(["hi"])  # a session's first run is slow, so it is done in advance
        return generator

    if trained.record.task:
        from tensorbro.tasks import sequicity

        seeker = partial(sequicity.Seeker, sequicity.live_database(trained, settings, sources))
        return Bot("task", settings, trained, network, seed=seed, seeker=seeker)
    return Bot(kind, settings, trained, network, seed=seed)


def _bot_from(arguments: Namespace, settings: Settings) -> Bot:
    return make_bot(arguments.bot, settings, arguments.run, arguments.data, arguments.seed)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "owner"


def chat(arguments: Namespace, settings: Settings) -> int:
    bot = _bot_from(arguments, settings)
    persona = bot.persona(arguments.persona)
    return terminal.chat(Session(bot, arguments.user or _login(), persona, Transcript.of(settings)))


def load(
    workspace: str | Path = ".",
    *,
    bot: str = "hybrid",
    run: str | None = None,
    data: Sequence[str] | str = (),
    user: str | None = None,
    persona: str | None = None,
    seed: int | None = None,
    transcript: bool = False,
    **changes: Any,
) -> Session:
    """A conversation with a workspace's bot. The arguments are the flags of --mode chat.

    `changes` are settings, such as DECODE="beam". A mistake raises UserError.
    """
    if bot not in cli.BOTS:
        raise UserError(f"There is no bot {bot!r}. Choose from: {', '.join(cli.BOTS)}.")
    settings = settings_module.load(config, None, changes, Path(workspace).expanduser())
    sources = [data] if isinstance(data, str | Path) else data
    made = make_bot(bot, settings, run, [*map(str, sources)], seed)
    log = Transcript.of(settings) if transcript else None
    if made.network:
        made.network()  # so that a damaged checkpoint is refused here
    return Session(made, user or _login(), made.persona(persona), log)


def converse(arguments: Namespace, settings: Settings) -> int:
    """--mode duet. What the two tell each other stays out of the users' memory."""
    first = second = _bot_from(arguments, settings)
    if arguments.other_bot or arguments.other_run:
        kind, run = arguments.other_bot or arguments.bot, arguments.other_run or arguments.run
        second = make_bot(kind, settings, run, arguments.data, arguments.seed)
    sides = [
        (first, first.persona(arguments.persona)),
        (second, second.persona(arguments.other_persona)),
    ]
    names = [persona.name if persona else bot.kind for bot, persona in sides]
    names = names if len(set(names)) == 2 else ["A", "B"]
    with tempfile.TemporaryDirectory() as folder:
        first.store = second.store = Store(Path(folder, "memory.db"))
        responders = [bot.responder(str(i), persona) for i, (bot, persona) in enumerate(sides)]
        for side, line in duet(responders, arguments.opening, arguments.turns, arguments.seed):
            print(f"{names[side]}: {line}", flush=True)
    return 0


def serve(arguments: Namespace, settings: Settings) -> int:
    with cli.extra("web"):
        from tensorbro.chat.web import server

    bot = _bot_from(arguments, settings)
    return server.serve(bot, bot.persona(arguments.persona), arguments)


# ---- Eval ----


def evaluate(arguments: Namespace, settings: Settings) -> int:
    run = find_trained(settings, arguments.run)
    seed = arguments.seed or 0
    if run.record.task:
        from tensorbro.tasks import corpus, scores

        task = corpus.load([*arguments.data, *run.sources(settings)][0], settings)
        figures = scores.evaluate(
            load_generator(run, settings, seed), task, arguments.split or "valid"
        )
        print(json.dumps(figures) if arguments.json else scores.table(figures))
        return 0
    random = np.random.default_rng(seed)
    if sources := arguments.data:
        pairs = evaluation.sample(_all_pairs(sources, settings), settings.TESTSET_SIZE, random)
    else:
        sources, pairs = _held_out_pairs(arguments.split or "valid", run, settings)
    if not pairs:
        raise UserError("There are no pairs to score. Choose another --split or --data.")
    figures = evaluation.evaluate(load_generator(run, settings, seed), pairs, sources, random)
    print(json.dumps(figures) if arguments.json else evaluation.table(figures))
    return 0


def _all_pairs(names: Sequence[str], settings: Settings) -> Sequence[Pair]:
    sources = enumerate([finding.find(name, settings) for name in names])
    with cli.no_garbage_collection():
        found = (
            data.to_pairs(d, Counter(), n) for n, source in sources for d in source.read(Counter())
        )
        return scored(list(islice(chain.from_iterable(found), MAX_SAMPLED)))


def _held_out_pairs(split: str, run: Run, settings: Settings) -> tuple[list[str], list[Pair]]:
    processed = Processed(settings)
    if not processed.is_whole():
        raise UserError(f"{processed.folder} is not prepared. Run data.py, or give --data SOURCE.")
    if processed.sources != run.sources(settings):
        say(f"Scoring {', '.join(processed.sources)}, which this run was not trained on.")
    return processed.sources, data.held_out(processed, split)


# ---- Hand in ----


def submit(arguments: Namespace, settings: Settings) -> int:
    with cli.extra("report"):
        from tensorbro.reports import report, submission

    run = find_trained(settings, arguments.run)
    generator = load_generator(run, settings, arguments.seed or 0)
    processed, figures = Processed(settings), {}
    if processed.is_whole() and processed.sources == run.sources(settings):
        generator.settings = generator.settings.but(EVAL_SAMPLE=min(settings.EVAL_SAMPLE, REPORTED))
        valid, random = data.held_out(processed, "valid"), np.random.default_rng(0)
        figures = evaluation.evaluate(generator, valid, [], random)
    page = report.page(run, settings, generator, figures)
    say(*submission.write(Path(config.__file__).parent, run, settings, page))
    return 0


# ---- Command line ----

MODES = {
    "train": train,
    "chat": chat,
    "eval": evaluate,
    "duet": converse,
    "serve": serve,
    "submit": submit,
}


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
