"""Opens a trained run to reply with. Its network is converted once, and kept in processed/."""

import os
from contextlib import suppress
from pathlib import Path

from tensorbro.console import say
from tensorbro.errors import extra
from tensorbro.files import code_digest, digest, file_digest
from tensorbro.hub import Base
from tensorbro.networks import architectures, memory
from tensorbro.networks.replying import Replier
from tensorbro.settings import Settings
from tensorbro.training.runs import Run

FOLDER = "converted"  # in processed/
KEPT = 2  # files, as each has the size of its base
CODE = ("architectures.py", "converting.py", "transformer.py")


def converted(run: Run, base: Base, settings: Settings) -> Path:
    """The base with the run's adapters added in, for LiteRT."""
    folder = settings.processed_folder / FOLDER
    code = code_digest(Path(__file__).with_name(name) for name in CODE)
    stamps = [base.stamp, *map(file_digest, run.best_files()), str(run.record.share), code]
    path = folder / f"{digest(' '.join(stamps).encode())[:16]}.tflite"
    if not path.exists():
        say(f"Converting {base.title} and its adapters, for quick replies. This is done once.")
        with extra("pretrained"):
            from tensorbro.networks.converting import convert

        for old in sorted(folder.glob("*.tflite"), key=os.path.getmtime, reverse=True)[KEPT - 1 :]:
            with suppress(OSError):
                old.unlink()
        convert(architectures.Shape.of(base), architectures.weights(base, run.arrays()), path)
    with suppress(OSError):
        path.touch()
    return path


def replier(run: Run, base: Base, settings: Settings) -> Replier:
    with extra("pretrained"):
        from tensorbro.networks.compiled import Compiled

    memory.check_replying(base)
    path = converted(run, base, settings)
    try:
        compiled = Compiled(path)
    except (ValueError, RuntimeError):  # it has been damaged since
        path.unlink()
        compiled = Compiled(converted(run, base, settings))
    return Replier(architectures.Shape.of(base), compiled)
