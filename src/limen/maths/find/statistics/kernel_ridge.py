"""A smooth function as a sum of radial basis functions on a few centres, by ridge regression (Nystroem's method)."""

from typing import Any

import numpy as np

from limen.core.clusters import squared_distances
from limen.core.kernels import kernel
from limen.core.lanes import LANES, load, repeat, store
from limen.core.records import Array, Doubles, Floats, Integers, Record, require
from limen.core.threads import map_threads
from limen.core.tiles import TILE, four_products, tiled, untile
from limen.maths.find.cross_fit import TrainingSet

_CENTRES = 160  # scoring takes time in proportion to these
_MOST_INPUTS = 64  # and to these
_IMPORTANCE_KEPT = 0.9  # the inputs that make up the rest cost time and gain nothing
_RIDGES = (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)  # each divided by the number of independent examples
_TOLERANCE = 1.0  # of a ridge's error over the least: what one example can add to it
_POWER = 8  # of the kernel, as `_radial` computes it
_SHARPNESS = 0.8  # the kernel falls to about exp(-0.8) at the median distance from an example to an unlabelled row
_NOWHERE = np.empty((0, 0, 0), np.float32)


class KernelRidge(Record, frozen=True):
    """`level + sum(heights * (1 + |x - centre|^2) ^ -8)`, where `x = stretches * embedded[inputs]`.

    The kernel is nearly Gaussian and costs one division rather than an exponential.
    """

    inputs: Integers
    stretches: Floats
    centres: Floats
    heights: Floats
    level: float

    def __post_init__(self) -> None:
        require(
            self.inputs.shape == self.stretches.shape == (self.inputs.size,),
            "the kernel ridge's inputs differ in shape",
        )
        require(
            self.centres.shape == (*self.heights.shape, self.inputs.size),
            "the kernel ridge's centres have the wrong shape",
        )
        require(
            self.centres.ndim == 2 and self.centres.size > 0 and self.inputs.min() >= 0, "the kernel ridge is empty"
        )

    @property
    def inputs_needed(self) -> int:
        return int(self.inputs.max()) + 1

    def evaluate(self, tiles: Floats, each: Floats = _NOWHERE) -> Floats:
        """The sum for each row of the tiles; `each`, if given, receives every basis function at unit height."""
        sums = np.empty(len(tiles) * TILE, np.float32)
        _evaluate(tiles, self.inputs, self.stretches, self.centres, self.heights, self.level, sums, each)
        return sums

    def each(self, tiles: Floats, rows: int) -> Floats:
        """Every basis function at unit height (columns), for that many rows."""
        each = np.empty((len(tiles), len(self.centres), TILE), np.float32)
        self.evaluate(tiles, each)
        return untile(each, rows)


@kernel(inline="always")
def _radial(one_plus_distance: Any) -> Any:
    value = repeat(1.0) / one_plus_distance
    value = value * value
    value = value * value
    return value * value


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
                terms = (
                    _radial(one + length + repeat(reaches[first])),
                    _radial(two + length + repeat(reaches[first + 1])),
                    _radial(three + length + repeat(reaches[first + 2])),
                    _radial(four + length + repeat(reaches[first + 3])),
                )
                total = total + (
                    (terms[0] * repeat(padded[first]) + terms[1] * repeat(padded[first + 1]))
                    + (terms[2] * repeat(padded[first + 2]) + terms[3] * repeat(padded[first + 3]))
                )
                if len(each):
                    for step in range(min(4, count - first)):
                        store(each, (tile * count + first + step) * TILE + lane, terms[step])
            store(sums, tile * TILE + lane, total)


def fit_kernel_ridges(training: TrainingSet, tiles: Floats, importance: Doubles) -> list[KernelRidge]:
    """The fit to all rows, then one without each fold. Examples (target 1) weigh as much as unlabelled rows (0)."""
    layout, centres = _place_centres(training, tiles, importance)
    # In this basis the squared length of the coefficients is the kernel's own measure of roughness.
    strengths, directions = np.linalg.eigh(layout.each(tiled(centres), len(centres)).astype(np.float64))
    kept = strengths > 1e-6 * strengths[-1]
    basis = (directions[:, kept] / np.sqrt(strengths[kept])).astype(np.float32)
    design = layout.each(tiles, len(training.folds)) @ basis
    centre = design.mean(axis=0)
    design = np.c_[design - centre, np.ones(len(design), np.float32)]
    coefficients = _choose_ridge(design, training)
    levels = coefficients[:, -1] - coefficients[:, :-1] @ centre
    return [
        KernelRidge(layout.inputs, layout.stretches, layout.centres, heights.astype(np.float32), float(level))
        for heights, level in zip(coefficients[:, :-1] @ basis.T, levels, strict=True)
    ]


def _place_centres(training: TrainingSet, tiles: Floats, importance: Doubles) -> tuple[KernelRidge, Floats]:
    """A fit of no height in a space stretched along the inputs that matter, and its centres as embedded rows.

    Half of the centres lie among the examples. Each is the mean of a few neighbours, so that no model holds a row.
    """
    ranked = np.argsort(-importance, kind="stable")
    enough = np.searchsorted(np.cumsum(importance[ranked]), _IMPORTANCE_KEPT * importance.sum()) + 1
    inputs = np.sort(ranked[: min(enough, _MOST_INPUTS)])
    stretches = np.sqrt(importance[inputs], dtype=np.float32)
    points = untile(tiles[:, inputs], len(training.folds)) * stretches
    sides = np.split(points, [len(training.examples.rows)])
    examples, unlabelled = (training.rng.permutation(side)[:2_000] for side in sides)
    own = _local_means(examples, _CENTRES // 2)
    centres = np.vstack([own, _local_means(unlabelled, _CENTRES - len(own))])
    distances = squared_distances(unlabelled[:500], examples[:100])
    typical = max(float(np.median(distances)), 0.1 * float(distances.mean()), 1e-6)
    shrink = np.float32(np.sqrt(_SHARPNESS / (_POWER * typical)))
    embedded = np.zeros((len(centres), tiles.shape[1]), np.float32)
    embedded[:, inputs] = centres / stretches
    heights = np.zeros(len(centres), np.float32)
    return KernelRidge(inputs.astype(np.int32), stretches * shrink, centres * shrink, heights, 0.0), embedded


def _local_means(points: Floats, count: int) -> Floats:
    """For each of the first points, the mean of it and its two nearest neighbours."""
    nearest = np.argpartition(squared_distances(points[:count], points), min(2, len(points) - 1), axis=1)[:, :3]
    return points[nearest].mean(axis=1)


def _choose_ridge(design: Floats, training: TrainingSet) -> Doubles:
    """Coefficients for all rows and without each fold (rows); the design's last column is the constant.

    A ridge is judged by its held-out squared error. That favours more smoothing than ranking does, so the best fit is
    averaged with those of the lighter ridges that are nearly as good.
    """
    known, folds = training.examples, training.folds
    examples, unlabelled = np.split(design, [len(known.rows)])
    rooted = examples * np.sqrt(known.weights, dtype=np.float32)[:, None]
    own = _moments_without_each_fold(rooted, known.folds, known.fold_count)
    grams = own + _moments_without_each_fold(unlabelled, training.unlabelled_folds, known.fold_count)
    penalty = np.diag(np.r_[np.ones(design.shape[1] - 1), 0]) * 2 / known.effective_size

    def attempt(ridge: float) -> tuple[float, Doubles]:
        coefficients = np.linalg.solve(grams + ridge * penalty, own[:, :, -1:])[:, :, 0]
        scores = (design @ coefficients[1:].T.astype(np.float32))[np.arange(len(design)), folds]
        error = known.weights @ (1 - scores[: len(examples)]) ** 2 + np.mean(scores[len(examples) :] ** 2)
        return float(error), coefficients

    errors, fits = zip(*map_threads(attempt, _RIDGES), strict=True)
    best = int(np.argmin(errors))
    tolerated = errors[best] + _TOLERANCE / known.effective_size
    return np.mean([fit for fit, error in zip(fits[: best + 1], errors, strict=False) if error <= tolerated], axis=0)


def _moments_without_each_fold(rows: Floats, folds: Array, count: int) -> Doubles:
    """Mean outer products of all rows, then of those outside each fold; the constant's square is the total weight."""
    sums = np.array([part.T @ part for part in (rows[folds == fold] for fold in range(count))], np.float64)
    sums = np.concatenate([sums.sum(axis=0, keepdims=True), sums.sum(axis=0) - sums])
    return sums / sums[:, -1:, -1:]
