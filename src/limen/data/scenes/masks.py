"""Masks that leave pixels out of a scene."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from limen.core.records import Array
from limen.data.memory import Input
from limen.data.options import NO_FIELD
from limen.data.scenes.grid import Grid, Piece
from limen.data.scenes.labels.base import UNMARKED
from limen.data.scenes.read.nodata import has_value, is_marked
from limen.data.scenes.read.placement import Placement
from limen.data.scenes.read.rasters import Raster

if TYPE_CHECKING:
    from limen.data.scenes.labels.shapes import Shapes


@dataclass(frozen=True)
class RasterMask:
    """Keeps either the flagged pixels of a band or the others. Flagged are the given values, or all but 0."""

    source: Raster
    band: int
    placement: Placement
    keep_flagged: bool
    values: tuple[float, ...] = ()

    def keeps(self, piece: Piece) -> Array:
        """A pixel that the mask does not reach is left out: nothing says that it is clear."""
        return self.placement.fetch(self._keeps, piece, np.zeros(piece.shape, bool))

    def _keeps(self, piece: Piece) -> Array:
        stored = self.source.read([self.band], piece)[0]
        flagged = np.any([is_marked(stored, value) for value in self.values], axis=0) if self.values else stored != 0
        if self.keep_flagged:
            return flagged & has_value(stored, [self.source.bands[self.band].nodata])
        # Cloud masks often declare their clear value as nodata, so that only the clouds are drawn.
        return ~flagged | np.isnan(stored)


@dataclass(frozen=True)
class ShapeMask:
    """Keeps either the pixels inside polygons or those outside."""

    source: "Shapes"
    keep_flagged: bool

    def keeps(self, piece: Piece) -> Array:
        return (self.source.burn(piece).classes != UNMARKED) == self.keep_flagged


Mask = RasterMask | ShapeMask


def open_mask(path: Input, grid: Grid, keep_flagged: bool, values: tuple[float, ...] = ()) -> Mask:
    """A mask from a file of polygons or a raster on any grid."""
    from limen.data.scenes.labels.opening import is_vector, open_band

    if is_vector(path):
        from limen.data.scenes.labels.shapes import open_shapes

        return ShapeMask(open_shapes(path, grid, NO_FIELD), keep_flagged)
    raster, placement = open_band(path, grid)
    return RasterMask(raster, 0, placement, keep_flagged, values)
