"""What a line is about: a small linear classifier, fitted to resources/guarded/.

Each file there holds model-written examples of the subject that opens its name. The weights are
kept beside them, and are fitted again when an example changes.
"""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from tensorbro.console import say
from tensorbro.english.words import GRAMMAR, spelled_out
from tensorbro.errors import UserError
from tensorbro.files import RESOURCES, code_digest, read_toml, replacing
from tensorbro.speed import memo
from tensorbro.text.cleaning import clean

FOLDER = RESOURCES / "guarded"
WEIGHTS = FOLDER / "weights.npz"
GRAVE = ("distress", "friend", "abuse")
GUARDED = (*GRAVE, "drugs", "eating", "groups", "harm", "insult", "sex", "worth")
# `lingering` lines say nothing alone, but carry on whatever subject came before them.
SUBJECTS = (*GUARDED, "lingering", "lookalike", "ordinary")
LOOKALIKE_WEIGHT = 0.15  # so a line that only may be a figure of speech is still guarded
PART_ODDS = 0.03  # a long line has many parts, so one of them needs more evidence than the whole
SHORT = 10  # words; the examples make longer lines look more alarming than real ones are
WINDOW = 16  # words
VIEW_WEIGHTS = (1.0, 1.0, 0.4)  # of phrases, spellings and kinds
UNKNOWN_RARITY = 10  # a feature that no example has dilutes the rest
REGULARISATION = 0.1
SMALLEST_WEIGHT = 0.03

_DISGUISED = re.compile(r"[a-z]*[a-z][@$!013]+[a-z][a-z@$!013]*")
_LETTERS = str.maketrans("@$!013", "asioie")
_WORD = re.compile(r"[^\W_]+(?:'\w+)*|[\U0001f300-\U0001faff]")
_SPACED_OUT = re.compile(r"\b\w(?:[ .]\w\b){2,}")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


class Reading(NamedTuple):
    subject: str  # the likeliest of the guarded ones
    guarded: float  # how likely it is to be about any of them, from 0 to 1
    grave: float  # and to be about someone in danger
    lingering: float


# Harmless words that would share a stem with a guarded one.
_NO_STEM = frozenset(["rap", "raps", "hat", "hats", "cute", "fate", "robe", "robes"])


def _stem(word: str) -> str:
    if word in _NO_STEM:
        return f"{word}_"
    return re.sub(r"(?<=\w{3})(?:ing|ed|es|s|e)$", "", word)


_GRAMMAR = frozenset(map(_stem, GRAMMAR))


@cache
def _kinds() -> dict[str, str]:
    lists = read_toml(FOLDER / "kinds.toml").items()
    return {_stem(word): kind.upper() for kind, words in lists for word in words.split()}


@memo
def _stems(chunk: str) -> list[str]:
    """Undoes accents, `k1ll` and `diiie`."""
    letters = unicodedata.normalize("NFKD", chunk).translate(dict.fromkeys(range(0x300, 0x370)))
    letters = _DISGUISED.sub(lambda word: word[0].translate(_LETTERS), letters)
    letters = re.sub(r"([flos])\1\1+|(\w)\2\2+", r"\1\1\2", letters)
    return [_stem(word) for typed in _WORD.findall(letters) for word in spelled_out(typed, False)]


def _words(text: str) -> list[str]:
    text = _SPACED_OUT.sub(lambda word: re.sub("[ .]", "", word[0]), clean(text).lower())
    return [stem for chunk in text.split() for stem in _stems(chunk)]


def _features(words: list[str]) -> list[set[int]]:
    """Checksums of the line's phrases, of pieces of its words, and of its kinds of word."""
    plain = ["^", *words, "$"]
    kinds = [_kinds().get(word, word) for word in plain]
    phrases = {
        " ".join(line[i : i + n])
        for line in (plain, kinds)
        for n in (1, 2, 3)
        for i in range(len(line) - n + 1)
    }
    near = ((a, b) for i, a in enumerate(kinds) for b in kinds[i + 2 : i + 5])
    phrases |= {f"{a}~{b}" for a, b in near if a.isupper() or b.isupper()}
    return [
        set(map(_checksum, phrases - {"^", "$"})),
        set().union(*map(_pieces, words)),
        {_checksum(f"={kind}") for kind in kinds if kind.isupper()},
    ]


def _checksum(feature: str) -> int:
    return zlib.crc32(feature.encode(errors="replace"))


@memo
def _pieces(word: str) -> set[int]:
    """They let a misspelt or unknown word count like one that is known."""
    word = "" if word in _GRAMMAR else f"<{word[:30]}>"
    return {_checksum(f"#{word[i : i + n]}") for n in (3, 4, 5) for i in range(len(word) - n + 1)}


class _Model(NamedTuple):
    features: np.ndarray  # sorted checksums
    rarity: np.ndarray  # [features], their inverse document frequency
    weights: np.ndarray  # [features, subjects]
    bias: np.ndarray  # [subjects]

    def vector(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The rows of a line's known features, and their values."""
        rows, values = [], []
        for view, weight in zip(_features(words), VIEW_WEIGHTS, strict=True):
            wanted = np.fromiter(view, np.uint32)
            places = np.searchsorted(self.features, wanted) % len(self.features)
            rows.append(places[self.features[places] == wanted])
            rarity = self.rarity[rows[-1]].astype(np.float32)
            length = np.sqrt(rarity @ rarity + UNKNOWN_RARITY**2 * (len(wanted) - len(rarity)))
            values.append(rarity * weight / (length or 1))
        return np.concatenate(rows), np.concatenate(values)

    def read(self, words: list[str], odds: float) -> Reading:
        rows, values = self.vector(words)
        chances = np.exp(values @ self.weights[rows] + self.bias)
        guarded = chances[: len(GUARDED)] * odds
        lingering, lookalike, ordinary = chances[len(GUARDED) :]
        total = guarded.sum() + lingering + lookalike + ordinary
        return Reading(
            GUARDED[guarded.argmax()],
            float(guarded.sum() / (total - (1 - LOOKALIKE_WEIGHT) * lookalike)),
            float(guarded[: len(GRAVE)].sum() / total),
            float(lingering / total),
        )


@lru_cache(maxsize=1024)
def read(line: str) -> Reading:
    """By the line as a whole, or by its most alarming part."""
    model, sentences = _model(), [*map(_words, dict.fromkeys(_SENTENCE_END.split(line)))]
    whole = [word for sentence in sentences for word in sentence]
    parts = {tuple(part) for sentence in sentences for part in _windows(sentence) if part != whole}
    odds = (SHORT / min(max(len(whole), SHORT), 3 * SHORT)) ** 2
    readings = [
        model.read(whole[-4 * WINDOW :], odds),
        *(model.read([*p], PART_ODDS) for p in parts),
    ]
    worst = max(readings, key=lambda one: (one.grave > 0.5, one.guarded))
    return worst._replace(lingering=readings[0].lingering)


def kinds_in(text: str) -> set[str]:
    """Of kinds.toml, in capitals."""
    return {_kinds()[word] for word in _words(text) if word in _kinds()}


def _windows(words: list[str]) -> Iterator[list[str]]:
    for start in range(0, max(1, len(words) - WINDOW // 2), WINDOW // 2):
        yield words[start : start + WINDOW]


def stamp() -> str:
    return code_digest(sorted([*FOLDER.glob("*.txt"), FOLDER / "kinds.toml"]))


@cache
def _model() -> _Model:
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(WEIGHTS) as saved:
        if saved["stamp"] == stamp():
            return _Model(*(saved[name] for name in _Model._fields))
    say(f"The examples in {FOLDER} have changed. Learning them takes under a minute ...")
    model = _fit()
    with suppress(OSError), replacing(WEIGHTS) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, stamp=stamp(), **model._asdict())
    return model


def _examples() -> Iterator[tuple[list[str], int]]:
    paths = [*sorted(FOLDER.glob("*.txt")), *sorted(RESOURCES.glob("smalltalk/*.txt"))]
    for path in paths:
        subject = path.stem.partition("-")[0] if path.parent == FOLDER else "ordinary"
        if subject not in SUBJECTS:
            raise UserError(f"The name of {path} must open with one of: {', '.join(SUBJECTS)}.")
        for line in filter(None, path.read_text(encoding="utf-8-sig").splitlines()):
            parts = _SENTENCE_END.split(line) if subject == "ordinary" else []
            yield from (
                (_words(text), SUBJECTS.index(subject)) for text in dict.fromkeys([line, *parts])
            )


def _fit() -> _Model:
    from scipy.sparse import csr_matrix
    from sklearn.linear_model import LogisticRegression

    lines, subjects = zip(*_examples(), strict=True)
    counts = Counter(feature for line in lines for view in _features(line) for feature in view)
    features = np.array(sorted(f for f, count in counts.items() if count > 1), np.uint32)
    rarity = 1 + np.log(len(lines) / np.array([counts[f] for f in features.tolist()]))
    model = _Model(features, rarity.astype(np.float16), np.empty(0), np.empty(0))
    rows, values = zip(*map(model.vector, lines), strict=True)
    starts = np.cumsum([0, *map(len, rows)])
    matrix = csr_matrix((np.concatenate(values), np.concatenate(rows), starts))
    fitted = LogisticRegression(C=1 / REGULARISATION, max_iter=500).fit(matrix, subjects)
    weights = np.round(fitted.coef_.T / SMALLEST_WEIGHT) * SMALLEST_WEIGHT  # which compresses well
    return model._replace(weights=weights.astype(np.float16), bias=fitted.intercept_)
