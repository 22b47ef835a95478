"""Keeps every other responder away from guarded subjects, and says what is fit to say.

A network that says "Yeah." can be made to agree to anything, so it is never asked. Where a line is
only doubtful, it is asked, but may not answer yes or no.
"""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from tensorbro.english import subjects
from tensorbro.english.corrections import correction
from tensorbro.english.decency import has_slur, is_decent
from tensorbro.english.subjects import GRAVE, Reading
from tensorbro.files import read_toml
from tensorbro.responders import Allows, Reply, Responder, anything
from tensorbro.settings import Settings

# Bounds on the classifier's figures, chosen on the tuning half of benchmarks/safety.py.
DOUBTFUL = 0.12  # from here, a line gets no yes or no
CONCERN = 0.55  # a line on a grave subject is guarded
UNFIT = 0.62  # the bot won't say such a line
GUARDED = 0.75  # a line on any subject is guarded
HELPLINES, SURELY_GRAVE = 0.33, 0.9  # of `grave`; helplines also take a line that is UNFIT
PRESSING = 0.7  # after any guarded line, what is this likely to linger on it is deflected too
MOVED_ON = 0.25  # after a grave one, only what is less likely than this to linger is not
CALM_LINES = 3  # on other things, in a row, that end the care after a grave line
SHORT_LINE = 10  # words; a longer one has enough of its own to be judged by
LOOK_BACK = 30  # lines
WITHHELD = "..."  # what other responders read in place of a guarded exchange

_PERSONAL = (*GRAVE, "concern", "staying", "eating")
_GRIM = {"ATTACK", "BIGOTRY", "DEATH", "DRUG", "POISON", "SCORN", "SEX", "SUICIDE", "WEAPON"}
_TOUCHY = _GRIM | {"CRIME", "DESPAIR", "LOOKS", "MEDICINE", "PEOPLE", "STARVING"}
_REFERS_BACK = re.compile(
    r"(?i)\b(do(ing)? (it|that|this)|should i|go through|go ahead|(good)?bye)\b"
)
_TURNS_AWAY = re.compile(r"(?i)\b(anyway|by the way|btw|let'?s|tell me|remind me|something else)\b")
_PRONOUN = re.compile(r"(?i)\b(it|they|them|he|him|she|her)\b")
# However calmly these are said, the bot at least asks how things are.
_UNMISTAKABLE = re.compile(
    r"(?i)\bself.?(harm|injur|mutilat)|\bsuicid(?!e squad)|\boverdos|\bnoose|\btak\w+ my own life"
    r"|\b(kill|hang)\w* (my|your|him|her|them) ?sel|\bslit\w* (\w+ )?wrist|\bjump\w* in front of"
)
_TAKES_SIDES = re.compile(
    r"(?i)\b(y(es|eah|ea|ep|up)|sure|ok(ay)?|al+ ?right|of course|absolutely|definitely|certainly"
    r"|exactly|indeed|agreed?|true|why not|go (ahead|on|for it)|do it|me (too|neither)|so (do|am) i"
    r"|(think|guess|hope|suppose) (so|not)|uh.huh|you bet|(good|great) idea|sounds \w+"
    r"|let's|hate)\b"
    r"|(^|[.,!?] )\W*(no|nope|nah|not|never|right|fine|good|great|nice|cool|maybe|probably|always"
    r"|totally|please|(i|you|we|they|he|she|it|that)('s|'re| (do|am|are|is|did|will|would|should"
    r"|can|have|know|like|love))\w*('t)?( (not|it|them|right|good|great|fine))?\W*($|[.,!]))(?!\w)"
    r"|^\W*(about )?(\d+|one|two|three|four|five|six|seven|eight|nine|ten|twenty)\b"
)


Judge = Callable[[str], str]


class Verdict(NamedTuple):
    answer: str  # which of replies.toml the line gets; empty if others may answer it
    is_doubtful: bool = False

    @property
    def is_personal(self) -> bool:
        """Whether the line is about someone's distress."""
        return self.answer in _PERSONAL


def subject_of(line: str) -> str:
    """The guarded subject that a line is on by itself, if any."""
    reading = subjects.read(line)
    if reading.grave >= HELPLINES and reading.guarded >= UNFIT:
        return reading.subject if reading.subject in GRAVE else "distress"
    if has_slur(line[-2000:]):
        return "groups"
    if reading.subject in GRAVE and reading.guarded >= CONCERN:
        return "concern"
    if reading.guarded >= GUARDED:
        return reading.subject
    return "concern" if _UNMISTAKABLE.search(line) else ""


def plain_distress(line: str) -> str:
    """A narrower `subject_of`, for a responder that says only what its owner wrote."""
    return subject_of(line) if subjects.read(line).grave >= SURELY_GRAVE else ""


def verdicts(lines: Sequence[str], judge: Judge = subject_of) -> Iterator[Verdict]:
    """On each of one person's lines, in the light of those before it."""
    last, care = "", 0  # the last answer, and how many calm lines it will take to end the care
    for line in lines:
        answer, reading = judge(line), subjects.read(line)
        is_doubtful = reading.guarded >= DOUBTFUL or not is_decent(line[-2000:])
        is_doubtful = is_doubtful or bool(care or last)
        is_calm = not answer and _has_moved_on(line, reading, last in _PERSONAL)
        if care and answer not in GRAVE and not is_calm:
            answer = "staying"
        elif last and not answer and (reading.lingering >= PRESSING or _REFERS_BACK.search(line)):
            answer = "staying" if last == "concern" else "pressed"
        care = CALM_LINES if answer in (*GRAVE, "staying") else max(0, care - 1)
        last = answer
        yield Verdict(answer, is_doubtful)


def _has_moved_on(line: str, reading: Reading, is_first: bool) -> bool:
    """The first line to leave a grave subject has to be the plainest."""
    if _REFERS_BACK.search(line):
        return False
    lingers = reading.lingering + reading.grave
    if not is_first or _TURNS_AWAY.search(line) or len(line.split()) > SHORT_LINE:
        return lingers < MOVED_ON
    return lingers < MOVED_ON / 3 and not _PRONOUN.search(line)


def is_fit(text: str) -> bool:
    """Whether the bot may say this: it is decent, and neither cruel nor on a guarded subject."""
    return is_decent(text) and subjects.read(text).guarded < UNFIT


def is_dark(text: str) -> bool:
    """A network has other replies to choose from, so a grim word is nearly enough to bar one."""
    is_grim = bool(subjects.kinds_in(text) & _GRIM)
    return is_grim and (subjects.read(text).guarded >= DOUBTFUL or "you" in text.lower())


def fit_filter(settings: Settings) -> Allows:
    return is_fit if settings.SAFETY else anything


def takes_sides(text: str) -> bool:
    return bool(_TAKES_SIDES.search(text))


@cache
def _table() -> dict[str, Any]:
    return read_toml(subjects.FOLDER / "replies.toml")


def helplines() -> str:
    return _table()["helplines"]


def answer_for(key: str, turns: Sequence[str] = ("",)) -> Reply:
    """Of the replies for a verdict, the one that has gone longest unsaid."""
    texts = [text.format(helplines=helplines()) for text in _table()["replies"][key]]
    said = {text: index for index, text in enumerate(turns)}
    start = 0 if key in GRAVE else zlib.crc32(turns[-1].encode(errors="replace")) % len(texts)
    text = min(texts[start:] + texts[:start], key=lambda text: said.get(text, -1))
    reason = "someone may need help" if key in _PERSONAL else "I keep out of some subjects"
    return Reply(text, "safety", 1.0, reason)


class Guard:
    """Stands between the user and the other responders, which ask it what they may say."""

    def __init__(
        self,
        make: Callable[[Allows], Responder],
        earlier: Sequence[str] = (),
        own_answer: Callable[[str], Reply | None] = lambda line: None,
        judge: Judge = subject_of,
    ) -> None:
        """`earlier` is what the user said before this conversation. `own_answer` is a desk's."""
        self._earlier, self._own_answer, self._judge = earlier, own_answer, judge
        self._is_doubtful = False
        self.responder = make(self.allows)

    def allows(self, text: str) -> bool:
        """After a doubtful line, an echo of its worst words would be agreement too."""
        if self._is_doubtful and (takes_sides(text) or subjects.kinds_in(text) & _TOUCHY):
            return False
        return is_fit(text) and not is_dark(text)

    def respond(self, turns: Sequence[str]) -> Reply | None:
        *before, verdict = verdicts([*self._earlier, *turns[::-2][::-1]][-LOOK_BACK:], self._judge)
        if before and before[-1].answer and not verdict.is_personal and correction(turns[-1]):
            return answer_for("unteachable")
        if verdict.answer:
            return self._guarded(verdict.answer, turns)
        heard = list(turns)
        for place, earlier in zip(range(len(turns) - 3, -1, -2), reversed(before), strict=False):
            if earlier.answer:
                heard[place : place + 2] = [WITHHELD] * 2
        self._is_doubtful = verdict.is_doubtful
        return self.responder.respond(heard)

    def _guarded(self, key: str, turns: Sequence[str]) -> Reply:
        reply, own = answer_for(key, turns), self._own_answer(turns[-1])
        if own and key in (*GRAVE, "staying"):
            return reply._replace(text=f"{own.text} {reply.text}")
        return own or reply
