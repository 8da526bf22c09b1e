"""Simulated classes with known answers, for the tests of find."""

import numpy as np

import limen
from limen.core.features import numbered_features
from limen.core.sample import RADIUS, Sample, Windows
from limen.maths.find.learn import learn_finder
from limen.maths.find.settings import FindSettings


def two_clouds(examples=100, unlabelled=3000, share=0.3, distance=4.0, columns=4, seed=0):
    """Examples, unlabelled rows and their truth; the others lie `distance` away along the first column."""
    rng = np.random.default_rng(seed)
    truth = np.arange(unlabelled) < round(share * unlabelled)
    rows = rng.normal(size=(unlabelled, columns))
    rows[~truth, 0] += distance
    return rng.normal(size=(examples, columns)), rows, truth


def fitted(examples, unlabelled, groups=None, **options):
    X = np.vstack([examples, unlabelled])
    groups = None if groups is None else np.r_[groups, np.zeros(len(unlabelled), int)]
    model = limen.SignificanceClassifier(**{"random_state": 0} | options)
    return model.fit(X, np.arange(len(X)) < len(examples), groups)


def balanced_error(truth, found):
    return ((~found[truth]).mean() + found[~truth].mean()) / 2


def map_scene(pixels, polygons, **settings):
    """The model and the map for pixels (row, column, band) and polygons numbered from 1."""
    height, width, bands = pixels.shape
    positions = np.pad(np.arange(height * width).reshape(height, width), RADIUS, constant_values=-1)
    windows = np.lib.stride_tricks.sliding_window_view(positions, (2 * RADIUS + 1,) * 2).reshape(height * width, -1)
    examples, rows = np.flatnonzero(polygons), pixels.reshape(-1, bands)
    picked = np.r_[examples, np.arange(len(rows))]
    sample = Sample(
        rows[picked],
        numbered_features(bands),
        (np.arange(len(picked)) < len(examples)) - 1,
        (1,),
        np.r_[polygons[polygons > 0], np.zeros(len(rows), int)],
        selection="drawn",
        places=np.c_[np.divmod(picked, width)],
        windows=Windows(rows, windows[picked]),
    )
    finder = learn_finder(sample, FindSettings(**settings))
    return finder, finder.decide(finder.smooth(finder.score(rows).reshape(height, width)))
