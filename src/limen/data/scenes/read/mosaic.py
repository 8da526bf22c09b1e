"""How several rasters make one scene: bands stacked over the same ground, and tiles side by side."""

import math
from collections.abc import Sequence

import numpy as np
from rasterio import Affine

from limen.core.records import require
from limen.data.scenes.grid import Grid, Piece
from limen.data.scenes.read.rasters import Raster
from limen.errors import InputError

MOST_PIXELS = 10**12
WARP = "bring them to one grid first, for example with gdalwarp"


def arrange(rasters: Sequence[Raster]) -> tuple[Grid, list[tuple[Piece, list[Raster]]]]:
    """The grid of the finest raster, widened to hold all; and each tile's extent on it with its stack of rasters."""
    finest = min(rasters, key=lambda raster: float(f"{abs(raster.grid.transform.determinant):.6g}"))
    stacks: list[tuple[Piece, list[Raster]]] = []
    for raster in sorted(rasters, key=lambda raster: raster is not finest):
        extent = _extent(raster, finest)
        stack = next((stack for known, stack in stacks if _same_ground(known, extent)), None)
        if stack is None:
            stacks.append((extent, [raster]))
        else:
            stack.append(raster)
    order = {raster: position for position, raster in enumerate(rasters)}
    for _, stack in stacks:
        stack.sort(key=order.__getitem__)
    stacks.sort(key=lambda tile: order[tile[1][0]])
    _check_tiles(stacks)
    top, left = (min(extent[axis] for extent, _ in stacks) for axis in (0, 1))
    bottom, right = (max(extent.window[axis][1] for extent, _ in stacks) for axis in (0, 1))
    controls = {raster.grid.control for raster in rasters} - {None}
    require(len(controls) <= 1, f"{rasters[0].name} and the other files have different control points; {WARP}")
    crs = finest.grid.crs or next((raster.grid.crs for raster in rasters if raster.grid.crs), None)
    own, (x, y) = finest.grid.transform, finest.grid.coordinates(np.array(top), np.array(left))
    transform = Affine(own.a, own.b, float(x), own.d, own.e, float(y))
    grid = Grid(bottom - top, right - left, transform, crs, next(iter(controls), None))
    require(
        len(stacks) == 1 or not grid.wraps or grid.bounds[2] - grid.bounds[0] < 365,
        f"{rasters[0].name} and {stacks[-1][1][0].name} count longitude from different meridians; {WARP}",
    )
    require(
        grid.height * grid.width <= MOST_PIXELS,
        f"{finest.name}: the scene would be {grid.height:,} x {grid.width:,} pixels, over the limit of {MOST_PIXELS:,}",
    )
    return grid, [(extent.moved(-top, -left), stack) for extent, stack in stacks]


def common_block(rasters: Sequence[Raster], grid: Grid) -> tuple[int, int]:
    """The least block, in the grid's pixels, that is as high and as wide as each raster's own."""
    sizes = [
        np.multiply(raster.block, math.sqrt(abs(raster.grid.transform.determinant / grid.transform.determinant)))
        for raster in rasters
    ]
    height, width = np.max(sizes, axis=0).round()
    return int(height), int(width)


def _extent(raster: Raster, finest: Raster) -> Piece:
    pair = f"{raster.name} and {finest.name}"
    require(raster.grid.shares_crs(finest.grid), f"{pair} have different CRSs; {WARP}")
    if not (raster.grid.is_placed and finest.grid.is_placed):
        require(
            raster.grid[:4] == finest.grid[:4], f"{pair} differ in size or placing, and one has no coordinates; {WARP}"
        )
    rows, columns = raster.grid.corners_on(finest.grid)
    top, left = round(rows.min()), round(columns.min())
    return Piece(top, left, round(rows.max()) - top, round(columns.max()) - left)


def _shared(one: Piece, other: Piece) -> int:
    overlap = one.overlap(other)
    return 0 if overlap is None else overlap.height * overlap.width


def _same_ground(one: Piece, other: Piece) -> bool:
    """Bands of different resolution seldom end on quite the same line."""
    return _shared(one, other) >= 0.9 * max(one.height * one.width, other.height * other.width)


def _check_tiles(stacks: list[tuple[Piece, list[Raster]]]) -> None:
    """Refuse rasters that may be bands of unequal extent: a mosaic of those would mix one band with another."""
    first = stacks[0][1]
    for position, (extent, stack) in enumerate(stacks[1:], 1):
        if [band.description for r in stack for band in r.bands] != [
            band.description for r in first for band in r.bands
        ]:
            raise InputError(
                f"{stack[0].name} and {first[0].name} cover different ground and hold different bands, so they are "
                f"neither bands of one scene nor tiles of one mosaic; {WARP}"
            )
        for other, rasters in stacks[:position]:
            require(
                _shared(extent, other) <= 0.5 * min(extent.height * extent.width, other.height * other.width),
                f"{stack[0].name} and {rasters[0].name} mostly overlap but differ in extent; if they are bands, "
                f"{WARP}; if they are tiles, join them with gdalbuildvrt",
            )
