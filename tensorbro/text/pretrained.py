"""The tokenizer that came with a base. It keeps case, numbers and emoji as they were written."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

from tensorbro.errors import UserError, extra
from tensorbro.hub import Base
from tensorbro.settings import Settings
from tensorbro.text.spelling import Spelling
from tensorbro.text.templates import layout_of
from tensorbro.text.tokenizer import Ids
from tensorbro.text.vocabulary import Special, Vocabulary
from tensorbro.text.words import plain, split_words

SCENE = "You are chatting with a friend."
NONE = -1  # no token


def system_message(speaker: str = "", brief: str = "") -> str:
    return " ".join(filter(None, [SCENE, speaker and f"You are {speaker}.", brief]))


class PretrainedTokenizer:
    tokens_per_word, is_punctuated, is_continuous = 1, False, True

    def __init__(self, vocabulary: Vocabulary, settings: Settings) -> None:
        """Of the vocabulary, it takes only the base's name and the voices."""
        with extra("pretrained"):
            from tokenizers import Tokenizer

        self.vocabulary, self.settings = vocabulary, settings
        self.longest_prompt, self.longest_reply = settings.BUCKETS[-1]
        self.base = Base(vocabulary.base)
        path = self.base.required("tokenizer.json")
        try:
            self._library = Tokenizer.from_file(str(path))
        except Exception:  # which is all that the library raises
            raise UserError(f"{path} is cut off or damaged. {self.base.cure}") from None
        self._library.no_truncation()
        self._library.no_padding()
        self.size = self._library.get_vocab_size()
        layout = layout_of(self.base)
        # A space belongs to the word after it.
        self._space = " " if layout.reply.endswith(" ") else ""
        self._system, self._first, self._reply, self._turn = (
            self._ids(text.removesuffix(" ")) for text in layout
        )
        self._library.encode_special_tokens = True  # from here on, as the text that they are
        self.special = Special(NONE, NONE, start=self._reply[-1], end=self._turn[0])
        self.encode = lru_cache(maxsize=64)(lambda text: tuple(self._ids(self._space + text)))
        self.blank: Ids = [*self._system, *self._ids(SCENE), *self._reply[:-1]]

    def _ids(self, text: str) -> list[int]:
        return self._library.encode(text, add_special_tokens=False).ids

    @cached_property
    def unsayable(self) -> Ids:
        """Special tokens, those that break a line, and the network's rows that have no token."""
        rows = self.base.json("config.json")["vocab_size"]
        texts = self._library.decode_batch([[token] for token in range(rows)])
        banned = (token for token, text in enumerate(texts) if not text or "\n" in text)
        return [token for token in banned if token != self.special.end]

    def prompt(self, turns: Sequence[str], speaker: str = "", brief: str = "") -> Ids:
        """Whole exchanges, as far back as CONTEXT_TURNS and CONTEXT_TOKENS reach."""
        settings, has_voice = self.settings, self.vocabulary.has_voice(speaker)
        system = self._ids(system_message(speaker if has_voice else "", brief))
        opening = [*self._system, *system[: self.longest_prompt // 2], *self._first]
        room = self.longest_prompt - len(opening)
        turns = turns[-settings.CONTEXT_TURNS :]
        ids = [*self.encode(turns[-1]), *self._reply[:-1]][-room:]
        for place in range(len(turns) - 2, -1, -2):
            heard = self.encode(turns[place - 1]) if place else ()  # or the bot spoke first
            exchange = [*heard, *self._reply, *self.encode(turns[place]), *self._turn]
            if len(exchange) + len(ids) > min(room, settings.CONTEXT_TOKENS):
                break
            ids = exchange + ids
        return opening + ids

    def laid_out(self, turns: Sequence[str], speaker: str = "", brief: str = "") -> Ids:
        return self.prompt(turns, speaker, brief)

    def voice(self, speaker: str) -> int:
        """The same for all: the speaker's name is in the prompt."""
        return self.special.start

    def split(self, text: str) -> list[str]:
        return [*map(plain, split_words(text))]

    def tokens(self, ids: Ids) -> list[str]:
        return self._library.decode_batch([[token] for token in ids], skip_special_tokens=False)

    def words(self, ids: Ids) -> list[str]:
        return self.split(self.text(ids))

    def write(self, words: Sequence[str]) -> str:
        return Spelling({}).write(words)

    def text(self, ids: Ids) -> str:
        return " ".join(self._library.decode(list(ids)).split())

    def is_word(self, word: str) -> bool:
        return "\ufffd" not in word  # half of a character

    def unknown_characters(self, word: str) -> int:
        return 0

    def listing(self) -> list[str]:
        return [self._library.id_to_token(token) or "" for token in range(self.size)]

    def edit(self) -> str:
        return ""
