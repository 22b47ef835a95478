"""Reads config.py, lays a preset and the flags over it, and checks every value."""

import ast
import difflib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin, get_type_hints

from tensorbro.errors import UserError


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


# The kinds of value that config.py annotates its settings with.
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
    """The values in force, read as attributes: `settings.HIDDEN_SIZE`."""

    def __init__(self, values: Mapping[str, Any], workspace: Path = Path()) -> None:
        self.values = dict(values)
        self.workspace = workspace
        vars(self).update(values)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def pick(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: self.values[name] for name in names}

    def but(self, **changes: Any) -> "Settings":
        return Settings(self.values | changes, self.workspace)

    def folder(self, name: str) -> Path:
        """The folder that a setting such as CPT_PATH names, within the workspace."""
        return self.workspace / Path(self.values[name]).expanduser()


def load(
    config: ModuleType,
    preset: str | None = None,
    changes: Mapping[str, Any] | None = None,
    workspace: Path = Path(),
) -> Settings:
    """The annotated constants of `config`, then the preset, then the changes."""
    kinds = get_type_hints(config, include_extras=True)
    values = {
        name: value
        for name, value in vars(config).items()
        if name.isupper()
        and not name.startswith("_")
        and not name.endswith(("PRESETS", "_SETTINGS"))
    }
    if preset is not None and preset not in config.PRESETS:
        raise UserError(f"There is no preset {preset!r}. Choose from: {', '.join(config.PRESETS)}.")
    for name, value in {**config.PRESETS.get(preset, {}), **(changes or {})}.items():
        if name not in values:
            near = difflib.get_close_matches(name.upper(), values, n=1)
            cure = f"Did you mean {near[0]}?" if near else "config.py lists them all."
            raise UserError(f"There is no setting {name}. {cure}")
        values[name] = value
    settings = Settings({k: _checked(k, v, kinds.get(k)) for k, v in values.items()}, workspace)
    if isinstance(settings.LR, list) and len(settings.LR) != len(settings.BUCKETS):
        raise UserError(
            f"LR has {len(settings.LR)} rates for {len(settings.BUCKETS)} buckets. "
            "Give one rate, or one for each bucket."
        )
    return settings


def parse_assignment(text: str) -> tuple[str, Any]:
    """Turns the NAME=VALUE of `--set` into a name and a Python value. Bare words are text."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise UserError(f"--set takes NAME=VALUE, such as HIDDEN_SIZE=512, not {text!r}.")
    try:
        return name, ast.literal_eval({"true": "True", "false": "False"}.get(value.lower(), value))
    except (ValueError, SyntaxError):
        return name, value


def _checked(name: str, value: Any, kind: Any) -> Any:
    value = _as_lists(value)
    if get_origin(kind) is Literal:
        rule = Rule("one of " + ", ".join(get_args(kind)), lambda v: v in get_args(kind))
    elif get_origin(kind) is Annotated:
        rule = get_args(kind)[1]
    else:
        return value  # a setting that a student added without naming its kind
    if not rule.holds(value):
        raise UserError(f"{name} must be {rule.wording}, not {value!r}.")
    return value


def _as_lists(value: Any) -> Any:
    """Tuples become lists, so that a value equals its copy in a JSON file."""
    return [_as_lists(item) for item in value] if isinstance(value, list | tuple) else value
