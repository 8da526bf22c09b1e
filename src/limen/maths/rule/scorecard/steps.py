"""Choosing a card's steps one by one, each where the boundary gains most from it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from limen.core.kernels import kernel
from limen.core.records import Array, Doubles
from limen.maths.rule.scorecard.loss import RIDGE, Fit, fit_boundary, ridges
from limen.maths.rule.scorecard.ranges import MISSING, OTHER, Bins

_TRIES = 4  # of the most promising steps, before a card counts as complete
_LEAST_GAIN = 0.05
_LEAST_FRESH = 1.05 * RIDGE  # below it a step holds for no rows, or for all
_NEW_FEATURE = 0.25  # in units of chance gains: of two equal steps, that of a feature already on the card wins
_PRIOR_ROWS = 20  # average rows that each category is mixed with to rank it


class Steps:
    """Every step that a card could have, numbered feature by feature.

    `ranks` puts each feature's bins in order: a number's by value, and a category's by what these rows show of them. A
    step holds above one rank, or where the value is missing. Missing values and other categories rank with the median.
    `directions` are the signs that each feature's steps must have, or 0.
    """

    def __init__(self, bins: Sequence[Bins], directions: Array, codes: Array, targets: Doubles) -> None:
        self.counts = np.array([each.size for each in bins])
        self.ranks = np.array([_ranks(each, own, targets) for each, own in zip(bins, codes, strict=True)], np.uint8)
        self.features = np.repeat(np.arange(len(bins)), self.counts)
        self.places = np.arange(len(self.features)) - (np.cumsum(self.counts) - self.counts)[self.features]
        self.places[np.cumsum(self.counts) - 1] = MISSING
        is_ranked = self.places != MISSING
        self.signs = directions[self.features] * is_ranked
        # Categories were ranked by the labels, so even those of no use part them: by a chi-squared of 2 / pi each.
        self.luck = np.array([max(len(each.levels) - 2, 0) / np.pi for each in bins])[self.features] * is_ranked

    def holds(self, step: int) -> Array:
        """Whether it does in each bin."""
        if self.places[step] == MISSING:
            return np.arange(MISSING + 1) == MISSING
        return self.ranks[self.features[step]] > self.places[step]

    def design(self, chosen: Array, codes: Array) -> Doubles:
        """A row of ones, and one for each step."""
        rows = (self.holds(step).take(codes[self.features[step]]) for step in chosen)
        return np.array([np.ones(codes.shape[1], bool), *rows], np.float64)

    def zigzag(self, chosen: Array, coefficients: Doubles) -> bool:
        """Whether some feature's points turn more than once."""
        order = chosen.argsort()
        order = order[self.places[chosen[order]] != MISSING]
        features, rises = self.features[chosen[order]], coefficients[order] > 0
        turning = features[1:][(features[1:] == features[:-1]) & (rises[1:] != rises[:-1])]
        return bool((turning[1:] == turning[:-1]).any())


def _ranks(bins: Bins, codes: Array, targets: Doubles) -> Array:
    ranks = np.arange(MISSING + 1)
    if len(bins.levels):
        counts = np.array([np.bincount(codes, weights, MISSING + 1)[: bins.size] for weights in targets])
        sizes = counts.sum(axis=0)
        excess = counts[1] - sizes * counts[1].sum() / (sizes.sum() or 1)
        order = np.argsort(excess / (sizes + _PRIOR_ROWS), kind="stable")
        ranks[order] = range(bins.size)
        ranks[OTHER:] = np.searchsorted(np.cumsum(sizes[order]), sizes.sum() / 2)
    else:
        ranks[OTHER:] = np.searchsorted(bins.ends, bins.fill)
    return ranks


class Draft(NamedTuple):
    """A card before its points are whole. The first coefficient is the constant."""

    chosen: Array
    coefficients: Doubles


def grow(steps: Steps, codes: Array, targets: Doubles, most: int) -> list[Draft]:
    """Drafts of 0, 1, 2... steps. A step that a later one turns against its feature's direction is dropped."""
    chosen, design = np.empty(0, np.intp), np.ones((1, codes.shape[1]))
    fit = fit_boundary(design, targets, np.zeros(1))
    drafts = [Draft(chosen, fit.coefficients)]
    while len(chosen) < most:
        for new, start in islice(_additions(steps, codes, chosen, design, fit), _TRIES):
            rows = np.vstack([design, steps.design(new[-1:], codes)[1]])
            trial = fit_boundary(rows, targets, start)
            while not (kept := np.append(True, steps.signs[new] * trial.coefficients[1:] >= 0)).all():
                new, rows = new[kept[1:]], rows[kept]
                trial = fit_boundary(rows, targets, trial.coefficients[kept])
            if trial.value < fit.value - _LEAST_GAIN and not steps.zigzag(new, trial.coefficients[1:]):
                chosen, design, fit = new, rows, trial
                drafts[len(new) :] = [Draft(new, fit.coefficients)]
                break
        else:
            break
    return drafts


def _additions(steps: Steps, codes: Array, chosen: Array, design: Doubles, fit: Fit) -> Iterator[Draft]:
    """With one step more, the best first, and with the coefficients that would be right if the loss were quadratic."""
    coefficients, weighted = fit.coefficients, design * fit.curves
    inverse = np.linalg.inv(weighted @ design.T + np.diag(ridges(len(design))))
    by_row = np.zeros((codes.shape[1], (len(design) + 8) // 8 * 8), np.float32)  # in whole vectors
    by_row[:, 0], by_row[:, 1 : len(design) + 1] = fit.slopes, weighted.T
    sums = np.empty((len(steps.features), by_row.shape[1]), np.float32)
    _sum_over_steps(codes, steps.ranks, steps.counts, by_row, sums)
    crossed = sums[:, 1 : len(design) + 1].astype(np.float64)
    shadows = crossed @ inverse  # each step's regression on the chosen ones
    fresh = (crossed[:, 0] - np.einsum("ij,ij->i", shadows, crossed)).clip(0) + RIDGE
    sizes = (sums[:, 0] - shadows @ (design @ fit.slopes - ridges(len(design)) * coefficients)) / fresh
    is_new = np.bincount(steps.features[chosen], minlength=len(codes))[steps.features] == 0
    noise = fit.slopes @ fit.slopes / (fit.curves.sum() + 1e-300)  # the variance of a slope for each unit of curvature
    gains = sizes**2 * fresh / 2 - noise * np.where(is_new, steps.luck + _NEW_FEATURE, steps.luck / 2)
    gains[(steps.signs * sizes < 0) | (fresh < _LEAST_FRESH)] = gains[chosen] = -np.inf
    while gains[step := gains.argmax()] > 0:
        gains[step] = -np.inf
        draft = Draft(np.append(chosen, step), np.append(coefficients - shadows[step] * sizes[step], sizes[step]))
        if not steps.zigzag(draft.chosen, draft.coefficients[1:]):
            yield draft


@kernel
def _sum_over_steps(codes: Array, ranks: Array, counts: Array, by_row: Array, sums: Array) -> None:
    """For each step, add up the rows of `by_row` where it holds."""
    width, first = by_row.shape[1], 0
    totals = np.empty((MISSING + 1, width), np.float32)
    for feature in range(len(codes)):
        bins, rank, count = codes[feature], ranks[feature], counts[feature]
        totals[:count], totals[MISSING] = 0, 0
        for row in range(len(bins)):
            place = MISSING if bins[row] == MISSING else rank[bins[row]]
            for column in range(width):
                totals[place, column] += by_row[row, column]
        for column in range(width):
            sums[first + count - 1, column] = totals[MISSING, column]
            totals[rank[MISSING], column] += totals[MISSING, column]
        for place in range(count - 1, 0, -1):
            for column in range(width):
                sums[first + place - 1, column] = totals[place, column]
                totals[place - 1, column] += totals[place, column]
        first += count
