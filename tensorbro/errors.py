"""The one exception that stands for a user's mistake."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A problem that the user can put right. The message names the cause and the cure."""


class StoreError(UserError):
    """memory.db cannot be used. The message names the owner's file, so it is not for visitors."""


class MissingSource(UserError):
    """What --data names is not there."""


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around the imports that an optional extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        cure = f'In TensorBro\'s folder, run: pip install ".[{name}]"'
        raise UserError(f"This needs the package {error.name}. {cure}") from None
