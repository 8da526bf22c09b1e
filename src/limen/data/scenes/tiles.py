"""The tiles of a scene from its chosen bands: how each band is read, masked and scaled."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from limen.data.scenes.inputs import Inputs
from limen.data.scenes.masks import Mask, Masking, RasterMask
from limen.data.scenes.options import AS_DECLARED, SceneOptions
from limen.data.scenes.read.flags import ANY, LEGENDS, Flags
from limen.data.scenes.read.layers import Layer
from limen.data.scenes.read.nodata import corners, fill_value
from limen.data.scenes.read.placement import Placement
from limen.data.scenes.read.rasters import Band, Raster
from limen.data.scenes.scene import BandRun, Tile


@dataclass(frozen=True)
class Tiles:
    """Makes the tile of each stack, by its number, and with None for a number that of the layers."""

    inputs: Inputs
    options: SceneOptions
    masking: Masking
    coded: Sequence[int]

    def tile(self, number: int | None, chosen: list[int], masks: list[Mask]) -> Tile:
        inputs, options, runs, scaling = self.inputs, self.options, [], []

        def kind(position: int) -> tuple[Raster, str, bool]:
            raster, band = inputs.band(position, number or 0)
            return raster, raster.bands[band].dtype, number is None and position in self.coded

        for (raster, _, of_codes), members in groupby(chosen, kind):
            positions = list(members)
            bands = tuple(inputs.band(position, number or 0)[1] for position in positions)
            markers = tuple(_markers(raster.bands[band], options) for band in bands)
            if isinstance(raster, Layer):
                raster = Layer(raster.tiles, inputs.grid, of_codes, None if options.nodata == "none" else markers[0])
            runs.append(BandRun(raster, Placement(raster.grid, inputs.grid), bands, markers))
            scaling += [
                (1.0, 0.0)
                if position in self.coded
                else _scaling(raster.bands[band], AS_DECLARED if number is None else options, bool(inputs.products))
                for position, band in zip(positions, bands, strict=True)
            ]
        return Tile(
            extent=inputs.grid.whole if number is None else inputs.stacks[number].extent,
            names=tuple(inputs.catalogue.names[position] for position in chosen),
            runs=tuple(runs),
            masks=tuple(masks),
            scaling=None if set(scaling) == {(1, 0)} else np.array(scaling).T,
            seeks_fills=options.nodata != "none" and number is not None and not inputs.products,
            date=None if number is None else inputs.stacks[number].date,
        )

    def masks(self, number: int, alphas: list[int], clouds: list[str]) -> list[Mask]:
        """Those that are bands of the image."""
        masks: list[Mask] = [self._placed(*self.inputs.band(position, number), True, ANY) for position in alphas]
        masks += [self.mask(at, number, words) for at, words in self.masking.bands if at < self.inputs.image_bands]
        if (own := self.inputs.stacks[number].clouds) and own[2] in clouds:
            masks.append(self._placed(*own[:2], False, self.masking.flags(LEGENDS[own[2]].usual, own[2], own[2])))
        return masks

    def mask(self, position: int, number: int | None, words: str) -> Mask:
        raster, band = self.inputs.band(position, number or 0)
        flags = self.masking.flags(words, self.inputs.catalogue.names[position], self.inputs.cloud_layers.get(position))
        return self._placed(
            Layer(raster.tiles, raster.grid, True) if isinstance(raster, Layer) else raster, band, False, flags
        )

    def _placed(self, raster: Raster, band: int, keep_flagged: bool, flags: Flags) -> Mask:
        return RasterMask(raster, band, Placement(raster.grid, self.inputs.grid), keep_flagged, flags)


def _markers(band: Band, options: SceneOptions) -> tuple[float, ...]:
    if options.nodata == "none":
        return ()
    return tuple(marker for marker in (band.nodata, options.nodata) if marker is not None)


def _scaling(band: Band, options: SceneOptions, of_product: bool) -> tuple[float, float]:
    """A product's offset is so many of its stored steps, whatever unit those are given."""
    scale = band.scale if options.scale is None else options.scale
    own = band.offset * (scale / band.scale if of_product else 1)
    return scale, own if options.offset is None else options.offset


def undeclared_fills(tile: Tile, dtype: np.dtype) -> set[float]:
    """Fill values that nothing declares. A border left by a swath, a rotation or a clip reaches a corner."""
    found = set()
    for piece, row, column in corners(tile.extent):
        block = tile.read_stored(piece, dtype)
        if block.valid[row, column]:
            found |= {fill_value(block.values[:, row, :]), fill_value(block.values[:, :, column])}
    return {fill for fill in found if fill is not None and (fill != 0 or not tile.black.is_usual)}
