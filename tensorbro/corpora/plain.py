"""Corpora with no speakers: DailyDialog, ChatterBot's YAML, and lines that alternate."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from tensorbro.corpora.dialogue import Dialogue, Turn
from tensorbro.corpora.entries import Entry
from tensorbro.corpora.json_chats import each_record, has_keys
from tensorbro.errors import UserError

_END_OF_TURN = "__eou__"
# DailyDialog is half tokenized: `Good.Let ' s go , then .`
_UNTOKENIZE = [
    (re.compile(r" ?’ ?| ' (?=(?:s|t|m|d|re|ve|ll)\b)"), "'"),
    (re.compile(r" (?=[.,!?;:%)])|(?<=[($]) "), ""),
    (re.compile(r"(?<=[a-z]{2}[.?!])(?=[A-Z])"), " "),
]


def is_dailydialog(entry: Entry) -> bool:
    return _END_OF_TURN in entry.head or has_keys(entry, "dialogue", "text")


def read_dailydialog(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    def joined(record: Any) -> list[str]:
        return [_END_OF_TURN.join(turn["text"] for turn in record["dialogue"])]

    for line in entry.lines() if _END_OF_TURN in entry.head else each_record(entry, joined):
        for pattern, replacement in _UNTOKENIZE:
            line = pattern.sub(replacement, line)
        turns = line.strip().removesuffix(_END_OF_TURN).split(_END_OF_TURN)
        yield Dialogue([Turn("", text) for text in turns])


def is_chatterbot(entry: Entry) -> bool:
    return bool(re.search(r"(?m)^conversations:\s*(#.*\s*)*[-\[]", entry.head))


def read_chatterbot(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    import yaml

    # As events, `yes` and `no` stay words, and no alias can blow the file up.
    loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
    section, depth, parts = "", 0, []
    turns: list[Turn] = []
    try:
        for event in yaml.parse(entry.document(), loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.ScalarEvent) and depth == 1:
                section = event.value
            elif isinstance(event, yaml.ScalarEvent) and section == "conversations":
                parts.append(event.value)  # `- Note: this` is read as a mapping, in two parts
            if parts and depth <= 3:
                turns.append(Turn("", ": ".join(parts)))
                parts = []
            if turns and depth <= 2:
                yield Dialogue(turns)
                turns = []
    except yaml.YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise entry.fault(
            line, f"this is not valid YAML ({getattr(error, 'problem', error)})."
        ) from None


def may_alternate(entry: Entry) -> bool:
    """Any plain text could, so this is tried last."""
    is_other = re.search(
        r"(?i)^(readme|licen[cs]e)|\.(jsonl?|ya?ml|[ct]sv|html?|xml|md|py|toml|srt)\b",
        entry.file_name,
    )
    return not is_other and not re.match(r'\s*(<[!?h]|\[?\s*\{\s*")', entry.head)


def read_alternating(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    """A prompt on each odd line, and its reply on the next."""
    filled = last = 0
    for number, line in enumerate(entry.lines(), 1):
        if line.strip():
            filled, last = filled + 1, number
    if filled % 2 and last % 2:
        raise UserError(
            f"{entry}, line {last:,}: read as prompts and replies on alternate lines, this one has "
            "no reply. Remove a title or a stray line, or name another --format."
        )
    # Blank lines are spacing, unless one stands for a missing prompt or reply.
    lines = entry.lines() if filled % 2 else filter(str.strip, entry.lines())
    for prompt, reply in zip(lines, lines, strict=False):
        yield Dialogue([Turn("", prompt), Turn("", reply)])
