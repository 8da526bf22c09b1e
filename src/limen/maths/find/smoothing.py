"""Let neighbouring pixels help decide, without erasing small things."""

import numpy as np

from limen.core.kernels import kernel
from limen.core.records import Array, Floats, Record, require
from limen.core.sample import RADIUS

_SIDE = 2 * RADIUS + 1
# A Gaussian's lower quartile of gaps is 0.45 deviations, so these span all that speckle can do. More blur clear edges.
_SPECKLES = 30
_OF_STEP = 0.7  # the least contrast, for enlarged pixels: most equal their neighbours, which hides the speckle
_DOWN, _ACROSS = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1].reshape(2, -1)


class Smoother(Record, frozen=True):
    """A mean over the window, weighted by nearness on the ground and by likeness of score.

    Nearness is Gaussian with deviation `reach`. Likeness is `1 - (gap / contrast)^4`, and nil beyond `contrast`: a
    pixel that differs clearly from the land around it, like one of a narrow river, is averaged with its own kind.
    """

    reach: float
    contrast: float

    def __post_init__(self) -> None:
        require(self.reach > 0 and self.contrast > 0, "the smoother's reach and contrast must be positive")

    def image(self, scores: Floats) -> Floats:
        """Smooth a grid of scores in which NaN is nodata."""
        height, width = scores.shape
        stride = width + 2 * RADIUS
        padded = np.pad(scores, ((RADIUS, RADIUS + 1), (RADIUS, RADIUS)), constant_values=np.nan)
        offsets = (_DOWN + RADIUS) * stride + _ACROSS + RADIUS
        return self._run(padded, offsets, height * stride).reshape(height, stride)[:, :width]

    def windows(self, scores: Floats) -> Floats:
        """Smooth the centre of each row's window."""
        return self._run(scores.T, np.arange(_SIDE**2) * len(scores), len(scores))

    def _run(self, scores: Floats, offsets: Array, count: int) -> Floats:
        nearness = np.exp(-(_DOWN**2 + _ACROSS**2) / (2 * self.reach**2)).astype(np.float32)
        smoothed = np.empty(count, np.float32)
        _smooth(np.ravel(scores).astype(np.float32, copy=False), offsets, nearness, np.float32(self.contrast), smoothed)
        return smoothed


def learn_smoother(examples: Floats, unlabelled: Floats) -> Smoother:
    """Choose the contrast from windows of scores: above the speckle within the class, below its step to the rest."""
    centre = examples.shape[1] // 2
    step = np.median(examples[:, centre]) - np.quantile(unlabelled[:, centre], 0.1)
    gaps = np.abs(examples[:, [centre - _SIDE, centre - 1, centre + 1, centre + _SIDE]] - examples[:, [centre]])
    speckle = np.quantile(gaps[gaps == gaps], 0.25) if (gaps == gaps).any() else 0.0
    return Smoother(float(RADIUS), float(max(_OF_STEP * step, _SPECKLES * speckle, 1e-6)))


@kernel
def _smooth(scores: Floats, offsets: Array, nearness: Floats, contrast: float, smoothed: Floats) -> None:
    sums, weights = np.empty(512, np.float32), np.empty(512, np.float32)
    inverse = np.float32(1 / (contrast * contrast))
    for start in range(0, len(smoothed), 512):
        count = min(512, len(smoothed) - start)
        own = scores[start + offsets[len(offsets) // 2] :]
        sums[:], weights[:] = 0, 0
        for place in range(len(offsets)):
            other, near = scores[start + offsets[place] :], nearness[place]
            for pixel in range(count):
                gap = other[pixel] - own[pixel]
                ratio = gap * gap * inverse
                weight = near * max(np.float32(1) - ratio * ratio, np.float32(0))
                sums[pixel] += weight * gap if gap == gap else np.float32(0)
                weights[pixel] += weight if gap == gap else np.float32(0)
        for pixel in range(count):
            smoothed[start + pixel] = own[pixel] + sums[pixel] / weights[pixel]
