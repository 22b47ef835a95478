"""data.py's command, and the modes besides train and chat.

What is slow to load is imported where it is used, so that prompts and refusals come at once.
"""

import getpass
import json
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from tensorbro.chat.bot import Bot, Wish
from tensorbro.chat.duet import duet
from tensorbro.chat.kinds import BOTS
from tensorbro.chat.transcript import Transcript
from tensorbro.console import say
from tensorbro.dataset.preparing import Preparation, Steps
from tensorbro.dataset.processed import Processed
from tensorbro.dataset.sources import choose_sources
from tensorbro.errors import UserError, extra
from tensorbro.evaluation import Evaluation
from tensorbro.evaluation.comparison import Comparison
from tensorbro.settings import Choices, Settings
from tensorbro.store import Store
from tensorbro.systems import HeldOut, choosing
from tensorbro.training.project import Project
from tensorbro.training.runs import Run

REPORTED = 200  # conversations that the report's evaluation replies to


def prepare(names: Sequence[str], choices: Choices, steps: Steps) -> None:
    sources = choose_sources(names, choices.resolve())
    system = choosing.for_sources(sources, choices.resolve().BASE)
    choices.announce(system.preset)
    Preparation(system.material(sources), choices.resolve(system.preset), steps).run()


def open_bot(arguments: Namespace, settings: Settings, project: Project) -> Bot:
    wish = Wish(project, settings, arguments.run, arguments.data, arguments.seed)
    return BOTS[arguments.bot].open(wish)


def login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "owner"


def converse(arguments: Namespace, settings: Settings, project: Project) -> int:
    """--mode duet. What the two tell each other stays out of the users' memory."""
    first = second = open_bot(arguments, settings, project)
    if arguments.other_bot or arguments.other_run:
        kind, run = arguments.other_bot or arguments.bot, arguments.other_run or arguments.run
        second = BOTS[kind].open(Wish(project, settings, run, arguments.data, arguments.seed))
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


def serve(arguments: Namespace, settings: Settings, project: Project) -> int:
    with extra("web"):
        from tensorbro.chat.web import server

    bot = open_bot(arguments, settings, project)
    return server.serve(bot, bot.persona(arguments.persona), arguments)


def evaluate(arguments: Namespace, settings: Settings, project: Project) -> int:
    found, comparison = _scores(
        project.trained(settings, arguments.run), arguments, settings, project
    )
    if arguments.json:
        print(json.dumps(found.figures | ({"against": comparison.to_json()} if comparison else {})))
    else:
        print(comparison.table() if comparison else found.table)
    return 0


def submit(arguments: Namespace, settings: Settings, project: Project) -> int:
    with extra("report"):
        from tensorbro.reports import report, submission
        from tensorbro.reports.redaction import redacted

    run = project.trained(settings, arguments.run)
    generator = choosing.of_run(run).load(project, run, settings, arguments.seed or 0)
    found = comparison = None
    processed = Processed(settings)
    if arguments.against or (processed.is_whole() and processed.sources == run.sources(settings)):
        brief = settings.but(EVAL_SAMPLE=min(settings.EVAL_SAMPLE, REPORTED))
        found, comparison = _scores(run, arguments, brief, project)
    if comparison and (comparison.is_private or any(processed.manifest.private)):
        comparison = comparison.without_quotes()
    transcript = redacted(Transcript.of(settings))
    page = report.page(run, settings, generator, found, comparison, transcript.sample)
    say(*submission.write(project.folder, run, settings, page, transcript))
    return 0


def export(arguments: Namespace, settings: Settings, project: Project) -> int:
    from tensorbro.reports.export import write

    run = project.trained(settings, arguments.run)
    if not arguments.share_private and run.is_private(settings):
        raise UserError(
            "This run has read private chats, and can repeat them to anyone who has a copy.\n"
            "If everyone in those chats would agree to that, add --share-private."
        )
    target = arguments.to.expanduser()
    form = arguments.form or ("gguf" if target.suffix.lower() == ".gguf" else "bot")
    say(*write(form, target, run, settings, project, arguments.persona))
    return 0


def _scores(
    run: Run, arguments: Namespace, settings: Settings, project: Project
) -> tuple[Evaluation, Comparison | None]:
    """In a comparison, each run is opened with the code that trained it."""
    system = choosing.of_run(run)
    held_out = HeldOut(
        run, project.steps, arguments.split or "valid", arguments.data, arguments.seed or 0
    )
    if not arguments.against:
        return system.evaluate(project, run, settings, held_out), None
    other = Run.named_or_at(settings, arguments.against)
    if not other.read():
        others = ", ".join(other.others()) or "none"
        raise UserError(f"There is no model in {other.folder} to compare with. Runs: {others}.")
    if choosing.of_run(other).bot != system.bot:
        raise UserError(
            f"A {run.record.system} run cannot be compared with a {other.record.system} run."
        )
    first, second = (
        choosing.of_run(r).evaluate(project.as_it_trained(r), r, settings, held_out)
        for r in (run, other)
    )
    return first, Comparison.of((run, other), first, second)
