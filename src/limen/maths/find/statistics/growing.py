"""Growing the forest: each tree gets a balanced draw of examples and unlabelled rows, and omits some folds."""

# Inside a kernel, np.random is Numba's own generator, which is private to the thread.
# ruff: noqa: NPY002

from typing import NamedTuple

import numpy as np

from limen.core.kernels import kernel
from limen.core.records import Array, Bytes, Doubles, Floats, Integers, Mask
from limen.core.threads import map_threads
from limen.maths.find.statistics.forest import FIRST_NODE, NO, YES, Forest, encode
from limen.maths.find.statistics.training import Training

MAX_LEAVES = 128
_LEAST_TO_SPLIT = 3.0  # in examples' worth of weight


class TreeInputs(NamedTuple):
    """What all trees share. `codes` has a row per input; its first `first_unlabelled` columns are examples.

    A tree's rows begin with `examples` of those. A split is the best of `tries`. A leaf whose examples make up
    `purest` of its weight is not split.
    """

    codes: Bytes
    first_unlabelled: int
    examples: int
    tries: int
    purest: float


@kernel
def grow_tree(
    soil: TreeInputs, rows: Array, running_odds: Doubles, seed: int, nodes: Integers, top_inputs: Integers
) -> int:
    """Write the nodes as (input, cut, below, above) and the inputs of the first splits; return the number of nodes.

    The most mixed leaf is split until all are pure or small. Each leaf owns a stretch of `rows`, which get reordered.
    `running_odds` is the cumulative chance of trying each input.
    """
    np.random.seed(seed)
    weight = soil.examples / (len(rows) - soil.examples)
    start, stop, held = np.zeros(MAX_LEAVES, np.intp), np.zeros(MAX_LEAVES, np.intp), np.zeros(MAX_LEAVES, np.intp)
    splits, mixed, answers = np.zeros((MAX_LEAVES, 3), np.intp), np.zeros(MAX_LEAVES), np.zeros(MAX_LEAVES, np.intp)
    stop[0], held[0], mixed[0], answers[0], size = len(rows), soil.examples, 1.0, seed % 2, 1
    while size < MAX_LEAVES:
        parent = 0
        for leaf in range(size):
            parent = leaf if mixed[leaf] > mixed[parent] else parent
        if mixed[parent] == 0:
            break
        own = rows[start[parent] : stop[parent]]
        chosen, cut, moved = _best_random_cut(soil, own, running_odds, held[parent], weight)
        if chosen < 0:
            mixed[parent] = 0
            continue
        kept = 0
        for place in range(len(own)):
            if soil.codes[chosen, own[place]] <= cut:
                own[kept], own[place] = own[place], own[kept]
                kept += 1
        splits[size, 0], splits[size, 1], splits[size, 2] = chosen, cut, parent
        start[size], stop[size], held[size] = start[parent] + kept, stop[parent], moved
        stop[parent], held[parent] = start[size], held[parent] - moved
        for leaf in (parent, size):
            others = weight * (stop[leaf] - start[leaf] - held[leaf])
            total = held[leaf] + others
            # A mixed leaf says yes as often as its examples' share, so the forest's mean is still that share.
            answers[leaf] = YES if np.random.random() * total < held[leaf] else NO
            is_open = total >= _LEAST_TO_SPLIT and held[leaf] < soil.purest * total
            mixed[leaf] = held[leaf] * others / total if is_open else 0.0
        if size <= len(top_inputs):
            top_inputs[size - 1] = chosen
        size += 1
    return _write_nodes(splits[:size], answers, nodes)


@kernel
def _best_random_cut(
    soil: TreeInputs, rows: Array, running_odds: Doubles, examples: int, weight: float
) -> tuple[int, int, int]:
    """Of a few random cuts, the purest by Gini's index: its input (-1 if none), its code and the examples above it."""
    best, purest, tries = (-1, 0, 0), -1.0, soil.tries
    values = np.empty(len(rows), np.uint8)
    for _ in range(4 * soil.tries):
        chosen = _draw(running_odds)
        low, high = 255, 0
        for place in range(len(rows)):
            values[place] = soil.codes[chosen, rows[place]]
            low, high = min(low, values[place]), max(high, values[place])
        if low == high:
            continue
        # Cuts are round numbers where the range allows, so that trees share comparisons and scoring makes fewer.
        step = 8 if high - low > 32 else 4 if high - low > 8 else 1
        cut = step * np.random.randint((low + step - 1) // step, (high + step - 1) // step)
        above, examples_above = 0, 0
        for place in range(len(rows)):
            above += values[place] > cut
            examples_above += (values[place] > cut) & (rows[place] < soil.first_unlabelled)
        examples_below = examples - examples_above
        purity = examples_above * examples_above / (examples_above + weight * (above - examples_above))
        purity += examples_below * examples_below / (examples_below + weight * (len(rows) - above - examples_below))
        if purity > purest:
            best, purest = (chosen, cut, examples_above), purity
        tries -= 1
        if tries == 0:
            break
    return best


@kernel
def _draw(running_odds: Doubles) -> int:
    low, high, chance = 0, len(running_odds) - 1, np.random.random()
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if running_odds[middle] < chance else (low, middle)
    return low


@kernel
def _write_nodes(splits: Array, answers: Array, nodes: Integers) -> int:
    """Undo the splits, last first, so that children precede parents; a split whose sides agree is dropped."""
    count = 0
    for leaf in range(len(splits) - 1, -1, -1):
        parent = splits[leaf, 2]
        if answers[leaf] != answers[parent] or (leaf == 0 and count == 0):
            nodes[count, 0], nodes[count, 1] = splits[leaf, 0], splits[leaf, 1]
            nodes[count, 2], nodes[count, 3] = answers[parent], answers[leaf]
            answers[parent] = FIRST_NODE + count
            count += 1
    return count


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
    soil = TreeInputs(by_input, training.examples, examples.shape[1], max(2, int(width**0.5)), purest)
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
