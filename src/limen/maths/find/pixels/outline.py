"""The threshold of greatest overlap where polygons cannot say how much of the class there is.

A class ends where the land changes. Of all contours of the scores, the class's outline is thus the steepest.
"""

import numpy as np

from limen.core.records import Doubles, Floats, Mask

_LEVELS = (np.arange(40) + 0.5) / 40  # finer ones would each hold too few pixels of a small scene
_BLUR = 1.5  # pixels, under which slopes are speckle
_SHARPNESS = 12  # the power that turns steepness into weights: a mean near the peak is steadier than the peak
_VALLEY = 6  # the same for the depth of a gap in the scores


def steepest_contour(scores: Floats, valid: Mask) -> float | None:
    """The level that is steepest in the root of the score; raised, never lowered, towards a gap in the histogram.

    The root evens out the noise of a score that is a share of votes. The grid must have a margin of nodata, and a
    strip under three pixels wide has no contours.
    """
    blurred = _blurred(scores * valid) / np.where(valid, _blurred(valid), np.nan)
    levels, across = blurred[1:-1, 1:-1], blurred[1:-1, 2:] - blurred[1:-1, :-2]
    slopes = np.sqrt(across**2 + (blurred[2:, 1:-1] - blurred[:-2, 1:-1]) ** 2)
    sloped = np.isfinite(slopes + levels)
    if not sloped.any():
        return None
    bins = (levels[sloped] * len(_LEVELS)).clip(0, len(_LEVELS) - 1).astype(np.intp)
    counts = _histogram(bins, None)
    # A level that hardly any pixel has is not trusted.
    steepness = _histogram(bins, slopes[sloped]) / (counts + max(10, len(bins) / 20_000)) / np.sqrt(_LEVELS + 0.02)
    steepness, density = steepness + 1e-12, counts / len(bins) + 0.001
    depth = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1]) / density
    return max(float(np.average(_LEVELS, weights=steepness**_SHARPNESS * depth**power)) for power in (0, _VALLEY))


def _gaussian(deviation: float) -> Doubles:
    weights = np.exp(-0.5 * (np.arange(-4, 5) / deviation) ** 2)
    return weights / weights.sum()


def _blurred(grid: Floats | Mask) -> Floats:
    """Each side in turn as one long row, whose margins keep the rows apart."""
    values, weights = grid.astype(np.float32), _gaussian(_BLUR).astype(np.float32)
    for _ in range(2):
        values = np.convolve(values.ravel(), weights, "same").reshape(values.shape).T
    return values


def _histogram(bins: np.ndarray, weights: Floats | None) -> Doubles:
    return np.convolve(np.pad(np.bincount(bins, weights, len(_LEVELS)), 4, "symmetric"), _gaussian(1), "valid")
