from itertools import permutations

import numpy as np
import pytest
from scene_files import noise, read_whole, write_raster

from limen.core.features import Feature, numbered_features
from limen.data.scenes.matching import describe_bands, draw_pixels, open_matching
from limen.data.scenes.opening import open_scene
from limen.data.scenes.options import SceneOptions
from limen.errors import InputError

NAMES = ["blue", "red", "nir"]


def remembered(scene):
    return describe_bands(scene, draw_pixels(scene, map)[0])


def matched(learned_from, paths, learning=None, **options):
    scene = open_scene(learned_from, learning or SceneOptions())
    return read_whole(open_matching(paths, scene.features, remembered(scene), SceneOptions(**options))[0])


@pytest.fixture
def named(tmp_path):
    return [write_raster(tmp_path / "named.tif", noise(), {"descriptions": NAMES})]


@pytest.fixture
def unnamed(tmp_path):
    return [write_raster(tmp_path / "unnamed.tif", noise())]


def test_named_bands_are_found_in_any_order_among_others(tmp_path, named):
    other = write_raster(tmp_path / "b.tif", noise(4)[::-1], {"descriptions": ["swir", "NIR", "Red", "blue"]})
    np.testing.assert_array_equal(matched(named, [other])[0], noise(4)[:3])


def test_band_files_of_another_date_are_matched_by_their_names(tmp_path):
    def files(date, bands):
        return [write_raster(tmp_path / f"S2_{date}_B0{band + 2}.tif", noise(4)[band]) for band in bands]

    np.testing.assert_array_equal(matched(files("may", [0, 1, 2]), files("june", [3, 2, 0, 1]))[0], noise(4)[:3])
    with pytest.raises(InputError, match="has the bands 'B02', 'B03', 'B05', but not 'B04'"):
        matched(files("may", [0, 1, 2]), files("june", [0, 1, 3]))


def test_other_names_are_refused_until_the_user_pairs_them(tmp_path, named):
    other = [write_raster(tmp_path / "b.tif", noise()[::-1], {"descriptions": ["B8", "B4", "B2"]})]
    with pytest.raises(
        InputError, match=r"but not 'blue', 'red', 'nir'; list the bands that stand for .* with `bands`"
    ):
        matched(named, other)
    np.testing.assert_array_equal(matched(named, other, bands=("B2", "B4", "B8"))[0], noise())


@pytest.mark.parametrize("order", list(permutations(range(3)))[1:])
def test_unnamed_bands_in_another_order_are_refused_with_the_likely_order(tmp_path, unnamed, order):
    other, right = [write_raster(tmp_path / "b.tif", noise(seed=1)[list(order)])], np.argsort(order) + 1
    with pytest.raises(InputError, match=f"better in the order {','.join(map(str, right))};"):
        matched(unnamed, other)
    np.testing.assert_array_equal(matched(unnamed, other, bands=tuple(right))[0], noise(seed=1))


def test_another_count_of_unnamed_bands_is_refused(tmp_path, unnamed):
    with pytest.raises(InputError, match="has 4 bands and the model needs 3"):
        matched(unnamed, [write_raster(tmp_path / "b.tif", noise(4))])


def test_another_scale_is_refused_unless_the_file_or_the_user_converts_it(tmp_path, named):
    reflectance = [write_raster(tmp_path / "b.tif", noise(dtype="float32") / 10_000)]
    with pytest.raises(InputError, match=r"another scale.*perhaps 10000$"):
        matched(named, reflectance)
    with pytest.raises(InputError, match=r"another scale.*perhaps 0\.0001$"):
        matched(reflectance, named)
    declared = [write_raster(tmp_path / "c.tif", noise(), {"scales": [1e-4] * 3})]
    for values, _ in (matched(reflectance, named, scale=1e-4), matched(reflectance, declared)):
        np.testing.assert_allclose(values, noise() / 10_000, rtol=1e-6)


def test_an_offset_or_one_rescaled_band_is_refused(tmp_path, unnamed):
    for changed in (noise() + 200, noise() * np.array([1, 1, 10_000])[:, None, None]):
        with pytest.raises(InputError, match="another scale"):
            matched(unnamed, [write_raster(tmp_path / "b.tif", changed.astype("float32"))])


@pytest.mark.parametrize("names", [None, ["a", "b", "c", "cloud"]])
def test_the_options_of_learning_hold_at_apply(tmp_path, names):
    image = noise(4)
    image[3] %= 3
    paths = [write_raster(tmp_path / "a.tif", image, names and {"descriptions": names})]
    options = SceneOptions(bands=(3, 1), nodata=7, mask=("4",), mask_values=(2,), scale=0.01)
    for again, first in zip(matched(paths, paths, options), read_whole(open_scene(paths, options)), strict=True):
        np.testing.assert_array_equal(again, first)


def test_a_model_from_a_table_takes_bands_by_name_and_one_from_an_array_by_position(named, unnamed):
    features = (Feature("NIR"), Feature("blue"))
    np.testing.assert_array_equal(read_whole(open_matching(named, features, None)[0])[0], noise()[[2, 0]])
    np.testing.assert_array_equal(read_whole(open_matching(named, numbered_features(3), None)[0])[0], noise())
    with pytest.raises(InputError, match="but not 'NIR', 'blue'"):
        open_matching(unnamed, features, None)


def test_bands_that_are_alike_are_not_refused_by_chance(tmp_path):
    def alike(seed):
        return [write_raster(tmp_path / f"{seed}.tif", np.random.default_rng(seed).normal(9, 1, (4, 40, 50)))]

    assert all(matched(alike(0), alike(seed))[1].all() for seed in range(1, 10))


def test_a_mask_band_is_found_again_in_a_scene_without_names(tmp_path):
    image = noise()
    image[2] %= 2
    named = [write_raster(tmp_path / "a.tif", image, {"descriptions": ["red", "nir", ""]})]
    assert open_scene(named).names == ("red", "nir", "band_3")
    _, valid = matched(named, [write_raster(tmp_path / "b.tif", image)], SceneOptions(mask=("3",)))
    np.testing.assert_array_equal(valid, image[2] == 0)


def test_a_mask_file_that_is_no_longer_in_force_is_noted(tmp_path, named):
    scene = open_scene(named, SceneOptions(mask=(str(write_raster(tmp_path / "m.tif", noise(1) % 2)),)))
    assert (
        "`mask` or `area` that is not in force" in open_matching(named, scene.features, remembered(scene))[0].notes[0]
    )


def test_other_dates_of_a_real_scene_pass_even_under_cloud_but_not_in_reverse(shared, tmp_path):
    dates = [[path] for path in sorted((shared / "scenes/slovenia_sentinel2").glob("scene_?.tif"))]
    for other in dates:
        values, valid = matched(dates[4], other)
        assert valid.all()
        with pytest.raises(InputError, match="better in the order"):
            matched(dates[4], [write_raster(tmp_path / "reversed.tif", values[::-1])])


@pytest.mark.parametrize("date", [2, 3])
def test_an_offset_or_two_exchanged_bands_on_another_date_of_a_real_scene_are_refused(shared, tmp_path, date):
    folder = shared / "scenes/slovenia_sentinel2"
    learned_from = [folder / "scene_4.tif"]
    values, _ = matched(learned_from, [folder / f"scene_{date}.tif"])
    raised = [write_raster(tmp_path / "raised.tif", values + 0.1)]
    with pytest.raises(InputError, match=r"every band is off by about 0\.(09|1)\d*; undo that with `offset`"):
        matched(learned_from, raised)
    np.testing.assert_allclose(matched(learned_from, raised, offset=-0.1)[0], values, atol=1e-6)
    values[[1, 3]] = values[[3, 1]]
    with pytest.raises(InputError, match="better in the order 1,4,3,2,5,"):
        matched(learned_from, [write_raster(tmp_path / "exchanged.tif", values)])


def test_every_mask_band_is_remembered(tmp_path):
    image, names = noise(4), ["red", "nir", "cloud", "snow"]
    image[2:] = image[2:] % 3 == 0
    first = write_raster(tmp_path / "a.tif", image, {"descriptions": names})
    second = write_raster(tmp_path / "b.tif", image[::-1], {"descriptions": names[::-1]})
    _, valid = matched([first], [second], SceneOptions(mask=("cloud", "snow")))
    np.testing.assert_array_equal(valid, ~image[2:].any(axis=0))


def test_a_column_named_for_a_band_is_not_a_position(unnamed):
    with pytest.raises(InputError, match="but not 'B2', 'B3'"):
        open_matching(unnamed, (Feature("B2"), Feature("B3")), None)
