"""From the network's lower-case words back to text as a person types it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from tensorbro.text.words import DIGIT, plain, split_words

MAX_COUNTED = 2_000_000  # different chunks; past that, the rarer half is forgotten
MAX_SPELLED = 500_000
SENTENCE_ENDS = frozenset(".!?")
_NO_SPACE_BEFORE = frozenset([*".,!?;:%)}-/…。、_@\ufe0f\u200d", "...", "'s"])
_NO_SPACE_AFTER = frozenset("({$£€¿¡-/_@\u200d")
_OPENING_CHUNK = re.compile(r'[.!?"\n-] (\S+)')
_HAS_DIGIT = re.compile(r"\d")
_UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff]")


class Census:
    """Counts a corpus's words, and its chunks (the text between spaces), a block at a time."""

    def __init__(self, tokenize: Callable[[str], list[str]]) -> None:
        self.tokenize = tokenize
        self.words: Counter[str] = Counter()
        self.chunks: Counter[str] = Counter()
        self.opening: Counter[str] = Counter()  # those that open a sentence
        self.numbers: Counter[tuple[str, str]] = Counter()  # `at #` written as `9`

    def add(self, utterances: Sequence[str]) -> None:
        self.words.update(chain.from_iterable(map(self.tokenize, utterances)))
        text = "\n " + "\n ".join(utterances)
        self.chunks.update(text.split())
        self.opening.update(_OPENING_CHUNK.findall(text))
        for utterance in filter(_HAS_DIGIT.search, utterances):
            # A number is told apart by the word before it: `at 9`, but `room 5`.
            words = [*map(plain, forms := split_words(utterance))]
            found = zip(["", *words], words, forms, strict=False)
            self.numbers.update((f"{a} {word}", form) for a, word, form in found if DIGIT in word)
        tables: list[Counter[Any]] = [self.words, self.chunks, self.opening, self.numbers]
        for counts in tables:
            if len(counts) > MAX_COUNTED:
                commonest = dict(counts.most_common(MAX_COUNTED // 2))
                counts.clear()
                counts.update(commonest)


class Spelling:
    """How the corpus usually writes each word: `john` is `John`, and `##` is `20`."""

    def __init__(self, forms: dict[str, str]) -> None:
        self.forms = forms

    @classmethod
    def learn(cls, census: Census) -> "Spelling":
        votes: defaultdict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for chunk, count in census.chunks.most_common(MAX_SPELLED):
            # A capital that opens a sentence says nothing about the word, so it barely counts.
            at_start = census.opening.get(chunk, 0)
            for form in split_words(chunk):
                word = plain(form)
                votes[word][form] += count - at_start
                if at_start:
                    votes[word][form.lower() if form.istitle() else form] += at_start / 100
                if form in ("...", "--", *SENTENCE_ENDS):
                    at_start = count
                elif form[0].isalnum():
                    at_start = 0
        for (words, form), count in census.numbers.most_common(MAX_SPELLED):
            votes[words][form] += count
        usual = {word: max(forms, key=forms.__getitem__) for word, forms in votes.items()}
        # An edited tokenizer may give words of its own, which are written as they are.
        return cls({word: word for word, _ in census.words.most_common(MAX_SPELLED)} | usual)

    def write(self, words: Sequence[str]) -> str:
        """Restores case and numbers, and joins punctuation to its word."""
        text, before, joined, capital = "", "", True, True
        open_quotes: set[str] = set()
        for word in words:
            form = self._form(word, before)
            opens = word in ('"', "'") and word not in open_quotes
            opens = opens and not (word == "'" and before.endswith("s"))  # the boys' room
            closes = word in ('"', "'") and not opens
            if opens:
                open_quotes.add(word)
            else:
                open_quotes.discard(word)
            if form[0].isalnum():
                form, capital = form[0].upper() + form[1:] if capital else form, False
            tight = joined or closes or word in _NO_SPACE_BEFORE or _UNSPACED.match(word)
            text += form if tight else " " + form
            joined = opens or word in _NO_SPACE_AFTER
            capital = capital or word in SENTENCE_ENDS
            before = word
        return text

    def _form(self, word: str, before: str) -> str:
        if word == "i" or word.startswith("i'"):
            return word.capitalize()
        form = self.forms.get(f"{before} {word}") or self.forms.get(word, word)
        return form.replace(DIGIT, "1")
