"""Randomised trees, evaluated for 512 rows at once with one bit per row."""

from functools import cached_property
from typing import Self

import numpy as np

from limen.core.kernels import kernel
from limen.core.lanes import add_bits, bits_above, choose_bits, load, repeat, store
from limen.core.records import Array, Bytes, Floats, Integers, Record, require
from limen.core.tiles import TILE
from limen.maths.find.statistics.preprocessing import LIMIT

NO, YES, FIRST_NODE = 0, 1, 2
MAX_TREES = 255  # votes are counted in bytes
_TILES = 8  # whose bits fill a vector


class Forest(Record, frozen=True, dict=True):
    """Trees that vote yes or no. Their nodes stand end to end, `sizes` to a tree, children before parents.

    A node answers as `above` does where the code of its input exceeds its cut, and as `below` does elsewhere. Each of
    those is `NO`, `YES`, or `FIRST_NODE` plus the position of a node in its tree. The last node is the root.
    """

    sizes: Integers
    inputs: Integers
    cuts: Bytes
    below: Bytes
    above: Bytes

    def __post_init__(self) -> None:
        require(self.sizes.ndim == 1 and 0 < len(self.sizes) <= MAX_TREES, "the forest has too few or too many trees")
        require(self.sizes.min() > 0 and self.sizes.max() <= 256 - FIRST_NODE, "a tree has too few or too many nodes")
        shapes = {array.shape for array in (self.inputs, self.cuts, self.below, self.above)}
        require(shapes == {(int(self.sizes.sum()),)}, "the forest's arrays differ in shape")
        require(self.inputs.min() >= 0, "a tree reads a negative input")

    @property
    def inputs_needed(self) -> int:
        return int(self.inputs.max()) + 1

    def part(self, trees: Array) -> Self:
        """The forest of the trees in a mask."""
        nodes = np.repeat(trees, self.sizes)
        return type(self)(self.sizes[trees], self.inputs[nodes], self.cuts[nodes], self.below[nodes], self.above[nodes])

    def first(self, count: int) -> Self:
        return self.part(np.arange(len(self.sizes)) < count)

    def vote(self, codes: Bytes) -> Floats:
        """The fraction of trees that say yes, for each row of the tiles."""
        counts = np.empty(len(codes) * TILE, np.uint8)
        _count_votes(codes, *self._tests, self.sizes, self.below, self.above, counts)
        return np.divide(counts, len(self.sizes), dtype=np.float32)

    @cached_property
    def _tests(self) -> tuple[Array, Array]:
        """The distinct comparisons, each as `256 * input + cut`, and the one that each node makes."""
        tests, of_node = np.unique(self.inputs.astype(np.int64) * 256 + self.cuts, return_inverse=True)
        return tests, of_node.astype(np.uint32)


def encode(tiles: Floats) -> Bytes:
    """Embedded inputs as bytes, of which a vector holds four times as many."""
    codes = np.empty(tiles.shape, np.uint8)
    _encode(tiles.reshape(-1), codes.reshape(-1))
    return codes


@kernel
def _encode(inputs: Floats, codes: Bytes) -> None:
    for place in range(len(inputs)):
        codes[place] = np.int32(np.float32(128) + np.float32(127 / LIMIT) * inputs[place])


@kernel
def _count_votes(
    codes: Bytes, tests: Array, test_of_node: Array, sizes: Integers, below: Bytes, above: Bytes, counts: Bytes
) -> None:
    """Every node is evaluated for every row. That is more work than descending, but faster: nothing branches."""
    outcomes = np.empty((len(tests), _TILES), np.uint64)
    answers, votes = np.zeros((256, _TILES), np.uint64), np.empty((len(sizes), _TILES), np.uint64)
    answers[YES] = ~np.uint64(0)
    for first in range(0, len(codes), _TILES):
        tiles = min(_TILES, len(codes) - first)
        for test in range(len(tests)):
            column, cut = tests[test] >> 8, repeat(np.uint8(tests[test] & 255))
            for tile in range(tiles):
                outcomes[test, tile] = bits_above(load(codes, ((first + tile) * codes.shape[1] + column) * TILE), cut)
        node = np.uintp(0)
        for tree in range(len(sizes)):
            for place in range(FIRST_NODE, FIRST_NODE + sizes[tree]):
                outcome = load(outcomes, test_of_node[node] * _TILES)
                answer = choose_bits(outcome, load(answers, above[node] * _TILES), load(answers, below[node] * _TILES))
                store(answers, place * _TILES, answer)
                node += np.uintp(1)
            store(votes, tree * _TILES, load(answers, (FIRST_NODE + sizes[tree] - 1) * _TILES))
        for tile in range(tiles):
            total = repeat(np.uint8(0))
            for tree in range(len(sizes)):
                total = add_bits(total, votes[tree, tile])
            store(counts, (first + tile) * TILE, total)
