"""Remembers what a user says of themselves, and answers their questions about it."""

import re
from collections.abc import Mapping, Sequence

from tensorbro.english.facts import MANY, NEAREST, Fact, listed, mentions, saying, sentence
from tensorbro.english.questions import EVERYTHING, WHO_IS, Question, asked
from tensorbro.english.statements import answer_to, stated
from tensorbro.english.words import PASSING, PEOPLE, PETS, singular
from tensorbro.responders import Allows, Reply
from tensorbro.store import Store

Facts = Mapping[str, Sequence[str]]

_NAME = "'s name"
_ALIKE = {"pet": PETS, "dog": {"puppy"}, "puppy": {"dog"}, "cat": {"kitten"}, "kitten": {"cat"}}
_NOTED = ("Got it, {}.", "So {}. I'll remember that.", "Oh, {}? Good to know.")
_ASK_BACK = {
    "name": "What's your name?",
    "age": "How old are you?",
    "home": "Where do you live?",
    "origin": "Where are you from?",
    "job": "What do you do?",
}
_CORRECTS = re.compile(
    r"(?i)\W*(no|nope|nah|sorry|oops|actually|wait|wrong|that'?s (wrong|not)|i meant?)\b"
)
_TEACHES = re.compile(r"(?i)(?<!\bi )\b(say|said|answer|reply)\b")


def answer(question: Question, facts: Facts) -> str | None:
    """What the facts say to a question, in the person that it was asked in."""
    key, guess, own = question.key, question.guess, question.of_bot
    if key == EVERYTHING:
        return " ".join(sentence(saying(k, values, own)) for k, values in facts.items()) or None
    if key == WHO_IS:
        named = [k for k in facts if k.endswith(_NAME) and mentions(facts[k][0], guess)]
        return sentence(f"{guess} is your {named[0].removesuffix(_NAME)}") if named else None
    if guess and key in MANY:
        return _one_of_many(question, facts)
    key = next((k for k in (key, *_stand_ins(key, facts)) if k in facts), "")
    if not key:
        return None
    said = saying(key, facts[key], own)
    if guess and (own or key == question.key):
        agrees = mentions(facts[key][0], guess) or mentions(guess, facts[key][0])
        said = f"{'yes' if agrees else 'no'}, {said}"
    return sentence(said)


def _stand_ins(key: str, facts: Facts) -> list[str]:
    """Keys that also answer: `dog's name` for `pet's name`, `older sister's` for `sister's`."""
    owner, _, aspect = key.rpartition("'s ")
    if owner in _ALIKE:
        return [f"{pet}'s {aspect}" for pet in sorted(_ALIKE[owner])]
    longer = [k for k in facts if owner and k.endswith(f" {key}")]
    return [NEAREST.get(key, ""), *longer, f"favorite {key}"]


def _one_of_many(question: Question, facts: Facts) -> str | None:
    kind = singular(question.guess.lower())
    kinds = {"pet": PETS, "family": PEOPLE, "sibling": {"brother", "sister"}}.get(kind, {kind})
    kinds = {"kid", "son", "daughter"} if kind in ("kid", "children") else kinds
    for key in ["likes", "dislikes"] if question.key == "likes" else [question.key]:
        if found := [v for v in facts.get(key, ()) if any(mentions(v, kind) for kind in kinds)]:
            opening = {"likes": "yes, ", "dislikes": "no, "}.get(key, "")
            return sentence(opening + saying(key, found, question.of_bot))
    named = [k for k in facts if question.key == "has" and k.removesuffix(_NAME) in kinds]
    return (
        sentence(listed([saying(k, facts[k], question.of_bot) for k in named])) if named else None
    )


class Memory:
    def __init__(self, store: Store, user: str, allows: Allows) -> None:
        self.store, self.user, self.allows = store, user, allows

    def corrected(self, turns: Sequence[str]) -> Reply | None:
        """Takes "no, it's Chris" for a correction of the fact that was last spoken of."""
        if len(turns) < 3 or not _CORRECTS.match(turns[-1]) or _TEACHES.search(turns[-1]):
            return None
        known = self.store.facts(self.user)
        spoken = [key for key in known if key not in MANY and mentions(turns[-2], known[key][0])]
        fact = answer_to(spoken[-1], turns[-1]) if spoken else None
        return self._note([fact], turns) if fact else None

    def note(self, turns: Sequence[str]) -> Reply | None:
        """Stores what the line states."""
        return self._note(stated(turns[-1]) or self._short_answer(turns), turns)

    def respond(self, turns: Sequence[str]) -> Reply | None:
        questions = [question for question in asked(turns[-1]) if not question.of_bot]
        facts = self.store.facts(self.user) if questions else {}
        answers = [answer(question, facts) or _not_known(question) for question in questions]
        text = " ".join(dict.fromkeys(filter(None, answers)))
        return Reply(text, "memory", 1.0, "from what you have told me") if text else None

    def _short_answer(self, turns: Sequence[str]) -> list[Fact]:
        """A bare `Chip`, after the bot has asked for a name."""
        questions = asked(turns[-2]) if len(turns) > 1 else ()
        if not questions or not questions[-1].of_bot or questions[-1].guess:
            return []
        fact = answer_to(questions[-1].key, turns[-1])
        return [fact] if fact else []

    def _note(self, facts: Sequence[Fact], turns: Sequence[str]) -> Reply | None:
        if not all(self.allows(_as_written(fact)) for fact in facts):
            return Reply("I'd rather not repeat that.", "safety", 1.0, "it has a word I don't use")
        changed = self.store.remember(self.user, facts) if facts else []
        new: dict[str, list[str]] = {}
        for fact in (fact for fact in changed if fact.holds):
            new[fact.key] = [*(new.get(fact.key, []) if fact.key in MANY else []), fact.value]
        said = [f"Nice to meet you, {new.pop('name')[0]}!"] if "name" in new else []
        if new:
            sayings = listed([saying(key, values) for key, values in new.items()])
            said.append(_NOTED[len(turns) // 2 % len(_NOTED)].format(sayings))
        text = " ".join(said) or "OK, I've crossed that out."
        keys = listed(list(dict.fromkeys(fact.key for fact in changed)) or [""])
        return Reply(text, "memory", 0.9, f"I noted what you said of: {keys}") if changed else None


def _as_written(fact: Fact) -> str:
    return f"{fact.key}: {fact.value.title() if fact.key.endswith('name') else fact.value}"


def _not_known(question: Question) -> str | None:
    """Nothing, for the likes of "what's my problem?", which the network answers better."""
    if question.key == WHO_IS or question.key.split()[-1] in PASSING:
        return None
    if question.key == EVERYTHING:
        return "Nothing yet. Tell me about yourself!"
    ask_back = f"What's your {question.key}?" if question.key.startswith("favorite") else ""
    return f"You haven't told me yet. {_ASK_BACK.get(question.key, ask_back)}".strip()
