"""Times TensorBro from outside, through the commands that a user runs."""

import fcntl
import json
import os
import pty
import statistics
import struct
import subprocess
import sys
import termios
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
REPLIES = 200

History = list[dict[str, float]]

MATMUL = """
import numpy, timeit
square = numpy.random.default_rng(0).random((2048, 2048), "float32")
print(2 * 2048**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=20)) / 1e9)
"""


class Training(NamedTuple):
    history: History
    first_step: float  # seconds from launch
    gigabytes: float


def command(workspace: Path, *arguments: str, script: str = "chatbot.py") -> list[str]:
    return [sys.executable, str(ROOT / script), "--workspace", str(workspace), *arguments]


def matmul_gflops() -> float:
    free = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    return float(subprocess.check_output([sys.executable, "-c", MATMUL], env=free))


def seconds_to_run(arguments: list[str], typed: bytes = b"") -> float:
    began = time.perf_counter()
    subprocess.run(arguments, input=typed, check=True, capture_output=True)
    return time.perf_counter() - began


def seconds_to_prepare(workspace: Path, source: str) -> float:
    return seconds_to_run(command(workspace, "--data", source, script="data.py"))


class Terminal:
    """A command in a pseudo-terminal."""

    def __init__(self, arguments: list[str]) -> None:
        self.ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 120, 0, 0))
        self.began = time.perf_counter()
        self.process = subprocess.Popen(arguments, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        self.screen = b""

    def wait_for(self, text: bytes, times: int = 1) -> float:
        """Gives the seconds from launch until the text has been shown that often."""
        try:
            while self.screen.count(text) < times:
                self.screen += os.read(self.ours, 4096)
        except OSError:
            raise SystemExit(self.screen.decode(errors="replace")) from None
        return time.perf_counter() - self.began

    def finish(self) -> float:
        """Waits for the command to end, and gives its peak memory in GB."""

        def drain() -> None:
            with suppress(OSError):
                while shown := os.read(self.ours, 4096):
                    self.screen = self.screen[-2000:] + shown

        threading.Thread(target=drain, daemon=True).start()
        _, status, usage = os.wait4(self.process.pid, 0)
        if status:
            raise SystemExit(self.screen.decode(errors="replace"))
        return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def train(workspace: Path, minutes: float, *arguments: str, run: str = "") -> Training:
    print(f"TensorBro, {minutes:g} min: {' '.join(arguments)}", file=sys.stderr)
    flags = ["--minutes", str(minutes), *arguments, *(["--run", run] if run else [])]
    terminal = Terminal(command(workspace, *flags))
    first_step = terminal.wait_for(b"pairs/s")
    gigabytes = terminal.finish()
    lines = (workspace / "checkpoints" / run / "history.jsonl").read_text().splitlines()
    return Training([json.loads(line) for line in lines], first_step, gigabytes)


def race(workspace: Path, perplexity: float, budgets: list[float]) -> History | None:
    """The run with the smallest of the budgets, in minutes, that ends at or below a perplexity."""
    for index, minutes in enumerate(budgets):
        history = train(workspace, minutes, run=f"race-{index}").history
        if history[-1]["valid_perplexity"] <= perplexity:
            return history
    return None


def chat_times(workspace: Path) -> dict[str, str]:
    importing = [sys.executable, "-c", "import os, tensorflow; os._exit(0)"]
    imports, prompts, replies = [], [], []
    for _ in range(3):
        imports.append(seconds_to_run(importing))
        terminal = Terminal(command(workspace, "--mode", "chat"))
        prompts.append(terminal.wait_for(b"> "))
        os.write(terminal.ours, b"Where did he put it?\n")
        replies.append(terminal.wait_for(b"> ", times=2))
        os.write(terminal.ours, b"\n")
        terminal.finish()
    rows = {
        "Launch to chat prompt, s": f"{statistics.median(prompts):.2f}",
        "Launch to first reply, s": f"{statistics.median(replies):.2f}",
        "Importing TensorFlow alone, s": f"{statistics.median(imports):.2f}",
    }
    for way in ("greedy", "rerank"):
        seconds = median_reply(workspace, "--bot", "seq2seq", "--decode", way)
        rows[f"Median {way} reply, ms"] = f"{seconds * 1000:.1f}"
    return rows


def median_reply(workspace: Path, *flags: str, count: int = REPLIES) -> float:
    """Seconds from writing a validation prompt to a piped chat until its reply is read."""
    lines = (workspace / "processed/valid.enc").read_bytes().splitlines(keepends=True)[:count]
    arguments = command(workspace, "--mode", "chat", "--seed", "0", "--user", "benchmark", *flags)
    pipe, times = subprocess.PIPE, []
    with subprocess.Popen(arguments, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=-1) as chat:
        assert chat.stdin and chat.stdout
        for line in (line for line in lines if not line.startswith(b"/")):
            began = time.perf_counter()
            chat.stdin.write(line)
            chat.stdin.flush()
            chat.stdout.readline()
            times.append(time.perf_counter() - began)
        chat.communicate()
    return statistics.median(times)
