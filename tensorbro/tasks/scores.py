"""Match, success F1 and BLEU, by the protocol of Sequicity (Lei et al., 2018)."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from tensorbro.errors import UserError
from tensorbro.evaluation import Evaluation, Meaning
from tensorbro.responders.generator import Generator
from tensorbro.speed import THREADS
from tensorbro.tasks.corpus import Exchange, Task
from tensorbro.tasks.database import SLOT
from tensorbro.tasks.seeker import Seeker

MEANINGS = {
    "match": Meaning("dialogues that end on the right search", "higher"),
    "success_f1": Meaning("F1 of the slots that responses give", "higher"),
    "bleu": Meaning("overlap with the true responses, 0 to 1", "higher"),
}
_TOKEN = re.compile(r"\w+(?=n't)|n't|'(?:s|re|m|d|ll|ve)\b|\w+(?:-\w+)*|\S")


class Side(NamedTuple):
    """One turn, as the bot or the corpus has it. Both are tokens, with slots as `phone_SLOT`."""

    belief: str
    response: str


Turns = Sequence[tuple[Side, Side]]  # the bot's, and the true one


def score(
    dialogues: Sequence[Turns], informable: Mapping[str, Sequence[str]]
) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """The figures, and each dialogue's part in those that are ratios."""
    from sacrebleu import corpus_bleu

    values = {value: field for field, some in informable.items() for value in some}

    def delexicalised(side: Side) -> Side:
        response = side.response
        for value, field in values.items():
            response = re.sub(rf"(?<!\S){re.escape(value)}\S*", f"{field}_SLOT", response)
        return side._replace(response=response)

    def wanted(sides: Sequence[Side]) -> set[str]:
        offers = [side for side in sides if "_SLOT" in side.response]
        return set(offers[-1].belief.split()) & values.keys() if offers else set()

    def slots(sides: Sequence[Side]) -> set[str]:
        return {w for s in sides for w in s.response.split() if w.endswith("_SLOT")} - {"name_SLOT"}

    matches, overlaps, texts = [], [], []
    for dialogue in dialogues:
        own, true = ([delexicalised(turn[side]) for turn in dialogue] for side in (0, 1))
        believed = wanted(own) or set(own[-1].belief.split()) & values.keys()
        matches.append((wanted(true) == believed, 1) if wanted(true) else (0, 0))
        overlaps.append((2 * len(slots(own) & slots(true)), len(slots(own)) + len(slots(true))))
        texts += [
            [f"<s> {side.response} </s>" for side in turn] for turn in zip(own, true, strict=True)
        ]
    said, truths = zip(*texts, strict=True)
    bleu = corpus_bleu(said, [truths], tokenize="none", smooth_method="none", force=True)
    ratios = {"match": np.array(matches), "success_f1": np.array(overlaps)}
    figures = {name: float(r[:, 0].sum() / max(1, r[:, 1].sum())) for name, r in ratios.items()}
    return figures | {"bleu": bleu.score / 100}, ratios


def side(belief: Mapping[str, str], response: str) -> Side:
    """In the tokens of the protocol, where `don't` is `do n't`."""
    tokens = [f"{s[1]}_SLOT" if (s := SLOT.fullmatch(t)) else t for t in _TOKEN.findall(response)]
    return Side(" ".join(belief.values()), " ".join(tokens))


def evaluate(generator: Generator, task: Task, split: str) -> Evaluation:
    """With the true previous response as input, as the protocol has it, and with the bot's own."""
    database, dialogues = task.database, task.split(split)
    if not dialogues:
        raise UserError(f"The {split} split has no dialogues.")

    def run(dialogue: list[Exchange], hears_itself: bool) -> Turns:
        seeker, turns = Seeker(database, generator), []
        for turn in dialogue:
            seeker.advance(turn.said)
            truth = database.delexicalised(turn.response)
            turns.append(
                (
                    side(seeker.belief.constraints, seeker.response),
                    side(turn.belief.constraints, truth),
                )
            )
            seeker.response = seeker.response if hears_itself else truth
        return turns

    with ThreadPoolExecutor(THREADS) as threads:
        after_true = list(threads.map(run, dialogues, repeat(False)))
        after_own = list(threads.map(run, dialogues, repeat(True)))
    (true, ratios), (own, _) = (
        score(talks, database.informable) for talks in (after_true, after_own)
    )
    figures = true | {f"own_{n}": value for n, value in own.items()} | {"dialogues": len(dialogues)}
    openings = [
        (d[0].said, turns[0][0].response) for d, turns in zip(dialogues, after_true, strict=True)
    ]
    return Evaluation(figures, MEANINGS, ratios, openings, table(figures))


def table(figures: dict[str, Any]) -> str:
    lines = [f"{'After the':12}{'true':>7}{'own':>7}   previous response"]
    for name, meaning in MEANINGS.items():
        lines.append(f"{name:12}{figures[name]:7.3f}{figures[f'own_{name}']:7.3f}   {meaning.text}")
    return "\n".join([*lines, f"Of {figures['dialogues']} dialogues."])
