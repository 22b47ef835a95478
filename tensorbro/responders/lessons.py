"""Takes corrections as lessons, and recites them."""

from collections.abc import Sequence

from tensorbro.english.corrections import ASK_FOR_LESSON, likeness, taught
from tensorbro.responders import Allows, Reply
from tensorbro.store import Lesson, Store
from tensorbro.text.cleaning import one_line

MAX_LESSON = 500  # characters, of its prompt and of its reply


def in_force(lessons: Sequence[Lesson], prompt: str) -> Lesson | None:
    """The closest lesson for a prompt, and of those as close, the latest."""
    best = max(lessons, key=lambda one: (likeness(one.prompt, prompt), one.number), default=None)
    return best if best and likeness(best.prompt, prompt) else None


class Lessons:
    def __init__(self, store: Store, user: str, allows: Allows) -> None:
        self.store, self.user, self.allows = store, user, allows

    def learn(self, turns: Sequence[str]) -> Reply | None:
        """Answers a correction. Any other line is declined."""
        lesson = taught(turns)
        if lesson is None or not (lesson.prompt or lesson.reply):
            return None
        if not lesson.prompt:
            text = "Say something first, and then correct my reply."
        elif not lesson.reply:
            text = ASK_FOR_LESSON
        elif max(map(len, lesson)) > MAX_LESSON:
            text = f"That's too long for me to learn. Keep it under {MAX_LESSON} characters."
        elif not all(map(self.allows, lesson)):
            return Reply("I won't learn that.", "safety", 1.0, "I keep out of some subjects")
        else:
            self.store.teach(self.user, one_line(lesson.prompt), lesson.reply)
            text = f'Got it. Next time I\'ll say "{lesson.reply}"'
        return Reply(text, "teaching", 1.0, "you corrected me")

    def respond(self, turns: Sequence[str]) -> Reply | None:
        lesson = in_force(self.store.lessons(self.user), turns[-1])
        if not lesson or not (self.allows(lesson.prompt) and self.allows(lesson.reply)):
            return None
        teacher = "you taught me" if lesson.user == self.user else "the owner approved"
        reason = f"lesson {lesson.number}, which {teacher}"
        return Reply(lesson.reply, "lesson", likeness(lesson.prompt, turns[-1]), reason)
