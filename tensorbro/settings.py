"""What kind of value each setting of config.py takes, and how a command's settings are resolved."""

import ast
import difflib
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from tensorbro.console import say
from tensorbro.errors import UserError

PRETRAINED = "pretrained"  # the preset that goes with a BASE
BUDGET = {"MINUTES", "EPOCHS"}
PLACES = {"DATA_PATH", "PROCESSED_PATH", "CPT_PATH", "OUTPUT_FILE", "MEMORY_FILE"}
FILES = {"ELIZA_SCRIPT", "DOMAINS", "TIMETABLE"}  # may be paths, and have no part in training
_SETTING = re.compile(r"[A-Z][A-Z\d_]*(?<!PRESETS)(?<!_SETTINGS)")


@dataclass(frozen=True)
class Rule:
    """What a setting must be, in words and as a test."""

    wording: str
    holds: Callable[[Any], bool]


def _whole(value: Any, least: int = 1) -> bool:
    return type(value) is int and least <= value < 2**31


def _number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value) and value >= 0


def _rates(value: Any) -> bool:
    rates = value if isinstance(value, list) else [value]
    return all(_number(rate) and rate > 0 for rate in rates)


def _buckets(value: Any) -> bool:
    if not isinstance(value, list) or not value:
        return False
    if not all(isinstance(size, list) and len(size) == 2 for size in value):
        return False
    return all(_whole(prompt) and _whole(reply, 3) for prompt, reply in value) and all(
        a != b and a[0] <= b[0] and a[1] <= b[1] for a, b in pairwise(value)
    )


Count = Annotated[int, Rule("a whole number above 0", _whole)]
Whole = Annotated[int, Rule("a whole number, 0 or more", lambda v: _whole(v, 0))]
Number = Annotated[float, Rule("a number, 0 or more", _number)]
Positive = Annotated[float, Rule("a number above 0", lambda v: _number(v) and v > 0)]
Share = Annotated[float, Rule("at least 0 and below 1", lambda v: _number(v) and v < 1)]
Switch = Annotated[bool, Rule("True or False", lambda v: isinstance(v, bool))]
Name = Annotated[str, Rule("a file or folder name", lambda v: isinstance(v, str) and v != "")]
Text = Annotated[str, Rule("text", lambda v: isinstance(v, str))]
Rates = Annotated[float | list[float], Rule("a number above 0, or one for each bucket", _rates)]
Buckets = Annotated[
    list[tuple[int, int]],
    Rule("a list of growing (prompt, reply) lengths, such as [(8, 10), (20, 24)]", _buckets),
]


class Settings:
    """The values in force, checked, and read as attributes: `settings.HIDDEN_SIZE`."""

    DATA_PATH: Name
    PROCESSED_PATH: Name
    CPT_PATH: Name
    OUTPUT_FILE: Name
    MEMORY_FILE: Name
    DEFAULT_DATA: Name
    TOKENS: Literal["word", "subword", "char"]
    THRESHOLD: Count
    MAX_VOCAB: Count
    SUBWORDS: Count
    TESTSET_SIZE: Count
    CONTEXT_TURNS: Count
    CONTEXT_TOKENS: Count
    BUCKETS: Buckets
    VOICES: Whole
    VOICE_SHARE: Share
    CELL: Literal["gru", "lstm"]
    NUM_LAYERS: Count
    HIDDEN_SIZE: Count
    BIDIRECTIONAL: Switch
    ATTENTION: Literal["dot", "additive"]
    INPUT_FEEDING: Switch
    RESIDUAL: Switch
    TIE_EMBEDDINGS: Switch
    COPY: Switch
    BASE: Text
    RANK: Count
    ADAPTED_LAYERS: Count
    BATCH_TOKENS: Count
    FULL_PRECISION: Switch
    BATCH_SIZE: Count
    OPTIMIZER: Literal["adam", "sgd"]
    LR: Rates
    LR_SCHEDULE: Literal["linear", "constant", "stepped"]
    LR_DECAY: Share
    MIN_LR: Number
    MAX_GRAD_NORM: Positive
    CLIP_BY: Literal["norm", "value"]
    NUM_SAMPLES: Whole
    DROPOUT: Share
    WORD_DROPOUT: Share
    WEIGHT_DECAY: Number
    AVERAGE: Share
    BLANK_PROMPTS: Share
    VOICE_DROPOUT: Share
    SPEAKER: Text
    CPU_REPLICAS: Count
    FEED_PREVIOUS: Switch
    EPOCHS: Positive
    MINUTES: Positive
    PATIENCE: Whole
    KEEP: Literal["best", "last"]
    LESSON_ROUNDS: Count
    LESSON_RATE: Positive
    REPLAYED_PAIRS: Count
    DECODE: Literal["greedy", "beam", "sample", "rerank"]
    NO_REPEAT: Whole
    BEAM_SIZE: Count
    LENGTH_PENALTY: Number
    TEMPERATURE: Positive
    TOP_K: Whole
    TOP_P: Positive
    CANDIDATES: Count
    MMI_WEIGHT: Number
    COPY_CREDIT: Number
    VOICE_EMPHASIS: Number
    EVAL_SAMPLE: Count
    SAFETY: Switch
    ELIZA_SCRIPT: Text
    REPRESENTATION: Literal["tfidf", "vectors"]
    SIMILARITY: Literal["cosine", "jaccard", "euclidean", "pearson"]
    NGRAMS: Count
    MIN_SIMILARITY: Share
    SURE_SIMILARITY: Share
    INDEX_SIZE: Count
    RECITE_PRIVATE: Switch
    DOMAINS: Text
    TIMETABLE: Text

    def __init__(
        self,
        values: Mapping[str, Any],
        workspace: Path = Path(),
        given: Collection[str] = (),
        changed: Collection[str] = (),
    ) -> None:
        """`given` names those that the command has set; `changed`, those not through a preset."""
        self.given, self.changed = given, changed
        self.values = {name: _checked(name, value) for name, value in values.items()}
        self.workspace = workspace
        vars(self).update(self.values)
        self.data_folder = workspace / Path(self.DATA_PATH).expanduser()
        self.processed_folder = workspace / Path(self.PROCESSED_PATH).expanduser()
        self.runs_folder = workspace / Path(self.CPT_PATH).expanduser()

    def pick(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: self.values[name] for name in names}

    def added(self) -> list[str]:
        """Those that a student has put in config.py."""
        return [name for name in self.values if name not in _KINDS]

    def but(self, **changes: Any) -> "Settings":
        return Settings(self.values | changes, self.workspace, self.given, self.changed)


_KINDS = get_type_hints(Settings, include_extras=True)


@dataclass(frozen=True)
class Choices:
    """config.py, and what one command lays over it."""

    config: ModuleType
    preset: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    workspace: Path = Path()

    def resolve(self, preset: str | None = None, inherited: Mapping[str, Any] = {}) -> Settings:
        """Later ones win: config.py, what is inherited, the preset, the changes.

        `preset` stands in where the command names none.
        """
        presets, preset = self.config.PRESETS, self.preset or preset
        if preset is not None and preset not in presets:
            raise UserError(f"There is no preset {preset!r}. Choose from: {', '.join(presets)}.")
        defaults = {n: value for n, value in vars(self.config).items() if _SETTING.fullmatch(n)}
        given = {**presets.get(preset, {}), **self.changes}
        for name in (_KINDS.keys() | given.keys()) - defaults.keys():
            near = difflib.get_close_matches(name.upper(), defaults, n=1)
            cure = f"Did you mean {near[0]}?" if near else "config.py lists them all."
            raise UserError(f"There is no setting {name}. {cure}")
        values = {**defaults, **inherited, **given}
        settings = Settings(values, self.workspace, given.keys(), self.changes.keys())
        if isinstance(settings.LR, list) and len(settings.LR) != len(settings.BUCKETS):
            raise UserError(
                f"LR has {len(settings.LR)} rates for {len(settings.BUCKETS)} buckets. "
                "Give one rate, or one for each bucket."
            )
        return settings

    def publish(self) -> None:
        """Makes `--set` reach `config.NAME` too, for the settings that a student has added."""
        for name in self.changes.keys() & vars(self.config).keys() - _KINDS.keys():
            setattr(self.config, name, self.changes[name])

    def announce(self, preset: str | None = None) -> None:
        if preset := self.preset or preset:
            values = [(n, self.changes.get(n, v)) for n, v in self.config.PRESETS[preset].items()]
            changed = [f"{n}={value}" for n, value in values if value != getattr(self.config, n)]
            say(f"Preset {preset}: {', '.join(changed) or 'the defaults'}")


def differences(old: Mapping[str, Any], new: Mapping[str, Any], names: Iterable[str]) -> str:
    """Of the named settings, those that both have and that differ."""
    shared = (name for name in names if name in old and name in new)
    return "; ".join(f"{n}={old[n]!r}, not {new[n]!r}" for n in shared if old[n] != new[n])


def parse_assignment(text: str) -> tuple[str, Any]:
    """Turns the NAME=VALUE of `--set` into a name and a Python value. Bare words are text."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise UserError(f"--set takes NAME=VALUE, such as HIDDEN_SIZE=512, not {text!r}.")
    try:
        return name, ast.literal_eval({"true": "True", "false": "False"}.get(value.lower(), value))
    except (ValueError, SyntaxError):
        return name, value


def _checked(name: str, value: Any) -> Any:
    value, kind = _as_lists(value), _KINDS.get(name)
    if get_origin(kind) is Literal:
        rule = Rule("one of " + ", ".join(get_args(kind)), lambda v: v in get_args(kind))
    elif get_origin(kind) is Annotated:
        rule = get_args(kind)[1]
    else:
        return value  # a setting that a student has added
    if not rule.holds(value):
        raise UserError(f"{name} must be {rule.wording}, not {value!r}.")
    return value


def _as_lists(value: Any) -> Any:
    """Tuples become lists, so that a value equals its copy in a JSON file."""
    return [_as_lists(item) for item in value] if isinstance(value, list | tuple) else value
