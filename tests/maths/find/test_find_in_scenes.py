import numpy as np
import pytest
from clouds import balanced_error, map_scene
from scipy import ndimage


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
    assert assessment.miss_rate_range[0] <= 1 - found[lake()].mean() <= assessment.miss_rate_range[1]
    assert "Polygons are no random sample" in assessment.caveats[0]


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
    assert (assessment.share, assessment.miss_rate_range) == (None, None)
    assert "only the statistic 'auto'" in assessment.caveats[0]
