"""Growing one extremely randomised tree (Geurts, Ernst and Wehenkel, 2006) on byte codes."""

# Inside a kernel, np.random is Numba's own generator, which is private to the thread.
# ruff: noqa: NPY002

from typing import NamedTuple

import numpy as np

from limen.maths.compiled import kernel
from limen.maths.find.forest import FIRST_NODE, NO, YES
from limen.maths.records import Array, Bytes, Doubles, Integers

MAX_LEAVES = 128
_LEAST_TO_SPLIT = 3.0  # in examples' worth of weight


class Soil(NamedTuple):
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
def grow_tree(soil: Soil, rows: Array, running_odds: Doubles, seed: int, nodes: Integers, top_inputs: Integers) -> int:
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
    soil: Soil, rows: Array, running_odds: Doubles, examples: int, weight: float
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
