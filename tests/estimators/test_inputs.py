import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator

from limen import BoundaryClassifier, SignificanceClassifier
from limen.core.arrow import count_unseen
from limen.core.features import UNSEEN, Feature, numbered_features
from limen.errors import InputError
from limen.estimators import inputs
from limen.estimators.inputs import adopt_features, learn_rows, read_rows

NAN = np.nan
MIXED = {
    "size": [1.5, None, 3.0],
    "colour": ["red", " blue", None],
    "open": [True, False, True],
    "since": [datetime.datetime(1970, 1, 3, 12), None, datetime.datetime(1969, 12, 31)],
}
ENCODED = [[1.5, 1, 1, 2.5], [NAN, 0, 0, NAN], [3, NAN, 1, -1]]
FRAMES = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda data: pd.DataFrame(data, dtype=object),
    "pandas nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "pandas categorical": lambda data: pd.DataFrame(data).astype({"colour": "category"}),
    "polars": pl.DataFrame,
    "polars categorical": lambda data: pl.DataFrame(data).cast({"colour": pl.Categorical}),
    "arrow": pa.table,
}


@pytest.fixture(params=FRAMES)
def frame(request):
    return FRAMES[request.param]


def test_every_kind_of_frame_gives_the_same_matrix(frame):
    estimator = BaseEstimator()
    rows, features = learn_rows(estimator, frame(MIXED))
    assert_array_equal(rows, ENCODED)
    colour = Feature("colour", "category", ("blue", "red"))
    assert features == (Feature("size"), colour, Feature("open"), Feature("since", "date"))
    assert list(estimator.feature_names_in_) == list(MIXED)


def test_new_rows_match_categories_in_any_case_and_may_have_further_columns(frame):
    estimator = BaseEstimator()
    _, features = learn_rows(estimator, frame(MIXED))
    rows = read_rows(estimator, frame({"label": [1, 2, 3]} | MIXED | {"colour": ["RED ", "green", ""]}), features)
    assert_array_equal(rows[:, 1], [1, UNSEEN, NAN])
    assert count_unseen(rows, features) == {"colour": 1}


def test_categories_that_differ_only_in_case_stay_apart():
    rows, features = learn_rows(BaseEstimator(), pd.DataFrame({"genotype": ["AA", "Aa", "aa"]}))
    assert features[0].levels == ("AA", "Aa", "aa")
    assert_array_equal(rows[:, 0], [0, 1, 2])


def test_spellings_are_one_category_unless_they_differ_in_outcome(frame):
    rng = np.random.default_rng(0)
    side, gene = rng.choice(["north", "North", "NORTH", "south"], 300), rng.choice(["AA", "Aa", "aa"], 300)
    y = (side == "south") | (gene == "aa")
    _, features = learn_rows(BaseEstimator(), frame({"colour": side.tolist(), "gene": gene.tolist()}), y)
    assert [level.lower() for level in features[0].levels] == ["north", "south"]
    assert features[1].levels == ("AA", "Aa", "aa")


def test_a_mixed_list_keeps_its_numbers():
    rows, features = learn_rows(BaseEstimator(), [list(row) for row in zip(*MIXED.values(), strict=True)])
    assert_array_equal(rows, ENCODED)
    assert [feature.name for feature in features] == ["x0", "x1", "x2", "x3"]


def test_a_plain_array_is_not_copied():
    X = np.ones((3, 2), np.float32)
    assert read_rows(BaseEstimator(), X, numbered_features(2)) is X


def test_masked_values_are_missing():
    rows, _ = learn_rows(BaseEstimator(), np.ma.masked_equal([[1, -9], [2, 3]], -9))
    assert_array_equal(rows, [[1, NAN], [2, 3]])


def test_numbers_given_for_a_category_are_its_values_and_not_positions():
    features = (Feature("x0", "category", ("10", "20")),)
    assert_array_equal(read_rows(BaseEstimator(), np.array([[20.0], [0.0], [NAN]]), features), [[1], [UNSEEN], [NAN]])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[np.inf]], "infinity"),
        (pl.DataFrame({"a": [np.inf]}), "infinity"),
        (sparse.eye(2) * np.inf, "infinity"),
        ([1, 2], "Expected 2D array"),
        (pd.DataFrame({"a": []}), "0 sample"),
        (pa.table({"a": [[1]]}), "column 'a' holds list"),
    ],
)
def test_unusable_input_is_refused(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        learn_rows(BaseEstimator(), X)


def test_a_saved_model_names_what_does_not_match():
    estimator, features = BaseEstimator(), (Feature("a"), Feature("b"))
    adopt_features(estimator, features)
    with pytest.raises(ValueError, match="now missing:\n- b"):
        read_rows(estimator, pd.DataFrame({"a": [1]}), features)
    with pytest.raises(InputError, match=r"column 'b' holds .*string, but the model learned it as a number"):
        read_rows(estimator, pd.DataFrame({"a": [1], "b": ["x"]}), features)


@pytest.mark.parametrize("model", [BoundaryClassifier(basis="linear"), SignificanceClassifier("gaussian")])
@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
def test_a_sparse_matrix_gives_the_dense_ones_model_and_is_never_dense_as_a_whole(model, kind, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.poisson(0.6, (900, 4)) * rng.random((900, 4))
    y = (X[:, 0] > X[:, 1]) & (rng.random(900) < 0.5)
    X[5, 2] = NAN
    expected = model.set_params(random_state=0).fit(X, y).predict_proba(X)
    monkeypatch.setattr(inputs, "_DENSE_CELLS", 1000)
    monkeypatch.delattr(inputs.SparseRows, "__array__")
    assert_allclose(model.fit(kind(X), y).predict_proba(kind(X)), expected, rtol=1e-6)
