"""How the models of format version 1 let neighbouring pixels help decide."""

import numpy as np

from limen.core.kernels import kernel
from limen.core.records import Array, Floats, Record, require

RADIUS = 3
_DOWN, _ACROSS = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1].reshape(2, -1)


class Smoother(Record, frozen=True):
    """A mean over the window, weighted by nearness on the ground and by likeness of score.

    Nearness is Gaussian with deviation `reach`. Likeness is `1 - (gap / contrast)^4`, and nil beyond `contrast`.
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
        nearness = np.exp(-(_DOWN**2 + _ACROSS**2) / (2 * self.reach**2)).astype(np.float32)
        smoothed = np.empty(height * stride, np.float32)
        _smooth(padded.ravel(), offsets, nearness, np.float32(self.contrast), smoothed)
        return smoothed.reshape(height, stride)[:, :width]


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
