"""The default statistic: the mean of a forest and a kernel ridge, both fitted to examples against unlabelled rows.

With the two sides weighted equally each learner estimates `r / (1 + r)`, where `r` is the density of the class over
that of all unlabelled rows. That rises with the class's posterior probability, whatever its share.
The paper's `T` describes the class alone, and so cannot know in which directions the other rows lie.
"""

from functools import cached_property

import numpy as np

from limen.core.records import Array, Floats, Record, require
from limen.core.tiles import score_in_chunks
from limen.maths.find.cross_fit import TrainingSet
from limen.maths.find.statistics.forest import Forest, encode
from limen.maths.find.statistics.growing import grow_forests
from limen.maths.find.statistics.kernel_ridge import KernelRidge, fit_kernel_ridges
from limen.maths.find.statistics.preprocessing import Embedding, learn_embedding

_COMPONENT_WEIGHT = 0.25  # in the kernel; components repeat what the columns say, and magnify their noise
_FIRST_STAGE = 32  # trees
_RUN = 8  # chunks
_LEAST_REJECTED = 0.25  # of the rows; a first stage that rejects fewer costs more time than it saves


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
        if self.first_stage > 0:  # longer runs leave the second stage whole chunks
            return score_in_chunks(self._score_in_stages, rows, max(self.embedding.width // _RUN, 1))
        return score_in_chunks(self._score_fully, rows, self.embedding.width)

    def _score_in_stages(self, rows: Array) -> Floats:
        scores = score_in_chunks(self._score_first, rows, self.embedding.width)
        if len(near := np.flatnonzero(scores > 0)):
            some = rows.T.take(near, axis=1).T if rows.strides[0] < rows.strides[1] else rows[near]
            scores[near] = score_in_chunks(self._score_fully, some, self.embedding.width)
        return scores

    def _score_first(self, rows: Array) -> Floats:
        return self._first_trees.vote(encode(self.embedding.tiles(rows)))

    def _score_fully(self, rows: Array) -> Floats:
        tiles = self.embedding.tiles(rows)
        return (self.forest.vote(encode(tiles)) + self.kernel_ridge.evaluate(tiles)) / 2

    @cached_property
    def _first_trees(self) -> Forest:
        return self.forest.first(self.first_stage)


def learn_ensembles(training: TrainingSet) -> list[Ensemble]:
    """The statistic of all rows, then one without each fold."""
    embedding = learn_embedding(training.scaling, training.rows, training.rng)
    tiles = embedding.tiles(training.rows)
    codes = encode(tiles)
    forests, importance = grow_forests(training, codes)
    importance[training.scaling.width :] *= _COMPONENT_WEIGHT
    ridges = fit_kernel_ridges(training, tiles, importance)
    rejected = np.mean(forests[0].first(_FIRST_STAGE).vote(codes)[: len(training.folds)] == 0)
    first_stage = _FIRST_STAGE if rejected > _LEAST_REJECTED else 0
    return [Ensemble(embedding, *parts, first_stage) for parts in zip(forests, ridges, strict=True)]
