"""The command line: its flags."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from tensorbro import __version__
from tensorbro.errors import UserError
from tensorbro.settings import PRETRAINED, Choices, parse_assignment

EXAMPLES = """examples:
  %(prog)s --mode train                      train on Cornell until it stops improving
  %(prog)s --mode train --minutes 5          the best bot that five minutes buy
  %(prog)s --mode train --preset pretrained  the bot that makes most sense
  %(prog)s --mode train --from default --run me --data chat.txt --persona Sam
                                               fine-tune a copy to talk like Sam
  %(prog)s --mode chat                       talk; the transcript is processed/output_convo.txt
  %(prog)s --mode chat --bot retrieval --data faq.csv    a help desk, with no training
  %(prog)s --mode eval --json                score the model on unseen conversations
  %(prog)s --mode eval --run new --against default     did an edit help?
  %(prog)s --mode duet --other-bot eliza     two bots talk
  %(prog)s --mode serve --host 0.0.0.0       a page for the whole class
  %(prog)s --mode submit                     write submission.zip
  %(prog)s --mode export --as bot --to mine.bot          for a friend's --run mine.bot
"""

MODES = ["train", "chat", "eval", "duet", "serve", "submit", "export"]
BOTS = ["hybrid", "seq2seq", "retrieval", "eliza", "task"]
TALKING = ("chat", "duet", "serve")
FLAG_MODES = {
    **dict.fromkeys(["minutes", "epochs", "fresh", "parent", "distribute"], ("train",)),
    **dict.fromkeys(["split", "json"], ("eval",)),
    "against": ("eval", "submit"),
    **dict.fromkeys(["turns", "opening", "other_bot", "other_run", "other_persona"], ("duet",)),
    **dict.fromkeys(["host", "port"], ("serve",)),
    **dict.fromkeys(["form", "to"], ("export",)),
    "share_private": ("serve", "export"),
    "data": ("train", "eval", *TALKING),
    "persona": ("train", "export", *TALKING),
    "user": ("chat",),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See {self.prog} --help.")


def _common_parser(description: str) -> argparse.ArgumentParser:
    parser = _Parser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add(
        "--data",
        nargs="+",
        action="extend",
        default=[],
        metavar="SOURCE",
        help="a path, cornell, dailydialog, empatheticdialogues, personachat, smalltalk, everyday "
        "or feedback; SOURCE:3 weighs it threefold, "
        "and SOURCE:public says that it is no private chat "
        "(default: what the workspace last used, else cornell)",
    )
    add("--version", action="version", version=f"TensorBro {__version__}")
    add("--format", metavar="NAME", help="read the files as this format, whatever they look like")
    add("--preset", metavar="NAME", help="a group of settings from config.py")
    add(
        "--workspace",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="where data/, processed/ and checkpoints/ are (default: the current folder)",
    )
    add(
        "--run",
        metavar="NAME",
        help="a model of its own, in checkpoints/NAME; to use one, also a folder or a bot's file",
    )
    add("--seed", type=seed, metavar="N", help="makes the random choices repeatable")
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="changes a setting of config.py for this command",
    )
    return parser  # fmt: skip


def _parse(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> argparse.Namespace:
    arguments = parser.parse_args(argv)
    if arguments.format:
        from tensorbro.corpora.finding import with_format

        if not arguments.data:
            parser.error("--format goes with --data")
        arguments.data = [with_format(spec, arguments.format) for spec in arguments.data]
    return arguments


def of_data(argv: Sequence[str] | None) -> argparse.Namespace:
    return _parse(_common_parser("Prepares a corpus for training."), argv)


def of_chatbot(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _common_parser("Trains a sequence-to-sequence chatbot, and talks to it.")
    parser.epilog = EXAMPLES
    parser.add_argument("--mode", choices=MODES, default="train")
    _add_mode_flags(parser)
    arguments = _parse(parser, argv)
    for name, modes in FLAG_MODES.items():
        if getattr(arguments, name) and arguments.mode not in modes:
            flag = {"parent": "from", "form": "as"}.get(name, name.replace("_", "-"))
            parser.error(f"--{flag} goes with --mode {' or '.join(modes)}")
    if arguments.mode == "export" and not arguments.to:
        parser.error("--mode export needs --to PATH")
    if arguments.split and arguments.data:
        parser.error("Give --split or --data, not both")
    bots = {arguments.bot, arguments.other_bot}
    if arguments.mode in TALKING and arguments.data and not bots & {"retrieval", "task"}:
        parser.error(f"In --mode {arguments.mode}, --data goes with --bot retrieval or task")
    if arguments.mode == "eval" and arguments.bot in ("retrieval", "eliza"):
        parser.error("--mode eval scores the network, which this --bot does not use")
    return arguments


def _add_mode_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("train").add_argument
    add("--minutes", type=float, metavar="M", help="train for this long")
    add("--epochs", type=float, metavar="N", help="train for this many passes over the data")
    add(
        "--from", dest="parent", metavar="RUN", help="fine-tune a copy of this run, or of `default`"
    )
    add("--fresh", action="store_true", help="move the old run aside and start again")
    add("--distribute", action="store_true", help="use every GPU, and each machine in TF_CONFIG")
    add = parser.add_argument_group("chat, duet and serve").add_argument
    add("--bot", choices=BOTS, default="hybrid", help="who answers (default: hybrid)")
    add("--decode", choices=["greedy", "beam", "sample", "rerank"], help="how replies are chosen")
    add("--persona", metavar="NAME", help="a TOML file or a speaker; in train, learn only that one")
    add("--user", metavar="NAME", help="whose memory and lessons to use (default: your login)")
    add = parser.add_argument_group("eval").add_argument
    add("--split", choices=["valid", "test"], help="the held-out set to score (default: valid)")
    add("--against", metavar="RUN", help="compare with this run, or `default`; in submit too")
    add("--json", action="store_true", help="print one JSON object in place of the table")
    add = parser.add_argument_group("duet").add_argument
    add("--turns", type=_between(1, 1000), metavar="N", help="lines in all (default: 12)")
    add("--opening", metavar="TEXT", help="the first line")
    add("--other-bot", choices=BOTS, help="the second speaker's --bot (default: the first's)")
    add("--other-run", metavar="NAME", help="its --run (default: the first's)")
    add("--other-persona", metavar="NAME", help="its --persona")
    add = parser.add_argument_group("serve").add_argument
    add("--host", metavar="ADDRESS", help="0.0.0.0 lets other machines in (default: 127.0.0.1)")
    add("--port", type=_between(0, 65535), metavar="N", help="default: 8000; 0 is any free one")
    add(
        "--share-private",
        action="store_true",
        help="serve or export a model that has read private chats",
    )
    add = parser.add_argument_group("export").add_argument
    add(
        "--as",
        dest="form",
        choices=["bot", "huggingface", "gguf"],
        help="for TensorBro, transformers or llama.cpp (default: bot)",
    )
    add("--to", type=Path, metavar="PATH", help="the file to write; for huggingface, the folder")


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return int(text)

    return number


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**63:
        raise argparse.ArgumentTypeError("must be a whole number, 0 or more")
    return int(text)


def choices(arguments: argparse.Namespace, config: ModuleType) -> Choices:
    """What this command lays over config.py."""
    changes = dict(map(parse_assignment, arguments.set))
    for flag in ("minutes", "epochs", "decode"):
        if (value := getattr(arguments, flag, None)) is not None:
            changes[flag.upper()] = value
    starts_from_base = changes.get("BASE", config.BASE) and not getattr(arguments, "parent", None)
    preset = arguments.preset or (PRETRAINED if starts_from_base else None)
    found = Choices(config, preset, changes, arguments.workspace.expanduser())
    found.publish()
    return found
