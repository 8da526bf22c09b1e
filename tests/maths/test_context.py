"""The compiled context and smoothing against their definitions written out plainly."""

import numpy as np
import pytest
from scipy import ndimage

from limen.core.sample import Canvas
from limen.maths.context import RADIUS, Surroundings, add_context, context_features

MARGIN = 8


class Band:
    """Scores a row by one of its columns."""

    def __init__(self, column, scale):
        self.column, self.scale = column, scale

    def score(self, rows):
        return np.tanh(rows[:, self.column] * self.scale).astype(np.float32)


PIXEL, CONTEXT = Band(0, 0.3), Band(-1, 1e-3)


def canvas(bands=5, shape=(61, 70)):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(bands, *shape)) + 9 * ndimage.gaussian_filter(rng.normal(size=shape), 3)
    valid = np.pad(rng.random(shape) > 0.1, MARGIN)
    valid[30:41, 20:33] = False
    return Canvas(np.pad(values, ((0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN))) * valid, valid, np.flatnonzero(valid))


def planes_of(around, scene):
    rows = scene.values.reshape(len(scene.values), -1).T
    return around.neighbourhood.planes(rows, PIXEL.score(rows)[None]).reshape(-1, *scene.valid.shape) * scene.valid


@pytest.mark.parametrize("origin", [(0, 0), (5, 3), (-2, 6)])
@pytest.mark.parametrize("bands", [1, 5])
def test_the_features_are_weighted_means_and_deviations_over_cells(origin, bands):
    scene = canvas(bands)
    components = planes_of(Surroundings(scene), scene)[1:]
    features, filled = context_features(components, scene.valid, origin)
    down, across = ((np.arange(side) + start % 4) // 4 for side, start in zip(scene.valid.shape, origin, strict=True))
    for row, column in np.argwhere(filled)[::7]:
        weights = np.outer(*(np.array([1, 0.135, 0])[abs(gap).clip(max=2)] for gap in (down - row, across - column)))
        values, weights = components[:, scene.valid].astype(float), weights[scene.valid]
        means = np.average(values, axis=1, weights=weights)
        deviations = np.average((values - means[:, None]) ** 2, axis=1, weights=weights)[:3] ** 0.5
        np.testing.assert_allclose(features[:, row, column], np.r_[means, deviations], rtol=1e-3, atol=0.1)
    assert filled.sum() == len({(down[row], across[column]) for row, column in np.argwhere(scene.valid)})


@pytest.mark.parametrize("origin", [(0, 0), (5, 3), (-2, 6)])
def test_context_is_interpolated_between_the_cells_that_have_data(origin):
    scene = canvas()
    features, filled = context_features(planes_of(Surroundings(scene), scene)[1:], scene.valid, origin)
    scores = np.ones((1, *scene.valid.shape), np.float32)
    add_context(scores, features, filled, origin, [CONTEXT])
    coarse = CONTEXT.score(features.reshape(len(features), -1).T).reshape(filled.shape)
    places = (np.argwhere(scene.valid) + np.mod(origin, 4) - 1.5).T / 4
    sums, weights = (ndimage.map_coordinates(grid * 1.0, places, order=1) for grid in (coarse * filled, filled))
    np.testing.assert_allclose(scores[0, scene.valid], (1 + sums / weights) / 2, atol=1e-5)


def test_smoothing_is_six_means_of_three_pixels_weighted_by_likeness():
    scene = canvas()
    around = Surroundings(scene)
    planes = planes_of(around, scene)
    expected, guides = planes[0] / 8192, planes[1:4].astype(float)
    smoothed = around.neighbourhood.finish(planes[:5], scene.valid, (0, 0))[0]
    for stride, axis in ((stride, axis) for stride in (1, 2, 4) for axis in (-2, -1)):
        sums, weights = expected, 1
        for shift in (stride, -stride):
            steps = ((guides - np.roll(guides, shift, axis)) ** 2).sum(axis=0)
            weight = np.roll(scene.valid, shift, axis) / (1 + steps / around.neighbourhood.edge) ** 2
            sums, weights = sums + weight * np.roll(expected, shift, axis), weights + weight
        expected = sums / weights
    np.testing.assert_allclose(smoothed[scene.valid], expected[scene.valid], atol=1e-5)


@pytest.mark.parametrize("start", [(0, 0), (1, 2), (7, 9), (14, 3)])
def test_a_block_with_its_rim_leaves_no_seam(start):
    scene = canvas()
    around = Surroundings(scene)
    planes, inner = planes_of(around, scene), (slice(RADIUS, -RADIUS),) * 2
    whole = around.neighbourhood.finish(planes, scene.valid, (0, 0), [CONTEXT])[0]
    window = tuple(slice(first, first + 2 * RADIUS + 21) for first in start)
    valid = scene.valid[window].copy()
    block = around.neighbourhood.finish(planes[:, *window].copy(), valid, start, [CONTEXT])[0]
    np.testing.assert_array_equal(block[inner][valid[inner]], whole[window][inner][valid[inner]])


def test_a_sample_scores_as_the_scene_will_whether_whole_or_at_a_few_pixels():
    scene = canvas()
    around, some = Surroundings(scene), scene.positions[::601]
    mapped = around.neighbourhood.finish(planes_of(around, scene), scene.valid, (0, 0), [CONTEXT]).ravel()
    learned = around.smooth(around.scores(PIXEL, CONTEXT))[0]
    np.testing.assert_allclose(learned[scene.positions], mapped[scene.positions], atol=2e-4)
    np.testing.assert_allclose(around.scores_at(some, PIXEL, CONTEXT)[0], learned[some], atol=2e-3)
