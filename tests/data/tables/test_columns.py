import numpy as np
import pandas as pd
import pytest
from table_files import learn, table_of

from limen.data.tables.fit_rows import sample_for_fit
from limen.errors import InputError

ROWS = 100
RANDOM = np.random.default_rng(0)
WHOLE = RANDOM.integers(0, 50, ROWS)


def learn_with(folder, columns, **options):
    frame = pd.DataFrame({"x": np.sin(np.arange(ROWS)), "class": np.resize(["a", "b"], ROWS)})
    for name, cells in columns.items():
        frame[name] = np.resize(cells, ROWS)
    frame.to_csv(folder / "data.csv", index=False)
    return learn(folder / "data.csv", **options).columns


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("customerID", WHOLE, "an identifier"),
        ("account_no", RANDOM.integers(0, 10**9, ROWS), "an identifier"),
        ("card", RANDOM.integers(10**15, 10**16, ROWS), "an identifier"),
        ("sample", [f"S{number}" for number in range(90)], "an identifier"),
        ("code", [f"{number:03}" for number in range(ROWS)], "an identifier"),
        ("n", RANDOM.permutation(ROWS) + 500, "a row number"),
        ("Unnamed: 0", np.arange(ROWS) * 7, "a row number"),
        ("", WHOLE, "without a name"),
        ("note", [f"called on day {number} again" for number in range(ROWS)], "free text"),
        ("cost_fn", WHOLE, "a cost"),
        ("part", ["train", "test"], "a split into training and test rows"),
        ("blank", ["", "NA"], "empty"),
        ("year", [2024], "the same in every row"),
    ],
)
def test_what_says_nothing_of_the_class_is_left_out_with_its_reason(tmp_path, name, cells, reason):
    assert learn_with(tmp_path, {name: cells}).left_out == {"class": "the label", name or "column 3": reason}


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("cost", WHOLE, "number"),
        ("score", WHOLE, "number"),
        ("paid", WHOLE, "number"),
        ("pipe ID", WHOLE / 7, "number"),
        ("income", RANDOM.choice(10**6, ROWS, replace=False), "number"),
        ("member", [True, False], "number"),
        ("children", ["0", "1", "2", "3+"], "category"),
        ("postcode", ["01067", "10115"], "category"),
        ("term", ["36 months", "60 months"], "category"),
        ("travel", ["train", "car"], "category"),
        ("flag", ["x", ""], "category"),
    ],
)
def test_look_alikes_are_learned_from(tmp_path, name, cells, kind):
    assert learn_with(tmp_path, {name: cells}).features[1].kind == kind


def test_an_earlier_result_is_not_learned_from(tmp_path):
    columns = learn_with(tmp_path, {"predicted": ["a", "b"], "score": WHOLE, "probability": WHOLE / 50})
    assert [feature.name for feature in columns.features] == ["x"]


def test_options_override_the_choice(tmp_path):
    cells = {"id": np.arange(ROWS), "b1": WHOLE, "b2": WHOLE, "site": [1, 2, 3]}
    columns = learn_with(tmp_path, cells, features=("ID,b*", "site"), ignore=("b2",), categories=("site",))
    assert [(feature.name, feature.levels) for feature in columns.features] == [
        ("id", ()),
        ("b1", ()),
        ("site", ("1", "2", "3")),
    ]
    with pytest.raises(InputError, match=r"--ignore: data\.csv has no column 'b3'; it has 'x', 'class', 'id'"):
        learn_with(tmp_path, cells, ignore=("b3",))
    with pytest.raises(InputError, match=r"no column to learn from .'x' is named by --ignore"):
        learn_with(tmp_path, {}, ignore=("x",))


@pytest.mark.parametrize(
    ("cells", "message"),
    [([f"{number} kg" for number in WHOLE], "has a unit"), ([*WHOLE[:60], *["<1"] * 40], "'<1' is not a number")],
)
def test_measurements_are_not_quietly_made_categories(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        learn_with(tmp_path, {"weight": cells})


def test_a_category_takes_its_commonest_spelling_and_says_so(tmp_path):
    columns = learn_with(tmp_path, {"city": ["Oslo", "OSLO", "Oslo", "NA"]})
    assert columns.features[1].levels == ("NA", "Oslo")
    assert columns.notes == ("In 'city', 'OSLO' was taken to be 'Oslo'.",)


@pytest.mark.parametrize(
    ("name", "features", "left_out"),
    [
        ("oregano_nir.csv.gz", 649, {"sample", "subset"}),
        ("bank_marketing.csv.gz", 10, {"cost_tp", "cost_fp", "cost_fn", "cost_tn"}),
        ("german_credit.csv", 20, set()),
        ("hypothyroid.csv", 25, set()),
    ],
)
def test_real_tables_keep_just_their_features(shared, name, features, left_out):
    columns = sample_for_fit(table_of(shared / "tables" / name), label="class", max_rows=2_000).columns
    assert (len(columns.features), set(columns.left_out)) == (features, {"class", *left_out})
