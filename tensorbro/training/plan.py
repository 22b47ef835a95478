"""What `--mode train` does with the run that it finds: start, resume, fine-tune or refuse."""

import shlex
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensorbro.console import counted, say
from tensorbro.corpora import labels
from tensorbro.corpora.dialogue import Source
from tensorbro.dataset.preparing import Preparation
from tensorbro.dataset.processed import Processed
from tensorbro.dataset.sources import choose_sources
from tensorbro.errors import UserError
from tensorbro.settings import BUDGET, PLACES, PRETRAINED, Choices, Settings, differences
from tensorbro.text.vocabulary import Vocabulary
from tensorbro.text.voices import nearest_voices, pick_voice
from tensorbro.training.course import Trainable
from tensorbro.training.project import Project
from tensorbro.training.runs import DEFAULT, FORMAT, Record, Run
from tensorbro.training.schedule import Progress, Schedule

FREE_WHEN_FINE_TUNING = {"OPTIMIZER", "AVERAGE"}  # no weight depends on them


class Plan:
    """Its steps are taken in the order that they stand in."""

    settings: Settings
    processed: Processed
    speaker: str  # the one voice to train, if any
    _vocabulary: Vocabulary | None = None  # the ancestor's

    def __init__(self, arguments: Namespace, run: Run, places: Settings, project: Project) -> None:
        """Of `places`, only the folders are read."""
        self.arguments, self.project, self.run = arguments, project, run
        self.sources = choose_sources(arguments.data, places) if arguments.data else []
        self.resumes = not arguments.fresh and self.run.read()
        self.parent = self._parent(places)  # set only where fine-tuning begins now
        self.resumes = self.resumes and not self.parent
        # A fine-tuned run's settings and vocabulary are its parent's, and from then on its own.
        is_tuned = self.resumes and (run.record.parent or run.record.settings.get("BASE"))
        self.ancestor = self.parent or (run if is_tuned else None)
        stored = self.ancestor.record.settings if self.ancestor else {}
        self.base = stored.get("BASE") or places.BASE
        default = stored.get("DEFAULT_DATA", places.DEFAULT_DATA)
        self.sources = self.sources or choose_sources([], places.but(DEFAULT_DATA=default))
        self.rehearses = bool(self.ancestor) and self.sources[0].is_lessons
        # Lessons alone would make the network forget the rest, so its own corpora go with them.
        self._replays = self.rehearses and len(self.sources) == 1
        if self.parent and self._replays:
            self.sources = choose_sources([*arguments.data, *self.parent.sources(places)], places)

    def _parent(self, places: Settings) -> Run | None:
        run, name = self.run, self.arguments.parent
        has_lessons = bool(self.arguments.data) and self.sources[0].is_lessons
        if not name and not has_lessons:
            return None
        parent = Run.named_or_at(places, name or (run.name if self.resumes else None) or DEFAULT)
        if not parent.read():
            if not name and len(self.sources) > 1:
                return None  # lessons are then one source among others
            others = ", ".join(parent.others()) or "none"
            raise UserError(f"There is no model in {parent.folder} to fine-tune. Runs: {others}.")
        if parent.folder.resolve() == run.folder.resolve():
            if has_lessons or self.arguments.fresh:
                return parent
            raise UserError("--from fine-tunes a copy. Give the copy a name with --run NAME.")
        own = labels.located(run.record.parent or "", places) if self.resumes else None
        if self.resumes and own != str(parent.folder.resolve()):
            raise self._mismatch(f"was not fine-tuned from {name}")
        return None if self.resumes and not has_lessons else parent

    def settle(self, choices: Choices, preset: str | None) -> None:
        """Resolves the settings, and refuses those that the run cannot take."""
        left_out = PLACES | BUDGET | {"SAFETY"}
        if self.parent and not self._replays:
            left_out.add("SPEAKER")
        stored = self.ancestor.record.settings if self.ancestor else {}
        inherited = {name: value for name, value in stored.items() if name not in left_out}
        if stored.get("BASE"):
            inherited |= {n: v for n, v in self.project.presets[PRETRAINED].items() if n in BUDGET}
        self.settings = choices.resolve(preset, inherited)
        choices.announce(preset)
        self._take_vocabulary()
        shapes = ["TOKENS", *sorted(set(self.project.network_settings) - FREE_WHEN_FINE_TUNING)]
        if self.parent and (changed := differences(stored, self.settings.values, shapes)):
            raise UserError(f"The run in {self.parent.folder} has {changed}. A copy must too.")
        self._check(self.settings.values, self.project.fixed)

    def _take_vocabulary(self) -> None:
        """A pretrained run also keeps its base, wherever that is now."""
        ancestor = self.ancestor
        if ancestor and ancestor.record.settings.get("BASE"):
            self._vocabulary = ancestor.vocabulary_for(self.settings)
            self.settings = self.settings.but(BASE=self._vocabulary.base)
            ancestor.record.settings["BASE"] = self._vocabulary.base
        elif self.settings.BASE and (old := self.parent or (self.run if self.resumes else None)):
            raise UserError(
                f"The run in {old.folder} is not a pretrained network. To train one beside it, "
                "add --run NAME, without --from. Or add --fresh, which moves the old run aside."
            )
        elif ancestor:
            self._vocabulary = ancestor.vocabulary()

    def prepare(self, sources: Sequence[Source]) -> None:
        preparation = Preparation(sources, self.settings, self.project.steps, self._vocabulary)
        self.processed = preparation.run(self._check_data)
        name, voices = (
            self.arguments.persona or self.settings.SPEAKER,
            self.processed.vocabulary.voices,
        )
        self.speaker = pick_voice(name, voices) or ""
        if name and not self.speaker:
            nearest = nearest_voices(name, voices)
            cure = f"The nearest are: {nearest}." if nearest else "It names no main speakers."
            raise UserError(f"The data has no voice {name!r}. {cure}")
        self._check({"SPEAKER": self.speaker}, ["SPEAKER"])

    def pick_up(self, default: Schedule) -> Progress:
        """Where the run stands, with its own schedule, unless the flags set another."""
        asked = (self.arguments.minutes, self.arguments.epochs)
        wanted = Schedule(*asked) if any(asked) else default
        if not self.resumes:
            return Progress(self.arguments.seed or 0, wanted)
        own = self.run.record.progress.schedule
        keeps_own = not any(asked) or (asked == (own.minutes, own.epochs) and not own.finished)
        return replace(self.run.record.progress, schedule=own if keeps_own else wanted)

    def start(self, model: Trainable, progress: Progress, **facts: Any) -> None:
        """Gives the model the run's latest weights, or its parent's. `facts` are the system's."""
        run, values = self.run, self.settings.values | {"SPEAKER": self.speaker}
        if self.resumes:
            run.restore("latest", model)
            say(f"Resuming at step {progress.step:,}.")
            if changed := differences(run.record.settings, values, sorted(values.keys() - BUDGET)):
                say(f"Settings have changed: until now it had {changed}.")
        else:
            run.begin(self._new_record(progress, facts), self.processed.vocabulary)
        if self.parent:
            say(f"Fine-tuning a copy of {self.parent.folder}.")
            if fresh := model.inherit(self.parent.arrays(), len(self.parent.vocabulary())):
                say(f"These weights do not fit it, and start anew: {', '.join(fresh)}.")
        record = run.record
        record.settings, record.sources, record.progress = values, self.processed.labels, progress
        record.private |= any(self.processed.manifest.private)
        record.voices, record.flags, record.code = (
            run.voices(),
            self._flags(),
            self.project.keep_code(),
        )

    def _new_record(self, progress: Progress, facts: dict[str, Any]) -> Record:
        """What its parent has read, it has read too."""
        manifest = self.processed.manifest
        sources = self.processed.array("train.pairs.bin")[2::4]
        sizes = zip(self.sources, np.bincount(sources, minlength=len(self.sources)), strict=True)
        record = Record(
            format=FORMAT,
            data=manifest.fingerprint,
            private=False,
            parent=None,
            read=[
                s.description if s.is_lessons else f"{s.description}, {counted(n, 'pair')}"
                for s, n in sizes
            ],
            lineage=[],
            voices=self.processed.vocabulary.voices,
            settings={},
            sources=[],
            flags="",
            progress=progress,
            latest="",
            **facts,
        )
        if parent := self.parent:
            hidden = set(parent.vocabulary().voices) - set(parent.voices())
            record.voices = [voice for voice in record.voices if voice not in hidden]
            record.context |= parent.record.context
            record.private = parent.record.private
            record.parent = labels.portable(str(parent.folder.resolve()), self.settings)
            record.lineage, record.earlier = (
                [*parent.record.lineage, parent.record.read],
                parent.stages(),
            )
        record.is_lessons = self.rehearses
        return record

    def _flags(self) -> str:
        """Those that resume this run."""
        arguments = self.arguments
        flags = [] if self.sources[0].is_lessons else ["--data", *self.processed.labels]
        flags += ["--preset", arguments.preset] if arguments.preset else []
        flags += ["--persona", arguments.persona] if arguments.persona else []
        flags += ["--distribute"] if arguments.distribute else []
        return shlex.join([*flags, *(part for one in arguments.set for part in ("--set", one))])

    def _check(self, values: dict[str, Any], names: Iterable[str]) -> None:
        if self.resumes and (changed := differences(self.run.record.settings, values, names)):
            raise self._mismatch(f"has {changed}")

    def _check_data(self, fingerprint: str) -> None:
        if not self.resumes or self.run.record.data == fingerprint:
            return
        if edit := self.project.steps.tokenizer(self.run.vocabulary(), self.settings).edit():
            raise self._mismatch(f"was trained with a tokenizer that splits differently: {edit}")
        old, new = (
            ", ".join(self.run.sources(self.settings)),
            ", ".join(s.spec for s in self.sources),
        )
        difference = f"{old} before it or data.py changed" if old == new else f"{old}, not {new}"
        raise self._mismatch(f"was trained on other data: {difference}")

    def _mismatch(self, difference: str) -> UserError:
        return UserError(
            f"The run in {self.run.folder} {difference}. "
            f"(Its flags were: {self.run.record.flags})\n"
            f"Use --run NAME to train a new one beside it, with --from {self.run.name or DEFAULT} "
            "to start from its weights, or --fresh to move it aside."
        )
