"""Where every cover is plain to see, so is the right map."""

import numpy as np
import pytest
import rasterio

import limen
from limen.data.scenes import canvas

MEANS = np.array([[2550, 2800, 2000, 2300], [900, 700, 1500, 2900], [1500, 1900, 600, 800], [2650, 1850, 1250, 1550]])


def mapped(folder, truth, examples, **options):
    """`truth` counts from 0, and `examples` from 1."""
    bands = np.moveaxis(MEANS[truth], -1, 0) + np.random.default_rng(0).normal(0, 30, (4, *truth.shape))
    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
    for name, values in (("scene", bands.astype("f4")), ("examples", examples[None].astype("u1"))):
        with rasterio.open(
            folder / f"{name}.tif", "w", "GTiff", *truth.shape, len(values), dtype=values.dtype, **grid
        ) as file:
            file.write(values)
    result = limen.find(folder / "scene.tif", folder / "map.tif", examples=folder / "examples.tif", **options)
    with rasterio.open(folder / "map.tif") as file:
        return result, file.read(1)


def points(truth, covers, count):
    examples, rng = np.zeros(truth.size, int), np.random.default_rng(1)
    for cover in covers:
        examples[rng.choice(np.flatnonzero(truth == cover), count, replace=False)] = cover + 1
    return examples.reshape(truth.shape)


def halves(side):
    return np.tile(np.arange(side) >= side // 2, (side, 1)).astype(int)


@pytest.mark.parametrize(("class_", "covers"), [(None, [0, 1, 2]), ([1, 2], [0, 1])])
def test_covers_as_small_as_a_pixel_are_not_smoothed_away(tmp_path, class_, covers):
    truth = np.random.default_rng(2).integers(3, size=(90, 90))
    result, codes = mapped(tmp_path, truth, points(truth, covers, 30), class_=class_, selection=class_ and "random")
    assert not result["neighbours"]
    assert np.mean(codes == np.where(np.isin(truth, covers), truth + 1, 0)) > 0.98


@pytest.mark.parametrize("options", [{}, {"criterion": "balanced"}, {"statistic": "gaussian"}])
def test_a_pond_that_the_sample_misses_is_found_and_nothing_else(tmp_path, monkeypatch, options):
    monkeypatch.setattr(canvas, "MOST_PIXELS", 1)
    truth = halves(600)
    truth[580:600, :20] = 2
    codes = mapped(tmp_path, truth, points(truth, [2], 40), selection="random", **options)[1]
    assert codes[truth == 2].mean() > 0.9
    assert not codes[truth != 2].any()


def test_a_small_cover_that_no_tree_met_is_not_taken_for_the_class(tmp_path):
    truth = halves(400)
    truth[200:212, 50:62] = 3
    codes = mapped(tmp_path, truth, points(truth, [0], 100))[1]
    assert codes[truth == 0].mean() > 0.97
    assert not codes[truth == 3].any()


def test_a_large_wrong_polygon_does_not_erase_the_class_that_it_lies_on(tmp_path):
    truth, examples = halves(120), np.zeros((120, 120), int)
    truth[60:] += 2
    for cover, corner in enumerate([(0, 0), (0, 60), (60, 0), (60, 60)]):
        for row, column in np.add(corner, [(5, 5), (5, 45), (48, 8)]):
            examples[row : row + 6, column : column + 6] = cover + 1
    examples[85:115, 85:115] = 1
    result, codes = mapped(tmp_path, truth, examples)
    assert result["doubted"] == ["the patch at row 85, column 85"]
    assert np.mean(codes == truth + 1) > 0.99
