"""Files of questions, as people fill them in and hand them back."""

import sqlite3
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
from job_inputs import lake, run_limen, scene_values, table_columns, write_labels, write_scene, write_table
from scene_files import NORTH, UTM, WEST, cells, read_raster, shifted, write_raster

import limen
from limen.data.questions.ticket import read_ticket

pytestmark = pytest.mark.usefixtures("scratch")
LAKE = {"examples": "labels.tif", "class_": 7}


def truths(points):
    return lake()[((NORTH - points.geometry.y) // 10).astype(int), ((points.geometry.x - WEST) // 10).astype(int)]


@pytest.fixture
def points():
    """Twenty questions, answered but not saved."""
    write_labels()
    limen.ask(write_scene(), "first.gpkg", **LAKE)
    points = gpd.read_file("first.gpkg")
    return points.assign(answer=np.where(truths(points), "yes", "no"))


def figures(*answers, data="scene.tif", **options):
    result = limen.find(data, answers=list(answers), **LAKE | options)
    return result["found"], result["share"], result["share_interval"]


def test_files_give_what_the_study_gives(points):
    points.to_file("first.gpkg")
    second = run_limen(
        "ask", "scene.tif", "--examples", "labels.tif", "--class", 7, "--answers", "first.gpkg", "-o", "second.gpkg"
    )
    assert "Estimated area" in second.stdout and "--answers second.gpkg" in " ".join(second.stdout.split())
    more = gpd.read_file("second.gpkg")
    more.assign(answer=truths(more) * 1).to_file("second.gpkg")
    study = limen.Study("scene.tif", **LAKE)
    for _ in range(2):
        study.answer({each.id: bool(lake()[each.row, each.column]) for each in study.ask(20)})
    result = study.write()
    assert figures("second.gpkg", "first.gpkg") == (result["found"], result["share"], result["share_interval"])


def test_the_file_offers_the_choices_and_no_guess(points):
    assert list(points) == ["question", "answer", "question_key", "geometry"]
    with closing(sqlite3.connect("first.gpkg")) as database:
        offered = database.execute("SELECT value FROM gpkg_data_column_constraints").fetchall()
    assert sorted(offered) == [("cannot tell",), ("no",), ("yes",)]


def test_order_spelling_format_and_repeats_change_nothing(points):
    clean, is_lake = figures(points), truths(points)
    typed = np.where(is_lake, np.resize(["Yes", " y", "1", "TRUE", "7"], 20), np.resize(["No.", "N", "0", "3"], 20))
    points.assign(answer=typed).sort_values("question_key").to_crs(4326).to_file("typed.geojson")
    degrees = points.to_crs(4326).geometry
    flat = pd.DataFrame(
        {"Answer": is_lake, "QUESTION KEY": points["question_key"].str.upper(), "question": points["question"]}
    )
    flat.assign(lon=degrees.x, lat=degrees.y).to_csv("flat.csv", sep=";", decimal=",", index=False)
    assert figures("flat.csv") == figures("typed.geojson") == figures(points[10:], points[:12], "first.gpkg") == clean


def test_a_half_filled_file_counts_what_it_has_and_notes_skipping(points):
    in_order, skipping = (
        limen.find("scene.tif", answers=points.assign(answer=points["answer"].where(kept)), **LAKE)
        for kept in (points.index < 12, points.index >= 8)
    )
    assert [in_order["answers"][key] for key in ("answered", "unanswered")] == [12, 8]
    assert "skipped" not in in_order.text and "8 questions skipped" in skipping.text
    assert "8 questions skipped or deleted" in limen.find("scene.tif", answers=points[8:], **LAKE).text


def test_cannot_tell_widens_the_interval(points):
    unsure = points.assign(answer=points["answer"].where(points.index >= 5, "Can't tell"))
    assert np.ptp(figures(unsure)[2]) > np.ptp(figures(points)[2])


def test_points_added_by_hand_teach_and_stay_out_of_the_estimate(points):
    added = gpd.GeoDataFrame({"answer": ["no"]}, geometry=[cells(66, 55, 1, 1).centroid], crs=points.crs)
    result = limen.find("scene.tif", answers=pd.concat([points, added], ignore_index=True), **LAKE)
    assert result.map[66, 55] == 0 and result["share"] == pytest.approx(figures(points)[1])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda own: own.set_geometry(own.translate(30).where(own.index.isin([2, 6]), own.geometry)),
            "questions 3 and 7 moved",
        ),
        (
            lambda own: own.assign(question_key=own["question_key"].str[:-3]),
            "question 1: its question_key has been changed",
        ),
        (lambda own: own.assign(answer="maybe"), "question 1: 'maybe' is no answer; give one of 'yes', 'no'"),
        (lambda own: own.drop(columns="answer"), "no field 'answer'"),
        (
            lambda own: pd.concat([own[:1].assign(answer="y"), own[:1].assign(answer="n")]),
            "question 1 of .* against question 1",
        ),
    ],
)
def test_a_spoilt_file_is_named(points, spoil, message):
    with pytest.raises(limen.InputError, match=message):
        figures(spoil(points))


def test_answers_from_another_scene_date_or_class_are_refused(points):
    for data, options, message in (
        (write_scene("moved.tif", transform=shifted(0, 1)), {}, "came from another scene"),
        (write_scene("later.tif", scene_values(1)), {}, "had other values"),
        ("scene.tif", {"class_": 3}, "about another class"),
    ):
        with pytest.raises(limen.InputError, match=message):
            figures(points, data=data, **options)


def test_answers_outlast_other_bands_and_seeds_but_not_another_area(points):
    share = figures(points)[1]
    assert figures(points, bands=[1, 3])[1] == pytest.approx(share) == figures(points, seed=5)[1]
    half = write_raster("half.tif", (np.indices(lake().shape)[0] < 60).astype("uint8"))
    result = limen.find("scene.tif", answers=points, area=half, **LAKE)
    assert result["share"] is None and "stay out of the estimates" in " ".join(result.text.split())


def test_no_answer_is_overwritten(points):
    limen.ask("scene.tif", "first.gpkg", overwrite=True, **LAKE)
    points.to_file("first.gpkg")
    before = Path("first.gpkg").read_bytes()
    for options in ({}, {"answers": "first.gpkg"}):
        with pytest.raises(limen.InputError, match=r"first\.gpkg"):
            limen.ask("scene.tif", "first.gpkg", overwrite=True, **LAKE, **options)
    with pytest.raises(limen.InputError, match="holds answers that this study lacks"):
        limen.Study("scene.tif", **LAKE).save_answers("first.gpkg")
    assert Path("first.gpkg").read_bytes() == before


def test_a_saved_study_resumes_where_it_was():
    study = limen.Study(write_scene())
    study.add_examples([cells(45, 50, 6, 6), cells(60, 60, 1, 1).centroid], "=lake")
    study.add_counter_examples((5, 5))
    questions = study.ask(15)
    study.answer({each.id: bool(lake()[each.row, each.column]) for each in questions[:12]} | {questions[12].id: None})
    for _ in range(2):
        study.save_answers("study.gpkg")
    resumed = limen.Study("scene.tif", answers="study.gpkg")
    assert resumed.unanswered == questions[13:] and resumed.ask(3) == study.ask(3)
    assert resumed.write()["class"] == "=lake" and (resumed.write().map == study.write().map).all()


@pytest.mark.parametrize("name", ["rows.xlsx", "rows.csv"])
def test_rows_go_to_a_spreadsheet_and_back(name):
    columns = table_columns() | {"answer": ["=1+1"] * 1500}
    bad, data = columns["outcome"] == "bad", write_table(columns=columns, without=["outcome"])
    assert limen.ask(data, name, label="known", n=40)["field"] == "answer_2"
    if name.endswith("xlsx"):
        sheet = openpyxl.load_workbook(name).worksheets[0]
        assert sheet["F2"].data_type == "s" and sheet.data_validations.dataValidation[0].type == "list"
    rows = pd.read_excel(name, engine="openpyxl") if name.endswith("xlsx") else pd.read_csv(name)
    assert name.endswith("xlsx") or not rows["answer"].str.startswith("=").any()
    rows = rows.assign(answer_2=np.where(bad[rows["sample_row_2"] - 1], "Y", "N")).sort_values("income")
    rows.to_excel(name, index=False) if name.endswith("xlsx") else rows.to_csv(name, index=False)
    low, high = limen.find(data, label="known", answers=name)["share_interval"]
    assert low < bad[columns["known"] == ""].mean() < high
    with pytest.raises(limen.InputError, match="when rows are sorted"):
        limen.find(pd.read_csv(data).sort_values("debt"), label="known", answers=name)


def test_answers_from_an_area_of_the_same_size_elsewhere_stay_out_of_the_estimate():
    rows = np.indices(lake().shape)[0]
    north, south = (write_raster(f"{top}.tif", (abs(rows - top - 20) < 20).astype("uint8")) for top in (36, 52))
    study = limen.Study(write_scene(), area=north)
    study.add_examples((60, 60))
    study.answer({each.id: bool(lake()[each.row, each.column]) for each in study.ask(30)})
    study.save_answers("north.gpkg")
    assert [limen.find("scene.tif", answers="north.gpkg", area=area)["share"] is None for area in (north, south)] == [
        0,
        1,
    ]


def test_answers_about_a_nameless_class_are_never_given_to_one_of_several():
    write_labels()
    limen.ask(
        write_scene(), "nameless.gpkg", examples=gpd.GeoSeries([cells(45, 50, 8, 8)], crs=32633).to_frame("geometry")
    )
    points = gpd.read_file("nameless.gpkg")
    points = points.assign(answer=truths(points))
    assert figures(points)[1] is not None
    with pytest.raises(limen.InputError, match="a class without a name"):
        figures(points, class_=None)


@pytest.mark.parametrize(("name", "offered"), [(0, "'yes', 'no'"), ("no", "'it is', 'it is not'")])
def test_a_class_whose_name_means_no_is_not_inverted(name, offered):
    study = limen.Study(write_scene(), class_=name)
    first, second = study.ask(2)
    with pytest.raises(limen.InputError, match=f"could name that class, or mean no; give one of {offered}"):
        study.answer({first.id: name})
    study.answer({first.id: True, second.id: False})
    study.save_answers("saved.gpkg")
    counts = limen.Study("scene.tif", answers="saved.gpkg").summary["answers"]
    assert (counts["members"], counts["others"]) == (1, 1)


def test_saving_keeps_what_was_added_or_corrected_in_the_file(points):
    points.assign(remark=["cloudy", *[None] * 19]).to_file("first.gpkg")
    study = limen.Study("scene.tif", answers="first.gpkg", **LAKE)
    study.ask(2)
    study.save_answers("first.gpkg")
    saved = gpd.read_file("first.gpkg")
    assert saved["remark"].tolist() == ["cloudy", *[""] * 21]
    saved.assign(answer=saved["answer"].replace("yes", "no")).to_file("first.gpkg")
    with pytest.raises(limen.InputError, match="holds answers that this study lacks"):
        study.save_answers("first.gpkg")


@pytest.mark.parametrize(
    ("at", "typed", "counts"), [(0, "no", (25, 50)), (2, "Yes", (75, None)), (0, "cannot tell", (25, 25))]
)
def test_an_example_is_corrected_from_the_drop_down(at, typed, counts):
    study = limen.Study(write_scene())
    study.add_examples([cells(40, 50, 5, 5), cells(55, 60, 5, 5)], "lake")
    study.add_counter_examples(cells(60, 45, 5, 5))
    study.save_answers("saved.gpkg")
    saved = gpd.read_file("saved.gpkg")
    saved.loc[at, "answer"] = typed
    saved.to_file("saved.gpkg")
    result = limen.Study("scene.tif", answers="saved.gpkg").summary
    assert (result["class"], result["examples"]["used"], result["examples"].get("counter_examples")) == (
        "lake",
        *counts,
    )


def test_cannot_tell_erases_the_whole_of_what_it_touches_and_nothing_within_that():
    labels = np.zeros(lake().shape, "uint8")
    labels[40:96, 40:110], labels[60:70, 60:70], labels[4:9, 5:10] = 7, 3, 7  # the first is more than its sample
    options = {"examples": write_raster("ring.tif", labels, nodata=0), "class_": 7, "answers": "erased.gpkg"}
    gpd.GeoDataFrame({"answer": ["cannot tell"]}, geometry=[cells(41, 41, 1, 1)], crs=UTM).to_file("erased.gpkg")
    examples = limen.find(write_scene(), **options)["examples"]
    assert (examples["used"], examples["erased"], examples["counter_examples"]) == (25, 56 * 70 - 100, 100)


@pytest.mark.parametrize("answer", ["cannot tell", "yes"])
def test_a_counter_example_that_is_erased_or_drawn_over_leaves_no_hole(answer):
    labels = read_raster(write_labels())
    labels[60:65, 50:55] = 3
    assert lake()[60:65, 50:55].all()
    options = {"examples": write_raster("slipped.tif", labels, nodata=0), "class_": 7}
    assert not limen.find(write_scene(), **options).map[60:65, 50:55].any()
    gpd.GeoDataFrame({"answer": [answer]}, geometry=[cells(60, 50, 5, 5)], crs=UTM).to_file("mended.gpkg")
    assert limen.find("scene.tif", answers="mended.gpkg", **options).map[60:65, 50:55].all()


@pytest.mark.parametrize("name", ["first.gpkg", "first.xlsx", "first.csv"])
def test_no_job_replaces_answers_even_in_a_file_that_it_cannot_read(points, name):
    plain = points.drop(columns="geometry")  # which lie nowhere
    {"gpkg": points.to_file, "xlsx": plain.to_excel, "csv": plain.to_csv}[name.partition(".")[2]](name)
    before, table = Path(name).read_bytes(), write_table(without=["outcome"])
    with pytest.raises(limen.InputError, match="would be lost"):
        limen.ask("scene.tif", name, overwrite=True, **LAKE)
    with pytest.raises(limen.InputError, match="would be lost"):
        if name.endswith("gpkg"):
            limen.find("scene.tif", "map.tif", regions=name, overwrite=True, **LAKE)
        else:
            limen.find(table, name, label="known", overwrite=True)
    with pytest.raises(limen.InputError, match="would be lost"):
        limen.export(limen.fit(write_table("all.csv"), label="outcome", basis="linear"), "sql", name, overwrite=True)
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize("name", ["found.csv", "found.xlsx"])
def test_a_survey_that_only_looks_like_questions_is_replaced(name):
    more = {"question_key": ["For example: this"] * 1500}
    table = write_table(columns=table_columns() | more, without=["outcome"])
    for _ in range(2):
        assert limen.find(table, name, label="known", overwrite=True)["found"]


def test_answers_are_found_beside_other_layers_and_sheets_and_in_a_shapefile(points):
    clean = figures(points)
    gpd.GeoDataFrame({"answer": ["mine"]}, geometry=[cells(2, 2, 5, 5)], crs=UTM).to_file("both.gpkg", layer="notes")
    points.to_file("both.gpkg", layer="asked")
    with pytest.warns(Warning, match="10 characters|question_k"):
        points.to_file("first.shp")
    placed = points.drop(columns="geometry").assign(x=points.geometry.x, y=points.geometry.y, crs=UTM)
    with pd.ExcelWriter("both.xlsx") as book:
        placed["answer"].value_counts().to_excel(book, sheet_name="tally")
        placed.to_excel(book, sheet_name="asked", index=False)
    assert figures("both.gpkg") == figures("first.shp") == figures("both.xlsx") == clean


def test_members_that_are_marked_after_answering_leave_the_estimate():
    table = pd.DataFrame(table_columns(3_000))
    is_bad = table.pop("outcome") == "bad"
    table["known"] = is_bad & (is_bad.cumsum() <= 30)
    study = limen.Study(table, label="known")
    for _ in range(4):
        study.answer({each.id: is_bad[each.row] for each in study.ask(10)})
    study.save_answers("asked.csv")
    more = limen.find(table.assign(known=is_bad & (is_bad.cumsum() <= 230)), label="known", answers="asked.csv")
    assert more["estimated_count"] == pytest.approx(study.summary["estimated_count"] - 200, abs=1)


def test_the_marked_rows_of_each_class_are_counted_beyond_their_sample():
    rng = np.random.default_rng(0)
    truth = np.where(np.arange(12_000) % 10, "a", "b")
    table = pd.DataFrame({"x": rng.normal(size=12_000) + 2 * (truth == "a"), "y": rng.normal(size=12_000)})
    study = limen.Study(table.assign(known=np.where(table.index < 100, truth, "")), label="known")
    study.answer({each.id: truth[each.row] for each in study.ask(30)})
    study.save_answers("asked.csv")
    more = limen.find(table.assign(known=np.where(table.index < 6_100, truth, "")), label="known", answers="asked.csv")
    before, after = ([own["estimated_count"] for own in each["estimates"]] for each in (study.summary, more))
    assert np.subtract(before, after) == pytest.approx([5_400, 600], abs=30)
    assert "of the 5,900 rows that are not marked" in more.text


def test_answers_about_a_series_outlast_other_bands_and_dates_but_not_another_year():
    def dates(year, months):
        for month in months:
            values = scene_values() + month * (scene_values() > 0).astype("uint16")
            values[:, 20 * month :][:, :30] = 0
            yield write_scene(f"scene_{year}0{month}01.tif", values)

    options = {"examples": write_labels(), "class_": 7}
    study = limen.Study(list(dates(2020, (1, 2, 3))), **options)
    study.answer({each.id: lake()[each.row, each.column] for each in study.ask(30)})
    study.save_answers("asked.gpkg")
    for months, more in (((1, 2, 3), {"bands": "1,2"}), ((1, 2, 3), {"time": "median"}), ((1, 2, 3, 4), {})):
        assert limen.find(list(dates(2020, months)), answers="asked.gpkg", **options, **more)["answers"]["answered"]
    with pytest.raises(limen.InputError, match="on another date"):
        limen.find(list(dates(2021, (1, 2, 3))), answers="asked.gpkg", **options)


def test_a_key_of_the_first_version_still_reads():
    ticket = read_ticket("k1klubsb4zzuhuwacnzuiwmbiasgrweylesiaqfraqaaaiapyaaaaeaaaaaa7qaaeahy")
    assert (ticket.id, ticket.population, ticket.classes, ticket.size) == (3915, 4454, ("bad",), 4454)
    assert ticket.drawn(0, 4454, 4454, 0)[::2] == (1.0, 0.5)
