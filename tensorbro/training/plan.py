"""What `--mode train` does with the run that it finds: start, resume, fine-tune or refuse."""

import shlex
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType

from tensorbro.cli import arguments as cli
from tensorbro.corpora import feedback, labels
from tensorbro.dataset.processed import Processed
from tensorbro.errors import UserError
from tensorbro.settings import Settings
from tensorbro.text.vocabulary import Vocabulary
from tensorbro.text.voices import nearest_voices, pick_voice
from tensorbro.training.runs import DEFAULT, FORMAT, Record, Run
from tensorbro.training.schedule import Progress, Schedule

BUDGET = {"MINUTES", "EPOCHS"}
PLACES = {"DATA_PATH", "PROCESSED_PATH", "CPT_PATH", "OUTPUT_FILE", "MEMORY_FILE"}
FREE_WHEN_FINE_TUNING = {"OPTIMIZER", "AVERAGE"}  # no weight depends on them


class Plan:
    def __init__(
        self, arguments: Namespace, settings: Settings, run: Run, config: ModuleType
    ) -> None:
        self.arguments, self.run, self.sources = arguments, run, list(arguments.data)
        self.resumes = not arguments.fresh and run.read()
        self.parent = self._parent(settings)  # set only where fine-tuning begins now
        if self.parent:
            self.resumes = False
        # A fine-tuned run's settings and vocabulary are its parent's, and from then on its own.
        self.ancestor = self.parent or (run if self.resumes and run.record.parent else None)
        if self.ancestor:
            inherited = self.ancestor.settings(settings).values
            left_out = PLACES | BUDGET | {"SAFETY"} | ({"SPEAKER"} if self.parent else set())
            given = cli.given_settings(arguments, config).keys()
            settings = settings.but(
                **{n: inherited[n] for n in inherited.keys() - left_out - given}
            )
        self.settings = settings
        if self.parent:
            shapes = ["TOKENS", *sorted(set(config.NETWORK_SETTINGS) - FREE_WHEN_FINE_TUNING)]
            if changed := self.differences(shapes, self.parent):
                raise UserError(f"The run in {self.parent.folder} has {changed}. A copy must too.")
            self._add_replay(self.parent)
        self._check(config.DATA_SETTINGS + config.NETWORK_SETTINGS)

    def _parent(self, settings: Settings) -> Run | None:
        run, name = self.run, self.arguments.parent
        has_lessons = feedback.NAME in self.sources
        if not name and not has_lessons:
            return None
        parent = Run.named_or_at(settings, name or (run.name if self.resumes else None) or DEFAULT)
        if not parent.read():
            if not name and len(self.sources) > 1:
                return None  # lessons are then one source among others
            others = ", ".join(parent.others()) or "none"
            raise UserError(f"There is no model in {parent.folder} to fine-tune. Runs: {others}.")
        if parent.folder.resolve() == run.folder.resolve():
            if has_lessons or self.arguments.fresh:
                return parent
            raise UserError("--from fine-tunes a copy. Give the copy a name with --run NAME.")
        own = labels.located(run.record.parent or "", settings) if self.resumes else None
        if self.resumes and own != str(parent.folder.resolve()):
            raise self._mismatch(f"was not fine-tuned from {name}")
        return None if self.resumes and not has_lessons else parent

    def _add_replay(self, parent: Run) -> None:
        """Lessons alone would make the network forget the rest, so its own corpora go with them."""
        if self.sources == [feedback.NAME]:
            self.sources += [
                spec for spec in parent.sources(self.settings) if spec != feedback.NAME
            ]
            self.settings = self.settings.but(SPEAKER=parent.settings(self.settings).SPEAKER)

    @property
    def base(self) -> Vocabulary | None:
        return self.ancestor.vocabulary() if self.ancestor else None

    def rehearses(self, processed: Processed) -> bool:
        """Whether this is a short fine-tuning on lessons."""
        return bool(self.ancestor) and processed.sources[0] == feedback.NAME

    def choose_speaker(self, vocabulary: Vocabulary) -> None:
        if name := self.arguments.persona or self.settings.SPEAKER:
            if not (voice := pick_voice(name, vocabulary.voices)):
                nearest = nearest_voices(name, vocabulary.voices)
                cure = f"The nearest are: {nearest}." if nearest else "It names no main speakers."
                raise UserError(f"The data has no voice {name!r}. {cure}")
            self.settings = self.settings.but(SPEAKER=voice)
        self._check(["SPEAKER"])

    def check_data(self, fingerprint: str, sources: list[str]) -> None:
        if self.resumes and self.run.record.data != fingerprint:
            old, new = ", ".join(self.run.sources(self.settings)), ", ".join(sources)
            difference = f"{old} before it changed" if old == new else f"{old}, not {new}"
            raise self._mismatch(f"was trained on other data: {difference}")

    def pick_up(self, default: Schedule) -> Progress:
        """Where the run stands, with its own schedule, unless the flags set another."""
        asked = (self.arguments.minutes, self.arguments.epochs)
        wanted = Schedule(*asked) if any(asked) else default
        if not self.resumes:
            return Progress(self.arguments.seed or 0, wanted)
        own = self.run.record.progress.schedule
        keeps_own = not any(asked) or (asked == (own.minutes, own.epochs) and not own.finished)
        return replace(self.run.record.progress, schedule=own if keeps_own else wanted)

    def differences(self, names: Sequence[str], run: Run | None = None) -> str:
        old, new = (run or self.run).settings(self.settings).values, self.settings.values
        return "; ".join(f"{n}={old[n]!r}, not {new[n]!r}" for n in names if old[n] != new[n])

    def begin(self, processed: Processed, has_context: bool, progress: Progress) -> None:
        """Starts the run's record. What its parent has read, it has read too."""
        manifest, vocabulary, database = processed.manifest, processed.vocabulary, None
        if manifest.task:
            from tensorbro.tasks import corpus

            database = corpus.load(processed.sources[0], self.settings).database.to_json()
        record = Record(
            format=FORMAT,
            data=manifest.fingerprint,
            context=has_context,
            private=any(manifest.private),
            parent=None,
            read=manifest.described,
            lineage=[],
            voices=vocabulary.voices,
            task=database,
            settings={},
            sources=[],
            flags="",
            progress=progress,
            latest="",
        )
        if parent := self.parent:
            hidden = set(parent.vocabulary().voices) - set(parent.voices())
            record.voices = [voice for voice in record.voices if voice not in hidden]
            record.context |= parent.record.context
            record.private |= parent.record.private
            record.parent = labels.portable(str(parent.folder.resolve()), self.settings)
            record.lineage = [*parent.record.lineage, parent.record.read]
        self.run.begin(record, vocabulary)

    def note(self, processed: Processed, progress: Progress) -> None:
        """Records the settings, and the flags that resume this run."""
        arguments, record = self.arguments, self.run.record
        record.settings, record.sources = self.settings.values, processed.labels
        record.progress = progress
        record.private |= any(processed.manifest.private)
        record.voices = self.run.voices()
        flags = [] if feedback.NAME in record.sources else ["--data", *record.sources]
        flags += ["--preset", arguments.preset] if arguments.preset else []
        flags += ["--persona", arguments.persona] if arguments.persona else []
        flags += ["--distribute"] * arguments.distribute
        flags += [part for change in arguments.set for part in ("--set", change)]
        record.flags = shlex.join(flags)

    def _check(self, names: Sequence[str]) -> None:
        if self.resumes and (changed := self.differences(names)):
            raise self._mismatch(f"has {changed}")

    def _mismatch(self, difference: str) -> UserError:
        return UserError(
            f"The run in {self.run.folder} {difference}. "
            f"(Its flags were: {self.run.record.flags})\n"
            f"Use --run NAME to train a new one beside it, with --from {self.run.name or DEFAULT} "
            "to start from its weights, or --fresh to move it aside."
        )
