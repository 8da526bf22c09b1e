"""Which pixels a model knows something of: its area of applicability, after Meyer and Pebesma (2021).

Bands move together, so cloud, haze or another season can leave every band within its range and still give spectra that
the training scene never held. Those are judged by their distance from its clusters, in whitened principal components.
"""

import numpy as np

from limen.core.clusters import k_means, squared_distances
from limen.core.kernels import kernel
from limen.core.records import Array, Doubles, Record, require

_COMPONENTS, _CLUSTERS, _PIXELS = 12, 64, 4_000
_FLOOR = 0.02  # of the first component's variance, added to each: the faintest ones differ between any two dates
_RUN = 128  # rows
FOREIGN = 6.0  # radii from every cluster. Other clear dates stay within it, and opaque cloud lies beyond twice that.


class Applicability(Record, frozen=True):
    """Clusters of `axes @ (x - means)`, the largest first.

    Of the training pixels, `typical` is the median distance in radii, and `foreign` the share that is `FOREIGN`.
    """

    means: Doubles
    axes: Doubles
    centres: Doubles
    radii: Doubles
    typical: float
    foreign: float

    def __post_init__(self) -> None:
        require(self.means.ndim == self.radii.ndim == 1 and self.axes.ndim == 2, "the clusters have the wrong shape")
        shapes = (self.axes.shape[1], self.centres.shape) == (len(self.means), (len(self.radii), len(self.axes)))
        require(shapes, "the clusters have the wrong shape")

    def distances(self, rows: Array, enough: float = 0.0) -> Doubles:
        """From the nearest cluster, in its radii. A distance under `enough` may be that from a farther one."""
        return _distances(rows, self.means, self.axes, self.centres, self.radii, enough)


def learn_applicability(scene: Array, labelled: Array, labels: Array) -> Applicability:
    """From a uniform draw of the scene, and from each class's pixels, which it may hold too few of."""
    rng = np.random.default_rng(0)
    classes = [labelled[labels == label] for label in np.unique(labels)]
    parts = [(scene, _PIXELS), *((members, _PIXELS // 4 // len(classes) + 1) for members in classes)]
    rows = np.concatenate([part[rng.permutation(len(part))[:count]] for part, count in parts]).astype(np.float64)
    means, spreads = rows.mean(axis=0), rows.std(axis=0)
    scales = 1 / np.where(spreads > 0, spreads, np.inf)
    _, strengths, axes = np.linalg.svd((rows - means)[:: 1 + rows.size // 200_000] * scales, full_matrices=False)
    axes = (axes / np.sqrt(strengths**2 + _FLOOR * strengths[0] ** 2 + 1e-12)[:, None])[:_COMPONENTS] * scales
    points = (rows - means) @ axes.T
    centres = k_means(points, min(_CLUSTERS, len(points) // 10 + 1), rng, steps=4)
    squares = squared_distances(points, centres)
    nearest, squares = squares.argmin(axis=1), squares.min(axis=1)
    counts, totals = (np.bincount(nearest, weights, len(centres)) for weights in (None, squares))
    radii = np.sqrt((totals + 2 * squares.mean()) / (counts + 2) + 1e-4 * points.var(axis=0).sum() + 1e-300)
    parameters = means, np.ascontiguousarray(axes), centres[np.argsort(-counts)], radii[np.argsort(-counts)]
    own = _distances(scene, *parameters, 0.0)
    return Applicability(*parameters, float(np.median(own)), float(np.mean(own > FOREIGN)))


@kernel
def _distances(rows: Array, means: Doubles, axes: Doubles, centres: Doubles, radii: Doubles, enough: float) -> Doubles:
    """A run of rows at a time, so that each step is a vector operation."""
    distances, points = np.full(len(rows), np.inf), np.empty((len(axes), _RUN))
    centred, squares = np.zeros(_RUN), np.empty(_RUN)
    for start in range(0, len(rows), _RUN):
        nearest = distances[start : start + _RUN]
        points[:] = 0
        for band in range(len(means)):
            for row in range(len(nearest)):
                centred[row] = rows[start + row, band] - means[band]
            for axis in range(len(axes)):
                point, weight = points[axis], axes[axis, band]
                for row in range(_RUN):
                    point[row] += weight * centred[row]
        for cluster in range(len(radii)):
            squares[:] = 0
            for axis in range(len(axes)):
                point, centre = points[axis], centres[cluster, axis]
                for row in range(_RUN):
                    squares[row] += (point[row] - centre) ** 2
            radius, is_far = radii[cluster], False
            for row in range(len(nearest)):
                distance = np.sqrt(squares[row]) / radius
                nearest[row] = distance if distance < nearest[row] else nearest[row]
                is_far |= nearest[row] >= enough
            if not is_far:
                break
    return distances
