"""Learn whichever statistic was asked for, with one model more for each fold that it leaves out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from limen.core.records import Array
from limen.core.sample import Sample
from limen.maths.find.cross_fit import TrainingSet
from limen.maths.find.statistics.ensemble import learn_ensembles
from limen.maths.find.statistics.gaussian import learn_gaussians
from limen.maths.find.statistics.mixture import learn_mixtures
from limen.maths.rule.formula import Formula

Learner: TypeAlias = Callable[[TrainingSet], Sequence[Any]]


def _formulas(training: TrainingSet) -> list[Any]:
    """Zenkov's rule for examples against unlabelled rows, weighted equally.

    Its class-averaged error is `(1 + F(a) - a) / 2`, so it minimises the very criterion that then sets the threshold.
    """
    from limen.maths.rule.learn import learn_formula
    from limen.maths.rule.settings import RuleSettings

    examples, settings = training.examples, RuleSettings(seed=int(training.rng.integers(2**31)))
    rows, folds = training.rows, training.folds
    is_example = np.arange(len(rows)) < len(examples.rows)
    groups = np.r_[examples.parts, examples.parts.max() + 1 + np.arange(len(training.unlabelled))]

    def without(fold: int) -> Formula:
        kept = folds != fold
        own, others = examples.weights[kept[is_example]], np.count_nonzero(kept & ~is_example)
        weights = np.r_[own / own.sum(), np.full(others, 1 / others)]
        return learn_formula(
            Sample(rows[kept], training.features, is_example[kept] * 1, (0, 1), groups[kept], weights), settings
        )

    final, *others = (without(fold) for fold in range(-1, examples.fold_count))
    scale = np.sort(final.score(rows))
    return [final, *(_OnScale(other, np.sort(other.score(rows)), scale) for other in others)]


@dataclass(frozen=True)
class _OnScale:
    """A formula's scores moved, rank for rank, to another's scale: two good formulas agree on little but their zero."""

    formula: Formula
    own: Array
    other: Array

    def score(self, rows: Array) -> Array:
        first, last = (np.searchsorted(self.own, self.formula.score(rows), side) for side in ("left", "right"))
        return self.other[((first + last) // 2).clip(max=len(self.other) - 1)]


LEARNERS: dict[str, Learner] = {
    "auto": learn_ensembles,
    "gaussian": lambda at: learn_gaussians(at.scaling, at.examples.rows, at.examples.folds),
    "mixture": lambda at: learn_mixtures(at.scaling, at.examples.rows, at.examples.folds, at.rng),
    "rule": _formulas,
}
