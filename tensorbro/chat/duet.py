"""Two bots talk to each other."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence

from tensorbro.corpora import smalltalk
from tensorbro.responders import Responder
from tensorbro.responders.conversation import STALLS
from tensorbro.responders.manners import gist
from tensorbro.responders.retrieval import NO_ANSWER
from tensorbro.text.cleaning import clean, one_line
from tensorbro.text.words import plain, split_words

TURNS = 12
OPENING = "Hi! What did you do today?"
MAX_WORDS = 60  # two bots that echo each other can make a line grow without end


def duet(
    sides: Sequence[Responder], opening: str | None, turns: int | None, seed: int | None
) -> Iterator[tuple[int, str]]:
    """Who speaks and what they say, for each turn. The first side says the opening.

    A bot that would repeat anything said so far changes the subject instead.
    """
    topics = [dialogue.turns[0].text for dialogue in smalltalk.source().read(Counter())]
    topics = [topic for topic in dict.fromkeys(topics) if len(topic.split()) > 3]
    random.Random(seed).shuffle(topics)
    stale = {_key(text) for text in (*STALLS, NO_ANSWER)}
    lines = [one_line(opening or "") or OPENING]
    yield 0, lines[0]
    for turn in range(1, turns or TURNS):
        stale.add(_key(lines[-1]))
        reply = sides[turn % 2].respond(lines)
        line = reply.text if reply else NO_ANSWER
        if _key(line) in stale or len(line.split()) > MAX_WORDS:
            line = next((t for t in topics if _key(t) not in stale), topics[turn % len(topics)])
        lines.append(line)
        yield turn % 2, line


def _key(text: str) -> tuple[str, ...]:
    return gist([*map(plain, split_words(clean(text)))])
