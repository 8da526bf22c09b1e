import json
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rioxarray
from job_inputs import files_here, lake, read_table, table_columns, write_labels, write_scene, write_table
from scene_files import cells, read_raster, write_raster, write_shapes

import limen
from limen.data.scenes.grid import Tiling
from limen.data.scenes.scene import Scene
from limen.data.workers import Threads

pytestmark = pytest.mark.usefixtures("scratch")


def find_lake(output="map.tif", **options):
    return limen.find(write_scene(), output, examples=write_labels(), class_=7, **options)


def find_bad(output="found.csv", **options):
    return limen.find(write_table(without=["outcome"]), output, label="known", **options)


def test_the_map_shows_the_lake_and_the_summary_counts_the_map():
    result = find_lake()
    found = read_raster("map.tif")
    assert (found[30:36, 10:40] == 255).all()
    assert np.mean((found == lake())[found != 255]) > 0.95
    assert (result["found"], result["decided"], result["nodata"]) == ((found == 1).sum(), found.size - 180, 180)
    assert result["mapped_area_ha"] == pytest.approx(result["found"] / 100, rel=0.002)
    assert result["examples"]["used"] == 150
    assert json.loads(json.dumps(dict(result), allow_nan=False)) == result.summary


def test_scores_probabilities_and_regions_agree_with_the_map():
    result = find_lake(scores="scores.tif", probabilities="chances.tif", regions="lakes.gpkg", model="lake.json")
    found, scores, chances = map(read_raster, ("map.tif", "scores.tif", "chances.tif"))
    np.testing.assert_array_equal(scores >= np.float32(result["threshold"]), found == 1)
    np.testing.assert_array_equal(np.isnan(chances), found == 255)
    assert chances[found == 1].min() >= chances[found == 0].max()
    assert pyogrio.read_info("lakes.gpkg")["features"] == result["regions"] >= 1


def test_a_minimum_mapping_unit_changes_the_reported_area_too():
    speckled = find_lake("speckled.tif", no_neighbours=True, regions="speckled.gpkg")
    result = find_lake(no_neighbours=True, min_pixels=30, regions="clean.gpkg")
    assert speckled["regions"] > result["regions"] == 1
    assert result["found"] == (read_raster("map.tif") == 1).sum() != speckled["found"]


@pytest.mark.parametrize(
    ("piece", "grain", "threads"),
    [((16, 16), 0, 1), ((16, 16), 1, 3), ((1, 112), 0, 2), ((1, 112), 1, 2), ((32, 2), 0, 4)],
)
def test_apply_reproduces_find_whatever_the_blocks_and_threads(monkeypatch, piece, grain, threads):
    result = find_lake(scores="scores.tif", model="lake.json")
    assert result.saved.model.radius > 0
    monkeypatch.setattr(Scene, "tiling", property(lambda scene: Tiling(*scene.grid[:2], *piece)))
    monkeypatch.setattr(Threads, "grain", grain)
    monkeypatch.setenv("LIMEN_THREADS", str(threads))
    again = limen.apply("lake.json", "scene.tif", "again.tif", scores="scores_again.tif")
    np.testing.assert_array_equal(read_raster("scores_again.tif"), read_raster("scores.tif"))
    np.testing.assert_array_equal(read_raster("again.tif"), read_raster("map.tif"))
    for key in ("found", "share", "share_interval", "miss_rate", "miss_rate_range"):
        assert again[key] == (result[key] and pytest.approx(result[key], rel=1e-12))


@pytest.mark.parametrize("find", [find_lake, find_bad])
def test_learning_does_not_depend_on_the_number_of_threads(monkeypatch, find):
    summaries = []
    for threads in "13":
        monkeypatch.setenv("LIMEN_THREADS", threads)
        summaries.append((find(model="model.json", overwrite=True).summary, Path("model.json").read_bytes()))
    assert summaries[0] == summaries[1]


def test_an_xarray_scene_gives_the_map_of_its_file():
    find_lake()
    with rioxarray.open_rasterio("scene.tif", chunks={"y": 32, "x": 48}) as array:
        limen.find(array, "lazy.tif", examples="labels.tif", class_=7)
    np.testing.assert_array_equal(read_raster("lazy.tif"), read_raster("map.tif"))


def test_a_table_keeps_its_cells_and_gains_the_decisions():
    result = find_bad(p_values=True, model="bad.json")
    before, after, truth = read_table("loans.csv"), read_table("found.csv"), table_columns()["outcome"] == "bad"
    assert list(after) == [*before, "predicted", "score", "probability", "p_value"]
    assert all((after[name] == before[name]).all() for name in before)
    found, known = after["predicted"] == "1", before["known"] == "bad"
    assert np.mean(found == truth) > 0.93
    assert np.median(after["p_value"][~truth].astype(float)) < 0.05 < np.median(after["p_value"][truth].astype(float))
    assert (result["found"], result["unlabelled"]) == (found.sum(), (~known).sum())
    assert (result["examples"]["used"], result["examples"]["found"]) == (known.sum(), (known & found).sum())
    assert result["share"] == pytest.approx(truth[~known].mean(), abs=0.05)
    assert (result["features"], set(result["left_out"])) == (["income", "debt", "region"], {"id", "known"})

    limen.apply("bad.json", "loans.csv", "again.csv", p_values=True)
    assert Path("again.csv").read_bytes() == Path("found.csv").read_bytes()


def test_examples_may_be_a_second_table():
    others = table_columns(seed=1)
    write_table("bad.csv", {name: others[name][others["outcome"] == "bad"] for name in ("debt", "region", "income")})
    result = limen.find(write_table(without=["known", "outcome"]), "found.csv", examples="bad.csv")
    assert np.mean((read_table("found.csv")["predicted"] == "1") == (table_columns()["outcome"] == "bad")) > 0.93
    assert result["unlabelled"] == 1500


@pytest.mark.parametrize("top", [None, 1, 40])
def test_a_tables_counts_add_up_with_counter_examples_and_a_budget(top):
    columns = table_columns()
    known = columns["known"] = np.where((np.arange(1500) < 100) & (columns["known"] == ""), "good", columns["known"])
    result = limen.find(
        write_table(columns=columns, without=["outcome"]), "found.csv", label="known", not_="good", top=top
    )
    found = read_table("found.csv")["predicted"] == "1"
    assert not found[known == "good"].any()
    assert result["examples"]["counter_examples"] == (known == "good").sum()
    assert (result["found"], result["examples"]["found"]) == (found.sum(), found[known == "bad"].sum())
    assert f"in {top or found[known == ''].sum():,} of {(known == '').sum():,} unlabelled rows" in result.text
    assert top in (None, found[known == ""].sum())


@pytest.mark.parametrize(("top", "count"), [(25, 24), (2, 0), (5000, 900)])
def test_a_budget_is_not_passed_for_ties_or_lack_of_rows(top, count):
    columns = {name: table_columns(300)[name] for name in ("income", "debt")}
    write_table("bad.csv", {name: values[columns["income"] < 35] for name, values in columns.items()})
    thrice = write_table(columns={name: np.tile(values, 3) for name, values in columns.items()})
    result = limen.find(thrice, "found.csv", examples="bad.csv", top=top, statistic="gaussian")
    assert result["found"] == (read_table("found.csv")["predicted"] == "1").sum() == count
    assert "Fewer than `top`" in result["notes"][-1]


@pytest.mark.parametrize("options", [{}, {"statistic": "gaussian"}])
def test_a_budget_takes_the_best_pixels_and_apply_keeps_it(options):
    result = find_lake(top=500, scores="scores.tif", **options)
    found, scores = read_raster("map.tif"), read_raster("scores.tif")
    assert (found == 1).sum() == 500
    assert scores[found == 1].min() > scores[found == 0].max()
    assert limen.apply(result, "scene.tif", "again.tif")["found"] == 500


def test_counter_examples_take_no_place_in_a_budget():
    labels = read_raster(write_labels())
    labels[57:60, 56:59] = 3
    examples = write_raster(Path("both.tif"), labels, nodata=0)
    result = limen.find(write_scene(), "map.tif", examples=examples, class_=7, top=3000)
    assert (result["found"], result["corrected"] >= 9) == (3000, True)


def test_a_polygon_on_the_wrong_cover_is_named_and_left_out():
    shapes = [cells(38 + 12 * (step // 3), 44 + 12 * (step % 3), 5, 5) for step in range(6)] + [cells(4, 5, 5, 5)]
    result = limen.find(write_scene(), "map.tif", examples=write_shapes("lakes.gpkg", shapes))
    assert result["doubted"] == ["feature 7"]
    assert "same class: feature 7." in " ".join(result.text.split())
    assert not read_raster("map.tif")[4:9, 5:10].any()


def test_progress_runs_to_the_end_of_each_pass():
    steps = {}
    find_bad(progress=steps.__setitem__)
    assert steps == {"Sampling": pytest.approx(1), "Learning": None, "Deciding": pytest.approx(1)}


def test_a_further_writer_sees_the_outputs_and_takes_them_with_it_when_it_fails():
    def write(result, path):
        assert (read_raster(result.staged["output"]) == 1).sum() == result["found"]
        raise OSError("no room for the report")

    with pytest.raises(OSError, match="no room"):
        find_lake(model="lake.json", writers={"report.html": write})
    assert files_here() == ["labels.tif", "scene.tif"]


@pytest.mark.parametrize(
    ("find", "options", "message"),
    [
        (find_lake, {"output": "map.csv"}, "map.csv will be a GeoTIFF; end its name with .tif"),
        (find_lake, {"output": "labels.tif", "overwrite": True}, "labels.tif is also an input"),
        (find_lake, {"scores": "map.tif"}, "named for two outputs"),
        (find_lake, {"p_values": True}, "`p_values` does not apply to a scene"),
        (find_lake, {"header_line": 0}, "`header_line` does not apply to a scene"),
        (find_bad, {"scores": "scores.tif"}, "`scores` does not apply to a table"),
        (find_bad, {"nodata": 0}, "`nodata` does not apply to a table"),
        (find_bad, {"model": "loans.csv", "overwrite": True}, "loans.csv is also an input"),
        (find_bad, {"examples": "polygons.shp"}, "polygons.shp is no table"),
        (find_lake, {"top": 5, "min_pixels": 4}, "could find more than `top`"),
        (find_lake, {"not_": 3, "no_counter_examples": True}, "leave one of them out"),
        (find_bad, {"top": 5, "acceptance": 0.9}, "`top` fixes the threshold"),
        (find_bad, {"no_neighbours": True}, "`no_neighbours` does not apply to a table"),
        (find_bad, {"share": 2}, "share is 2"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(find, options, message):
    with pytest.raises(limen.InputError, match=message):
        find(**options)
    assert set(files_here()) <= {"labels.tif", "scene.tif", "loans.csv"}


def test_data_of_the_wrong_kind_is_explained():
    with pytest.raises(limen.InputError, match="a scene needs `examples`"):
        limen.find(write_scene(), "map.tif")
    with pytest.raises(limen.InputError, match=r"loans.csv is a table and scene.tif is not"):
        limen.find(["scene.tif", write_table()], "map.tif")
    with pytest.raises(limen.InputError, match=r"ndarray.*SignificanceClassifier"):
        limen.find(np.zeros((5, 2)), "map.tif")
    with pytest.raises(TypeError, match="unexpected keyword argument 'lable'"):
        limen.find("loans.csv", "found.csv", lable="known")


def test_the_label_raster_is_not_learned_from_as_a_band():
    with pytest.raises(limen.InputError, match=r"labels\.tif is also among the bands"):
        limen.find([write_scene(), write_labels()], "map.tif", examples="labels.tif", class_=7)


def test_a_folder_of_rasters_is_answered_with_the_pattern_to_give():
    Path("bands").mkdir()
    write_scene("bands/B1.TIF")
    with pytest.raises(limen.InputError, match=r"name its files, as in bands/\*\.TIF"):
        limen.find("bands", "map.tif", examples=write_labels(), class_=7)


def test_a_list_of_identifiers_is_not_taken_for_example_rows():
    known = write_table("known.csv", {"id": ["00003", "00007"]})
    with pytest.raises(limen.InputError, match=r"lacks the columns 'income'.*Give whole rows"):
        limen.find(write_table(), "found.csv", examples=known)
