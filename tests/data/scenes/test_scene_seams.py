import numpy as np
import pytest
import rasterio
from scene_files import write_raster
from scipy import ndimage

import limen
from limen.data.scenes import canvas, grid

SIDE = 150


@pytest.fixture
def land(tmp_path):
    """Three noisy covers in blobs, a hole of nodata, and squares of examples."""
    rng = np.random.default_rng(0)
    truth = ndimage.gaussian_filter(rng.normal(size=(3, SIDE, SIDE)), (0, 9, 9)).argmax(axis=0)
    bands = (np.eye(4, 3)[:, truth] * 100 + rng.normal(500, 45, (4, SIDE, SIDE))).astype("int16")
    bands[:, 60:75, 30:90] = -1
    examples = np.zeros((SIDE, SIDE), "uint8")
    for cover in range(3):
        inner = np.argwhere(ndimage.binary_erosion(truth == cover, np.ones((7, 7))))
        for row, column in rng.choice(inner, 8):
            examples[row - 2 : row + 2, column - 2 : column + 2] = cover + 1
    return bands, truth + 1, write_raster(tmp_path / "examples.tif", examples)


def read(path):
    with rasterio.open(path) as raster:
        return raster.read()


@pytest.mark.parametrize(("job", "options"), [("find", {"class_": 2}), ("find", {"class_": [1, 3]}), ("fit", {})])
def test_a_map_is_the_same_however_its_scene_is_cut(tmp_path, monkeypatch, land, job, options):
    bands, _, examples = land
    whole = write_raster(tmp_path / "whole.tif", bands, nodata=-1)
    result = getattr(limen, job)(
        whole, tmp_path / "0.tif", examples=examples, probabilities=tmp_path / "p0.tif", **options
    )
    assert result["neighbours"]
    monkeypatch.setattr(grid, "PIECE_BYTES", 3_000)
    for number, layout in enumerate([{"tiled": True, "blockxsize": 16, "blockysize": 16}, {"blockysize": 7}], 1):
        scene = write_raster(tmp_path / f"cut{number}.tif", bands, nodata=-1, **layout)
        limen.apply(result, scene, tmp_path / f"{number}.tif", probabilities=tmp_path / f"p{number}.tif")
        np.testing.assert_array_equal(read(tmp_path / f"{number}.tif"), read(tmp_path / "0.tif"))
        np.testing.assert_array_equal(read(tmp_path / f"p{number}.tif"), read(tmp_path / "p0.tif"))


@pytest.mark.parametrize("options", [{"class_": 2}, {}])
def test_chips_of_a_scene_teach_as_well_as_all_of_it(tmp_path, monkeypatch, land, options):
    bands, truth, examples = land
    scene, errors = write_raster(tmp_path / "scene.tif", bands, nodata=-1), []
    for room in (SIDE**2, SIDE**2 - 1):
        monkeypatch.setattr(canvas, "MOST_PIXELS", room)
        limen.find(scene, tmp_path / f"{room}.tif", examples=examples, **options)
        errors.append((read(tmp_path / f"{room}.tif")[0] != (truth == 2 if options else truth))[bands[0] > 0].mean())
    assert max(errors) < 0.05  # one pixel alone is wrong four times as often
