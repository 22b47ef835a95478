"""Imports TensorFlow quietly, and fits its sessions to the machine."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from tensorbro.console import native_stderr_hidden
from tensorbro.speed import cores, no_garbage_collection

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # faster matrix products on every x86 CPU
# Without this, sessions share one thread pool and their own thread counts are ignored.
os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")

with native_stderr_hidden(), no_garbage_collection():
    import tensorflow as tf

tf.get_logger().setLevel("ERROR")
tf.debugging.disable_traceback_filtering()  # its wrapper on every op slows graph building
v1 = tf.compat.v1
Tensor = Any  # TensorFlow ships no type stubs


def gpus() -> list[Any]:
    return tf.config.list_physical_devices("GPU")


def new_session(graph: Any, threads_per_op: int, use_gpu: bool) -> Any:
    return v1.Session(graph=graph, config=session_options(threads_per_op, use_gpu))


def session_options(threads_per_op: int, use_gpu: bool) -> Any:
    options = v1.ConfigProto(
        allow_soft_placement=True,
        device_count={} if use_gpu else {"GPU": 0},
        intra_op_parallelism_threads=threads_per_op,
        inter_op_parallelism_threads=cores(),
    )
    options.gpu_options.allow_growth = True
    # Grappler takes seconds over each bucket's train op, and finds nothing to gain in this graph.
    options.graph_options.rewrite_options.disable_meta_optimizer = True
    return options


def describe_device(suggests_large: bool = False) -> str:
    if found := gpus():
        name = tf.config.experimental.get_device_details(found[0]).get("device_name", "unnamed")
        lines = [f"Device: GPU ({name})"]
        if suggests_large:
            lines.append("With a GPU and a million pairs or more, try --preset large.")
        if len(found) > 1:
            lines.append(f"To use all {len(found)} GPUs, add --distribute.")
        return "\n".join(lines)
    line = f"Device: CPU ({cores()} cores)"
    if not shutil.which("nvidia-smi") and not Path("/proc/driver/nvidia/version").exists():
        return line
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        cure = "CUDA_VISIBLE_DEVICES hides it: unset that variable."
    elif sys.platform == "win32":
        cure = "On Windows, TensorFlow uses a GPU only inside WSL 2."
    else:
        cure = 'Install its CUDA libraries: pip install "tensorflow[and-cuda]"'
    return f"{line}\nThis machine has an NVIDIA driver, but TensorFlow sees no GPU. {cure}"
