"""Installs each peer in an environment of its own, and trains it there."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.ours import ROOT, History

# The module that drives each peer, and what it needs. OpenNMT-tf's TensorFlow stops at Python 3.11.
PEERS = {
    "OpenNMT-tf": ("opennmt_tf", ["OpenNMT-tf[tensorflow]==2.32.0"]),
    "Joey-NMT": ("joey_nmt", ["joeynmt==2.3.0", "torch==2.13.0", "importlib_metadata"]),
}
OURS = ["tqdm", "rapidfuzz", "zstandard", "tomli", "msgspec"]  # what data.py imports


def install(name: str, folder: Path) -> Path | None:
    """The Python of the peer's environment, or None where it does not install."""
    module, requirements = PEERS[name]
    python = folder / module / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder / module], check=True)
    installed = subprocess.run([python, "-m", "pip", "install", "--quiet", *OURS, *requirements])
    return python if installed.returncode == 0 else None


def train(name: str, python: Path, workspace: Path, preset: str | None, minutes: float) -> History:
    print(f"{name}, {minutes:g} min: {preset or 'default'} data", file=sys.stderr)
    module = f"benchmarks.peers.{PEERS[name][0]}"
    arguments = [str(python), "-m", module, str(workspace), preset or "", str(minutes)]
    done = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{name} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])
