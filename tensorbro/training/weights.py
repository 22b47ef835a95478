"""Writes and reads one set of weights, with a model's Saver."""

import errno
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np

from tensorbro.errors import UserError

CURE = "Copy it again, or train with --fresh."
ENDINGS = ("index", "data-00000-of-00001")  # of the two files that a Saver writes
_SHADOWS = ("adam_mean/", "adam_square/", "average/")  # what training keeps beside each weight

Slot = Literal["best", "latest"]  # the weights to reply with, or all that it takes to resume


class Saved(Protocol):
    session: Any
    weights_saver: Any
    state_saver: Any

    def shapes(self) -> dict[str, list[int]]: ...


def _saver(model: Saved, slot: Slot) -> Any:
    return (model.weights_saver if slot == "best" else model.state_saver).saver_def


def save(model: Saved, slot: Slot, path: Path) -> None:
    from tensorbro.graph.runtime import tf

    saver = _saver(model, slot)
    try:
        model.session.run(saver.save_tensor_name, {saver.filename_tensor_name: str(path)})
    except tf.errors.OpError as error:  # the system's own words end its long message
        causes = [line.rpartition("; ")[2] for line in error.message.splitlines() if "; " in line]
        raise OSError(errno.EIO, causes[-1] if causes else type(error).__name__) from None


def restore(model: Saved, slot: Slot, path: Path) -> str:
    """Loads the weights; or else says how they differ from the model's."""
    with _reading(path) as (reader, plain_path):
        stored, wanted = reader.get_variable_to_shape_map(), model.shapes()
        names = sorted(name for name in stored | wanted if not name.startswith(_SHADOWS))
        if misfits := [name for name in names if stored.get(name) != wanted.get(name)]:
            return "; ".join(
                _misfit(name, stored.get(name), wanted.get(name)) for name in misfits[:4]
            )
        saver = _saver(model, slot)
        model.session.run(saver.restore_op_name, {saver.filename_tensor_name: plain_path})
    return ""


def _misfit(name: str, stored: list[int] | None, wanted: list[int] | None) -> str:
    if stored is None or wanted is None:
        return f"the weight {name} is {'new' if stored is None else 'gone'}"
    return f"the weight {name} was {stored}, and is now {wanted}"


def arrays(path: Path) -> dict[str, np.ndarray]:
    with _reading(path) as (reader, _):
        return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


@contextmanager
def _reading(path: Path) -> Iterator[tuple[Any, str]]:
    """TensorFlow reads a path as a wildcard pattern, so weights in `my [bot]/` are copied."""
    from tensorbro.graph.runtime import tf, v1

    with ExitStack() as stack:
        plain = path
        if set(str(path)) & set("*?["):
            plain = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.name)
            for part in path.parent.glob(f"{path.name}.*"):
                shutil.copy(part, plain.parent)
        try:
            yield v1.train.NewCheckpointReader(str(plain)), str(plain)
        except (tf.errors.OpError, RuntimeError, IndexError, ValueError):
            raise UserError(f"{path} is missing or damaged. {CURE}") from None
