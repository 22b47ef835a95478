"""WhatsApp's exported chats, from Android and iOS, in any locale."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import pairwise

from tensorbro.corpora.dialogue import Dialogue, Message, conversations
from tensorbro.corpora.entries import Entry
from tensorbro.corpora.privacy import NOTICES

# Messages that are copied from the app, not exported, have no year.
_DATE = r"(\d{1,4}[./-] ?\d{1,2}[./-] ?\d{1,4}|\d\d?[./]\d\d?(?=\.?,))"
_TIME = r"(\d{1,2})(?:[:.]| ?h ?)(\d\d)(?:(?:[:.]| min )(\d\d))?"
_WORDS = r"([^\d\]\n]{0,16}?)"  # a comma, "klo", "p. m." or "下午"
_HEADERS = [
    re.compile(rf"\[?{_DATE}{_WORDS}{_TIME}{_WORDS}(?:\]:? | [-–] |: )(.*)"),
    re.compile(rf"\[?{_TIME}{_WORDS}{_DATE}(?:\] | [-–] )(.*)"),
]
_MARKS = re.compile("[\ufeff\u200e\u200f\u061c\u202a-\u202e\u2066-\u2069]")
_AFTERNOON = re.compile(
    r"(?i)(?<![^\W\d])(p\.?\s?m|μ\.?μ|nachm|abends|mittags|ös|ch|du|ip|م)(?!\w)|下午|晚上|中午|傍晚|午後|오후"
)
_MORNING = re.compile(
    r"(?i)(?<![^\W\d])(a\.?\s?m|π\.?μ|vorm|nachts|öö|sa|de|ap|ص)(?!\w)|上午|凌晨|半夜|午前|오전"
)
_SPEAKER = re.compile(r'([^:"“„«]{1,50}):\s?(.*)')


def _header(line: str) -> tuple[str, int, str] | None:
    """A message's date as written, its second of the day, and the rest of its line."""
    line = _MARKS.sub("", line).replace("\u202f", " ").lstrip()
    if found := _HEADERS[0].match(line):
        day, before, hour, minute, second, after, rest = found.groups()
    elif found := _HEADERS[1].match(line):
        (hour, minute, second, after, day, rest), before = found.groups(), ""
    else:
        return None
    hours, words = int(hour), f"{before} {after}"
    if hours <= 12 and _AFTERNOON.search(words):
        hours = hours % 12 + 12
    elif hours == 12 and _MORNING.search(words):
        hours = 0
    return day, hours * 3600 + int(minute) * 60 + int(second or 0), rest


def recognises(entry: Entry) -> bool:
    headers = [_header(line) for line in entry.head.split("\n")[:50] if line.strip()]
    messages = sum(bool(header and _SPEAKER.match(header[2])) for header in headers)
    return messages >= (1 if any(headers[:3]) else max(2, len(headers) / 4))  # after a title


def read(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    found: list[tuple[str, int, str, list[str]]] = []
    lines: list[str] = []  # of the message that a line without a date belongs to
    for line in entry.lines():
        if not (header := _header(line)):
            lines.append(line)
            continue
        said = _SPEAKER.match(header[2])
        lines = [said[2].strip()] if said else []
        if (
            not said
            or len(said[1].split()) > 6
            or (": \u200e" in line and NOTICES["marked"].search(said[2]))
        ):
            flaws["notices"] += 1
            continue
        if NOTICES["placeholders"].fullmatch(lines[0]):
            flaws["media and deleted messages"] += 1
            lines = []  # a caption may follow
        if not said[2].upper().startswith("POLL:"):
            found.append((header[0], header[1], said[1].strip(), lines))
    days = _days(list(dict.fromkeys(day for day, *_ in found)))
    messages = (
        Message(
            speaker, NOTICES["edited"].sub("", " ".join(lines).strip()), days[day] * 86400 + second
        )
        for day, second, speaker, lines in found
    )
    return conversations(messages)


def _days(written: list[str]) -> dict[str, int]:
    """Numbers the dates, in whichever order of day, month and year makes them run smoothest."""
    fields = [[*map(int, re.findall(r"\d+", day)), 0] for day in written]

    def numbered(year: int, month: int, day: int) -> list[int]:
        return [
            date(f[year] % 2000 + 2000, f[month], 1).toordinal() + f[day]
            if 1 <= f[month] <= 12 and 1 <= f[day] <= 31
            else index * 10**7  # an impossible date stands alone, and counts against this order
            for index, f in enumerate(fields, 1)
        ]

    def roughness(days: list[int]) -> int:
        return sum(abs(after - before) for before, after in pairwise(days))

    orders = [numbered(*order) for order in ((2, 1, 0), (2, 0, 1), (0, 1, 2))]
    return dict(zip(written, min(orders, key=roughness), strict=True))
