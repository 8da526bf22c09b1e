"""Growing the forest: each tree gets a balanced draw of examples and unlabelled rows, and omits some folds."""

# Inside a kernel, np.random is Numba's own generator, which is private to the thread.
# ruff: noqa: NPY002

from typing import NamedTuple

import numpy as np

from limen.core.kernels import kernel
from limen.core.records import Array, Bytes, Doubles, Integers, Mask
from limen.core.threads import over_rows
from limen.maths.find.cross_fit import TrainingSet
from limen.maths.find.statistics.forest import FIRST_NODE, NO, YES, Forest

MAX_LEAVES = 128  # scoring evaluates every node
_TREES = 250  # nearly all that a byte can count
_PILOT_TREES = 80  # enough for a rough share
_FEWEST_TREES = 20  # that are worth a thread's while
_LEAST_TO_SPLIT = 3.0  # the weight of a leaf, in examples
_TOP_SPLITS = 15  # of a tree, which count towards importance; later ones mostly follow noise
_MOST_EXAMPLES = 256  # per tree; its leaves could not tell more apart
_EXAMPLES_DRAWN = 0.8  # of their effective number, or a tree would learn the polygons and not the class
_UNLABELLED_PER_EXAMPLE = 4  # in a tree; more would find no leaves to fill
_MOST_UNLABELLED = 0.25  # of those rows, per tree; members among them are fitted as others and later score too low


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
def grow_tree(inputs: TreeInputs, rows: Array, seed: int, nodes: Integers, top_inputs: Integers) -> int:
    """Write the nodes as (input, cut, below, above) and the inputs of the first splits; return the number of nodes.

    The most mixed leaf is split until all are pure or small. Each leaf owns a stretch of `rows`, which get reordered.
    """
    np.random.seed(seed)
    weight = inputs.examples / (len(rows) - inputs.examples)
    start, stop, held = np.zeros(MAX_LEAVES, np.intp), np.zeros(MAX_LEAVES, np.intp), np.zeros(MAX_LEAVES, np.intp)
    splits, mixed, answers = np.zeros((MAX_LEAVES, 3), np.intp), np.zeros(MAX_LEAVES), np.zeros(MAX_LEAVES, np.intp)
    stop[0], held[0], mixed[0], answers[0], size = len(rows), inputs.examples, 1.0, seed % 2, 1
    while size < MAX_LEAVES:
        parent = 0
        for leaf in range(size):
            parent = leaf if mixed[leaf] > mixed[parent] else parent
        if mixed[parent] == 0:
            break
        own = rows[start[parent] : stop[parent]]
        chosen, cut, moved = _best_random_cut(inputs, own, held[parent], weight)
        if chosen < 0:
            mixed[parent] = 0
            continue
        kept = 0
        for place in range(len(own)):
            if inputs.codes[chosen, own[place]] <= cut:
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
            is_open = total >= _LEAST_TO_SPLIT and held[leaf] < inputs.purest * total
            mixed[leaf] = held[leaf] * others / total if is_open else 0.0
        if size <= len(top_inputs):
            top_inputs[size - 1] = chosen
        size += 1
    return _write_nodes(splits[:size], answers, nodes)


@kernel
def _grow_some(inputs: TreeInputs, rows: Array, seeds: Array, nodes: Integers, top: Integers, sizes: Integers) -> None:
    for tree in range(len(seeds)):
        sizes[tree] = grow_tree(inputs, rows[tree], seeds[tree], nodes[tree], top[tree])


@kernel
def _best_random_cut(inputs: TreeInputs, rows: Array, examples: int, weight: float) -> tuple[int, int, int]:
    """Of a few random cuts, the purest by Gini's index: its input (-1 if none), its code and the examples above it."""
    best, purest, tries = (-1, 0, 0), -1.0, inputs.tries
    values = np.empty(len(rows), np.uint8)
    for _ in range(4 * inputs.tries):
        chosen = np.random.randint(len(inputs.codes))
        low, high = 255, 0
        for place in range(len(rows)):
            values[place] = inputs.codes[chosen, rows[place]]
            low, high = min(low, values[place]), max(high, values[place])
        if low == high:
            continue
        # Cuts are round numbers where the range allows, so that trees share comparisons and scoring makes fewer.
        step = 8 if high - low > 32 else 4 if high - low > 8 else 1
        cut = step * np.random.randint((low + step - 1) // step, (high + step - 1) // step)
        above, examples_above = 0, 0
        for place in range(len(rows)):
            above += values[place] > cut
            examples_above += (values[place] > cut) & (rows[place] < inputs.first_unlabelled)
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


def grow_forests(training: TrainingSet, codes: Bytes) -> tuple[list[Forest], Doubles]:
    """The forest, then its part without each fold; and each input's importance: how often trees split on it early."""
    return grow_trees(training, codes, _TREES, _purest(training, codes))


def _purest(training: TrainingSet, codes: Bytes) -> float:
    """The examples' part of a leaf that holds only the class: `1 / (1 + share)`, by the held-out votes of pilot trees.

    Splitting such a leaf would only tell the examples from the other members, and make scoring slower.
    """
    folds, (pilots, _) = training.folds, grow_trees(training, codes, _PILOT_TREES, 1.0)
    votes = np.array([pilot.vote(codes) for pilot in pilots[1:]])[folds, np.arange(len(folds))]
    own, others = np.split(votes, [len(training.examples.rows)])
    return 1 / (1 + min(float(np.mean(others >= np.median(own)) / np.mean(own >= np.median(own))), 1.0))


def grow_trees(training: TrainingSet, codes: Bytes, trees: int, purest: float) -> tuple[list[Forest], Doubles]:
    """As `grow_forests`, with so many trees, and leaves that are split until they are this pure."""
    width = codes.shape[1]
    omitted = _omissions(trees, training.examples.fold_count, training.rng)
    examples, unlabelled = _draws(training, omitted)
    drawn, seeds = np.hstack([examples, unlabelled]), training.rng.integers(2**31, size=(trees,))
    by_input = np.ascontiguousarray(codes.transpose(1, 0, 2)).reshape(width, -1)
    shared = TreeInputs(by_input, len(training.examples.rows), examples.shape[1], max(2, int(width**0.5)), purest)
    nodes, top = np.empty((trees, MAX_LEAVES, 4), np.int32), np.full((trees, _TOP_SPLITS), -1, np.int32)

    by_tree = drawn, seeds, nodes, top, (sizes := np.empty(trees, np.int32))
    over_rows(lambda start, stop: _grow_some(shared, *(each[start:stop] for each in by_tree)), trees, _FEWEST_TREES)
    inputs, *small = nodes[np.arange(MAX_LEAVES) < sizes[:, None]].T
    forest = Forest(sizes, inputs.copy(), *(column.astype(np.uint8) for column in small))
    splits = 1 + np.bincount(top[top >= 0], minlength=width)
    without = omitted.T if omitted.any() else ()  # a lone example cannot be held out
    return [forest, *map(forest.part, without)], splits / splits.mean()


def _omissions(trees: int, folds: int, rng: np.random.Generator) -> Mask:
    """Each tree (row) omits about a fifth of the folds (columns), and every fold is omitted about equally often."""
    ranks = np.argsort(rng.random((-(-trees // folds), folds)), axis=1)
    rotated = (ranks[:, None, :] + np.arange(folds)[:, None]) % folds
    return rotated.reshape(-1, folds)[:trees] < max(1, folds // 5) * (folds > 1)


def _draws(training: TrainingSet, omitted: Mask) -> tuple[Array, Array]:
    """The examples and the unlabelled rows of each tree, as positions in the training rows."""
    known, unlabelled_folds, rng = training.examples, training.unlabelled_folds, training.rng
    most = max(int(_MOST_UNLABELLED * len(unlabelled_folds)), 8)
    count = int(np.clip(_EXAMPLES_DRAWN * known.effective_size, 1, min(_MOST_EXAMPLES, most)))
    others = min(_UNLABELLED_PER_EXAMPLE * count, most)
    # Ordering by exponential waiting times draws without replacement in proportion to the weights.
    waits = rng.exponential(size=(len(omitted), len(known.rows))) / known.weights
    waits[omitted[:, known.folds]] = np.inf
    available = np.isfinite(waits).sum(axis=1, keepdims=True)
    soonest = np.argpartition(waits, count - 1, axis=1)[:, :count]
    soonest = np.take_along_axis(soonest, np.argsort(np.take_along_axis(waits, soonest, axis=1), axis=1), axis=1)
    examples = np.take_along_axis(soonest, np.arange(count) % available, axis=1)
    tried = rng.integers(len(unlabelled_folds), size=(len(omitted), 3 * others))
    allowed_first = np.argsort(np.take_along_axis(omitted, unlabelled_folds[tried], axis=1), axis=1, kind="stable")
    return examples, len(known.rows) + np.take_along_axis(tried, allowed_first[:, :others], axis=1)
