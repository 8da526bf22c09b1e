import csv
import json
from pathlib import Path

import numpy as np
import openpyxl
import pyogrio
import pytest
import rasterio
import shapely
from job_inputs import files_here, read_table, run_limen
from rasterio import Affine
from scene_files import TILES, at, cells, write_raster, write_shapes

import limen

pytestmark = pytest.mark.usefixtures("scratch")

SHAPE = (100, 120)
COLUMNS = np.indices(SHAPE)[1]
TRUE_FOREST = COLUMNS < 36  # 36 of 120 ha


def write_map(path="map.tif", codes=COLUMNS < 24, legend=("other", "forest"), **profile):
    write_raster(Path(path), codes.astype("uint8"), nodata=255, **TILES | profile)
    with rasterio.open(path, "r+") as file:
        file.update_tags(1, **{f"CLASS_{code}": name for code, name in enumerate(legend) if name})


def label_layer(path, name=lambda forest: "forest" if forest else "field", most=None):
    """Fill in the truth as QGIS would."""
    meta, _, shapes, fields = pyogrio.raw.read(path)
    x = shapely.get_x(shapely.from_wkb(shapes))
    fields[1] = np.array([name(east < at(0, 36)[0]) for east in x[:most]] + [None] * (len(x) - len(x[:most])), object)
    Path(path).unlink()
    pyogrio.raw.write(path, shapes, fields, meta["fields"], crs=meta["crs"], geometry_type="Point")


def labelled_sample(**options):
    write_map()
    limen.sample("map.tif", "points.gpkg", size=300)
    label_layer("points.gpkg", **options)
    return "points.gpkg"


def random_points(count=400, width=120, name=lambda forest: "forest" if forest else "field"):
    places = np.random.default_rng(0).random((count, 2)) * (100, width)
    points = [shapely.Point(at(*place)) for place in places]
    return write_shapes(Path("own.gpkg"), points, kind=[name(column < 36) for column in places[:, 1]])


def holds(result, hectares=36):
    low, high = result["estimated_area_interval_ha"]
    return low < hectares < high < low + 15


def test_a_labelled_sample_corrects_the_mapped_area():
    result = limen.check("map.tif", labelled_sample())
    assert (result["design"], result["class"], result["labels"]["used"]) == ("stratified", "forest", 300)
    assert result["mapped_area_ha"] == pytest.approx(24, rel=2e-3)
    assert holds(result)
    assert (result["precision"], result["false_alarm_rate"]) == (1, 0)
    assert result["miss_rate"] == pytest.approx(1 / 3, abs=0.1)
    assert "The true area of forest is an estimated" in str(result)


@pytest.mark.parametrize("suffix", [".geojson", ".shp", ".csv", ".xlsx"])
def test_every_format_goes_straight_back_with_the_same_result(suffix):
    expected = limen.check("map.tif", labelled_sample())
    truths, path = pyogrio.raw.read("points.gpkg")[3][1], f"points{suffix}"
    limen.sample("map.tif", path, size=300)
    if suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        for row, truth in enumerate(truths, 2):
            book.active.cell(row, 2, truth)
        book.save(path)
    elif suffix == ".csv":  # as a German spreadsheet saves it, sorted by the label
        columns = read_table(path) | {"truth": truths}
        rows = [[cell[:11].replace(".", ",") for cell in row] for row in zip(*columns.values(), strict=True)]
        with Path(path).open("w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file, delimiter=";").writerows([list(columns), *sorted(rows, key=lambda row: row[1])])
    else:
        meta, _, shapes, fields = pyogrio.raw.read(path)
        fields[1] = truths
        pyogrio.raw.write(path, shapes, fields, meta["fields"], crs=meta["crs"], geometry_type="Point")
    result = limen.check("map.tif", path)
    assert (result["confusion"], result["caveats"]) == (expected["confusion"], [])
    assert result["estimated_area_interval_ha"] == pytest.approx(expected["estimated_area_interval_ha"])


@pytest.mark.parametrize("words", [("0", "1"), ("No", "yes "), ("other", "FOREST")])
def test_the_truth_may_be_said_in_several_ways(words):
    assert holds(limen.check("map.tif", labelled_sample(name=lambda forest: words[int(forest)])))


def test_unlabelled_and_unsure_points_are_counted_and_the_rest_keep_their_strata():
    answers = iter(range(300))
    truth = labelled_sample(name=lambda forest: "?" if next(answers) < 10 else "yes" if forest else "no", most=210)
    result = limen.check("map.tif", truth)
    assert (result["labels"]["used"], result["labels"]["unlabelled"]) == (200, 100)
    assert "100 without a label" in str(result)
    assert "hard ones were skipped" in result["caveats"][0]
    (right, _), (missed, _) = result["confusion"]
    assert result["share"] == pytest.approx(0.2 + 0.8 * missed / (right + missed))


def test_a_misspelt_class_is_not_taken_for_another():
    names = iter(["forrest"] + ["forest"] * 300)
    with pytest.raises(limen.InputError, match="'forrest', which looks like a slip for 'forest'"):
        limen.check("map.tif", labelled_sample(name=lambda forest: next(names) if forest else "nonforest"))


def test_a_sample_keeps_its_weights_when_another_map_is_checked():
    write_map(codes=COLUMNS < 6)
    limen.sample("map.tif", "points.gpkg", size=600, class_="other")
    label_layer("points.gpkg")
    write_map("better.tif", np.indices(SHAPE)[0] < 50)
    result = limen.check("better.tif", "points.gpkg")
    assert "drawn for another result" in result["caveats"][0]
    assert result["estimated_area_ha"] == pytest.approx(limen.check("map.tif", "points.gpkg")["estimated_area_ha"])
    write_map("smaller.tif", np.where(COLUMNS < 90, COLUMNS < 30, 255))
    assert limen.check("smaller.tif", "points.gpkg")["estimated_area_ha"] is None


def test_ones_own_points_get_an_interval_only_if_they_can_be_random():
    write_map()
    assert holds(limen.check("map.tif", random_points(), label="kind"))
    assert limen.check("map.tif", "own.gpkg", label="kind", design="chosen")["estimated_area_ha"] is None
    Path("own.gpkg").unlink()
    huddled = limen.check("map.tif", random_points(width=50), label="kind")
    assert (huddled["design"], huddled["estimated_area_ha"]) == ("chosen", None)
    assert "too unevenly" in huddled["caveats"][0]


def test_polygons_get_counts_and_no_interval():
    write_map()
    truth = write_shapes(Path("drawn.gpkg"), [cells(0, 20, 10, 10), cells(50, 80, 10, 10)], kind=["forest", "field"])
    result = limen.check("map.tif", truth, label="kind", costs="forest as other=4")
    assert (result["confusion"], result["cost"]) == ([[100, 0], [60, 40]], pytest.approx(1.2))
    assert all(value is None for key, value in result.items() if "interval" in key or "estimated" in key)
    assert "interval" not in str(result)
    with pytest.raises(limen.InputError, match="no random sample"):
        limen.check("map.tif", truth, label="kind", design="random")


def test_a_full_raster_of_the_truth_gives_exact_areas():
    write_map()
    truth = write_raster(Path("truth.tif"), np.where(TRUE_FOREST, 5, 1 + COLUMNS % 2).astype("uint8"))
    with pytest.raises(limen.InputError, match="say which one was found with `class_`"):
        limen.check("map.tif", truth)
    result = limen.check("map.tif", truth, class_=5)
    assert (result["design"], result["estimated_area_interval_ha"]) == ("census", None)
    assert result["estimated_area_ha"] == pytest.approx(36, rel=2e-3)


def test_several_classes_are_matched_by_name_and_never_by_a_strangers_numbers():
    write_map(codes=1 + COLUMNS // 40, legend=("", "forest", "field", "town"))
    result = limen.check("map.tif", random_points(), label="kind")
    assert result["classes"] == ["forest", "field", "town"]
    assert (result["by_class"][2]["users_accuracy"], result["by_class"][2]["producers_accuracy"]) == (0, None)
    assert holds(limen.check("map.tif", "own.gpkg", label="kind", class_="forest"))
    with pytest.raises(limen.InputError, match="holds '1', '2', but the result's classes are 'forest'"):
        limen.check("map.tif", write_raster(Path("truth.tif"), (1 + TRUE_FOREST).astype("uint8")))


def test_points_are_distinct_valid_pixels_and_repeat_with_their_seed():
    codes = np.where(COLUMNS < 60, 255, 0)
    codes[7, 70:90] = 1
    write_map(codes=codes, crs=None)
    for name, seed in (("a.csv", 0), ("b.csv", 0), ("c.csv", 1)):
        result = limen.sample("map.tif", name, size=120, seed=seed)
    assert [row["drawn"] for row in result["strata"]] == [100, 20]
    assert Path("a.csv").read_text() == Path("b.csv").read_text() != Path("c.csv").read_text()
    points = read_table("a.csv")
    places = ((at(0, 0)[1] - points["y"].astype(float)) // 10, (points["x"].astype(float) - at(0, 0)[0]) // 10)
    assert len(set(zip(*places, strict=True))) == 120
    assert (codes[*np.array(places, int)] + 1 == points["stratum"].astype(int)).all()


def test_points_follow_ground_area_on_a_map_in_degrees():
    write_map(codes=np.zeros((90, 120)), crs="EPSG:4326", transform=Affine(1, 0, 0, 0, -1, 90))
    limen.sample("map.tif", "points.csv", size=600)
    assert np.mean(read_table("points.csv")["latitude"].astype(float) < 30) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 3}, "each class needs two"),
        ({"precision": 5}, "as 0.1 for 10%"),
        ({"precision": 0.1, "size": 50}, "give only one"),
        ({"class_": "oak"}, "no class 'oak'"),
        ({"output": "points.tif"}, "end the name in .gpkg"),
    ],
)
def test_a_bad_request_for_a_sample_writes_nothing(options, message):
    write_map()
    with pytest.raises(limen.InputError, match=message):
        limen.sample("map.tif", **{"output": "points.gpkg"} | options)
    assert files_here() == ["map.tif"]


def test_the_loop_from_the_shell_and_labels_are_never_overwritten():
    write_map()
    assert "limen check map.tif --truth points.gpkg" in run_limen("sample", "map.tif", "-o", "points.gpkg").stdout
    with pytest.raises(limen.InputError, match="holds no labelled"):
        limen.check("map.tif", "points.gpkg")
    label_layer("points.gpkg")
    with pytest.raises(limen.InputError, match="exists"):
        limen.sample("map.tif", "points.gpkg")
    assert holds(json.loads(run_limen("check", "map.tif", "--truth", "points.gpkg", "--json").stdout))


def test_the_raleigh_interval_holds_the_true_forest_area(shared):
    folder = shared / "scenes" / "raleigh_landsat7"
    bands = sorted(folder.glob("lsat7_2000_*.tif"))
    limen.find(bands, "forest.tif", examples=folder / "landsat96_polygons.shp", label="label", class_="forest")
    assert round(limen.check("forest.tif", folder / "strata.tif", class_=5)["estimated_area_ha"]) == 5214
    result = limen.check("forest.tif", folder / "landsat96_points.shp", label="label")
    low, high = result["estimated_area_interval_ha"]
    assert low < 5214 < high < low + 1000
    assert [result["labels"][key] for key in ("used", "outside", "on_nodata")] == [562, 115, 323]


@pytest.mark.parametrize(
    ("legend", "numbers"),
    [((), (1, 3, 5)), ((), (0, 1, 2)), ((), (1, 3, 2)), ((), (1, 2, 7)), (("", "1", "3", "5"), (1, 2, 3))],
)
def test_truth_that_is_numbered_in_another_way_is_refused(legend, numbers):
    write_map(codes=1 + COLUMNS // 40, legend=legend)
    drawn = [cells(0, left, 10, 40) for left in (3, 43, 83)]
    with pytest.raises(limen.InputError, match=f"in another way.* {numbers[2]} as {(legend or '3')[-1]}[,;]"):
        limen.check("map.tif", write_shapes(Path("truth.gpkg"), drawn, code=numbers), label="code")


def test_numbers_in_a_legend_are_matched_and_a_poor_map_is_still_checked():
    write_map(codes=1 + COLUMNS // 40, legend=("", "1", "3", "5"))
    truth = write_raster(Path("truth.tif"), (1 + COLUMNS // 40 * 2).astype("uint8"))
    assert limen.check("map.tif", truth)["overall_accuracy"] == pytest.approx(1)
    write_map(codes=np.random.default_rng(0).choice([1, 3, 5], SHAPE), legend=())
    assert limen.check("map.tif", truth)["overall_accuracy"] == pytest.approx(1 / 3, abs=0.02)
    write_map(codes=np.where(COLUMNS < 85, 1, 5), legend=())
    assert limen.check("map.tif", truth)["overall_accuracy"] == pytest.approx(75 / 120, abs=0.001)


def test_a_found_class_under_another_number_must_be_named():
    write_map(legend=("other", "3"))
    truth = write_raster(Path("truth.tif"), np.where(TRUE_FOREST, 5, 2 + COLUMNS % 2).astype("uint8"))
    with pytest.raises(limen.InputError, match="goes with its '5'; say which one was found with `class_`"):
        limen.check("map.tif", truth)
    assert limen.check("map.tif", truth, class_=5)["precision"] == 1


@pytest.mark.parametrize("suffix", [".csv", ".geojson", ".gpkg"])
def test_a_sample_of_a_map_from_0_to_360_comes_back_to_its_pixels(suffix):
    write_map(codes=COLUMNS >= 90, crs="EPSG:4326", transform=Affine(3, 0, 0, 0, -1, 50))
    limen.sample("map.tif", f"points{suffix}", size=100)
    if suffix == ".csv":
        assert np.abs(read_table("points.csv")["longitude"].astype(float)).max() < 180
    result = limen.check("map.tif", f"points{suffix}", label="stratum", class_=2)
    assert (result["labels"]["used"], result["overall_accuracy"]) == (100, pytest.approx(1))
