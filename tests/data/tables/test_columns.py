import numpy as np
import pandas as pd
import pytest
from table_files import draw_for_find, draw_for_fit, learn, table_of

from limen.errors import InputError

ROWS = 100
RANDOM = np.random.default_rng(0)
WHOLE = RANDOM.integers(0, 50, ROWS)


def learn_with(folder, columns, **options):
    frame = pd.DataFrame({"x": np.sin(np.arange(ROWS)), "class": np.resize(["a", "b"], ROWS)})
    for name, cells in columns.items():
        frame[name] = np.resize(cells, ROWS)
    frame.to_csv(folder / "data.csv", index=False)
    return learn(folder / "data.csv", **options)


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
        ("longitude", WHOLE / 7, "number"),
        ("s2", WHOLE * 100, "number"),
        ("geometry", ["point", "polygon", "round"], "category"),
        ("polygon", ["square", "hexagon"], "category"),
    ],
)
def test_look_alikes_are_learned_from(tmp_path, name, cells, kind):
    assert learn_with(tmp_path, {name: cells}).sample.features[1].kind == kind


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("shape", "POINT (1{0} 5.{0})"),
        ("shape", "SRID=4326;MULTIPOLYGON Z (((0 0 0, {0} 1 0, 1 0 0, 0 0 0)))"),
        ("shape", "0101000020E6100000000000000000F{0}3F0000000000000040"),
        (".geo", '{{"geodesic":false,"type":"Point","coordinates":[{0},2]}}'),
        ("system:index", "{0}_0"),
        ("where", "48.13{0}1, 11.5755"),
        ("cell", "8928308{0}80fffff"),
        ("cell", "8FVC9G8F+6{1}"),
        ("cell", "33UXP0{0}44"),
        ("geohash6", "u4pru{0}"),
        ("quadkey", "120210{0}"),
        ("s2_cell", "51{0}0000000000000000"),
        ("h3_index", "61770016995829350{0}"),
        ("polygon", "{0}"),
    ],
)
def test_keys_of_a_place_are_left_out_unless_asked_for(tmp_path, name, pattern):
    cells = {name: [pattern.format(digit, "CFG"[digit]) for digit in range(3)]}
    assert learn_with(tmp_path, cells).left_out[name] == "a geometry or the key of a place"
    assert learn_with(tmp_path, cells, features=(name,)).sample.features[0].name == name


def levels_for_find(folder, cells, marked, examples=None):
    pd.DataFrame({"kind": cells, "known": marked * 1}).to_csv(folder / "data.csv", index=False)
    if examples is None:
        rows = draw_for_find(table_of(folder / "data.csv"), label="known")
    else:
        pd.DataFrame({"kind": examples}).assign(known=1).to_csv(folder / "examples.csv", index=False)
        rows = draw_for_find(table_of(folder / "data.csv"), examples=table_of(folder / "examples.csv"))
    return rows.sample.features[0].levels


def test_spellings_that_differ_in_outcome_stay_apart(tmp_path):
    genes = np.resize(["AA", "aa", "Aa", "aa"], 400)
    assert learn_with(tmp_path, {"gene": genes}).sample.features[1].levels == ("AA", "Aa", "aa")
    assert levels_for_find(tmp_path, genes, np.arange(400) % 8 == 1) == ("AA", "Aa", "aa")
    with pytest.raises(InputError, match="column 'kind' holds 'AA', 'Aa', 'aa', whose case may or may not matter"):
        levels_for_find(tmp_path, genes, np.zeros(400, int), examples=["aa"] * 40)


def test_examples_typed_in_another_case_are_of_the_same_category(tmp_path):
    sides, marked = np.resize(["north", "North", "south"], 300), np.arange(300) < 40
    assert len(levels_for_find(tmp_path, np.where(marked, "NORTH", sides), marked)) == 2
    assert len(levels_for_find(tmp_path, sides, marked, examples=["north"] * 40)) == 2


def test_a_code_is_one_category_with_or_without_a_decimal_point(tmp_path):
    columns = learn_with(tmp_path, {"site": ["2", "2", "2.0", "3", "-9.0"]}, categories=("site",), missing=("-9",))
    assert columns.sample.features[1].levels == ("2", "3")


def test_an_earlier_result_is_not_learned_from(tmp_path):
    columns = learn_with(tmp_path, {"predicted": ["a", "b"], "score": WHOLE, "probability": WHOLE / 50})
    assert [feature.name for feature in columns.sample.features] == ["x"]


def test_options_override_the_choice(tmp_path):
    cells = {"id": np.arange(ROWS), "b1": WHOLE, "b2": WHOLE, "site": [1, 2, 3]}
    columns = learn_with(tmp_path, cells, features=("ID,b*", "site"), ignore=("b2",), categories=("site",))
    assert [(feature.name, feature.levels) for feature in columns.sample.features] == [
        ("id", ()),
        ("b1", ()),
        ("site", ("1", "2", "3")),
    ]
    with pytest.raises(InputError, match=r"`ignore`: data\.csv has no column 'b3'; it has 'x', 'class', 'id'"):
        learn_with(tmp_path, cells, ignore=("b3",))
    with pytest.raises(InputError, match=r"no column to learn from .'x' is named by `ignore`"):
        learn_with(tmp_path, {}, ignore=("x",))


@pytest.mark.parametrize(
    ("cells", "message"),
    [([f"{number} kg" for number in WHOLE], "has a unit"), ([*WHOLE[:60], *["<1"] * 40], "'<1' is not a number")],
)
def test_measurements_are_not_quietly_made_categories(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        learn_with(tmp_path, {"weight": cells})


def test_a_category_takes_its_commonest_spelling_and_says_so(tmp_path):
    columns = learn_with(tmp_path, {"city": ["Oslo", "OSLO", "Oslo", "NA", "Oslo"]})
    assert columns.sample.features[1].levels == ("NA", "Oslo")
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
    columns = draw_for_fit(table_of(shared / "tables" / name), label="class", max_rows=2_000)
    assert (len(columns.sample.features), set(columns.left_out)) == (features, {"class", *left_out})
