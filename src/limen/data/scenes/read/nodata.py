"""The ways in which pixel values say that there is no data."""

from collections.abc import Iterable, Iterator

import numpy as np

from limen.core.records import Array
from limen.data.scenes.grid import Piece, fit_tiling
from limen.data.scenes.read.rasters import Raster

HUGE = 1e30  # markers such as -3.4e38 are declared with fewer digits than they are stored with
SENTINELS = (-999, -9999, -28672, -32767, -32768, -99999, 32767, 65535, -(2**31), -(2**31) + 1, 2**31 - 1, 2**32 - 1)
UNMISTAKABLE = (-9999.0, -32768.0, -HUGE)  # where several bands all hold one, wherever that is
CORNER = 4  # pixels along an edge that must agree before a value is taken for fill


def is_marked(values: Array, marker: float) -> Array:
    """Where the values equal the marker, once that is rounded to their type."""
    if values.dtype.kind != "f":
        return values == int(marker) if float(marker).is_integer() else np.zeros(values.shape, bool)
    if np.isinf(marker):
        return np.isinf(values)
    if abs(marker) >= HUGE:
        return values >= HUGE if marker > 0 else values <= -HUGE
    return values == values.dtype.type(marker)


def has_value(values: Array, markers: Iterable[float | None]) -> Array:
    """Where a band is neither NaN nor one of the markers."""
    missing = np.isnan(values) if values.dtype.kind == "f" else np.zeros(values.shape, bool)
    for marker in markers:
        if marker is not None and not np.isnan(marker):
            missing |= is_marked(values, marker)
    return ~missing


def read_codes(raster: Raster, piece: Piece) -> tuple[Array, Array]:
    """The values of a raster of one band, and where it has any."""
    stored, band = raster.read([0], piece)[0], raster.bands[0]
    known = has_value(stored, [band.nodata])
    return stored, known & raster.read_mask([0], piece) if band.has_mask else known


def corners(outer: Piece) -> Iterator[tuple[Piece, int, int]]:
    """A small piece in each corner, with the row and column of the corner pixel in it."""
    height, width = min(CORNER, outer.height), min(CORNER, outer.width)
    for row, down in ((outer.row, 0), (outer.row + outer.height - height, -1)):
        for column, across in ((outer.column, 0), (outer.column + outer.width - width, -1)):
            yield Piece(row, column, height, width), down, across


def fill_value(edge: Array) -> float | None:
    """The usual fill value, if any, that every band holds along an edge of shape (bands, pixels).

    Black and white are also real values, so they need several bands to agree.
    """
    value = float(edge[0, 0])
    if edge.shape[1] < CORNER or (edge != edge[0, 0]).any():
        return None
    black_or_white = (value == 0 and len(edge) >= 2) or (value == 255 and len(edge) >= 3)
    return value if black_or_white or value in SENTINELS or HUGE <= abs(value) < np.inf else None


def is_transparency(raster: Raster, band: int) -> bool:
    """Whether a band tagged as alpha is mostly opaque or clear. Writers put that tag on near infrared too."""
    tiling = fit_tiling(raster.grid, raster.block, len(raster.bands), pixels=128 * 128)
    opaque = visible = pieces = 0
    for number in tiling.spread_order():
        values = raster.read([band], tiling[number])
        shown = np.count_nonzero(values)
        opaque += int(np.count_nonzero((values == 255) | (values == 65535)))
        visible += int(shown)
        pieces += bool(shown)
        if pieces == 6:
            break
    return opaque >= 0.75 * visible
