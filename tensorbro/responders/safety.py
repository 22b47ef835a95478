"""What the bot will not say, and its answer to someone who may harm themselves."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from tensorbro.english.clauses import MAX_LINE, whole
from tensorbro.english.patterns import Patterns
from tensorbro.files import RESOURCES, read_toml
from tensorbro.responders import Reply, Responder

HELP = (
    "I'm really sorry that you're feeling this way. I'm only a chatbot, and you deserve a real "
    "person: please call or text 988 (US and Canada), call Samaritans on 116 123 (UK and Ireland), "
    "or find a helpline near you at findahelpline.com. If you are in danger right now, call your "
    "emergency number."
)

_CRISIS = re.compile(rf"\b{Patterns('crisis')['CRISIS']}\b")


@cache
def _filter() -> tuple[Any, re.Pattern[str]]:
    from glin_profanity import Filter

    lists = read_toml(RESOURCES / "safety.toml")
    words, innocent, phrases = (
        [entry.strip() for entry in lists[name].split(",")]
        for name in ("words", "innocent", "phrases")
    )
    words += sorted(Filter({"languages": ["english"]}).words - set(innocent))
    words += [word + "s" for word in words if not word.endswith("s")]
    words += [s + end for s in lists["stems"].split() for end in ["", *lists["endings"].split()]]
    options: Any = {"custom_words": words, "ignore_words": innocent, "whitelist": phrases}
    engine = Filter({"languages": ["english"], "detect_leetspeak": True} | options)
    return engine, re.compile("|".join(lists["anywhere"].split()), re.IGNORECASE)


@lru_cache(maxsize=1024)
def is_decent(text: str) -> bool:
    engine, anywhere = _filter()
    text = re.sub(r"(?<!\S)[$#]?[\d.,:/-]+[!?)]*(?!\S)", "", text)  # 455 is only a number
    return not anywhere.search(text) and not engine.is_profane(text)


def in_crisis(line: str) -> bool:
    starts = range(0, len(line), MAX_LINE - 100)
    return any(_CRISIS.search(whole(line[start : start + MAX_LINE]).plain) for start in starts)


class Safe:
    """Stands between a responder and the user."""

    def __init__(self, responder: Responder) -> None:
        self.responder = responder

    def respond(self, turns: Sequence[str]) -> Reply | None:
        if in_crisis(turns[-1]):
            return Reply(HELP, "safety", 1.0, "you may be thinking of harming yourself")
        reply = self.responder.respond(turns)
        return reply if reply and is_decent(reply.text) else None
