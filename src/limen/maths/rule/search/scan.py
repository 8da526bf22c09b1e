"""Histograms of the gradient show, for every feature at once, where a knot or a category would help."""

import math
from dataclasses import dataclass

import numpy as np

from limen.core.features import Features
from limen.core.kernels import kernel
from limen.core.records import Array, Doubles, Mask
from limen.maths.rule.terms import AMONG, EXCESS, KINDS, OVER, SHORTFALL, UP_TO, VALUE, Factor

_BINS = 255
_ROWS_A_BIN = 8
_SPLIT_KINDS = AMONG + 1


@dataclass(frozen=True)
class Binned:
    """Features cut into bins of neighbouring values; categories have a bin each, and one more for no value."""

    codes: Array  # (features, rows)
    sizes: Array  # bins in use
    is_category: Mask
    centres: Doubles  # (features, bins), less the median and over the deviation
    values: list[Array]  # the mean value or the level of each bin
    edges: list[Doubles]  # midway between the values of neighbouring bins
    fills: Doubles

    @classmethod
    def of(cls, columns: Doubles, features: Features, fills: Doubles) -> "Binned":
        is_category = np.array([feature.kind == "category" for feature in features])
        codes, centres = np.empty(columns.shape, np.uint16), np.zeros((len(columns), _BINS + 1))
        values, edges = [], []
        for index, column in enumerate(columns):
            if is_category[index]:
                codes[index], value, edge = _bin_levels(column)
            else:
                filled = np.where(np.isfinite(column), column, fills[index])
                codes[index], value, edge = _bin_numbers(filled)
                centres[index, : len(value)] = (value - fills[index]) / (filled.std() or 1)
            values.append(value)
            edges.append(edge)
        return cls(codes, np.array([len(value) for value in values]), is_category, centres, values, edges, fills)

    def scan(self, searched: Array, parent: Doubles, gradient: Doubles, curvature: Doubles, ridge: float) -> "Scan":
        """Find the best factor of each kind and searched feature to multiply the parent by."""
        gains, cuts = np.zeros((len(self.codes), _SPLIT_KINDS)), np.zeros((len(self.codes), _SPLIT_KINDS), np.int64)
        chosen = np.zeros((len(self.codes), self.sizes.max()), np.bool_)
        rows, moments = _moments(parent, gradient, curvature, ridge)
        _scan(self.codes, self.sizes, self.is_category, self.centres, searched, rows, moments, gains, cuts, chosen)
        return Scan(self, gains, cuts, chosen)

    def best_step(self, step: Factor, column: Doubles, gains: Doubles) -> float:
        """The knot, between the middles of the two bins about it, above which the rows gain most in sum."""
        cut = np.searchsorted(self.values[step.feature], step.knot)
        low, high = self.values[step.feature][cut - 1 : cut + 1]
        near = (column > low) & (column < high) & (gains != 0)
        distinct, position = np.unique(column[near], return_inverse=True)
        best = np.cumsum(np.bincount(position, gains[near])).argmin() if len(distinct) > 1 else -1
        return float(distinct[best : best + 2].mean()) if 0 <= best < len(distinct) - 1 else step.knot

    def penalty(self, factor: Factor) -> float:
        """The logarithm of the number of really different factors like it, of which the search takes the luckiest."""
        size = int(self.sizes[factor.feature])
        if factor.kind == "among":
            return math.log(math.comb(size, len(factor.levels))) - math.log(2) if size > len(factor.levels) else 0.0
        return 0.0 if factor.kind in ("value", "missing") else math.log(min(2 * size - 3, 32))


@dataclass(frozen=True)
class Scan:
    """For each feature and kind, the best factor and a rough gain in log-likelihood."""

    binned: Binned
    gains: Doubles
    cuts: Array
    chosen: Mask

    def best(self, count: int) -> list[Factor]:
        gains = self.gains.ravel().round(6)  # so that equivalent factors tie, whatever the units
        positions = np.argsort(-gains, kind="stable")[:count].tolist()
        return [self._factor(*divmod(position, _SPLIT_KINDS)) for position in positions if gains[position] > 0]

    def _factor(self, feature: int, kind: int) -> Factor:
        binned, cut = self.binned, self.cuts[feature, kind]
        if kind == AMONG:
            levels = binned.values[feature][self.chosen[feature, : binned.sizes[feature]]]
            return Factor(feature, "among", levels=tuple(sorted(levels.tolist())))
        fill = float(binned.fills[feature])
        knot = fill if kind == VALUE else binned.edges[feature][cut] if kind >= OVER else binned.values[feature][cut]
        return Factor(feature, KINDS[kind], float(knot), fill)


def _bin_numbers(column: Doubles) -> tuple[Array, Doubles, Doubles]:
    distinct, position, counts = np.unique(column, return_inverse=True, return_counts=True)
    # Half of the cuts follow the rows and half the distinct values, so that thin tails keep some.
    progress = (np.cumsum(counts) - counts) / len(column) + np.arange(len(distinct)) / len(distinct)
    most = int(np.clip(len(column) // _ROWS_A_BIN, 32, _BINS))
    rough = np.arange(len(distinct)) if len(distinct) <= most else (progress * (most / 2)).astype(np.intp)
    is_last = np.diff(rough) > 0
    bins = np.r_[0, np.cumsum(is_last)]
    lowest = distinct[np.r_[True, is_last]]
    means = lowest + np.bincount(bins, (distinct - lowest[bins]) * counts) / np.bincount(bins, counts)
    return bins[position], means, (distinct[:-1] / 2 + distinct[1:] / 2)[is_last]


def _bin_levels(column: Doubles) -> tuple[Array, Array, Doubles]:
    shifted = np.where(column >= 0, column + 1, 0).astype(np.intp)
    counts = np.bincount(shifted)
    levels = np.argsort(-counts[1:], kind="stable")[: np.count_nonzero(counts[1:])]
    bins = np.full(len(counts), len(levels))
    bins[levels + 1] = np.arange(len(levels))
    return bins[shifted], levels, np.empty(0)


@kernel
def _moments(parent: Doubles, gradient: Doubles, curvature: Doubles, ridge: float) -> tuple[Array, Doubles]:
    """The rows where the parent is not zero; and for each its gradients, its curvatures and its part of the ridge."""
    outputs, count = gradient.shape
    rows, moments, kept = np.empty(count, np.int64), np.empty((count, 2 * outputs + 1)), 0
    squares = 0.0
    for row in range(count):
        rows[kept] = row
        kept += parent[row] != 0
        squares += parent[row] ** 2
    scale = math.sqrt(count / squares)
    for position in range(kept):
        row = rows[position]
        factor = parent[row] * scale
        for output in range(outputs):
            moments[position, output] = gradient[output, row] * factor
            moments[position, outputs + output] = curvature[output, row] * factor**2
        moments[position, -1] = ridge / count * factor**2
    return rows[:kept], moments[:kept]


@kernel
def _scan(
    codes: Array,
    sizes: Array,
    is_category: Mask,
    centres: Doubles,
    searched: Array,
    rows: Array,
    moments: Doubles,
    gains: Doubles,
    cuts: Array,
    chosen: Mask,
) -> None:
    width = moments.shape[1]
    sums = np.empty((sizes.max() + 1, width))
    for feature in searched:
        code = codes[feature]
        for index in range(sizes[feature] + 1):
            for part in range(width):
                sums[index, part] = 0.0
        if width == 3:  # unrolled for two classes
            for row in range(len(rows)):
                index = code[np.uintp(rows[row])]
                sums[index, 0] += moments[row, 0]
                sums[index, 1] += moments[row, 1]
                sums[index, 2] += moments[row, 2]
        else:
            for row in range(len(rows)):
                index = code[np.uintp(rows[row])]
                for part in range(width):
                    sums[index, part] += moments[row, part]
        if is_category[feature]:
            gains[feature, AMONG] = _best_levels(sums, sizes[feature], chosen[feature])
        else:
            _best_knots(sums, sizes[feature], centres[feature], gains[feature], cuts[feature])


@kernel
def _gain(gradient: float, linear: float, square: float, all_gradient: float, all_curvature: float) -> float:
    """Of adding a function f beside the constant, from the sums of g f, h f and h f^2, and those of g and h."""
    mean = linear / all_curvature
    variance = square - mean * linear
    return (gradient - mean * all_gradient) ** 2 / (2 * variance) if variance > 1e-9 * square else 0.0


@kernel
def _best_knots(sums: Doubles, size: int, x: Doubles, gains: Doubles, cuts: Array) -> None:
    outputs = sums.shape[1] // 2
    table = np.zeros((size, OVER + 1))
    for output in range(outputs):
        g = gx = h = hx = hxx = 0.0
        for index in range(size):
            weight = sums[index, outputs + output] + sums[index, -1]
            g, gx = g + sums[index, output], gx + sums[index, output] * x[index]
            h, hx, hxx = h + weight, hx + weight * x[index], hxx + weight * x[index] ** 2
        all_g, all_gx, all_h, all_hx, all_hxx = g, gx, h, hx, hxx
        table[0, VALUE] += _gain(gx, hx, hxx, g, h)
        g = gx = h = hx = hxx = 0.0  # from here on, over the bins up to the cut
        for cut in range(size - 1):
            weight, knot = sums[cut, outputs + output] + sums[cut, -1], x[cut]
            g, gx = g + sums[cut, output], gx + sums[cut, output] * knot
            h, hx, hxx = h + weight, hx + weight * knot, hxx + weight * knot**2
            table[cut, OVER] += _gain(g, h, h, all_g, all_h)
            if cut > 0:
                table[cut, SHORTFALL] += _gain(
                    gx - knot * g, hx - knot * h, hxx - knot * (2 * hx - knot * h), all_g, all_h
                )
                far_g, far_gx, far_h, far_hx = all_g - g, all_gx - gx, all_h - h, all_hx - hx
                square = all_hxx - hxx - knot * (2 * far_hx - knot * far_h)
                table[cut, EXCESS] += _gain(far_gx - knot * far_g, far_hx - knot * far_h, square, all_g, all_h)
    for kind in range(OVER + 1):
        for cut in range(size):
            if table[cut, kind] > gains[kind]:
                gains[kind], cuts[kind] = table[cut, kind], cut
    gains[UP_TO], cuts[UP_TO] = gains[OVER], cuts[OVER]


@kernel
def _best_levels(sums: Doubles, size: int, chosen: Mask) -> float:
    """Gather levels greedily, for as long as the gain outgrows the luck of having more sets to choose from."""
    outputs = sums.shape[1] // 2
    totals, gathered = np.zeros((2, outputs)), np.zeros((2, outputs))
    for index in range(size + 1):
        for output in range(outputs):
            totals[0, output] += sums[index, output]
            totals[1, output] += sums[index, outputs + output] + sums[index, -1]
    gain = 0.0
    for count in range(max(size // 2, min(size, 1))):
        best, best_gain = -1, gain + (math.log((size - count) / (count + 1)) if count else 0.0)
        for index in range(size):
            trial = 0.0
            for output in range(outputs):
                g = gathered[0, output] + sums[index, output]
                h = gathered[1, output] + sums[index, outputs + output] + sums[index, -1]
                trial += _gain(g, h, h, totals[0, output], totals[1, output])
            if trial > best_gain and not chosen[index]:
                best, best_gain = index, trial
        if best < 0:
            break
        chosen[best], gain = True, best_gain
        for output in range(outputs):
            gathered[0, output] += sums[best, output]
            gathered[1, output] += sums[best, outputs + output] + sums[best, -1]
    return gain
