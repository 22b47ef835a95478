"""Takes markup and invisible characters out of what people wrote, in training and chat alike."""

import html
import re
import unicodedata

MAX_UTTERANCE = 5000  # characters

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
        text = _INVISIBLE.sub("", text)
        text = _TAG.sub(lambda tag: " " if tag[0].lower().startswith("<br") else "", text)
    return one_line(text)


def one_line(text: str) -> str:
    """The text with nothing left that could break a line or steer a terminal."""
    return " ".join(_CONTROL.sub(" ", text).split())
