"""Messages for the person at the keyboard. They go to stderr: stdout is for results."""

import sys
from contextlib import suppress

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
