import pickle
from pathlib import Path

import numpy as np
import pytest
import rioxarray  # noqa: F401, for the accessor
import xarray
from product_files import LAKE, LAND, SIDE, lake_examples, landsat, rows
from scene_files import (
    NORTH,
    TILES,
    UTM,
    WEST,
    cells,
    noise,
    read_raster,
    read_whole,
    shifted,
    write_raster,
    write_shapes,
)

import limen
from limen.data.options import options_of
from limen.data.scenes.derived.gaps import learn_gaps
from limen.data.scenes.derived.season import Season, blend_for
from limen.data.scenes.grid import Piece
from limen.data.scenes.opening import open_scene
from limen.data.scenes.options import SceneOptions
from limen.data.scenes.read.dates import as_date, date_in
from limen.errors import InputError

pytestmark = pytest.mark.usefixtures("scratch")
DAYS = ["2020-04-01", "2020-05-01", "2020-07-01"]
IMAGES = np.array([noise(2, dtype="f4", seed=seed) for seed in range(3)])


def cube(values, days):
    y, x = NORTH - 5 - 10 * np.arange(values.shape[2]), WEST + 5 + 10 * np.arange(values.shape[3])
    axes = {"time": np.array(days, "M8[ns]"), "band": ["red", "nir"], "y": y, "x": x}
    return xarray.DataArray(values, axes).rio.write_crs(UTM)


def files(names, images=IMAGES):
    return [
        write_raster(name, image, {"descriptions": ["red", "nir"]}) for name, image in zip(names, images, strict=True)
    ]


def forms():
    described = [f"{day} {band}" for day in DAYS for band in ("red", "nir")]
    yield cube(IMAGES, DAYS), ()
    yield cube(IMAGES[::-1], DAYS[::-1]).transpose("y", "band", "x", "time").chunk(time=1), ()
    yield cube(IMAGES, DAYS).to_dataset("band"), ()
    yield list(cube(IMAGES, DAYS)), ()
    for day in DAYS:
        Path(day).mkdir()
    yield files([f"{day}/image.tif" for day in DAYS]), ()
    yield files([f"S2{unit}_{day.replace('-', '')}.tif" for unit, day in zip("ABA", DAYS, strict=True)])[::-1], ()
    yield files(["a.tif", "b.tif", "c.tif"]), (",".join(DAYS),)
    yield write_raster("all.tif", np.concatenate(IMAGES), {"descriptions": described}), ()
    yield write_raster("run.tif", np.concatenate(IMAGES), {"descriptions": ["red", "nir"] * 3}), DAYS
    yield (
        [write_raster(f"{d}_{b}.tif", IMAGES[t, n]) for t, d in enumerate(DAYS) for n, b in enumerate(["red", "nir"])],
        (),
    )


def test_each_form_of_clear_dates_gives_their_own_values():
    for data, dates in forms():
        scene = open_scene(data, SceneOptions(dates=dates))
        assert scene.names == tuple(f"{band}_{day}01" for band in ("red", "nir") for day in ("apr", "may", "jul"))
        np.testing.assert_allclose(read_whole(scene)[0], np.concatenate(IMAGES.swapaxes(0, 1)), rtol=1e-6)


def test_dates_may_be_a_median_or_a_plain_stack():
    dated, plain = files([f"{day}.tif" for day in DAYS]), files(["a.tif", "b.tif", "c.tif"])
    for data in (dated, plain):
        np.testing.assert_array_equal(
            read_whole(open_scene(data, SceneOptions(time="median")))[0], np.median(IMAGES, 0)
        )
    for scene in (open_scene(dated, SceneOptions(time="stack")), open_scene(plain)):
        np.testing.assert_array_equal(read_whole(scene)[0], np.concatenate(IMAGES))
    assert "If they are dates" in open_scene(plain).notes[0]
    with pytest.raises(InputError, match="give `dates`"):
        open_scene(plain, SceneOptions(time="series"))
    with pytest.raises(InputError, match="2 dates for 3 files"):
        open_scene(plain, SceneOptions(dates=DAYS[:2]))


def test_files_of_different_things_are_no_dates():
    paths = [write_raster(name, noise(1)) for name in ("ndvi_20200401.tif", "dem_20110211.tif")]
    assert len(open_scene(paths).dates) == 1
    scene = open_scene([*paths, write_raster("ndvi_20200501.tif", noise(1))])
    assert scene.names == ("band_1_apr01", "band_1_may01", "dem_20110211")


def test_granules_that_share_a_time_fill_each_others_gaps():
    values = IMAGES.copy()
    values[0, :, :20] = values[1, :, 20:] = np.nan
    assert read_whole(open_scene(cube(values, [DAYS[0], *DAYS[:2]])))[1].all()


def test_granules_of_one_pass_are_one_date_and_keep_their_own_masks():
    data = cube(IMAGES, [f"{DAYS[0]}T10:00:31", f"{DAYS[0]}T10:00:45", DAYS[1]])
    mask = xarray.zeros_like(data.sel(band="red"), bool)
    mask[0, :20] = mask[1, 20:] = True
    scene = open_scene(data, options_of(SceneOptions, {"mask": mask}))
    assert scene.names == ("red_apr01", "red_may01", "nir_apr01", "nir_may01")
    np.testing.assert_array_equal(read_whole(scene)[0][0], np.r_[IMAGES[1, 0, :20], IMAGES[0, 0, 20:]])


def test_a_quick_series_keeps_all_its_steps():
    assert len(open_scene(cube(IMAGES, [f"{DAYS[0]}T10:0{minute}" for minute in range(3)])).dates) == 3


def test_a_mask_for_all_dates_stays_so_in_a_dated_folder():
    Path(f"fire_{DAYS[0]}/images").mkdir(parents=True)
    data, water = files([f"fire_{DAYS[0]}/images/{day}.tif" for day in DAYS]), np.eye(40, 50, dtype="u1")
    mask = write_raster(f"fire_{DAYS[0]}/water.tif", water)
    assert (read_whole(open_scene(data, SceneOptions(mask=(mask,))))[1] == (water == 0)).all()
    steps = list(cube(IMAGES, DAYS).sel(band="red") > 500)
    with pytest.raises(InputError, match="only some of the dates"):
        open_scene(data, options_of(SceneOptions, {"mask": steps[:2]}))


def test_the_centres_of_a_cube_that_rioxarray_placed_are_no_corners():
    data = cube(IMAGES, DAYS).assign_coords(epsg=32633).assign_attrs(transform="| 10, 0, 0|")
    data = data.assign_coords(x=data.x + 5, y=data.y - 5).rio.write_transform(shifted(0.5, 0.5))
    assert open_scene(data).grid.transform == shifted(0.5, 0.5)


@pytest.mark.parametrize("form", ["folders", "steps"])
def test_masks_are_dated_as_their_images_are(form):
    clouds = np.arange(40)[:, None] // 15 + np.zeros(50, int) == np.arange(3)[:, None, None]
    if form == "folders":
        for day in DAYS:
            Path(day).mkdir()
        data = files([f"{day}/image.tif" for day in DAYS])
        masks = [write_raster(f"{day}/cloud.tif", own.astype("u1")) for day, own in zip(DAYS, clouds, strict=True)]
    else:
        data = cube(IMAGES, DAYS)
        masks = list(data.sel(band="red").copy(data=clouds))
    assert read_whole(open_scene(data, options_of(SceneOptions, {"mask": masks})))[1].all()


@pytest.mark.parametrize("corners", [True, False])
@pytest.mark.parametrize("keeps_attributes", [True, False])
def test_a_cube_of_stackstac_lies_rightly_by_its_corners_or_centres(corners, keeps_attributes):
    data = cube(IMAGES, DAYS).drop_vars("spatial_ref").assign_coords(epsg=32633)
    data = data.assign_coords(x=data.x - 5 * corners, y=data.y + 5 * corners)
    data.attrs = {"crs": "epsg:32633", "transform": shifted(0, 0)} if keeps_attributes else {}
    grid = open_scene(data[..., 3:, 2:]).grid
    assert grid.transform == shifted(3, 2) and "33N" in grid.crs
    found = limen.find(data, examples=lake_examples()).map
    assert (found.x == data.x).all() and open_scene(found).grid.transform == shifted(0, 0)


def test_a_cubes_quality_layers_are_no_features():
    data = cube(IMAGES, DAYS).to_dataset("band")
    scene = open_scene(data.assign(scl=data.red * 0 + 4, aot=data.red, qa_radsat=data.red), SceneOptions(time="median"))
    assert scene.names == ("red", "nir") and any("aot" in note for note in scene.notes)


@pytest.mark.parametrize("engine", ["gdal", "xarray"])
def test_a_climate_file_with_bounds_is_a_series_in_degrees(engine):
    axes = {"time": ("time", [15.0, 45.0, 74.0], {"units": "days since 2001-01-01", "bounds": "time_bnds"})}
    axes["lat"] = ("lat", 50 - np.arange(40) / 10, {"units": "degrees_north", "bounds": "lat_bnds"})
    axes["lon"] = ("lon", 10 + np.arange(50) / 10, {"units": "degrees_east"})
    variables = {"tas": (("time", "lat", "lon"), IMAGES[:, 0]), "time_bnds": (("time", "bnds"), np.ones((3, 2)))}
    xarray.Dataset(variables | {"lat_bnds": (("lat", "bnds"), np.ones((40, 2)))}, axes).to_netcdf(
        "a.nc", engine="scipy"
    )
    scene = open_scene("a.nc" if engine == "gdal" else xarray.load_dataset("a.nc"))
    assert scene.names == ("tas_jan16", "tas_feb15", "tas_mar16")
    assert scene.grid.crs is not None and scene.grid.wraps
    np.testing.assert_allclose(read_whole(scene)[0], IMAGES[:, 0], rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("LC08_L2SP_190028_20200315_20200822_02_T1", "2020-03-15"),
        ("T33TWK_20200315T101021_B04", "2020-03-15"),
        ("MOD13Q1.A2020075.h12v10", "2020-03-15"),
        ("HLS.S30.T33TWK.2020075T101021.v2.0", "2020-03-15"),
        ("ndvi 2020.03.15", "2020-03-15"),
        ("tile_20201399", None),
        ("lsat7_2000_10", None),
    ],
)
def test_dates_in_names(text, day):
    assert (date_in(text) and str(as_date(date_in(text)))) == day


def test_a_gap_takes_the_course_of_pixels_like_it():
    rng, courses = np.random.default_rng(0), np.array([[1.0, 9, 2, 1], [5, 0, 6, 7]])
    values = (courses[np.arange(600) % 2] + rng.normal(0, 0.1, (600, 1))).T[:, None].copy()
    clear = np.arange(4)[:, None] != rng.integers(0, 6, 600)
    filled = np.where(clear[:, None], values, np.nan)
    learn_gaps(filled, clear, np.array([0.0, 10, 30, 35])).fill(filled, clear)
    np.testing.assert_allclose(filled, values, atol=0.15)


def test_steps_are_interpolated_and_the_median_is_numpys():
    values, days = np.random.default_rng(0).normal(size=(6, 2, 700)), np.array([0.0, 10, 20, 40, 50, 90])
    clear, steps = np.ones((6, 700), bool), np.array([-5, 5.0, 10, 35, 45, 70, 95])
    series = Season(None, np.arange(6), blend_for(steps, days)).combine(values, clear, np.arange(700))
    np.testing.assert_allclose(series[1, :, 3], np.interp(steps, days, values[:, 1, 3]))
    for used in (np.arange(6), np.array([0, 2, 5])):
        np.testing.assert_allclose(
            Season(None, used, None).combine(values, clear, np.arange(700))[:, 0], np.median(values[used], 0)
        )


def cloudy_year(year, days=("0401", "0601", "0801"), satellite="LC08"):
    return [landsat(f"{year}{day}", satellite, cloud=rows(12 * n, 12 * n + 14)) for n, day in enumerate(days)]


def test_a_pixel_is_the_same_in_any_piece_and_after_pickling():
    scene = open_scene(cloudy_year(2020))
    values, valid = read_whole(scene)
    piece = Piece(7, 5, 20, 31)
    assert valid.all()
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(scene)).read(piece).values, values[:, *piece.within(scene.grid.whole)]
    )


@pytest.mark.parametrize("time", [None, "median"])
def test_a_model_applies_to_other_dates_of_another_year_and_satellite(time):
    limen.find(cloudy_year(2020), "a.tif", examples=lake_examples(), time=time, index="ndvi", model="model.json")
    limen.apply("model.json", cloudy_year(2009, ("0320", "0510", "0625", "0810"), "LT05"), "b.tif")
    for path in ("a.tif", "b.tif"):
        assert (read_raster(path) == LAKE).mean() > 0.99
    if time is None:
        with pytest.raises(InputError, match=r"step on 2021-04-01.* 122 days off"):
            limen.apply("model.json", landsat("20210801"), "c.tif")


def test_a_model_of_one_date_takes_the_median_of_several_and_that_of_a_stack_a_stack():
    result = limen.find(landsat(), "a.tif", examples=lake_examples())
    assert "median of 3 dates" in str(limen.apply(result, cloudy_year(2021), "b.tif"))
    assert (read_raster("b.tif") == LAKE).mean() > 0.99
    dated = files([f"{day}.tif" for day in DAYS], IMAGES + 50 * (np.arange(50) < 18))
    limen.apply(limen.find(dated, "c.tif", examples="lake.gpkg", time="stack"), dated, "d.tif")
    np.testing.assert_array_equal(read_raster("c.tif"), read_raster("d.tif"))


def test_a_date_that_is_all_cloud_is_named_and_changes_nothing():
    year = cloudy_year(2020)
    scene = open_scene([*year, landsat("20200901", cloud=rows(0, SIDE))])
    assert len(scene.names) == 3 * len(LAND) and "no clear pixel on 2020-09-01" in " ".join(scene.notes)
    assert np.abs(read_whole(scene)[0] - read_whole(open_scene(year))[0]).mean() < 1e-3


def test_a_mask_with_a_date_in_its_name_masks_only_that_date():
    images = np.repeat(IMAGES[:1], 3, axis=0)
    images[1, :, :10] = 5000
    mask = write_raster("cloud_2020-05-01.tif", (images[1, 0] == 5000).astype("u1"), **TILES)
    values, valid = read_whole(open_scene(files([f"{day}.tif" for day in DAYS], images), SceneOptions(mask=(mask,))))
    assert valid.all()
    np.testing.assert_allclose(values[1], IMAGES[0, 0], atol=0.01)


@pytest.mark.parametrize("time", ["series", "median"])
def test_where_cloud_lay_is_not_learned(time):
    """All examples lie under a cloud on the date when everything is brightest, and so does much other land."""
    rng, side = np.random.default_rng(0), 90
    crop, cloud = np.tile(np.arange(side) < 30, (side, 1)), np.tile(np.arange(side)[:, None] < 45, side)
    values = rng.normal(size=(3, 2, side, side)) + 0.8 * crop + np.array([0, 12, 4])[:, None, None, None]
    values[1][:, cloud] = np.nan
    examples = write_shapes("crop.gpkg", [cells(row, 4, 4, 20) for row in range(2, 40, 6)])
    result = limen.find(cube(values, DAYS), "a.tif", examples=examples, time=time)
    limen.apply(result, cube(values, DAYS), "again.tif")
    np.testing.assert_array_equal(read_raster("again.tif"), read_raster("a.tif"))
    assert ("red_apr01" in result["features"], "red_may01" in result["features"]) == (time == "series", False)
    found = read_raster("a.tif") == 1
    assert found[cloud & ~crop].mean() < 0.03 and found[~cloud & crop].mean() > 0.9


def test_a_cube_takes_a_mask_with_a_time_axis_and_a_layer_from_a_file():
    values = IMAGES + 60 * (np.arange(50) < 18)
    values[0, :, :20] = values[2, :, 20:] = 5000
    data, dem = cube(values, DAYS), write_raster("dem.tif", noise(1))
    result = limen.find([data, dem], examples=lake_examples(), mask=data.sel(band="red") == 5000)
    assert (result.map.values == (np.arange(50) < 18)).mean() > 0.99
    with pytest.raises(InputError, match="no step on 2020-07-01"):
        limen.find(data, examples="lake.gpkg", mask=data.sel(band="red")[:2] == 5000)


def test_an_array_of_scl_masks_the_files_of_its_days():
    scl = np.full((3, 2, 40, 50), 4, "u1")
    scl[:, :, :5] = scl[0, :, :20] = 9
    mask = cube(scl, [f"{day}T10:30" for day in DAYS]).sel(band="red", drop=True).rename("scl")
    result = limen.find(files([f"{day}.tif" for day in DAYS]), examples=lake_examples(), mask=mask)
    np.testing.assert_array_equal(result.map.values == 255, scl[1, 0] == 9)


@pytest.mark.filterwarnings("error::rasterio.errors.NotGeoreferencedWarning")
def test_the_map_of_a_list_of_arrays_has_their_axes_and_shows_itself_quietly():
    lake = np.tile(np.arange(50) < 18, (40, 1))
    data = cube(IMAGES + 60 * lake, DAYS).rio.write_crs(4326).rename(y="lat", x="lon")
    data = data.assign_coords(lat=45 - np.arange(40) / 1e4, lon=15 + np.arange(50) / 1e4)
    result = limen.fit(list(data), examples=2 - lake.astype("u1"), max_terms=1, min_pixels=2)
    np.testing.assert_array_equal(data[0, 0].where(result.map == 1).notnull(), lake)
    assert "image/png" in result._repr_html_()


def test_a_band_that_is_only_numbered_on_one_date_is_the_nameless_band_of_another():
    names = {"2020-04-01.tif": ["red", "Band 2"], "2020-05-01.tif": ["red", ""]}
    dates = [write_raster(name, IMAGES[0], {"descriptions": own}) for name, own in names.items()]
    np.testing.assert_array_equal(read_whole(open_scene(dates, SceneOptions(time="median")))[0], IMAGES[0])


def test_a_date_that_lacks_a_file_is_refused_unless_all_are_stacked():
    names = [f"{day}_{band}.tif" for day in DAYS for band in ("red", "nir")]
    given = [write_raster(name, noise(1, SIDE, SIDE, "f4", seed)) for seed, name in enumerate(names[:-1])]
    with pytest.raises(InputError, match="2020-07-01 has fewer bands than 2020-04-01"):
        open_scene(given)
    model = limen.find(given, examples=lake_examples(), time="stack", statistic="gaussian")
    assert len(model["features"]) == 5 and limen.apply(model, given).map.equals(model.map)


@pytest.mark.parametrize("count", [1, 2])
def test_a_dates_mask_without_its_image_is_refused(count):
    masks = tuple(str(write_raster(f"cloud_{day}.tif", np.zeros(IMAGES.shape[2:], "u1"))) for day in DAYS)
    with pytest.raises(InputError, match=f"cloud_{DAYS[count]}.tif is of a date that"):
        open_scene(files([f"{day}.tif" for day in DAYS])[:count], SceneOptions(mask=masks))


def test_a_median_leaves_a_layer_of_one_band_apart_and_applies_to_its_own_files():
    dem = write_raster("dem.tif", noise(1, 30, 30, "f4"), transform=shifted(-6, -6, 20))
    for count, options in ((1, {}), (3, {"bands": "1,2"})):
        given = [*(write_raster(f"{n}.tif", noise(count, SIDE, SIDE, "f4", ord(n))) for n in "ab"), dem]
        model = limen.find(given, examples=lake_examples(), time="median", statistic="gaussian", **options)
        assert len(model["features"]) == 2 and limen.apply(model, given).map.equals(model.map)
