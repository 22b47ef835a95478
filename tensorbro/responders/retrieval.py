"""Answers with the reply to the most similar prompt in a corpus."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise

from tensorbro.corpora import smalltalk
from tensorbro.corpora.dialogue import Source
from tensorbro.errors import UserError
from tensorbro.files import file_stamp
from tensorbro.responders import Allows, Candidate, Reply
from tensorbro.responders.index import Index, Match, Row, WordVectors, on_scale_of
from tensorbro.responders.safety import subject_of, takes_sides
from tensorbro.settings import Settings
from tensorbro.text.cleaning import MAX_UTTERANCE, readable
from tensorbro.training.runs import Run

NO_ANSWER = "Sorry, I don't have an answer for that."
MATCHES = 12
MAX_HELP_DESK = 10_000  # questions with answers; a longer list is nobody's own writing
OWN_QUESTION, SAME_QUESTION = 0.7, 0.97  # as cosines
OFFER_PAIRS = 200_000  # of a run's own corpora, indexed by single words for the hybrid
SELF_CONTAINED = 4  # words; a shorter line from mid-conversation needs what came before it


def index_of(sources: Sequence[Source], settings: Settings, run: Run | None = None) -> Index:
    """Every pair of the sources, as written. With a run, prompts are sums of its word vectors."""

    def rows_of(source: Source) -> list[Row]:
        pairs: list[tuple[str, str]] = []
        lone, share = 0, settings.INDEX_SIZE // len(sources) or 1
        for dialogue in source.read(Counter()):
            texts = [readable(turn.text) for turn in dialogue.turns[dialogue.context - 1 :]]
            pairs += (p for p in pairwise(texts) if all(p) and len(p[0]) <= MAX_UTTERANCE)
            lone += len(texts) == 2 and not dialogue.turns[0].speaker
            if len(pairs) >= share:
                break
        is_desk = len(pairs) / 2 <= lone <= MAX_HELP_DESK and not source.private
        return [(*pair, is_desk) for pair in pairs[:share]]

    def pairs() -> list[Row]:
        if found := list(chain.from_iterable(map(rows_of, sources))):
            return found
        raise sources[0].no_pairs()

    def vectors() -> WordVectors:
        assert run
        weights, tokens = run.arrays(), run.vocabulary().tokens
        table = weights.get("embedding", weights.get("encoder_embedding"))
        return dict(zip(tokens, table, strict=True))  # type: ignore[arg-type]

    stamps = [[s.spec, s.stamp, *map(file_stamp, s.files)] for s in sources]
    key = [
        stamps,
        settings.INDEX_SIZE,
        run and [run.record.data, run.record.progress.step, run.record.progress.seconds],
    ]
    folder = settings.processed_folder / "index"
    return Index.cached(folder, key, pairs, settings.NGRAMS, vectors if run else None)


def small_talk_index(settings: Settings) -> Index:
    """The bot's side of smalltalk, where the prompt makes sense on its own."""
    source = smalltalk.source()

    def pairs() -> Iterator[Row]:
        for dialogue in source.read(Counter()):
            for index, (prompt, reply) in enumerate(pairwise(t.text for t in dialogue.turns)):
                if index == 0 or (index % 2 == 0 and len(prompt.split()) >= SELF_CONTAINED):
                    yield prompt, reply, False

    key = ["small talk", *map(file_stamp, source.files)]
    return Index.cached(settings.processed_folder / "index", key, pairs, settings.NGRAMS)


def corpus_index(sources: Sequence[Source], settings: Settings) -> Index | None:
    """Of the corpora whose lines the hybrid may offer as replies."""
    settings = settings.but(NGRAMS=1, INDEX_SIZE=min(settings.INDEX_SIZE, OFFER_PAIRS))
    sources = [source for source in sources if source.recitable and not source.private]
    with suppress(UserError):
        return index_of(sources, settings) if sources else None
    return None


@dataclass
class Retriever:
    index: Index
    similarity: str
    least: float  # as a cosine, the similarity below which it declines
    allows: Allows
    allows_own: Allows  # of a help desk's answers

    def matches(self, turns: Sequence[str]) -> list[Match]:
        found = self.index.search(readable(turns[-1][-MAX_UTTERANCE:]), self.similarity, MATCHES)
        least = on_scale_of(self.similarity, self.least)
        close = (match for match in found if match.similarity >= least)
        return [m for m in close if (self.allows_own if m.is_own else self.allows)(m.reply)]

    def own_answer(self, line: str) -> Reply | None:
        """For a guarded line, which must be a help desk's own question, or much like a guarded one.

        A mere word can turn a question round, so a yes or a no takes the very same question.
        """
        matches = [match for match in self.matches([line]) if match.is_own][:1]
        for match in matches:
            least = OWN_QUESTION if subject_of(match.prompt) != subject_of(line) else self.least
            least = SAME_QUESTION if takes_sides(match.reply.partition(". ")[0][:20]) else least
            if match.similarity >= on_scale_of(self.similarity, least):
                return recited(match, matches)
        return None

    def respond(self, turns: Sequence[str]) -> Reply:
        """Of replies that match equally well, one that it has not just given."""
        matches, said = self.matches(turns), turns[-2::-2][:MATCHES]
        if not matches:
            return Reply(NO_ANSWER, "retrieval", 0.0, "no stored prompt is close")
        return recited(max(matches, key=lambda m: (m.similarity, m.reply not in said)), matches)


def recited(best: Match, matches: Sequence[Match]) -> Reply:
    others = [best, *(match for match in matches if match is not best)]
    candidates = tuple(
        Candidate(match.reply, "retrieval", match.similarity) for match in others[:5]
    )
    return Reply(
        best.reply, "retrieval", best.similarity, f'the reply to "{best.prompt}"', candidates
    )
