"""The default statistic: the mean of a forest and a smooth function, both taught examples against unlabelled rows.

With the two sides weighted equally each learner estimates `r / (1 + r)`, where `r` is the density of the class over
that of all unlabelled rows. That rises with the class's posterior probability, whatever its share.
"""

from functools import cached_property

import numpy as np

from limen.core.records import Array, Floats, Record, require
from limen.core.tiles import score_in_chunks
from limen.maths.find.statistics.forest import Forest, encode
from limen.maths.find.statistics.growing import grow_forest
from limen.maths.find.statistics.kernel_ridge import KernelRidge, fit_kernel_ridge
from limen.maths.find.statistics.preprocessing import Embedding, learn_embedding
from limen.maths.find.statistics.training import Training, TrainingSet

_FIRST_STAGE = 32


class Ensemble(Record, frozen=True, tag="learned", dict=True):
    """Scores about 0 far from the class, 0.5 where it is as dense as the unlabelled rows, and towards 1 beyond.

    The first `first_stage` trees vote first, and a row for which none says yes scores 0 without paying for the rest.
    """

    embedding: Embedding
    forest: Forest
    kernel_ridge: KernelRidge
    first_stage: int

    def __post_init__(self) -> None:
        needed = max(self.forest.inputs_needed, self.kernel_ridge.inputs_needed)
        require(needed <= self.embedding.width, "the statistic reads more inputs than its embedding has")

    @property
    def columns_needed(self) -> int:
        return self.embedding.scaling.columns_needed

    def score(self, rows: Array) -> Floats:
        return score_in_chunks(self._scout if self.first_stage > 0 else self._score_fully, rows, self.embedding.width)

    def _scout(self, rows: Array) -> Floats:
        scores = self._scouting.vote(encode(self.embedding.tiles(rows)))
        near = np.flatnonzero(scores[: len(rows)] > 0)
        if len(near):
            scores[near] = self._score_fully(rows[near])[: len(near)]
        return scores

    def _score_fully(self, rows: Array) -> Floats:
        tiles = self.embedding.tiles(rows)
        return (self.forest.vote(encode(tiles)) + self.kernel_ridge.evaluate(tiles)) / 2

    @cached_property
    def _scouting(self) -> Forest:
        return self.forest.first(self.first_stage)


def learn_statistics(lesson: TrainingSet) -> list[Ensemble]:
    """The statistic of all rows, then one without each fold."""
    examples, scaling, rng = lesson.examples, lesson.scaling, lesson.rng
    rows = np.concatenate([examples.rows, lesson.unlabelled])
    embedding = learn_embedding(scaling, rows[rng.permutation(len(rows))[:4_000]], rng)
    folds = np.r_[examples.folds, lesson.unlabelled_folds]
    training = Training(embedding.tiles(rows), folds, examples.weights, examples.independent, lesson.blended)
    grown = grow_forest(training, scaling.width, rng)
    # Components repeat what the columns say and magnify their noise, which matters less if neighbours will average it.
    component_weight = 0.4 if lesson.blended else 0.15
    importance = grown.importance * np.where(np.arange(embedding.width) < scaling.width, 1, component_weight)
    fits = fit_kernel_ridge(training, importance, grown.held_out_votes, rng)
    turned_back = np.mean(grown.forest.first(_FIRST_STAGE).vote(encode(training.tiles))[: len(rows)] == 0)
    first_stage = _FIRST_STAGE if turned_back > 0.25 else 0  # below that, scouting costs more than it saves
    return [
        Ensemble(embedding, *parts, first_stage)
        for parts in zip([grown.forest, *grown.without_folds], fits, strict=True)
    ]
