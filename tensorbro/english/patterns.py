"""Loads the patterns in resources/english/.

They are regular expressions over lower-case words. A list means any one of its members, and a
word in capitals stands for the entry of that name.
"""

import re
from collections import Counter
from typing import Any

from tensorbro.english.words import PEOPLE, PETS
from tensorbro.files import RESOURCES, read_toml

_NAME = re.compile(r"(?<![\\A-Z])(?<!\(\?)[A-Z][A-Z_]*")
_GROUP = re.compile(r"\(\?P<(\w+)>")
_UNITS = "one|two|three|four|five|six|seven|eight|nine"
_SHARED = {
    "UNIT": _UNITS,
    "AGE": [
        r"[1-9]\d?|1[01]\d|five|six|seven|eight|nine|ten|eleven|twelve",
        r"(thir|four|fif|six|seven|eigh|nine)teen",
        r"(twen|thir|for|fif|six|seven|eigh|nine)ty([ -]UNIT)?",
    ],
    "KIN": sorted(PETS | PEOPLE),
    "WHO": r"(?P<who>(\w+ )?KIN)",
}


class Patterns:
    def __init__(self, name: str) -> None:
        self.entries: dict[str, Any] = _SHARED | read_toml(RESOURCES / f"english/{name}.toml")

    def __getitem__(self, name: str) -> str:
        return self.pattern(self.entries[name])

    def pattern(self, written: str | list[str], **entries: str) -> str:
        """A group's name may come twice: `Clause.match` drops the number that tells them apart."""
        uses: Counter[str] = Counter()

        def numbered(group: re.Match[str]) -> str:
            uses[group[1]] += 1
            return f"(?P<{group[1]}{uses[group[1]]}>"

        return _GROUP.sub(numbered, _expanded(written, self.entries | entries))


def _expanded(written: str | list[str], entries: dict[str, Any]) -> str:
    joined = written if isinstance(written, str) else "|".join(written)
    return f"(?:{_NAME.sub(lambda name: _expanded(entries[name[0]], entries), joined)})"
