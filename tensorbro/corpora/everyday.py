"""The embedded, model-written corpus for a pretrained network. Its README has the format."""

from collections import Counter
from collections.abc import Iterator

from tensorbro.corpora.dialogue import Dialogue, Source, Turn, brief_of
from tensorbro.corpora.smalltalk import blocks
from tensorbro.files import RESOURCES

FOLDER = RESOURCES / "everyday"


def source() -> Source:
    files = sorted(FOLDER.glob("*.txt"))

    def read(flaws: Counter[str]) -> Iterator[Dialogue]:
        return map(_dialogue, blocks(files))

    kinds = ("everyday: model-written chats, with personas",)
    return Source("everyday", files, read, kinds, recitable=False)


def _dialogue(lines: list[str]) -> Dialogue:
    own, told = (
        [lines.pop(0).removeprefix(mark)] if lines[0].startswith(mark) else []
        for mark in ("self: ", "known: ")
    )
    turns = [Turn("", line.removeprefix("> ")) for line in lines]
    return Dialogue(turns, briefs=(None, brief_of(own, told)))
