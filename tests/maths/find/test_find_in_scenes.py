import numpy as np
import pytest
from clouds import balanced_error, map_scene, overlap
from scipy import ndimage

from limen.maths.find.pixels.outline import steepest_contour


def scene(truth, distance, seed=0):
    pixels = np.random.default_rng(seed).normal(size=(*truth.shape, 4))
    pixels[truth, :2] += distance / np.sqrt(2)
    return pixels


def lake():
    truth = np.zeros((90, 90), bool)
    truth[5:35, 5:45] = True
    return truth


def squares(count):
    polygons = np.zeros((90, 90), int)
    for number in range(count):
        row, column = 8 + 12 * (number % 2), 8 + 11 * (number // 2)
        polygons[row : row + 7, column : column + 7] = number + 1
    return polygons


def test_a_clear_one_pixel_river_and_small_ponds_survive():
    thin = np.zeros((90, 90), bool)
    thin[60, :] = thin[np.arange(40, 90), np.arange(40, 90)] = True
    ponds = np.zeros_like(thin)
    ponds[75:77, 10:12] = ponds[80:83, 30:33] = ponds[48, 15] = True
    truth = lake() | thin | ponds
    _, found = map_scene(scene(truth, 9), squares(4))
    assert found[thin].mean() > 0.95
    assert found[ponds].mean() > 0.9
    assert found[~truth].mean() < 0.005


def test_neighbours_mend_speckle():
    _, found = map_scene(scene(lake(), 1.5), squares(6))
    assert balanced_error(lake(), found) < 0.07  # no rule on single pixels can do better than 0.227


def test_neighbours_mend_the_speckle_of_enlarged_pixels():
    pixels = scene(lake()[::2, ::2], 2.5).repeat(2, axis=0).repeat(2, axis=1)
    truth = lake()[::2, ::2].repeat(2, axis=0).repeat(2, axis=1)
    assert balanced_error(truth, map_scene(pixels, squares(6))[1]) < 0.1  # single pixels cannot beat 0.106


@pytest.mark.parametrize("count", [1, 2, 3])
def test_very_few_polygons_give_a_sound_map_and_no_confident_rates(count):
    finder, found = map_scene(scene(lake(), 4), squares(count))
    assessment = finder.assess()
    assert balanced_error(lake(), found) < 0.05
    assert assessment.share_interval[0] < lake().mean() < assessment.share_interval[1]
    assert assessment.miss_rate is None
    low, high = assessment.miss_rate_range or (0, 1)
    assert low <= 1 - found[lake()].mean() and high == 1
    assert "Drawn or picked examples are no random sample" in assessment.caveats[0]


def test_the_shares_interval_does_not_depend_on_the_threshold():
    strict, usual = (map_scene(scene(lake(), 3), squares(4), acceptance=value)[0].assess() for value in (0.1, None))
    assert strict.share_interval == pytest.approx(usual.share_interval, rel=1e-12)


def test_a_class_that_fills_the_scene_is_not_mistaken_for_its_polygons():
    truth = np.ones((90, 90), bool)
    truth[70:, 50:] = False
    pixels = scene(truth, 5)
    pixels[..., 2] += 8 * ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(90, 90)), 4)
    _, found = map_scene(pixels, squares(6))
    assert balanced_error(truth, found) < 0.1


def test_other_statistics_give_no_figures_from_polygons():
    assessment = map_scene(scene(lake(), 4), squares(4), statistic="gaussian")[0].assess()
    assert (assessment.share, assessment.share_interval, assessment.miss_rate_range) == (None, None, None)
    assert "no estimate of its size or errors. For firm" in assessment.caveats[0]


@pytest.mark.parametrize("level", [0.25, 0.5, 0.7])
def test_the_outline_is_the_level_at_which_the_scores_step(level):
    across = np.linspace(-1, 1, 200)
    scores = np.tile(level + 0.1 * np.sign(across) + 0.14 * across, (60, 1)).astype(np.float32)
    valid = np.pad(np.ones(scores.shape, bool), 8)
    assert steepest_contour(np.pad(scores, 8), valid) == pytest.approx(level, abs=0.04)


def test_a_wrong_polygon_is_named_and_left_out():
    other = np.zeros((90, 90), bool)
    other[55:85, 50:85] = True
    pixels, polygons = scene(lake(), 4), squares(6)
    pixels[other, 2] += 4
    polygons[60:67, 60:67] = 7
    finder, found = map_scene(pixels, polygons)
    assert finder.doubted == (7,)
    assert set(finder.example_groups) == set(range(1, 8))
    assert overlap(lake(), found) > 0.97
    assert map_scene(pixels, squares(6))[0].doubted == ()


def test_bands_of_haze_are_left_out():
    haze = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(90, 90, 20)), (2, 2, 0))
    pixels = np.dstack([scene(lake(), 4), scene(lake(), 4, seed=2), haze])
    finder, found = map_scene(pixels, squares(6))
    used = set(finder.statistic.embedding.scaling.columns)
    assert used >= {0, 1, 4, 5} and len(used) <= 8
    assert overlap(lake(), found) > 0.97


def test_context_is_dropped_for_faint_objects_of_one_pixel():
    rng = np.random.default_rng(1)
    truth = rng.random((90, 90)) < 0.05
    points = truth & (rng.random(truth.shape) < 0.25)
    finder, found = map_scene(scene(truth, 4), np.cumsum(points).reshape(points.shape) * points, "random")
    assert finder.radius == 0
    assert overlap(truth, found) > 0.8


@pytest.mark.parametrize("bands", [[0], [0, 3], [3, 0, 0]], ids=["one", "one constant", "twice the same"])
@pytest.mark.parametrize("count", [1, 4])
def test_a_single_telling_band_is_enough(bands, count):
    pixels = scene(lake(), 6)
    pixels[..., 3] = 7
    assert overlap(lake(), map_scene(pixels[..., bands], squares(count))[1]) > 0.95


@pytest.mark.parametrize("shape", [(6, 6), (1, 40), (40, 2), (1, 400)])
@pytest.mark.parametrize("selection", ["drawn", "random"])
def test_a_tiny_scene_with_three_examples_is_mapped(shape, selection):
    number = np.arange(np.prod(shape)).reshape(shape)
    truth = number < number.size // 3
    polygons = (number < 3) * (1 if selection == "drawn" else number + 1)
    assert overlap(truth, map_scene(scene(truth, 12), polygons, selection)[1]) > 0.7


def test_a_scene_without_noise_is_mapped_exactly():
    pixels = np.where(lake()[..., None], [3, 9], [5, 1]).astype(np.uint8)
    np.testing.assert_array_equal(map_scene(pixels, squares(4))[1], lake())


def test_a_known_share_sets_the_size_of_the_map():
    finder, found = map_scene(scene(lake(), 3), squares(4), share=lake().mean())
    assert finder.assess().share == lake().mean()
    assert overlap(lake(), found) > 0.9
