"""Runs the converted Transformer on LiteRT, which starts without TensorFlow."""

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tensorbro.console import native_stderr_hidden
from tensorbro.speed import cores

MAX_THREADS = 8


class Compiled:
    def __init__(self, path: Path) -> None:
        self._interpreter = Interpreter(str(path), num_threads=min(cores(), MAX_THREADS))
        with native_stderr_hidden():
            self._interpreter.allocate_tensors()
        self._inputs = [one["index"] for one in self._interpreter.get_input_details()]
        self._outputs = [one["index"] for one in self._interpreter.get_output_details()]
        self._sizes: list[tuple[int, ...]] = []
        self._lock = threading.Lock()

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """`Transformer.prediction`. It is quickest when the inputs keep their sizes."""
        interpreter, sizes = self._interpreter, [values.shape for values in inputs]
        with self._lock:
            if sizes != self._sizes:
                self._sizes = []
                for index, size in zip(self._inputs, sizes, strict=True):
                    interpreter.resize_tensor_input(index, size)
                interpreter.allocate_tensors()
                self._sizes = sizes
            for index, values in zip(self._inputs, inputs, strict=True):
                interpreter.tensor(index)()[...] = values
            interpreter.invoke()
            return [interpreter.get_tensor(index) for index in self._outputs]
