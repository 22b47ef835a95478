"""The four files that a student edits, as the package is handed them.

Each version of data.py and model.py that has trained a run is kept beside them, so that the run can
be compared with one from after an edit. A run holds only a checksum: it never brings code with it.
"""

import runpy
import shlex
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tensorbro.dataset.preparing import Steps
from tensorbro.dataset.rows import Batch
from tensorbro.errors import UserError
from tensorbro.files import code_digest, replacing
from tensorbro.settings import PRETRAINED, Settings
from tensorbro.training.runs import Run

VERSIONS = ".versions"
VERSIONED = ("data.py", "model.py", "chatbot.py")


@dataclass(frozen=True)
class Project:
    steps: Steps
    network_settings: tuple[str, ...]
    model_class: Callable[[], Any]  # a function, as model.py loads TensorFlow
    run_step: Callable[[Any, Batch, int, float], tuple[float, float]]
    program: str  # what users type to start it
    presets: Mapping[str, Mapping[str, Any]]
    network: str = ""  # the checksum of `model_class`, where that is from an earlier model.py

    @property
    def folder(self) -> Path:
        return self.steps.path.parent

    @property
    def fixed(self) -> tuple[str, ...]:
        """The settings that a checkpoint's weights depend on."""
        return (*self.steps.data_settings, *self.network_settings)

    def replying(self, run: Run, settings: Settings) -> Settings:
        """The run's architecture wins; how it decodes stays free.

        A pretrained run decodes as its preset says, except where the command says otherwise.
        """
        if run.record.settings.get("BASE"):
            preset = self.presets[PRETRAINED]
            settings = settings.but(**{n: preset[n] for n in preset.keys() - settings.given})
        free = {*settings.values} - {*self.fixed} - ({*settings.added()} - {*settings.given})
        free |= {"BASE"}  # the run's vocabulary names its own, and this says if that has moved
        return settings.but(**{n: v for n, v in run.record.settings.items() if n not in free})

    def command(self, mode: str, run: Run) -> str:
        words = ["--mode", mode]
        words += ["--workspace", str(run.workspace)] if run.workspace.parts else []
        words += ["--run", run.name] if run.name else []
        return f"{self.program} {shlex.join(words)}"

    def trained(self, settings: Settings, name: str | None = None) -> Run:
        if (run := Run.named_or_at(settings, name)).read():
            return run
        others = f" These runs exist, for --run: {', '.join(run.others())}." if run.others() else ""
        raise UserError(
            f"No model is trained in {run.folder}. Train one: {self.command('train', run)}\n"
            f"--bot eliza and --bot retrieval need no training.{others}"
        )

    def code(self) -> dict[str, str]:
        """A checksum of each file that has a part in training."""
        return {name: _checksum(self.folder / name) for name in VERSIONED}

    def keep_code(self) -> dict[str, str]:
        for name, checksum in (code := self.code()).items():
            with suppress(OSError), replacing(self.folder / VERSIONS / f"{checksum}.py") as copy:
                shutil.copyfile(self.folder / name, copy)
        return code

    def has_other_network(self, run: Run) -> bool:
        """Whether model.py has been edited since the run was trained."""
        now = self.network or self.code()["model.py"]
        return run.record.code.get("model.py", now) != now

    def as_it_trained(self, run: Run) -> "Project":
        """With the run's own data.py and model.py, where those are kept and have been edited."""
        project = self
        if data := self._kept(run, "data.py"):
            project = replace(project, steps=data["STEPS"]._replace(path=self.steps.path))
        if model := self._kept(run, "model.py"):
            network = run.record.code["model.py"]
            project = replace(project, model_class=lambda: model["ChatBotModel"], network=network)
        return project

    def _kept(self, run: Run, name: str) -> dict[str, Any] | None:
        checksum = run.record.code.get(name, "")
        copy = self.folder / VERSIONS / f"{checksum}.py"
        is_kept = checksum.isalnum() and copy.is_file() and _checksum(copy) == checksum
        return runpy.run_path(str(copy)) if is_kept and checksum != self.code()[name] else None


def _checksum(path: Path) -> str:
    return code_digest([path])[:16]
