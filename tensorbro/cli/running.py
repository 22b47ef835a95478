"""How a command ends."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from tensorbro.console import say
from tensorbro.errors import UserError


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around the imports that an optional extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        cure = f'In TensorBro\'s folder, run: pip install ".[{name}]"'
        raise UserError(f"This mode needs the package {error.name}. {cure}") from None


def run(main: Callable[[], int]) -> NoReturn:
    """Runs a command. A user's mistake ends it with a message in place of a traceback."""
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    status = 1
    try:
        status = main()
    except UserError as error:
        say(str(error))
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        pass
    except OSError as error:
        say(f"Cannot use {error.filename}: {error.strerror}." if error.filename else f"{error}.")
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Every file is closed. Python's own exit would spend a second taking TensorFlow apart, or
    # wait for a model that is still loading.
    os._exit(status)
