"""Cleaning and tokenizing: the one route from what people wrote to words, in training and chat."""

import html
import re
import unicodedata
from collections.abc import Callable
from itertools import chain
from typing import TypeVar

DIGIT = "#"
MAX_UTTERANCE = 5000  # characters
MEMO_SIZE = 1 << 19  # chunks

T = TypeVar("T")

_TAG = re.compile(
    r"</?(?:u|i|b|s|p|a|br|em|pre|div|font|html|span|strong)(?:\s+[\w-]+=[^<>]*)?\s*/?>",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&#?\w{1,30};")  # only with its semicolon: links hold the likes of &copy=1
_NEEDS_CARE = re.compile(r"[^ -%'-;=-Z\\^_a-~]")  # anything but ASCII, and & < [ ] `
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_PLAIN = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ´`", "'")
    | dict.fromkeys("“”„‟", '"')
    | dict.fromkeys("—–―", "--")
    | {"▁": "_"}  # the vocabulary's own mark for the start of a word
)
# Windows-1252 punctuation that was once read as Latin-1 lives on as control characters.
_MISREAD = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}

_IDEOGRAPH = "\u3040-\u30ff\u3400-\u9fff"  # written without spaces, so each is a token
_MARK = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0eff"  # accents, vowel signs
_LETTER = rf"(?:[^\W_{_IDEOGRAPH}]|[{_MARK}])"
_TOKEN = re.compile(
    rf"""
      (?:mrs?|ms|dr)\.(?!\.)                           # a title keeps its full stop
    | (?:[a-z]\.){{2,}}(?!\.)                          # so does U.S.A.
    | \d+(?:[.,:]\d+)+                                 # 3.50, 1,000 and 9:30 are one number
    | (?:(?:it|he|she|that|there|here|what|who|where|how|let)'s|'(?:s|em|cause|til|bout))\b
    | {_LETTER}+(?:'(?!s\b){_LETTER}+)*(?:(?<=in)')?   # don't and goin' stay whole; John 's parts
    | \.\.\. | -- | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DIGITS = re.compile(r"\d")
_BONES = str.maketrans("0123456789", DIGIT * 10, " -")


def clean(text: str) -> str:
    """One line without markup, in its own case and spelling."""
    if _NEEDS_CARE.search(text):
        text = unicodedata.normalize("NFKC", readable(text).translate(_PLAIN))
        return " ".join(text.replace("[", "").replace("]", "").split())
    return " ".join(text.split()) if "  " in text else text.strip()


def readable(text: str) -> str:
    """One line without HTML, and otherwise as it was written."""
    if _NEEDS_CARE.search(text):
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text).translate(_MISREAD)
        text = _TAG.sub(
            lambda tag: " " * tag[0].lower().startswith("<br"), _INVISIBLE.sub("", text)
        )
    return one_line(text)


def one_line(text: str) -> str:
    """The text with nothing left that could break a line or steer a terminal."""
    return " ".join(_CONTROL.sub(" ", text).split())


class _Memo(dict[str, T]):
    def __init__(self, function: Callable[[str], T]) -> None:
        self._function = function

    def __missing__(self, chunk: str) -> T:
        if len(self) >= MEMO_SIZE:
            self.clear()
        self[chunk] = value = self._function(chunk)
        return value


def by_chunk(function: Callable[[str], T]) -> Callable[[str], T]:
    """Remembers a function of the text between two spaces, which corpora repeat endlessly.

    A dictionary's own lookup takes half the time of `lru_cache`.
    """
    return _Memo(function).__getitem__


def tokenize(text: str) -> list[str]:
    """Cleaned text as words: lower case, digits as #, punctuation apart."""
    return list(chain.from_iterable(map(chunk_words, text.split())))


def skeleton(text: str) -> str:
    """The same for any two cleaned texts that tokenize alike, and much quicker to get."""
    return (text if text.isascii() else _DIGITS.sub(DIGIT, text)).lower().translate(_BONES)


@by_chunk
def chunk_words(chunk: str) -> tuple[str, ...]:
    if chunk.isascii() and chunk.isalpha():
        return (chunk.lower(),)
    return tuple([_DIGITS.sub(DIGIT, form.lower()) for form in chunk_forms(chunk)])


def chunk_forms(chunk: str) -> list[str]:
    """The same words as they were written."""
    if chunk.isascii() and chunk.isalpha():
        return [chunk]
    forms = _TOKEN.findall(chunk)
    for edge in (0, -1):
        if forms[edge] == "-":  # a hyphen joins two words; beside a space it is a dash
            forms[edge] = "--"
    return forms
