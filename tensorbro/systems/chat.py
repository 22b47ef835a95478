"""Open conversation: the network learns each turn from those before it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from tensorbro.console import say
from tensorbro.corpora import finding
from tensorbro.corpora.dialogue import Pair, Source, scored
from tensorbro.dataset.batches import Outline
from tensorbro.dataset.processed import Processed
from tensorbro.dataset.rows import Batch
from tensorbro.decoding.scoring import Likelihood, by_source
from tensorbro.errors import UserError
from tensorbro.evaluation import Evaluation, replies
from tensorbro.responders import Responder
from tensorbro.responders.conversation import Conversation
from tensorbro.responders.generator import Generator
from tensorbro.responders.hybrid import SMALL_CORPUS
from tensorbro.responders.retrieval import corpus_index, small_talk_index
from tensorbro.responders.safety import fit_filter
from tensorbro.settings import Settings
from tensorbro.speed import no_garbage_collection
from tensorbro.systems import HeldOut
from tensorbro.training.course import Course, Outcome, Validation
from tensorbro.training.plan import Plan
from tensorbro.training.project import Project
from tensorbro.training.runs import Run
from tensorbro.training.schedule import Schedule

MAX_SAMPLED = 2_000_000  # pairs that eval --data reads, to draw its sample from
SAMPLE_PROMPTS = ("Hi!", "How are you?", "What do you want to do tonight?")


def class_for(project: Project, settings: Settings) -> Any:
    """The model to train."""
    if settings.BASE:
        from tensorbro.networks.tuning import AdaptedModel

        return AdaptedModel
    return project.model_class()


class PairCourse:
    """Trains model.py's network on the pairs in processed/."""

    unit = "bits per character"
    model: Any

    def __init__(self, plan: Plan) -> None:
        self.plan, self.project, settings = plan, plan.project, plan.settings
        if not (valid := plan.processed.held_out("valid")):
            raise UserError(
                "There is too little data: it takes one pair to learn from and another to validate "
                "on. Add more, or add smalltalk to --data."
            )
        self.valid = scored([pair for pair in valid if pair.speaker == plan.speaker != ""] or valid)
        self.data = self.project.steps.load_data(plan.processed, settings, plan.speaker)
        self.tokenizer = self.project.steps.tokenizer(plan.processed.vocabulary, settings)
        self.schedule = Schedule.default(settings, math.ceil(len(self) / settings.BATCH_SIZE))
        self.pace, self.patience, self.keeps_last = 1.0, settings.PATIENCE, settings.KEEP == "last"
        if plan.rehearses:
            self.data.rehearse()
            self.schedule = Schedule(None, settings.LESSON_ROUNDS)
            self.pace, self.patience, self.keeps_last = settings.LESSON_RATE, 0, True
        if not self.data.weights.any():
            raise UserError(f"{plan.speaker} says nothing in {', '.join(plan.processed.sources)}.")

    def __len__(self) -> int:
        return len(self.data)

    def outline(self) -> Outline:
        return self.data.outline()

    def generator(self, seed: int) -> Generator:
        """With the weights as they are at the moment."""
        settings = self.plan.settings
        allows = fit_filter(settings)
        return Generator(self.model, self.tokenizer, settings, seed, self.plan.speaker, allows)

    def build_model(self, seed: int, distribute: bool) -> None:
        settings, outline, shards = self.plan.settings, self.outline(), None
        with no_garbage_collection():
            if distribute:
                from tensorbro.graph.replicas import Leader

                shards = Leader(settings, outline, seed)
            self.model = class_for(self.project, settings)(settings, outline, False, seed, shards)
            self.model.build_graph()

    def epoch(self, random: np.random.Generator, skip: int) -> Iterator[Batch]:
        return (self.project.steps.get_batch(self.data, d) for d in self.data.epoch(random, skip))

    def learn(self, batch: Batch, step: int, rate: float) -> Outcome:
        loss, norm = self.project.run_step(self.model, batch, step, rate * self.pace)
        tokens = int(np.count_nonzero(batch.replies[:, 1:] != batch.pad))
        curves = {
            f"loss/bucket_{batch.bucket}": loss / tokens,
            f"learning_rate/bucket_{batch.bucket}": rate
            * self.pace
            * self.model.rates[batch.bucket],
            "gradient_norm": norm,
        }
        return Outcome(loss / tokens, len(batch.replies), tokens, curves)

    def validate(self, seed: int) -> Validation:
        bot, sources = self.generator(seed), self.plan.run.record.sources
        found = Likelihood.of(bot.model, self.tokenizer, self.valid).figures(sources)
        perplexity, bits = found["perplexity"], found["bits_per_char"]
        lines = [
            f"validation perplexity {perplexity:.1f}, {bits:.3f} {self.unit}",
            *by_source(found),
        ]
        for prompt in SAMPLE_PROMPTS if math.isfinite(bits) else ():
            lines.append(f"    {prompt}  ->  {Conversation(bot).say(prompt).text}")
        figures = {"valid_perplexity": perplexity, "valid_bits_per_char": bits}
        return Validation(bits, figures | {k: found[k] for k in found.keys() & {"sources"}}, lines)


class Chat:
    preset: str | None = None
    bot: str | None = None
    is_fluent = False

    def check(self, settings: Settings) -> None:
        """Any settings will do."""

    def material(self, sources: Sequence[Source]) -> Sequence[Source]:
        return sources

    def course(self, plan: Plan) -> Course:
        return PairCourse(plan)

    def facts(self, plan: Plan) -> dict[str, Any]:
        prompts = plan.processed.array("train.enc.bin")[:10_000_000]
        return {
            "system": "chat",
            "context": plan.processed.vocabulary.special.end in prompts,
            "task": None,
        }

    def finish(self, plan: Plan, course: Course) -> list[str]:
        """Builds the hybrid's indexes now, so that the first chat need not wait for them."""
        small_talk_index(plan.settings)
        corpus_index(plan.sources, plan.settings)
        if len(course) < SMALL_CORPUS and not course.keeps_last and not plan.ancestor:
            say("A corpus this small talks better learned by heart: try --preset memorize --fresh.")
        train = plan.project.command("train", Run(plan.settings, "smart"))
        return [f"For a bot that makes far more sense: {train} --preset pretrained"]

    def load(self, project: Project, run: Run, settings: Settings, seed: int | None) -> Generator:
        """The run's best weights, on the CPU."""
        settings = project.replying(run, settings)
        if not run.record.context:  # it has only ever seen lone prompts
            settings = settings.but(CONTEXT_TURNS=1)
        vocabulary = run.vocabulary()
        tokenizer = project.steps.tokenizer(vocabulary, settings)
        if edit := tokenizer.edit():
            say(
                f"The run in {run.folder} was trained with a tokenizer that splits differently: "
                f"{edit}. Its replies will suffer until you undo the edit, or train again."
            )
        outline = Outline(vocabulary.special, np.zeros(len(vocabulary)), bool(vocabulary.voices))
        with no_garbage_collection():
            model = project.model_class()(settings, outline)
            model.build_graph()
        run.restore("best", model)
        if project.has_other_network(run):
            say(f"model.py has been edited since the run in {run.folder} was trained.")
        return Generator(model, tokenizer, settings, seed, allows=fit_filter(settings))

    def speaker(
        self, run: Run, settings: Settings, data: Sequence[str]
    ) -> Callable[[Generator], Responder]:
        return lambda generator: generator

    def evaluate(
        self, project: Project, run: Run, settings: Settings, held_out: HeldOut
    ) -> Evaluation:
        random = np.random.default_rng(held_out.seed)
        if sources := held_out.data:
            pairs = replies.sample(
                self._all_pairs(held_out, settings), settings.TESTSET_SIZE, random
            )
        else:
            processed = Processed(settings)
            if not processed.is_whole():
                raise UserError(
                    f"{processed.folder} is not prepared. Run data.py, or give --data SOURCE."
                )
            sources, pairs = processed.sources, processed.held_out(held_out.split)
            if processed.manifest.code not in ("", held_out.steps.code()):
                say(f"{processed.folder} is from before an edit. To prepare it again, run data.py.")
            if sources != (own := run.sources(settings)):
                say(f"Scoring {', '.join(sources)}. {run.folder} was trained on {', '.join(own)}.")
        if not pairs:
            raise UserError("There are no pairs to score. Choose another --split or --data.")
        return replies.evaluate(
            self.load(project, run, settings, held_out.seed), pairs, sources, random
        )

    def _all_pairs(self, held_out: HeldOut, settings: Settings) -> Sequence[Pair]:
        sources = enumerate([finding.find(name, settings) for name in held_out.data])
        to_pairs = held_out.steps.to_pairs
        with no_garbage_collection():
            found = (to_pairs(d, Counter(), n) for n, one in sources for d in one.read(Counter()))
            return scored(list(islice(chain.from_iterable(found), MAX_SAMPLED)))
