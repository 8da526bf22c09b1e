from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from job_inputs import read_table, table_columns, write_table

import limen

pytestmark = pytest.mark.usefixtures("scratch")


def decided(rows=3000, classes=("0", "1")):
    columns = table_columns(rows)
    return columns | {"predicted": np.array(classes)[(columns["income"] < 33).astype(int)]}


def counts_of(columns):
    bad, found = columns["outcome"] == "bad", columns["income"] < 33
    return np.bincount(2 * bad + found).reshape(2, 2).tolist()


def labelled_sample(columns, path="result.csv", **options):
    limen.sample(path, "review.csv", **options)
    rows = read_table("review.csv")
    field = list(rows)[-1]
    rows[field] = np.where(columns["outcome"][rows["id"].astype(int)] == "bad", "yes", "no")
    return write_table("review.csv", rows)


def test_a_column_of_the_truth_gives_exact_counts_and_the_cost():
    columns = decided(classes=("good", "bad"))
    result = limen.check(write_table("result.csv", columns), label="outcome", costs="bad as good=5")
    (right, alarms), (missed, caught) = counts_of(columns)
    assert (result["design"], result["confusion"]) == ("census", [[caught, missed], [alarms, right]])
    assert (result["cost"], result["cost_interval"]) == (pytest.approx((5 * missed + alarms) / 3000), None)


def test_a_labelled_sample_of_rows_estimates_the_count():
    columns = decided()
    write_table("result.csv", columns)
    result = limen.check("result.csv", labelled_sample(columns, size=400))
    rows = read_table("review.csv")
    assert (columns["income"][rows["sample_row"].astype(int) - 1] == rows["income"].astype(float)).all()
    assert (np.diff(rows["sample_row"].astype(int)) < 0).mean() == pytest.approx(0.5, abs=0.1)
    low, high = result["estimated_count_interval"]
    assert low < sum(counts_of(columns)[1]) < high < low + 250
    assert (result["design"], result["mapped_count"]) == ("stratified", (columns["income"] < 33).sum())


def test_a_sample_leaves_the_tables_own_truth_column_alone():
    columns = decided() | {"truth": np.full(3000, "no")}
    write_table("result.csv", columns)
    assert limen.check("result.csv", labelled_sample(columns))["share"] == pytest.approx(0.2, abs=0.04)


def test_a_workbook_sample_keeps_text_as_text_and_goes_back():
    columns = decided(500) | {"note": np.full(500, "=1+1")}
    limen.sample(write_table("result.csv", columns), "review.xlsx", size=120)
    book = openpyxl.load_workbook("review.xlsx")
    for row in book.active.iter_rows(min_row=2):
        assert (row[7].value, row[7].data_type) == ("=1+1", "s")
        row[-1].value = row[5].value
    book.save("review.xlsx")
    assert limen.check("result.csv", "review.xlsx", class_="bad")["labels"]["used"] == 120


def test_a_reordered_table_is_refused_until_a_key_matches_it():
    columns = decided()
    write_table("result.csv", columns)
    expected = limen.check("result.csv", labelled_sample(columns, size=200))
    write_table("sorted.csv", {name: cells[::-1] for name, cells in columns.items()})
    with pytest.raises(limen.InputError, match=r"not those in the same places.*`key`"):
        limen.check("sorted.csv", "review.csv")
    with pytest.raises(limen.InputError, match="not those in the same places"):
        limen.check("result.csv", "sorted.csv", label="outcome", class_="bad")
    assert limen.check("sorted.csv", "review.csv", key="id")["share_interval"] == expected["share_interval"]


def test_two_tables_are_paired_in_order_across_blocks_of_other_lengths():
    columns = decided(70_000)
    write_table("result.csv", columns, without=["outcome"])
    pq.write_table(pa.table({name: columns[name] for name in ("id", "outcome")}), "truth.parquet", row_group_size=9_001)
    assert limen.check("result.csv", "truth.parquet", label="outcome", class_="bad")["confusion"] == counts_of(columns)
    write_table("short.csv", {"outcome": columns["outcome"][:-1]})
    with pytest.raises(limen.InputError, match="differ in length"):
        limen.check("result.csv", "short.csv", label="outcome", class_="bad")


def test_partly_labelled_rows_are_extended_to_the_table_only_if_said_to_be_random():
    columns = decided()
    columns["outcome"][500:] = ""
    path = write_table("result.csv", columns)
    result = limen.check(path, label="outcome", class_="bad")
    assert (result["design"], result["share"], result["labels"]["unlabelled"]) == ("chosen", None, 2500)
    low, high = limen.check(path, label="outcome", class_="bad", design="random")["share_interval"]
    assert low < 0.2 < high


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "holds the truth with `label`"),
        ({"label": "outcome"}, "say which one was found with `class_`"),
        ({"label": "predicted"}, "holds the decisions, not the truth"),
        ({"label": "id"}, "over 1,000 different values"),
        ({"label": "outcome", "truth": "result.csv", "key": "region"}, "in several rows"),
        (
            {"label": "outcome", "truth": "result.csv", "class_": "bad", "costs": "bad as good=debt"},
            "one cost for each kind",
        ),
    ],
)
def test_what_cannot_be_checked_is_named(options, message):
    with pytest.raises(limen.InputError, match=message):
        limen.check(write_table("result.csv", decided()), **options)


def test_a_sample_is_not_mistaken_for_the_whole():
    columns = decided()
    write_table("result.csv", columns)
    with pytest.raises(limen.InputError, match="is a sample; check the whole table"):
        limen.check(Path(labelled_sample(columns)), label="truth")


def test_costs_by_row_are_summed_over_the_rows_that_incur_them():
    columns = decided(classes=("good", "bad"))
    result = limen.check(write_table("result.csv", columns), label="outcome", costs="bad as good=debt, good as bad=2")
    wrong = columns["outcome"] != columns["predicted"]
    assert result["cost"] == pytest.approx((wrong * np.where(columns["outcome"] == "bad", columns["debt"], 2)).mean())


def test_the_summary_says_where_the_report_is():
    result = limen.check(write_table("result.csv", decided(50)), label="outcome", class_="bad", report="page.html")
    assert str(result).endswith("\n\nThe report is in page.html.")


@pytest.mark.parametrize("key", [None, "=key"])
@pytest.mark.parametrize("escaped", [True, False])
def test_a_text_sample_holds_no_formula_and_goes_back(key, escaped):
    texts = np.resize(["=1+1", "@SUM(A1)", "-2+3", "+a", "\t=1", "'=1"], 60)
    signs = np.resize(["+ve", "-ve"], 60)
    columns = {"=key": np.char.add("-k", np.arange(60).astype(str)), "note": texts, "x": np.full(60, "-1.5e-3")}
    limen.sample(write_table("result.csv", columns | {"predicted": signs}), "review.csv", size=60)
    rows = read_table("review.csv")
    order = rows["sample_row"].astype(int) - 1
    assert list(rows)[:3] == ["'=key", "note", "x"]
    assert (list(rows["note"]), set(rows["x"])) == (["'" + text for text in texts[order]], {"-1.5e-3"})
    if not escaped:
        rows = {name: cells[order] for name, cells in columns.items()} | dict(list(rows.items())[3:])
    result = limen.check("result.csv", write_table("review.csv", rows | {"truth": rows["predicted"]}), key=key)
    assert (result["labels"]["used"], result["overall_accuracy"]) == (60, 1)


@pytest.mark.parametrize("option", [{"delimiter": ";"}, {"encoding": "cp1251"}, {"header_line": 2}, {"sheet": "a"}])
def test_an_option_that_the_format_has_no_use_for_is_refused(option):
    pq.write_table(pa.table(decided(50)), "result.parquet")
    with pytest.raises(limen.InputError, match=next(iter(option))):
        limen.sample("result.parquet", "review.csv", **option)


def test_costs_for_a_class_that_does_not_occur_are_noted_by_check_and_refused_by_fit():
    path = write_table("result.csv", decided(300, ("good", "bad")))
    Path("costs.csv").write_text("true,bad,good,fair\nbad,0,5,1\ngood,1,0,1\nfair,1,1,0\n")
    assert "'fair' play no part" in limen.check(path, label="outcome", costs="costs.csv")["notes"][-1]
    with pytest.raises(limen.InputError, match="has a row for 'fair'"):
        limen.fit(path, label="outcome", costs="costs.csv")


@pytest.mark.parametrize("job", [limen.fit, limen.check])
@pytest.mark.parametrize("costs", [None, "bad as good=5", "bad as good=income"])
def test_a_sheet_of_costs_needs_a_workbook(job, costs):
    with pytest.raises(limen.InputError, match="`costs_sheet` needs"):
        job(write_table("result.csv", decided(50)), label="outcome", costs=costs, costs_sheet="Costs")


def test_an_option_may_serve_the_second_table_alone():
    pq.write_table(pa.table(decided(50)), "result.parquet")
    truth = write_table("truth.csv", table_columns(50))
    assert limen.check("result.parquet", truth, label="outcome", class_="bad", delimiter=",")["labels"]["used"] == 50
