"""Which rows belong together, and are therefore held out together."""

from dataclasses import dataclass, replace

import numpy as np

from limen.maths.features import Features
from limen.maths.find.sample import Sample
from limen.maths.kin import digests, in_order_of_appearance, kin_groups
from limen.maths.records import Array, Doubles

_LEAST_PARTS = 4
_LEAST_TAUGHT = 100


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


def with_kin(sample: Sample, features: Features) -> Sample:
    """With each example once, kin in one group, and a group for every unlabelled row.

    An example's group keeps the number that it had or, without one, takes the position of its first example.
    """
    count = len(sample.examples)
    own = np.arange(count) if sample.groups is None else sample.groups
    fresh = (
        max(own.max(), 0 if sample.unlabelled_groups is None else sample.unlabelled_groups.max())
        + 1
        + np.arange(len(sample.unlabelled))
    )
    if sample.example_places is not None:  # pixels are related by their places, and equal values are chance
        return replace(sample, groups=own, unlabelled_groups=fresh)
    others = fresh if sample.unlabelled_groups is None else sample.unlabelled_groups
    # A value that many unlabelled rows share, such as 0 or "", only says that they have no group.
    given = np.r_[own, np.where(np.bincount(others)[others] > len(others) / 5, fresh, others)]
    rows = sample.rows[np.r_[sample.examples, sample.unlabelled]]
    kin = kin_groups(rows, (np.arange(len(rows)) < count) * 1, features, given, are_outcomes=False)
    groups = given[np.unique(kin, return_index=True)[1]][kin]
    kept = np.sort(np.unique(np.c_[kin[:count], digests(rows[:count]).view(np.int64)], True, axis=0)[1])
    return replace(sample, examples=sample.examples[kept], groups=groups[kept], unlabelled_groups=groups[count:])


def arrange_unlabelled(sample: Sample, examples: Examples) -> tuple[Array, Array]:
    """A fold for each unlabelled row, which is that of any kin among the examples; and the rows to learn from.

    Those are an even thinning to one row a group. A learner that met each member many times would learn it by heart.
    """
    assert sample.groups is not None and sample.unlabelled_groups is not None
    groups = in_order_of_appearance(np.r_[sample.unlabelled_groups, sample.groups])
    others, own = np.split(groups, [len(sample.unlabelled)])
    fold_of = np.arange(groups.max() + 1) % examples.fold_count
    fold_of[own] = examples.folds
    count = max(others.max() + 1, min(len(others), _LEAST_TAUGHT))
    return fold_of[others], np.argsort(others, kind="stable")[np.arange(count) * len(others) // count]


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
