"""Labelled rows and their costs, in the form that the solvers read; drawing samples and folds from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from limen.core.features import Features
from limen.core.kin import kin_groups
from limen.core.records import Array, Doubles
from limen.core.sample import Quota
from limen.maths.rule.costs import boundary_log_odds
from limen.maths.rule.solvers.newton import class_probabilities

FOLDS = 5
SEARCH_ROWS = 30_000  # for choosing the terms and the band
_LARGE = 0.05  # of the rows
FEWEST_TO_SPLIT = 2 * FOLDS
_FEW_MISTAKES = 3
_MOST_VALUES = 25_000_000


@dataclass(frozen=True)
class Problem:
    """The last axis of each array but `costs` runs over the rows."""

    columns: Doubles  # (features, rows)
    labels: Array
    weights: Doubles
    costs: Doubles  # [true class, decision]
    row_costs: Doubles | None = None  # (decisions, rows), in place of `costs`
    groups: Array | None = None
    directions: Mapping[int, int] = field(default_factory=dict)  # of the score, in each monotone feature
    beliefs: Doubles | None = None  # (classes, rows): probabilities that take the place of the labels in `targets`

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, positions: Array) -> "Problem":
        columns, labels, weights = self.columns.take(positions, axis=1), self.labels[positions], self.weights[positions]
        row_costs = None if self.row_costs is None else self.row_costs[:, positions]
        groups = None if self.groups is None else self.groups[positions]
        beliefs = None if self.beliefs is None else self.beliefs[:, positions]
        return Problem(columns, labels, weights, self.costs, row_costs, groups, self.directions, beliefs)

    @cached_property
    def spending(self) -> Doubles:
        """The weighted cost of each decision for each row. With `beliefs`, what they expect, in units of their own."""
        if self.beliefs is not None:
            return self.stakes.T @ self.targets
        return (self.costs.T.take(self.labels, axis=1) if self.row_costs is None else self.row_costs) * self.weights

    def spent(self, decisions: Array) -> Doubles:
        return self.spending[decisions, np.arange(len(self))]

    def mean_cost(self, decisions: Array) -> float:
        return float(self.spent(decisions).sum() / self.weights.sum())

    def regret(self, decisions: Array) -> float:
        """What the decisions cost in all, beyond the best for each row's true class."""
        return float(self.spent(decisions).sum() - self._least_cost)

    def is_clearly_less(self, regret: float, other: float, share: float) -> bool:
        """By that share of it, and by a few mistakes."""
        return bool(other - regret > share * regret + _FEW_MISTAKES * np.ptp(self.spending, axis=0).mean())

    @cached_property
    def _least_cost(self) -> float:
        if self.beliefs is None:
            return float(self.spending.min(axis=0).sum())
        if self.row_costs is None:
            return float(self.stakes.min(axis=1) @ self.targets.sum(axis=1))
        return float(self.targets.sum() - replace(self, beliefs=None).targets.max(axis=0).sum())

    @cached_property
    def memberships(self) -> Doubles:
        """Each row's weight as a member of each class."""
        return _as_evidence((self.labels == np.arange(len(self.costs))[:, None]) * self.weights)

    @cached_property
    def targets(self) -> Doubles:
        """What the log-odds are fitted to. With `stakes`, their expectation gives the decision of least cost.

        With a cost matrix these are the classes. With costs by row they are what each decision saves over the worst.
        """
        if self.beliefs is not None:
            return self.beliefs * replace(self, beliefs=None).targets.sum(axis=0)
        return self.memberships if self.row_costs is None else _as_evidence(self.spending.max(axis=0) - self.spending)

    @property
    def stakes(self) -> Doubles:
        return self.costs if self.row_costs is None else 1 - np.eye(len(self.costs))

    def cheapest(self, log_odds: Doubles) -> Array:
        """The decisions of least expected cost."""
        if len(log_odds) == 1:
            return (log_odds[0] > boundary_log_odds(self.stakes)).astype(np.intp)
        return (self.stakes.T @ class_probabilities(log_odds)).argmin(axis=0)

    @cached_property
    def _emphasis(self) -> Doubles:
        """The root of what a mistake on each class costs. The cost itself would waste too many rows."""
        regrets = (self.stakes - self.stakes.min(axis=1, keepdims=True)).sum(axis=1, keepdims=True)
        emphasis = (regrets / regrets.max()).clip(1e-4) ** 0.5
        return emphasis * (self.targets.sum() / (emphasis * self.targets).sum() if self.targets.any() else 1)

    @cached_property
    def tilted_targets(self) -> Doubles:
        """Logistic regression fits best about even odds. These weights move that place towards the boundary."""
        return self._emphasis * self.targets

    @property
    def tilt(self) -> Doubles:
        """What fitting `tilted_targets` adds to the log-odds."""
        return np.diff(np.log(self._emphasis), axis=0) if len(self.costs) == 2 else np.log(self._emphasis)

    def sample(self, size: int, seed: int) -> "Problem":
        if len(self) <= size:
            return self
        positions, factors = Quota(size).draw(self.labels, seed)
        drawn = self.take(positions)
        return replace(drawn, weights=drawn.weights * factors)

    def merged(self, features: Features) -> "Problem":
        """Sorted, with kin in one group, and the copies of a row in a group as one heavier row."""
        table = np.vstack([self.columns, self.labels, *([] if self.row_costs is None else [self.row_costs])])
        order = np.lexsort(table[::-1])
        ordered, table = self.take(order), table[:, order]
        groups = kin_groups(ordered.columns.T, ordered.labels, features, ordered.groups)
        differs = (table[:, 1:] != table[:, :-1]) & ~(np.isnan(table[:, 1:]) & np.isnan(table[:, :-1]))
        patterns = np.cumsum(np.r_[0, differs.any(axis=0)])
        _, firsts, copies = np.unique(patterns * len(self) + groups, return_index=True, return_inverse=True)
        return replace(
            ordered.take(firsts), weights=np.bincount(copies, ordered.weights).astype(float), groups=groups[firsts]
        )


def affordable_rows(width: int) -> int:
    """How many rows of so many columns or terms are worth holding in memory."""
    return max(_MOST_VALUES // max(width, 1), 5_000)


def split_rows(labels: Array, groups: Array | None, enough: int, seed: int) -> list[tuple[Array, Array]]:
    """Training and held-out positions, for as many of the folds as it takes to hold out enough rows.

    The groups, or else the rows, are dealt to the folds class by class. A group goes by the class of its first row.
    """
    units = np.arange(len(labels))
    if groups is not None:  # a class that lies in one group could never be learned without it, so it is split
        is_lone = np.isin(labels, classes_in_one_group(labels, groups))
        units = np.where(is_lone, -1 - units, np.unique(groups, return_inverse=True)[1])
    _, first, group = np.unique(units, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(first))
    dealt = np.empty(len(first), np.intp)
    dealt[shuffled[np.argsort(labels[first][shuffled], kind="stable")]] = np.arange(len(first)) % FOLDS
    folds = dealt[group]
    count = int(np.searchsorted(np.cumsum(np.bincount(folds)), enough)) + 1
    # A few large groups can leave the first folds nearly without a large class.
    whole = np.bincount(labels) / len(labels)
    while count < FOLDS and groups is not None:
        held = np.bincount(labels[folds < count], minlength=len(whole))
        if not (held < whole * held.sum() / 2)[whole > _LARGE].any():
            break
        count += 1
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)[:count]]


def classes_in_one_group(labels: Array, groups: Array) -> list[int]:
    return [label for label in np.unique(labels).tolist() if np.ptp(groups[labels == label]) == 0]


def _as_evidence(targets: Doubles) -> Doubles:
    """Rescale weights so that a log-likelihood means what it does for unweighted rows.

    The factor makes the variance of the constant model's gradient equal its curvature.
    """
    weights = targets.sum(axis=0)
    if not weights.any():
        return targets
    targets, weights = targets / weights.max(), weights / weights.max()
    shares = targets.sum(axis=1) / weights.sum()
    variance = np.square(targets - np.outer(shares, weights)).sum()
    return targets * (weights.sum() * shares @ (1 - shares) / variance if variance > 1e-12 else 1.0)
