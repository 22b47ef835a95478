"""Finds the stored prompts that are most like a query.

scikit-learn counts the terms. What it makes is saved as plain arrays and mapped from disk, so a
cached index opens at once.
"""

import json
import re
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from tensorbro.english.words import GRAMMAR, is_word, singular, spelled_out
from tensorbro.files import digest
from tensorbro.speed import memo

FORMAT = 2
KEPT_INDEXES = 6
TERM_BYTES = 24  # a longer term is cut
# Weights beside IDF, which in a file of ten questions cannot tell `how` from `wifi`.
GRAMMAR_WEIGHT, NGRAM_WEIGHT = 0.25, 0.4
UNKNOWN_WEIGHT = 0.7  # of a word that no prompt has, beside the rarest that one has

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w+(?:['.-]\w+)*")
_FOLDER = re.compile(r"[0-9a-f]{16}|tmp\w{8}")  # of an index, or of one that was left half made

Arrays = dict[str, np.ndarray]
Row = tuple[str, str, bool]  # a prompt, its reply, and whether they are a help desk's own
WordVectors = Mapping[str, np.ndarray]


def on_scale_of(similarity: str, cosine: float) -> float:
    """What two prompts of equal length score by another measure, if this is their cosine."""
    scaled = {"jaccard": cosine / (2 - cosine), "euclidean": 1 - (1 - cosine) ** 0.5}
    return scaled.get(similarity, cosine)


class Match(NamedTuple):
    similarity: float  # 0 to 1
    prompt: str
    reply: str
    is_own: bool


@memo
def _stems(chunk: str) -> tuple[str, ...]:
    typed = _WORD.findall(chunk.replace("’", "'"))
    words = (word for t in typed for word in spelled_out(t.replace("-", ""), False))
    return tuple(word if word in GRAMMAR else _stem(word) for word in words)


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:ing|ed|e)$", "", singular(word))


def _words(text: str) -> list[str]:
    return list(chain.from_iterable(map(_stems, text.split()))) or text.split()


def _terms(words: list[str], longest: int) -> list[bytes]:
    runs = (zip(*(words[i:] for i in range(n)), strict=False) for n in range(1, longest + 1))
    return [" ".join(run).encode(errors="replace")[:TERM_BYTES] for run in chain(*runs)]


def _weight(term: bytes) -> float:
    words = term.decode(errors="ignore").split(" ")
    return (GRAMMAR_WEIGHT if GRAMMAR.issuperset(words) else 1) * NGRAM_WEIGHT ** (len(words) > 1)


def _build(pairs: Iterable[Row], ngrams: int, vectors: WordVectors | None) -> Arrays:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    kept = list(dict.fromkeys(pairs))
    lines = [f"{prompt}\t{reply}".encode(errors="replace") for prompt, reply, _ in kept]
    counter = TfidfVectorizer(
        analyzer=lambda text: _terms(_words(text), ngrams),
        norm=None,
        sublinear_tf=True,
        dtype=np.float32,
    )
    matrix = counter.fit_transform(prompt for prompt, *_ in kept)
    terms = sorted(counter.vocabulary_)
    weights = np.array([_weight(term) for term in terms], np.float32)
    matrix.data *= weights[matrix.indices]
    columns = matrix.tocsc()
    arrays = {
        "text": np.frombuffer(b"".join(lines), np.uint8),
        "ends": np.cumsum([0, *map(len, lines)]),
        "own": np.array([is_own for *_, is_own in kept]),
        "terms": np.array(terms),
        "weights": counter.idf_ * weights,
        "rarest": counter.idf_.max(keepdims=True),
        "starts": columns.indptr,
        "rows": columns.indices,
        "values": columns.data,
        "sums": np.ravel(matrix.sum(axis=1)),
        "squares": np.ravel(matrix.power(2).sum(axis=1)),
        "sizes": np.ravel((matrix != 0) @ weights),
    }
    if vectors is not None:
        by_term = {
            _terms(_words(w), 1)[0]: v for w, v in reversed(list(vectors.items())) if w.isalpha()
        }
        size = len(next(iter(vectors.values())))
        table = np.array([by_term.get(term, np.zeros(size, np.float32)) for term in terms])
        table = normalize(
            table - np.mean(list(by_term.values()), axis=0) * np.any(table, 1, keepdims=True)
        )
        prompts = (matrix @ table).astype(np.float32)
        arrays |= {"table": table, "prompts": prompts, "sums": prompts.sum(axis=1)}
        arrays["squares"] = np.square(prompts).sum(axis=1)
    return arrays


class Index:
    def __init__(self, arrays: Arrays, ngrams: int) -> None:
        self.arrays, self.ngrams = arrays, ngrams

    def __len__(self) -> int:
        return len(self.arrays["ends"]) - 1

    @classmethod
    def cached(
        cls,
        folder: Path,
        key: object,
        pairs: Callable[[], Iterable[Row]],
        ngrams: int,
        vectors: Callable[[], WordVectors] | None = None,
    ) -> "Index":
        """The index that `key` stands for, which is built if the folder does not hold it."""
        ngrams = 1 if vectors else ngrams
        place = folder / digest(json.dumps([FORMAT, key, ngrams]).encode())[:16]
        with suppress(OSError, ValueError):
            if (place / "checksum").read_text() == _checksum(place):
                arrays = {p.stem: np.asarray(np.load(p, "r")) for p in place.glob("*.npy")}
                place.touch()
                return cls(arrays, ngrams)
        arrays = _build(pairs(), ngrams, vectors() if vectors else None)
        with suppress(OSError):  # another chat has just saved the same, or the disk is full
            _save(arrays, place)
        return cls(arrays, ngrams)

    def search(self, query: str, similarity: str = "cosine", count: int = 8) -> list[Match]:
        """The closest pairs, best first, and of equals the earliest."""
        words = [self._respelled(word) for word in query.split()[-100:]]
        counts = Counter(_terms(_words(" ".join(words)), self.ngrams))
        scores = self._scores(counts, similarity) if counts else np.zeros(1)
        least = np.partition(scores, -min(count, len(scores)))[-min(count, len(scores))]
        rows = np.flatnonzero(scores >= max(least, 1e-6))
        rows = rows[np.argsort(-scores[rows].round(5), kind="stable")[:count]]
        similarities = np.minimum(1.0, scores[rows].astype(float).round(5)).tolist()
        is_own = self.arrays["own"][rows].tolist()
        found = zip(similarities, map(self._pair, rows), is_own, strict=True)
        return [Match(similarity, *pair, own) for similarity, pair, own in found]

    def own_pairs(self) -> list[tuple[str, str]]:
        return [*map(self._pair, np.flatnonzero(self.arrays["own"]))]

    def _pair(self, row: np.integer) -> tuple[str, str]:
        line = self.arrays["text"][slice(*self.arrays["ends"][row : row + 2])]
        prompt, reply = line.tobytes().decode().split("\t")
        return prompt, reply

    def _column(self, term: bytes) -> int | None:
        terms = self.arrays["terms"]
        place = int(np.searchsorted(terms, np.array(term, terms.dtype)))
        return place if place < len(terms) and terms[place] == term else None

    def _scores(self, counts: Counter[bytes], similarity: str) -> np.ndarray:
        arrays = self.arrays
        products = np.zeros(len(self), np.float32)
        query, known, strange = [], {}, 0.0
        for term, count in counts.items():
            column = self._column(term)
            rarity = arrays["rarest"][0] * _weight(term) * UNKNOWN_WEIGHT
            value = (1 + np.log(count)) * (rarity if column is None else arrays["weights"][column])
            query.append(_weight(term) if similarity == "jaccard" else value)
            if column is None:
                strange += value**2
                continue
            known[column] = value
            span = slice(*arrays["starts"][column : column + 2])
            products[arrays["rows"][span]] += query[-1] * (
                1 if similarity == "jaccard" else arrays["values"][span]
            )
        vector, size = np.array(query, np.float32), len(arrays["terms"]) + len(query) - len(known)
        if similarity == "jaccard":
            return products / (arrays["sizes"] + vector.sum() - products)
        square = vector @ vector
        if "table" in arrays:
            vector = np.array([*known.values()], np.float32) @ arrays["table"][[*known]]
            products, square, size = (
                arrays["prompts"] @ vector,
                vector @ vector + strange,
                len(vector),
            )
        squares = arrays["squares"]
        if similarity == "euclidean":  # 0 for vectors at right angles, 1 for equal ones
            return 1 - np.sqrt(np.maximum(0, 1 - 2 * products / (squares + square + 1e-9)))
        if similarity == "pearson":
            sums, total, size = arrays["sums"], vector.sum(), size + 1
            products = products - sums * total / size
            squares, square = squares - sums**2 / size, square - total**2 / size
        return products / np.sqrt(np.maximum(squares * square, 1e-9))

    def _respelled(self, typed: str) -> str:
        """A misspelling becomes the nearest word that some prompt has."""
        stems, word = _stems(typed), typed.lower().strip(".,!?")
        if len(stems) != 1 or len(word) < 4 or not word.isalpha():
            return typed
        if self._column(stems[0].encode()[:TERM_BYTES]) is not None or is_word(word):
            return typed
        found = process.extractOne(stems[0], self._vocabulary, scorer=OSA.distance, score_cutoff=1)
        return found[0] if found else typed

    @cached_property
    def _vocabulary(self) -> list[str]:
        terms = self.arrays["terms"]
        return [term.decode(errors="ignore") for term in terms[np.char.find(terms, b" ") < 0]]


def _checksum(place: Path) -> str:
    return str([(path.name, zlib.crc32(path.read_bytes())) for path in sorted(place.glob("*.npy"))])


def _save(arrays: Arrays, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    ours = (path for path in place.parent.iterdir() if _FOLDER.fullmatch(path.name))
    older = sorted(ours, key=lambda path: path.stat().st_mtime)
    for stale in [place, *older[: 1 - KEPT_INDEXES]]:
        shutil.rmtree(stale, ignore_errors=True)
    scratch = Path(tempfile.mkdtemp(dir=place.parent))
    for name, values in arrays.items():
        np.save(scratch / name, values)
    (scratch / "checksum").write_text(_checksum(scratch))
    scratch.rename(place)
