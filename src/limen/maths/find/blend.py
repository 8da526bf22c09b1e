"""Let neighbouring pixels help decide, without erasing small things."""

import numpy as np

from limen.maths.compiled import kernel
from limen.maths.find.sample import RADIUS
from limen.maths.records import Array, Floats, Record, require

_SIDE = 2 * RADIUS + 1
_DOWN, _ACROSS = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1].reshape(2, -1)


class Blend(Record):
    """A mean over the window, weighted by nearness on the ground and by likeness of score."""

    reach: float
    contrast: float

    def __post_init__(self) -> None:
        require(self.reach > 0 and self.contrast > 0, "the blend's reach and contrast must be positive")

    def image(self, scores: Floats) -> Floats:
        """Blend a grid of scores in which NaN is nodata."""
        height, width = scores.shape
        stride = width + 2 * RADIUS
        padded = np.pad(scores, ((RADIUS, RADIUS + 1), (RADIUS, RADIUS)), constant_values=np.nan)
        offsets = (_DOWN + RADIUS) * stride + _ACROSS + RADIUS
        return self._run(padded, offsets, height * stride).reshape(height, stride)[:, :width]

    def windows(self, scores: Floats) -> Floats:
        """Blend the centre of each row's window."""
        return self._run(scores.T, np.arange(_SIDE**2) * len(scores), len(scores))

    def _run(self, scores: Floats, offsets: Array, count: int) -> Floats:
        nearness = np.exp(-(_DOWN**2 + _ACROSS**2) / (2 * self.reach**2)).astype(np.float32)
        blended = np.empty(count, np.float32)
        _blend(np.ravel(scores).astype(np.float32, copy=False), offsets, nearness, np.float32(self.contrast), blended)
        return blended


@kernel
def _blend(scores: Floats, offsets: Array, nearness: Floats, contrast: float, blended: Floats) -> None:
    sums, weights = np.empty(512, np.float32), np.empty(512, np.float32)
    for start in range(0, len(blended), 512):
        count = min(512, len(blended) - start)
        own = scores[start + offsets[len(offsets) // 2] :]
        sums[:], weights[:] = 0, 0
        for place in range(len(offsets)):
            other, near = scores[start + offsets[place] :], nearness[place]
            for pixel in range(count):
                gap = other[pixel] - own[pixel]
                weight = near / (contrast * contrast + gap * gap)
                sums[pixel] += weight * gap if gap == gap else np.float32(0)
                weights[pixel] += weight if gap == gap else np.float32(0)
        for pixel in range(count):
            blended[start + pixel] = own[pixel] + sums[pixel] / weights[pixel]
