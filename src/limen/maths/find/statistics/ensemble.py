"""The default statistic: the mean of a forest and a kernel ridge, both fitted to examples against unlabelled rows.

With the two sides weighted equally each learner estimates `r / (1 + r)`, where `r` is the density of the class over
that of all unlabelled rows. That rises with the class's posterior probability, whatever its share.
The paper's `T` describes the class alone, and so cannot know in which directions the other rows lie.
"""

from functools import cached_property

import numpy as np
from msgspec.structs import replace

from limen.core.kernels import kernel
from limen.core.records import Array, Bytes, Floats, Record, require
from limen.core.tiles import TILE, score_in_chunks, untile
from limen.maths.find.cross_fit import TrainingSet
from limen.maths.find.statistics.forest import Forest, encode
from limen.maths.find.statistics.growing import grow_forests
from limen.maths.find.statistics.kernel_ridge import KernelRidge, fit_kernel_ridges
from limen.maths.find.statistics.preprocessing import Embedding, learn_embedding

_COMPONENT_WEIGHT = 0.25  # in the kernel; components repeat what the columns say, and magnify their noise
_FIRST_STAGE = 32  # trees
_MARGIN, _LEAST_MARGIN = 2, 16  # of the box: times the examples' range, and in codes, of which a spread has about 40
_RUN = 8  # chunks
_LEAST_REJECTED = 0.25  # of the rows; a first stage that rejects fewer costs more time than it saves


class Ensemble(Record, frozen=True, tag="learned", dict=True):
    """Scores about 0 far from the class, 0.5 where it is as dense as the unlabelled rows, and towards 1 beyond.

    The first `first_stage` trees vote first, and a row for which none says yes scores 0 without paying for the rest.
    A row with a code outside any `box`, of the least and the greatest for each input, scores 0 too.
    """

    embedding: Embedding
    forest: Forest
    kernel_ridge: KernelRidge
    first_stage: int
    box: Bytes | None = None

    def __post_init__(self) -> None:
        needed = max(self.forest.inputs_needed, self.kernel_ridge.inputs_needed)
        require(needed <= self.embedding.width, "the statistic reads more inputs than its embedding has")
        require(self.box is None or self.box.shape == (2, self.embedding.width), "the box has the wrong shape")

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
        codes = encode(tiles)
        scores = (self.forest.vote(codes) + self.kernel_ridge.evaluate(tiles)) / 2
        if self.box is not None:
            _mark_outside(codes, self.box, scores)
        return scores

    @cached_property
    def _first_trees(self) -> Forest:
        return self.forest.first(self.first_stage)


def boxed(models: list[Ensemble], examples: Array, columns: int) -> list[Ensemble]:
    """For a class that is bounded in the first columns. Trees give a small cover that none met to either side."""
    embedding = models[0].embedding
    codes = untile(encode(embedding.tiles(examples)).astype(np.float32), len(examples))
    margins = np.maximum(_MARGIN * np.ptp(codes, axis=0), _LEAST_MARGIN)
    margins[np.count_nonzero(embedding.scaling.columns < columns) :] = 255
    box = np.array([codes.min(axis=0) - margins, codes.max(axis=0) + margins]).clip(0, 255).astype(np.uint8)
    return [replace(model, box=box) for model in models]


@kernel
def _mark_outside(codes: Bytes, box: Bytes, scores: Floats) -> None:
    outside = np.empty(TILE, np.uint8)
    for tile in range(len(codes)):
        outside[:] = 0
        for column in range(codes.shape[1]):
            own, least, most = codes[tile, column], box[0, column], box[1, column]
            if least > 0 or most < 255:
                for row in range(TILE):
                    outside[row] |= (own[row] < least) | (own[row] > most)
        own_scores = scores[tile * TILE :]
        for row in range(TILE):
            own_scores[row] = 0 if outside[row] else own_scores[row]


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
