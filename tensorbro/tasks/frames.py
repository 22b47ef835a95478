"""Frame-based dialogue: find the intent, ask for the slots that it lacks, run its action."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from tensorbro.english.clauses import clauses, whole
from tensorbro.english.facts import listed
from tensorbro.errors import UserError
from tensorbro.responders import Allows, Reply, Responder
from tensorbro.tasks import slots, times
from tensorbro.tasks.domain import Context, Domain, Intent, Slot

PATIENCE = 2  # lines that answer nothing, before a task is dropped
_CANCELS = (
    r"never ?mind.*|nvm|(cancel|forget|scrap|drop|skip|leave)( about)?( it| that| this)?|stop"
)
_CORRECTS = re.compile(
    r"(?i)\W*(no|nope|sorry|oops|actually|wait|i meant?|make (it|that)|change|not)\b"
    r"|\W*(what|how) about\b|.*\binstead\b"
)
_INSISTS = re.compile(r"(?i)\b(i meant?|make (it|that)|change (it|that)|instead)\b")
# What a plain correction may hold besides its new values.
_CORRECTING = frozenset(
    [
        "no",
        "nope",
        "sorry",
        "oops",
        "actually",
        "wait",
        "i",
        "mean",
        "meant",
        "make",
        "it",
        "that",
        "change",
        "to",
        "not",
        "what",
        "how",
        "about",
        "instead",
        "please",
        "rather",
        "is",
        "said",
        "for",
        "at",
        "on",
        "the",
        "oh",
        "well",
        "ok",
        "okay",
    ]
)
_AGREES = r"(yes|yeah|yep|yup|sure|ok|okay|please|right|correct|do it|y)( please| do| thanks)?"


@dataclass
class _Frame:
    intent: Intent
    values: dict[str, Any] = field(default_factory=dict)
    result: dict[str, Any] | None = None  # once the action has run
    awaited: str = ""  # a slot that the action has asked for
    proposed: dict[str, Any] = field(default_factory=dict)  # changes that wait for a yes
    misses: int = 0
    turn: int = 0  # when it last spoke

    @property
    def missing(self) -> Slot | None:
        def lacks(slot: Slot) -> bool:
            return slot.name not in self.values or isinstance(self.values[slot.name], slots.Day)

        needed = (slot for slot in self.intent.slots if slot.question or slot.name == self.awaited)
        return next(filter(lacks, needed), None)

    def doubtful(self, found: slots.Found, line: str) -> list[Slot]:
        """The slots whose value the line would replace, without plainly asking for that."""
        changed = [
            slot
            for slot in self.intent.slots
            if slot.name in self.values.keys() & found.values.keys()
            and not isinstance(self.values[slot.name], slots.Day)
        ]
        says_more = not _CORRECTING.issuperset(found.rest)
        # Nearly any words can pass for a text, and a known choice is hardly named by chance.
        doubts = {"text": says_more or not _INSISTS.search(line), "choice": False}
        return [slot for slot in changed if doubts.get(slot.kind, says_more)]


@dataclass
class Frames:
    """Declines any line that is not part of a task."""

    domains: Sequence[Domain]
    context: Callable[[], Context]
    allows: Allows
    _frame: _Frame | None = None

    def respond(self, turns: Sequence[str]) -> Reply | None:
        line, frame = turns[-1], self._frame
        if frame and frame.result is not None and frame.turn != len(turns) - 2:
            frame = self._frame = None  # only the next line can correct a finished task
        if frame and frame.result is None and any(part.match(_CANCELS) for part in clauses(line)):
            self._frame = None
            return self._reply("OK, I've dropped that.", frame)
        context = replace(self.context(), line=line)
        if frame and frame.proposed:
            proposed, frame.proposed = frame.proposed, {}
            if whole(line).match(_AGREES):
                return self._advance(frame, proposed, context, len(turns))
            if whole(line).match("(no|nope|nah)( thanks)?"):
                return self._reply("OK, I've left it as it was.", frame)
        asked = frame.missing if frame and frame.result is None else None
        is_question = any(part.is_question for part in clauses(line))
        # "To catch the next bus" is what to be reminded of, if that is what was asked.
        takes_any = asked and asked.question and asked.kind == "text" and not is_question
        intent = None if takes_any else self._intent(line)
        if intent and not (frame and asked and intent is frame.intent):
            frame, asked = _Frame(intent), None
        elif not frame or (frame.result is not None and not _CORRECTS.match(line)):
            return None
        is_answer = not (intent or is_question or _CORRECTS.match(line))
        found = slots.read(frame.intent, line, frame.values, asked if is_answer else None, context)
        values = found.values
        if not all(self.allows(value) for value in values.values() if isinstance(value, str)):
            return self._reply("I'd rather not repeat that. Could you put it another way?", frame)
        doubtful = [] if intent else frame.doubtful(found, line)
        if doubtful and frame.result is not None:
            frame.turn = len(turns)
            return self._propose(frame, found, context)
        if doubtful:
            values = {} if _CORRECTS.match(line) else _without(values, doubtful)
        if frame is self._frame and not values and not (intent and frame.awaited):
            return self._missed(frame, asked, is_question and not intent)
        return self._advance(frame, values, context, len(turns))

    def _advance(self, frame: _Frame, values: dict[str, Any], context: Context, turn: int) -> Reply:
        frame.values = {k: v for k, v in frame.values.items() if k not in values} | values
        frame.turn, frame.misses, frame.awaited, self._frame = turn, 0, "", frame
        return self._reply(
            frame.missing.question if frame.missing else self._act(frame, context), frame
        )

    def _propose(self, frame: _Frame, found: slots.Found, context: Context) -> Reply | None:
        """Asks before it changes a finished task. "Sorry, I have to go now" is only talk."""
        texts = [s for s in frame.intent.slots if s.kind == "text" and s.name in found.values]
        opens_so = all(found.cues[slot.name] in slot.after[:1] for slot in texts)
        is_talk = texts and not (opens_so and _CORRECTING.issuperset(found.rest))
        if (is_talk or context.now in found.values.values()) and not _INSISTS.search(context.line):
            self._frame = None
            return None
        frame.proposed = found.values
        changes = listed([f'"{_spoken(value, context)}"' for value in found.values.values()])
        return self._reply(f"Do you want me to change that to {changes}?", frame)

    def _intent(self, line: str) -> Intent | None:
        """Of several, the one that the line opens with: "remind me to catch the next bus"."""
        words = whole(line).plain.split()
        intents = [intent for domain in self.domains for intent in domain.intents]
        able = [intent for intent in intents if intent.fit(" ".join(words))]
        for end in range(1, len(words) + 1) if able else ():
            best = max(able, key=lambda intent: intent.fit(" ".join(words[:end])))
            if best.fit(" ".join(words[:end])):
                return best
        return None

    def _missed(self, frame: _Frame, asked: Slot | None, is_aside: bool) -> Reply | None:
        frame.misses += 1
        if not asked or frame.misses >= PATIENCE:
            self._frame = None
        if not asked or is_aside or not self._frame:
            return None
        known = frame.intent.choices(asked, self.context())[:12] if asked.kind == "choice" else []
        sorry = f"I only know {listed(known)}." if known else "Sorry, I didn't catch that."
        return self._reply(f"{sorry} {asked.question}".strip(), frame)

    def _act(self, frame: _Frame, context: Context) -> str:
        """An action gives the name of a response, and any more values for it to use."""
        intent, context = frame.intent, replace(context, replaces=frame.result or {})
        result = (
            intent.domain.call(intent.action, context, **frame.values) if intent.action else None
        )
        result = {"response": result} if isinstance(result, str) else dict(result or {})
        fields = {name: _spoken(value, context) for name, value in (frame.values | result).items()}
        if again := result.get("ask_again"):
            frame.values.pop(again, None)
            frame.awaited = again
        else:
            frame.result = result
        try:
            return intent.responses[result.get("response", "done")].format(**fields)
        except (KeyError, IndexError, ValueError) as error:
            raise UserError(
                f"{intent.domain.path}, intent {intent.name}: a response lacks {error}."
            ) from None

    def _reply(self, text: str, frame: _Frame) -> Reply:
        return Reply(
            text, "task", 1.0, f"the intent {frame.intent.name} of {frame.intent.domain.path.stem}"
        )


def _spoken(value: Any, context: Context) -> Any:
    return times.spoken(value, context.now) if isinstance(value, datetime) else value


def _without(values: dict[str, Any], some: Sequence[Slot]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if all(s.name != name for s in some)}


@dataclass
class Offering:
    """The frames, and for every other line a network that searches a database, if there is one.

    Where neither answers, it says what it can do.
    """

    frames: Frames
    rest: Responder | None

    def respond(self, turns: Sequence[str]) -> Reply | None:
        if reply := self.frames.respond(turns) or (self.rest and self.rest.respond(turns)):
            return reply
        if re.search(r"\b(thanks?|cheers|bye|goodbye)\b", whole(turns[-1]).plain):
            return Reply("Glad to help.", "task", 0.5, "you were closing")
        offers = listed([domain.offer for domain in self.frames.domains] or ["do nothing yet"])
        return Reply(f"I can {offers}. What do you need?", "task", 0.0, "no intent fits")


@dataclass
class Announcing:
    """Adds whatever has fallen due to the next reply."""

    responder: Responder
    due: Callable[[], list[str]]

    def respond(self, turns: Sequence[str]) -> Reply | None:
        reply = self.responder.respond(turns)
        if not (due := self.due()):
            return reply
        reply = reply or Reply("", "task", 1.0, "it was due")
        return reply._replace(text=" ".join([*due, reply.text]).strip())
