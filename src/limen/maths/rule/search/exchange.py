"""The best few of a pool of terms, where the loss is taken as quadratic: add, drop and swap by the sweep operator.

Once the pool's curvature is known no row is read, so a move costs microseconds (Goodnight 1979; Miller, "Subset
Selection in Regression"). Each class has its own matrix, the other classes' scores being fixed.
"""

from typing import NamedTuple

import numpy as np

from limen.core.kernels import kernel
from limen.core.records import Array, Doubles, Mask
from limen.maths.rule.solvers.logistic import Design, Logistic, ridges
from limen.maths.rule.solvers.newton import curvatures

_LEAST_GAIN = 0.05  # of log-likelihood
_TIE = 1e-6
_NEW = 1e-5  # the share of a term's variance that the others must leave; a copy would gain by escaping the ridge


class Choice(NamedTuple):
    positions: Array
    coefficients: Doubles
    runners_up: Array  # the other terms, the most promising first


class Pool:
    """The terms of a model, followed by others."""

    def __init__(self, model: Logistic, design: Design, curvature: Doubles, penalties: Doubles) -> None:
        self.design, self._penalties, self._ridge = design, np.append(0, penalties), model.ridge
        self._count, size = len(model.design.matrix), len(design.matrix)
        grams = curvatures(design.matrix, curvature)
        rights = (grams[:, :, : self._count] @ model.coefficients[:, :, None])[:, :, 0]
        self._tables = np.zeros((len(grams), size + 1, size + 1))
        self._tables[:, :-1, :-1] = grams + np.diag(ridges(model.ridge, size))
        self._tables[:, -1, :-1] = self._tables[:, :-1, -1] = rights - model.slope.gradient @ design.matrix.T

    def choose(self, most: int, swaps: int) -> Choice:
        """Add the terms that gain most beyond their penalties, up to `most` in all, and then swap."""
        tables, is_in = self._tables.copy(), np.arange(len(self._penalties)) < self._count
        gains, signs = np.empty(len(is_in)), np.append(0, self.design.signs)
        _exchange(tables, is_in, self._penalties, signs, self._ridge, most, swaps, gains)
        order = np.argsort(-gains, kind="stable")
        return Choice(np.flatnonzero(is_in[1:]), tables[:, -1, :-1][:, is_in], order[gains[order] > -np.inf] - 1)


@kernel
def _sweep(tables: Doubles, pivot: int) -> None:
    """Bring a term in, or take it out again.

    The last row then holds the coefficients of the terms that are in, and the gradients of the others. The diagonal
    holds minus the variances of those coefficients, and the curvature that is left to the others.
    """
    for table in tables:
        line, size = table[pivot].copy(), table[pivot, pivot]
        for index in range(len(table)):
            row, share = table[index], line[index] / size
            for other in range(len(row)):
                row[other] -= share * line[other]
        for index in range(len(table)):
            table[index, pivot] = table[pivot, index] = line[index] / abs(size)
        table[pivot, pivot] = -1 / size


@kernel
def _gains(tables: Doubles, is_in: Mask, signs: Doubles, ridge: float, floors: Doubles, gains: Doubles) -> None:
    """What each term gains by being in, or minus infinity if it may not be."""
    left = np.zeros(len(is_in))
    gains[:] = 0
    for table in tables:
        for term in range(len(is_in)):
            gains[term] += table[-1, term] ** 2 / (2 * abs(table[term, term]))
            left[term] += table[term, term] - ridge
        for member in range(1, len(is_in)):
            if is_in[member]:
                for term in range(len(is_in)):
                    left[term] -= ridge * table[member, term] ** 2
    for term in range(len(is_in)):
        is_idle = not is_in[term] and (left[term] <= floors[term] or gains[term] < _LEAST_GAIN)
        if is_idle or signs[term] * tables[0, -1, term] < 0:
            gains[term] = -np.inf


@kernel
def _best_swap(
    tables: Doubles, is_in: Mask, penalties: Doubles, signs: Doubles, floors: Doubles, gains: Doubles
) -> tuple[int, int]:
    """The term to take out and the one to bring in, or zeros."""
    best, leaving, coming = _LEAST_GAIN, 0, 0
    after, freed, pulls = np.empty(len(is_in)), np.empty(len(is_in)), np.empty(len(is_in))
    for member in range(1, len(is_in)):
        if not is_in[member]:
            continue
        after[:], freed[:] = 0, 0
        for table in tables:
            variance, coefficient = -table[member, member], table[-1, member]
            for term in range(len(is_in)):
                share = table[member, term] / variance
                pulls[term] = table[-1, term] + share * coefficient
                freed[term] += share * table[member, term]
                after[term] += pulls[term] ** 2 / (2 * (table[term, term] + share * table[member, term]))
        for term in range(1, len(is_in)):
            gain = after[term] - penalties[term] - gains[member] + penalties[member]
            may_come = not is_in[term] and (gains[term] > -np.inf or freed[term] > 1e3 * floors[term])
            if may_come and gain > best + _TIE and signs[term] * pulls[term] >= 0:
                best, leaving, coming = gain, member, term
    return leaving, coming


@kernel
def _exchange(
    tables: Doubles,
    is_in: Mask,
    penalties: Doubles,
    signs: Doubles,
    ridge: float,
    most: int,
    swaps: int,
    gains: Doubles,
) -> None:
    """The constant comes first and always stays. Of terms that tie, the earlier wins."""
    floors, count = np.zeros(len(is_in)), -1
    _sweep(tables, np.int64(0))
    for term in range(len(is_in)):
        for table in tables:
            floors[term] += _NEW * abs(table[term, term])
    for term in range(len(is_in)):
        count += is_in[term]
        if term and is_in[term]:
            _sweep(tables, term)
    for moves_left in range(4 * len(is_in), -1, -1):
        _gains(tables, is_in, signs, ridge, floors, gains)
        leaving, coming, best = 0, 0, -np.inf
        for term in range(1, len(is_in)):
            if is_in[term] and gains[term] == -np.inf:  # its sign has turned
                leaving = term
            elif not is_in[term] and count < most and gains[term] - penalties[term] > best + _TIE:
                coming, best = term, gains[term] - penalties[term]
        if leaving:
            coming = 0
        elif swaps and not coming:
            leaving, coming = _best_swap(tables, is_in, penalties, signs, floors, gains)
            swaps -= 1
        if leaving == coming or not moves_left:
            break
        for term in (leaving, coming):
            if term:
                _sweep(tables, term)
                is_in[term] = not is_in[term]
                count += 1 if is_in[term] else -1
    for term in range(len(is_in)):
        gains[term] = -np.inf if is_in[term] else gains[term] - penalties[term]
