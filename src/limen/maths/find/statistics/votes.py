"""Which of the labelled classes a row is most like: a forest for each, against the others."""

import numpy as np

from limen.core.features import Features
from limen.core.records import Array, Floats, Record, require
from limen.core.sample import UNLABELLED
from limen.core.tiles import score_in_chunks
from limen.maths.find.cross_fit import Examples, TrainingSet
from limen.maths.find.statistics.forest import Forest, encode
from limen.maths.find.statistics.growing import grow_trees
from limen.maths.find.statistics.preprocessing import Embedding, learn_embedding, learn_scaling

_OTHERS = 1_200  # rows of the other classes, of which a tree sees a quarter at most
_FOLDS = 10


class Votes(Record, frozen=True):
    embedding: Embedding
    forests: tuple[Forest, ...]

    def __post_init__(self) -> None:
        fits = all(forest.inputs_needed <= self.embedding.width for forest in self.forests)
        require(fits, "a forest reads more inputs than its embedding has")

    @property
    def columns_needed(self) -> int:
        return self.embedding.scaling.columns_needed

    def score(self, rows: Array) -> Floats:
        """Shape (classes, rows)."""

        def vote(chunk: Array) -> Floats:
            codes = encode(self.embedding.tiles(chunk))
            return np.array([forest.vote(codes) for forest in self.forests])

        return score_in_chunks(vote, rows, self.embedding.width, (len(self.forests),))


def learn_votes(
    rows: Array, labels: Array, groups: Array | None, features: Features, trees: int, rng: np.random.Generator
) -> Votes:
    """Classes weigh alike, since their examples say nothing of their shares; a group of `n` weighs `sqrt(n)`."""
    known, unlabelled = np.flatnonzero(labels != UNLABELLED), rng.permutation(np.flatnonzero(labels == UNLABELLED))
    rows, others, labels = rows[known], rows[unlabelled[:4_000]], labels[known]
    weights = np.ones(len(known)) if groups is None else np.bincount(groups[known])[groups[known]] ** -0.5
    weights /= np.bincount(labels, weights)[labels]
    scaling = learn_scaling(rows, others, features)
    embedding, forests = learn_embedding(scaling, np.r_[rows, others], rng), []
    for own in labels == np.arange(labels.max() + 1)[:, None]:
        rivals = rng.choice(np.flatnonzero(~own), _OTHERS, p=weights[~own] / weights[~own].sum())
        each = np.arange(own.sum())
        examples = Examples(rows[own], each, each, each % _FOLDS, weights[own])
        training = TrainingSet(features, scaling, examples, rows[rivals], np.arange(_OTHERS) % examples.fold_count, rng)
        forests.append(grow_trees(training, encode(embedding.tiles(training.rows)), trees, 1.0)[0][0])
    return Votes(embedding, tuple(forests))
