"""Labelled rows and their costs, in the form that the solvers read; drawing samples and folds from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from limen.core.features import Features
from limen.core.kin import kin_groups
from limen.core.records import Array, Doubles
from limen.core.sample import Quota

FOLDS = 5
FEWEST_TO_SPLIT = 2 * FOLDS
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

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, positions: Array) -> "Problem":
        columns, labels, weights = self.columns.take(positions, axis=1), self.labels[positions], self.weights[positions]
        row_costs = None if self.row_costs is None else self.row_costs[:, positions]
        groups = None if self.groups is None else self.groups[positions]
        return Problem(columns, labels, weights, self.costs, row_costs, groups)

    @cached_property
    def spending(self) -> Doubles:
        """The weighted cost of each decision for each row."""
        return (self.costs.T.take(self.labels, axis=1) if self.row_costs is None else self.row_costs) * self.weights

    def spent(self, decisions: Array) -> Doubles:
        return self.spending[decisions, np.arange(len(self))]

    def mean_cost(self, decisions: Array) -> float:
        return float(self.spent(decisions).sum() / self.weights.sum())

    @cached_property
    def memberships(self) -> Doubles:
        """Each row's weight as a member of each class."""
        return _as_evidence((self.labels == np.arange(len(self.costs))[:, None]) * self.weights)

    @cached_property
    def targets(self) -> Doubles:
        """What the log-odds are fitted to. With `stakes`, their expectation gives the decision of least cost.

        With a cost matrix these are the classes. With costs by row they are what each decision saves over the worst.
        """
        return self.memberships if self.row_costs is None else _as_evidence(self.spending.max(axis=0) - self.spending)

    @property
    def stakes(self) -> Doubles:
        return self.costs if self.row_costs is None else 1 - np.eye(len(self.costs))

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
