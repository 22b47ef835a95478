"""`--mode export`: a run as one file for a friend, or as a model for other programs."""

import shlex
import tempfile
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tensorbro.corpora import feedback, finding
from tensorbro.corpora.dialogue import brief_of
from tensorbro.errors import UserError
from tensorbro.networks.merged import Merged
from tensorbro.responders.persona import Personas
from tensorbro.settings import FILES, PLACES, Settings
from tensorbro.text.pretrained import PretrainedTokenizer, system_message
from tensorbro.training import bundles
from tensorbro.training.project import Project
from tensorbro.training.runs import Run

UNGUARDED = "Outside TensorBro it has no safety, memory, lessons or reranking."


def write(
    form: str, target: Path, run: Run, settings: Settings, project: Project, persona: str | None
) -> list[str]:
    """Gives what to tell the user. The target appears whole or not at all."""
    if target.exists() and not (form == "huggingface" and target.is_dir() and _is_empty(target)):
        raise UserError(f"{target} is there already. Remove it, or give --to another path.")
    if form == "bot" and persona:
        raise UserError("A bot's file holds no persona. Send the persona's own file with it.")
    if form != "bot" and not run.vocabulary().base:
        raise UserError(f"--as {form} takes a run of --preset pretrained. This one goes --as bot.")
    target.parent.mkdir(parents=True, exist_ok=True)
    system = ""
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
        scratch = Path(folder, "export")
        if form == "bot":
            _write_bot(run, settings, scratch)
        else:
            merged = _merged(run, project.replying(run, settings), persona)
            (merged.write_gguf if form == "gguf" else merged.write_huggingface)(scratch)
            system = shlex.quote(merged.system)
        scratch.replace(target)
    size = sum(path.stat().st_size for path in [target, *target.glob("*")]) / 1e6
    name = shlex.quote(str(target))
    uses = {
        "bot": [f"Talk to it with: {project.program} --mode chat --run {name}"],
        "huggingface": [f"The transformers library loads it from {name}.", UNGUARDED],
        "gguf": [f"Talk to it with: llama-cli --jinja -m {name} -sys {system}", UNGUARDED],
    }
    return [f"Wrote {target}, {size:,.0f} MB.", *uses[form]]


def _is_empty(folder: Path) -> bool:
    return not any(folder.iterdir())


def _write_bot(run: Run, settings: Settings, path: Path) -> None:
    """Its best weights, and of its record only what names no place."""
    contents = {f"{bundles.WEIGHTS}{p.suffix}": p.read_bytes() for p in run.best_files()}
    record, vocabulary = run.record, run.vocabulary()
    if Path(vocabulary.base).is_absolute():
        vocabulary.base = f"./{Path(vocabulary.base).name}"
    kept = {name: value for name, value in record.settings.items() if name not in PLACES | FILES}
    named = set(finding.NAMES) - {feedback.NAME}
    record = replace(
        record,
        settings=kept | {"BASE": vocabulary.base},
        sources=[spec for spec in record.sources if finding.parse(spec)[0] in named],
        private=run.is_private(settings),
        parent=None,
        flags="",
        best=bundles.WEIGHTS,
        latest=bundles.WEIGHTS,
        switching=False,
    )
    documents = {"run.json": record, "vocab.json": vocabulary}
    bundles.write(path, contents | {n: msgspec.json.encode(one) for n, one in documents.items()})


def _merged(run: Run, settings: Settings, name: str | None) -> Merged:
    personas = Personas(settings.data_folder, run.voices())
    persona = personas.named_or_file(name or run.record.settings.get("SPEAKER") or "TensorBro")
    system = system_message(persona.voice, brief_of(persona.sentences()))
    return Merged(PretrainedTokenizer(run.vocabulary_for(settings), settings), run.arrays(), system)
