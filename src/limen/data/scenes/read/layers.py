"""Layers beside an image, such as elevation or soil: which rasters those are, and their values on the image's grid."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from limen.core.records import Array, require
from limen.data.scenes.grid import Grid, Piece, Tiling, fit_tiling, piece_around
from limen.data.scenes.read.mosaic import Stack, arrange, extent_in_crs, layout, mostly_overlap, same_ground
from limen.data.scenes.read.nodata import (
    HUGE,
    SAMPLED_PIECES,
    UNMISTAKABLE,
    has_value,
    marked_pixels,
    plausible_markers,
)
from limen.data.scenes.read.placement import Placement, pixels_under
from limen.data.scenes.read.rasters import Raster

LEAST_COVER = 0.5  # of the scene; a file that covers less is more likely a mistake, or a tile that lacks a band
WHOLE_COVER = 0.9
MOST_POINTS = 5  # along a pixel's side, at which a finer layer is read
FINER = 1.5  # source pixels along the side of one of the scene's
_POINTS_AT_ONCE = 1 << 20


class Layer:
    """A `Raster` on the scene's grid from the tiles of one layer, with NaN for no data. The first with data wins.

    Measurements are interpolated from a coarser grid and averaged from a finer one. `of_codes`, a pixel takes the code
    under its centre, or the commonest that it holds.
    """

    block = (1, 1)

    def __init__(self, tiles: Sequence[Raster], grid: Grid, of_codes: bool = False, markers: tuple | None = ()) -> None:
        """`markers` mean no data beside what is declared; None keeps every value."""
        self.tiles, self.grid, self.of_codes, self._markers = tiles, grid, of_codes, markers
        self.name, self.files = tiles[0].name, tuple(file for tile in tiles for file in tile.files)
        self.bands = tuple(
            replace(band, dtype=np.result_type(band.dtype, np.float32).name, nodata=None, has_mask=False)
            for band in tiles[0].bands
        )
        self._placements = [Placement(tile.grid, grid) for tile in tiles]
        self._reaches = [each.reach(each.source.whole) if tiles[1:] else grid.whole for each in self._placements]
        coarse = grid.resized(32, 32)
        covered = [Placement(tile.grid, coarse).covers(coarse.whole) for tile in tiles]
        self.cover = float(np.any(covered, axis=0).mean())
        middle = Piece(grid.height // 2, grid.width // 2, 2, 2)
        rows, columns = np.broadcast_arrays(*self._placements[0].source_places(middle))
        steps = np.nan_to_num(
            [np.hypot(np.diff(rows, axis=axis), np.diff(columns, axis=axis)).min() for axis in (0, 1)]
        )
        self.points = 1 if steps.max() < FINER else int(min(np.ceil(steps.max() - 0.01), MOST_POINTS))
        self.is_aligned = all(placement.is_aligned for placement in self._placements)

    @property
    def touches(self) -> bool:
        """Whether any of it lies on the scene, which `cover` is too coarse to tell."""
        return self.cover >= LEAST_COVER or any(each.reach(each.source.whole) for each in self._placements)

    @property
    def method(self) -> str:
        if self.of_codes:
            return "the commonest code" if self.points > 1 else "the nearest code"
        return "averaging" if self.points > 1 else "interpolation"

    def read(self, bands: Sequence[int], piece: Piece, out: Array | None = None) -> Array:
        out = np.empty((len(bands), *piece.shape), self.bands[bands[0]].dtype) if out is None else out
        out[:] = np.nan
        for tile, placement, reach in zip(self.tiles, self._placements, self._reaches, strict=True):
            if reach is None or not reach.overlap(piece):
                continue
            values, read = np.full_like(out, np.nan), partial(self._stored, tile, bands)
            if self.points > 1:
                self._summarise(read, tile.grid, piece, values)
            elif self.of_codes or placement.is_aligned:
                placement.fetch(read, piece, values)
            else:
                _interpolate(read, placement, piece, values)
            np.copyto(out, values, where=np.isnan(out))
        return out

    def read_mask(self, bands: Sequence[int], piece: Piece) -> Array:
        return np.ones(piece.shape, bool)

    def _stored(self, tile: Raster, bands: Sequence[int], piece: Piece) -> Array:
        """Markers go first, or they would be mixed into the pixels around them."""
        stored = tile.read(bands, piece)
        values = stored.astype(self.bands[bands[0]].dtype)
        for band, own, plane in zip(bands, stored, values, strict=True) if self._markers is not None else ():
            plane[~has_value(own, (tile.bands[band].nodata, *UNMISTAKABLE, *(self._markers or ())))] = np.nan
        for at, marker, marked in marked_pixels(stored) if self._markers is not None and not self.of_codes else ():
            if marked.any() and (marker == HUGE or (bands[at], marker) not in self._plausible):
                values[at, marked] = np.nan
        if masked := [band for band in bands if tile.bands[band].has_mask]:
            values[:, ~tile.read_mask(masked, piece)] = np.nan
        return values

    @cached_property
    def _plausible(self) -> set[tuple[int, float]]:
        def sample(tile: Raster) -> Iterator[tuple[Array, Array]]:
            tiling = fit_tiling(tile.grid, tile.block, 8 * len(tile.bands))
            for number in tiling.spread_order()[: -(-SAMPLED_PIECES // len(self.tiles))]:
                values = np.array([tile.read([band], tiling[number])[0] for band in range(len(tile.bands))])
                yield values, np.isfinite(values).all(axis=0)

        return plausible_markers(part for tile in self.tiles for part in sample(tile))

    def _summarise(self, read: partial, source: Grid, piece: Piece, out: Array) -> None:
        side = self.points
        placement = Placement(source, self.grid.resized(self.grid.height * side, self.grid.width * side))
        for strip in Tiling(*piece.shape, max(1, _POINTS_AT_ONCE // (piece.width * side**2)), piece.width):
            fine = Piece(*(side * size for size in strip.moved(*piece[:2])))
            values = placement.fetch(read, fine, np.full((len(out), *fine.shape), np.nan, out.dtype))
            points = [values[:, down::side, across::side] for down in range(side) for across in range(side)]
            out[:, slice(*strip.window[0])] = (_commonest if self.of_codes else _mean)(np.array(points))


def _mean(points: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.nansum(points, axis=0) / np.count_nonzero(~np.isnan(points), axis=0)


def _commonest(points: Array) -> Array:
    """NaN equals nothing, and so wins only where there is no code."""
    votes = np.array([(points == point).sum(axis=0, dtype=np.uint8) for point in points])
    return np.take_along_axis(points, votes.argmax(axis=0)[None], axis=0)[0]


def _interpolate(read: partial, placement: Placement, piece: Piece, out: Array) -> None:
    """Bilinear, among the neighbours that have data. A pixel has none if the source has none under its centre."""
    from scipy.ndimage import map_coordinates

    rows, columns = np.broadcast_arrays(*placement.source_places(piece))
    source = placement.source.whole
    inside = source.holds(pixels_under(rows), pixels_under(columns))
    if not inside.any():
        return
    rows, columns = rows[inside], columns[inside]
    window = piece_around(rows, columns).grown(1).clipped(placement.source)
    rows, columns = rows - window.row, columns - window.column
    between = partial(map_coordinates, coordinates=[rows - 0.5, columns - 0.5], order=1, mode="nearest")
    for values, plane in zip(read(window), out, strict=True):
        if (missing := np.isnan(values)).any():
            weights = between((~missing).astype(values.dtype))
            weights[missing[pixels_under(rows), pixels_under(columns)]] = np.nan
            plane[inside] = between(np.where(missing, 0, values)) / weights
        else:
            plane[inside] = between(values)


def lay(rasters: Sequence[Raster], grid: Grid, image: str, has_area: bool) -> list[Layer]:
    """Rasters that are alike and lie side by side are tiles of one layer. For an area, that may be a local one."""
    for raster in rasters:
        require(
            raster.grid[:4] == grid[:4] or (raster.grid.is_placed and grid.is_placed),
            f"{raster.name} and {image} differ in size or placing, and one has no coordinates; give it some",
        )
    layers = _joined(rasters, grid)
    for layer in layers:
        require(
            layer.touches if has_area else layer.cover >= LEAST_COVER,
            f"{layer.name} covers {layer.cover:.0%} of {image}, and a layer must cover half; give all its tiles, "
            "check its CRS, or name what is to be mapped with `area`",
        )
    return layers


def _joined(rasters: Sequence[Raster], grid: Grid) -> list[Layer]:
    groups: list[list[Raster]] = []
    for raster in rasters:
        group = next((group for group in groups if all(_is_next_tile(raster, tile) for tile in group)), None)
        if group is None:
            groups.append([raster])
        else:
            group.append(raster)
    return [Layer(group, grid) for group in groups]


def _is_next_tile(one: Raster, other: Raster) -> bool:
    is_alike = repr(one.bands) == repr(other.bands)  # as text, since NaN equals no nodata
    is_alike &= bool(np.isclose(one.grid.transform.e, other.grid.transform.e, rtol=1e-3, atol=0))
    return is_alike and _is_beside(one, other)


def arrange_with_layers(rasters: Sequence[Raster], has_area: bool) -> tuple[Grid, list[Stack], list[Layer]]:
    """The image is the ground with the most bands, and its mosaic, provided that all other files cover it.

    A smaller ground with fewer bands may be the image, as a drone's is. One of a single band is a local layer.
    """
    grounds: list[list[Raster]] = []
    local: tuple[Grid, list[Stack], list[Raster]] | None = None
    for raster in rasters if all(raster.grid.is_placed for raster in rasters) else ():
        ground = next((ground for ground in grounds if _overlap(ground[0], raster, same_ground)), None)
        if ground is None:
            grounds.append([raster])
        else:
            ground.append(raster)
    for main in sorted(grounds, key=lambda ground: -len(layout(ground)))[:8]:
        tiles = [each for each in grounds if layout(each) == layout(main) and _is_beside(main[0], each[0])]
        own = {raster for ground in (main, *tiles) for raster in ground}
        if len(own) == len(rasters):
            break
        grid, stacks = arrange([raster for raster in rasters if raster in own])
        others = [raster for raster in rasters if raster not in own]
        layers = _joined(others, grid)
        if local and len(layout(main)) == 1:
            break
        # What has the image's own bands and covers only some of it may be a tile, or another date.
        if all(each.cover >= (WHOLE_COVER if layout([each]) == layout(main) else LEAST_COVER) for each in layers):
            return grid, stacks, layers
        if not local and all(len(each.bands) < len(layout(main)) and each.touches for each in layers):
            local = grid, stacks, others
    if local:
        grid, stacks, others = local
        return grid, stacks, lay(others, grid, stacks[0].rasters[0].name, has_area)
    return *arrange(rasters), []


def _overlap(one: Raster, other: Raster, test: Callable[[Piece, Piece], bool]) -> bool:
    """In one CRS, and on the finer grid."""
    fine, coarse = sorted((one.grid, other.grid), key=lambda grid: abs(grid.transform.determinant))
    return fine.shares_crs(coarse) and test(extent_in_crs(fine, coarse), fine.whole)


def _is_beside(one: Raster, other: Raster) -> bool:
    return one.grid.shares_crs(other.grid) and not _overlap(one, other, mostly_overlap)
