"""Trains TensorBro, and talks to it.

    python chatbot.py --mode train
    python chatbot.py --mode chat
    python chatbot.py --mode eval | duet | serve | submit | export    (in tensorbro/cli/modes.py)

TensorFlow is imported where it is used, so that prompts and refusals come at once.
"""

import os
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tensorbro.chat import terminal
from tensorbro.chat.bot import Wish
from tensorbro.chat.kinds import BOTS
from tensorbro.chat.session import Session
from tensorbro.chat.transcript import Transcript
from tensorbro.cli import arguments, modes, running
from tensorbro.console import say
from tensorbro.dataset.rows import Batch
from tensorbro.errors import UserError
from tensorbro.files import locked
from tensorbro.settings import Choices, Settings
from tensorbro.systems import choosing
from tensorbro.systems.chat import class_for
from tensorbro.training.plan import Plan
from tensorbro.training.project import Project
from tensorbro.training.runs import Run

if TYPE_CHECKING or not __package__:
    import config
    import data
else:  # installed, these four files are the package tensorbro.app
    from . import config, data

if TYPE_CHECKING:
    from model import ChatBotModel


def model_class() -> "type[ChatBotModel]":
    return import_module(f"{__package__}.model" if __package__ else "model").ChatBotModel


def run_step(model: "ChatBotModel", batch: Batch, step: int, rate: float) -> tuple[float, float]:
    """One update, at `rate` times the bucket's LR. Gives the total loss and the gradient's norm."""
    fetches = [model.loss, model.gradient_norm, model.train_ops[batch.bucket]]
    loss, norm, _ = model.run(fetches, batch, {model.step: step, model.schedule: rate})
    return float(loss), float(norm)


PROGRAM = "tensorbro" if __package__ else "python chatbot.py"
PROJECT = Project(
    data.STEPS, config.NETWORK_SETTINGS, model_class, run_step, PROGRAM, config.PRESETS
)


def train(given: Namespace, choices: Choices) -> int:
    """Starts, resumes, extends, fine-tunes or refuses, by what the run's folder holds.

    The plan decides which. The system, chat or a task, makes a course of the data. The trainer's
    loop then calls `get_batch` and `run_step`, validates and saves.
    """
    places = choices.resolve()
    if given.distribute:
        from tensorbro.graph import replicas

        if not replicas.is_chief():
            return replicas.follow(partial(class_for, PROJECT), run_step)
    run = Run(places, given.run)
    busy = f"Another trainer is using {run.root}. Wait for it, or pick another --workspace."
    with locked(run.root, busy):
        plan = Plan(given, run, places, PROJECT)
        system = choosing.for_sources(plan.sources, plan.base)
        plan.settle(choices, system.preset)
        system.check(plan.settings)
        plan.prepare(system.material(plan.sources))
        course = system.course(plan)
        progress = plan.pick_up(course.schedule)
        if progress.schedule.finished:
            say(f"The run in {run.folder} has finished, at {progress.best:.3f} {course.unit}.")
            say("Talk to it with --mode chat, or train it further with --minutes or --epochs.")
            return 0

        from tensorbro.graph.runtime import describe_device
        from tensorbro.training.trainer import Trainer

        say(describe_device(suggests_large=not (given.preset or plan.resumes or plan.base)))
        course.build_model(progress.seed, given.distribute)
        with closing(course.model):
            plan.start(course.model, progress, **system.facts(plan))
            say(f"Training for at most {progress.schedule}. Ctrl-C saves and stops.")
            signal = Trainer(course, run, plan.settings).train()
    if signal:
        say(f"Stopped and saved. Resume with: {PROJECT.command('train', run)} {run.record.flags}")
        return 128 + signal
    advice = system.finish(plan, course)
    why = "Stopped early, as it no longer improved" if progress.schedule.done < 1 else "Finished"
    say(
        f"{why}: {progress.best:.3f} {course.unit}.",
        f"Talk to it with: {PROJECT.command('chat', run)}",
        *advice,
    )
    return 0


def chat(given: Namespace, settings: Settings, project: Project) -> int:
    """Talks in the terminal, and logs each exchange to output_convo.txt."""
    bot = modes.open_bot(given, settings, project)
    user, persona = given.user or modes.login(), bot.persona(given.persona)
    return terminal.chat(Session(bot, user, persona, Transcript.of(settings)))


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
    if bot not in BOTS:
        raise UserError(f"There is no bot {bot!r}. Choose from: {', '.join(BOTS)}.")
    settings = Choices(config, None, changes, Path(workspace).expanduser()).resolve()
    sources = [data] if isinstance(data, str | Path) else data
    made = BOTS[bot].open(Wish(PROJECT, settings, run, [*map(str, sources)], seed))
    made.finish_loading()  # so that a damaged checkpoint is refused here
    log = Transcript.of(settings) if transcript else None
    return Session(made, user or modes.login(), made.persona(persona), log)


MODES = {
    "chat": chat,
    "eval": modes.evaluate,
    "duet": modes.converse,
    "serve": modes.serve,
    "submit": modes.submit,
    "export": modes.export,
}


def main(argv: Sequence[str] | None = None) -> int:
    given = arguments.of_chatbot(argv)
    choices = arguments.choices(given, config)
    if given.mode == "train":
        return train(given, choices)
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # the GPU's memory is the trainer's
    settings = choices.resolve()
    choices.announce()
    return MODES[given.mode](given, settings, PROJECT)


def command() -> None:
    """The installed `tensorbro` command."""
    running.run(main)


if __name__ == "__main__":
    command()
