"""The transcript as it may be handed in: without distress, contact details or secrets."""

import re
from collections import Counter
from typing import NamedTuple

from tensorbro.chat.transcript import Transcript, conversations
from tensorbro.corpora.feedback import SAID
from tensorbro.english.personal import secrets_in, without_contacts
from tensorbro.responders.safety import helplines, verdicts

GAP = "[removed]"


class Redacted(NamedTuple):
    text: str
    sample: list[tuple[str, str]]  # who said what, in the owner's longest conversation
    counts: Counter[str]  # of conversations, visitors' ones, distress left out, and lines scrubbed


def redacted(transcript: Transcript) -> Redacted:
    parts = conversations(transcript.read())
    visitors, counts = transcript.visitors(parts), Counter[str]()
    chats = [re.split(r"\r?\n", part.decode("utf-8-sig", "replace")) for part in parts]
    hidden = _secrets(chats)
    kept: list[str] = []
    sample: list[tuple[str, str]] = []
    for index, lines in enumerate(chats):
        calm = _without_distress(lines, counts)
        if any(map(SAID.match, calm)):
            counts.update(conversations=1, visitors=index in visitors)
            scrubbed = [without_contacts(hidden.sub(GAP, line), GAP) for line in calm]
            counts["scrubbed"] += sum(a != b for a, b in zip(calm, scrubbed, strict=True))
            kept.append("\n".join(scrubbed))
            if index not in visitors:
                said = [(found[1], found[2]) for found in map(SAID.match, scrubbed) if found]
                sample = max(said, sample, key=len)
    return Redacted("".join(kept), sample, counts)


def _secrets(chats: list[list[str]]) -> re.Pattern[str]:
    """A secret goes wherever it comes up, as the bot may say it again in a later chat."""
    found: set[str] = set()
    for lines in chats:
        texts = [said[2] for line in lines if (said := SAID.match(line))]
        for before, text in zip(["", *texts], texts, strict=False):
            found.update(secrets_in(text, before))
    choices = "|".join(map(re.escape, sorted(found, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?i)(?<!^)(?<!\w)(?:{choices})(?!\w)")


def _without_distress(lines: list[str], counts: Counter[str]) -> list[str]:
    heard = {
        i: said[2]
        for i, line in enumerate(lines)
        if (said := SAID.match(line)) and said[1] == "HUMAN"
    }
    dropped = set()
    for index, verdict in zip(heard, verdicts([*heard.values()]), strict=True):
        if verdict.is_personal or helplines() in "".join(lines[index + 1 : index + 2]):
            dropped |= {index, index + 1} - (heard.keys() - {index})
            counts["distress"] += 1
    return [
        line for index, line in enumerate(lines) if index not in dropped or not SAID.match(line)
    ]
