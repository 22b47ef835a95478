"""The command line: its flags, and how a command ends."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from tensorbro import settings
from tensorbro.console import say
from tensorbro.errors import UserError

EXAMPLES = """examples:
  %(prog)s --mode train                     train on Cornell until it stops improving
  %(prog)s --mode train --minutes 5         the best bot that five minutes buy
  %(prog)s --mode train --data my_folder    train on your own train.enc and train.dec
  %(prog)s --mode chat                      talk; the transcript is processed/output_convo.txt
  %(prog)s --mode eval --json               score the model on unseen conversations
"""

FLAG_MODES = {
    **dict.fromkeys(["minutes", "epochs", "fresh"], ("train",)),
    **dict.fromkeys(["split", "json"], ("eval",)),
    "data": ("train", "eval"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See {self.prog} --help.")


def data_parser(description: str = "Prepares a corpus for training.") -> argparse.ArgumentParser:
    parser = _Parser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add(
        "--data",
        nargs="+",
        action="extend",
        default=[],
        metavar="SOURCE",
        help="cornell, smalltalk or a path (default: what the workspace last used, else cornell)",
    )
    add("--preset", metavar="NAME", help="a group of settings from config.py")
    add(
        "--workspace",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="where data/, processed/ and checkpoints/ are (default: the current folder)",
    )
    add("--run", metavar="NAME", help="a model of its own, in checkpoints/NAME")
    add("--seed", type=seed, metavar="N", help="makes the random choices repeatable")
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="changes a setting of config.py for this command",
    )
    return parser  # fmt: skip


def chatbot_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = data_parser("Trains a sequence-to-sequence chatbot, and talks to it.")
    parser.epilog = EXAMPLES
    parser.add_argument("--mode", choices=["train", "chat", "eval"], default="train")
    add = parser.add_argument_group("train").add_argument
    add("--minutes", type=float, metavar="M", help="train for this long")
    add("--epochs", type=float, metavar="N", help="train for this many passes over the data")
    add("--fresh", action="store_true", help="move the old run aside and start again")
    add = parser.add_argument_group("chat and eval").add_argument
    add("--bot", choices=["seq2seq"], default="seq2seq", help="who answers")
    add("--decode", choices=["greedy", "beam", "sample", "rerank"], help="how replies are chosen")
    add = parser.add_argument_group("eval").add_argument
    add("--split", choices=["valid", "test"], help="the held-out set to score (default: valid)")
    add("--json", action="store_true", help="print one JSON object in place of the table")
    arguments = parser.parse_args(argv)
    for flag, modes in FLAG_MODES.items():
        if getattr(arguments, flag) and arguments.mode not in modes:
            parser.error(f"--{flag} goes with --mode {' or '.join(modes)}")
    if arguments.split and arguments.data:
        parser.error("Give --split or --data, not both")
    return arguments


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**63:
        raise argparse.ArgumentTypeError("must be a whole number, 0 or more")
    return int(text)


def settings_from(arguments: argparse.Namespace, config: ModuleType) -> settings.Settings:
    """config.py, then the preset, then the flags."""
    changes = dict(map(settings.parse_assignment, arguments.set))
    for flag in ("minutes", "epochs", "decode"):
        if (value := getattr(arguments, flag, None)) is not None:
            changes[flag.upper()] = value
    loaded = settings.load(config, arguments.preset, changes, arguments.workspace.expanduser())
    if arguments.preset:
        preset = config.PRESETS[arguments.preset].items()
        changed = [f"{name}={value}" for name, value in preset if value != getattr(config, name)]
        say(f"Preset {arguments.preset}: {', '.join(changed) or 'the defaults'}")
    return loaded


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """For work that makes millions of lasting objects, which the collector would scan in vain."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def run(main: Callable[[], int]) -> NoReturn:
    """Runs a command. A user's mistake ends it with a message in place of a traceback."""
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    status = 1
    try:
        status = main()
    except UserError as error:
        say(str(error))
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        pass
    except OSError as error:
        say(f"Cannot use {error.filename}: {error.strerror}." if error.filename else f"{error}.")
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Every file is closed. Python's own exit would spend a second taking TensorFlow apart, or
    # wait for a model that is still loading.
    os._exit(status)
