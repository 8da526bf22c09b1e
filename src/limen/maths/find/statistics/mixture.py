"""A class made of sub-classes, each a shrunk Gaussian: what the paper's conclusion asks for."""

import numpy as np

from limen.core.clusters import k_means, squared_distances
from limen.core.records import Array, Doubles, Floats, Record, require
from limen.maths.find.statistics.gaussian import SHRINKAGES, Gaussian, Spread, best_shrinkage, scaled_to_class
from limen.maths.find.statistics.preprocessing import Scaling

_COUNTS = (1, 2, 3, 4, 6, 8)
_LEAST_MEMBERS = 5
_Parts = list[tuple[float, Spread]]  # each sub-class's share of the examples, and its spread


class Mixture(Record, frozen=True, tag="mixture"):
    """Scores twice the log density, less a constant; with one component that is `-T`."""

    components: tuple[Gaussian, ...]
    log_weights: Floats

    def __post_init__(self) -> None:
        require(self.log_weights.shape == (len(self.components),) != (0,), "a mixture needs one weight per component")

    @property
    def columns_needed(self) -> int:
        return max(component.columns_needed for component in self.components)

    def score(self, rows: Array) -> Floats:
        total = np.full(len(rows), -np.inf, np.float32)
        for component, log_weight in zip(self.components, self.log_weights, strict=True):
            np.logaddexp(total, component.score(rows) / 2 + log_weight, out=total)
        return 2 * total


def learn_mixtures(scaling: Scaling, examples: Array, folds: Array, rng: np.random.Generator) -> list[Mixture]:
    """The mixture of all examples, then one without each fold; held-out likelihood picks the number of components."""
    scaling = scaled_to_class(scaling, examples)
    points = scaling.matrix(examples)
    trials = []
    for count in (count for count in _COUNTS if count == 1 or 2 * _LEAST_MEMBERS * count <= len(points)):
        splits = [_split(points[folds != fold], count, rng) for fold in range(folds.max() + 1)]
        deviances = [_deviance(parts, points[folds == fold]) for fold, parts in enumerate(splits)]
        shrinkage, deviance = best_shrinkage(np.vstack(deviances))
        trials.append((deviance, count, shrinkage, splits))
    _, count, shrinkage, splits = min(trials, key=lambda trial: trial[:2])
    return [_mixture(parts, scaling, shrinkage) for parts in (_split(points, count, rng), *splits)]


def _split(points: Array, count: int, rng: np.random.Generator) -> _Parts:
    """Cluster the points; those of a cluster too small for a covariance join their nearest other."""
    starts = [k_means(points, count, rng) for _ in range(1 if count == 1 else 8)]
    centres = min(starts, key=lambda centres: squared_distances(points, centres).min(axis=1).sum())
    distances = squared_distances(points, centres)
    sizes = np.bincount(distances.argmin(axis=1), minlength=len(centres))
    nearest = distances[:, sizes >= min(_LEAST_MEMBERS, sizes.max())].argmin(axis=1)
    return [(np.mean(nearest == part), Spread.of(points[nearest == part])) for part in np.unique(nearest)]


def _deviance(parts: _Parts, points: Array) -> Doubles:
    return -2 * np.logaddexp.reduce(
        [np.log(share) - spread.deviance(points, SHRINKAGES) / 2 for share, spread in parts]
    )


def _mixture(parts: _Parts, scaling: Scaling, shrinkage: float) -> Mixture:
    components = tuple(spread.shrunk(scaling, shrinkage) for _, spread in parts)
    heights = [np.log(part.whitening.diagonal()).sum() for part in components]
    log_weights = np.log([share for share, _ in parts]) + heights
    return Mixture(components, (log_weights - np.logaddexp.reduce(log_weights)).astype(np.float32))
