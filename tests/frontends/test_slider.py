"""Each stop of a report's slider is what its command gives."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from job_inputs import lake, read_table, table_columns, write_cover, write_labels, write_scene, write_table

import limen
from limen.frontends.cli.find import find
from limen.maths.find.assessment import Assessment
from limen.maths.find.inspection import TradeOff, steady

pytestmark = pytest.mark.usefixtures("scratch")


def stops_of(page="page.html"):
    return json.loads(re.search(r"data-stops='(.*?)'", Path(page).read_text(encoding="utf-8"))[1])


def assert_reruns_match(stops):
    """Of a strict stop, a lenient one and the run's own. The reruns write no page, which would only cost time."""
    [own] = [stop for stop in stops if stop[3] is None]
    for (found, *rates), command, *_ in (stops[len(stops) // 5], stops[-2], own):
        assert " --report page.html" in command
        run = CliRunner().invoke(find, shlex.split(command.replace(" --report page.html", ""))[2:])
        printed = " ".join(run.output.split())
        assert re.match(rf"Found .*? (in|on) {found.split()[0]} of", printed)
        stated = re.findall(r"(?:Miss rate|False-alarm rate|Precision) (.*?) of the", printed)
        assert stated == [rate for rate in rates if rate != "unknown"]


def loans():
    columns = table_columns()
    columns["known"][np.flatnonzero(columns["outcome"] == "good")[:40]] = "no"
    return write_table(columns=columns, without=["outcome", "debt"])


@pytest.mark.parametrize("choice", [{}, {"top": 100}, {"criterion": "total", "miss_cost": 3, "statistic": "gaussian"}])
def test_the_stops_of_a_table_match_their_reruns_and_false_alarms_never_fall(choice):
    limen.find(loans(), "found.csv", label="known", class_="bad", not_="no", report="page.html", **choice)
    stops = stops_of()
    alarms = [float(re.findall(r"[\d.]+", texts[2])[-1]) for texts, *_ in stops if texts[2] != "unknown"]
    assert len(alarms) > 15
    assert alarms == sorted(alarms)
    assert_reruns_match(stops)


def test_the_stops_of_a_scene_match_their_reruns_without_its_minimum_mapping_unit():
    limen.find(write_scene(), "map.tif", examples=write_labels(), class_=7, min_pixels=30, report="page.html")
    stops = stops_of()
    assert [rung for _, command, _, rung in stops if "--min-pixels" in command] == [None]
    assert_reruns_match(stops)


@pytest.mark.parametrize("is_scene", [True, False])
def test_the_stops_carry_the_answers_once_those_are_saved(is_scene):
    study = limen.Study(write_scene(), examples=write_labels(), class_=7) if is_scene else None
    study = study or limen.Study(loans(), label="known", class_="bad")
    is_bad = table_columns()["outcome"] == "bad"
    study.answer(
        {each.id: bool(lake()[each.row, each.column] if is_scene else is_bad[each.row]) for each in study.ask(30)}
    )
    assert study.write().has_unsaved_answers
    study.save_answers("answers.csv")
    study.write(report="page.html")
    stops = stops_of()
    assert all("--answers answers.csv" in command for _, command, *_ in stops)
    assert_reruns_match(stops)
    study.answer({study.ask(1)[0].id: True})
    assert study.write().has_unsaved_answers


def test_a_threshold_finds_what_scores_that_much_and_is_saved():
    result = limen.find(loans(), "found.csv", label="known", class_="bad", threshold=0.3, model="model.json")
    limen.apply("model.json", "loans.csv", "again.csv")
    assert not result["threshold_chosen"]
    for table in map(read_table, ("found.csv", "again.csv")):
        np.testing.assert_array_equal(table["predicted"] == "1", table["score"].astype(float) >= 0.3)


def test_a_threshold_that_would_be_ignored_is_refused():
    for options, message in (({"top": 5}, "no effect"), ({"threshold": float("nan")}, "give a score")):
        with pytest.raises(limen.InputError, match=message):
            limen.find(loans(), label="known", class_="bad", **{"threshold": 0.3} | options)
    with pytest.raises(limen.InputError, match="`threshold` is for finding one class"):
        limen.find(write_cover(), examples=write_labels(), threshold=0.3)


def test_a_dip_in_false_alarms_costs_as_few_steps_as_it_can():
    alarms = [0.0, 0.09, 0.01, 0.02, 0.05, 0.04, 0.3, 0.06, 0.07]
    figures = [Assessment(false_alarm_rate=rate) for rate in alarms]
    steps, kept = steady(TradeOff(np.arange(9) / 10, figures, 4))
    assert (kept, steps.chosen) == ([0, 2, 3, 4, 7, 8], 3)
