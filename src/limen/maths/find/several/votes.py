"""Which of the labelled classes a row is most like: a forest for each, against the others."""

import numpy as np

from limen.core.features import numbered_features
from limen.core.records import Array, Floats, Record, require
from limen.core.sample import Sample
from limen.core.tiles import score_in_chunks
from limen.maths.find.cross_fit import Examples, TrainingSet
from limen.maths.find.statistics.forest import Forest, encode
from limen.maths.find.statistics.growing import grow_trees
from limen.maths.find.statistics.preprocessing import Embedding, learn_embedding, learn_scaling

_OTHERS = 1_200  # rows of the other classes, of which a tree sees a quarter at most
FOLDS = 5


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


def deal(labels: Array, groups: Array) -> Array:
    """A fold for each labelled row. Groups stay whole, unless a class has only one."""
    folds = np.empty(len(labels), np.intp)
    for own in labels == np.unique(labels)[:, None]:
        ranks = np.unique(groups[own], return_inverse=True)[1]
        folds[own] = (ranks if ranks.any() else np.arange(len(ranks))) % FOLDS
    return folds


def learn_votes(known: Sample, rows: Array, others: Array, trees: int, rng: np.random.Generator) -> list[Votes]:
    """Those of all labelled rows, then without each fold. `rows` describe them, and `others` the unlabelled ones.

    Classes weigh alike, since their examples say nothing of their shares; a group of `n` weighs `sqrt(n)`.
    """
    labels, groups = known.labels, np.asarray(known.groups)
    folds, weights = deal(labels, groups), np.bincount(groups)[groups] ** -0.5
    weights /= np.bincount(labels, weights)[labels]
    scaling = learn_scaling(rows, others, known.features if rows is known.rows else numbered_features(rows.shape[1]))
    embedding, forests = learn_embedding(scaling, np.r_[rows, others], rng), []
    for own in labels == np.arange(labels.max() + 1)[:, None]:
        rivals = rng.choice(np.flatnonzero(~own), _OTHERS, p=weights[~own] / weights[~own].sum())
        each = np.arange(own.sum())
        codes, grown = encode(embedding.tiles(np.r_[rows[own], rows[rivals]])), []
        for dealt in (np.zeros_like(folds), folds):  # with so few polygons, a tree that omits one is a worse tree
            examples = Examples(rows[own], each, each, dealt[own], weights[own])
            count = examples.fold_count
            training = TrainingSet(known.features, scaling, examples, rows[rivals], dealt[rivals] % count, rng)
            grown.append(grow_trees(training, codes, trees, 1.0)[0])
        forests.append([grown[0][0], *(grown[1][-count:][fold % count] for fold in range(FOLDS))])
    return [Votes(embedding, each) for each in zip(*forests, strict=True)]
