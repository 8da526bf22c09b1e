"""Each column as a few dozen bins between round numbers, from which a card's ranges are joined."""

from typing import NamedTuple

import numpy as np

from limen.core.features import Feature
from limen.core.records import Array, Doubles

OTHER, MISSING = 254, 255  # the bins of rare or new categories, and of rows without a value
_FEWEST_ROWS = 5  # of a category that has a bin
# Each two neighbours are the shares of the rows between which one end is sought.
_WINDOWS = np.r_[0.008, 0.02, np.linspace(0.04, 0.96, 24), 0.98, 0.992]
LAST_DAY = 3_000_000


class Bins(NamedTuple):
    """A number's bins lie between its `ends`, each end belonging to the lower. A category's bins are its `levels`."""

    ends: Doubles
    levels: Array
    fill: float = 0.0  # what a missing number counts as

    @property
    def size(self) -> int:
        return len(self.levels) or len(self.ends) + 1

    def of(self, column: Doubles) -> Array:
        is_known = np.isfinite(column)
        if not len(self.levels):
            return np.where(is_known, np.searchsorted(self.ends, column), MISSING)
        places = np.full(self.levels.max() + 2, OTHER)
        places[self.levels] = range(len(self.levels))
        return np.where(is_known, places[np.where(is_known, column, 0).clip(-1, len(places) - 1).astype(int)], MISSING)


def learn_bins(feature: Feature, column: Doubles, weights: Doubles) -> Bins:
    is_known = np.isfinite(column)
    values, weights = column[is_known], weights[is_known]
    if feature.kind == "category" or not len(values):
        counts = np.bincount(values[values >= 0].astype(np.intp))
        return Bins(np.empty(0), np.argsort(-counts, kind="stable")[: min((counts >= _FEWEST_ROWS).sum(), OTHER)])
    order = values.argsort()
    values, totals = values[order], np.cumsum(weights[order])
    marks = values[np.searchsorted(totals, np.r_[_WINDOWS, 0.5] * totals[-1])]
    marks, median = np.unique(marks[:-1]), float(marks[-1])
    if len(marks) == 1:  # a rare flag is still of use
        marks = np.unique([values[0], median, values[-1]])
    rounded = _round_dates if feature.kind == "date" else _round_numbers
    return Bins(rounded(marks[:-1], marks[1:]), np.empty(0, np.intp), median)


def _round_numbers(lows: Doubles, highs: Doubles) -> Doubles:
    """The roundest number from each low up to just below its high: a multiple of 100, else of 50, 10, 5 and so on."""
    powers = np.floor(np.log10(np.maximum(np.abs(lows), np.abs(highs))))[:, None] - np.arange(30) // 2
    powers, multiples = powers.clip(-290, 290), np.tile([10, 5], 15)
    # Dividing by a power of ten gives the double nearest to the decimal; multiplying by its inverse need not.
    up, down = 10 ** powers.clip(0), 10 ** (-powers).clip(0)
    counts = np.ceil(lows[:, None] * down / up / multiples - 1e-9)
    ends, choices = _first_within(counts * multiples * up / down + 0.0, lows, highs)
    # Between two marks that happen to be close lies only an odd number, such as 1298 where 1300 is common.
    grids, gaps = (multiples * up / down)[np.arange(len(ends)), choices.clip(max=29)], np.r_[0, highs - lows, 0]
    return ends[10 * grids >= np.minimum(gaps[:-2], gaps[2:])]


def _round_dates(lows: Doubles, highs: Doubles) -> Doubles:
    """The last day of a year, else of a half-year, a quarter or a month; else any day, or a time of day."""
    months = np.floor(lows).clip(-LAST_DAY, LAST_DAY).astype("M8[D]").astype("M8[M]").astype(int)[:, None]
    spans = np.array([12, 6, 3, 1])
    last_days = ((months // spans + 1) * spans).astype("M8[M]").astype("M8[D]").astype(float) - 1
    times = np.ceil(lows[:, None] * [1, 4, 24, 1440]) / [1, 4, 24, 1440]
    return _first_within(np.c_[last_days, times], lows, highs)[0]


def _first_within(options: Doubles, lows: Doubles, highs: Doubles) -> tuple[Doubles, Array]:
    """Of each row of options, or else the low itself; and its position."""
    options = np.c_[options, lows]
    choices = ((options >= lows[:, None]) & (options < highs[:, None])).argmax(axis=1)
    return options[np.arange(len(lows)), choices], choices
