"""Writes submission.zip: the code, how to run it, the datasets' names, the transcript, a report."""

import shlex
import zipfile
from pathlib import Path

from tensorbro.console import counted
from tensorbro.corpora import feedback, finding
from tensorbro.files import PACKAGE, replacing
from tensorbro.reports import report
from tensorbro.reports.redaction import GAP, Redacted
from tensorbro.settings import BUDGET, FILES, PLACES, Settings
from tensorbro.training.runs import Run

TOP_FILES = ("chatbot.py", "config.py", "data.py", "model.py", "requirements.txt", "pyproject.toml")
SCRIPTS = (".py", ".sh")
OURS = {
    "tensorbro", "tests", "benchmarks", "docs", "dist", "demo", "data", "processed", "checkpoints",
    "benchmark-results", "Makefile", "README.md", "CHANGELOG.md",
    "submission.zip", report.DESCRIPTION,
}  # fmt: skip
# Only these go in, so a corpus or a database that strays into the package stays out.
PACKAGE_FILES = ("**/*.py", "resources/**/*.toml", "resources/*.html", "resources/eliza.txt",
                 "resources/smalltalk/*.*", "resources/everyday/*.*", "resources/guarded/*.*",
                 "chat/web/static/*.*", "tasks/domains/*.toml",
                 "tasks/domains/timetable.csv")  # fmt: skip

INSTRUCTIONS = """# TensorBro

A sequence-to-sequence chatbot. report.html describes this run, and output_convo.txt holds its
conversations. With Python 3.10 or later, in this folder:

    pip install -r requirements.txt
    python chatbot.py --mode train --data smalltalk --preset memorize
    python chatbot.py --mode chat

That trains for a minute or two on the small corpus that comes with the code.

## Datasets

{datasets}

No corpus is included. To train with this run's settings, name its data after `--data`. One that
goes by a name, such as `cornell`, is downloaded:
{install}
    python chatbot.py --mode train --fresh --data {sources} {flags}
"""


def write(top: Path, run: Run, settings: Settings, page: str, transcript: Redacted) -> list[str]:
    """`top` is where chatbot.py is. Gives the list of what went in."""
    counts, (scripts, left_out) = transcript.counts, _students_files(top, settings)
    code = {name: top / name for name in TOP_FILES}
    for path in sorted(path for pattern in PACKAGE_FILES for path in PACKAGE.glob(pattern)):
        if path not in code.values():
            code[f"tensorbro/{path.relative_to(PACKAGE).as_posix()}"] = path
    target = settings.workspace / "submission.zip"
    with (
        replacing(target) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name, path in (code | scripts).items():
            archive.writestr(name, path.read_bytes())
        archive.writestr("README.md", _instructions(run, settings))
        archive.writestr("output_convo.txt", transcript.text)
        archive.writestr("report.html", page)
    count = counts["conversations"]
    lines = [
        f"Wrote {target}:",
        f"    {', '.join(TOP_FILES)} and {len(code) - len(TOP_FILES)} files in tensorbro/",
        *([f"    your scripts: {', '.join(scripts)}"] if scripts else []),
        f"    README.md: how to run it, and the datasets ({'; '.join(report.datasets(run))})",
        f"    output_convo.txt: {counted(count, 'conversation')}, "
        f"{counts['visitors']:,} of them visitors'",
        f"        left out: {counted(counts['distress'], 'exchange')} about someone's distress",
        f"        contact details and secrets: {GAP} in {counted(counts['scrubbed'], 'line')}",
        "    report.html",
    ]
    if left_out:
        lines.append(f"Not included, as they are no .py or .sh scripts: {', '.join(left_out[:20])}")
    if not count:
        lines.append("The transcript is empty. Talk to the bot first, with --mode chat.")
    elif run.record.private:
        lines.append("This bot has read private chats. Read the transcript before you hand it in.")
    elif counts["visitors"]:
        lines.append(
            "Names stay, and a secret can be missed. Read the transcript before you hand it in."
        )
    if not (own := settings.workspace / report.DESCRIPTION).exists():
        lines.append(f"To add your own description to the report, write {own} and submit again.")
    return lines


def _students_files(top: Path, settings: Settings) -> tuple[dict[str, Path], list[str]]:
    """The scripts that the student has added, by their names in the zip, and their other files."""
    workspace = {
        settings.workspace,
        settings.data_folder,
        settings.processed_folder,
        settings.runs_folder,
    }
    scripts: dict[str, Path] = {}
    others = []
    for folder in dict.fromkeys([top.resolve(), settings.workspace.resolve()]):
        for entry in sorted(folder.glob("[!._]*")):
            is_ours = entry.name in {*OURS, *TOP_FILES} or entry in {
                path.resolve() for path in workspace
            }
            if is_ours or (entry / "pyvenv.cfg").exists():
                continue
            is_code_folder = (
                entry.is_dir() and folder == top.resolve() and not (entry / "chatbot.py").exists()
            )
            inside = sorted(entry.rglob("*")) if is_code_folder else [entry]
            found = [path for path in inside if path.suffix in SCRIPTS and path.is_file()]
            scripts |= {path.relative_to(folder).as_posix(): path for path in found}
            others += [] if found else [entry.name]
    return scripts, others


def _instructions(run: Run, settings: Settings) -> str:
    trained = run.settings(settings).values
    left_out = PLACES | BUDGET | FILES | {"SPEAKER"}
    changed = [
        n for n, value in settings.values.items() if trained[n] != value and n not in left_out
    ]
    if Path(trained["BASE"]).is_absolute():
        trained["BASE"] = Path(trained["BASE"]).name
    flags = [part for name in changed for part in ("--set", f"{name}={trained[name]}")]
    named = zip(run.record.read, run.sources(settings), strict=True)
    sources = [
        read.partition(":")[0] + finding.parse(spec)[1]
        for read, spec in named
        if spec != feedback.NAME
    ]
    return INSTRUCTIONS.format(
        datasets="\n".join(f"- {name}" for name in report.datasets(run)),
        install='\n    pip install ".[pretrained]"' if trained["BASE"] else "",
        sources=shlex.join(sources),
        flags=shlex.join(flags),
    )
