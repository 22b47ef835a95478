"""--distribute, on two logical CPU devices and on two processes."""

import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack

import numpy as np
import pytest
from conftest import (
    TINY,
    command,
    history,
    main,
    run,
    settings_for,
)

import chatbot

# With no noise, splitting a batch must change nothing.
PLAIN = [
    *TINY,
    "--set",
    "DROPOUT=0",
    "--set",
    "NUM_SAMPLES=0",
    "--set",
    "OPTIMIZER=sgd",
    "--set",
    "LR=0.5",
]


def weights(workspace):
    return chatbot.PROJECT.trained(settings_for(workspace)).arrays()


def assert_same_weights(workspace, toy):
    main(workspace / "alone", "--data", toy, "--epochs", 3, *PLAIN)
    spread, alone = weights(workspace), weights(workspace / "alone")
    assert np.abs(alone["decoder/layer_0/input_bias"]).max() > 1e-4  # it starts at zero
    for name, values in alone.items():
        np.testing.assert_allclose(spread[name], values, atol=1e-5)


def test_two_devices_make_the_update_of_one(tmp_path, toy):
    told = main(
        tmp_path, "--data", toy, "--epochs", 3, *PLAIN, "--distribute", "--set", "CPU_REPLICAS=2"
    )
    assert "Replicas: 2" in told
    assert_same_weights(tmp_path, toy)


@pytest.fixture
def cluster(tmp_path):
    """Starts a chief in tmp_path, and a worker in a folder of its own."""
    with ExitStack() as stack:

        def start(*arguments):
            with (
                socket.create_server(("127.0.0.1", 0)) as a,
                socket.create_server(("127.0.0.1", 0)) as b,
            ):
                workers = [f"127.0.0.1:{one.getsockname()[1]}" for one in (a, b)]
            processes = []
            for index, flags in enumerate([(tmp_path, *arguments), (tmp_path / "worker",)]):
                config = {
                    "cluster": {"worker": workers},
                    "task": {"type": "worker", "index": index},
                }
                env = os.environ | {"TF_CONFIG": json.dumps(config), "no_proxy": "127.0.0.1"}
                process = subprocess.Popen(
                    command(*flags, "--distribute"), env=env, stderr=subprocess.PIPE, text=True
                )
                processes.append(stack.enter_context(process))
                stack.callback(process.kill)
            return processes

        yield start


def test_two_machines_make_the_update_of_one(tmp_path, toy, cluster):
    for process in cluster("--data", toy, "--epochs", 3, *PLAIN):
        assert process.wait(120) == 0, process.stderr.read()
    assert not (tmp_path / "worker").exists()
    assert_same_weights(tmp_path, toy)


def test_a_killed_cluster_resumes(tmp_path, toy, cluster):
    flags = ["--data", toy, "--epochs", 120, *TINY]
    chief, worker = cluster(*flags)
    while not (tmp_path / "checkpoints/history.jsonl").exists():
        assert chief.poll() is None, chief.stderr.read()
        time.sleep(0.02)
    chief.kill()
    assert worker.wait(60) == 1 and "Lost touch" in worker.stderr.read()
    step = history(tmp_path)[-1]["step"]
    chief, worker = cluster(*flags)
    assert chief.wait(120) == worker.wait(20) == 0
    assert "Resuming" in chief.stderr.read() and history(tmp_path)[-1]["step"] > step


def test_a_bad_tf_config_is_named(tmp_path):
    done = run(tmp_path, "--distribute", env=os.environ | {"TF_CONFIG": "{"})
    assert done.returncode == 1 and done.stderr.startswith("TF_CONFIG must")
