"""All that is kept about one user: shown, erased, and truthfully accounted for."""

from dataclasses import dataclass

from tensorbro.chat.transcript import Transcript
from tensorbro.console import counted
from tensorbro.english.facts import Fact, listed, saying, sentence
from tensorbro.english.forgetting import Forgetting
from tensorbro.store import Lesson, Store

NOTHING = "Nothing is remembered."
TO_ERASE = 'Say "delete my data" to erase it all.'
STAYS = "The transcript is the owner's to edit, and stays as it is."


@dataclass
class UserData:
    store: Store
    user: str
    transcript: Transcript | None

    def lessons(self, approved: bool) -> list[Lesson]:
        own = (lesson for lesson in self.store.lessons(self.user) if lesson.user == self.user)
        return [lesson for lesson in own if lesson.approved == approved]

    def shown(self) -> list[str]:
        facts = self.store.facts(self.user).items()
        return [
            *(sentence(saying(*fact)) for fact in facts),
            *(f"A reminder: {one.text}." for one in self.store.reminders(self.user)),
            *(f"A lesson: {one.prompt}  ->  {one.reply}" for one in self.lessons(approved=False)),
        ]

    def erase(self) -> str:
        """Says what went, and what stays."""
        counts, approved = self._counts(), self.lessons(approved=True)
        if counts or approved:
            self.store.erase(self.user)
        log = self.transcript
        if log and log.visitor and (erased := log.erase_visitor()):
            counts.append(f"{counted(erased, 'conversation')} in the transcript")
        told = [f"Forgot {listed(counts)}." if counts else NOTHING]
        if approved:
            told.append("Lessons that the owner has approved stay, without their teacher's name.")
        if log and not log.visitor:
            told.append(STAYS)
        return " ".join(told)

    def forget(self, wish: Forgetting) -> list[Fact]:
        if facts := wish.among(self.store.facts(self.user)):
            self.store.forget(self.user, facts)
        return facts

    def account(self, wish: Forgetting) -> str:
        """The answer to "did you forget?"."""
        if wish.about:
            if facts := wish.among(self.store.facts(self.user)):
                said = listed([saying(fact.key, [fact.value]) for fact in facts])
                return f'No, I still know that {said}. Say "forget that" and I will.'
            return "That isn't in my memory."
        counts = self._counts()
        if self.transcript and (logged := self.transcript.count_visitor()):
            counts.append(counted(logged, "logged conversation"))
        if counts:
            return f"I still have {listed(counts)} of yours. {TO_ERASE}"
        is_owners = self.transcript and not self.transcript.visitor
        return f"I have nothing about you in my memory. {STAYS if is_owners else ''}".strip()

    def notice(self) -> str:
        """The answer to "is this chat private?"."""
        if not self.transcript:
            return f"I keep what you tell me about yourself, and my owner can read it. {TO_ERASE}"
        told = "This chat isn't private: it is logged, and my owner can read it and hand it in."
        return f"{told} {TO_ERASE}" if self.transcript.visitor else told

    def _counts(self) -> list[str]:
        sizes = {
            "fact": sum(map(len, self.store.facts(self.user).values())),
            "reminder": len(self.store.reminders(self.user)),
            "lesson": len(self.lessons(approved=False)),
        }
        return [counted(size, noun) for noun, size in sizes.items() if size]
