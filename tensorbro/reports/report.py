"""The one-page report of a hand-in, made from a real run."""

import base64
import io
import math
from pathlib import Path

import jinja2
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from tensorbro.console import counted
from tensorbro.corpora import feedback
from tensorbro.evaluation import Evaluation
from tensorbro.evaluation.comparison import Comparison
from tensorbro.files import RESOURCES, decode_lines
from tensorbro.responders.conversation import Conversation
from tensorbro.responders.generator import Generator
from tensorbro.settings import Settings
from tensorbro.store import Store
from tensorbro.systems.chat import SAMPLE_PROMPTS
from tensorbro.training.runs import Run, Stage

DESCRIPTION = "description.txt"  # in the workspace: the student's own words
PROMPT, REPLY = "What do you want to do tonight?", "I want to go home."
SHOWN_EXCHANGES = 6
ACCENT = "#c2410c"
SHOWN_SETTINGS = (
    "TOKENS", "CONTEXT_TURNS", "BUCKETS", "CELL", "NUM_LAYERS", "HIDDEN_SIZE", "BIDIRECTIONAL",
    "ATTENTION", "COPY", "BATCH_SIZE", "OPTIMIZER", "LR", "NUM_SAMPLES", "DROPOUT", "THRESHOLD",
    "MAX_GRAD_NORM",
)  # fmt: skip
SHOWN_WITH_A_BASE = ("RANK", "ADAPTED_LAYERS", "CONTEXT_TURNS", "BATCH_TOKENS", "OPTIMIZER", "LR")


def datasets(run: Run) -> list[str]:
    """What the run and those it was fine-tuned from have read. A private chat goes unnamed."""
    described: dict[str, str] = {}
    for source in (source for stage in [*run.record.lineage, run.record.read] for source in stage):
        described.setdefault(source.partition(":")[0], source)
    return list(described.values())


def improvements(run: Run, settings: Settings) -> list[tuple[str, bool, str]]:
    """The handout's seven, each with whether this run has it."""
    trained, lessons, read = run.settings(settings), Store.of(settings).lessons(), datasets(run)
    corpora = [name for name in read if not name.startswith(f"{feedback.NAME}:")]
    taught = f"lessons: {len(lessons)} taught, {sum(one.approved for one in lessons)} approved"
    tokens = run.vocabulary().kind
    voices = f", and {counted(len(run.voices()), 'learned voice')}" if run.voices() else ""
    return [
        ("Several datasets", len(corpora) > 1, f"{len(corpora)} read"),
        ("More than one utterance", run.record.context, f"up to {trained.CONTEXT_TURNS} turns"),
        ("Memory", True, "facts about each user, kept between chats"),
        ("Personality", True, f"a persona file{voices}"),
        ("Characters as tokens", tokens == "char", f"{tokens} tokens"),
        ("Non-greedy replies", settings.DECODE != "greedy", settings.DECODE),
        ("Feedback loop", True, taught if corpora == read else f"{taught}, and fine-tuned on them"),
    ]


def page(
    run: Run,
    settings: Settings,
    generator: Generator,
    found: Evaluation | None,
    comparison: Comparison | None,
    talk: list[tuple[str, str]],
) -> str:
    """`talk` is a conversation from the transcript, as who said what."""
    path = settings.workspace / DESCRIPTION
    own_words = "\n".join(decode_lines(path.read_bytes(), path)) if path.exists() else ""
    reply = REPLY
    if run.record.private:  # a network that has read private chats could quote them
        talk = []
    else:
        chat = Conversation(generator)
        talk = talk or [
            s for p in SAMPLE_PROMPTS for s in [("HUMAN", p), ("BOT", chat.say(p).text)]
        ]
        reply = Conversation(generator).say(PROMPT).text
    stages, base = run.stages(), Path(run.vocabulary().base.partition("@")[0]).name
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(RESOURCES), autoescape=True)
    return templates.get_template("report.html").render(
        description=MarkdownIt("js-default").disable("image").render(own_words),
        datasets=datasets(run),
        improvements=improvements(run, settings),
        base=base,
        settings=run.settings(settings).pick(SHOWN_WITH_A_BASE if base else SHOWN_SETTINGS),
        stages=stages,
        best=run.record.progress.best,
        found=found,
        comparison=comparison,
        talk=talk[: 2 * SHOWN_EXCHANGES],
        curves=_curves([stage for stage in stages if not stage.is_lessons] or stages),
        attention=_attention(generator, reply),
        exchange=(PROMPT, reply),
    )


def _picture(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=140)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _curves(stages: list[Stage]) -> str:
    """A line for each stage, one after another."""
    figure = Figure(figsize=(4.6, 2.6), layout="constrained")
    titles = {"train_loss": "training loss", "valid_perplexity": "validation perplexity"}
    for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        began = 0.0
        for stage in stages:
            minutes = [(began + line["seconds"]) / 60 for line in stage.history]
            values = [line.get(key, math.nan) for line in stage.history]
            axes.plot(minutes, values, marker="o", markersize=3, color=ACCENT)
            began += stage.seconds
        axes.set_title(title, fontsize=10)
        axes.set_xlabel("minutes")
        axes.grid(alpha=0.3)
    return _picture(figure)


def _attention(generator: Generator, reply: str) -> str:
    prompt, tokens, shares = generator.attention([PROMPT], reply)
    figure = Figure(figsize=(4.6, 2.6), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares[:20], cmap="Oranges", vmin=0, aspect="auto")
    axes.set_xticks(range(len(prompt)), prompt, fontsize=8, rotation=45, parse_math=False)
    axes.set_yticks(range(len(tokens[:20])), tokens[:20], fontsize=8, parse_math=False)
    return _picture(figure)
