"""Ways to wait less: a memo, loading in the background, and a rest for the garbage collector."""

import gc
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Generic, TypeVar

MEMO_SIZE = 1 << 19
THREADS = min(os.cpu_count() or 1, 4)  # conversations that are replied to at once

T = TypeVar("T")


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Memo(dict[str, T]):
    def __init__(self, function: Callable[[str], T]) -> None:
        self._function = function

    def __missing__(self, text: str) -> T:
        value = self._function(text)
        if len(self) < MEMO_SIZE:  # what is common has come by then
            self[text] = value
        return value


def memo(function: Callable[[str], T]) -> Callable[[str], T]:
    """Remembers a function of a word or a line, which corpora repeat endlessly.

    A dictionary's own lookup takes half the time of `lru_cache`.
    """
    return _Memo(function).__getitem__


class Loading(Generic[T]):
    """Something that is made in the background, while the user types. Calling it waits."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._made: Future[T] = Future()
        self._thread = threading.Thread(target=self._load, args=[make], daemon=True)
        self._unstarted = threading.Lock()

    def start(self) -> None:
        if self._unstarted.acquire(blocking=False):
            self._thread.start()

    def _load(self, make: Callable[[], T]) -> None:
        try:
            self._made.set_result(make())
        except Exception as error:
            self._made.set_exception(error)

    def __call__(self) -> T:
        self.start()
        return self._made.result()


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """For work that makes millions of lasting objects, which the collector would scan in vain."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
