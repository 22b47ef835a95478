"""Finds contact details and secrets in what people write."""

import re
from collections.abc import Iterator

from tensorbro.english.words import GRAMMAR, STATES

_ENDINGS = (
    "com|org|net|edu|gov|io|co|me|ly|gl|gg|tv|be|app|dev|info|biz|xyz|ai|uk|de|fr|es|it|nl|ru|in|br"
    "|ca|au|eu|us|ch|at|pl|se|jp|cn|mx|pt|nz|ie|za"
)
_LINK_OR_ADDRESS = re.compile(
    rf"://|www\.|\w@\w[\w-]*\.\w|\w\.(?:{_ENDINGS})(?![\w'])|\w\.[a-z]{{2,6}}/|^(?:mailto|tel):\S"
)
_PHONE = re.compile(r"(?<!\d)(?<!\d[/:])\(?\+?\(?\d(?:[ ./\u2011–-]{0,3}\(?\d\)?|\)){6,}")
_NOT_PHONE = re.compile(
    r"\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-](?:19|20)\d\d|(?:19|20)\d\d ?[–-] ?(?:19|20)\d\d"
)
_NOT_A_NAME = r"(?!(?:the|a|my|your|to|on|in|of|and|[ap]m|min\w*|hours?|miles?|blocks?)\b)"
_STREET = re.compile(
    rf"(?i)(?<![\w:.])\d{{1,5}}[a-z]?,? (?:{_NOT_A_NAME}\w[\w'.]* ){{1,3}}(?:street|st|road|rd"
    r"|avenue|ave|lane|ln|drive|boulevard|blvd|crescent|terrace|court|close|square|gardens)\b"
    r"|\b[a-z]{1,2}\d[a-z\d]? \d[abd-hjlnp-uw-z]{2}\b"  # a British postcode
)
_MAY_LINK, _DIGIT = re.compile(r"[.@:][\w/+]"), re.compile(r"\d")

_SECRET = (
    r"(?:pass ?(?:word|code|phrase)|passwd|pwd?|pin|(?:door|gate|alarm|security|access|lock) code"
    r"|combination|combo|secret|api key|token|cv[vc]|ssn|social security|log-?in|user ?name|wi-?fi"
    r"|(?:card|account|passport|student|id) (?:number|id)|address|e-?mail"
    r"|insta(?:gram)?|snap(?:chat)?|discord|tiktok|twitter|telegram|handle)"
)
_VALUE = r"""(?P<value>"[^"]+"|'[^']+'|(?:[^\s,.!?]|[,.!?](?=\S)| (?!(?:and|but|so|lol|btw)\b))+)"""
_TOLD = [
    re.compile(rf"(?i)\b{_SECRET}(?: \S+){{0,4}}?(?:(?: is| was|'s| to be):? | ?[:=] ?){_VALUE}"),
    re.compile(rf"(?i)\b(?:set|changed?|reset) \w+ {_SECRET} to {_VALUE}"),
    re.compile(rf"(?i)\b{_SECRET} (?P<value>\S*\d[^\s,.!?]*)"),
    re.compile(rf"(?i)(?P<value>\S+) (?:is|as) (?:my|our|the) (?:\w+ )?{_SECRET}\b"),
]
_ASKED = re.compile(rf"(?i)\b(?:your|the) (?:\w+ )?{_SECRET}\b.*\?")
_SPELLED_ADDRESS = re.compile(r"(?i)\S+ [(\[]?at[)\]]? \S+ [(\[]?dot[)\]]? \w+")
# hunter2 or @someone, but not 10am, 2nd or 100km.
_CODE = re.compile(r"(?<!\S)@\w[\w.]+\w|\b(?=\w*[^\W\d_])(?=\w*\d)(?!\d+[a-z]{1,7}\b)\w{6,}")


def without_contacts(text: str, gap: str) -> str:
    """With `gap` in place of each link, e-mail address, street address and long number."""

    def unless_a_date(found: re.Match[str]) -> str:
        is_short = sum(character.isdigit() for character in found[0]) < 7
        return found[0] if is_short or _NOT_PHONE.fullmatch(found[0]) else gap

    if _MAY_LINK.search(text):
        text = " ".join(gap if _LINK_OR_ADDRESS.search(w.lower()) else w for w in text.split())
    return _STREET.sub(gap, _PHONE.sub(unless_a_date, text)) if _DIGIT.search(text) else text


def secrets_in(line: str, before: str = "") -> Iterator[str]:
    """Passwords, codes and handles. `before` is the line that this one answers."""
    values = [found["value"] for pattern in _TOLD for found in pattern.finditer(line)]
    values += [line] if _ASKED.search(before) and len(line.split()) == 1 else []
    for value in (value.strip("\"' .?") for value in values):
        if not set(value.lower().split()) <= GRAMMAR | STATES:  # as in "my password is not safe"
            yield value
    yield from _CODE.findall(line)
    yield from _SPELLED_ADDRESS.findall(line)
