from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
from job_inputs import cover_labels, land_cover, write_cover
from scene_files import cells, read_raster, write_raster, write_shapes

import limen
from limen.core.sample import Quota
from limen.data.scenes.maps.class_map import open_map

pytestmark = pytest.mark.usefixtures("scratch")

READERS = {"csv": pd.read_csv, "parquet": pd.read_parquet, "xlsx": partial(pd.read_excel, engine="openpyxl")}
NAMES = {3: "crop", 7: "water", 20: "forest", 40: "town"}


def find_cover(labels=None, **options):
    examples = write_raster(Path("labels.tif"), cover_labels() if labels is None else labels, nodata=0)
    return limen.find(write_cover(), "map.tif", examples=examples, **options)


def plants(names, rows=400, marked=0.25):
    """Each class lies along an axis of its own, and the first rows are labelled. Also gives each row's class."""
    kinds = np.arange(rows) % len(names)
    values = np.random.default_rng(0).normal(size=(rows, 4)) + 8 * np.eye(4)[kinds]
    frame = pd.DataFrame(values.round(3), columns=list("abcd"))
    truth = pd.Series(np.array(names, object)[kinds]).convert_dtypes()
    return frame.assign(kind=truth.where(np.arange(rows) < marked * rows)), truth


@pytest.mark.parametrize(("sought", "codes"), [(None, [3, 7, 20, 40]), ([20, 7], [0, 20, 7])])
def test_a_map_keeps_the_codes_and_all_outputs_agree_with_it(sought, codes):
    outputs = {"probabilities": "chances.tif", "regions": "regions.gpkg", "model": "cover.json", "report": "page.html"}
    result, found = find_cover(class_=sought, **outputs), read_raster("map.tif")
    valid = found != 255
    assert np.mean((found == land_cover() * np.isin(land_cover(), codes))[valid]) > 0.97
    assert (result["codes"], result["counts"]) == (codes, [(found == code).sum() for code in codes])
    assert result["areas_ha"] == pytest.approx(np.array(result["counts"]) / 100, rel=0.002)
    with rasterio.open("chances.tif") as file:
        chances, names = file.read(), file.descriptions
    assert list(names) == [str(code or "other") for code in codes]
    np.testing.assert_allclose(chances.sum(axis=0)[valid], 1, atol=1e-4)
    np.testing.assert_array_equal(np.array(codes)[chances.argmax(axis=0)][valid], found[valid])
    assert np.isnan(chances[:, ~valid]).all()
    assert pyogrio.read_info("regions.gpkg")["features"] == result["regions"] >= np.count_nonzero(codes)
    page = Path("page.html").read_text(encoding="utf-8")
    assert ("among 2 classes and the rest." if sought else "among 4 classes.") in page
    assert all(f">{count:,}<" in page for count in result["counts"])

    limen.apply("cover.json", "cover.tif", "again.tif")
    np.testing.assert_array_equal(read_raster("again.tif"), found)
    truth = write_raster(Path("truth.tif"), land_cover())
    assert limen.check("map.tif", truth=truth)["overall_accuracy"] > 0.97
    drawn = limen.sample("map.tif", "points.gpkg", size=40)
    assert {str(stratum["class"]) for stratum in drawn["strata"]} == set(names)


def test_named_classes_are_numbered_as_asked_and_small_patches_are_merged():
    shapes = [cells(row, 12 + 28 * strip, 5, 5) for strip in range(4) for row in range(0, 80, 18)]
    write_shapes("fields.gpkg", shapes, kind=np.repeat(list(NAMES.values()), 5).tolist())
    options = {"examples": "fields.gpkg", "label": "kind", "class_": ["water", "crop"], "no_neighbours": True}
    speckled = limen.find(write_cover(noise=70), "speckled.tif", regions="speckled.gpkg", **options)
    result, found = (
        limen.find("cover.tif", "map.tif", regions="a.gpkg", min_pixels=60, **options),
        read_raster("map.tif"),
    )
    assert open_map("map.tif").classes == {0: "other", 1: "water", 2: "crop"}
    assert speckled["regions"] > result["regions"] == 2
    assert result["counts"] == np.bincount(found.ravel())[:3].tolist()
    assert np.mean(found == (land_cover() == 7) + 2 * (land_cover() == 3)) > 0.95


@pytest.mark.parametrize("sought", [7, [7, 20]])
def test_counter_examples_are_corrected_in_their_own_scene_alone(sought):
    labels, pond = cover_labels(), np.s_[45:48, 33:36]
    labels[pond] = 3
    result = find_cover(labels, class_=sought, model="cover.json", probabilities="chances.tif")
    assert not read_raster("map.tif")[pond].any()
    assert (read_raster("chances.tif")[pond] == (sought != 7)).all()  # of several, the first band is the rest's
    assert result["corrected"] == 9
    assert "correct 9 pixels" in " ".join(limen.apply("cover.json", "cover.tif", "again.tif").text.split())
    np.testing.assert_array_equal(read_raster("again.tif"), read_raster("map.tif"))
    assert limen.apply("cover.json", write_cover("later.tif", seed=1), "later_map.tif")["corrected"] == 0
    assert read_raster("later_map.tif")[pond].all()


@pytest.mark.parametrize(
    ("options", "count"),
    [({}, 375), ({"not_": 40}, 125), ({"not_": [3, 40]}, 250), ({"no_counter_examples": True}, None)],
)
def test_a_scenes_other_classes_are_counter_examples_unless_told_otherwise(options, count):
    assert find_cover(class_=7, **options)["examples"].get("counter_examples") == count


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("names", [[2, 5, 11], [0, 1, 2], ["=1+1", "a, b", "other"]], ids=str)
def test_every_row_takes_a_class_as_it_was_typed(names, suffix):
    frame, truth = plants(names)
    frame.to_parquet("plants.parquet")
    result = limen.find("plants.parquet", f"out.{suffix}", label="kind")
    out, columns = READERS[suffix](f"out.{suffix}"), [f"probability_{name}" for name in names]
    assert list(out) == [*frame, "predicted", "score", "probability", *columns]
    assert out["predicted"].tolist() == truth.tolist()
    assert (result["classes"], result["counts"]) == (names, [134, 133, 133])
    np.testing.assert_allclose(out[columns].sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(out[columns].max(axis=1), out["probability"])


def test_nought_is_no_class_where_it_fills_the_column():
    frame, truth = plants([1, 2])
    frame.fillna(0).to_csv("plants.csv", index=False)
    result = limen.find("plants.csv", "out.csv", label="kind")
    assert pd.read_csv("out.csv")["predicted"].tolist() == truth.tolist()
    assert "Rows with '0' in 'kind' were read as unlabelled" in result["notes"][0]


def test_true_marks_one_class_unless_false_is_named_too():
    frame, truth = plants([False, True])
    frame.to_parquet("plants.parquet")
    assert limen.find("plants.parquet", "one.parquet", label="kind")["examples"]["used"] == 50
    limen.find("plants.parquet", "both.parquet", label="kind", class_=[True, False])
    assert np.mean(pd.read_parquet("both.parquet")["predicted"] == truth.astype(str)) > 0.9


@pytest.mark.parametrize(("second", "rest"), [("elm", "other"), ("Other", "none of these")])
def test_rows_of_no_sought_class_are_the_rest_and_the_table_can_be_checked(second, rest):
    frame, truth = plants(["oak", second, "ash", "fir"])
    frame.assign(truth=truth, probability_oak=0).to_csv("plants.csv", index=False)
    result = limen.find("plants.csv", "out.csv", label="kind", class_=["oak", second], not_="ash", ignore="truth")
    out = pd.read_csv("out.csv")
    assert list(out)[-3:] == [f"probability_{name}_2" for name in (rest, "oak", second)]
    assert (out["probability_oak"] == 0).all()
    right = np.mean(out["predicted_2"] == truth.where(truth.isin(["oak", second]), rest))
    assert right > 0.95
    assert limen.check("out.csv", label="truth", column="predicted_2")["overall_accuracy"] == pytest.approx(right)
    drawn = limen.sample("out.csv", "rows.csv", size=30, column="predicted_2")
    assert {stratum["class"] for stratum in drawn["strata"]} == set(result["classes"])


@pytest.mark.parametrize("sought", ["oak", ["oak", "elm"]])
def test_counter_examples_of_a_second_table_are_not_found_in_the_data(sought):
    frame, truth = plants(["oak", "elm", "ash"], rows=600)
    examples, alike = frame[:150].copy(), [0, 3, 6]
    examples.loc[alike, "kind"] = "ash"
    examples.to_csv("examples.csv", index=False)
    frame.drop(columns="kind").to_csv("plants.csv", index=False)
    result = limen.find("plants.csv", "out.csv", examples="examples.csv", label="kind", class_=sought, not_="ash")
    oak = pd.read_csv("out.csv")["predicted"].isin([1, "oak"])
    assert not oak[alike].any()
    assert np.mean(oak == (truth == "oak")) > 0.93
    limen.apply(result, "plants.csv", "again.csv")
    assert pd.read_csv("again.csv")["predicted"].equals(pd.read_csv("out.csv")["predicted"])


def test_counter_examples_beyond_the_sample_are_not_found_either(monkeypatch):
    monkeypatch.setattr("limen.jobs.find.QUOTA", Quota(labelled=40, unlabelled=1000))
    frame, _ = plants(["oak", "ash"], rows=600, marked=1)
    frame.loc[:39, "kind"] = "ash"
    frame[:400].to_csv("examples.csv", index=False)
    frame.drop(columns="kind").to_csv("plants.csv", index=False)
    limen.find("plants.csv", "out.csv", examples="examples.csv", label="kind", class_="oak", not_="ash")
    found = pd.read_csv("out.csv")["predicted"]
    assert (found[:40].sum(), found[400:].sum() > 80) == (0, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 5}, "`top` is for finding one class"),
        ({"criterion": "total"}, "`criterion` is for finding one class"),
        ({"class_": ["oak", "other"], "share": 0.1}, "`share` is for finding one class"),
        ({"p_values": True}, "`p_values` are for one class"),
        ({"selection": "drawn"}, "`selection` has no effect"),
        ({"no_counter_examples": True}, "leave out `no_counter_examples`"),
        ({"class_": "oak", "not_": "OAK"}, "'oak' is in both `class_` and `not_`"),
        ({"class_": "oak", "not_": "yew"}, "no class 'yew'; it holds 'none of these', 'oak', 'other'$"),
        ({"class_": ["other", "none of these"]}, "rename that class"),
    ],
)
def test_what_could_not_work_is_refused(options, message):
    plants(["oak", "other", "none of these"])[0].to_csv("plants.csv", index=False)
    with pytest.raises(limen.InputError, match=message):
        limen.find("plants.csv", "out.csv", label="kind", **options)
    assert not Path("out.csv").exists()


def test_a_model_of_several_classes_is_no_estimator_and_no_formula():
    plants(["oak", "elm"])[0].to_csv("plants.csv", index=False)
    limen.find("plants.csv", "out.csv", label="kind", model="plants.json")
    with pytest.raises(limen.InputError, match="no estimator"):
        limen.load("plants.json")
    with pytest.raises(limen.InputError, match="no formula"):
        limen.export("plants.json", "sql")
