"""TensorBoard event files, written with TensorFlow alone."""

import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from tensorbro.graph.runtime import tf, v1


class Events:
    """Gathers figures, and writes the mean of each when asked."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"events.out.tfevents.{time.time_ns()}.tensorbro"
        self._gathered: defaultdict[str, list[float]] = defaultdict(list)
        self._writer = tf.io.TFRecordWriter(str(self._path))
        self._write(file_version="brain.Event:2")

    def add(self, figures: dict[str, float]) -> None:
        for tag, value in figures.items():
            self._gathered[tag].append(value)

    def write(self, step: int) -> None:
        values = [v1.Summary.Value(tag=t, simple_value=fmean(v)) for t, v in self._gathered.items()]
        self._gathered.clear()
        self._write(step=step, summary=v1.Summary(value=values))

    def _write(self, **fields: object) -> None:
        with suppress(tf.errors.OpError):  # a full disk is reported by the next save
            self._writer.write(v1.Event(wall_time=time.time(), **fields).SerializeToString())
            self._writer.flush()
