"""The four files that a student edits, as the package is handed them.

Each version of data.py and model.py that has trained a run is kept beside them, so that the run can
be compared with one from after an edit. A run holds only a checksum: it never brings code with it.
"""

import re
import runpy
import shlex
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tensorbro.dataset.preparing import Steps
from tensorbro.dataset.rows import Batch
from tensorbro.errors import UserError
from tensorbro.files import code_digest
from tensorbro.settings import Settings
from tensorbro.training.runs import Run

VERSIONS = ".versions"
VERSIONED = ("data.py", "model.py")


@dataclass(frozen=True)
class Project:
    steps: Steps
    network_settings: tuple[str, ...]
    model_class: Callable[[], Any]  # a function, as model.py loads TensorFlow
    run_step: Callable[[Any, Batch, int, float], tuple[float, float]]
    program: str  # what users type to start it

    @property
    def folder(self) -> Path:
        return self.steps.path.parent

    @property
    def fixed(self) -> tuple[str, ...]:
        """The settings that a checkpoint's weights depend on."""
        return (*self.steps.data_settings, *self.network_settings)

    def command(self, mode: str, run: Run) -> str:
        words = ["--mode", mode]
        words += ["--workspace", str(run.workspace)] if run.workspace.parts else []
        words += ["--run", run.name] if run.name else []
        return f"{self.program} {shlex.join(words)}"

    def trained(self, settings: Settings, name: str | None = None) -> Run:
        if (run := Run(settings, name)).read():
            return run
        others = f" These runs exist, for --run: {', '.join(run.others())}." if run.others() else ""
        raise UserError(
            f"No model is trained in {run.folder}. Train one: {self.command('train', run)}\n"
            f"--bot eliza and --bot retrieval need no training.{others}"
        )

    def keep_code(self) -> str:
        """Gives the checksum that it is kept under."""
        code = _checksum(self.folder)
        with suppress(OSError):
            (copy := self.folder / VERSIONS / code).mkdir(parents=True, exist_ok=True)
            for name in VERSIONED if _checksum(copy) != code else ():
                shutil.copyfile(self.folder / name, copy / name)
        return code

    def as_it_trained(self, run: Run) -> "Project":
        """With the run's own data.py and model.py, where those are kept and have been edited."""
        code, copy = run.record.code, self.folder / VERSIONS / run.record.code
        if (
            code == _checksum(self.folder)
            or not re.fullmatch(r"\w+", code)
            or code != _checksum(copy)
        ):
            return self
        data, model = (runpy.run_path(str(copy / name)) for name in VERSIONED)
        steps = data["STEPS"]._replace(path=self.steps.path)
        return replace(self, steps=steps, model_class=lambda: model["ChatBotModel"])


def _checksum(folder: Path) -> str:
    return code_digest(path for name in VERSIONED if (path := folder / name).is_file())[:16]
