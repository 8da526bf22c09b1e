"""Dates as people type them, read as days since 1970-01-01 in UTC. Missing and unreadable ones are as for numbers."""

import math
import re
from contextlib import suppress
from datetime import date

import pyarrow as pa

from limen.core.arrow import TICKS_A_DAY, as_doubles
from limen.core.records import Doubles
from limen.core.text import fold
from limen.data.tables.options import DATE_ORDERS
from limen.data.tables.parse.numbers import MISSING, UNREADABLE

# Python's calendar module would give these in the language of the machine.
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_EPOCH = date(1970, 1, 1)
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_SERIAL = re.compile(r"[3-5]\d{4}([.,]\d+)?", re.ASCII)  # 1982 to 2064; R, SAS and Stata count far fewer days
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)", re.ASCII)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"

_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>am|pm)?"
    r" ?(?:z|utc|(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
_SPELLINGS = [
    re.compile(_WEEKDAY + spelling + _TIME, re.ASCII)
    for spelling in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"(?P<first>\d\d?)[-/](?P<next>\d\d?)[-/]{_YEAR}",
        rf"{_DAY}[-/ ]?(?P<month>[a-z]{{3,9}})\.?,?[-/ ]?{_YEAR}",
        rf"(?P<month>[a-z]{{3,9}})\.? {_DAY},? {_YEAR}",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
        r"(?P<month>[a-z]{3,9})\.?[- ](?P<year>\d{4})",
    )
]


def read_date(text: str, order: str) -> float:
    """One cell, given whether a date such as 01/02/2024 is "day-first" or "month-first"."""
    text = fold(text)
    if text in MISSING:
        return math.nan
    match = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if match is None:
        return UNREADABLE
    parts = match.groupdict()
    if "first" in parts:
        parts["day"], parts["month"] = (parts["first"], parts["next"])[:: 1 if order == "day-first" else -1]
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 2000 if year < 50 else 1900
    try:
        day = date(year, int(_MONTHS.get(parts["month"], parts["month"])), int(parts.get("day", 1)))
    except ValueError:
        return UNREADABLE
    days, ticks = divmod(_microseconds(parts), TICKS_A_DAY["us"])
    return (day - _EPOCH).days + days + ticks / TICKS_A_DAY["us"]


def read_known_date(text: str, order: str) -> float:
    """A cell of a column that is known to hold dates, where 45322 and 20240131 can be nothing else."""
    if _SERIAL.fullmatch(text):
        return float(text.replace(",", ".")) - (_EPOCH - _SPREADSHEET_EPOCH).days
    return read_date(text if (match := _COMPACT.fullmatch(text)) is None else "-".join(match.groups()), order)


def is_serial(text: str) -> bool:
    """Whether it may be a date that a spreadsheet shows as its count of days."""
    return _SERIAL.fullmatch(text) is not None


def looks_like_date(text: str) -> bool:
    return any(math.isfinite(read_date(text, order)) for order in DATE_ORDERS)


def cast_dates(texts: pa.Array) -> Doubles | None:
    """A whole column at Arrow's speed, or None unless it is all in ISO 8601."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return as_doubles(texts.cast(pa.timestamp("us", zone)))
    return None


def _microseconds(parts: dict[str, str]) -> int:
    """Since midnight in UTC."""
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    zone = parts["zone"] or "+00"
    minutes = 60 * (hour - int(zone)) + int(parts["minute"] or 0) - int(zone[0] + (parts["zone_minutes"] or "0"))
    return 60_000_000 * minutes + round(1e6 * float(parts["second"] or 0))
