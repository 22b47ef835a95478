"""How a command ends."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from tensorbro.console import say
from tensorbro.errors import UserError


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
    except MemoryError:
        say("There is too little memory. Close other programs, or use a smaller model.")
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
