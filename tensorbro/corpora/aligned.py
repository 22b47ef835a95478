"""The handout's plug-in format: line N of train.dec answers line N of train.enc."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tensorbro.corpora.dialogue import Dialogue, Source, Turn
from tensorbro.errors import UserError
from tensorbro.files import decode_lines

SPLITS = ("train", "valid", "test")
SIDES = ("enc", "dec")


def splits_in(folder: Path) -> list[str]:
    return [s for s in SPLITS if any((folder / f"{s}.{side}").is_file() for side in SIDES)]


def source(folder: Path, splits: Sequence[str]) -> Source:
    files = [folder / f"{s}.{side}" for s in dict.fromkeys(["train", *splits]) for side in SIDES]
    for path in files:
        if not path.is_file():
            raise UserError(
                f"{path} is missing. Prompts go in {path.stem}.enc, and their replies, "
                f"line for line, in {path.stem}.dec."
            )

    def read(flaws: Counter[str]) -> Iterator[Dialogue]:
        for split in splits:
            for prompt, reply in _read_pairs(folder, split):
                turns = [Turn("", prompt), Turn("", reply)]
                yield Dialogue(turns, None if split == "train" else split)

    return Source(str(folder.resolve()), files, read)


def _read_pairs(folder: Path, split: str) -> list[tuple[str, str]]:
    paths = [folder / f"{split}.{side}" for side in SIDES]
    sides = [decode_lines(path.read_bytes(), path) for path in paths]
    if len(sides[0]) != len(sides[1]):
        # Blank lines at the end of a file, or else at its start, are an editor's doing.
        for trim in (str.rstrip, str.strip):
            trimmed = [trim("\n".join(lines)).split("\n") for lines in sides]
            if len(trimmed[0]) == len(trimmed[1]):
                sides = trimmed
                break
    prompts, replies = sides
    if len(prompts) != len(replies):
        raise UserError(
            f"{paths[0]} has {len(prompts):,} lines but {paths[1].name} has {len(replies):,}. "
            "Each prompt needs its reply on the same line of the other file."
        )
    return [(p, r) for p, r in zip(prompts, replies, strict=True) if p.strip() or r.strip()]
