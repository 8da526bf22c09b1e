"""Accuracy and area from a stratified random sample, after Olofsson et al. (2014).

Every figure is the mean of a value given to each cell `[true class, decision]`, or a ratio of two such means. Written
so, the paper's equations 1 to 11 also hold where the strata are not the map's classes (Stehman, 2014).

The paper's interval is the estimate plus or minus 1.96 standard errors. A mistake that no point happened to show adds
nothing to that, so for a rare class it is far too narrow. Ours is the paper's, stretched to what Wilson's interval for
each stratum allows, the strata's distances being added in quadrature.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from limen.core.records import Array, Doubles

Z = 1.96
_UNKNOWN_VARIANCE = 0.25  # the most that a proportion's can be, for a stratum with under two points


class Figure(NamedTuple):
    """An estimate, the paper's 95% margin, and our 95% interval. A plain count has neither."""

    value: float
    margin: float | None = None
    interval: tuple[float, float] | None = None

    def times(self, factor: float) -> "Figure":
        if self.margin is None or self.interval is None:
            return Figure(self.value * factor)
        return Figure(self.value * factor, self.margin * factor, (self.interval[0] * factor, self.interval[1] * factor))


class Observations(NamedTuple):
    """How many units were seen with each stratum, true class and decision. The same three may come again."""

    strata: Array
    truths: Array
    decisions: Array
    counts: Array

    def confusion(self, class_count: int) -> Array:
        matrix = np.zeros((class_count, class_count), np.int64)
        np.add.at(matrix, (self.truths, self.decisions), self.counts)
        return matrix


@dataclass(frozen=True)
class Counted:
    """Units that stand only for themselves."""

    proportions: Doubles

    def mean(self, values: Array) -> Figure:
        return Figure(float((self.proportions * values).sum()))

    def ratio(self, part: Array, whole: Array) -> Figure | None:
        below = self.mean(whole).value
        return Figure(self.mean(part).value / below) if below else None


class Stratified:
    """Units drawn at random within strata.

    `sizes` are the strata's, in any unit, and `populations` how many units each holds, infinite for an area as in the
    paper. `decided` is each stratum's decision, where the strata are the map's own classes. Only then may a stratum
    be empty: it is taken at the map's word, and the intervals allow for its being anything.
    """

    def __init__(
        self, seen: Observations, class_count: int, sizes: Doubles, populations: Doubles, decided: Array | None
    ) -> None:
        self._weights, self._decided = sizes / sizes.sum(), decided
        self._drawn: Array = np.bincount(seen.strata, seen.counts, len(sizes))
        self._undrawn = (1 - self._drawn / populations).clip(0)
        if decided is not None:
            empty = np.flatnonzero(self._drawn == 0)
            assumed = (empty, decided[empty], decided[empty], np.ones(len(empty), int))
            seen = Observations(*map(np.concatenate, zip(seen, assumed, strict=True)))
        self._seen = seen
        self._within = seen.counts / self._drawn.clip(1)[seen.strata]
        self.proportions = np.zeros((class_count, class_count))
        np.add.at(self.proportions, (seen.truths, seen.decisions), self._weights[seen.strata] * self._within)

    def mean(self, values: Array) -> Figure:
        """Of a value for each `[true class, decision]`."""
        values = values.astype(np.float64)
        value = float(self._weights @ self._by_stratum(values))
        return _figure(value, self._margin(values), self._reach(values), (values.min(), values.max()))

    def ratio(self, part: Array, whole: Array) -> Figure | None:
        """The share of the cells `whole` that lies in the cells `part`; None if nothing lies in the first."""
        hits, others = (self.mean(cells).value for cells in (part, whole & ~part))
        if not hits + others:
            return None
        value = hits / (hits + others)
        reach = reach_of_share(hits, others, self._reach(part), self._reach(whole & ~part))
        return _figure(value, self._margin(part - value * whole) / (hits + others), reach, (0, 1))

    def _by_stratum(self, values: Array) -> Array:
        seen = self._seen
        return np.bincount(seen.strata, self._within * values[seen.truths, seen.decisions], len(self._weights))

    def _margin(self, values: Doubles) -> float:
        spread = (self._by_stratum(values**2) - self._by_stratum(values) ** 2).clip(0)
        widths = np.ptp(values) if self._decided is None else np.ptp(values, axis=0)[self._decided]
        variances = np.where(self._drawn > 1, spread / (self._drawn - 1).clip(1), _UNKNOWN_VARIANCE * widths**2)
        return Z * math.sqrt(self._weights**2 @ (variances * self._undrawn))

    def _reach(self, values: Array) -> tuple[float, float]:
        """How far below and above its estimate the mean may lie, by Wilson's interval for each value's rate."""
        squares = np.zeros(2)
        for level in np.unique(values[values != 0]).astype(np.float64):
            cells = values == level
            possible = True if self._decided is None else cells.any(axis=0)[self._decided]
            distances = _wilson(self._by_stratum(cells), self._drawn, self._undrawn) * self._weights * possible
            squares += ((level * distances) ** 2).sum(axis=1)[:: 1 if level > 0 else -1]
        return math.sqrt(squares[0]), math.sqrt(squares[1])


def reach_of_share(
    part: float, rest: float, of_part: tuple[float, float], of_rest: tuple[float, float]
) -> tuple[float, float]:
    """How far down and up `part / (part + rest)` may lie, given how far each of the two may."""

    def moved(by_part: float, by_rest: float) -> float:
        total = part + by_part + rest + by_rest
        return (part + by_part) / total - part / (part + rest) if total > 0 else 0.0

    down = math.hypot(moved(-of_part[0], 0), moved(0, of_rest[1]))
    return down, math.hypot(moved(of_part[1], 0), moved(0, -of_rest[0]))


def _wilson(rates: Doubles, drawn: Doubles, undrawn: Doubles) -> Doubles:
    """The distances from each rate down and up to the ends of its interval."""
    pull = Z**2 * undrawn / drawn.clip(1e-12)
    centre = (rates + pull / 2) / (1 + pull)
    half = np.sqrt(pull * (rates * (1 - rates)).clip(0) + pull**2 / 4) / (1 + pull)
    return np.array([rates - centre + half, centre + half - rates]).clip(0)


def _figure(value: float, margin: float, reach: tuple[float, float], bounds: tuple[float, float]) -> Figure:
    low, high = np.clip([value - max(margin, reach[0]), value + max(margin, reach[1])], *bounds).tolist()
    return Figure(value, margin, (low, high))


class ClassFigures(NamedTuple):
    share: Figure
    users_accuracy: Figure | None
    producers_accuracy: Figure | None


def class_figures(sample: Counted | Stratified, position: int) -> ClassFigures:
    """A class's true share, how much of what was decided for it is right, and how much of it was found."""
    truths, decisions = np.indices(sample.proportions.shape) == position
    right = truths & decisions
    return ClassFigures(sample.mean(truths), sample.ratio(right, decisions), sample.ratio(right, truths))


def unevenness(seen: Array, expected: Doubles) -> float:
    """Pearson's chi-squared per degree of freedom of the points in each part of a map: near 1 for random points.

    It is 0 where chance could explain it. Parts that expect under five points are pooled.
    """
    from scipy.special import chdtrc

    small = expected < 5
    seen, expected = (np.append(values[~small], values[small].sum()) for values in (seen, expected))
    freedom = int(np.count_nonzero(~small))
    statistic = float(((seen - expected) ** 2 / expected.clip(5)).sum())
    return statistic / freedom if freedom and chdtrc(freedom, statistic) < 1e-4 else 0.0
