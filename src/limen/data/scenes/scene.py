"""A scene: bands on one grid, read piece by piece with the mask of pixels that have them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby

import numpy as np

from limen.core.features import Features
from limen.core.records import Array
from limen.data.scenes.derived.derivation import Derivation
from limen.data.scenes.grid import PIECE_BYTES, PIECE_PIXELS, Grid, Piece, Tiling, fit_tiling, ids_in
from limen.data.scenes.masks import Mask, Masking, RasterMask
from limen.data.scenes.options import SceneOptions
from limen.data.scenes.read import nodata
from limen.data.scenes.read.catalogue import Catalogue
from limen.data.scenes.read.layers import Layer
from limen.data.scenes.read.placement import Placement
from limen.data.scenes.read.rasters import Raster
from limen.data.scenes.read.spool import spool_under
from limen.errors import InputError

SPOOLED_SIDE = 512  # mapping holds a whole row of pieces, so lower ones save memory


@dataclass(frozen=True)
class SceneBlock:
    """The values (bands, height, width) of one piece, which mean nothing where `valid` is false."""

    piece: Piece
    values: Array
    valid: Array

    @property
    def rows(self) -> Array:
        """A row for each valid pixel."""
        flat = self.values.reshape(len(self.values), -1)
        return (flat if self.valid.all() else flat.take(np.flatnonzero(self.valid), axis=1)).T

    def spread(self, per_row: Array, fill: float) -> Array:
        """Put a value for each of `rows`, along the last axis, back in its place."""
        shape = *per_row.shape[:-1], *self.valid.shape
        if per_row.shape[-1] == self.valid.size:
            return per_row.reshape(shape)
        spread = np.full(shape, fill, per_row.dtype)
        for plane, values in zip(spread.reshape(-1, *self.valid.shape), np.atleast_2d(per_row), strict=True):
            plane[self.valid] = values
        return spread


@dataclass(frozen=True)
class BandRun:
    """Bands of one type in one raster that stand side by side in the scene, and so are read in one call."""

    raster: Raster
    placement: Placement
    bands: tuple[int, ...]
    markers: tuple[tuple[float, ...], ...]

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.raster.bands[self.bands[0]].dtype)

    def read(self, piece: Piece, out: Array, valid: Array) -> None:
        """Fill `out`, and clear `valid` where a band has no data."""
        stored = out if out.dtype == self.dtype else np.empty(out.shape, self.dtype)
        if same := self.placement.same_pixels(piece):
            self.raster.read(self.bands, same, stored)
        else:
            stored[:] = 0
            self.placement.fetch(partial(self.raster.read, self.bands), piece, stored)
            valid &= self.placement.covers(piece)
        if masked := [band for band in self.bands if self.raster.bands[band].has_mask]:
            valid &= self.placement.fetch(partial(self.raster.read_mask, masked), piece, np.zeros(piece.shape, bool))
        for values, markers in zip(stored, self.markers, strict=True):
            if markers or values.dtype.kind == "f":
                valid &= nodata.has_value(values, markers)
        if stored is not out:
            out[:] = stored


@dataclass(frozen=True)
class Tile:
    """All bands of one part of the scene on one date; a mosaic has several, and so has a series.

    `fills` mark no data where every band holds them. `scaling` is each band's scale and offset, or None.
    With `seeks_fills`, undeclared markers and holes are no data either.
    """

    extent: Piece
    names: tuple[str, ...]
    runs: tuple[BandRun, ...]
    masks: tuple[Mask, ...]
    scaling: Array | None
    seeks_fills: bool
    fills: tuple[float, ...] = ()
    date: float | None = None

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(*(run.dtype for run in self.runs), *[np.float32] * (self.scaling is not None))

    def read_stored(self, piece: Piece, dtype: np.dtype) -> SceneBlock:
        values = np.empty((len(self.names), *piece.shape), dtype)
        valid, start = np.ones(piece.shape, bool), 0
        for mask in self.masks:
            valid &= mask.keeps(piece)
        if not valid.any():  # under a cloud, nothing need be decoded
            values[:] = 0
            return SceneBlock(piece, values, valid)
        for run in self.runs:
            run.read(piece, values[start : start + len(run.bands)], valid)
            start += len(run.bands)
        return SceneBlock(piece, values, valid)

    def read(self, piece: Piece, dtype: np.dtype) -> SceneBlock:
        block = self.read_stored(piece, dtype)
        values, valid = block.values, block.valid
        for fill in self.fills:
            if nodata.is_marked(values[0], fill).any():
                valid &= ~nodata.is_marked(values, fill).all(axis=0)
        if self.seeks_fills:
            self._clear_fills(block)
        if self.scaling is not None:
            with np.errstate(over="ignore"):  # of markers
                values *= self.scaling[0, :, None, None].astype(dtype)
                values += self.scaling[1, :, None, None].astype(dtype)
        return block

    def _clear_fills(self, block: SceneBlock) -> None:
        """The sample is read only once a suspect value turns up."""
        piece, values, valid = block.piece, block.values, block.valid
        for band, marker, marked in nodata.marked_pixels(values):
            if (marked & valid).any() and (marker == nodata.HUGE or (band, marker) not in self._plausible):
                valid &= ~marked
        if len(values) == 1 or not (black := valid & (values[0] == 0)).any():
            return
        for layer in values[1:]:
            black &= layer == 0
        if not black.any():
            return
        top, left = self.extent[:2]
        for cell in self._tiling.touched_by([piece.moved(-top, -left)]):
            part = piece.overlap(cell.moved(top, left))
            if part is None or not black[place := part.within(piece)].any():
                continue
            # The sample may have missed the scene's only shadow, so the pixel's own cell has a say.
            verdict = self.black if self.black.reached else nodata.judge_black(self._cells([cell]))
            if not verdict.reached:
                valid[place] &= ~black[place]
            elif verdict.has_holes:
                around = self.read_stored(part.grown(nodata.SOLID).overlap(self.extent) or part, values.dtype)
                valid[place] &= ~nodata.solid(np.count_nonzero(around.values, axis=0) == 0)[part.within(around.piece)]

    @cached_property
    def black(self) -> nodata.Black:
        return nodata.judge_black(self._sample())

    @cached_property
    def _plausible(self) -> set[tuple[int, float]]:
        return nodata.plausible_markers(self._sample())

    @cached_property
    def _tiling(self) -> Tiling:
        raster, pixel_bytes = self.runs[0].raster, sum(len(run.bands) * run.dtype.itemsize for run in self.runs)
        return fit_tiling(
            raster.grid._replace(height=self.extent.height, width=self.extent.width), raster.block, pixel_bytes
        )

    def _sample(self) -> Iterator[tuple[Array, Array]]:
        return self._cells([self._tiling[number] for number in self._tiling.spread_order()[: nodata.SAMPLED_PIECES]])

    def _cells(self, cells: list[Piece]) -> Iterator[tuple[Array, Array]]:
        for cell in cells:
            block = self.read_stored(cell.moved(*self.extent[:2]), np.result_type(*(run.dtype for run in self.runs)))
            yield block.values, block.valid


@dataclass(frozen=True)
class Scene:
    """Pickles, and reads on many threads at once. `positions` says which of the files' bands are read.

    Those are the features, unless a `derivation` makes others of them. `layers` has the bands from beside the image.
    `emptiness` says why there may be no pixel with data.
    """

    name: str
    grid: Grid
    block: tuple[int, int]
    dtype: np.dtype
    features: Features
    positions: tuple[int, ...]
    masking: Masking
    tiles: tuple[Tile, ...] = field(repr=False)
    masks: tuple[Mask, ...] = field(repr=False)
    areas: tuple[Mask, ...] = field(repr=False)
    files: tuple[str, ...]
    notes: tuple[str, ...]
    options: SceneOptions
    catalogue: Catalogue = field(repr=False)
    emptiness: str = field(repr=False)
    from_products: bool = False
    level: str = ""  # what a product's bands measure
    layers: Tile | None = field(default=None, repr=False)
    derivation: Derivation | None = field(default=None, repr=False)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @property
    def band_features(self) -> list[int]:
        """The feature that stands for each learned band: in a series, that of the middle step."""
        if self.derivation is None:
            return list(range(len(self.features)))
        starts = self.derivation.starts[: self.derivation.learned + 1]
        return ((starts[:-1] + starts[1:]) // 2).tolist()

    @property
    def pixel_bytes(self) -> int:
        return len(self.features) * self.dtype.itemsize

    @property
    def reading_bytes(self) -> int:
        """What a pixel takes while it is read, with all its dates."""
        dated = len(self.dates) * self.derivation.varying if self.derivation else 0
        return self.pixel_bytes + dated * self.dtype.itemsize

    @cached_property
    def dates(self) -> dict[float | None, list[Tile]]:
        return {date: list(tiles) for date, tiles in groupby(self.tiles, lambda tile: tile.date)}

    @cached_property
    def tiling(self) -> Tiling:
        return self.cut(self.block)

    def cut(self, block: tuple[int, int], pixels: int = PIECE_PIXELS) -> Tiling:
        """Into pieces made of such blocks. To split one costs nothing where the spool has it."""
        if not all(spool_under(run.raster) for run in self.tiles[0].runs):
            return fit_tiling(self.grid, block, self.reading_bytes, pixels)
        halves = [-(-side // 2) if side > SPOOLED_SIDE else side for side in block]
        tiling = fit_tiling(self.grid, (halves[0], halves[1]), self.reading_bytes, pixels, PIECE_BYTES)
        return replace(tiling, stacked=-(-min(block[0], self.grid.height) // tiling.piece_height))

    def release(self) -> None:
        """Give back the disk that its decoded blocks take. It can still be read."""
        tiles = [*self.tiles, *filter(None, [self.layers])]
        masks = (*self.masks, *(mask for tile in tiles for mask in tile.masks))
        rasters = [run.raster for tile in tiles for run in tile.runs]
        rasters += [mask.source for mask in masks if isinstance(mask, RasterMask)]
        parts = (part for raster in rasters for part in (raster.tiles if isinstance(raster, Layer) else [raster]))
        for spooled in filter(None, map(spool_under, parts)):
            spooled.release()

    def pieces(self) -> Iterator[Piece]:
        return iter(self.tiling)

    def read(self, piece: Piece) -> SceneBlock:
        if self.derivation is None:
            return self._join(piece, self.tiles, self._kept(piece))
        dates, clear = self.read_dates(piece)
        valid, layers = np.logical_or.reduce(clear).reshape(piece.shape), None
        if self.layers:
            block = self._join(piece, [self.layers], valid)
            valid, layers = block.valid, block.values.reshape(len(block.values), -1)
        values = self.derivation.combine(dates, clear, layers, ids_in(piece, self.grid).ravel())
        return SceneBlock(piece, values.reshape(-1, *piece.shape), valid)

    def read_dates(self, piece: Piece) -> tuple[Array, Array]:
        """Each date's own values, as (dates, values, pixels), and which dates each pixel has."""
        assert self.derivation is not None
        kept = self._kept(piece)
        values = np.empty((len(self.dates), self.derivation.varying, kept.size), self.dtype)
        clear = np.empty((len(self.dates), kept.size), bool)
        for number, tiles in enumerate(self.dates.values()):
            block = self._join(piece, tiles, kept)
            self.derivation.of_date(block.values.reshape(-1, kept.size), values[number])
            clear[number] = block.valid.ravel()
        return values, clear

    def _kept(self, piece: Piece) -> Array:
        kept = np.full(piece.shape, not self.areas)
        for area in self.areas:
            kept |= area.keeps(piece)
        for mask in self.masks:
            kept &= mask.keeps(piece)
        return kept

    def _join(self, piece: Piece, tiles: Sequence[Tile], kept: Array) -> SceneBlock:
        """Where tiles overlap, a pixel comes from the first that has it."""
        parts = [(tile, part) for tile in (tiles if kept.any() else ()) if (part := tile.extent.overlap(piece))]
        names = tiles[0].names
        if len(parts) == 1 and parts[0][1] == piece:
            joined = parts[0][0].read(piece, self.dtype)
        else:
            joined = SceneBlock(piece, np.zeros((len(names), *piece.shape), self.dtype), np.zeros(piece.shape, bool))
            for tile, part in reversed(parts):
                block, place = tile.read(part, self.dtype), part.within(piece)
                np.copyto(joined.values[..., *place], block.values, where=block.valid)
                joined.valid[place] |= block.valid
        np.logical_and(joined.valid, kept, out=joined.valid)
        if any(run.dtype.kind == "f" for tile, _ in parts for run in tile.runs):
            self._refuse_infinities(joined, names)
        return joined

    def _refuse_infinities(self, block: SceneBlock, names: Sequence[str]) -> None:
        for name, values in zip(names, block.values, strict=True):
            if (infinite := np.isinf(values) & block.valid).any():
                row, column = np.argwhere(infinite)[0] + block.piece[:2]
                raise InputError(
                    f"{self.name}: {name} is infinite at row {row}, column {column}; "
                    "give `nodata` inf to leave such pixels out"
                )
