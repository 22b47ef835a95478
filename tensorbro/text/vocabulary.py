"""The tokens that a network knows: whole words, parts of words, or characters."""

import io
import tempfile
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

import msgspec

from tensorbro.hub import Base
from tensorbro.settings import Settings
from tensorbro.speed import memo
from tensorbro.text.cleaning import one_line

SPECIALS = ["<pad>", "<unk>", "<s>", "</s>"]
VOICE = "<voice>"  # and a speaker's name: the token that opens their replies in place of <s>
WORD_START = "▁"  # opens each word, where tokens are smaller than words


class Special(NamedTuple):
    """The ids that stand for no text."""

    pad: int
    unknown: int
    start: int
    end: int


class Vocabulary(msgspec.Struct, dict=True):
    """vocab.json. One list of tokens for prompts and replies alike lets the decoder copy."""

    kind: Literal["word", "subword", "char", "pretrained"]
    tokens: list[str]
    merges: bytes  # a SentencePiece model, for subwords
    forms: dict[str, str]  # each word's usual spelling
    splits: dict[str, str] = {}  # samples of how its tokenizer split text, to notice an edit by
    # A pretrained network has its base's tokens. Its vocabulary holds only these, and its voices.
    base: str = ""
    base_stamp: str = ""
    special: ClassVar = Special(*range(4))

    def __len__(self) -> int:
        return len(self.tokens)

    @classmethod
    def learn(
        cls,
        words: Counter[str],
        settings: Settings,
        speakers: Sequence[str] = (),
        base: "Vocabulary | None" = None,
    ) -> "Vocabulary":
        """The tokens of the training words, commonest first, after any that `base` has."""
        base = base or cls(settings.TOKENS, SPECIALS, _learn_merges(words, settings), {})
        counts: Counter[str] = Counter()
        for word, count in words.items():
            for token in base.pieces([word]):
                counts[token] += count
        if base.kind == "subword":  # a piece that no training word ends up with may be needed
            counts.update(dict.fromkeys(base._subwords.pieces, 0))
        least = settings.THRESHOLD if base.kind == "word" else 0
        new = [token for token, n in counts.items() if n >= least and token not in base.ids]
        new.sort(key=lambda token: (-counts[token], token))
        voices = [t for t in dict.fromkeys(map(_voice_token, speakers)) if t not in base.ids]
        room = max(0, settings.MAX_VOCAB - len(base) - len(voices))
        tokens = base.tokens + new[:room] + voices
        return cls(base.kind, tokens, base.merges, dict(base.forms), {}, base.base, base.base_stamp)

    @classmethod
    def of_base(cls, base: Base) -> "Vocabulary":
        return cls("pretrained", SPECIALS, b"", {}, {}, base.name, base.stamp)

    @cached_property
    def ids(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.tokens)}

    @cached_property
    def voices(self) -> list[str]:
        named = (token.removeprefix(VOICE) for token in self.tokens if token.startswith(VOICE))
        return [name.replace(WORD_START, " ") for name in named]

    def voice(self, speaker: str) -> int:
        """The token that opens this speaker's replies."""
        start = self.special.start
        return self.ids.get(_voice_token(speaker), start) if speaker and self.voices else start

    def has_voice(self, speaker: str) -> bool:
        return self.voice(speaker) != self.special.start

    def pieces(self, words: list[str]) -> Sequence[str]:
        """The words as tokens."""
        if self.kind == "word":
            return words
        if self.kind == "char":
            return "".join(WORD_START + word for word in words)
        return [piece for word in words for piece in self._subwords.split(word)]

    def words(self, ids: Sequence[int]) -> list[str]:
        tokens = [self.tokens[index] for index in ids]
        return tokens if self.kind == "word" else "".join(tokens).replace(WORD_START, " ").split()

    @cached_property
    def _subwords(self) -> "_Subwords":
        return _Subwords(self.merges)


def _voice_token(speaker: str) -> str:
    return VOICE + one_line(speaker).replace(" ", WORD_START)


class _Subwords:
    """A SentencePiece model that splits one word at a time."""

    def __init__(self, merges: bytes) -> None:
        import sentencepiece

        model = sentencepiece.SentencePieceProcessor(model_proto=merges)
        self.pieces = [model.id_to_piece(index) for index in range(1, len(model))]
        self.split = memo(model.encode_as_pieces)


def _learn_merges(words: Counter[str], settings: Settings) -> bytes:
    """Byte-pair encoding (Sennrich et al., 2016), learned from the word counts."""
    if settings.TOKENS != "subword":
        return b""
    import sentencepiece

    # A small corpus gets fewer pieces, or every word seen once would be a token of its own.
    common = sum(count >= settings.THRESHOLD for count in words.values())
    alphabet = len(set("".join(words))) + 2
    model = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        counts = Path(folder, "counts.tsv")
        counts.write_bytes("".join(f"{w}\t{n}\n" for w, n in sorted(words.items())).encode())
        sentencepiece.SentencePieceTrainer.train(
            input=[str(counts)],
            input_format="tsv",
            model_writer=model,
            model_type="bpe",
            vocab_size=alphabet + min(settings.SUBWORDS, 2 * common),
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            split_by_unicode_script=False,
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
        )
    return model.getvalue()
