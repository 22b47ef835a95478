"""Dialogues with a database as beliefs and responses, and as pairs to train the network on."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from tensorbro.corpora.dialogue import Dialogue, Source, Turn
from tensorbro.corpora.dialogue import Exchange as Annotated
from tensorbro.errors import UserError
from tensorbro.tasks import spans
from tensorbro.tasks.database import Database, label, normal
from tensorbro.tasks.spans import ANY, BELIEF, Belief

VARIANTS = 6  # of each training dialogue, with other values, for the first stage to learn copying
OPEN_FIELD = 8  # values; a field with more may get ones that nobody has seen


class Exchange(NamedTuple):
    said: str
    belief: Belief
    response: str


@dataclass
class Task:
    database: Database
    dialogues: list[list[Exchange]]

    def split(self, name: str) -> list[list[Exchange]]:
        """In file order, three fifths, a fifth and a fifth."""
        first, second = (len(self.dialogues) * fifths // 5 for fifths in (3, 4))
        spans = {"train": slice(first), "valid": slice(first, second), "test": slice(second, None)}
        return self.dialogues[spans[name]]

    @classmethod
    def of(cls, source: Source) -> "Task":
        if not source.annotations:
            raise UserError(f"{source.name} holds no dialogues with a database.")
        talks, rows, listed = source.annotations()
        if len(talks) < 5:
            raise UserError(f"{source.name} has {len(talks)} dialogues, and it takes at least 5.")
        informable = {label(field): list(values) for field, values in listed.items()}
        rows = [{label(field): value for field, value in row.items()} for row in rows]
        task = cls(Database(rows, informable, ["name"]), [[*map(_believed, t)] for t in talks])
        requestable = task.database.requestable
        for belief in (turn.belief for talk in task.split("train") for turn in talk):
            for field, value in belief.constraints.items():
                if value not in informable.setdefault(field, []):
                    informable[field].append(value)
            requestable += [field for field in belief.requested if field not in requestable]
        return task


def _believed(turn: Annotated) -> Exchange:
    informed = {label(f): normal(v) for act, f, v in turn.acts if act == "inform" and f != "slot"}
    requested = {label(v) for act, f, v in turn.acts if act == "request" and f == "slot"}
    wanted = {field: value for field, value in informed.items() if value != "none"}
    return Exchange(turn.said, Belief(wanted, tuple(sorted(requested))), turn.response)


def training_pairs(task: Task) -> Iterator[Dialogue]:
    """The test split is left out: only --mode eval reads it."""
    database, chance = task.database, random.Random(0)
    said = (turn.said for dialogue in task.split("train") for turn in dialogue)
    counts = Counter(word for text in said for word in spans.words_of(database.respelled(text)))
    values = {word for value in database.values for word in value.split()}

    def first_stage(dialogue: list[Exchange], tags: Database) -> Iterator[tuple[str, str, str]]:
        before, response = Belief({}), ""
        for turn in dialogue:
            if tags is not database:
                before = _overruled(before, turn.belief, database, chance)
            prompt = spans.belief_prompt(before, response, turn.said, tags)
            heard = set(
                spans.words_of(
                    f"{tags.respelled(turn.said)} {' '.join(before.constraints.values())}"
                )
            )
            rare = {word for word in heard - values if counts[word] < 2}
            swaps = spans.stand_ins(prompt, rare)
            yield spans.replaced(prompt, swaps), BELIEF, spans.replaced(turn.belief.span(), swaps)
            before, response = turn.belief, database.delexicalised(turn.response)

    def second_stage(dialogue: list[Exchange]) -> Iterator[tuple[str, str, str]]:
        before = ""
        for turn in dialogue:
            response = database.delexicalised(database.respelled(turn.response))
            if not database.gives_away(spans.words_of(response)):
                voice = spans.matches_voice(len(database.search(turn.belief.constraints)))
                yield (
                    spans.response_prompt(turn.belief, before, turn.said, database),
                    voice,
                    response,
                )
            before = response

    for split in ("train", "valid"):
        for dialogue in task.split(split):
            pairs = [*first_stage(dialogue, database), *second_stage(dialogue)]
            for _ in range(VARIANTS if split == "train" else 0):
                pairs += first_stage(*_variant(dialogue, database, chance))
            for prompt, voice, reply in pairs:
                yield Dialogue([Turn("", prompt), Turn(voice, reply)], split)


def _overruled(before: Belief, after: Belief, database: Database, chance: random.Random) -> Belief:
    """Gives a field an earlier value for this turn to change, as few real dialogues do."""
    new = [
        field
        for field in after.wanted
        if field not in before.wanted and database.informable.get(field)
    ]
    earlier = {
        f: normal(chance.choice(database.informable[f])) for f in new if chance.random() < 0.25
    }
    return Belief(before.wanted | earlier)


def _variant(
    dialogue: list[Exchange], database: Database, chance: random.Random
) -> tuple[list[Exchange], Database]:
    """The same dialogue about other values, some made up, and a database that may know those."""
    said = " | ".join(database.respelled(turn.said) for turn in dialogue)
    spoken = {found[1] for found in database.value_pattern.finditer(said)}
    swaps: dict[str, str] = {}
    informable = dict(database.informable)
    for value in sorted(spoken):
        field = database.values[value]
        others = [one for one in informable[field] if normal(one) not in swaps.values()]
        swaps[value] = normal(chance.choice(others or [value]))
        if len(informable[field]) > OPEN_FIELD and chance.random() < 0.35:
            made_up = (
                "".join(chance.choices("bcdfgklmnpqrstvz", k=7))
                for _ in range(chance.choice([1, 1, 2]))
            )
            swaps[value] = " ".join(made_up)
            if chance.random() < 0.5:
                informable[field] = [*informable[field], swaps[value]]

    def swapped(turn: Exchange) -> Exchange:
        text = database.value_pattern.sub(
            lambda m: swaps.get(m[1], m[1]), database.respelled(turn.said)
        )
        wanted = {
            field: swaps.get(value, value)
            for field, value in turn.belief.wanted.items()
            if value != ANY
        }
        return turn._replace(
            said=text, belief=turn.belief._replace(wanted=turn.belief.wanted | wanted)
        )

    return [*map(swapped, dialogue)], replace(database, informable=informable)
