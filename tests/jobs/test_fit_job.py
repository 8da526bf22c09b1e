from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from job_inputs import files_here, lake, read_table, scene_values, table_columns, write_labels, write_scene, write_table
from scene_files import read_raster

import limen

pytestmark = pytest.mark.usefixtures("scratch")


def fit_loans(output=None, **options):
    return limen.fit(write_table(without=["known"]), output, label="outcome", **{"basis": "linear"} | options)


def test_the_cost_follows_from_the_confusion_matrix_and_beats_the_best_constant():
    result = fit_loans(costs="bad as good=10", basis="auto", max_terms=3)
    bad = table_columns()["outcome"] == "bad"
    (_, missed), (refused, _) = result["confusion"]
    assert result["classes"] == ["bad", "good"]
    assert np.sum(result["confusion"], axis=1).tolist() == [bad.sum(), (~bad).sum()]
    assert result["cost"] == pytest.approx((10 * missed + refused) / 1500)
    assert (result["constant_decision"], result["constant_cost"]) == ("bad", pytest.approx(np.mean(~bad)))
    assert result["saving"] == pytest.approx(1 - result["cost"] / result["constant_cost"])
    assert result["saving"] > 0.7
    assert result["formula"] in str(result)
    assert files_here() == ["loans.csv"]


def test_the_file_the_result_and_the_estimator_all_decide_as_fit_did():
    result = fit_loans("decided.csv", model="rule.json")
    for number, model in enumerate(["rule.json", result, result.estimator]):
        again = limen.apply(model, "loans.csv", f"{number}.csv")
        assert Path(f"{number}.csv").read_bytes() == Path("decided.csv").read_bytes()
        assert again["counts"] == result["counts"]
    predicted = limen.load("rule.json").predict(pd.read_csv("loans.csv"))
    np.testing.assert_array_equal(predicted, read_table("decided.csv")["predicted"])


def test_labels_may_come_from_a_second_table():
    history = write_table("history.csv", table_columns(seed=1), without=["known"])
    new = write_table(without=["known", "outcome"])
    limen.fit(new, "decided.csv", examples=history, label="outcome", basis="linear")
    assert np.mean(read_table("decided.csv")["predicted"] == table_columns()["outcome"]) > 0.95


def test_a_spelling_of_missing_values_is_remembered_even_through_load_and_save():
    columns = table_columns()
    columns["income"][::7] = -999
    write_table(columns=columns, without=["known"])
    limen.fit("loans.csv", "decided.csv", label="outcome", missing="-999", basis="linear", model="rule.json")
    limen.save(limen.load("rule.json"), "copy.json")
    limen.apply("copy.json", "loans.csv", "again.csv")
    assert Path("again.csv").read_bytes() == Path("decided.csv").read_bytes()
    assert "-999" in limen.export("copy.json", "sql")


def test_apply_reports_new_categories_and_results_that_had_to_be_renamed():
    result = fit_loans("decided.csv")
    columns = read_table("decided.csv")
    columns["region"][:12] = "west"
    notes = " ".join(limen.apply(result, write_table("new.csv", columns), "again.csv")["notes"])
    assert "12 in region" in notes
    assert "predicted_2" in notes


def test_a_map_keeps_the_numbers_of_its_classes():
    outputs = {"output": "map.tif", "model": "rule.json", "probabilities": "sure.tif"}
    result = limen.fit(write_scene(), examples=write_labels(), basis="linear", **outputs)
    decided, sure = read_raster("map.tif"), read_raster("sure.tif")
    assert np.mean(decided == np.where(lake(), 7, 3)) > 0.9
    assert result["counts"] == [(decided == 3).sum(), (decided == 7).sum()]
    assert np.nanmin(sure) >= 0.5
    limen.apply("rule.json", "scene.tif", "again.tif")
    np.testing.assert_array_equal(read_raster("again.tif"), decided)


def test_mistakes_are_named():
    with pytest.raises(limen.InputError, match="`label`"):
        limen.fit(write_table())
    with pytest.raises(limen.InputError, match="costs is a list; name a file"):
        fit_loans(costs=[[0, 1], [5, 0]])
    with pytest.raises(limen.InputError, match="name it with `output`"):
        limen.fit(write_scene(), examples=write_labels(), scores="scores.tif")
    with pytest.raises(limen.InputError, match="only a model from find gives `p_values`"):
        limen.apply(fit_loans(), "loans.csv", "out.csv", p_values=True)


def test_a_model_that_relies_on_neighbours_is_not_run_on_a_table():
    pixels = write_table(columns={"green": [800, 900], "red": [1400, 1500], "nir": [2300, 2400]})
    arguments = {"examples": write_labels(), "class_": 7, "overwrite": True}
    with pytest.raises(limen.InputError, match="`no_neighbours`"):
        limen.apply(limen.find(write_scene(), "map.tif", **arguments), pixels, "out.csv")
    limen.apply(limen.find("scene.tif", "map.tif", no_neighbours=True, **arguments), pixels, "out.csv")
    assert read_table("out.csv")["predicted"].tolist() == ["1", "0"]


def test_export_returns_and_writes_the_same_rule():
    result = fit_loans(model="rule.json")
    text = limen.export("rule.json", "sql", "rule.sql")
    assert "income" in text
    assert Path("rule.sql").read_bytes().decode().strip() == text.strip() == limen.export(result, "sql").strip()
    with pytest.raises(limen.InputError, match="is also an input"):
        limen.export("rule.json", "sql", "rule.json", overwrite=True)


def test_a_spreadsheet_formula_finds_its_columns_in_the_users_table():
    result = fit_loans()
    assert "A2" in limen.export(result, "excel")
    assert "A2" not in limen.export(result, "excel", like="loans.csv")  # which holds the identifier


def test_a_column_that_restates_the_label_is_named():
    columns = table_columns(200)
    table = write_table(columns=columns | {"code": (columns["outcome"] == "bad") * 7}, without=["known"])
    [note] = limen.fit(table, label="outcome", basis="linear")["notes"]
    assert note.startswith("'code' has one value for each class")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_dates_that_a_spreadsheet_shows_as_numbers_decide_as_the_dates_do(suffix):
    serials = np.random.default_rng(0).integers(45_000, 45_600, 200)
    dates = pd.to_datetime(serials, unit="D", origin="1899-12-30")
    clean = pd.DataFrame({"opened": dates.strftime("%Y-%m-%d"), "late": np.where(serials > 45_300, "yes", "no")})
    clean.to_csv("clean.csv", index=False)
    model = limen.fit("clean.csv", "decided.csv", label="late", basis="linear")
    mixed = np.where(serials % 2, serials.astype(str), clean["opened"])
    for number, opened in enumerate([serials, dates.strftime("%Y%m%d").astype(int), mixed]):
        table, path = clean.assign(opened=opened), f"saved.{suffix}"
        table.to_csv(path, index=False) if suffix == "csv" else table.to_excel(path, index=False)
        limen.apply(model, path, f"{number}.csv")
        np.testing.assert_array_equal(read_table(f"{number}.csv")["score"], read_table("decided.csv")["score"])
    assert limen.fit(path, label="late", basis="linear")["formula"] == model["formula"]


def test_headings_over_groups_of_columns_are_passed_over():
    clean = write_table(without=["known"])
    Path("grouped.csv").write_text("Client,Money,,Other,\n" + clean.read_text())
    assert limen.fit("grouped.csv", label="outcome", basis="linear")["formula"] == fit_loans()["formula"]


def test_a_map_is_smoothed_while_the_rule_stays_of_single_pixels():
    given = {"data": write_scene(), "examples": write_labels(), "basis": "linear"}
    plain = limen.fit(**given, output="plain.tif", regions="plain.gpkg", no_neighbours=True)
    result = limen.fit(**given, output="map.tif", regions="map.gpkg", model="lake.json", report="page.html")
    assert (plain["neighbours"], result["neighbours"]) == (False, True)
    assert result["regions"] < plain["regions"] / 10
    smooth, speckled = read_raster("map.tif"), read_raster("plain.tif")
    valid = smooth != 255
    assert np.mean(((smooth == 7) == lake())[valid]) > np.mean(((speckled == 7) == lake())[valid])
    limen.apply("lake.json", "scene.tif", "again.tif")
    np.testing.assert_array_equal(read_raster("again.tif"), smooth)
    np.testing.assert_array_equal(limen.load("lake.json").predict(scene_values()[:, valid].T), speckled[valid])
    assert limen.export("lake.json", "sql") == limen.export(plain, "sql")
    assert "no accuracy of the map" in " ".join(result.text.split())
    assert ", within the polygons.</h1>" in Path("page.html").read_text(encoding="utf-8")


def test_no_neighbours_is_refused_where_it_has_no_effect():
    with pytest.raises(limen.InputError, match="`no_neighbours` does not apply to a table"):
        limen.fit(write_table(), "out.csv", label="outcome", no_neighbours=True)
    with pytest.raises(limen.InputError, match="no effect without `output` or `model`"):
        limen.fit(write_scene(), examples=write_labels(), no_neighbours=True)
