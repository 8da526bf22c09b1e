"""A map's patches, whole, while only a strip of the map is in memory."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from limen.core.records import Array
from limen.data.scenes.grid import Piece, Tiling
from limen.data.scenes.maps.class_map import NODATA, ClassMap
from limen.data.scenes.maps.patches import Patches, Seams, find_patches


class Strip(NamedTuple):
    """The patches of one strip. For those that are `crossing` a seam, `wholes` numbers the patch that they are part of.

    `ids` and `sizes` are those of whole patches. The background has the id 0.
    """

    piece: Piece
    patches: Patches
    crossing: Array
    wholes: Array
    ids: Array
    sizes: Array


class MapPatches:
    """One pass over the map learns which patches join across strips; every later pass can then see them whole."""

    def __init__(self, class_map: ClassMap, codes: Collection[int], strip_pixels: int, diagonal: bool = True) -> None:
        self._map, self._diagonal, grid = class_map, diagonal, class_map.grid
        self._lookup = np.where(np.isin(np.arange(256), list(codes)), np.arange(256), NODATA).astype(np.int16)
        self._tiling = Tiling(grid.height, grid.width, max(1, strip_pixels // grid.width), grid.width)
        seams, self._offsets, ids, sizes = Seams(grid.width, diagonal), [], [], []
        for piece in self._tiling:
            patches = self._patches(piece)
            self._offsets.append(seams.add(piece, patches.outline()))
            on_edge = np.setdiff1d(patches.numbers[[0, -1]], [0]).astype(np.int64)
            ids.append(on_edge + self._offsets[-1])
            sizes.append(patches.sizes[on_edge])
        self._joined = seams.join()
        self.whole_count = len(self._joined.ids)
        crossing, wholes = self._joined.locate(np.concatenate(ids))
        self._sizes = np.bincount(wholes, np.concatenate(sizes)[crossing], self.whole_count).astype(np.int64)

    def __iter__(self) -> Iterator[Strip]:
        for piece, offset in zip(self._tiling, self._offsets, strict=True):
            patches = self._patches(piece)
            ids, sizes = np.r_[0, np.arange(1, len(patches.sizes)) + offset], patches.sizes.copy()
            crossing, wholes = self._joined.locate(ids[1:])
            crossing = np.flatnonzero(crossing) + 1
            ids[crossing], sizes[crossing] = self._joined.ids[wholes], self._sizes[wholes]
            yield Strip(piece, patches, crossing, wholes, ids, sizes)

    def _patches(self, piece: Piece) -> Patches:
        return find_patches(self._lookup.take(self._map.read(piece)), NODATA, self._diagonal)
