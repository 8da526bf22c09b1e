"""The ways in which pixel values say that there is no data.

Fill values that nothing declares are told from measurements by the scene's other values. The evidence is a fixed
sample of the scene, so that a pixel gets the same verdict in whatever piece it is read.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from limen.core.records import Array
from limen.data.scenes.grid import Piece, fit_tiling
from limen.data.scenes.read.rasters import Raster

HUGE = 1e30  # markers such as -3.4e38 are declared with fewer digits than they are stored with
SENTINELS = (-999, -9999, -28672, -32767, -32768, -99999, 32767, 65535, -(2**31), -(2**31) + 1, 2**31 - 1, 2**32 - 1)
UNMISTAKABLE = (-9999.0, -32768.0, -HUGE)  # where several bands all hold one, wherever that is
CORNER = 4  # pixels along an edge that must agree before a value is taken for fill
MARKERS = np.array([*SENTINELS, -999.9, -9999.9, -999999, 9999, 99999, 1e20, -1e20])
SAMPLED_PIECES = 8
MOST_WEIGHED = 1 << 15  # values of a band in one piece
NEAR = 0.2  # of a marker: measurements this close show that a band can reach it
FEW = 20  # pixels, which may be alike by chance
DARK = 0.05  # of a band's median
SOLID = 6  # pixels along the side of a black square that speckle does not make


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


class Black(NamedTuple):
    """What 0 in every band means. It is `reached` if each band comes near 0, and `is_usual` if most pixels do."""

    reached: bool
    has_holes: bool
    is_usual: bool


def marked_pixels(values: Array) -> Iterator[tuple[int, float, Array]]:
    """Each band and marker within the band's range, with where the band holds it. Most pieces have none."""
    if values.dtype.itemsize == 1:
        return
    extremes = (np.fmin, np.fmax) if values.dtype.kind == "f" else (np.minimum, np.maximum)  # the latter are faster
    lows, highs = (extreme.reduce(values, axis=(1, 2)).astype(float)[:, None] for extreme in extremes)
    slack = 1e-6 * np.abs(MARKERS)  # for rounding to 32 bits
    for band, number in np.argwhere((lows <= MARKERS + slack) & (highs >= MARKERS - slack)).tolist():
        yield band, MARKERS[number], is_marked(values[band], MARKERS[number])
    for band in np.flatnonzero(np.maximum(-lows, highs) >= HUGE).tolist():
        yield band, HUGE, (np.abs(values[band]) >= HUGE) & np.isfinite(values[band])


def plausible_markers(sample: Iterable[tuple[Array, Array]]) -> set[tuple[int, float]]:
    """The bands and markers that other whole numbers come near to.

    Saturation piles pixels up at the top of a range. Nothing does at -9999, so there the near ones must be more.
    """
    surplus: Counter[tuple[int, float]] = Counter()
    for values, valid in sample:
        for band, layer in enumerate(values if valid.any() else ()):
            known = layer[valid]
            known = known[:: len(known) // MOST_WEIGHED + 1]
            low, high = float(known.min()), float(known.max())
            for marker in MARKERS[np.abs(MARKERS.clip(low, high) / MARKERS - 1) < NEAR]:
                near = known[np.abs(known / marker - 1) < NEAR]
                surplus[band, marker] += int(np.count_nonzero((near % 1 == 0) & ~np.isin(near, MARKERS)))
                surplus[band, marker] -= int(np.count_nonzero(is_marked(near, marker))) if marker < 0 else 0
    return {key for key, count in surplus.items() if count > 0}


def judge_black(sample: Iterable[tuple[Array, Array]]) -> Black:
    """Shadows, speckle and layers of counts fade into black. A hole is solid, and its rim as bright as the rest."""
    from scipy.ndimage import binary_dilation

    reached, rims, lit_pixels = np.zeros(1, bool), np.zeros(2, int), np.zeros(2, int)
    for values, valid in sample:
        lit = valid & values.any(axis=0)
        low = np.array([_is_low(layer[lit]) for layer in values])
        reached, dark = reached | low.any(axis=1), 2 * low.sum(axis=0) >= len(low)
        lit_pixels += np.bincount(dark, minlength=2)
        rims += np.bincount(dark[binary_dilation(solid(valid & ~lit))[lit]], minlength=2)
    return Black(bool(reached.all()), bool(rims[0] > rims[1]), bool(reached.all() and lit_pixels[1] > lit_pixels[0]))


def solid(black: Array) -> Array:
    """The pixels that lie in a wholly black square."""
    from scipy.ndimage import binary_opening

    return binary_opening(black, np.ones((SOLID, SOLID), bool))


def _is_low(values: Array) -> Array:
    """Near 0 for this band: a small part of its median, a count of up to 2, or either value of a yes-or-no layer."""
    sizes = np.abs(values.astype(float))
    others = sizes[sizes > 0]
    if len(others) == 0 or (len(others) > FEW and others.min() == others.max()):
        return np.ones(len(values), bool)
    some = others[:: len(others) // 1000 + 1]
    return sizes <= max(DARK * np.median(some), 2 if (some == np.round(some)).all() else 0)
