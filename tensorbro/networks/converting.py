"""Converts the Transformer's graph for LiteRT, with its matrices in 8 bits.

TensorFlow's converter takes minutes and many gigabytes over a graph that holds its weights. So it
is given placeholders for them, and the weights are put into its result afterwards.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tensorbro.console import native_stderr_hidden
from tensorbro.files import replacing
from tensorbro.graph.runtime import tf, v1
from tensorbro.networks.architectures import Shape, layout
from tensorbro.networks.transformer import Inputs, Transformer

ALIGNMENT = 64  # bytes


def convert(shape: Shape, weights: Iterable[tuple[str, np.ndarray]], path: Path) -> None:
    """The weights follow the graph in the file, so only one is ever in memory."""
    model, places = _without_weights(shape)
    graph = model.subgraphs[0]
    opcodes = [code.builtinCode for code in model.operatorCodes]
    products = [
        op
        for op in graph.operators
        if opcodes[op.opcodeIndex] == schema.BuiltinOperator.FULLY_CONNECTED
    ]
    matrices = {op.inputs[1] for op in products}
    for op in products:
        op.builtinOptions.asymmetricQuantizeInputs = True
    rows = sum(graph.tensors[index].shape[0] for index in matrices)
    room = len(_packed(model)) + 12 * rows + 256 * len(places)  # with scales and addresses
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.seek(room)
        for name, values in weights:
            for index in places[name]:
                tensor = graph.tensors[index]
                stored = _quantized(tensor, values) if index in matrices else values
                buffer, tensor.buffer = schema.BufferT(), len(model.buffers)
                buffer.offset, buffer.size = file.seek(-file.tell() % ALIGNMENT, 1), stored.nbytes
                model.buffers.append(buffer)
                file.write(np.ascontiguousarray(stored).data)
        header = _packed(model)
        assert len(header) <= room
        file.seek(0)
        file.write(header)


def _without_weights(shape: Shape) -> tuple[Any, dict[str, list[int]]]:
    """The converted graph, and the numbers of the tensors in it that each weight must fill."""
    sizes = {name: weight.shape for name, weight in layout(shape).items()}
    sizes["head"] = sizes["embedding"]  # a copy of its own, to be in 8 bits
    with tf.Graph().as_default(), v1.Session() as session, native_stderr_hidden():
        inputs = Inputs.placeholders(shape)
        weights = {name: v1.placeholder(tf.float32, size) for name, size in sizes.items()}
        outputs = Transformer(shape, weights).prediction(inputs)
        given = tf.nest.flatten(inputs)
        converter = v1.lite.TFLiteConverter.from_session(
            session, [*given, *weights.values()], outputs
        )
        model = schema.ModelT.InitFromPackedBuf(converter.convert())
    graph = model.subgraphs[0]
    graph.inputs, indices = np.split(graph.inputs, [len(given)])
    places = {name: [int(index)] for name, index in zip(sizes, indices, strict=True)}
    if shape.is_tied:
        places["embedding"] += places.pop("head")
    return model, places


def _quantized(tensor: Any, values: np.ndarray) -> np.ndarray:
    """Each row gets a scale of its own."""
    scales = np.maximum(values.max(axis=1), -values.min(axis=1)).clip(1e-12) / 127
    tensor.type, tensor.quantization = schema.TensorType.INT8, schema.QuantizationParametersT()
    tensor.quantization.scale = scales
    tensor.quantization.zeroPoint = np.zeros(len(scales), np.int64)
    values = values / scales[:, None]
    return np.rint(values, out=values).astype(np.int8)


def _packed(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
