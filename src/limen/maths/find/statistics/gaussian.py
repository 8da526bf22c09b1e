"""The paper's statistic, the squared Mahalanobis distance `T`."""

from dataclasses import dataclass

import numpy as np

from limen.core.kernels import kernel
from limen.core.lanes import LANES, load, repeat, store
from limen.core.records import Array, Doubles, Floats, Record, require
from limen.core.threads import over_rows
from limen.core.tiles import TILE, four_products
from limen.maths.find.statistics.preprocessing import Scaling, scale_rows

MAX_WIDTH = 2_000
SHRINKAGES = np.geomspace(1e-5, 1, 21)
_LEAST_SPREAD = 0.02  # of a column among the examples, as a fraction of its spread in all rows


class Gaussian(Record, frozen=True, tag="gaussian"):
    """Scores `-T`, where `T = |whitening @ (x - mean)|^2` and the whitening matrix is lower triangular."""

    scaling: Scaling
    mean: Floats
    whitening: Floats

    def __post_init__(self) -> None:
        width = self.scaling.width
        require((self.mean.shape, self.whitening.shape) == ((width,), (width, width)), "a Gaussian has the wrong shape")

    @property
    def columns_needed(self) -> int:
        return self.scaling.columns_needed

    def score(self, rows: Array) -> Floats:
        scores, arrays = np.empty(len(rows), np.float32), (self.scaling.outputs, self.mean, self.whitening)
        over_rows(lambda start, stop: _score(rows[start:stop], *arrays, scores[start:stop]), len(rows), 8_192)
        return scores


@kernel
def _score(rows: Array, outputs: tuple, mean: Floats, whitening: Floats, scores: Floats) -> None:
    """A few tiles at a time, without leaving the kernel: at some nanoseconds a row, Python's share would show."""
    batch = min(1 + 512 // len(mean), 1 + len(rows) // TILE)
    tiles, some = np.empty((batch, len(mean), TILE), np.float32), np.empty(batch * TILE, np.float32)
    for start in range(0, len(rows), len(some)):
        count = min(len(some), len(rows) - start)
        used, target = tiles[: (count + TILE - 1) // TILE], scores[start:]
        scale_rows(rows[start : start + count], outputs, used)
        _negative_distances(mean, whitening, used, some)
        for row in range(count):
            target[row] = some[row]


@kernel
def _negative_distances(mean: Floats, whitening: Floats, tiles: Floats, scores: Floats) -> None:
    width = len(mean)
    centred = np.empty((width, LANES), np.float32)  # side by side, they stay in the nearest cache
    for tile in range(len(tiles)):
        for lane in range(0, TILE, LANES):
            offset = tile * width * TILE + lane
            for column in range(width):
                store(centred, column * LANES, load(tiles, offset + column * TILE) + repeat(-mean[column]))
            total = repeat(0.0)
            for row in range(0, width, 4):
                first, second, third, fourth = four_products(whitening, row, centred, 0, LANES, min(row + 4, width))
                total = total + first * first
                total = total + second * second if row + 1 < width else total
                total = total + third * third if row + 2 < width else total
                total = total + fourth * fourth if row + 3 < width else total
            store(scores, tile * TILE + lane, total * repeat(-1.0))


@dataclass(frozen=True)
class Spread:
    """A mean, and a covariance as its principal axes (rows) and their variances."""

    mean: Doubles
    axes: Doubles
    variances: Doubles

    @classmethod
    def of(cls, points: Array) -> "Spread":
        mean = points.mean(axis=0, dtype=np.float64)
        centred = (points - mean) / np.sqrt(max(len(points) - 1, 1))
        if len(points) > points.shape[1]:
            variances, axes = np.linalg.eigh(centred.T @ centred)
            return cls(mean, axes.T, variances.clip(0))
        _, singular_values, axes = np.linalg.svd(centred, full_matrices=False)
        return cls(mean, axes, singular_values**2)

    def deviance(self, points: Array, shrinkages: Doubles) -> Doubles:
        """`T + log det` of each point (rows) under `(1 - s) covariance + s I`, for each shrinkage `s` (columns)."""
        centred = points - self.mean
        along = (centred @ self.axes.T) ** 2
        across = ((centred**2).sum(axis=1) - along.sum(axis=1)).clip(0)
        variances = np.outer(self.variances, 1 - shrinkages) + shrinkages
        log_determinant = np.log(variances).sum(axis=0) + (len(self.mean) - len(self.axes)) * np.log(shrinkages)
        return along @ (1 / variances) + np.outer(across, 1 / shrinkages) + log_determinant

    def shrunk(self, scaling: Scaling, shrinkage: float) -> Gaussian:
        covariance = (1 - shrinkage) * (self.axes.T * self.variances) @ self.axes + shrinkage * np.eye(len(self.mean))
        whitening = np.tril(np.linalg.inv(np.linalg.cholesky(covariance)))
        return Gaussian(scaling, self.mean.astype(np.float32), np.ascontiguousarray(whitening, np.float32))


def scaled_to_class(scaling: Scaling, examples: Array) -> Scaling:
    """Give each column unit spread among the examples, so that shrinking treats all columns alike."""
    require(
        scaling.width <= MAX_WIDTH,
        f"a Gaussian takes at most {MAX_WIDTH:,} columns, not {scaling.width:,}; use the statistic 'auto'",
    )
    points = scaling.matrix(examples)
    return scaling.rescaled(np.median(points, axis=0), points.std(axis=0, dtype=np.float64).clip(_LEAST_SPREAD))


def best_shrinkage(deviances: Doubles) -> tuple[float, float]:
    """The shrinkage under which held-out examples are likeliest, and their mean deviance.

    The worst twentieth is capped, or one wrong example would flatten the covariance of all the others.
    """
    capped = np.minimum(deviances, np.quantile(deviances, 0.95, axis=0)).mean(axis=0)
    return float(SHRINKAGES[capped.argmin()]), float(capped.min())


def learn_gaussians(scaling: Scaling, examples: Array, folds: Array) -> list[Gaussian]:
    """The Gaussian of all examples, then one without each fold.

    The paper takes the covariance as known. Estimated from few examples it is singular or too narrow, so it is shrunk.
    """
    scaling = scaled_to_class(scaling, examples)
    points = scaling.matrix(examples)
    spreads = [Spread.of(points[folds != fold]) for fold in range(folds.max() + 1)]
    deviances = [spread.deviance(points[folds == fold], SHRINKAGES) for fold, spread in enumerate(spreads)]
    shrinkage, _ = best_shrinkage(np.vstack(deviances))
    return [spread.shrunk(scaling, shrinkage) for spread in (Spread.of(points), *spreads)]


def learn_printed_gaussian(scaling: Scaling, examples: Array) -> tuple[Gaussian, int]:
    """The Gaussian with the plain sample covariance, and its rank: the degrees of freedom of `T`."""
    scaling = scaled_to_class(scaling, examples)
    require(
        len(examples) > scaling.width,
        f"the calibration 'chi2' needs more examples ({len(examples)}) than columns ({scaling.width}); use 'held-out'",
    )
    spread = Spread.of(scaling.matrix(examples))
    kept = spread.variances > 1e-9 * spread.variances.max()
    require(kept.any(), "the examples are all alike, so they have no covariance; use the calibration 'held-out'")
    whitening = spread.axes * np.where(kept, spread.variances, np.inf)[:, None] ** -0.5
    # With rows and columns reversed, the R of a QR factorisation is lower triangular and preserves lengths.
    lower = np.linalg.qr(whitening[:, ::-1]).R[::-1, ::-1]
    return Gaussian(scaling, spread.mean.astype(np.float32), np.ascontiguousarray(lower, np.float32)), int(kept.sum())
