import json
from pathlib import Path

import numpy as np
import pytest
import rioxarray
import spyndex
from product_files import LAKE, lake_examples, landsat, reflectance
from pyproj import Transformer
from rasterio import Affine
from rasterio import open as open_raster
from scene_files import UTM, at, cells, noise, read_raster, read_whole, shifted, write_raster, write_shapes

import limen
from limen.data.scenes.bands import Index
from limen.data.scenes.derived.indices import BANDS, compute
from limen.data.scenes.grid import Piece
from limen.data.scenes.matching import describe_bands, draw_pixels, open_matching
from limen.data.scenes.opening import open_scene
from limen.data.scenes.options import SceneOptions
from limen.errors import InputError

pytestmark = pytest.mark.usefixtures("scratch")


def slope(name="dem.tif", west=14.995, width=40):
    """In degrees, with a height that is a plane in the image's coordinates."""
    transform = Affine(0.0004, 0, west, 0, -0.0004, 45.156)
    rows, columns = np.indices((25, width)) + 0.5
    x, y = Transformer.from_crs("EPSG:4326", UTM, always_xy=True).transform(west + 4e-4 * columns, 45.156 - 4e-4 * rows)
    return write_raster(name, height(x, y).astype("f4"), crs="EPSG:4326", transform=transform)


def height(x, y):
    return (x - 500_000) / 10 + (y - 5_000_000) / 5


def test_a_coarser_measurement_in_another_crs_is_interpolated():
    Path("tiles").mkdir()
    image, tiles = write_raster("image.tif", noise()), [slope("tiles/dem.tif", width=20), slope("e.tif", 15.003, 20)]
    for data in ([image, slope()], [slope(), image], [image, *tiles]):
        scene = open_scene(data)
        values, valid = read_whole(scene)
        assert scene.names == ("band_1", "band_2", "band_3", "dem") and valid.all()
        np.testing.assert_array_equal(values[:3], noise())
        errors = np.abs(values[3] - height(*at(*np.indices((40, 50)) + 0.5)))
        assert np.median(errors) < 0.01 and errors.max() < 2
        np.testing.assert_array_equal(scene.read(Piece(3, 4, 20, 9)).values, values[:, 3:23, 4:13])


def test_a_layers_nodata_is_not_mixed_into_its_neighbours():
    dem = np.full((30, 30), 100, "i2")
    dem[10, 10] = -32768
    paths = [write_raster("image.tif", noise()), write_raster("dem.tif", dem, transform=shifted(-9, -9, 30))]
    values, valid = read_whole(open_scene(paths))
    np.testing.assert_array_equal(np.argwhere(~valid)[[0, -1]], [[21, 21], [23, 23]])
    np.testing.assert_allclose(values[3][valid], 100)


def test_a_finer_layer_is_averaged_or_gives_its_commonest_code():
    fine = np.tile(np.array([[2, 2, 2], [2, 11, 2], [2, 2, 2]], "u1"), (70, 70))
    paths = [write_raster("image.tif", noise()), write_raster("soil.tif", fine, transform=shifted(-5, -5, 10 / 3))]
    np.testing.assert_allclose(read_whole(open_scene(paths))[0][3], 3)
    scene = open_scene(paths, SceneOptions(categories=("soil",)))
    assert scene.features[3].levels == ("2", "11") and not read_whole(scene)[0][3].any()


def test_a_layer_that_misses_the_image_is_refused():
    with pytest.raises(InputError, match="covers 0% of LC08"):
        open_scene([landsat(), slope(west=16)])


def test_a_local_layer_needs_an_area_and_never_becomes_the_image():
    data = [write_raster("image.tif", noise()), slope(width=5, west=15.0005)]
    with pytest.raises(InputError, match="name what is to be mapped with `area`"):
        open_scene(data)
    scene = open_scene(data, SceneOptions(area=(write_shapes("farm.gpkg", [cells(5, 6, 10, 10)]),)))
    assert scene.grid[:2] == (40, 50) and read_whole(scene)[1].sum() == 100


def test_a_drones_image_stays_the_image_beside_a_satellites_whatever_the_area():
    data = [write_raster("drone.tif", noise(3), transform=shifted(5, 5, 1)), write_raster("satellite.tif", noise(6))]
    area = write_shapes("plot.gpkg", [cells(6, 6, 2, 2)])
    assert open_scene(data, SceneOptions(area=(area,))).grid.transform == shifted(5, 5, 1)


def soil_scene(name, codes):
    soil = np.random.default_rng(0).choice(codes, (20, 20)).astype("u1")
    write_raster(name, soil, transform=shifted(-4, -4, 40))
    return [write_raster("image.tif", noise()), name], soil.repeat(4, 0).repeat(4, 1)[4:44, 4:54]


def test_a_rule_on_categories_applies_to_a_layer_with_other_codes_and_another_name():
    data, soil = soil_scene("soil.tif", [10, 20, 30, 40])
    labels = write_raster("labels.tif", np.isin(soil, [20, 40]).astype("u1") + 1)
    result = limen.fit(data, examples=labels, categories="soil", max_terms=2, model="rule.json", no_neighbours=True)
    assert "soil in {" in result["formula"]
    data, soil = soil_scene("south.tif", [20, 30, 40])
    limen.apply("rule.json", data, "map.tif")
    np.testing.assert_array_equal(read_raster("map.tif"), np.isin(soil, [20, 40]) + 1)
    with pytest.raises(InputError, match="the layer soil holds other codes"):
        limen.apply("rule.json", soil_scene("east.tif", [21, 31, 41])[0])


def test_a_colour_table_marks_a_category_and_fractions_are_none():
    data, _ = soil_scene("soil.tif", [1, 2])
    with open_raster("soil.tif", "r+") as file:
        file.write_colormap(1, {1: (255, 0, 0), 2: (0, 0, 255)})
    assert open_scene(data).features[3].kind == "category"
    with pytest.raises(InputError, match="whole numbers"):
        open_scene([data[0], slope()], SceneOptions(categories=("dem",)))


def test_a_layer_beside_dates_is_one_feature():
    scene = open_scene([landsat(), slope(), landsat("20200701")], SceneOptions(bands=("red,dem",), index=("ndvi",)))
    assert scene.names == ("red_jun01", "red_jul01", "dem", "ndvi_jun01", "ndvi_jul01")
    values, (red, nir) = read_whole(scene)[0], (reflectance(name, 20200701) for name in ("red", "nir"))
    np.testing.assert_allclose(values[[1, 4]], [red, (nir - red) / (nir + red)], atol=1e-3)
    np.testing.assert_allclose(values[2], height(*at(*np.indices(LAKE.shape) + 0.5)), atol=0.01)


def test_every_index_of_bands_alone_agrees_with_the_catalogue():
    values = dict(zip(BANDS, np.random.default_rng(0).uniform(0.05, 0.6, (len(BANDS), 5)), strict=True))
    plain = [entry for entry in spyndex.indices.values() if set(entry.bands) <= set(BANDS)]
    assert len(plain) > 150
    for entry in plain:
        index = Index("", entry.formula, tuple(entry.bands), (0,) * len(entry.bands))
        with np.errstate(all="ignore"):
            expected = np.nan_to_num(entry.compute({symbol: values[symbol] for symbol in entry.bands}), posinf=0)
        np.testing.assert_allclose(compute(index, [values[each] for each in entry.bands]), expected, 1e-3, 1e-5)


def test_an_index_needs_named_bands_and_perhaps_reflectances():
    image = write_raster("image.tif", noise())
    with pytest.raises(InputError, match="ndvi,nir=4"):
        open_scene(image, SceneOptions(index=("ndvi",)))
    with pytest.raises(InputError, match="perhaps one of 'ndvi"):
        open_scene(image, SceneOptions(index=("ndvii9",)))
    with pytest.raises(InputError, match="savi needs reflectances"):
        open_scene(image, SceneOptions(index=("ndvi,savi,red=1,nir=3",)))
    red, _, nir = noise() / 1000
    values = read_whole(open_scene(image, SceneOptions(index=("savi,red=1,nir=3",), scale=0.001)))[0]
    np.testing.assert_allclose(values[3], 2 * (nir - red) / (nir + red + 1), atol=1e-6)


def test_a_models_index_is_never_run_as_code():
    product = landsat()
    limen.find(product, "a.tif", examples=lake_examples(), index="ndvi", model="model.json")
    stored = json.loads(Path("model.json").read_text())
    stored["bands"]["recipe"]["indices"][0]["formula"] = "open('made', 'w')"
    Path("model.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="no arithmetic"):
        limen.apply("model.json", product, "b.tif")
    assert not Path("made").exists()


@pytest.mark.filterwarnings("ignore:(Scales|Offsets) differ")
@pytest.mark.parametrize("applied", [False, True])
@pytest.mark.parametrize("bands", [[1, 2, 3], [3, 1], 2])
def test_rioxarray_keeps_each_bands_scale(applied, bands):
    path = write_raster("a.tif", noise(), {"scales": [0.5, 1, 2], "offsets": [0, 3, 7]})
    array = rioxarray.open_rasterio(path, mask_and_scale=applied).sel(band=bands)
    np.testing.assert_allclose(read_whole(open_scene(array))[0], read_whole(open_scene(path))[0][np.ravel(bands) - 1])


def test_envi_keys_count_in_any_case():
    write_raster("a.img", noise(), driver="ENVI")
    header = Path("a.hdr").read_text().replace("header offset = 0", "Header Offset = 4000")
    Path("a.hdr").write_text(header + "BBL = {1, 0, 1}\nData Ignore Value = 7\n")
    Path("a.img").write_bytes(bytes(4000) + Path("a.img").read_bytes())
    values, valid = read_whole(open_scene("a.hdr"))
    np.testing.assert_array_equal(values, noise()[[0, 2]])
    np.testing.assert_array_equal(valid, noise()[0] != 7)


def test_the_labels_are_no_layer():
    data, _ = soil_scene("labels.tif", [1, 2])
    with pytest.raises(InputError, match="gives the answer away"):
        limen.fit(data, examples="labels.tif")


def test_layers_beside_unnamed_bands_are_matched_by_their_names():
    data, _ = soil_scene("soil.tif", [1, 2])
    scene = open_scene([*data, slope()])
    bands = describe_bands(scene, draw_pixels(scene, map)[0])
    again = open_matching([data[0], "dem.tif", data[1]], scene.features, bands)[0]
    np.testing.assert_array_equal(read_whole(again)[0], read_whole(scene)[0])


@pytest.mark.parametrize(("fill", "dtype"), [(-999, "i2"), (65535, "u2"), (9.96921e36, "f4")])
def test_an_undeclared_fill_in_a_layer_is_nodata(fill, dtype):
    heights = np.where(np.indices(LAKE.shape)[0] < 6, fill, 1000 * reflectance("nir")).astype(dtype)
    valid = read_whole(open_scene([landsat(), write_raster("dem.tif", heights)]))[1]
    assert valid[6:].all() and not valid[:6].any()


def test_layers_of_other_names_are_named_and_checked_and_idle_ones_too():
    product, layers = landsat(), {"dem": 1000 * reflectance("nir"), "rain": 700 + 9000 * (reflectance("red") * LAKE)}
    own, others = ([write_raster(name[::step] + ".tif", each) for name, each in layers.items()] for step in (1, -1))
    model = limen.find([product, *own], examples=lake_examples(), statistic="gaussian")
    assert "The layer med was taken for the model's dem." in limen.apply(model, [product, *others])["notes"]
    assert "did not learn from 'med'" in limen.apply(model, [product, *own, others[0]])["notes"][-1]
    with pytest.raises(InputError, match="fit the model better in the order 1,2,3,4,5,6,9,8"):
        limen.apply(model, [product, *others[::-1]])


def test_a_radar_index_refuses_decibels():
    radar = write_raster("radar.tif", noise(2, dtype="f4") * 0 - 14, {"descriptions": ["VV", "VH"]})
    with pytest.raises(InputError, match="convert decibels"):
        open_scene(radar, SceneOptions(index=("VHVVR",)))
