"""A smooth function as a sum of bumps on a few centres, fitted by ridge regression (Nystroem's kernel method)."""

from typing import Any

import numpy as np

from limen.core.clusters import squared_distances
from limen.core.kernels import kernel
from limen.core.lanes import LANES, load, repeat, store
from limen.core.records import Array, Doubles, Floats, Integers, Record, require
from limen.core.threads import map_threads
from limen.core.tiles import TILE, four_products, tiled, untile
from limen.maths.find.statistics.training import Training

_CENTRES = 160
_MOST_INPUTS = 64
_RIDGES = (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)  # each divided by the number of independent examples
_POWER = 8
_SHARPNESS = 0.8  # a bump falls to about exp(-0.8) at the median distance from an example to an unlabelled row
_NOWHERE = np.empty((0, 0, 0), np.float32)


class KernelRidge(Record, frozen=True):
    """`level + sum(heights * (1 + |x - centre|^2) ^ -8)`, where `x = stretches * embedded[inputs]`.

    The bump is nearly Gaussian and costs one division rather than an exponential.
    """

    inputs: Integers
    stretches: Floats
    centres: Floats
    heights: Floats
    level: float

    def __post_init__(self) -> None:
        require(self.inputs.shape == self.stretches.shape == (self.inputs.size,), "the bumps' inputs differ in shape")
        require(
            self.centres.shape == (*self.heights.shape, self.inputs.size), "the bumps' centres have the wrong shape"
        )
        require(self.centres.ndim == 2 and self.centres.size > 0 and self.inputs.min() >= 0, "the bumps are empty")

    @property
    def inputs_needed(self) -> int:
        return int(self.inputs.max()) + 1

    def evaluate(self, tiles: Floats, each: Floats = _NOWHERE) -> Floats:
        """The sum for each row of the tiles; `each`, if given, receives every single bump at unit height."""
        sums = np.empty(len(tiles) * TILE, np.float32)
        _evaluate(tiles, self.inputs, self.stretches, self.centres, self.heights, self.level, sums, each)
        return sums

    def each(self, tiles: Floats, rows: int) -> Floats:
        """Every single bump at unit height (columns), for that many rows."""
        each = np.empty((len(tiles), len(self.centres), TILE), np.float32)
        self.evaluate(tiles, each)
        return untile(each, rows)


@kernel(inline="always")
def _bump(one_plus_distance: Any) -> Any:
    bump = repeat(1.0) / one_plus_distance
    bump = bump * bump
    bump = bump * bump
    return bump * bump


@kernel
def _evaluate(
    tiles: Floats,
    inputs: Integers,
    stretches: Floats,
    centres: Floats,
    heights: Floats,
    level: float,
    sums: Floats,
    each: Floats,
) -> None:
    count, width = centres.shape
    points = np.empty((width, LANES), np.float32)
    # Centres go four at a time; the spare places after the last one have no height.
    reaches, padded = np.full(count + 3, 1e3, np.float32), np.zeros(count + 3, np.float32)
    for centre in range(count):
        reaches[centre], padded[centre] = 1, heights[centre]
        for column in range(width):
            reaches[centre] += centres[centre, column] * centres[centre, column]
    for tile in range(len(tiles)):
        for lane in range(0, TILE, LANES):
            length, total = repeat(0.0), repeat(level)
            for column in range(width):
                values = load(tiles, (tile * tiles.shape[1] + inputs[column]) * TILE + lane) * repeat(stretches[column])
                length = length + values * values
                store(points, column * LANES, values * repeat(-2.0))
            for first in range(0, count, 4):
                one, two, three, four = four_products(centres, first, points, 0, LANES, width)
                bumps = (
                    _bump(one + length + repeat(reaches[first])),
                    _bump(two + length + repeat(reaches[first + 1])),
                    _bump(three + length + repeat(reaches[first + 2])),
                    _bump(four + length + repeat(reaches[first + 3])),
                )
                total = total + (
                    (bumps[0] * repeat(padded[first]) + bumps[1] * repeat(padded[first + 1]))
                    + (bumps[2] * repeat(padded[first + 2]) + bumps[3] * repeat(padded[first + 3]))
                )
                if len(each):
                    for step in range(min(4, count - first)):
                        store(each, (tile * count + first + step) * TILE + lane, bumps[step])
            store(sums, tile * TILE + lane, total)


def fit_kernel_ridge(
    training: Training, importance: Doubles, votes: Floats, rng: np.random.Generator
) -> list[KernelRidge]:
    """The fit to all rows, then one without each fold.

    Examples (target 1) and unlabelled rows (target 0) weigh the same in total. A ridge is judged by the squared error
    of its held-out values, averaged with the forest's held-out `votes`. That error favours more smoothing than ranking
    does, so the best fit is averaged with those of the lighter ridges that are nearly as good.
    """
    layout, centres = _place_centres(training, importance, rng)
    bumps = layout.each(training.tiles, len(training.folds))
    # In this basis the squared length of the coefficients is the kernel's own measure of roughness.
    strengths, directions = np.linalg.eigh(layout.each(tiled(centres), len(centres)).astype(np.float64))
    kept = strengths > 1e-6 * strengths[-1]
    basis = (directions[:, kept] / np.sqrt(strengths[kept])).astype(np.float32)
    design = bumps @ basis
    centre = design.mean(axis=0)
    design = np.c_[design - centre, np.ones(len(design), np.float32)]
    coefficients = _choose_ridge(design, training, votes)
    levels = coefficients[:, -1] - coefficients[:, :-1] @ centre
    return [
        KernelRidge(layout.inputs, layout.stretches, layout.centres, heights.astype(np.float32), float(level))
        for heights, level in zip(coefficients[:, :-1] @ basis.T, levels, strict=True)
    ]


def _place_centres(training: Training, importance: Doubles, rng: np.random.Generator) -> tuple[KernelRidge, Floats]:
    """KernelRidge of no height in a space stretched along the inputs that matter, and their centres as embedded rows.

    Half of the centres lie among the examples. Each is the mean of a few neighbours, so that no model holds a row.
    """
    ranked = np.argsort(-importance, kind="stable")
    enough = np.searchsorted(np.cumsum(importance[ranked]), 0.93 * importance.sum()) + 1
    inputs = np.sort(ranked[: min(enough, _MOST_INPUTS)])
    stretches = np.sqrt(importance[inputs], dtype=np.float32)
    points = untile(training.tiles[:, inputs], len(training.folds)) * stretches
    examples, unlabelled = (rng.permutation(side)[:2_000] for side in np.split(points, [training.examples]))
    own = _local_means(examples, _CENTRES // 2)
    centres = np.vstack([own, _local_means(unlabelled, _CENTRES - len(own))])
    distances = squared_distances(unlabelled[:500], examples[:100])
    typical = max(float(np.median(distances)), 0.1 * float(distances.mean()), 1e-6)
    shrink = np.float32(np.sqrt(_SHARPNESS / (_POWER * typical)))
    embedded = np.zeros((len(centres), training.tiles.shape[1]), np.float32)
    embedded[:, inputs] = centres / stretches
    heights = np.zeros(len(centres), np.float32)
    return KernelRidge(inputs.astype(np.int32), stretches * shrink, centres * shrink, heights, 0.0), embedded


def _local_means(points: Floats, count: int) -> Floats:
    """For each of the first points, the mean of it and its two nearest neighbours."""
    nearest = np.argpartition(squared_distances(points[:count], points), min(2, len(points) - 1), axis=1)[:, :3]
    return points[nearest].mean(axis=1)


def _choose_ridge(design: Floats, training: Training, votes: Floats) -> Doubles:
    """Coefficients for all rows and without each fold (rows); the design's last column is the constant."""
    examples, unlabelled = np.split(design, [training.examples])
    example_folds, unlabelled_folds = np.split(training.folds, [training.examples])
    rooted = examples * np.sqrt(training.weights, dtype=np.float32)[:, None]
    own, others = (
        _moments_without_each_fold(rows, folds, training.fold_count)
        for rows, folds in ((rooted, example_folds), (unlabelled, unlabelled_folds))
    )
    grams, targets = own + others, own[:, :, -1:]
    penalty = np.diag(np.r_[np.ones(design.shape[1] - 1), 0]) * 2 / training.independent

    def attempt(ridge: float) -> tuple[float, Doubles]:
        coefficients = np.linalg.solve(grams + ridge * penalty, targets)[:, :, 0]
        fitted = design @ coefficients[1:].T.astype(np.float32)
        scores = (fitted[np.arange(len(design)), training.folds] + votes) / 2
        error = training.weights @ (1 - scores[: training.examples]) ** 2 + np.mean(scores[training.examples :] ** 2)
        return float(error), coefficients

    # The error is that of single rows. Blending averages their noise away, which is the work of the heavy ridges.
    errors, fits = zip(*map_threads(attempt, _RIDGES[:4] if training.blended else _RIDGES), strict=True)
    best = int(np.argmin(errors))
    tolerated = errors[best] + 1 / training.independent
    return np.mean([fit for fit, error in zip(fits[: best + 1], errors, strict=False) if error <= tolerated], axis=0)


def _moments_without_each_fold(rows: Floats, folds: Array, count: int) -> Doubles:
    """Mean outer products of all rows, then of those outside each fold; the constant's square is the total weight."""
    sums = np.array([part.T @ part for part in (rows[folds == fold] for fold in range(count))], np.float64)
    sums = np.concatenate([sums.sum(axis=0, keepdims=True), sums.sum(axis=0) - sums])
    return sums / sums[:, -1:, -1:]
