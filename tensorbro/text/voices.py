"""Finds a speaker by the name that a user types."""

import difflib
from collections.abc import Iterable


def pick_voice(name: str, voices: Iterable[str]) -> str | None:
    """The one speaker whose name this is, in any letter case, or else is the start of."""
    wanted = name.casefold().split()
    parts = {voice: voice.casefold().split() for voice in voices}
    found = [voice for voice, words in parts.items() if words == wanted]
    found = found or [voice for voice, words in parts.items() if words[: len(wanted)] == wanted]
    return found[0] if wanted and len(found) == 1 else None


def nearest_voices(name: str, voices: Iterable[str]) -> str:
    by_key = {voice.casefold(): voice for voice in voices}
    nearest = difflib.get_close_matches(name.casefold()[:100], by_key, n=6, cutoff=0)
    return ", ".join(by_key[key] for key in nearest)
