"""Splits cleaned text into words and marks, as they were written."""

import re

from tensorbro.speed import memo

DIGIT = "#"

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
_BONES = bytes.maketrans(b"0123456789", DIGIT.encode() * 10)


@memo
def spaced_out(text: str) -> str:
    """`Don't, Mr. Lee!` is `Don't , Mr. Lee !`."""
    return " ".join(map(_spaced_chunk, text.split()))


def split_words(text: str) -> list[str]:
    return spaced_out(text).split()


@memo
def plain(form: str) -> str:
    return _DIGITS.sub(DIGIT, form.lower())


def skeleton(text: str) -> bytes:
    """The same for cleaned texts that differ only in case, digits, spaces and hyphens."""
    text = text if text.isascii() else _DIGITS.sub(DIGIT, text)
    return text.lower().encode(errors="replace").translate(_BONES, b" -")


@memo
def _spaced_chunk(chunk: str) -> str:
    if chunk.isascii() and chunk.isalpha():
        return chunk
    forms = _TOKEN.findall(chunk)
    for edge in (0, -1):
        if forms[edge] == "-":  # a hyphen joins two words; beside a space it is a dash
            forms[edge] = "--"
    return " ".join(forms)
