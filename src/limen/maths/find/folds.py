"""Which examples belong together, and are therefore held out together."""

from dataclasses import dataclass

import numpy as np

from limen.maths.find.sample import Sample
from limen.maths.records import Array, Doubles

_LEAST_PARTS = 4


@dataclass(frozen=True)
class Examples:
    """The examples' rows, and for each its group (numbered from 0), its fold and its weight (they sum to 1).

    `parts` are what is held out whole: the groups, or pieces of them when there are very few.
    """

    rows: Array
    groups: Array
    parts: Array
    folds: Array
    weights: Doubles

    @property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def independent(self) -> float:
        """A group of `n` is worth `sqrt(n)` unrelated examples: more than one, far fewer than `n`."""
        return float(np.sqrt(np.bincount(self.groups)).sum())


def arrange_examples(sample: Sample, folds: int, rng: np.random.Generator) -> Examples:
    """Group, weigh and deal the examples into folds."""
    rows = sample.rows[sample.examples]
    groups = np.arange(len(rows)) if sample.groups is None else np.unique(sample.groups, return_inverse=True)[1]
    weights = np.bincount(groups)[groups] ** -0.5
    places = np.arange(len(rows))[:, None] if sample.example_places is None else sample.example_places
    parts = _halve_until_enough(groups, places)
    return Examples(rows, groups, parts, _deal(parts, folds, rng), weights / weights.sum())


def _halve_until_enough(groups: Array, places: Array) -> Array:
    """With under four groups, holding one out would leave too little: cut the largest across its length."""
    parts = groups.copy()
    while parts.max() + 1 < min(_LEAST_PARTS, len(parts)):
        members = np.flatnonzero(parts == np.bincount(parts).argmax())
        along = places[members, np.ptp(places[members], axis=0).argmax()]
        parts[members[np.argsort(along, kind="stable")[len(members) // 2 :]]] = parts.max() + 1
    return parts


def _deal(groups: Array, folds: int, rng: np.random.Generator) -> Array:
    """A fold for each example, keeping groups whole and folds about equally large."""
    sizes = np.bincount(groups)
    shuffled = rng.permutation(len(sizes))
    fold_of, loads = np.empty(len(sizes), np.intp), np.zeros(min(folds, len(sizes)))
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold_of[group] = loads.argmin()
        loads[fold_of[group]] += sizes[group]
    return fold_of[groups]
