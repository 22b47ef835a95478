"""Turns to ids and ids to text. A tokenizer owns the special ids and the layout of a prompt."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Protocol

from tensorbro.settings import Settings
from tensorbro.text.spelling import Spelling
from tensorbro.text.vocabulary import WORD_START, Special, Vocabulary

CHARACTERS_PER_WORD = 4
PUNCTUATED_RANK = 24
SAMPLED_WORDS = 10_000
SAMPLE_LINES = (
    "Hello, World! I'm sure it's John's, but you can not say that you don't know.",
    'Thank you so much, Mr. Lee... "See you" in New York at 9:30 -- it costs $3.50 (or 15%)?!',
    "WOW sooo good :) lol u r gonna love it <3 a well-known café 你好 😀 #fun @you example.com/a",
)

Ids = Sequence[int]


class Tokenizer(Protocol):
    special: Special
    blank: Ids  # the prompt that says nothing
    longest_reply: int  # tokens
    tokens_per_word: int
    is_punctuated: bool  # whether its corpus ends its sentences
    is_continuous: bool  # whether a reply goes on from its prompt, as one text
    size: int

    @property
    def unsayable(self) -> Ids:
        """The tokens that no reply may hold."""

    def split(self, text: str) -> list[str]: ...

    def encode(self, text: str) -> Ids: ...

    def prompt(self, turns: Sequence[str], speaker: str = "", brief: str = "") -> Ids:
        """What the network reads of a conversation. Of an overlong turn, that is its end.

        `speaker` is who replies, and `brief` what they know, where a prompt has room for those.
        """

    def laid_out(self, turns: Sequence[str], speaker: str = "", brief: str = "") -> Ids:
        """The same for training, which leaves out a pair that this makes too long."""

    def voice(self, speaker: str) -> int:
        """The token that opens this speaker's replies."""

    def tokens(self, ids: Ids) -> list[str]: ...

    def words(self, ids: Ids) -> list[str]: ...

    def write(self, words: Sequence[str]) -> str: ...

    def text(self, ids: Ids) -> str: ...

    def is_word(self, word: str) -> bool: ...

    def unknown_characters(self, word: str) -> int:
        """How many of the word's characters the unknown token stands in for."""

    def listing(self) -> list[str]:
        """Every token."""

    def edit(self) -> str:
        """An example of how text is now split in another way than in training, if it is."""


class CorpusTokenizer:
    """The tokenizer of a vocabulary that was learned from a corpus, with data.py's functions."""

    is_continuous = False

    def __init__(
        self,
        vocabulary: Vocabulary,
        settings: Settings,
        split: Callable[[str], list[str]],
        to_ids: Callable[[Vocabulary, str], list[int]],
    ) -> None:
        self.vocabulary, self.settings, self.split = vocabulary, settings, split
        self.special, self.voice, self.words = (
            vocabulary.special,
            vocabulary.voice,
            vocabulary.words,
        )
        self.blank: Ids = [self.special.end]
        self.size, self.unsayable = len(vocabulary), self.special[:3]
        self.longest_prompt, self.longest_reply = settings.BUCKETS[-1]
        self.tokens_per_word = CHARACTERS_PER_WORD if vocabulary.kind == "char" else 1
        commonest = vocabulary.tokens[:PUNCTUATED_RANK]
        self.is_punctuated = any(token.lstrip(WORD_START) == "." for token in commonest)
        self.write = Spelling(vocabulary.forms).write
        # A turn is in several pairs in a row.
        self.encode = lru_cache(maxsize=16)(lambda text: tuple(to_ids(vocabulary, text)))

    def prompt(self, turns: Sequence[str], speaker: str = "", brief: str = "") -> Ids:
        return self.laid_out(turns)[-self.longest_prompt :] or self.blank

    def laid_out(self, turns: Sequence[str], speaker: str = "", brief: str = "") -> Ids:
        """The last turn, then those before it, with the end token between each two.

        Earlier turns fill what room CONTEXT_TOKENS leaves, each from its end: what was said last.
        """
        ids = list(self.encode(turns[-1]))
        most = min(self.settings.CONTEXT_TOKENS, self.longest_prompt) - 1
        for turn in turns[-2 : -self.settings.CONTEXT_TURNS - 1 : -1]:
            if (room := most - len(ids)) > 0:
                ids.append(self.special.end)
                ids += self.encode(turn)[-room:]
        return ids

    def tokens(self, ids: Ids) -> list[str]:
        return [self.vocabulary.tokens[index] for index in ids]

    def text(self, ids: Ids) -> str:
        return self.write(self.words(ids))

    def listing(self) -> list[str]:
        return self.vocabulary.tokens

    def is_word(self, word: str) -> bool:
        return word in self.vocabulary.forms

    def unknown_characters(self, word: str) -> int:
        vocabulary = self.vocabulary
        return sum(len(token) for token in vocabulary.pieces([word]) if token not in vocabulary.ids)

    def note_splits(self) -> None:
        """Keeps how the samples are split now, unless that is plain from the vocabulary."""
        self.vocabulary.splits = {}
        plain = self._samples()
        found = {text: " ".join(self.split(text)) for text in [*SAMPLE_LINES, *plain]}
        self.vocabulary.splits = dict(sorted(found.items() - plain.items()))

    def edit(self) -> str:
        for text, before in self._samples().items():
            if (now := " ".join(self.split(text))) != before:
                return f'"{text}" was "{before}", and is now "{now}"'
        return ""

    def _samples(self) -> dict[str, str]:
        forms = self.vocabulary.forms
        words = [word for word in forms if word[0].isalnum() and " " not in word][:SAMPLED_WORDS]
        return {forms[word]: word for word in words} | self.vocabulary.splits
