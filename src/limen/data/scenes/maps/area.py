"""The true ground area of pixels, whatever the CRS distorts."""

from typing import Any, NamedTuple

import numpy as np

from limen.core.records import Array
from limen.data.scenes.grid import Grid, Piece

CELLS = (256, 64)  # of the lattice, down and across: area changes most with latitude
LEAST_CELL = 16  # pixels, except where each spans so much ground that area changes between neighbours
SMOOTH_METRES = 20_000


class GroundArea(NamedTuple):
    """Hectares per pixel, measured on the ellipsoid at a lattice of pixels and interpolated between them."""

    rows: Array
    columns: Array
    hectares: Array

    def of_rows(self, piece: Piece) -> Array:
        """For each row of the piece, the area at each column of the lattice."""
        return _between(self.hectares, *_cells(self.rows, np.arange(*piece.window[0])))

    def column_cells(self, piece: Piece) -> tuple[Array, Array]:
        """For each column of the piece, the lattice column before it and the fraction of the way to the next."""
        return _cells(self.columns, np.arange(*piece.window[1]))

    def at(self, rows: Array, columns: Array) -> Array:
        """The areas of single pixels."""
        (down, below), (across, beyond) = _cells(self.rows, rows), _cells(self.columns, columns)
        upper, lower = (self.hectares[down + step, [across, across + 1]] for step in (0, 1))
        left, right = upper + (lower - upper) * below
        return left + (right - left) * beyond

    def of_pixels(self, piece: Piece) -> Array:
        return _between(self.of_rows(piece).T, *self.column_cells(piece)).T


def ground_area(grid: Grid) -> GroundArea | None:
    """None without a CRS that places the grid on an ellipsoid."""
    if grid.crs is None:
        return None
    from limen.data.scenes.projections import parse_crs

    crs = parse_crs(grid.crs).to_2d()
    if crs.geodetic_crs is None or crs.ellipsoid is None:
        return None
    middle = _hectares(grid, crs, np.array([grid.height // 2]), np.array([grid.width // 2]))[0, 0]
    step = np.clip(SMOOTH_METRES / np.sqrt(middle * 1e4), 1, LEAST_CELL) if middle > 0 else 1
    rows, columns = (
        np.linspace(0, max(size - 1, 1), min(cells, max(1, int((size - 1) / step))) + 1)
        for size, cells in zip(grid[:2], CELLS, strict=True)
    )
    hectares = _hectares(grid, crs, rows, columns)
    return GroundArea(rows, columns, hectares) if hectares.any() else None


def _hectares(grid: Grid, crs: Any, rows: Array, columns: Array) -> Array:
    """The cross product of the two chords through each pixel's centre. Pixels off the planet have no area."""
    from pyproj import Transformer

    steps = np.array([[0, 0.5], [1, 0.5], [0.5, 0], [0.5, 1]])[:, :, None, None]
    x, y = grid.coordinates(rows[:, None] + steps[:, 0], columns + steps[:, 1])
    geodetic = crs.source_crs if crs.is_derived and crs.is_geographic else crs.geodetic_crs  # a rotated pole
    angles = Transformer.from_crs(crs, geodetic, always_xy=True).transform(x, y)
    longitude, latitude = np.multiply(angles, geodetic.axis_info[0].unit_conversion_factor)
    major, flatness = (
        crs.ellipsoid.semi_major_metre,
        (crs.ellipsoid.semi_minor_metre / crs.ellipsoid.semi_major_metre) ** 2,
    )
    with np.errstate(invalid="ignore"):
        latitude = np.where(np.isfinite(latitude), latitude.clip(-np.pi / 2, np.pi / 2), np.nan)
        normal = major / np.sqrt(1 - (1 - flatness) * np.sin(latitude) ** 2)
        from_axis, along_axis = normal * np.cos(latitude), normal * flatness * np.sin(latitude)
        top, bottom, left, right = np.stack(
            [from_axis * np.cos(longitude), from_axis * np.sin(longitude), along_axis], -1
        )
    return np.nan_to_num(np.linalg.norm(np.cross(bottom - top, right - left), axis=-1) / 1e4)


def _cells(nodes: Array, places: Array) -> tuple[Array, Array]:
    steps = places / nodes[1]
    cells = np.minimum(steps.astype(np.int64), len(nodes) - 2)
    return cells, steps - cells


def _between(values: Array, cells: Array, fractions: Array) -> Array:
    return values[cells] + (values[cells + 1] - values[cells]) * fractions[:, None]
