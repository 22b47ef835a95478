"""The actions of bus.toml, on a timetable that is the same every day."""

import math
import re
from datetime import datetime, time, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from tensorbro.console import counted
from tensorbro.corpora import tables
from tensorbro.corpora.entries import entries_in
from tensorbro.tasks import slots
from tensorbro.tasks.domain import SHIPPED, Context

_TIME = re.compile(r"(\d\d?)[:.]([0-5]\d)(?::\d\d)?\s*(?:([ap])\.?m\.?)?", re.IGNORECASE)


class Timetable(NamedTuple):
    stops: list[str]
    trips: dict[tuple[str, str], dict[str, int]]  # by route and trip, each stop's minute of the day


@lru_cache(maxsize=2)
def _read(path: Path, changed: float) -> Timetable:
    names: dict[str, str] = {}
    trips: dict[tuple[str, str], dict[str, int]] = {}
    for entry in entries_in([path]):
        for line, (route, trip, stop, clock) in tables.records(
            entry, ["route", "trip", "stop", "time"]
        ):
            if not (found := _TIME.fullmatch(clock)) or not stop:
                raise entry.fault(line, "a row needs a stop, and a time such as 14:05 or 2:05 pm.")
            hour = (
                int(found[1]) % 12 + 12 * (found[3].lower() == "p") if found[3] else int(found[1])
            )
            calls, minute = trips.setdefault((route, trip), {}), hour * 60 + int(found[2])
            past_midnight = max(calls.values(), default=0) - minute > 12 * 60
            calls.setdefault(names.setdefault(stop.casefold(), stop), minute + 1440 * past_midnight)
    return Timetable(list(names.values()), trips)


def _timetable(context: Context) -> Timetable:
    path = Path(context.settings.TIMETABLE or SHIPPED / "timetable.csv").expanduser()
    return _read(path, path.stat().st_mtime)


def stops(context: Context) -> list[str]:
    return _timetable(context).stops


def next_bus(context: Context, origin: str, destination: str, when: datetime | None = None) -> Any:
    if origin == destination:
        return {"response": "same", "ask_again": "destination"}
    midnight = datetime.combine(when or context.now, time())
    start = max(context.now, midnight if isinstance(when, slots.Day) else when or context.now)
    rides = [
        (
            midnight + timedelta(days, minutes=calls[origin]),
            calls[destination] - calls[origin],
            route,
        )
        for (route, _), calls in _timetable(context).trips.items()
        if calls.get(origin, math.inf) < calls.get(destination, -1)
        for days in (-1, 0, 1)
    ]
    ahead = [ride for ride in rides if ride[0] >= start.replace(second=0, microsecond=0)]
    if not ahead:
        return "none"
    leaves, minutes, route = min(ahead)
    wait = math.ceil((leaves - context.now).total_seconds() / 60)
    soon = f", in {counted(wait, 'minute')}" if 0 < wait < 60 else ""
    return {
        "route": route,
        "leaves": leaves,
        "arrives": leaves + timedelta(minutes=minutes),
        "wait": soon,
    }
