"""Examples drawn as polygons: many pixels, but few independent ones, and all from the plainest parts of the class."""

import numpy as np

from limen.core.records import Array, Floats, Mask
from limen.maths.find.cross_fit import Examples

_BY_CHANCE = 0.5  # the divergence that a handful of polygons drawn anywhere often shows
_USEFUL = 0.1, 0.35  # of the best band's divergence: with less a band always goes, and with more it always stays
_LEAST_BANDS = 4  # a band that says nothing alone may still say much beside another
_DISOWNED = 0.4  # of the other polygons' median held-out score: about where a map would leave it out anyway
_MOST_DOUBTED = 0.15  # of the polygons, but one at least; more would be a side of the class
_NOISE = 0.7  # deviations between the polygons' means; this adds half of the variance that they show
_MIXING = 3.0  # over the squared number of polygons: the most of a random pixel that an example may take on


def useful_bands(examples: Examples, unlabelled: Array) -> Mask:
    """By the Kullback-Leibler divergence of the class's Gaussian from the scene's, band by band.

    In a band of haze or noise a few polygons differ from the scene by chance, and a learner would take that as a sign.
    """
    unlabelled = unlabelled.astype(float)
    varies = np.ptp(unlabelled, axis=0) > 0
    rows = (examples.rows - unlabelled.mean(axis=0)) / np.where(varies, unlabelled.std(axis=0), 1)
    mean = examples.weights @ rows
    variance = examples.weights @ (rows - mean) ** 2 + 0.02
    divergence = (variance + mean**2 - 1 - np.log(variance)) * (varies | (mean != 0))
    least = np.clip(_BY_CHANCE, *np.multiply(_USEFUL, divergence.max()))
    return divergence >= min(least, np.sort(divergence)[-_LEAST_BANDS:][0])


def disowned(examples: Examples, held_out: Floats) -> Mask:
    """The examples of polygons that look nothing like the others. Among fewer than three, none can be told."""
    means = np.bincount(examples.groups, held_out) / np.bincount(examples.groups)
    worst = np.argsort(means)[: max(1, int(_MOST_DOUBTED * len(means))) * (len(means) > 2)]
    return np.isin(examples.groups, worst[means[worst] < _DISOWNED * np.median(np.delete(means, worst))])


def widened(rows: Array, groups: Array, unlabelled: Array | None, rng: np.random.Generator) -> Floats:
    """The examples as other polygons might be: with noise that has the covariance of the polygons' means.

    Few polygons cannot show that spread, so theirs are also mixed with `unlabelled` pixels, as a class's edges are.
    """
    sums = np.zeros((groups.max() + 1, rows.shape[1]))
    np.add.at(sums, groups, rows)
    means = sums / np.bincount(groups)[:, None]
    noise = rng.standard_normal((len(rows), len(means))) @ (means - means.mean(axis=0)) / len(means) ** 0.5
    moved = rows + _NOISE * noise
    if unlabelled is not None:
        fractions = rng.random((len(rows), 1)) * min(_MIXING / len(means) ** 2, 1 / 3)
        moved += fractions * (rng.choice(unlabelled, len(rows)) - moved)
    return moved
