"""The actions of reminders.toml."""

from datetime import datetime
from typing import Any

from tensorbro.english.facts import mentions
from tensorbro.store import Reminder
from tensorbro.tasks.domain import Context
from tensorbro.tasks.times import spoken

MOST = 100  # for each user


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


def cancel(context: Context, purpose: str = "", which: str = "") -> dict[str, Any]:
    reminders = context.store.reminders(context.user)
    chosen = [one for one in reminders if not purpose or mentions(one.text, purpose)]
    if len(chosen) > 1 and not which:
        return {"response": "several", "reminders": _listed(chosen, context)}
    for reminder in chosen:
        context.store.unremind(reminder.number)
    return {"response": "done" if chosen else "none", "reminders": _listed(chosen, context)}


def due(context: Context) -> list[str]:
    ripe = (r for r in context.store.reminders(context.user) if r.due <= context.now.timestamp())
    return [f"Reminder: {one.text}." for one in ripe if context.store.unremind(one.number)]


def _listed(reminders: list[Reminder], context: Context) -> str:
    moments = (spoken(datetime.fromtimestamp(one.due), context.now) for one in reminders)
    return "; ".join(f"{one.text} {at}" for one, at in zip(reminders, moments, strict=True))
