"""What TensorFlow's registry of kernels says of a graph."""

import pytest

from tensorbro.graph.runtime import tf

# These have no GPU kernel and need none: they are the Saver's, with its file names.
HOST_OPS = {("SaveV2",), ("RestoreV2",), ("Const", "string")}


def assert_runs_on_a_gpu(graph):
    if not tf.test.is_built_with_cuda():
        pytest.skip("this build of TensorFlow registers no GPU kernels")
    from tensorflow.python.framework import kernels

    graph = graph.as_graph_def()
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    registered = {
        op: kernels.get_registered_kernels_for_op(op).kernel for op in {n.op for n in nodes}
    }

    def fits(kernel, node):
        return kernel.device_type in ("GPU", "DEFAULT") and all(
            {node.attr[rule.name].type, *node.attr[rule.name].list.type} - {0}
            <= set(rule.allowed_values.list.type)
            for rule in kernel.constraint
            if rule.name in node.attr
        )

    missing = {
        (node.op, *(tf.as_dtype(attr.type).name for attr in node.attr.values() if attr.type))
        for node in nodes
        if not any(fits(k, node) for k in registered[node.op])
    }
    assert len(nodes) > 500 and missing <= HOST_OPS
