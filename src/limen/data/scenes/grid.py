"""Where a raster's pixels lie, and how they are cut into pieces."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rasterio import Affine
from rasterio.crs import CRS

from limen.core.records import Array

PIECE_PIXELS = 512 * 512
PIECE_BYTES = 16 << 20  # small blocks are joined up to this size
MOST_PIECE_BYTES = 64 << 20  # larger blocks are split, though that may decode them twice
MOST_PIECE_HEIGHT = 1024


class Piece(NamedTuple):
    """A rectangle of pixels."""

    row: int
    column: int
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def window(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The rectangle as rasterio takes it."""
        return (self.row, self.row + self.height), (self.column, self.column + self.width)

    def within(self, outer: "Piece") -> tuple[slice, slice]:
        """Its place in an array that covers `outer`."""
        top, left = self.row - outer.row, self.column - outer.column
        return slice(top, top + self.height), slice(left, left + self.width)

    def overlap(self, other: "Piece") -> "Piece | None":
        top, left = max(self.row, other.row), max(self.column, other.column)
        bottom = min(self.row + self.height, other.row + other.height)
        right = min(self.column + self.width, other.column + other.width)
        return Piece(top, left, bottom - top, right - left) if top < bottom and left < right else None

    def moved(self, down: int, across: int) -> "Piece":
        return Piece(self.row + down, self.column + across, self.height, self.width)

    def grown(self, margin: int) -> "Piece":
        return Piece(self.row - margin, self.column - margin, self.height + 2 * margin, self.width + 2 * margin)

    def clipped(self, grid: "Grid") -> "Piece":
        """The part on a grid that it is known to reach."""
        part = self.overlap(grid.whole)
        assert part is not None
        return part

    def holds(self, rows: Array, columns: Array) -> Array:
        """Which of these places lie inside."""
        (top, bottom), (left, right) = self.window
        return ((top <= rows) & (rows < bottom)) & ((left <= columns) & (columns < right))


def within_a_turn(x: Array, west: float | Array) -> Array:
    """The same longitudes, from `west` on."""
    with np.errstate(invalid="ignore"):
        return x - 360 * np.floor((x - west) / 360 + 1e-12)


def piece_around(rows: Array, columns: Array) -> Piece:
    """The smallest rectangle of pixels that holds these places."""
    top, left = math.floor(rows.min()), math.floor(columns.min())
    return Piece(top, left, math.floor(rows.max()) + 1 - top, math.floor(columns.max()) + 1 - left)


class Control(NamedTuple):
    """What places a raster that is on no regular grid: points as (row, column, x, y, z) in a CRS, or RPCs."""

    points: tuple[tuple[float, ...], ...] = ()
    crs: str | None = None
    rpcs: tuple[tuple[str, str], ...] = ()


class Grid(NamedTuple):
    """The size of a raster, the map from (column, row) to coordinates, and their CRS as WKT."""

    height: int
    width: int
    transform: Affine
    crs: str | None
    control: Control | None = None

    @property
    def whole(self) -> Piece:
        return Piece(0, 0, self.height, self.width)

    @property
    def is_placed(self) -> bool:
        """False for a plain picture, whose only coordinates are its columns and rows."""
        return self.crs is not None or not self.transform.is_identity

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        x, y = self.coordinates(*np.meshgrid([0, self.height], [0, self.width]))
        return x.min(), y.min(), x.max(), y.max()

    @property
    def fits_degrees(self) -> bool:
        west, south, east, north = self.bounds
        return self.is_placed and max(-west, east) <= 365 and max(-south, north) <= 95  # cells may centre on a pole

    @property
    def wraps(self) -> bool:
        """Whether x is a longitude. Climate files state no CRS, but show it by running to 180 or beyond."""
        if self.crs is None:
            return self.fits_degrees and self.bounds[2] >= 175
        return _is_geographic(self.crs)

    def part(self, piece: Piece) -> "Grid":
        """The grid of a rectangle, which may reach beyond this one."""
        own, (x, y) = self.transform, self.coordinates(np.array(piece.row), np.array(piece.column))
        return Grid(*piece.shape, Affine(own.a, own.b, float(x), own.d, own.e, float(y)), self.crs, self.control)

    def resized(self, height: int, width: int) -> "Grid":
        """The same ground in another number of pixels."""
        (a, b, c, d, e, f), down, across = self.transform[:6], self.height / height, self.width / width
        return Grid(height, width, Affine(a * across, b * down, c, d * across, e * down, f), self.crs)

    def shares_crs(self, other: "Grid") -> bool:
        """Whether coordinates mean the same on both grids. A missing CRS is taken to be the other's."""
        if self.crs is None or other.crs is None or self.crs == other.crs:
            return True
        return bool(CRS.from_wkt(self.crs) == CRS.from_wkt(other.crs))

    def coordinates(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """The x and y of places given in pixels from the upper left corner."""
        a, b, c, d, e, f = self.transform[:6]
        return a * columns + b * rows + c, d * columns + e * rows + f

    def places(self, x: Array, y: Array) -> tuple[Array, Array]:
        """The fractional row and column of coordinates."""
        a, b, c, d, e, f = self.transform[:6]
        x, y, determinant = x - c, y - f, a * e - b * d
        with np.errstate(invalid="ignore"):  # a point that a projection cannot reach is infinite
            return (a * y - d * x) / determinant, (e * x - b * y) / determinant

    def corners_on(self, other: "Grid") -> tuple[Array, Array]:
        """The fractional rows and columns of this grid's corners on another grid in the same CRS."""
        rows, columns = np.array([0, 0, 1, 1]) * self.height, np.array([0, 1, 0, 1]) * self.width
        return other.places(*self.coordinates(rows, columns))


def ids_in(piece: Piece, grid: Grid) -> Array:
    """Each pixel's position in the grid, counted row by row."""
    rows, columns = (np.arange(*span) for span in piece.window)
    return rows[:, None] * grid.width + columns


@lru_cache(maxsize=16)
def _is_geographic(crs: str) -> bool:
    return bool(CRS.from_wkt(crs).is_geographic)


@dataclass(frozen=True)
class Tiling:
    """A grid cut into equal pieces, numbered row by row. Those on the right and bottom edges may be smaller.

    So many pieces are `stacked` in the height of one of the file's blocks.
    """

    height: int
    width: int
    piece_height: int
    piece_width: int
    stacked: int = 1

    @property
    def shape(self) -> tuple[int, int]:
        return -(-self.height // self.piece_height), -(-self.width // self.piece_width)

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, number: int) -> Piece:
        down, across = divmod(int(number), self.shape[1])
        row, column = down * self.piece_height, across * self.piece_width
        return Piece(row, column, min(self.piece_height, self.height - row), min(self.piece_width, self.width - column))

    def __iter__(self) -> Iterator[Piece]:
        return (self[number] for number in range(len(self)))

    def numbers_at(self, rows: Array, columns: Array) -> Array:
        """The piece that holds each pixel."""
        return rows // self.piece_height * self.shape[1] + columns // self.piece_width

    def touched_by(self, rectangles: list[Piece]) -> list[Piece]:
        """The pieces, in order, that any of the rectangles reaches."""
        touched = np.zeros(self.shape, bool)
        for rectangle in rectangles:
            if inside := rectangle.overlap(Piece(0, 0, self.height, self.width)):
                (top, bottom), (left, right) = inside.window
                down = slice(top // self.piece_height, (bottom - 1) // self.piece_height + 1)
                touched[down, left // self.piece_width : (right - 1) // self.piece_width + 1] = True
        return [self[int(number)] for number in np.flatnonzero(touched)]

    def spread_order(self) -> Array:
        """Piece numbers in an order of which every beginning is spread over the grid.

        The ranks are Roberts's low-discrepancy patterns: of the golden ratio in one dimension, the plastic in two.
        """
        down, across = np.indices(self.shape) + 0.5
        ratio = 1.618033988749895 if 1 in self.shape else 1.324717957244746
        return np.argsort((down / ratio + across / ratio**2).ravel() % 1, kind="stable")


def fit_tiling(
    grid: Grid, block: tuple[int, int], pixel_bytes: int, pixels: int = PIECE_PIXELS, most_bytes: int = MOST_PIECE_BYTES
) -> Tiling:
    """Cut a grid into pieces of about so many pixels, made of whole blocks so that none is decoded twice."""
    height, width = min(block[0], grid.height), min(block[1], grid.width)
    wanted = min(pixels, PIECE_BYTES // pixel_bytes)
    width = min(width * max(1, math.isqrt(wanted) // width), grid.width)
    height = min(height * max(1, wanted // (height * width)), grid.height, MOST_PIECE_HEIGHT)
    parts = -(-height * width * pixel_bytes // most_bytes)
    if width < grid.width or height < parts:  # the parts of one block then follow each other, while GDAL still has it
        return Tiling(grid.height, grid.width, height, -(-width // parts))
    return Tiling(grid.height, grid.width, -(-height // parts), width)
