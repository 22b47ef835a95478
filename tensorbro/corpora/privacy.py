"""What is taken out of private chats: phone numbers, addresses, links, and the apps' notices."""

import re
from collections.abc import Iterable, Iterator

from tensorbro.corpora.dialogue import Message
from tensorbro.files import RESOURCES, read_toml
from tensorbro.text import clean

NOTICES = {
    name: re.compile("|".join(patterns), re.IGNORECASE)
    for name, patterns in read_toml(RESOURCES / "notices.toml").items()
}
_ENDINGS = (
    "com|org|net|edu|gov|io|co|me|ly|gl|gg|tv|be|app|dev|info|biz|xyz|ai|uk|de|fr|es|it|nl|ru|in|br"
    "|ca|au|eu|us|ch|at|pl|se|jp|cn|mx|pt|nz|ie|za"
)
_LINK_OR_ADDRESS = re.compile(
    rf"://|www\.|\w@\w[\w-]*\.\w|\w\.(?:{_ENDINGS})(?![\w'])|\w\.[a-z]{{2,6}}/|^(?:mailto|tel):\S"
)
_PHONE = re.compile(r"(?<!\d)(?<!\d[/:])\(?\+?\(?\d(?:[ ./-]{0,3}\(?\d\)?|\)){6,}")
_NOT_PHONE = re.compile(
    r"\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-](?:19|20)\d\d|(?:19|20)\d\d ?- ?(?:19|20)\d\d"
)
_SUSPECT = re.compile(r"[.@:]\S|\d")


def scrub(text: str) -> str:
    text = clean(text.replace("\u2011", "-").replace("–", "-"))
    if not _SUSPECT.search(text):
        return text
    text = " ".join(word for word in text.split() if not _LINK_OR_ADDRESS.search(word.lower()))
    return " ".join(_PHONE.sub(_unless_a_date, text).split())


def _unless_a_date(found: re.Match[str]) -> str:
    is_short = sum(character.isdigit() for character in found[0]) < 7
    return found[0] if is_short or _NOT_PHONE.fullmatch(found[0]) else " "


def scrubbed(messages: Iterable[Message]) -> Iterator[Message]:
    """A speaker who is known only by a number or an address becomes Contact 1, 2 and so on."""
    names: dict[str, str] = {}
    for message in messages:
        if message.speaker not in names:
            names[message.speaker] = scrub(message.speaker) or f"Contact {len(names) + 1}"
        yield Message(names[message.speaker], scrub(message.text), *message[2:])
