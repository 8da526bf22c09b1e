"""Cross-fitting: scores that behave as those of new rows will, each from a model that never saw the row or its group.

The paper knows the distribution of `T` within the class. These scores take the place of that knowledge.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from limen.core.features import Features
from limen.core.kin import digests, in_order_of_appearance, kin_groups
from limen.core.records import Array, Doubles, Floats
from limen.core.sample import Sample
from limen.maths.find.smoothing import Smoother, learn_smoother
from limen.maths.find.statistics.preprocessing import Scaling

_LEAST_PARTS = 4  # with fewer, holding one out would leave too little
_LEAST_TRAINING_ROWS = 100  # unlabelled ones, even if they are of fewer groups
_LARGEST_GROUP = 0.2  # of the unlabelled rows; a value that more share, such as 0 or "", says that they have no group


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
    def effective_size(self) -> float:
        """A group of `n` counts as `sqrt(n)` unrelated examples: more than one, far fewer than `n`."""
        return float(np.sqrt(np.bincount(self.groups)).sum())


@dataclass(frozen=True)
class TrainingSet:
    """What a statistic may learn from. `rows` and their `folds` are the examples', then the unlabelled ones'."""

    features: Features
    scaling: Scaling
    examples: Examples
    unlabelled: Array
    unlabelled_folds: Array
    rng: np.random.Generator

    @property
    def rows(self) -> Array:
        return np.concatenate([self.examples.rows, self.unlabelled])

    @property
    def folds(self) -> Array:
        return np.r_[self.examples.folds, self.unlabelled_folds]


def arrange_sample(sample: Sample, rng: np.random.Generator) -> Sample:
    """The examples, each once, then the unlabelled rows in random order; with kin in one group.

    An example's group keeps the number that it had or, without one, takes the position of its first example.
    """
    count = len(sample.labelled)
    sample = sample.take(np.r_[sample.labelled, rng.permutation(sample.unlabelled)])
    groups = np.arange(len(sample.rows)) if sample.groups is None else sample.groups.copy()
    others = groups[count:]
    fillers = np.flatnonzero(np.bincount(others)[others] > _LARGEST_GROUP * len(others))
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
    count = max(others.max() + 1, min(len(others), _LEAST_TRAINING_ROWS))
    return fold_of[others], np.argsort(others, kind="stable")[np.arange(count) * len(others) // count]


def arrange_examples(sample: Sample, folds: int, rng: np.random.Generator) -> Examples:
    """Group, weigh and deal the examples into folds."""
    known = sample.take(sample.labelled)
    groups = np.unique(np.asarray(known.groups), return_inverse=True)[1]
    weights = np.bincount(groups)[groups] ** -0.5
    parts = _halve_until_enough(groups, np.arange(len(groups))[:, None] if known.places is None else known.places)
    return Examples(known.rows, groups, parts, _deal(parts, folds, rng), weights / weights.sum())


def _halve_until_enough(groups: Array, places: Array) -> Array:
    """Cut the largest group across its length until there are enough parts."""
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


class Scorer(Protocol):
    def score(self, rows: Array, /) -> Array: ...


@dataclass(frozen=True)
class HeldOut:
    """Scores of the examples and of the unlabelled rows, and what the final model itself gives to both."""

    smoother: Smoother | None
    examples: Floats
    unlabelled: Floats
    final_examples: Floats
    final_unlabelled: Floats


def score_held_out(
    sample: Sample, models: Sequence[Scorer], example_folds: Array, unlabelled_folds: Array, smoothed: bool
) -> HeldOut:
    """`models` are the final one, then the one without each fold. Fold -1 is scored by the final model."""
    pixels, windows = (
        sample.windows if smoothed and sample.windows else (sample.rows, np.arange(len(sample.rows))[:, None])
    )
    examples, unlabelled = windows[sample.labelled], windows[sample.unlabelled]
    final_examples, final_unlabelled = (_score(models[0], pixels, each) for each in (examples, unlabelled))
    scores = [final_examples.copy(), final_unlabelled.copy(), final_examples, final_unlabelled]
    for fold, model in enumerate(models[1:]):
        for target, windows, folds in ((scores[0], examples, example_folds), (scores[1], unlabelled, unlabelled_folds)):
            if (folds == fold).any():
                target[folds == fold] = _score(model, pixels, windows[folds == fold])
    if examples.shape[1] == 1:
        return HeldOut(None, *(each[:, 0] for each in scores))
    smoother = learn_smoother(scores[0], scores[1])
    return HeldOut(smoother, *map(smoother.windows, scores))


def _score(model: Scorer, rows: Array, windows: Array) -> Floats:
    """Score each row once, however many windows hold it. Position -1 gives NaN."""
    needed = np.zeros(len(rows) + 1, bool)
    needed[windows] = True
    positions = np.flatnonzero(needed[:-1])
    scores = np.full(len(rows) + 1, np.nan, np.float32)
    scores[positions] = model.score(rows[positions])
    return scores[windows]
