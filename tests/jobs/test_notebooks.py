import pickle
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rioxarray
from job_inputs import SHAPE, cover_labels, files_here, lake, table_columns, write_cover, write_labels, write_scene
from numpy.testing import assert_array_equal
from scene_files import UTM, cells, read_raster, write_raster

import limen
from limen import InputError
from limen.data.scenes.maps import kept

pytestmark = pytest.mark.usefixtures("scratch")
QUICK = {"statistic": "gaussian"}
RULE = {"label": "outcome", "ignore": "known", "basis": "linear"}


def loans(rows=400):
    return pd.DataFrame(table_columns(rows), index=np.random.default_rng(0).permutation(rows) + 1000)


def patches():
    shapes = [cells(38 + 12 * (step // 3), 44 + 12 * (step % 3), 5, 5) for step in range(6)]
    return gpd.GeoDataFrame({"kind": ["lake"] * 6}, geometry=shapes, crs=UTM)


def test_objects_give_the_map_that_their_files_give_and_leave_no_file(tmp_path_factory, monkeypatch):
    clouds = np.indices(SHAPE)[0] > 85
    patches().to_file("patches.gpkg")
    area = gpd.GeoSeries([cells(0, 0, 96, 100)], crs=UTM)
    area.to_file("area.gpkg")
    options = {"mask": write_raster("clouds.tif", clouds.astype("u1")), "area": "area.gpkg", "label": "kind"}
    from_files = limen.find(write_scene(), "map.tif", examples="patches.gpkg", **options, **QUICK)
    before, scene = files_here(), rioxarray.open_rasterio("scene.tif")
    monkeypatch.setattr(tempfile, "tempdir", str(temporary := tmp_path_factory.mktemp("temporary")))
    options |= {"mask": scene[0].copy(data=clouds), "area": area.to_crs(4326)}
    result = limen.find(scene, examples=patches().to_crs(3857), **options, **QUICK)
    assert_array_equal(result.map, read_raster("map.tif"))
    assert result.map.identical(pickle.loads(pickle.dumps(result.kept)).map())
    assert from_files.map.rio.transform() == scene.rio.transform() and result.map.rio.crs == UTM
    assert (result.map[86:] == 255).all() and (result.map[:, 100:] == 255).all() and result.map.rio.nodata == 255
    assert files_here() == before and not list(temporary.iterdir())
    bare = options | {"mask": [clouds], "area": area[0]}
    assert_array_equal(limen.apply(result, "scene.tif", **{key: bare[key] for key in ("mask", "area")}).map, result.map)


def test_a_map_has_the_very_coordinates_of_its_scene():
    scene = rioxarray.open_rasterio(write_scene()).drop_vars("spatial_ref").rename(y="lat", x="lon")
    scene = scene.assign_coords(lat=np.linspace(45, 45.1, SHAPE[0], dtype="f4"), lon=np.linspace(9, 9.1, SHAPE[1]))
    found = limen.find(scene, examples=scene[0].copy(data=read_raster(write_labels())), class_=7, **QUICK).map
    assert scene.where(found == 1).shape == scene.shape and ((found == 1) == lake()).mean() > 0.9


def test_a_large_map_is_lazy(monkeypatch):
    monkeypatch.setattr(kept, "MOST_LOADED", 100)
    monkeypatch.setattr(kept, "_CHUNK", 40)
    result = limen.find(write_scene(), examples=write_labels(), class_=7, **QUICK)
    found, count = result.map, result["found"]
    del result
    assert found.chunks and int((found == 1).sum()) == count
    assert_array_equal(found[50, ::-3], found.values[50, ::-3])


def test_a_result_never_hands_back_another_runs_output():
    first = limen.find(write_scene(), "map.tif", examples=write_labels(), class_=7, **QUICK)
    limen.find("scene.tif", "map.tif", examples="labels.tif", class_=3, overwrite=True, **QUICK)
    with pytest.raises(InputError, match=r"map\.tif has been moved or changed"):
        _ = first.map
    assert "<img" not in first._repr_html_()


def test_fit_decides_when_asked_as_it_would_have_written():
    labels = write_raster("labels.tif", cover_labels(), nodata=0)
    options = {"examples": labels, "basis": "linear", "bands": [3, 2, 1]}
    result = limen.fit(write_cover(noise=120), **options)
    assert "counts" not in result
    limen.fit("cover.tif", "map.tif", **options)
    assert_array_equal(result.map, read_raster("map.tif"))
    sieved = limen.fit(rioxarray.open_rasterio("cover.tif"), min_pixels=3000, no_neighbours=True, **options)
    assert len(np.unique(sieved.map)) < len(np.unique(result.map))


@pytest.mark.parametrize("kind", [lambda frame: frame, pl.from_pandas, lambda frame: pa.table(frame.to_dict("list"))])
def test_a_frame_comes_back_in_kind_with_what_its_file_gives(kind):
    loans().to_parquet("loans.parquet", index=False)
    options, frame = {"label": "known", "ignore": "outcome", **QUICK}, kind(loans())
    expected, table = limen.find("loans.parquet", **options).table, limen.find(frame, "out.csv", **options).table
    assert type(table) is type(frame) and frame.shape[1] == 6
    for name in expected:
        assert_array_equal(np.asarray(table[name]), expected[name])
    assert_array_equal(pd.read_csv("out.csv")["predicted"], expected["predicted"])


def test_the_index_and_the_columns_of_a_frame_stay_as_they_are():
    frame = gpd.GeoDataFrame(loans(), geometry=gpd.points_from_xy(range(400), range(400)), crs=UTM)
    frame = frame.rename(columns={"debt": 7}).set_index(frame.index.rename("client") % 50)
    frame["band"], frame["odd"] = pd.cut(frame["income"], 3), [1, "a", None, [2]] * 100
    frame["branch"] = pd.Categorical(np.arange(400) % 3)
    result = limen.fit(frame, "out.parquet", group="client", **RULE)
    pd.testing.assert_frame_equal(result.table[frame.columns], frame)
    assert {feature.name: feature.kind for feature in result.saved.model.features}["branch"] == "category"
    assert result["grouped"] and gpd.read_parquet("out.parquet").crs == UTM
    assert limen.fit(frame, **RULE)["left_out"]["client"] == "the index"


def test_numbered_columns_and_labels_with_gaps_are_decided_as_the_frame_was():
    frame = pd.DataFrame({0: (loans()["outcome"] == "bad") * 1.0, 1: loans()["income"], 2: loans()["debt"]})
    frame.iloc[:5, 0] = np.nan
    result = limen.fit(frame, label=0, basis="linear")
    frame[1] = 0
    assert (result.table["predicted"] == frame[0]).mean() > 0.9
    assert limen.check(result, label=0)["labels"] == limen.check(result, frame[0].to_numpy())["labels"]


def test_a_bad_cell_goes_by_its_label_in_the_index():
    frame = loans()
    frame.loc[1007, "debt"] = np.inf
    with pytest.raises(InputError, match="the frame, row 1007, column 'debt'"):
        limen.fit(frame, **RULE)


@pytest.mark.parametrize("output", [None, "out.csv", "out.xlsx"])
def test_a_text_file_comes_back_with_numbers_as_numbers_and_codes_as_text(output):
    loans().to_csv("loans.csv", sep=";", decimal=",", index=False)
    table = limen.fit("loans.csv", output, **RULE).table
    assert_array_equal(table[["income", "debt"]], loans()[["income", "debt"]])
    assert table["id"][7] == "00007" and (table["predicted"] == table["outcome"]).mean() > 0.9


def test_costs_in_a_frame_go_by_their_labels():
    costs = pd.DataFrame({"good": [0, 5], "bad": [1, 0]}, index=["good", "bad"])
    for given in (costs, costs.T.rename_axis(columns="true"), pl.from_pandas(costs.reset_index(names="true"))):
        assert limen.fit(loans(), costs=given, **RULE)["costs"] == [[0, 5], [1, 0]]


def test_rows_are_sampled_labelled_and_checked_in_memory():
    result = limen.fit(loans(), **RULE)
    sample = limen.sample(result, size=60)
    assert_array_equal(sample.table["income"], loans().loc[sample.table.index, "income"])
    sample.table["truth"] = sample.table["outcome"]
    assert limen.check(result, sample)["design"] == "stratified"
    right = (result.table["predicted"] == result.table["outcome"]).mean()
    shuffled = loans()["outcome"].sort_index()
    assert limen.check(result.table, shuffled)["overall_accuracy"] == pytest.approx(right)
    result.table.to_csv("out.csv", index=False)
    for other in (pl.from_pandas(result.table), "out.csv"):
        assert list(limen.sample(other, size=60).table["id"]) == list(sample.table["id"])
    assert limen.export(result, "excel", like=loans()) == limen.export(result, "excel", like="out.csv")


def test_a_map_is_sampled_labelled_and_checked_in_memory():
    result = limen.find(write_scene(), "map.tif", examples=patches(), label="kind", **QUICK)
    points = limen.sample(result.map, size=80).table
    assert list(points.geometry) == list(limen.sample(result, size=80).table.geometry)
    columns, rows = np.array(~result.map.rio.transform() @ (points.geometry.x, points.geometry.y)).astype(int)
    points["truth"] = np.where(lake()[rows, columns], "lake", "no")
    points.to_file("points.gpkg")
    checked, expected = limen.check(result.map, points), limen.check("map.tif", "points.gpkg")
    assert checked["design"] == "stratified" and checked["by_class"] == expected["by_class"]
    assert limen.check(result, result.map.copy(data=lake()))["design"] == "census"


def test_a_result_shows_itself_with_names_as_text_and_a_report_shows_no_frame():
    examples = patches().assign(kind="<script>x</script>", remark="confidential")
    result = limen.find(write_scene(), examples=examples, label="kind", report="run.html", **QUICK)
    shown = result._repr_html_()
    assert "<script" not in shown and "&lt;script&gt;" in shown and 'src="data:image/png' in shown
    assert "http" not in shown and "confidential" not in Path("run.html").read_text()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: limen.fit(loans(), sheet="a", **RULE), "the frame has no sheet"),
        (lambda: limen.fit(loans(), header_line=2, **RULE), "`header_line` does not apply"),
        (lambda: limen.fit(loans()[:0], **RULE), "the frame has no rows"),
        (lambda: limen.fit([loans(), loans()], **RULE), "join them"),
        (lambda: limen.check(limen.fit(loans(), **RULE).table[:9], loans()["outcome"][9:18]), "another index"),
        (lambda: limen.find(write_scene(), examples=patches(), area=(1, 2, 3, 4)), "`area` is of type int"),
        (lambda: limen.fit(loans(), **RULE).map, r"its rows are in \.table"),
        (lambda: limen.find(write_scene(), examples={"x": [1]}), "`examples` is of type dict"),
        (lambda: limen.find(write_scene(), examples=np.ones((3, 3))), "the examples array has 3 x 3 pixels"),
        (lambda: limen.find(write_scene(), examples=loans()), "the examples frame has no coordinates"),
    ],
)
def test_what_cannot_be_used_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(("name", "flag"), [("QA_PIXEL", 32), ("QA_PIXEL", 128), ("HLS_FMASK", True)])
def test_a_mask_made_from_a_cloud_layer_is_not_read_by_that_ones_flags(name, flag):
    scene, is_flagged = rioxarray.open_rasterio(write_scene()), np.indices(SHAPE)[0] > 85
    mask = scene[0].copy(data=is_flagged * flag).rename(name)
    found = limen.find(scene, examples=patches(), mask=mask, **QUICK).map
    assert (found[86:] == 255).all() and (found[40:86] < 255).all()


def test_an_array_that_was_scaled_by_hand_is_not_scaled_again():
    stored = rioxarray.open_rasterio(write_scene(), masked=True).assign_attrs(scale_factor=1e-4)
    scaled = (stored * 1e-4).assign_attrs(stored.attrs)
    one, other = (limen.find(each, examples=patches(), **QUICK).draw.sample.rows for each in (stored, scaled))
    np.testing.assert_allclose(one, other, rtol=1e-6)
    assert 0.1 < one.mean() < 0.2


def test_fits_map_is_of_the_data_as_it_was_or_is_refused():
    scene, options = rioxarray.open_rasterio(write_scene()).load(), {"examples": write_labels(), "basis": "linear"}
    of_array, of_file, wanted = (limen.fit(each, **options) for each in (scene, "scene.tif", scene.copy()))
    scene *= 2
    assert_array_equal(of_array.map, wanted.map)
    write_scene(values=scene.values)
    with pytest.raises(InputError, match="changed since the fit"):
        of_file.decided()


def test_a_dataset_may_have_variables_in_unlike_chunks():
    bands = rioxarray.open_rasterio(write_scene()).to_dataset("band").rename({1: "green", 2: "red", 3: "nir"})
    uneven = bands.assign(green=bands.green.chunk(20), red=bands.red.chunk(50))
    assert_array_equal(*(limen.find(each, examples=patches(), **QUICK).map for each in (bands, uneven)))
