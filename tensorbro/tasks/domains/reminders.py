"""The actions of reminders.toml."""

import re
from datetime import datetime
from typing import Any

from tensorbro.english.clauses import whole
from tensorbro.english.words import singular
from tensorbro.store import Reminder
from tensorbro.tasks.domain import Context
from tensorbro.tasks.times import spoken

MOST = 100  # for each user
_EVERY = re.compile(r"\b(all|both|every|everything|reminders)\b")
_ONLY_ASKS = re.compile(r"(can|could|should|shall|may|do|will) i\b")
_PLACES = {"first": 0, "second": 1, "third": 2, "last": -1}


def _words(text: str) -> set[str]:
    """`5pm` and `5:00 pm` alike are `5` and `pm`, and `stretching` is `stretch`."""
    words = whole(re.sub(r"(?i)(?<=\d)(?::00)? ?([ap]m)\b", r" \1", text)).plain.split()
    return {re.sub(r"(?<=\w{3})(ing|e)$", "", singular(word)) for word in words}


# The words of a request that say nothing about which reminder is meant.
_REQUEST = _words(
    "can could will would you i want need like to please just cancel delete remove clear forget "
    "erase my the a that this those these reminder one of them it about for at on me set"
)


def add(context: Context, when: datetime, purpose: str) -> dict[str, Any]:
    if when < context.now:
        return {"response": "past", "ask_again": "when"}
    if len(context.store.reminders(context.user)) >= MOST:
        return {"response": "full", "most": MOST}
    number = context.store.remind(context.user, when.timestamp(), purpose)
    if "number" in context.replaces:
        context.store.unremind(context.replaces["number"])
    return {"number": number}


def show(context: Context) -> dict[str, Any]:
    reminders = context.store.reminders(context.user)
    return {"response": "done" if reminders else "none", "reminders": _listed(reminders, context)}


def cancel(context: Context, which: str = "") -> dict[str, Any]:
    """Every word must fit, so "don't cancel it" and "all but the gym" cancel nothing."""
    reminders = context.store.reminders(context.user)
    line = whole(context.line).trimmed().plain
    wanted = _words(_EVERY.sub(" ", line)) - _REQUEST
    chosen = [one for one in reminders if wanted <= _words(_listed([one], context))]
    if not chosen and (place := " ".join(wanted)) in _PLACES:
        chosen = reminders[_PLACES[place] :][:1]
    if not chosen or _ONLY_ASKS.match(line):
        response = "unsure" if reminders else "none"
        return {"response": response, "reminders": _listed(reminders, context)}
    if len(chosen) > 1 and not _EVERY.search(line):
        return {"response": "several", "reminders": _listed(chosen, context), "ask_again": "which"}
    for reminder in chosen:
        context.store.unremind(reminder.number)
    return {"reminders": _listed(chosen, context)}


def due(context: Context) -> list[str]:
    ripe = (r for r in context.store.reminders(context.user) if r.due <= context.now.timestamp())
    return [f"Reminder: {one.text}." for one in ripe if context.store.unremind(one.number)]


def _listed(reminders: list[Reminder], context: Context) -> str:
    moments = (spoken(datetime.fromtimestamp(one.due), context.now) for one in reminders)
    return "; ".join(f"{one.text} {at}" for one, at in zip(reminders, moments, strict=True))
