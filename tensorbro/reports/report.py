"""The one-page report of a hand-in, made from a real run."""

import base64
import io
from typing import Any

import jinja2
from matplotlib.figure import Figure

from tensorbro.corpora import feedback
from tensorbro.evaluation.replies import MEANINGS
from tensorbro.files import RESOURCES, decode_lines
from tensorbro.responders.generator import Generator
from tensorbro.settings import Settings
from tensorbro.store import Store
from tensorbro.training.runs import Run, Validation

DESCRIPTION = "description.txt"  # in the workspace: the student's own words
PROMPT, REPLY = "What do you want to do tonight?", "I want to go home."
ACCENT = "#c2410c"
SHOWN_SETTINGS = (
    "TOKENS", "CONTEXT_TURNS", "BUCKETS", "CELL", "NUM_LAYERS", "HIDDEN_SIZE", "BIDIRECTIONAL",
    "ATTENTION", "COPY", "BATCH_SIZE", "OPTIMIZER", "LR", "NUM_SAMPLES", "DROPOUT", "THRESHOLD",
    "MAX_GRAD_NORM",
)  # fmt: skip


def datasets(run: Run) -> list[str]:
    """What the run and those it was fine-tuned from have read. A private chat goes unnamed."""
    described = (source for stage in [*run.record.lineage, run.record.read] for source in stage)
    return list(dict.fromkeys(described))


def improvements(run: Run, settings: Settings) -> list[tuple[str, bool, str]]:
    """The handout's seven, each with whether this run has it."""
    trained, lessons, read = run.settings(settings), Store.of(settings).lessons(), datasets(run)
    approved = sum(lesson.approved for lesson in lessons)
    tuned = ", and fine-tuned on them" * any(name.startswith(feedback.NAME) for name in read)
    voices = len(run.record.voices)
    return [
        ("Several datasets", len(read) > 1, f"{len(read)} read"),
        ("More than one utterance", run.record.context, f"up to {trained.CONTEXT_TURNS} turns"),
        ("Memory", True, "facts about each user, kept between chats"),
        ("Personality", True, "a persona file" + f", and {voices} learned voices" * bool(voices)),
        ("Characters as tokens", trained.TOKENS == "char", f"{trained.TOKENS} tokens"),
        ("Non-greedy replies", settings.DECODE != "greedy", settings.DECODE),
        (
            "Feedback loop",
            True,
            f"lessons: {len(lessons)} taught, {approved} approved{tuned}",
        ),
    ]


def page(run: Run, settings: Settings, generator: Generator, figures: dict[str, Any]) -> str:
    path = settings.workspace / DESCRIPTION
    own_words = "\n".join(decode_lines(path.read_bytes(), path)) if path.exists() else ""
    # A network that has read private chats could quote them, so it is shown a fixed reply.
    said = None if run.record.private else generator.respond([PROMPT])
    reply = said.text if said else REPLY
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(RESOURCES), autoescape=True)
    return templates.get_template("report.html").render(
        description=own_words.strip(),
        datasets=datasets(run),
        improvements=improvements(run, settings),
        settings=run.settings(settings).pick(SHOWN_SETTINGS),
        is_tuned=bool(run.record.parent),
        progress=run.record.progress,
        figures=figures,
        meanings=MEANINGS,
        curves=_curves(run.history()),
        attention=_attention(generator, reply),
        exchange=(PROMPT, reply),
    )


def _picture(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=140)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _curves(history: list[Validation]) -> str:
    figure = Figure(figsize=(4.6, 2.6), layout="constrained")
    minutes = [line.seconds / 60 for line in history]
    titles = {"train_loss": "training loss", "valid_perplexity": "validation perplexity"}
    for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        axes.plot(
            minutes,
            [getattr(line, key) for line in history],
            marker="o",
            markersize=3,
            color=ACCENT,
        )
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
