"""Dates as files state them. A date is a number of days since 1970-01-01."""

import re
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import numpy as np

YEAR = 365.2425
_EPOCH = date(1970, 1, 1)
_CALENDAR = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?:T[\d:.]+Z?)?(?!\d)")
_ORDINAL = re.compile(r"(?:(?<=\.A)|(?<=doy)|(?<=\.T\d\d[A-Z]{3}\.))((?:19|20)\d\d)(\d{3})")  # MODIS, AppEEARS, HLS
_SINCE = re.compile(r"(second|minute|hour|day|month|year)s? since (\d+)-(\d+)-(\d+)(?:[ T](\d+))?", re.IGNORECASE)
_DAYS_IN = {"second": 1 / 86_400, "minute": 1 / 1440, "hour": 1 / 24, "day": 1, "month": YEAR / 12, "year": YEAR}
_MODEL_YEARS = {"360_day": 360, "365_day": 365, "noleap": 365, "366_day": 366, "all_leap": 366}


def date_in(text: str) -> float | None:
    """The first date in a name, such as 2020-03-15, 20200315 or MODIS's A2020075."""
    for match in _CALENDAR.finditer(text):
        with suppress(ValueError):
            return float((date(int(match[1]), int(match[3]), int(match[4])) - _EPOCH).days)
    if (ordinal := _ORDINAL.search(text)) and 1 <= int(ordinal[2]) <= 366:
        return float((date(int(ordinal[1]), 1, 1) - _EPOCH).days + int(ordinal[2]) - 1)
    return None


def without_dates(text: str) -> str:
    return _ORDINAL.sub("", _CALENDAR.sub("", text)).strip(" _-.:")


def as_date(days: float) -> date:
    return _EPOCH + timedelta(days // 1)


def days_of(time: Any) -> float:
    """Of NumPy's time or an object like Python's, whose calendar may have a 30 February."""
    if isinstance(time, np.datetime64):
        return float((time.astype("M8[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "D"))
    return (date(time.year, time.month, 1) - _EPOCH).days + time.day - 1 + getattr(time, "hour", 0) / 24


def netcdf_dates(dataset: Any) -> list[tuple[float | None, str]]:
    """Each band's date, if it lies on a time axis of the CF conventions, and its name within that date."""
    tags = dataset.tags() if dataset.driver == "netCDF" else {}
    axes = [axis for axis in tags.get("NETCDF_DIM_EXTRA", "").strip("{}").split(",") if axis]
    for axis in axes:
        if since := _SINCE.match(tags.get(f"{axis}#units", "")):
            unit, (year, month, day, hour) = since[1].lower(), (int(part or 0) for part in since.groups()[1:])
            start = (date(max(year, 1), month, 1) - _EPOCH).days + day - 1 + hour / 24
            year_length = _MODEL_YEARS.get(tags.get(f"{axis}#calendar", "").lower(), YEAR)
            step = _DAYS_IN[unit] * (1 if unit in ("month", "year") else YEAR / year_length)
            own = [dataset.tags(number) for number in dataset.indexes]
            others = ["NETCDF_VARNAME", *(f"NETCDF_DIM_{other}" for other in axes if other != axis)]
            return [
                (start + step * float(each[f"NETCDF_DIM_{axis}"]), "_".join(each[key] for key in others))
                for each in own
            ]
    return [(None, "")] * dataset.count
