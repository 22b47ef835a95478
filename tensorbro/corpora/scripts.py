"""Films and shows as text: subtitles, and `Name: line` transcripts."""

import re
from collections import Counter
from collections.abc import Iterator

from tensorbro.corpora.dialogue import Dialogue, Message, Turn, conversations
from tensorbro.corpora.entries import Entry
from tensorbro.errors import UserError

SCENE_PAUSE = 8000  # milliseconds without a subtitle that end a conversation

_DIRECTION = re.compile(r"\([^()]{0,300}\)|\[[^\[\]]{0,300}\]")
_TIMING = re.compile(r"\d:\d\d[,.]\d+ *--> *\d")
_NOT_SPEECH = re.compile(
    r"(?i)[♪♫]|www\.|https?://|(subtitle[sd]?|sync(ed)?|corrected) (\w+ ){0,2}by\b"
)
_DASH = re.compile(r"(?:^|(?<=[.!?] ))[-–—](?!-) ?")
_LABEL = re.compile(r"^[A-Z][A-Z .]{1,20}: ")
_ENDS = re.compile(r"""[.!?…。？！]["'”»)]*$|--$""")

_SAID = re.compile(
    r"\s*\**([^\W\d_][^:()\[\],!?]{0,39}?) ?(?:\([^()]*\))?\**\s*[:：](?!//|\d\d)\**\s*(.*)"
)
_NEW_SCENE = re.compile(
    r"\s*(?:[-=*_#~]{3,}|#+ |[\[(]?(?i:scene|cut to|act \w+\W*$)\b|(?:INT|EXT)[. ])"
)


def are_subtitles(entry: Entry) -> bool:
    return bool(_TIMING.search(entry.head[:2000]))


def read_subtitles(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    """A subtitle is a turn, unless it carries on a sentence or holds two speakers' dashes."""
    import pysubs2

    text = entry.document()
    try:
        cues = pysubs2.SSAFile.from_string(text, "vtt" if text.startswith("WEBVTT") else "srt")
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise UserError(f"Cannot read {entry} as subtitles: {error}.") from None
    shown = [(cue, cue.plaintext.strip()) for cue in sorted(cues, key=lambda cue: cue.start)]
    is_punctuated = sum(bool(_ENDS.search(text)) for _, text in shown) > len(shown) / 2
    turns: list[list[str]] = []
    end = 0
    for cue, text in shown:
        if cue.end <= cue.start or _NOT_SPEECH.search(text):
            flaws["songs, credits and hidden subtitles"] += 1
            continue
        if turns and cue.start - end > SCENE_PAUSE:
            yield Dialogue([Turn("", " ".join(parts)) for parts in turns])
            turns = []
        for is_new, part in _speeches(text):
            end = cue.end
            if turns and not is_new and _carries_on(turns[-1][-1], part, is_punctuated):
                turns[-1][-1] = turns[-1][-1].removesuffix("...")
                turns[-1].append(part.removeprefix("...").strip())
            else:
                turns.append([part])
    yield Dialogue([Turn("", " ".join(parts)) for parts in turns])


def _speeches(cue: str) -> Iterator[tuple[bool, str]]:
    """What each speaker says in a subtitle, and whether a dash or a name marks them as new."""
    lines = _DIRECTION.sub("", cue).split("\n")
    marked = " ".join(_DASH.sub("\0", _LABEL.sub("\0", line.strip())) for line in lines)
    for index, part in enumerate(marked.split("\0")):
        if part := _LABEL.sub("", part.strip()):
            yield index > 0, part


def _carries_on(before: str, after: str, is_punctuated: bool) -> bool:
    if before.endswith(",") or after.startswith("..."):
        return True
    is_open = before.endswith("...") or (is_punctuated and not _ENDS.search(before))
    return is_open and (after[0].islower() or before[-1].islower())


def is_transcript(entry: Entry) -> bool:
    lines = [line for line in entry.head.split("\n")[:200] if line.strip()]
    names = [said[1].casefold() for line in lines if (said := _said(line))]
    return len(names) >= max(2, len(lines) / 3) and len(set(names)) <= max(4, len(names) / 2)


def _said(line: str) -> re.Match[str] | None:
    said = _SAID.match(line)
    return said if said and len(said[1].split()) <= 4 and not _NEW_SCENE.match(line) else None


def read_transcript(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    """A blank line starts a new scene, unless the file has one after most lines."""
    blocks = re.split(r"\n\s*\n", entry.head.strip())
    speeches = [sum(bool(_said(line)) for line in block.split("\n")) for block in blocks]
    blanks_cut = speeches.count(1) <= sum(count > 1 for count in speeches)

    def messages() -> Iterator[Message]:
        speaker, scene = "", 0
        for line in entry.lines():
            if said := _said(line):
                speaker, line = said[1].strip(), said[2]
            elif _NEW_SCENE.match(line) or (blanks_cut and not line.strip()):
                speaker, scene = "", scene + 1
            if speaker:
                yield Message(speaker, _DIRECTION.sub("", line), scene=scene)

    return conversations(messages())
