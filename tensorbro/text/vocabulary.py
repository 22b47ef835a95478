"""Words to token ids and back, where a token is a word, a part of one, or a character."""

import io
import tempfile
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache, reduce
from operator import iadd
from pathlib import Path
from typing import Literal

import msgspec

from tensorbro.files import read_json
from tensorbro.settings import Settings
from tensorbro.text.cleaning import by_chunk, chunk_words, one_line
from tensorbro.text.spelling import Census, Spelling

SPECIALS = ["<pad>", "<unk>", "<s>", "</s>"]
PAD, UNKNOWN, START, END = range(4)
BLANK = [END]  # the prompt that says nothing
PUNCTUATED_RANK = 24
VOICE = "<voice>"  # and a speaker's name: the token that opens their replies in place of START
WORD_START = "▁"  # opens each word, where tokens are smaller than words


class _Saved(msgspec.Struct):
    """vocab.json."""

    kind: Literal["word", "subword", "char"]
    tokens: list[str]
    forms: dict[str, str]
    merges: bytes


class Vocabulary:
    """One list of tokens for prompts and replies alike, which lets the decoder copy."""

    def __init__(self, kind: str, tokens: list[str], spelling: Spelling, merges: bytes = b""):
        self.kind = kind
        self.tokens = tokens
        self.spelling = spelling
        self._merges = merges
        self._ids = {token: index for index, token in enumerate(tokens)}
        self._chunk_ids = by_chunk(self._encode_chunk)
        self.encode = lru_cache(maxsize=16)(self._encode)  # a turn is in several pairs in a row

    def __len__(self) -> int:
        return len(self.tokens)

    @classmethod
    def learn(
        cls,
        census: Census,
        settings: Settings,
        speakers: Sequence[str] = (),
        base: "Vocabulary | None" = None,
    ) -> "Vocabulary":
        """The tokens of the training utterances, commonest first, after any that `base` has."""
        words, spelling = census.words(), Spelling.learn(census)
        base = base or cls(settings.TOKENS, SPECIALS, Spelling({}), _learn_merges(words, settings))
        spelling.forms |= base.spelling.forms
        counts: Counter[str] = Counter()
        for word, count in words.items():
            for token in base.split(word):
                counts[token] += count
        if base.kind == "subword":  # a piece that no training word ends up with may be needed
            counts.update(dict.fromkeys(base._subwords.pieces, 0))
        least = settings.THRESHOLD if base.kind == "word" else 0
        new = [token for token, n in counts.items() if n >= least and token not in base._ids]
        new.sort(key=lambda token: (-counts[token], token))
        voices = [t for t in dict.fromkeys(map(_voice_token, speakers)) if t not in base._ids]
        room = max(0, settings.MAX_VOCAB - len(base) - len(voices))
        return cls(base.kind, base.tokens + new[:room] + voices, spelling, base._merges)

    @cached_property
    def voices(self) -> list[str]:
        named = (token.removeprefix(VOICE) for token in self.tokens if token.startswith(VOICE))
        return [name.replace(WORD_START, " ") for name in named]

    def voice(self, speaker: str) -> int:
        """The token that opens this speaker's replies."""
        return self._ids.get(_voice_token(speaker), START) if speaker and self.voices else START

    @cached_property
    def is_punctuated(self) -> bool:
        """Whether the corpus ends its sentences, judged by how common the full stop is."""
        return any(token.lstrip(WORD_START) == "." for token in self.tokens[:PUNCTUATED_RANK])

    def knows(self, word: str) -> bool:
        return word in self._ids

    def split(self, word: str) -> Sequence[str]:
        if self.kind == "word":
            return [word]
        return WORD_START + word if self.kind == "char" else self._subwords.split(word)

    def encode_turns(self, turns: Sequence[str], settings: Settings) -> list[int]:
        """What the encoder reads: the last turn, then those before it, an END between each two.

        Earlier turns fill what room CONTEXT_TOKENS leaves, each from its end: what was said last.
        """
        ids = list(self.encode(turns[-1]))
        most = min(settings.CONTEXT_TOKENS, settings.BUCKETS[-1][0]) - 1
        for turn in turns[-2 : -settings.CONTEXT_TURNS - 1 : -1]:
            if (room := most - len(ids)) > 0:
                ids.append(END)
                ids += self.encode(turn)[-room:]
        return ids

    def words(self, ids: Sequence[int]) -> list[str]:
        tokens = [self.tokens[index] for index in ids]
        return tokens if self.kind == "word" else "".join(tokens).replace(WORD_START, " ").split()

    def unknown_characters(self, word: str) -> int:
        """How many of the word's characters the unknown token stands in for."""
        return sum(len(token) for token in self.split(word) if token not in self._ids)

    def to_json(self) -> bytes:
        fields = {"kind": self.kind, "tokens": self.tokens, "forms": self.spelling.forms}
        return msgspec.json.encode(fields | {"merges": self._merges})

    @classmethod
    def read(cls, path: Path, cure: str) -> "Vocabulary":
        saved = read_json(path, _Saved, cure)
        return cls(saved.kind, saved.tokens, Spelling(saved.forms), saved.merges)

    def _encode(self, text: str) -> tuple[int, ...]:
        """The ids of a cleaned utterance."""
        return tuple(reduce(iadd, map(self._chunk_ids, text.split()), []))

    def _encode_chunk(self, chunk: str) -> list[int]:
        words = chunk_words(chunk)
        return [self._ids.get(token, UNKNOWN) for word in words for token in self.split(word)]

    @cached_property
    def _subwords(self) -> "_Subwords":
        return _Subwords(self._merges)


def _voice_token(speaker: str) -> str:
    return VOICE + one_line(speaker).replace(" ", WORD_START)


class _Subwords:
    """A SentencePiece model that splits one word at a time."""

    def __init__(self, merges: bytes) -> None:
        import sentencepiece

        model = sentencepiece.SentencePieceProcessor(model_proto=merges)
        self.pieces = [model.id_to_piece(index) for index in range(1, len(model))]
        self.split = by_chunk(model.encode_as_pieces)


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
