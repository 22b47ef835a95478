"""Every format that `--data` reads, and how a file's content gives it away."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tensorbro.corpora import (
    crowdsourced,
    feedback,
    json_chats,
    plain,
    scripts,
    tables,
    threads,
    whatsapp,
)
from tensorbro.corpora.dialogue import Dialogue
from tensorbro.corpora.entries import Entry
from tensorbro.corpora.json_chats import has_keys
from tensorbro.corpora.privacy import has_time_keys, has_time_stamps
from tensorbro.store import Lesson


class Format(NamedTuple):
    title: str
    recognises: Callable[[Entry], bool]
    read: Callable[[Entry, Counter[str]], Iterable[Dialogue]]
    is_private: Callable[[Entry], bool] = lambda entry: False  # a published corpus never is


def _always(entry: Entry) -> bool:
    return True


def _keys(*patterns: str) -> Callable[[Entry], bool]:
    return lambda entry: has_keys(entry, *patterns)


def _is_telegram(entry: Entry) -> bool:
    old_export = has_keys(entry, "messages", "from", "date", "type")
    return old_export or has_keys(entry, "date_unixtime|personal_information|left_chats")


def formats(lessons: Callable[[], Sequence[Lesson]] = list) -> dict[str, Format]:
    """By the name that --format takes, in the order that they are tried."""
    return {
        "whatsapp": Format("a WhatsApp export", whatsapp.recognises, whatsapp.read, _always),
        "messenger": Format(
            "a Messenger export",
            _keys("sender_name|senderName"),
            json_chats.read_messenger,
            _always,
        ),
        "telegram": Format("a Telegram export", _is_telegram, json_chats.read_telegram, _always),
        "reddit": Format("Reddit comments", _keys("parent_id", "body"), threads.read_reddit),
        "convokit": Format(
            "ConvoKit utterances", _keys("reply[-_]to", "text", "id"), threads.read_convokit
        ),
        "messages": Format(
            "JSON lists of messages", _keys("messages"), json_chats.read_messages, has_time_keys
        ),
        "dailydialog": Format("DailyDialog", plain.is_dailydialog, plain.read_dailydialog),
        "empathetic": Format(
            "EmpatheticDialogues", crowdsourced.is_empathetic, crowdsourced.read_empathetic
        ),
        "convai": Format(
            "Persona-Chat", crowdsourced.is_persona_chat, crowdsourced.read_persona_chat
        ),
        "synthetic": Format(
            "Synthetic-Persona-Chat", crowdsourced.is_synthetic, crowdsourced.read_synthetic
        ),
        "convo": Format(
            "a TensorBro transcript",
            feedback.is_transcript,
            lambda entry, flaws: feedback.read_transcript(lessons(), entry, flaws),
            _always,
        ),
        "srt": Format("subtitles", scripts.are_subtitles, scripts.read_subtitles),
        "chatterbot": Format("a ChatterBot corpus", plain.is_chatterbot, plain.read_chatterbot),
        "csv": Format("a table", tables.recognises, tables.read, tables.is_log),
        "transcript": Format(
            "a transcript with names",
            scripts.is_transcript,
            scripts.read_transcript,
            has_time_stamps,
        ),
        "twitter": Format(
            "alternating lines", plain.may_alternate, plain.read_alternating, has_time_stamps
        ),
    }
