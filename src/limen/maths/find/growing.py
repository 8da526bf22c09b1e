"""Growing the forest: each tree gets a balanced draw of examples and unlabelled rows, and omits some folds."""

from typing import NamedTuple

import numpy as np

from limen.maths.find.forest import Forest, encode
from limen.maths.find.training import Training
from limen.maths.find.trees import MAX_LEAVES, Soil, grow_tree
from limen.maths.records import Array, Bytes, Doubles, Floats, Mask
from limen.maths.threads import map_threads

_TREES, _PILOT_TREES = 250, 80
_MOST_EXAMPLES = 256  # per tree
_TOP_SPLITS = 15


class Grown(NamedTuple):
    """A forest; the same without each fold; each row's vote from the latter; and how much each input matters."""

    forest: Forest
    without_folds: list[Forest]
    held_out_votes: Floats
    importance: Doubles


def grow_forest(training: Training, columns: int, rng: np.random.Generator) -> Grown:
    """Pilot trees show which inputs matter and how common the class is; the forest is then grown knowing both.

    The inputs after the first `columns` are components. Among many columns they get extra tries.
    """
    codes = encode(training.tiles)
    odds = np.where(np.arange(codes.shape[1]) < columns, 1.0, 1 + columns // 48)
    pilots = _grow(training, codes, np.tile(odds, (_PILOT_TREES, 1)), 1.0, rng)
    importance = pilots.importance + 0.3 * odds
    # A third of the trees still try all inputs alike, in case the pilots were misled.
    mixed_odds = np.where(np.arange(_TREES)[:, None] % 3 == 0, odds, importance)
    grown = _grow(training, codes, mixed_odds, _purest(pilots.held_out_votes, training.examples), rng)
    return grown._replace(importance=importance / importance.mean())


def _purest(votes: Floats, examples: int) -> float:
    """The examples' part of a leaf that holds only the class: `1 / (1 + share)`, since members are unlabelled too.

    Splitting such a leaf further would only tell the examples from the other members.
    """
    cut = np.median(votes[:examples])
    return 1 / (1 + min(float(np.mean(votes[examples:] >= cut) / np.mean(votes[:examples] >= cut)), 1.0))


def _grow(training: Training, codes: Bytes, odds: Doubles, purest: float, rng: np.random.Generator) -> Grown:
    """A tree for each row of `odds`. The importance of an input is how often they split on it first."""
    trees, width = odds.shape
    omitted = _omissions(trees, training.fold_count, rng)
    examples, unlabelled = _draws(training, omitted, rng)
    drawn, seeds = np.hstack([examples, unlabelled]), rng.integers(2**31, size=(trees,))
    by_input = np.ascontiguousarray(codes.transpose(1, 0, 2)).reshape(width, -1)
    soil = Soil(by_input, training.examples, examples.shape[1], max(2, int(width**0.5)), purest)
    running_odds = np.cumsum(odds / odds.sum(axis=1, keepdims=True), axis=1)
    nodes, top = np.empty((trees, MAX_LEAVES, 4), np.int32), np.full((trees, _TOP_SPLITS), -1, np.int32)

    def grow(tree: int) -> int:
        return grow_tree(soil, drawn[tree], running_odds[tree], seeds[tree], nodes[tree], top[tree])

    sizes = np.array(map_threads(grow, range(trees)), np.int32)
    inputs, *small = nodes[np.arange(MAX_LEAVES) < sizes[:, None]].T
    forest = Forest(sizes, inputs.copy(), *(column.astype(np.uint8) for column in small))
    parts = [forest.part(trees_without) for trees_without in omitted.T]
    votes = np.array([part.vote(codes) for part in parts])[training.folds, np.arange(len(training.folds))]
    return Grown(forest, parts, votes, np.bincount(top[top >= 0], minlength=width).astype(np.float64))


def _omissions(trees: int, folds: int, rng: np.random.Generator) -> Mask:
    """Each tree (row) omits about a fifth of the folds (columns), and every fold is omitted about equally often."""
    ranks = np.argsort(rng.random((-(-trees // folds), folds)), axis=1)
    rotated = (ranks[:, None, :] + np.arange(folds)[:, None]) % folds
    return rotated.reshape(-1, folds)[:trees] < max(1, folds // 5)


def _draws(training: Training, omitted: Mask, rng: np.random.Generator) -> tuple[Array, Array]:
    """The examples and the unlabelled rows of each tree.

    A tree gets no more examples than they are worth, or it would learn the polygons and not the class. It also gets
    a small part of the unlabelled rows, because members among those are taught as others and later score too low.
    """
    example_folds, unlabelled_folds = np.split(training.folds, [training.examples])
    spare = max(len(unlabelled_folds) // 4, 8)
    count = int(np.clip(0.8 * training.independent, 1, min(_MOST_EXAMPLES, spare)))
    others = min(4 * count, spare)
    # Ordering by exponential waiting times draws without replacement in proportion to the weights.
    waits = rng.exponential(size=(len(omitted), training.examples)) / training.weights
    waits[omitted[:, example_folds]] = np.inf
    available = np.isfinite(waits).sum(axis=1, keepdims=True)
    examples = np.take_along_axis(np.argsort(waits, axis=1), np.arange(count) % available, axis=1)
    tried = rng.integers(len(unlabelled_folds), size=(len(omitted), 3 * others))
    allowed_first = np.argsort(np.take_along_axis(omitted, unlabelled_folds[tried], axis=1), axis=1, kind="stable")
    return examples, training.examples + np.take_along_axis(tried, allowed_first[:, :others], axis=1)
