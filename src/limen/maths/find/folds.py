"""Which rows belong together, and are therefore held out together."""

from dataclasses import dataclass, replace

import numpy as np

from limen.core.kin import digests, in_order_of_appearance, kin_groups
from limen.core.records import Array, Doubles
from limen.core.sample import Sample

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


def arrange_sample(sample: Sample, rng: np.random.Generator) -> Sample:
    """The examples, each once, then the unlabelled rows in random order; with kin in one group.

    An example's group keeps the number that it had or, without one, takes the position of its first example.
    """
    count = len(sample.labelled)
    sample = sample.take(np.r_[sample.labelled, rng.permutation(sample.unlabelled)])
    groups = np.arange(len(sample.rows)) if sample.groups is None else sample.groups.copy()
    # A value that many unlabelled rows share, such as 0 or "", only says that they have no group.
    others = groups[count:]
    fillers = np.flatnonzero(np.bincount(others)[others] > len(others) / 5)
    others[fillers] = groups.max() + 1 + fillers
    if sample.places is not None:  # pixels are related by their places, and equal values are chance
        return replace(sample, groups=groups)
    kin = kin_groups(sample.rows, sample.labels + 1, sample.features, groups, are_outcomes=False)
    related = groups[np.unique(kin, return_index=True)[1]][kin]
    kept = np.sort(np.unique(np.c_[kin[:count], digests(sample.rows[:count]).view(np.int64)], True, axis=0)[1])
    if len(kept) < 2:  # examples that are all alike stay single, or none could be held out
        return replace(sample, groups=groups)
    return replace(sample, groups=related).take(np.r_[kept, count : len(groups)])


def arrange_unlabelled(sample: Sample, examples: Examples) -> tuple[Array, Array]:
    """A fold for each unlabelled row, which is that of any kin among the examples; and the rows to learn from.

    Those are an even thinning to one row a group. A learner that met each member many times would learn it by heart.
    """
    groups = in_order_of_appearance(np.asarray(sample.groups)[np.r_[sample.unlabelled, sample.labelled]])
    others, own = np.split(groups, [len(sample.unlabelled)])
    fold_of = np.arange(groups.max() + 1) % examples.fold_count
    fold_of[own] = examples.folds
    count = max(others.max() + 1, min(len(others), _LEAST_TAUGHT))
    return fold_of[others], np.argsort(others, kind="stable")[np.arange(count) * len(others) // count]


def arrange_examples(sample: Sample, folds: int, rng: np.random.Generator) -> Examples:
    """Group, weigh and deal the examples into folds."""
    known = sample.take(sample.labelled)
    groups = np.unique(np.asarray(known.groups), return_inverse=True)[1]
    weights = np.bincount(groups)[groups] ** -0.5
    parts = _halve_until_enough(groups, np.arange(len(groups))[:, None] if known.places is None else known.places)
    return Examples(known.rows, groups, parts, _deal(parts, folds, rng), weights / weights.sum())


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
