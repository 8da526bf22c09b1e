"""A minimum mapping unit: each patch that is too small takes the class of its largest neighbour.

GDAL's sieve cannot do this. Its memory grows with the number of patches: on 10,980 x 10,980 pixels of six classes it
peaked at 995 MiB with 30% of noise and 1,979 MiB on pure speckle, for 461 and 584 MiB here (rasterio 1.4.4). It also
leaves small patches as they are unless a chain of largest neighbours leads to one that is large enough.
"""

from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np

from limen.core.kernels import kernel
from limen.core.records import Array, Bytes
from limen.data.scenes.grid import Piece
from limen.data.scenes.maps.class_map import NODATA, ClassMap
from limen.data.scenes.maps.strips import MapPatches, Strip

STRIP_PIXELS = 1 << 22


class Sieve:
    """One round over a map. A patch that joins a neighbour which is small too may need another round.

    Patches compare by weight, 256 * size + code, which settles ties alike on both sides of a seam. A patch with no
    heavier neighbour stays, so the heaviest patch that has a small neighbour grows, and the rounds come to an end.
    """

    def __init__(self, class_map: ClassMap, least: int) -> None:
        self._patches, self._enough = MapPatches(class_map, range(NODATA), STRIP_PIXELS), 256 * least
        self._heaviest, own = np.zeros((2, self._patches.whole_count), np.int64)  # of patches that cross seams
        self.is_last_round = True
        for strip, weights, heaviest in self._weighed():
            np.maximum.at(self._heaviest, strip.wholes, heaviest[strip.crossing])
            own[strip.wholes] = weights[strip.crossing]
            heaviest[strip.crossing] = 0
            self._note_weak_joins(weights, heaviest)
        self._note_weak_joins(own, self._heaviest)

    def strips(self) -> Iterator[tuple[Piece, Bytes]]:
        for strip, weights, heaviest in self._weighed():
            heaviest[strip.crossing] = self._heaviest[strip.wholes]
            codes = (np.maximum(weights, heaviest) % 256).astype(np.uint8)
            codes[0] = NODATA
            yield strip.piece, codes.take(strip.patches.numbers)

    def _note_weak_joins(self, weights: Array, heaviest: Array) -> None:
        self.is_last_round &= not ((weights < heaviest) & (heaviest < self._enough)).any()

    def _weighed(self) -> Iterator[tuple[Strip, Array, Array]]:
        """Each strip with its patches' weights and, for small ones, the weight of the heaviest neighbour in reach."""
        above = None
        for strip, following in pairwise(chain(self._patches, [None])):
            assert strip is not None
            weights, numbers = _weights(strip), strip.patches.numbers
            nothing = np.zeros(numbers.shape[1], np.int64)
            below = nothing if following is None else _weights(following)[following.patches.numbers[0]]
            yield (
                strip,
                weights,
                _heaviest_near(numbers, weights, nothing if above is None else above, below, self._enough),
            )
            above = weights[numbers[-1]]


def _weights(strip: Strip) -> Array:
    weights = 256 * strip.sizes + strip.patches.codes
    weights[0] = 0
    return weights


@kernel
def _heaviest_near(numbers: Array, weights: Array, above: Array, below: Array, enough: int) -> Array:
    """`above` and `below` are the weights along the rows just outside the strip."""
    height, width = numbers.shape
    heaviest = np.zeros(len(weights), np.int64)
    for row in range(height):
        for column in range(width):
            number = numbers[row, column]
            if number == 0 or weights[number] >= enough:
                continue
            best = heaviest[number]
            for beside in range(max(column - 1, 0), min(column + 2, width)):
                over = above[beside] if row == 0 else weights[numbers[row - 1, beside]]
                under = below[beside] if row == height - 1 else weights[numbers[row + 1, beside]]
                best = max(best, over, under, weights[numbers[row, beside]])
            heaviest[number] = best
    return heaviest
