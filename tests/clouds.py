"""Simulated classes with known answers, for the tests of find."""

import numpy as np

import limen
from limen.core.features import numbered_features
from limen.core.sample import Canvas, Sample
from limen.maths.find.learn import learn_finder
from limen.maths.find.settings import FindSettings

MARGIN = 8  # of nodata around a scene


def two_clouds(examples=100, unlabelled=3000, share=0.3, distance=4.0, columns=4, seed=0):
    """Examples, unlabelled rows and their truth; the others lie `distance` away along the first column."""
    rng = np.random.default_rng(seed)
    truth = np.arange(unlabelled) < round(share * unlabelled)
    rows = rng.normal(size=(unlabelled, columns))
    rows[~truth, 0] += distance
    return rng.normal(size=(examples, columns)), rows, truth


def fitted(examples, unlabelled, groups=None, against=None, **options):
    X = np.vstack([examples, unlabelled, *([] if against is None else [against])])
    not_ = None if against is None else np.arange(len(X)) >= len(X) - len(against)
    groups = None if groups is None else np.r_[groups, np.zeros(len(X) - len(groups), int)]
    model = limen.SignificanceClassifier(**{"random_state": 0} | options)
    return model.fit(X, np.arange(len(X)) < len(examples), groups, not_)


def balanced_error(truth, found):
    return ((~found[truth]).mean() + found[~truth].mean()) / 2


def overlap(truth, found):
    return 2 * (truth & found).sum() / (truth.sum() + found.sum())


def scene_sample(pixels, polygons, selection="drawn"):
    """Of pixels (row, column, band) and polygons numbered from 1."""
    height, width, bands = pixels.shape
    examples, rows = np.flatnonzero(polygons), pixels.reshape(-1, bands)
    picked = np.r_[examples, np.arange(len(rows))]
    places = np.c_[np.divmod(picked, width)]
    values = np.pad(np.moveaxis(pixels, 2, 0), ((0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN)))
    valid = np.pad(np.ones((height, width), bool), MARGIN)
    return Sample(
        rows[picked],
        numbered_features(bands),
        (np.arange(len(picked)) < len(examples)) - 1,
        (1,),
        np.r_[polygons[polygons > 0], np.zeros(len(rows), int)],
        selection=selection,
        places=places,
        canvas=Canvas(values, valid, (places + MARGIN) @ (valid.shape[1], 1)),
    )


def map_scene(pixels, polygons, selection="drawn", **settings):
    """The model and its map."""
    sample = scene_sample(pixels, polygons, selection)
    finder, (values, valid, *_) = learn_finder(sample, FindSettings(**settings)), sample.canvas
    rows = values.reshape(len(values), -1).T
    if finder.radius:
        scores = finder.finish(finder.planes(rows).reshape(-1, *valid.shape) * valid, valid, (0, 0))
    else:
        scores = finder.score(rows).reshape(valid.shape)
    return finder, finder.decide(scores[MARGIN:-MARGIN, MARGIN:-MARGIN])
