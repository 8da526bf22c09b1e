"""Cross-fitting: scores that behave as those of new rows will, each from a model that never saw the row or its group.

The paper knows the distribution of `T` within the class. These scores take the place of that knowledge.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from limen.core.features import Features, numbered_features
from limen.core.kin import digests, in_order_of_appearance, kin_groups
from limen.core.records import Array, Doubles, Floats, Mask, Scorer
from limen.core.sample import Sample
from limen.maths.find.statistics.preprocessing import Scaling, learn_scaling

_LEAST_PARTS = 4  # with fewer, holding one out would leave too little
_LEAST_TRAINING_ROWS = 100  # unlabelled ones, even if they are of fewer groups
_MOST_TRAINING_ROWS = 6_000  # unlabelled ones, for speed; the others only calibrate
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


@dataclass(frozen=True)
class Folds:
    """A sample with its examples first, and the fold of each row.

    The `background` that the examples are told from holds unlabelled rows and counter-examples, by position. Only
    the `columns` in a mask are learned from, if there is one.
    """

    sample: Sample
    examples: Examples
    of_row: Array
    background: Array
    rng: np.random.Generator
    columns: Mask | None = None

    @property
    def against(self) -> Array:
        return np.flatnonzero(self.sample.labels > 0)

    def training(self, described: Array | None = None) -> TrainingSet:
        """Of the sample's own columns, or of others by which its rows are `described`."""
        rows = self.sample.rows if described is None else described
        features = self.sample.features if described is None else numbered_features(rows.shape[1])
        examples, others = replace(self.examples, rows=rows[: len(self.examples.rows)]), rows[self.background]
        scaling = learn_scaling(examples.rows, others, features)
        scaling = scaling if self.columns is None or described is not None else scaling.only(self.columns)
        return TrainingSet(features, scaling, examples, others, self.of_row[self.background], self.rng)


def arrange(sample: Sample, count: int, rng: np.random.Generator) -> Folds:
    """Deal a sample of one class into so many folds, or as many as it has parts."""
    sample = _arrange_sample(sample, rng)
    examples = _arrange_examples(sample, count, rng)
    others, chosen = _arrange_others(sample, examples)
    background = _with_counter_examples(sample, examples, sample.unlabelled[chosen[:_MOST_TRAINING_ROWS]], rng)
    return Folds(sample, examples, np.r_[examples.folds, others], background, rng)


def _with_counter_examples(sample: Sample, examples: Examples, unlabelled: Array, rng: np.random.Generator) -> Array:
    """Each weighs as much as an example, up to half of the whole: the rest must stand for all that nobody labelled."""
    against = np.flatnonzero(sample.labels > 0)
    if not len(against):
        return unlabelled
    groups = np.unique(np.asarray(sample.groups)[against], return_inverse=True)[1]
    weights = np.bincount(groups)[groups] ** -0.5
    count = int(len(unlabelled) * min(weights.sum() / (weights.sum() + examples.effective_size), 0.5))
    return np.r_[rng.permutation(unlabelled)[count:], rng.choice(against, count, p=weights / weights.sum())]


def _arrange_sample(sample: Sample, rng: np.random.Generator) -> Sample:
    """Each example once, the unlabelled rows in random order, and the counter-examples; with kin in one group.

    An example's group keeps the number that it had or, without one, takes the position of its first example.
    """
    count = len(sample.examples)
    sample = sample.take(np.r_[sample.examples, rng.permutation(sample.unlabelled), np.flatnonzero(sample.labels > 0)])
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


def _arrange_others(sample: Sample, examples: Examples) -> tuple[Array, Array]:
    """A fold for each other row, which is that of any kin among the examples; and the unlabelled rows to learn from.

    Those are an even thinning to one row a group. A learner that met each member many times would learn it by heart.
    """
    groups = in_order_of_appearance(np.asarray(sample.groups)[np.r_[np.flatnonzero(sample.labels), sample.examples]])
    rest, own = np.split(groups, [len(groups) - len(examples.rows)])
    others = rest[: len(sample.unlabelled)]
    fold_of = np.arange(groups.max() + 1) % examples.fold_count
    fold_of[own] = examples.folds
    count = max(others.max() + 1, min(len(others), _LEAST_TRAINING_ROWS))
    return fold_of[rest], np.argsort(others, kind="stable")[np.arange(count) * len(others) // count]


def _arrange_examples(sample: Sample, folds: int, rng: np.random.Generator) -> Examples:
    """Group, weigh and deal the examples into folds."""
    known = sample.take(sample.examples)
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


class HeldOut(NamedTuple):
    """Scores of the examples, unlabelled rows and counter-examples, and what the final model gives to the first two.

    In a scene they may be `smoothed`, and `outline` is then the level of the class's edge, if that was sought.
    """

    examples: Floats
    unlabelled: Floats
    against: Floats
    final_examples: Floats
    final_unlabelled: Floats
    smoothed: bool = False
    outline: float | None = None

    @classmethod
    def of(cls, sample: Sample, held: Floats, final: Floats) -> "HeldOut":
        examples, unlabelled = sample.examples, sample.unlabelled
        return cls(held[examples], held[unlabelled], held[sample.labels > 0], final[examples], final[unlabelled])


def score_held_out(folds: Folds, models: Sequence[Scorer], examples_only: bool) -> HeldOut:
    """`models` are the final one, then the one without each fold. It may be that only examples were learned from."""
    sample = folds.sample
    final = models[0].score(sample.rows).astype(np.float32, copy=False)
    return HeldOut.of(sample, rescored(folds, models, final.copy(), (sample.labels == 0) | (not examples_only)), final)


def rescored(folds: Folds, models: Sequence[Scorer], scores: Floats, rows: Mask) -> Floats:
    """Give these rows the scores of the models that did not see them."""
    for fold, model in enumerate(models[1:]):
        if len(own := np.flatnonzero((folds.of_row == fold) & rows)):
            scores[own] = model.score(folds.sample.rows[own])
    return scores


def mean_rank(scores: Array, ordered: Array) -> float:
    """The chance that one of the scores beats one of the ordered ones: the area under the ROC curve."""
    below, up_to = (np.searchsorted(ordered, scores, side) for side in ("left", "right"))
    return float((below + up_to).mean() / (2 * len(ordered)))
