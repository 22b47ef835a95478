"""Messages for the person at the keyboard. They go to stderr: stdout is for results."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress

from tqdm import tqdm


class _Stderr:
    """Stderr, except that a closed terminal or pipe does not stop the program from saving."""

    def write(self, text: str) -> None:
        with suppress(OSError):
            sys.stderr.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            sys.stderr.flush()

    def __getattr__(self, name: str) -> object:
        return getattr(sys.stderr, name)


STDERR = _Stderr()


def say(*lines: str) -> None:
    """Prints lines above the progress bar, if there is one."""
    tqdm.write("\n".join(lines), file=STDERR)


def counted(count: float, noun: str) -> str:
    return f"{count:,.10g} {noun}" if count == 1 else f"{count:,.10g} {noun}s"


@contextmanager
def native_stderr_hidden() -> Iterator[None]:
    """Some libraries' banners obey no setting. Python's own messages still get through."""
    # Log handlers keep hold of this stream, so it stays open.
    stderr = open(os.dup(2), "w", buffering=1, errors="backslashreplace")  # noqa: SIM115
    with (
        open(os.devnull, "w") as nowhere,
        redirect_stderr(stderr if sys.stderr is sys.__stderr__ else sys.stderr),
    ):
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
