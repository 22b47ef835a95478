"""Picks out the words of a time for dateparser to read, and settles AM or PM."""

import re
from datetime import datetime, time, timedelta
from typing import NamedTuple

from tensorbro.english.patterns import Patterns

_PATTERNS = Patterns("times")
_SOON, _DELAY, _DAY, _CLOCK, _PERIOD = (
    re.compile(rf"(?<![\w:]){_PATTERNS[name]}(?![\w:])", re.IGNORECASE)
    for name in ("SOON", "DELAY", "DAY", "CLOCK", "PERIOD")
)
_PERIODS = {"morning": 9, "afternoon": 15, "evening": 19, "night": 20}  # where no hour is given
_HOURS = "twelve one two three four five six seven eight nine ten eleven"
_ROUGHLY = {
    r"half an? hour": "30 minutes",
    r"(a )?quarter of an hour": "15 minutes",
    r"(an|one) hour and a half": "90 minutes",
    r"a couple( of)?": "2",
    r"a few": "5",
    r"(?<=\d)(?=[a-z])": " ",
    r"^(in|after) | from now$": "",
}
_TENS = {
    "fifteen": 15,
    "twenty": 20,
    "thirty": 30,
    "forty": 40,
    "fifty": 50,
    "sixty": 60,
    "ninety": 90,
}


class Found(NamedTuple):
    moment: datetime
    spans: list[tuple[int, int]]
    is_exact: bool  # False where only a day is given


def _parse(text: str, now: datetime) -> datetime | None:
    import dateparser

    options = {"RELATIVE_BASE": now, "PREFER_DATES_FROM": "future"}
    return dateparser.parse(text, languages=["en"], settings=options)


def find(line: str, now: datetime, day: datetime | None = None) -> Found | None:
    """`day` is the date to assume, where the line gives only an hour."""
    if delay := _DELAY.search(line):
        text = re.sub(r"(twenty|forty)[ -]five", lambda m: str(_TENS[m[1]] + 5), delay[0].lower())
        for pattern, plain in (_ROUGHLY | _TENS).items():
            text = re.sub(pattern, str(plain), text)
        moment = _parse(f"in {text}", now)
        if moment and (moment - now < timedelta(days=1) or not _CLOCK.search(line)):
            return Found(moment, [delay.span()], True)
        day = moment
    date, period = delay or _DAY.search(line), _PERIOD.search(line)
    rest = line[: date.start()] + " " * len(date[0]) + line[date.end() :] if date else line
    clock = _CLOCK.search(rest)
    if date and not delay:
        day = _date(date[0].lower(), now)
    if not (clock or period or (date and day)):
        soon = _SOON.search(line)
        return Found(now, [soon.span()], True) if soon else None
    spans = [found.span() for found in (date, clock, period) if found]
    part = next((name for name in _PERIODS if period and name in period[0].lower()), "")
    options = _clock(clock[0].lower(), part) if clock else [time(_PERIODS.get(part, 9))]
    if not options or (date and not day):
        return None
    if not day or day.date() == now.date():  # the next time that the clock shows this
        ahead = [datetime.combine(now + timedelta(n), one) for n in (0, 1) for one in options]
        later = [m for m in ahead if m > now and (not date or m.date() == now.date())]
        return Found(
            min(later) if later else datetime.combine(now, options[-1]),
            spans,
            bool(clock or period),
        )
    waking = min(options, key=lambda one: not 7 <= one.hour < 19)
    return Found(datetime.combine(day, waking), spans, bool(clock or period))


def _date(text: str, now: datetime) -> datetime | None:
    if "after tomorrow" in text:
        return now + timedelta(2)
    text = re.sub(r"^(on|next|this|for) (?!week)|\bthe |\bof ", "", text)
    text = re.sub(r"^(tmrw?|tom+or+ow)$", "tomorrow", text)
    today = datetime.combine(now, time())
    has_digits = any(character.isdigit() for character in text)
    return _parse(text, today - timedelta(seconds=1) if has_digits else now)


def _clock(text: str, part: str) -> list[time]:
    """The times of day that the words can mean."""
    if "noon" in text or "midday" in text or "midnight" in text:
        return [time(0 if "midnight" in text else 12)]
    for number, word in enumerate(_HOURS.split()):
        text = re.sub(rf"\b{word}\b", str(number or 12), text)
    digits = re.search(r"(\d\d?)(?:[:.h]?(\d\d))?", text)
    hour, minute = (int(digits[1]), int(digits[2] or 0)) if digits else (99, 0)
    if hour > 24 or minute > 59:
        return []
    shift = {"half past": 30, "quarter past": 15, "quarter to": -15}
    minutes = minute + sum(change for words, change in shift.items() if words in text)
    marker = re.search(r"\d ?([ap])\.?m", text)
    half = marker[1] if marker else "a" if part == "morning" else "p" if part else ""
    is_24_hour = hour > 12 or bool(digits and digits[1].startswith("0"))
    hours = (
        [hour]
        if is_24_hour
        else [hour % 12 + h for h, s in ((0, "a"), (12, "p")) if half in ("", s)]
    )
    return [time(*divmod((h * 60 + minutes) % 1440, 60)) for h in hours]


def spoken(moment: datetime, now: datetime) -> str:
    """`at 4:30 pm`, with the day if it is not today."""
    days = (moment.date() - now.date()).days
    year = f" {moment.year}" if moment.year != now.year else ""
    day = {0: "", 1: " tomorrow"}.get(days, f" on {moment:%A} {moment.day} {moment:%B}{year}")
    return f"at {moment.hour % 12 or 12}:{moment:%M} {'am' if moment.hour < 12 else 'pm'}{day}"
