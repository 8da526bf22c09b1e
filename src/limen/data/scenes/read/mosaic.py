"""How several rasters make one scene: bands stacked over the same ground, and tiles side by side."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limen.core.records import Array, require
from limen.data.scenes.grid import Grid, Piece
from limen.data.scenes.read.placement import Placement
from limen.data.scenes.read.rasters import Raster
from limen.data.scenes.read.spool import spool_under
from limen.errors import InputError

MOST_PIXELS = 10**12
WARP = "bring them to one grid first, for example with gdalwarp"


class Stack(NamedTuple):
    """Rasters that hold each band once, for one part of the scene. `clouds` is a raster, its band and its kind.

    A granule shares the `date` of its pass, and has its own `moment` on a time axis.
    """

    extent: Piece
    rasters: list[Raster]
    date: float | None = None
    clouds: tuple[Raster, int, str] | None = None
    moment: float | None = None

    @property
    def time(self) -> float | None:
        return self.date if self.moment is None else self.moment


def arrange(rasters: Sequence[Raster]) -> tuple[Grid, list[Stack]]:
    """The grid of the finest raster, widened to hold all; and each tile's extent on it with its stack of rasters."""
    finest = min(rasters, key=lambda raster: float(f"{abs(raster.grid.transform.determinant):.6g}"))
    stacks: list[Stack] = []
    for raster in sorted(rasters, key=lambda raster: raster is not finest):
        extent = _extent(raster, finest)
        stack = next((stack for stack in stacks if same_ground(stack.extent, extent)), None)
        if stack is None:
            stacks.append(Stack(extent, [raster]))
        else:
            stack.rasters.append(raster)
    order = {raster: position for position, raster in enumerate(rasters)}
    for stack in stacks:
        stack.rasters.sort(key=order.__getitem__)
    stacks.sort(key=lambda stack: order[stack.rasters[0]])
    _check_tiles(stacks)
    controls = {raster.grid.control for raster in rasters} - {None}
    require(len(controls) <= 1, f"{rasters[0].name} and the other files have different control points; {WARP}")
    crs = finest.grid.crs or next((raster.grid.crs for raster in rasters if raster.grid.crs), None)
    return widened(finest.grid._replace(crs=crs, control=next(iter(controls), None)), stacks, finest.name)


def widened(grid: Grid, stacks: list[Stack], name: str) -> tuple[Grid, list[Stack]]:
    """The grid with room for all the stacks, and those with their extents on it."""
    top, left = (min(stack.extent[axis] for stack in stacks) for axis in (0, 1))
    bottom, right = (max(stack.extent.window[axis][1] for stack in stacks) for axis in (0, 1))
    grid = grid.part(Piece(top, left, bottom - top, right - left))
    require(
        len(stacks) == 1 or not grid.wraps or grid.bounds[2] - grid.bounds[0] < 365,
        f"{stacks[0][1][0].name} and {stacks[-1][1][0].name} count longitude from different meridians; {WARP}",
    )
    require(
        grid.height * grid.width <= MOST_PIXELS,
        f"{name}: the scene would be {grid.height:,} x {grid.width:,} pixels, over the limit of {MOST_PIXELS:,}",
    )
    return grid, [stack._replace(extent=stack.extent.moved(-top, -left)) for stack in stacks]


def extent_on(grid: Grid, other: Grid) -> Piece:
    """The rectangle that another grid takes up, in any CRS: the next tile or path may be in another UTM zone."""
    if grid.shares_crs(other):
        return extent_in_crs(grid, other)
    rows, columns = Placement(other, grid).project(*np.meshgrid(*(np.linspace(0, side, 9) for side in other[:2])))
    require(np.isfinite(rows + columns).all(), "the images lie too far apart for one map; give those of one region")
    return _rounded(rows, columns)


def common_block(rasters: Sequence[Raster], grid: Grid) -> tuple[int, int]:
    """The least block, in the grid's pixels, that is as high and as wide as each raster's own.

    A coarser raster that is spooled has no say, since a block of it is decoded only once however it is cut.
    """
    steps = [math.sqrt(abs(raster.grid.transform.determinant / grid.transform.determinant)) for raster in rasters]
    sizes = [
        np.multiply(raster.block, step)
        for raster, step in zip(rasters, steps, strict=True)
        if step == min(steps) or not spool_under(raster)
    ]
    height, width = np.max(sizes, axis=0).round().clip(1)
    return int(height), int(width)


def _extent(raster: Raster, finest: Raster) -> Piece:
    pair = f"{raster.name} and {finest.name}"
    require(raster.grid.shares_crs(finest.grid), f"{pair} have different CRSs; {WARP}")
    if not (raster.grid.is_placed and finest.grid.is_placed):
        require(
            raster.grid[:4] == finest.grid[:4], f"{pair} differ in size or placing, and one has no coordinates; {WARP}"
        )
    return extent_in_crs(finest.grid, raster.grid)


def extent_in_crs(grid: Grid, other: Grid) -> Piece:
    """The rectangle that another grid in the same CRS takes up."""
    return _rounded(*other.corners_on(grid))


def _rounded(rows: Array, columns: Array) -> Piece:
    top, left = round(rows.min()), round(columns.min())
    return Piece(top, left, round(rows.max()) - top, round(columns.max()) - left)


def _shared(one: Piece, other: Piece) -> int:
    overlap = one.overlap(other)
    return 0 if overlap is None else overlap.height * overlap.width


def same_ground(one: Piece, other: Piece) -> bool:
    """Bands of different resolution seldom end on quite the same line."""
    return _shared(one, other) >= 0.9 * max(one.height * one.width, other.height * other.width)


def mostly_overlap(one: Piece, other: Piece) -> bool:
    return _shared(one, other) > 0.5 * min(one.height * one.width, other.height * other.width)


def layout(rasters: Sequence[Raster]) -> list[str]:
    """What tiles of one mosaic, or dates of one series, have in common. ENVI writes "Band 8" for no name."""
    bands = (pair for raster in rasters for pair in enumerate(raster.bands, 1))
    return ["" if band.description == f"Band {number}" else band.description for number, band in bands]


def _check_tiles(stacks: list[Stack]) -> None:
    """Refuse rasters that may be bands of unequal extent: a mosaic of those would mix one band with another."""
    first = stacks[0].rasters
    for position, (extent, stack, *_) in enumerate(stacks[1:], 1):
        if layout(stack) != layout(first):
            raise InputError(
                f"{stack[0].name} and {first[0].name} cover different ground and hold different bands, so they are "
                f"neither bands of one scene nor tiles of one mosaic; {WARP}"
            )
        for other, rasters, *_ in stacks[:position]:
            require(
                not mostly_overlap(extent, other),
                f"{stack[0].name} and {rasters[0].name} mostly overlap but differ in extent; if they are bands, "
                f"{WARP}; if they are tiles, join them with gdalbuildvrt",
            )
