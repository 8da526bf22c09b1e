import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from table_files import as_csv, draw_for_find, draw_for_fit, learn, save, table_of

from limen.core.sample import Quota
from limen.data.options import LabelOptions
from limen.data.tables.blocks import TableBlocks
from limen.data.tables.formats import parquet
from limen.data.tables.formats import text as delimited
from limen.data.tables.sampling import sample_table
from limen.errors import InputError

COUNTS = {"common": 2_400, "rare": 10, "usual": 590}


@pytest.fixture
def frame():
    """Sorted by class, with each row's position plus a half in x."""
    return pd.DataFrame({"x": np.arange(3_000) + 0.5, "class": np.repeat(list(COUNTS), list(COUNTS.values()))})


@pytest.fixture
def table(frame, tmp_path):
    frame.to_csv(tmp_path / "data.csv", index=False)
    return table_of(tmp_path / "data.csv")


def far_away(work, tasks):
    """As on a cluster: everything is pickled, and all tasks are made before any is done."""
    work = pickle.loads(pickle.dumps(work))
    return [pickle.loads(pickle.dumps(work(task))) for task in pickle.loads(pickle.dumps(list(tasks)))]


def test_rare_classes_are_kept_whole_and_weights_restore_the_others(table):
    drawn = draw_for_fit(table, label="Class", max_rows=210)
    assert_array_equal(np.bincount(drawn.sample.labels), [100, 10, 100])
    assert_allclose(np.bincount(drawn.sample.labels, drawn.sample.weights), list(COUNTS.values()))
    assert drawn.account == {"used": 3_000, "drawn": 210, "unlabelled": 0}


def test_the_sample_is_the_same_for_any_format_chunks_or_workers(frame, table, tmp_path, monkeypatch):
    expected = draw_for_fit(table, label="class", max_rows=210).sample.rows
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 300)
    monkeypatch.setattr(parquet, "BATCH_BYTES", 3_000)
    frame.to_parquet(tmp_path / "one.parquet")
    frame.to_parquet(tmp_path / "many.parquet", row_group_size=20)
    frame.to_excel(tmp_path / "data.xlsx", index=False)
    (tmp_path / "parts").mkdir()
    for part in range(12):
        frame[250 * part :][:250].to_parquet(tmp_path / "parts" / f"part.{part}.parquet")
    for name in ("data.csv", "one.parquet", "many.parquet", "data.xlsx", "parts"):
        for map_chunks in (map, far_away):
            drawn = draw_for_fit(table_of(tmp_path / name), label="class", max_rows=210, map_chunks=map_chunks)
            assert_array_equal(drawn.sample.rows, expected)


def test_every_part_of_the_table_is_as_likely_to_be_drawn(table):
    draws = [draw_for_fit(table, label="class", max_rows=210, seed=seed) for seed in range(20)]
    positions = np.concatenate([drawn.sample.rows[drawn.sample.labels == 0, 0] for drawn in draws])
    assert_allclose(np.histogram(positions, 4, (0, 2_400))[0], 500, atol=60)  # three standard deviations


def test_workers_send_back_a_sample_and_not_the_table(table, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 1_000)
    sent = []

    def counting(work, tasks):
        for part in map(work, tasks):
            sent.extend(len(run.keys) for runs in part.held.values() for run in runs)
            yield part

    draw_for_fit(table, label="class", max_rows=60, map_chunks=counting)
    assert sum(sent) < 600


def test_find_takes_marked_rows_as_examples_and_the_rest_as_unlabelled(table):
    drawn, marker = sample_table(table, None, LabelOptions(label="class", class_=" RARE"), Quota(100, 500))
    assert_array_equal(drawn.sample.rows[drawn.sample.labelled, 0], np.arange(2_400, 2_410) + 0.5)
    assert (len(drawn.sample.unlabelled), len(drawn.sample.rows), drawn.sample.classes) == (500, 510, ("rare",))
    assert drawn.names[0] == "data.csv, line 2402"
    source = TableBlocks(table, drawn.sample.features, marker)
    assert_array_equal(np.flatnonzero(source.read(next(source.chunks())).known), np.arange(2_400, 2_410))


@pytest.mark.parametrize("marks", [["x", "", "X"], ["1", "0", "1.0"], ["True", "False", "true"], ["yes", "no", "yes"]])
def test_a_column_of_marks_needs_no_class(tmp_path, marks):
    table = table_of(save(tmp_path, as_csv([["x", "fraud"], *zip([1, 5, 2], marks, strict=True)])))
    assert_array_equal(draw_for_find(table, label="fraud").sample.labelled, [0, 2])


def test_examples_from_a_second_file_follow_its_own_notation(tmp_path):
    data = save(tmp_path, "x,size,class,extra\n1.5,3,oak,1\n2.5,9,elm,5\n4.5,4,ash,2\n")
    known = save(tmp_path, "Site;SIZE;x;class\nnorth;7;0,5;oak\nNorth;8;0,25;oak\n;9;1;oak\n", "known.csv")
    drawn = draw_for_find(table_of(data), examples=table_of(known), group="site")
    assert_array_equal(drawn.sample.rows[drawn.sample.labelled], [[0.5, 7], [0.25, 8], [1, 9]])
    assert_array_equal(drawn.sample.rows[drawn.sample.unlabelled], [[1.5, 3], [2.5, 9], [4.5, 4]])
    assert_array_equal(drawn.sample.groups[drawn.sample.labelled], [0, 0, 1])
    assert drawn.left_out == {"class": "a label", "extra": "not in known.csv"}


def test_the_answer_is_not_learned_from_when_another_column_marks_the_examples(shared):
    drawn = draw_for_find(table_of(shared / "tables" / "oregano_nir.csv.gz"), label="subset", class_="train")
    assert drawn.left_out == {"sample": "an identifier", "subset": "the label", "class": "a label"}


def test_examples_must_have_the_types_of_the_table(tmp_path):
    data, known = save(tmp_path, "x,day\n1,2024-01-01\n3,2024-01-05\n"), save(tmp_path, "x,day\n2,19737\n", "known.csv")
    with pytest.raises(InputError, match=r"known\.csv, line 2, column 'day': '19737' is not a date"):
        draw_for_find(table_of(data), examples=table_of(known))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "with `label`; data.csv has 'x', 'class'"),
        ({"label": "kind"}, "has no column 'kind'; it has 'x', 'class'"),
        ({"label": "class"}, "every row of data.csv has a label, so there is nothing to search"),
        ({"label": "class", "class_": "odd"}, "has no class 'odd'; it holds 'common', 'rare', 'usual'"),
    ],
)
def test_an_unknown_field_or_class_lists_those_that_exist(table, arguments, message):
    with pytest.raises(InputError, match=message):
        draw_for_find(table, **arguments)


def test_labels_stay_as_typed(tmp_path):
    path = save(tmp_path, "x,class\n1,007\n4,7\n2,NA\n8,\n")
    assert (learn(path).sample.classes, learn(path).account["unlabelled"]) == (("007", "7", "NA"), 1)
    pd.DataFrame({"x": [1, 5], "class": [10, 2]}).to_parquet(tmp_path / "data.parquet")
    assert learn(tmp_path / "data.parquet").sample.classes == (2, 10)


def test_too_few_or_too_many_classes_are_refused(tmp_path, table):
    with pytest.raises(InputError, match="holds only 'a'; fit needs two classes"):
        learn(save(tmp_path, "x,class\n1,a\n2,a\n", "one.csv"))
    with pytest.raises(InputError, match="holds over 100 classes"):
        draw_for_fit(table, label="x", max_rows=1_000)


def test_weights_groups_and_costs_come_from_their_columns(tmp_path):
    text = "x,w,shop,loss,class\n1,2,A,,no\n5,1,B,30,yes\n3,0.5,a,10,yes\n"
    arguments = {"label": "class", "max_rows": 10, "weight": "w", "group": "shop", "costs": "yes as no=Loss"}
    drawn = draw_for_fit(table_of(save(tmp_path, text)), **arguments)
    assert_array_equal(drawn.sample.rows, [[1], [5], [3]])
    assert_array_equal(drawn.sample.weights, [2, 1, 0.5])
    assert_array_equal(drawn.sample.groups, [0, 1, 0])
    assert_array_equal(drawn.sample.row_costs, [[0, 1], [30, 0], [10, 0]])
    with pytest.raises(InputError, match="line 4, column 'w': '-1' is no weight"):
        draw_for_fit(table_of(save(tmp_path, text.replace("0.5", "-1"))), **arguments)
    with pytest.raises(InputError, match="line 3, column 'loss': an empty cell is no cost"):
        draw_for_fit(table_of(save(tmp_path, text.replace("30", ""))), **arguments)
