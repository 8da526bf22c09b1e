"""Examples against unlabelled rows, as the learners see them."""

from dataclasses import dataclass

import numpy as np

from limen.core.features import Features
from limen.core.records import Array, Doubles, Floats
from limen.maths.find.folds import Examples
from limen.maths.find.statistics.preprocessing import Scaling


@dataclass(frozen=True)
class TrainingSet:
    """What a statistic may learn from. `blended` says that its scores will be averaged with those of neighbours."""

    features: Features
    scaling: Scaling
    examples: Examples
    unlabelled: Array
    unlabelled_folds: Array
    blended: bool
    rng: np.random.Generator


@dataclass(frozen=True)
class Training:
    """Embedded rows, the examples first, with the fold of each row.

    `weights` has one entry per example and sums to 1. `independent` is how many unrelated examples they are worth.
    """

    tiles: Floats
    folds: Array
    weights: Doubles
    independent: float
    blended: bool

    @property
    def examples(self) -> int:
        return len(self.weights)

    @property
    def fold_count(self) -> int:
        return int(self.folds[: self.examples].max()) + 1
