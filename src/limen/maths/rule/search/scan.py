"""Histograms of the gradient show, for every feature at once, where a knot or a category would help.

Each vector lane answers one question: which factor, times this parent, would best follow this gradient?
"""

import math
from typing import NamedTuple

import numpy as np

from limen.core.features import Features
from limen.core.kernels import kernel
from limen.core.lanes import LANES, load, store
from limen.core.records import Array, Doubles, Floats, Mask
from limen.maths.rule.terms import AMONG, EXCESS, KINDS, OVER, SHORTFALL, UP_TO, VALUE, Factor

_BINS = 255
_ROWS_A_BIN = 8
_MOMENTS = 3 * LANES  # of g p, h p q and h p^2: gradient g, curvature h, parent p, and q that the product is to join


class Questions(NamedTuple):
    """Positions in the rows of parents, gradients and curvatures, with one entry for each question.

    A product is judged beside its parent, unless it is to stand `alone`.
    """

    parents: Array
    gradients: Array
    curvatures: Array
    alone: Mask


class Binned:
    """The searched features, cut into bins of neighbouring values. Categories have a bin each, and one for no value."""

    def __init__(self, columns: Doubles, features: Features, fills: Doubles, searched: Array) -> None:
        self._searched, self._fills = searched.tolist(), fills
        self._places = {feature: place for place, feature in enumerate(self._searched)}
        self._is_category = np.array([features[index].kind == "category" for index in searched], bool)
        self._codes = np.empty((len(searched), columns.shape[1]), np.uint16)
        self._centres = np.zeros((len(searched), _BINS + 1))  # less the median
        self._values: list[Array] = []  # the mean value or the level of each bin
        self._edges: list[Doubles] = []  # midway between the values of neighbouring bins
        for place, index in enumerate(searched):
            if self._is_category[place]:
                self._codes[place], values, edges = _bin_levels(columns[index])
            else:
                filled = np.where(np.isfinite(columns[index]), columns[index], fills[index])
                self._codes[place], values, edges = _bin_numbers(filled)
                self._centres[place, : len(values)] = values - fills[index]
            self._values.append(values)
            self._edges.append(edges)
        self._sizes = np.array([len(values) for values in self._values], np.int64)
        self._luck = np.zeros((len(searched), AMONG + 1))
        self._luck[:, EXCESS:AMONG] = np.log(np.clip(2 * self._sizes - 3, 1, 32))[:, None]
        self._factors: dict[tuple[int, int, int], Factor] = {}
        self._is_scanned = np.ones(len(searched), bool)

    def scan_only(self, places: Array) -> None:
        self._is_scanned = np.isin(np.arange(len(self._searched)), places)

    def scan(
        self, parents: Doubles, gradients: Doubles, curvatures: Doubles, questions: Questions, caution: float = 1.0
    ) -> "Scan":
        """For each question, feature and kind, find the best factor. It pays the share `caution` of its luck."""
        count = len(questions.alone)
        gains = np.zeros((-(-count // LANES) * LANES, *self._luck.shape))
        cuts, levels = np.zeros(gains.shape, np.int64), {}
        moments, totals = np.empty((parents.shape[1], _MOMENTS), np.float32), np.empty((2, LANES))
        numbers = np.flatnonzero(self._is_scanned & ~self._is_category & (self._sizes > 1))
        for first in range(0, count, LANES):
            lanes = slice(first, first + LANES)
            asked = np.arange(first, first + LANES) % count
            _moments(parents, gradients, curvatures, *(each[asked] for each in questions), moments, totals)
            _best_knots(self._codes, self._sizes, self._centres, numbers, moments, totals, gains[lanes], cuts[lanes])
            for place in np.flatnonzero(self._is_scanned & self._is_category & (self._sizes > 0)).tolist():
                sums = np.empty((self._sizes[place] + 1, _MOMENTS), np.float32)
                _histogram(self._codes[place], moments, sums)
                gains[lanes, place, AMONG], chosen = _best_levels(sums[:-1], totals, caution)
                levels.update({(first + lane, place): members for lane, members in enumerate(chosen)})
        # Rounded, so that equivalent factors tie whatever the units.
        return Scan(np.where(gains > 0, (gains - caution * self._luck).round(3), -np.inf)[:count], cuts, levels)

    def best(self, scan: "Scan", counts: list[int]) -> list[list[Factor]]:
        """Take so many factors for each question out of the scan, or as many as gain anything."""
        gains = scan.gains.reshape(len(counts), -1)
        found: list[list[Factor]] = [[] for _ in counts]
        for question, count in enumerate(counts):
            row = gains[question]
            while len(found[question]) < count and row.size and row[position := int(row.argmax())] > -np.inf:
                row[position], (place, kind) = -np.inf, divmod(position, AMONG + 1)
                if kind == AMONG:
                    levels = sorted(self._values[place][scan.levels[question, place]].tolist())
                    found[question].append(Factor(self._searched[place], "among", levels=tuple(levels)))
                else:
                    found[question].append(self._factor(place, kind, scan.cuts.item(question, place, kind)))
        return found

    def best_step(self, step: Factor, column: Doubles, gains: Doubles) -> float:
        """The knot, between the middles of the two bins about it, above which the rows gain most in sum."""
        values = self._values[self._places[step.feature]]
        cut = int(np.clip(np.searchsorted(values, step.knot), 1, len(values) - 1))
        near = (column > values[cut - 1]) & (column < values[cut]) & (gains != 0)
        if np.count_nonzero(near) < 2:
            return step.knot
        distinct, position = np.unique(column[near], return_inverse=True)
        best = np.cumsum(np.bincount(position, gains[near])).argmin()
        return float(distinct[best : best + 2].mean()) if best < len(distinct) - 1 else step.knot

    def luck(self, factor: Factor) -> float:
        """The logarithm of the number of really different factors like it, of which the search takes the luckiest."""
        place = self._places[factor.feature]
        if factor.kind == "among":
            return float(_luck_of_sets(self._sizes[place])[len(factor.levels) - 1])
        return 0.0 if factor.kind == "missing" else self._luck.item(place, KINDS.index(factor.kind))

    def _factor(self, place: int, kind: int, cut: int) -> Factor:
        if (place, kind, cut) not in self._factors:
            feature = self._searched[place]
            fill = float(self._fills[feature])
            knot = fill if kind == VALUE else (self._edges if kind >= OVER else self._values)[place][cut]
            self._factors[place, kind, cut] = Factor(feature, KINDS[kind], float(knot), fill)
        return self._factors[place, kind, cut]


class Scan(NamedTuple):
    """By question, searched feature and kind: a rough gain in log-likelihood beyond luck, and the bin or the bins."""

    gains: Doubles
    cuts: Array
    levels: dict[tuple[int, int], Array]


def _bin_numbers(column: Doubles) -> tuple[Array, Doubles, Doubles]:
    distinct, position, counts = np.unique(column, return_inverse=True, return_counts=True)
    # Half of the cuts follow the rows and half the distinct values, so that thin tails keep some.
    progress = (np.cumsum(counts) - counts) / len(column) + np.arange(len(distinct)) / len(distinct)
    most = min(max(len(column) // _ROWS_A_BIN, 32), _BINS)
    rough = np.arange(len(distinct)) if len(distinct) <= most else (progress * (most / 2)).astype(np.intp)
    is_first = np.diff(rough, prepend=-1) > 0
    bins, lowest = np.cumsum(is_first) - 1, distinct[is_first]
    means = lowest + np.bincount(bins, (distinct - lowest[bins]) * counts) / np.bincount(bins, counts)
    return bins[position], means, (distinct[:-1] / 2 + distinct[1:] / 2)[is_first[1:]]


def _bin_levels(column: Doubles) -> tuple[Array, Array, Doubles]:
    shifted = np.where(column >= 0, column + 1, 0).astype(np.intp)
    counts = np.bincount(shifted)
    levels = np.argsort(-counts[1:], kind="stable")[: np.count_nonzero(counts[1:])]
    bins = np.full(len(counts), len(levels))
    bins[levels + 1] = np.arange(len(levels))
    return bins[shifted], levels, np.empty(0)


def _luck_of_sets(size: int) -> Doubles:
    """For 1, 2... of so many levels, the logarithm of the number of such splits."""
    counts = np.arange(1, size + 1)
    return (np.cumsum(np.log((size + 1 - counts) / counts)) - math.log(2)).clip(min=0)


def _best_levels(sums: Floats, totals: Doubles, caution: float) -> tuple[Doubles, list[Array]]:
    """For each lane, the best set of the levels that pull hardest one way, and its gain beyond luck."""
    moments = sums.reshape(-1, 3, LANES).transpose(1, 2, 0).astype(np.float64)
    all_gradient, all_curvature = totals[:, :, None]
    pulls = (moments[0] - moments[1] * all_gradient / all_curvature) / np.sqrt(moments[2] + 1)
    order, lanes, most = np.argsort(pulls, kind="stable"), np.arange(LANES), max(len(sums) // 2, 1)
    ends = np.array([order[:, :most], order[:, ::-1][:, :most]])
    gradient, linear, square = moments[:, lanes[:, None], ends].cumsum(axis=-1)
    means = linear / all_curvature
    gains = (gradient - means * all_gradient) ** 2 / (2 * np.maximum(square - means * linear, 1e-5 * square + 1e-30))
    gains = (gains - caution * _luck_of_sets(len(sums))[:most]).transpose(1, 0, 2).reshape(LANES, -1)
    sides, lasts = np.divmod(gains.argmax(axis=1), most)
    return gains.max(axis=1), [ends[sides[lane], lane, : lasts[lane] + 1] for lane in range(LANES)]


@kernel(fastmath={"reassoc", "contract"})
def _moments(
    parents: Doubles,
    gradients: Doubles,
    curvatures: Doubles,
    parent: Array,
    gradient: Array,
    curvature: Array,
    alone: Mask,
    moments: Floats,
    totals: Doubles,
) -> None:
    """Each row's moments, and the sums of g q and of h q^2."""
    totals[:] = 1e-30
    tile = np.empty((_MOMENTS, 128), np.float32)
    for start in range(0, len(moments), 128):
        count = min(128, len(moments) - start)
        for lane in range(LANES):
            p, g = parents[parent[lane], start:], gradients[gradient[lane], start:]
            h, is_alone = curvatures[curvature[lane], start:], alone[lane]
            first, second = 0.0, 0.0
            for row in range(count):
                q = 1.0 if is_alone else p[row]
                tile[lane, row] = g[row] * p[row]
                tile[LANES + lane, row] = h[row] * p[row] * q
                tile[2 * LANES + lane, row] = h[row] * p[row] * p[row]
                first, second = first + g[row] * q, second + h[row] * q * q
            totals[0, lane] += first
            totals[1, lane] += second
        part = moments[start:]
        for row in range(count):
            for moment in range(_MOMENTS):
                part[row, moment] = tile[moment, row]


@kernel
def _histogram(codes: Array, moments: Floats, sums: Floats) -> None:
    sums[:] = 0
    for row in range(len(codes)):
        for part in range(0, _MOMENTS, LANES):
            place = codes[row] * _MOMENTS + part
            store(sums, place, load(sums, place) + load(moments, row * _MOMENTS + part))


@kernel(inline="always")
def _gain(gradient: float, linear: float, square: float, all_gradient: float, all_curvature: float) -> float:
    """Of adding a function f beside q, from the sums of g f, h f q and h f^2, and those of g q and h q^2."""
    variance = square * all_curvature - linear * linear
    gain = (gradient * all_curvature - linear * all_gradient) ** 2 / (2 * variance * all_curvature)
    return gain if variance > 1e-5 * square * all_curvature else 0.0


@kernel
def _best_knots(
    codes: Array,
    sizes: Array,
    centres: Doubles,
    places: Array,
    moments: Floats,
    totals: Doubles,
    gains: Doubles,
    cuts: Array,
) -> None:
    """Sweep the bins upwards and then downwards, so that no sum is a difference and wild values spoil no hinge."""
    histogram = np.empty((_BINS + 1, _MOMENTS), np.float32)
    state = np.empty((13, LANES))
    for place in places:
        size, x = sizes[place], centres[place]
        _histogram(codes[place], moments, histogram[:size])
        for hinge, step in ((SHORTFALL, UP_TO), (EXCESS, OVER)):
            state[:] = 0
            for lane in range(LANES):
                state[11, lane], state[12, lane] = totals[0, lane], totals[1, lane]
            for passed in range(size - 1):
                last = passed if hinge == SHORTFALL else size - 1 - passed
                knot = last + 1 if hinge == SHORTFALL else last - 1
                _advance(state, histogram[last], abs(x[knot] - x[last]), knot, min(knot, last), passed < size - 2)
            for lane in range(LANES):
                gains[lane, place, hinge], cuts[lane, place, hinge] = state[7, lane], state[8, lane]
                gains[lane, place, step], cuts[lane, place, step] = state[9, lane], state[10, lane]
        for lane in range(LANES):
            gradient = linear = square = 0.0
            for index in range(size):
                gradient += histogram[index, lane] * x[index]
                linear += histogram[index, LANES + lane] * x[index]
                square += histogram[index, 2 * LANES + lane] * x[index] ** 2
            gains[lane, place, VALUE] = _gain(gradient, linear, square, totals[0, lane], totals[1, lane])


@kernel(inline="always")
def _advance(state: Doubles, sums: Floats, distance: float, knot: int, edge: int, is_bent: bool) -> None:
    """Take in one more bin, and move the knot on to the next.

    The rows of `state`: the three moments of the step, and those of the hinge; h p^2 times the hinge; the best hinge's
    gain and bin; the best step's; and the two totals.
    """
    for lane in range(LANES):
        g, hq = state[0, lane] + sums[lane], state[1, lane] + sums[LANES + lane]
        h = state[2, lane] + sums[2 * LANES + lane]
        gx, hqx = state[3, lane] + distance * g, state[4, lane] + distance * hq
        hxx = state[5, lane] + distance * (2 * state[6, lane] + distance * h)
        state[0, lane], state[1, lane], state[2, lane] = g, hq, h
        state[3, lane], state[4, lane], state[5, lane] = gx, hqx, hxx
        state[6, lane] += distance * h
        bent = _gain(gx, hqx, hxx, state[11, lane], state[12, lane]) * is_bent
        state[8, lane] = knot if bent > state[7, lane] else state[8, lane]
        state[7, lane] = max(bent, state[7, lane])
        stepped = _gain(g, hq, h, state[11, lane], state[12, lane])
        state[10, lane] = edge if stepped > state[9, lane] else state[10, lane]
        state[9, lane] = max(stepped, state[9, lane])
