"""Masks that leave pixels out of a scene."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from limen.core.records import Array, require
from limen.data.memory import InMemory, Input
from limen.data.options import NO_FIELD
from limen.data.scenes.grid import Grid, Piece
from limen.data.scenes.labels.base import UNMARKED
from limen.data.scenes.options import SceneOptions
from limen.data.scenes.read.arrays import RasterArray
from limen.data.scenes.read.catalogue import Catalogue
from limen.data.scenes.read.flags import ANY, LEGENDS, Flags, has_legend, is_bit_test, read_flags
from limen.data.scenes.read.nodata import has_value
from limen.data.scenes.read.placement import Placement
from limen.data.scenes.read.rasters import Raster, RasterFile

if TYPE_CHECKING:
    from limen.data.scenes.labels.shapes import Shapes

_FLAGGED = re.compile(r"(.+):([\w\s,.-]+)")


@dataclass(frozen=True)
class RasterMask:
    """Keeps either the flagged pixels of a band or the others."""

    source: Raster
    band: int
    placement: Placement
    keep_flagged: bool
    flags: Flags = ANY

    def keeps(self, piece: Piece) -> Array:
        """A pixel that the mask does not reach is left out: nothing says that it is clear."""
        return self.placement.fetch(self._keeps, piece, np.zeros(piece.shape, bool))

    def _keeps(self, piece: Piece) -> Array:
        stored = self.source.read([self.band], piece)[0]
        flagged = self.flags.marks(stored)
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


def open_mask(path: Input, grid: Grid, keep_flagged: bool, flags: Flags = ANY) -> Mask:
    """A mask from a file of polygons or a raster on any grid."""
    from limen.data.scenes.labels.opening import is_vector, open_band

    if is_vector(path):
        from limen.data.scenes.labels.shapes import open_shapes

        return ShapeMask(open_shapes(path, grid, NO_FIELD), keep_flagged)
    raster, placement = open_band(path, grid)
    return RasterMask(raster, 0, placement, keep_flagged, flags)


def masks_by_date(given: Input, grid: Grid, flags: Flags) -> dict[float, Mask]:
    """Those of a DataArray with a time, one for each step; none of anything else."""
    if not (isinstance(given, InMemory) and hasattr(given.value, "dtype") and hasattr(given.value, "dims")):
        return {}
    raster = RasterArray(given.value, {})
    placement, dated = Placement(raster.grid, grid), enumerate(band.date for band in raster.bands)
    return {date: RasterMask(raster, band, placement, False, flags) for band, date in dated if date is not None}


class Masking(NamedTuple):
    """What `mask` comes to: bands by their positions, and files, each with the words that the user put after it."""

    bands: list[tuple[int, str]]
    files: list[tuple[Input, str]]
    values: tuple[float, ...]
    is_own_off: bool

    def flags(self, words: str, name: str, layer: str | None = None) -> Flags:
        """Without words or `mask_values`, a known cloud `layer` has its usual flags."""
        legend = LEGENDS.get(layer or "")
        if words or (legend and not self.values):
            return read_flags((words or legend.usual).split(","), name, legend)  # type: ignore[union-attr]
        return Flags(self.values)


def read_masking(options: SceneOptions, catalogue: Catalogue) -> Masking:
    """A mask is a file or a band, either with flags after a colon, or the word none."""
    bands, files = [], [(mask, "") for mask in options.mask if not isinstance(mask, str)]
    for mask in (mask for mask in options.mask if isinstance(mask, str) and mask != "none"):
        is_plain = os.path.exists(mask) or mask in catalogue.names  # noqa: PTH110, since Path raises on a long name
        name, words = (mask, "") if is_plain or not (split := _FLAGGED.fullmatch(mask)) else split.groups()
        if os.path.exists(name) or "://" in name:  # noqa: PTH110
            files.append((name, words))
        else:
            for layer, legend in LEGENDS.items():
                is_flag = name in legend.words and catalogue.find(name) is None and catalogue.find(layer) is not None
                require(not is_flag, f"`mask`: {name} is a flag of the band {layer}; give {layer}:{name}")
            is_file = re.search(r"\.[a-z]{3,7}$", name, re.IGNORECASE) and name not in catalogue.names
            require(not is_file, f"`mask`: {name} does not exist")
            bands += [(position, words) for position in catalogue.choose([name], "`mask`")]
    return Masking(bands, files, options.mask_values, "none" in options.mask)


def layer_in(file: Input) -> str | None:
    """The known cloud layer that a raster is, by the name of its file or array."""
    from limen.data.scenes.labels.opening import is_vector

    if isinstance(file, InMemory):  # a band that was selected from a cube has its name in a coordinate
        band = getattr(file.value, "coords", {}).get("band")
        name = f"{getattr(file.value, 'name', '')} {band.item() if band is not None and band.ndim == 0 else ''}"
    else:
        name = Path(file).name
    layer = next((layer for layer in LEGENDS if re.search(rf"(?<![A-Z]){layer}(?![A-Z])", name.upper())), None)
    if layer is None or is_vector(file):
        return None
    raster = RasterArray(file.value, {}) if isinstance(file, InMemory) else RasterFile(file)
    bands = [(raster, band) for band in range(len(raster.bands))]
    if isinstance(file, InMemory) and (file.value.dtype == bool or is_bit_test(layer, bands)):
        return None
    return layer if has_legend(layer, bands) else None
