"""Refuses a base that will not fit in memory, before the system has to kill the program."""

from contextlib import suppress
from pathlib import Path

from tensorbro.errors import UserError, extra
from tensorbro.hub import Base
from tensorbro.networks.architectures import Shape
from tensorbro.settings import Settings

SMALLER = "--set BASE=HuggingFaceTB/SmolLM2-135M-Instruct"
TO_TRAIN = f"Close other programs, or train with {SMALLER}, or with a lower BATCH_TOKENS."
_TO_REPLY = f"Close other programs, or train a run with {SMALLER}."
_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available() -> int:
    """In bytes. A container or a cluster's job may be allowed less than the machine has."""
    with extra("pretrained"):
        import psutil

    process = psutil.Process()
    own, found = process.memory_info(), [psutil.virtual_memory().available]
    for limit in _LIMITS:
        with suppress(OSError, ValueError):
            found.append(int(Path(limit).read_text()) - own.rss)
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        found.append(limit - own.vms)
    return max(0, min(found))


def too_little(purpose: str, cure: str) -> UserError:
    return UserError(f"There is too little memory {purpose}. {cure}")


def check_training(base: Base, settings: Settings, bytes_a_weight: int) -> None:
    """The base's weights, and what each adapted layer keeps for its gradients."""
    shape, tokens = Shape.of(base), settings.BATCH_TOKENS
    kept = 4 * shape.inner + 8 * shape.width + shape.heads * tokens
    layers = min(shape.layers, settings.ADAPTED_LAYERS)
    needed = bytes_a_weight * shape.size() + 4 * tokens * (layers * kept + shape.vocabulary)
    _check(needed, f"to train {base.title}", TO_TRAIN)


def check_replying(base: Base) -> None:
    """A byte a weight in the file, and another as the runtime arranges them."""
    _check(2 * Shape.of(base).size(), f"to reply with {base.title}", _TO_REPLY)


def _check(needed: int, purpose: str, cure: str) -> None:
    if needed > (free := available()):
        sizes = f"it takes {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free"
        raise too_little(f"{purpose}: {sizes}", cure)
