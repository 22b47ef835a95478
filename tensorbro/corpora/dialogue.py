"""What every reader of a corpus gives back."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from tensorbro.errors import UserError

PAUSE = 3600  # seconds of silence that end a conversation
MAX_SCORED_CHARACTERS = 250
_PUBLISHED = {
    "the Cornell corpus": "cornell: film scripts (Danescu-Niculescu-Mizil and Lee, 2011)",
    "DailyDialog": "dailydialog: everyday talk for learners of English (Li et al., 2017)",
    "EmpatheticDialogues": "empatheticdialogues: people tell of their day (Rashkin et al., 2019)",
    "Persona-Chat": "personachat: crowdworkers in character (Zhang et al., 2018)",
    "Synthetic-Persona-Chat": "personachat: model-written, in character (Jandaghi et al., 2023)",
}


class Turn(NamedTuple):
    speaker: str  # empty where the corpus names none
    text: str


GAP = Turn("", "")  # no pair is made across it


class Dialogue(NamedTuple):
    turns: list[Turn]
    split: str | None = None  # set where the source itself says train, valid or test
    context: int = 1  # how many of the first turns are not replies to learn
    thread: str = ""  # dialogues that branch from one thread stay in one split
    # What each of two speakers knows, in the order that they speak; None for one not to imitate.
    briefs: tuple[str | None, str | None] = ("", "")


def brief_of(own: Iterable[str], told: Iterable[str] = ()) -> str:
    """From sentences in the first person: the speaker's own, and those that the user has said."""
    parts = {"About you": " ".join(own), "Your friend has told you": " ".join(told)}
    return " ".join(f'{title}: "{text}"' for title, text in parts.items() if text)


class Message(NamedTuple):
    speaker: str
    text: str
    time: float = 0.0  # seconds
    scene: object = None


class Exchange(NamedTuple):
    said: str
    acts: list[tuple[str, str, str]]  # what the user meant by it: an act, a field and a value
    response: str


class Annotations(NamedTuple):
    dialogues: list[list[Exchange]]
    rows: list[dict[str, str]]  # the database
    informable: dict[str, list[str]]  # values that users may ask for


@dataclass(frozen=True)
class Source:
    """A corpus that has been found, and not yet read."""

    name: str  # a known name or an absolute path
    files: list[Path]
    read: Callable[[Counter[str]], Iterable[Dialogue]]  # counts the flaws that it passes over
    kinds: tuple[str, ...] = ()  # what each file was taken for
    private: bool = False
    recitable: bool = True  # whether the hybrid bot may offer its lines as replies
    repeats: bool = False  # on purpose, so its duplicates are kept
    is_lessons: bool = False  # a few pairs to rehearse, with every word of them known
    annotations: Callable[[], Annotations] | None = None  # where it comes with a database
    options: str = ""  # such as ":csv:2", from --data
    weight: float = 1.0
    stamp: str = ""  # of anything besides its files that it depends on

    @property
    def spec(self) -> str:
        """What --data would take."""
        return self.name + self.options

    @property
    def description(self) -> str:
        """For other people's eyes: no folder, and no name of a private chat."""
        if self.private:
            return "PRIVATE_CHAT: a log of messages"
        return _PUBLISHED.get(self.title, f"{Path(self.name).name}: {self.title}")

    @property
    def title(self) -> str:
        return self.kinds[0].rpartition(": ")[2]

    def no_pairs(self) -> UserError:
        return UserError(
            f"{self.name}, read as {self.title}, holds no prompt with a reply: no turn follows "
            "another speaker's within one scene and one hour."
        )


class Pair(NamedTuple):
    """A reply and the turns that led to it, cleaned."""

    turns: tuple[str, ...]
    reply: str
    speaker: str = ""  # of the reply
    source: int = 0  # its place among the sources
    brief: str = ""  # what its speaker knows

    @property
    def prompt(self) -> str:
        return self.turns[-1]


def scored(pairs: Sequence[Pair]) -> Sequence[Pair]:
    """The pairs that figures are taken on, which are the same whatever the tokens and buckets."""
    short = [p for p in pairs if max(len(p.prompt), len(p.reply)) <= MAX_SCORED_CHARACTERS]
    return short or pairs


def conversations(messages: Iterable[Message]) -> Iterator[Dialogue]:
    """Joins one speaker's consecutive messages, and cuts at each long pause and new scene."""
    run: list[Message] = []
    for message in messages:
        if not message.text.strip():
            continue
        if run and (abs(message.time - run[-1].time) > PAUSE or message.scene != run[-1].scene):
            yield _joined(run)
            run = []
        run.append(message)
    if run:
        yield _joined(run)


def _joined(run: list[Message]) -> Dialogue:
    by_speaker = groupby(run, lambda message: message.speaker.casefold())
    groups = (list(group) for _, group in by_speaker)
    return Dialogue([Turn(group[0].speaker, " ".join(m.text for m in group)) for group in groups])
