"""Which files are logs of private messages, and what is taken out of them."""

import re
from collections.abc import Iterable, Iterator

from tensorbro.corpora.dialogue import Dialogue, Message, Turn, conversations
from tensorbro.corpora.entries import Entry
from tensorbro.english.personal import without_contacts
from tensorbro.files import RESOURCES, read_toml
from tensorbro.text.cleaning import clean

NOTICES = {
    name: re.compile("|".join(patterns), re.IGNORECASE)
    for name, patterns in read_toml(RESOURCES / "notices.toml").items()
}
STAMPED_SHARE = 0.1  # of a log's lines; the rest may be long messages, names and blank rules

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = (
    rf"(?:\d{{1,4}}[./年-] ?\d\d?[./月-] ?\d{{1,4}}"
    rf"|\d\d?(?:st|nd|rd|th)?[ -]{_MONTH}[ ,-]+\d{{2,4}}"
    rf"|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}})"
)
_CLOCK = r"(?:\d\d?(?::| ?h ?)\d\d(?::\d\d)?(?:\s?[ap]\.?m\.?)?|\d\d?(?:\.\d\d)?\s?[ap]m)"
_MOMENT = rf"(?:{_DATE}|{_CLOCK}|1\d{{9}}(?:\d{{3}})?\b)"
TIME_CELL = re.compile(
    rf"(?i)\W*(?:(?:\w+,? ){{0,2}}|\d\d?/\d\d?,? ){_MOMENT}(?:\W*(?:at )?T?{_CLOCK})?\S*\s*"
)
_STAMP = re.compile(
    rf"(?i)^\W{{0,3}}(?:\d\d?[./]\d\d?\W+)?{_MOMENT}"  # it opens the line,
    rf"|[\[(<|\t][^\[(<|\t]{{0,20}}?{_MOMENT}\s*[\])>|\t]"  # or is set apart,
    rf"|{_DATE}.{{0,12}}?{_CLOCK}"  # or is given in full,
    # or follows a name.
    rf"|^[^:.?!]{{1,40}}?(?:\s\s|[,—–-]\s|(?:today|yesterday) at ){_MOMENT}\s*(?:$|[:—–-]\s)"
)
_MAIL = re.compile(r"(?im)^From:? .*@(?:.*\n){1,40}?(?:Date|Sent): ")
_TIME_KEY = re.compile(
    r'(?<!\\)"(?:(?i:[\w-]*(?:time|timestamp|date|[_-]at|[_-]ms|[_-]utc)|ts|sent|created|when)'
    r'|\w+At)"\s*:\s*"?[^",}]{0,20}\d'
)


def has_time_stamps(entry: Entry) -> bool:
    """Whether plain text says when its messages were sent, in any app's layout."""
    lines = [line[:120] for line in entry.head.split("\n")[:400] if line.strip()]
    stamped = sum(bool(_STAMP.search(line)) for line in lines)
    return stamped >= max(2, STAMPED_SHARE * len(lines)) or bool(_MAIL.search(entry.head[:8000]))


def has_time_keys(entry: Entry) -> bool:
    return bool(_TIME_KEY.search(entry.head))


def scrub(text: str) -> str:
    text = clean(text.replace("–", "-"))
    kept = without_contacts(text, " ")
    return text if kept == text else " ".join(kept.split())


def scrubbed(dialogues: Iterable[Dialogue]) -> Iterator[Dialogue]:
    """A speaker who is known only by a number or an address becomes Contact 1, 2 and so on."""
    names = {"": ""}
    for dialogue in dialogues:
        for speaker, _ in dialogue.turns:
            if speaker not in names:
                names[speaker] = scrub(speaker) or f"Contact {len(names)}"
        turns = [Turn(names[speaker], scrub(text)) for speaker, text in dialogue.turns]
        if all(turn.text for turn in turns) or not all(turn.speaker for turn in turns):
            yield dialogue._replace(turns=turns)
        else:  # a turn that was only a link is gone, and those around it may be one speaker's
            yield from conversations(Message(*turn) for turn in turns)
