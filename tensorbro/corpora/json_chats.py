"""Chats in JSON: Telegram's and Messenger's exports, and lists of `messages`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from tensorbro.corpora.dialogue import Dialogue, Message, conversations
from tensorbro.corpora.entries import Entry
from tensorbro.corpora.privacy import NOTICES
from tensorbro.errors import UserError
from tensorbro.text.cleaning import clean


def has_keys(entry: Entry, *patterns: str) -> bool:
    """Whether the file is JSON with, near its start, a key that matches each pattern."""
    is_json = re.match(r'\s*(\[\s*)*\{\s*"', entry.head)
    return bool(is_json) and all(re.search(rf'(?<!\\)"(?:{p})"\s*:', entry.head) for p in patterns)


def each_record(
    entry: Entry,
    convert: Callable[[Any], Iterable[Any]],
    on_damage: Callable[[], None] | None = None,
) -> Iterator[Any]:
    """Converts the file's objects, and names the first that has not the expected shape."""
    for place, record in entry.records(on_damage):
        try:
            yield from convert(record)
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            if on_damage:
                on_damage()
                continue
            cause = f"lacks {error}" if isinstance(error, KeyError) else "has the wrong shape"
            raise UserError(f"{entry}, {place}: this {cause}.") from None


def text_of(value: Any) -> str:
    """A string, a number, or a list of strings and of objects with a `text`."""
    if isinstance(value, list):
        return "".join(map(text_of, value))
    return (
        text_of(value.get("text"))
        if isinstance(value, dict)
        else str("" if value is None else value)
    )


def read_telegram(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    def messages(export: Any) -> Iterator[Message]:
        chats = [export] if "messages" in export else export["chats"]["list"]
        for number, chat in enumerate(chats + export.get("left_chats", {}).get("list", [])):
            for message in chat.get("messages", []):
                if message.get("type") == "service" or "forwarded_from" in message:
                    flaws["notices and forwarded messages"] += 1
                    continue
                speaker = str(message.get("from") or message.get("from_id"))
                yield Message(speaker, _telegram_text(message), _telegram_time(message), number)

    return conversations(each_record(entry, messages))


def _telegram_text(message: Any) -> str:
    parts = message["text"] if isinstance(message.get("text"), list) else [message.get("text")]
    hidden = ("link", "email", "phone", "bank_card")
    return text_of([" " if isinstance(p, dict) and p.get("type") in hidden else p for p in parts])


def _telegram_time(message: Any) -> float:
    if "date_unixtime" in message:
        return float(message["date_unixtime"])
    return datetime.fromisoformat(message["date"]).replace(tzinfo=timezone.utc).timestamp()


def read_messenger(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    def messages(export: Any) -> list[Message]:
        found = []
        for message in reversed(export["messages"]):  # newest first
            text = _repaired(text_of(message.get("content", message.get("text"))))
            is_event = "call_duration" in message or "users" in message or message.get("is_unsent")
            if not text or is_event or NOTICES["messenger"].fullmatch(text):
                flaws["notices and media"] += 1
                continue
            speaker = _repaired(message.get("senderName") or message["sender_name"])
            time = message.get("timestamp") or message["timestamp_ms"]
            found.append(Message(speaker, text, float(time) / 1000))
        return sorted(found, key=lambda message: message.time)

    return conversations(each_record(entry, messages))


def _repaired(text: str) -> str:
    """Messenger writes each byte of UTF-8 as a character of its own."""
    with suppress(UnicodeError):
        return unicodedata.normalize("NFC", text).encode("latin-1").decode()
    return text


def read_messages(entry: Entry, flaws: Counter[str]) -> Iterator[Dialogue]:
    def dialogues(record: Any) -> Iterator[Dialogue]:
        messages = []
        for index, message in enumerate(record["messages"]):
            if isinstance(message, str):
                message = {"role": ("user", "assistant")[index % 2], "content": message}
            role = str(message.get("speaker") or message.get("from") or message["role"])
            if clean(role).lower().rstrip(".") not in ("system", "developer", "tool", "function"):
                messages.append(Message(role, text_of(message.get("content", message.get("text")))))
        return conversations(messages)

    return each_record(entry, dialogues)
