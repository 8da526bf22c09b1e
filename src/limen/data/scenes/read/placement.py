"""Read a raster on another grid than its own: each pixel takes the value that lies under its centre.

GDAL's warper cannot do this. Measured with rasterio 1.4.4, from degrees to UTM on 2,048 x 2,048 pixels: with
`reproject`, 5.7% of the pixels take another source pixel when the block changes, and with `WarpedVRT` 4.6%. An exact
`WarpedVRT` is steady, but takes 0.66 s for 0.08 s here, and loses half of a global raster whose longitudes are counted
from another meridian than the scene's.
"""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from limen.core.records import Array
from limen.data.scenes.grid import Grid, Piece, piece_around, within_a_turn

LATTICE_STEP = 32  # between CRSs, every so many pixels are projected and the rest interpolated
MOST_BEND = 0.05  # of a pixel
MOST_SOURCE_PIXELS = 1 << 22
SLACK = 0.01  # of a pixel: grids that differ by less are the same grid, written with other rounding


class Placement:
    """How the pixels of a source grid fall on a target grid."""

    def __init__(self, source: Grid, target: Grid) -> None:
        self.source, self.target = source, target
        self._same_crs = source.shares_crs(target)
        self._is_upright = self._same_crs and all(
            grid.transform.b == grid.transform.d == 0 for grid in (source, target)
        )

    @cached_property
    def _shift(self) -> tuple[int, int] | None:
        """The source row and column of the target's first pixel, if the two grids differ in nothing else."""
        if not self._same_crs:
            return None
        rows, columns = self.source.corners_on(self.target)
        top, left = round(rows[0]), round(columns[0])
        down, across = np.array([0, 0, 1, 1]) * self.source.height, np.array([0, 1, 0, 1]) * self.source.width
        error = max(np.abs(rows - top - down).max(), np.abs(columns - left - across).max())
        return (-top, -left) if error < SLACK else None

    @property
    def is_aligned(self) -> bool:
        """Whether each pixel of the source is one of the target's lattice."""
        return self._shift is not None

    def same_pixels(self, piece: Piece) -> Piece | None:
        """The piece on the source grid, if the source has exactly these pixels."""
        if self._shift is None:
            return None
        moved = piece.moved(*self._shift)
        return moved if moved.overlap(self.source.whole) == moved else None

    def fetch(self, read: Callable[[Piece], Array], piece: Piece, out: Array) -> Array:
        """Fill `out` (..., height, width) from `read` of source pieces. What the source does not cover stays."""
        if same := self.same_pixels(piece):
            out[...] = read(same)
        else:
            _take(read, self.source.whole, *self._source_pixels(piece), out)
        return out

    def covers(self, piece: Piece) -> Array:
        """True where the source has a pixel."""
        return self.source.whole.holds(*self._source_pixels(piece))

    def reach(self, source_piece: Piece) -> Piece | None:
        """A rectangle on the target grid that holds all of a source piece."""
        (top, bottom), (left, right) = source_piece.window
        rows, columns = self.project(*np.meshgrid(np.linspace(top, bottom, 9), np.linspace(left, right, 9)))
        leap = max(np.abs(np.diff(columns, axis=axis)).max() for axis in (0, 1)) if np.isfinite(columns).all() else 0
        if not np.isfinite(rows + columns).all() or leap > np.ptp(columns) / 2:  # over the seam of the longitudes
            return self.target.whole
        if self._same_crs:  # without the pixels beyond, which the rectangle's own edges merely touch
            rows, columns = (np.array([axis.min() + SLACK, axis.max() - SLACK]) for axis in (rows, columns))
        return piece_around(rows, columns).grown(0 if self._same_crs else 2).overlap(self.target.whole)

    def project(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """Fractional places on the source grid, as places on the target."""
        return _project(self.source, self.target, rows, columns, self._same_crs)

    def source_places(self, piece: Piece) -> tuple[Array, Array]:
        """The fractional source row and column of each pixel's centre, as arrays that broadcast to its shape."""
        rows, columns = (np.arange(*span) + 0.5 for span in piece.window)
        if not self._same_crs:
            return self._interpolate(rows, columns)
        if self._is_upright:
            return (
                _project(self.target, self.source, rows[:, None], columns[:1], True)[0],
                _project(self.target, self.source, rows[:1], columns[None], True)[1],
            )
        return _project(self.target, self.source, rows[:, None], columns[None], True)

    def _source_pixels(self, piece: Piece) -> tuple[Array, Array]:
        if self._is_upright:
            return _upright_pixels(self.source, self.target, piece)
        down, across = map(pixels_under, self.source_places(piece))
        return down, across

    def _interpolate(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """The lattice belongs to the whole grid, so a pixel gets the same answer in any piece."""
        (down, lower), (across, later) = (np.divmod(axis / LATTICE_STEP, 1) for axis in (rows, columns))
        nodes = (np.arange(cells[0], cells[-1] + 2) * LATTICE_STEP for cells in (down, across))
        node_rows, node_columns = np.meshgrid(*nodes, indexing="ij")
        down, across = (down - down[0]).astype(int), (across - across[0]).astype(int)

        def between(known: Array) -> Array:
            known = np.where(np.isfinite(known), known, np.nan)
            lines = known[down] * (1 - lower[:, None]) + known[down + 1] * lower[:, None]
            return lines[:, across] * (1 - later) + lines[:, across + 1] * later

        project = partial(_project, self.target, self.source, same_crs=False)
        at_nodes = np.array(project(node_rows, node_columns))
        found = between(at_nodes[0]), between(at_nodes[1])
        # A cell that is bent, or torn by the seam of the longitudes, shows it at its middle. Its pixels are projected.
        middles = project(node_rows[:-1, :-1] + LATTICE_STEP / 2, node_columns[:-1, :-1] + LATTICE_STEP / 2)
        with np.errstate(invalid="ignore"):
            errors = sliding_window_view(at_nodes, (2, 2), (1, 2)).mean(axis=(3, 4)) - middles
        if (bent := ~(np.abs(errors) < MOST_BEND).all(axis=0)).any():
            where = np.nonzero(bent[down][:, across])
            found[0][where], found[1][where] = project(rows[where[0]], columns[where[1]])
        return found


@lru_cache(maxsize=64)
def _upright_pixels(source: Grid, target: Grid, piece: Piece) -> tuple[Array, Array]:
    """Only a column and a row, which a product's coarser bands share on all their dates."""
    down, across = map(pixels_under, Placement(source, target).source_places(piece))
    return down, across


def pixels_under(places: Array) -> Array:
    """-1 for a place that a projection cannot reach."""
    return np.floor(np.nan_to_num(places, nan=-1).clip(-1, 2**31) + 1e-6).astype(np.int64)


def _project(start: Grid, end: Grid, rows: Array, columns: Array, same_crs: bool) -> tuple[Array, Array]:
    x, y = start.coordinates(rows, columns)
    if not same_crs:
        from limen.data.scenes.projections import transformer

        x, y = transformer(start.crs, end.crs).transform(x, y)
    if end.wraps:
        west, _, east, _ = end.bounds
        x = np.where((west <= x) & (x <= east), x, within_a_turn(x, (west + east) / 2 - 180))
    return end.places(x, y)


def _take(read: Callable[[Piece], Array], source: Piece, rows: Array, columns: Array, out: Array) -> None:
    """Copy the source pixels at (rows, columns), halving the job until the source window is small."""
    covered = source.holds(rows, columns)
    window = piece_around(rows, columns).overlap(source)
    if window is None or not covered.any():
        return
    if window.height * window.width > MOST_SOURCE_PIXELS:
        axis = int(covered.shape[1] > covered.shape[0])
        for half in (slice(covered.shape[axis] // 2), slice(covered.shape[axis] // 2, None)):
            part = (slice(None), half) if axis else (half, slice(None))
            down, across = (index[part] if index.shape[axis] > 1 else index for index in (rows, columns))
            _take(read, source, down, across, out[..., *part])
        return
    values = read(window)
    rows, columns = (rows - window.row).clip(0, window.height - 1), (columns - window.column).clip(0, window.width - 1)
    if rows.shape[1] == columns.shape[0] == 1:
        taken = values.take(columns[0], axis=-1).take(rows[:, 0], axis=-2)
    else:
        taken = values[..., rows, columns]
    np.copyto(out, taken, where=True if covered.all() else covered, casting="unsafe")
