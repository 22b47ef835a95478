"""A class on the page: `python -m benchmarks.classroom --workspace DIR`.

Each visitor gives a name, sends validation prompts at a steady pace, and asks for the name back.
The server gets a copy of the model, so the workspace's transcript and memory stay as they are.
"""

import argparse
import http.cookiejar
import json
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import ours
from tensorbro.chat.transcript import SEPARATOR

PACE = 5  # seconds between a visitor's messages


def visit(url: str, lines: list[str], begins: float) -> tuple[list[float], list[str]]:
    jar = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
    browser = urllib.request.build_opener(jar, urllib.request.ProxyHandler({}))
    waits, logged = [], []
    for number, line in enumerate(lines):
        time.sleep(max(0, begins + number * PACE - time.perf_counter()))
        body, began = json.dumps({"text": line}).encode(), time.perf_counter()
        request = urllib.request.Request(
            f"{url}api/messages", body, {"Content-Type": "application/json"}
        )
        reply = json.load(browser.open(request))["reply"]
        waits.append(time.perf_counter() - began)
        logged += [f"HUMAN ++++ {line}", f"BOT ++++ {reply}"]
    return waits, logged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace", type=Path, default=Path())
    parser.add_argument("--visitors", type=int, default=30)
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--in-step", action="store_true", help="all send at the same instant")
    arguments, chance = parser.parse_args(), random.Random(0)
    prompts = (arguments.workspace / "processed/valid.enc").read_text(encoding="utf-8").splitlines()
    prompts = [
        line
        for line in prompts
        if len(line) < 120 and not re.search(r"^/|\bI'm|\bI am|name|all me", line)
    ]
    scripts = [
        [
            f"my name is Guest{number}x",
            *chance.sample(prompts, arguments.seconds // PACE - 2),
            "what's my name?",
        ]
        for number in range(arguments.visitors)
    ]
    with tempfile.TemporaryDirectory() as folder:
        for part in ("checkpoints", "processed/index"):
            shutil.copytree(arguments.workspace / part, Path(folder, part))
        command = ours.command(Path(folder), "--mode", "serve", "--port", "0")
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                url = re.search(r"http://\S+", server.stderr.readline())[0]
                starts = [
                    time.perf_counter() + 1 + chance.uniform(0, PACE * (not arguments.in_step))
                    for _ in scripts
                ]
                with ThreadPoolExecutor(len(scripts)) as threads:
                    waits, logs = zip(
                        *threads.map(visit, [url] * len(scripts), scripts, starts), strict=True
                    )
            finally:
                server.kill()
        blocks = (
            Path(folder, "processed/output_convo.txt").read_text(encoding="utf-8").split(SEPARATOR)
        )
    whole = sum(log in [block.strip().split("\n") for block in blocks] for log in logs)
    remembered = sum(f"Guest{number}x" in log[-1] for number, log in enumerate(logs))
    cuts = statistics.quantiles([wait for some in waits for wait in some], n=20)
    print(
        f"{sum(map(len, waits))} replies, no errors: "
        f"median {cuts[9]:.3f} s, 95th percentile {cuts[18]:.3f} s"
    )
    print(
        f"Of {len(logs)} visitors, {remembered} got their own name, "
        f"and {whole} are whole in the transcript"
    )


if __name__ == "__main__":
    main()
