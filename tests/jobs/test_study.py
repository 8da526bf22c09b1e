"""`limen.Study`, on scenes and tables whose truth is known."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
from job_inputs import (
    cover_labels,
    lake,
    land_cover,
    scene_values,
    table_columns,
    write_cover,
    write_labels,
    write_scene,
)
from rasterio import Affine
from rasterio.transform import xy
from scene_files import TRANSFORM, at, cells, read_raster, write_raster

import limen
from limen.data.scenes import canvas

pytestmark = pytest.mark.usefixtures("scratch")
VALID = scene_values()[0] > 0


def teach(study, truth, rounds=5):
    for _ in range(rounds):
        places = {each.id: (each.row,) if each.column is None else (each.row, each.column) for each in study.ask(10)}
        study.answer({id: truth[place].item() for id, place in places.items()})
    return study


def lake_study(**options):
    return limen.Study(write_scene(), examples=write_labels(), class_=7, **options)


def loans(rows=1500):
    frame = pd.DataFrame(table_columns(rows))
    return frame.drop(columns="outcome"), (frame["outcome"] == "bad").to_numpy(), (frame["known"] == "").to_numpy()


def holds(interval, value):
    return interval[0] <= value <= interval[1]


def test_without_answers_it_is_find():
    found = limen.find(write_scene(), examples=write_labels(), class_=7)
    assert (limen.Study("scene.tif", examples="labels.tif", class_=7).write().map == found.map).all()


def test_answers_give_a_lake_its_area_and_a_model_that_maps_it_again():
    study = teach(lake_study(), lake())
    result, area = study.write("map.tif", model="model.json", probabilities="p.tif"), (lake() & VALID).sum() / 100
    assert (read_raster("map.tif") == lake())[VALID].mean() > 0.98
    assert holds(result["estimated_area_interval_ha"], area) and np.ptp(result["estimated_area_interval_ha"]) < area / 2
    assert result["answers"]["answered"] == 50 and not any("olygons" in each for each in result["caveats"])
    assert study.summary["share"] == pytest.approx(result["share"], abs=0.002)
    assert read_raster("p.tif")[lake() & VALID].mean() > 0.9 > 0.1 > read_raster("p.tif")[~lake() & VALID].mean()
    assert (limen.apply("model.json", "scene.tif").map == result.map).all()
    json.dumps(result.summary, allow_nan=False)


def test_places_count_only_in_the_scene_that_was_asked_about():
    """Two lakes look the same, and only the western one is wanted."""
    rows, columns = np.indices(lake().shape)
    west, east = (np.hypot(rows - 60, columns - middle) < 18 for middle in (25, 87))
    values = [
        (1000 - 100 * (west | east) + np.random.default_rng(seed).normal(0, 60, (3, *west.shape))) for seed in (0, 1)
    ]
    study = limen.Study(write_scene(values=values[0].astype("uint16")))
    study.add_examples(cells(55, 20, 10, 10))
    result = teach(study, west, 6).write(model="model.json")
    assert result.map.to_numpy()[west].mean() > 0.85 and result.map.to_numpy()[east].mean() < 0.15
    elsewhere = limen.apply("model.json", write_scene("other.tif", values[1].astype("uint16"))).map.to_numpy()
    assert abs(elsewhere[west].mean() - elsewhere[east].mean()) < 0.3


def test_one_click_or_none_is_enough_to_start():
    clicked, blank = limen.Study(write_scene()), limen.Study("scene.tif", class_="lake")
    clicked.add_examples((50, 60))
    assert "no model yet" in str(blank)
    with pytest.raises(limen.InputError, match="no example to learn from"):
        blank.write()
    for study in (clicked, blank):
        assert (teach(study, lake(), 4).write().map.to_numpy() == lake())[VALID].mean() > 0.96


def test_a_question_says_where_it_is():
    [question] = lake_study().ask(1)
    assert (question.x, question.y) == at(question.row + 0.5, question.column + 0.5)


def test_a_counter_example_is_never_found_and_stays_out_of_the_estimate():
    study = teach(lake_study(), lake(), 2)
    before = study.summary["share"]
    study.add_counter_examples(cells(66, 55, 4, 9))
    result = study.write(model="model.json")
    assert not result.map[66:70, 55:64].any() and result["share"] == pytest.approx(before)
    assert (limen.apply("model.json", "scene.tif").map == result.map).all()


def test_a_large_scene_is_asked_about_everywhere_and_not_read_again(monkeypatch):
    monkeypatch.setattr(canvas, "MOST_PIXELS", 5_000)
    monkeypatch.setattr(canvas, "_MOST_SMALL_CHIPS", 600)
    study = lake_study()
    with monkeypatch.context() as patch:
        patch.setattr("limen.data.scenes.scene.Scene.read", None)
        assert holds(teach(study, lake(), 4).summary["share_interval"], lake()[VALID].mean())
    result = study.write()
    assert holds(result["share_interval"], lake()[VALID].mean())
    assert np.ptp(result["share_interval"]) < np.ptp(study.summary["share_interval"])


def test_the_share_is_of_the_ground_where_pixels_differ_in_size():
    rows = np.indices(lake().shape)[0]
    north, sizes = rows < 48, np.cos(np.radians(80 - (rows + 0.5) * 0.8))
    values = (1000 - 100 * north + np.random.default_rng(0).normal(0, 60, (3, *north.shape))).astype("uint16")
    study = limen.Study(write_scene(values=values, crs="EPSG:4326", transform=Affine(0.8, 0, 0, 0, -0.8, 80)))
    study.add_examples([(10, 10), (30, 80)])
    interval = teach(study, north).summary["share_interval"]
    assert holds(interval, sizes[north].sum() / sizes.sum()) and not holds(interval, 0.5)


@pytest.mark.parametrize("named", [None, [7, 20]], ids=["all", "some"])
def test_several_classes_each_get_a_size(named):
    labels, valid = write_raster("labels.tif", cover_labels(), nodata=0), read_raster(write_cover(noise=150)) > 0
    result = teach(limen.Study("cover.tif", examples=labels, class_=named), land_cover()).write(model="model.json")
    truth = np.where(np.isin(land_cover(), named or [3, 7, 20, 40]), land_cover(), 0)
    assert (result.map.to_numpy() == truth)[valid].mean() > 0.95
    assert [each["class"] for each in result["estimates"]] == (named or [3, 7, 20, 40])
    assert all(each["share"] == pytest.approx(0.25, abs=0.05) for each in result["estimates"])
    assert (limen.apply("model.json", "cover.tif").map == result.map).all()


def test_answers_of_none_of_these_make_room_for_the_rest():
    labels = write_raster("labels.tif", np.where(cover_labels() < 40, cover_labels(), 0), nodata=0)
    study = teach(
        limen.Study(write_cover(), examples=labels), np.where(land_cover() < 40, land_cover().astype(str), "none")
    )
    assert (study.write().map.to_numpy()[land_cover() == 40] == 0).mean() > 0.9


def test_a_class_added_later_is_estimated_only_from_later_questions():
    study = limen.Study(write_cover())
    study.add_examples([(20, 40), (60, 45)], "wheat")
    teach(study, land_cover() == 7, 2)
    study.add_examples([(20, 70), (60, 72)], "maize")
    study.add_counter_examples([(20, 10), (60, 100)])
    assert [each["share"] is None for each in study.summary["estimates"]] == [False, True]
    names = np.select([land_cover() == 7, land_cover() == 20], ["wheat", "maize"], "none of these")
    assert [each["share"] for each in teach(study, names, 3).write()["estimates"]] == pytest.approx(
        [0.25] * 2, abs=0.06
    )


def test_a_table_keeps_its_answers_and_its_model_is_an_estimator():
    frame, bad, unknown = loans()
    study = teach(limen.Study(frame, label="known"), bad)
    [question] = study.ask(1)
    study.answer({question.id: not bad[question.row]})
    result = study.write(model="model.json")
    assert result.table.loc[question.row, ["predicted", "probability"]].tolist() == [not bad[question.row]] * 2
    assert holds(result["share_interval"], bad[unknown].mean())
    loaded = limen.load("model.json")
    assert (loaded.predict(frame) == result.table["predicted"]).mean() > 0.98
    assert loaded.share_ == pytest.approx(result["share"])
    with pytest.raises(limen.InputError, match="no `p_values`"):
        study.write(p_values=True)


def test_a_model_holds_no_row_that_was_asked_about():
    frame, bad, _ = loans()
    refinement = teach(limen.Study(frame, label="known", features="income,debt"), bad).write().saved.model.refinement
    looks = refinement.looks.of_rows(frame[["income", "debt"]].to_numpy(), None)
    assert np.abs(refinement.centres[:, :, None] - looks[:, None]).max(axis=0).min() > 1e-6


def test_answering_every_row_gives_the_exact_count():
    frame, bad, _ = loans(60)
    study = limen.Study(frame.drop(columns="known"))
    study.add_examples(np.flatnonzero(bad)[0])
    result = teach(study, bad, 7).write()
    assert study.ask(5) == [] and (result.table["predicted"] == bad).all()
    assert result["estimated_count_interval"] == pytest.approx([bad.sum()] * 2)


def test_the_users_criterion_still_sets_the_threshold():
    frame, bad, _ = loans()
    options = ({"false_discovery_rate": 0.01}, {}, {"criterion": "total", "miss_cost": 30}, {"top": 25})
    strict, usual, lax, top = (teach(limen.Study(frame, label="known", **own), bad, 2).write() for own in options)
    assert strict["found"] < usual["found"] < lax["found"]
    assert top["found"] - top["examples"]["found"] == 25 + top["answers"]["members"]


def test_the_advice_follows_the_wanted_precision():
    frame, bad, _ = loans()
    rough, fine = (teach(limen.Study(frame, label="known", precision=each), bad, 3).summary for each in (0.9, 0.02))
    assert rough["answers"]["more_needed"] == 0 and fine["answers"]["more_needed"] > 300
    assert "more answers" in fine.text and 0 <= fine["answers"]["changed"] < 0.3


def test_too_few_answers_give_no_figures():
    study = lake_study()
    study.answer({each.id: bool(lake()[each.row, each.column]) for each in study.ask(4)})
    result = study.write(model="model.json")
    assert result["share"] is None and "takes 10 answers" in result.text
    assert limen.apply("model.json", "scene.tif")["share"] is None


def test_mistakes_are_named_and_nothing_is_half_taken():
    study = lake_study()
    first, second = (each.id for each in study.ask(2))
    for answers, message in (
        ({first: True, 99: True}, "no question 99"),
        ({first: True, second: "ys"}, "'ys' is no answer"),
    ):
        with pytest.raises(limen.InputError, match=message):
            study.answer(answers)
    assert len(study.unanswered) == 2
    study.answer({first: True, second: None})
    with pytest.raises(limen.InputError, match="`overwrite`"):
        study.answer({first: False})
    study.answer({first: False}, overwrite=True)
    assert [study.summary["answers"][key] for key in ("members", "others", "cannot_tell")] == [0, 1, 1]
    for where, message in (((32, 20), "no values there"), ((500, 3), "ends before"), ((0.5, 3.5), "pairs of a row")):
        with pytest.raises(limen.InputError, match=message):
            study.add_examples(where)
    for options, message in (({"share": 0.2}, "answers estimate"), ({"statistic": "rule"}, "default statistic")):
        with pytest.raises(limen.InputError, match=message):
            lake_study(**options)


def test_answers_about_one_class_do_not_spread_it_among_all():
    options = {"examples": write_raster("labels.tif", cover_labels(), nodata=0)}
    study = teach(limen.Study(write_cover(noise=700), class_=7, **options), land_cover() == 7)
    study.save_answers("seven.gpkg")
    result = limen.find("cover.tif", answers="seven.gpkg", **options)
    assert np.mean(result.map == 7) == pytest.approx(0.25, abs=0.03)
    assert all((result.map[divmod(each.ids[0], 112)] == 7) == (each.word == "yes") for each in result.answered)
    assert "The area of 7 is known" in result.text and not result["caveats"][1:]


def test_a_no_about_another_class_is_no_yes_to_the_one_that_is_sought():
    study = limen.Study(write_cover())
    study.add_examples([(10, 40), (60, 45)], 7)
    teach(study, land_cover() == 7).add_examples([(50, 100), (20, 90)], 40)
    study.save_answers("both.gpkg")
    found = limen.find("cover.tif", answers="both.gpkg", class_=40).map == 1
    assert np.mean(found != (land_cover() == 40)) < 0.05


def test_naming_a_further_class_leaves_the_first_as_the_answers_made_it():
    study, is_first = limen.Study(write_cover(noise=500)), land_cover() == 7
    study.add_examples([(10, 40), (60, 45)], 7)
    before = np.mean((teach(study, is_first).write().map == 1) != is_first)
    study.add_examples((50, 100), 40)
    assert np.mean((study.write().map == 7) != is_first) < before + 0.03


def test_answers_that_met_no_member_give_only_an_upper_bound():
    summary = teach(lake_study(), np.zeros(VALID.shape, bool), rounds=2).summary
    assert summary["share_interval"][0] == 0 and "True area" in summary.text and "Estimated" not in summary.text
    assert summary["precision"] is summary["miss_rate"] is None and "Precision" not in summary.text


def test_the_stated_margin_reaches_both_ends_of_the_interval():
    summary = teach(lake_study(), lake(), rounds=2).summary
    reach = np.abs(np.divide(summary["share_interval"], summary["share"]) - 1).max()
    assert summary["answers"]["margin"] == pytest.approx(reach)


@pytest.mark.parametrize("place", [{}, {"crs": "EPSG:3031", "transform": Affine(5_000, 0, 1e5, 0, -5_000, 6e5)}])
def test_a_polygon_keeps_its_pixels_in_degrees(place):
    study, transform = limen.Study(write_scene(**place)), place.get("transform", TRANSFORM)
    study.add_examples((50, 60))
    offset = "ul" if place else "center"  # an edge that bends in degrees, or one through the pixels' centres
    study.add_counter_examples(shapely.box(*xy(transform, 20, 2, offset=offset), *xy(transform, 2, 100, offset=offset)))
    study.save_answers("answers.geojson")
    assert study.write().map.equals(limen.find("scene.tif", answers="answers.geojson").map)


def test_the_advice_asks_for_no_more_answers_than_there_are_rows():
    frame, is_bad, _ = loans(40)
    study = limen.Study(frame.drop(columns="known"), precision=0.001)
    study.add_examples([int(is_bad.argmax())])
    assert 0 < teach(study, is_bad, rounds=2).summary["answers"]["more_needed"] <= 20
