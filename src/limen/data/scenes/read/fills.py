"""Fill values inside a scene that nothing declares, told from measurements by the scene's other values.

The evidence is a fixed sample of the scene, so that a pixel gets the same verdict in whatever piece it is read.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from limen.core.records import Array
from limen.data.scenes.read.nodata import HUGE, SENTINELS, is_marked

MARKERS = np.array([*SENTINELS, -999.9, -9999.9, -999999, 9999, 99999, 1e20, -1e20])
MOST_WEIGHED = 1 << 15  # values of a band in one piece
NEAR = 0.2  # of a marker: measurements this close show that a band can reach it
FEW = 20  # pixels, which may be alike by chance
DARK = 0.05  # of a band's median
SOLID = 6  # pixels along the side of a black square that speckle does not make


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
