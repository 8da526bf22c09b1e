import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from job_inputs import table_columns

import limen
from limen.core.sample import Quota
from limen.estimators import lazy

CASES = pytest.mark.parametrize(
    ("kind", "label"), [("SignificanceClassifier", "known"), ("BoundaryClassifier", "outcome")]
)


@pytest.fixture(scope="module")
def loans():
    return pd.DataFrame(table_columns(600))


def refuse_to_compute(*_, **__):
    pytest.fail("something was computed")


@CASES
@pytest.mark.parametrize("form", ["array", "frame"])
def test_a_dask_collection_gives_the_answers_of_its_data_and_only_on_demand(loans, kind, label, form):
    X, y = loans[["income", "debt", "region"]], loans[label]
    if form == "frame":
        lazy_X, lazy_y = dd.from_pandas(X, npartitions=3), dd.from_pandas(y, npartitions=4)
    else:
        X, y = X[["income", "debt"]].to_numpy(), y.to_numpy(str)
        lazy_X, lazy_y = da.from_array(X, ((250, 0, 350), 1)), da.from_array(y, 170)
    expected = getattr(limen, kind)(random_state=0).fit(X, y)
    model = getattr(limen, kind)(random_state=0).fit(lazy_X, lazy_y)
    for method in ("predict", "decision_function", "predict_proba", "p_values"):
        if hasattr(expected, method):
            with dask.config.set(scheduler=refuse_to_compute):
                answer = getattr(model, method)(lazy_X)
            np.testing.assert_array_equal(answer.compute(), getattr(expected, method)(X))


def test_a_lazy_answer_belongs_to_the_model_of_its_time(loans):
    X, y = loans[["income", "debt"]].to_numpy(), loans["outcome"].to_numpy(str)
    model = limen.BoundaryClassifier(basis="linear", random_state=0).fit(X, y)
    expected, answer = model.predict(X), model.predict(da.from_array(X, 200))
    model.fit(-X, y)
    np.testing.assert_array_equal(answer.compute(), expected)


def test_predictions_line_up_with_a_frame_whose_files_dask_reads_in_other_batches(loans, tmp_path):
    dd.from_pandas(loans, npartitions=20).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    X = frame[["income"]].astype("float32")
    model = limen.BoundaryClassifier(basis="linear", random_state=0).fit(X, frame["outcome"])
    decided = frame.assign(predicted=model.predict(X)).compute()
    np.testing.assert_array_equal(decided["predicted"], model.predict(decided[["income"]].astype("float32")))


def test_wrong_columns_are_refused_at_once(loans):
    model = limen.BoundaryClassifier(basis="linear").fit(loans[["income", "debt"]], loans["outcome"])
    with pytest.raises(ValueError, match="debt"):
        model.predict(dd.from_pandas(loans[["income"]], npartitions=2))


def test_a_large_array_is_sampled_by_class_whatever_its_chunks():
    numbers = np.arange(100_000)
    y = (numbers % 1000 == 7).astype(int)
    samples = [
        lazy.gather((da.from_array(numbers[:, None], chunk), da.from_array(y, 30_000), numbers), Quota(800), 0)
        for chunk in (7_000, 100_000)
    ]
    (X, labels, groups), weights = samples[0]
    np.testing.assert_array_equal(X, samples[1][0][0])
    np.testing.assert_array_equal(labels, y[X[:, 0]])
    np.testing.assert_array_equal(groups, X[:, 0])
    assert np.bincount(labels).tolist() == [700, 100]
    assert np.bincount(labels, weights) == pytest.approx([99_900, 100])
    assert X[labels == 0].mean() == pytest.approx(50_000, rel=0.07)


def test_rows_and_labels_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match=r"inconsistent numbers of samples: \[10, 8\]"):
        limen.BoundaryClassifier().fit(da.zeros((10, 2)), da.arange(8) % 2)


def merged_frame():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"key": rng.permutation(3000), "x": rng.normal(size=3000), "z": rng.normal(size=3000)})
    outcomes = rows[["key"]].assign(y=rows.x > 0.5).sort_values("key", ignore_index=True)
    return rows, dd.from_pandas(rows, npartitions=6).merge(dd.from_pandas(outcomes, npartitions=6), on="key")


def test_rows_keep_their_labels_through_a_shuffle():
    rows, merged = merged_frame()
    for _ in range(3):
        rule = limen.BoundaryClassifier(basis="linear").fit(merged[["x", "z"]], merged.y, groups=merged.key // 2)
        assert rule.score(rows[["x", "z"]], rows.x > 0.5) > 0.99


def test_rows_and_labels_from_different_shuffles_are_refused():
    _, merged = merged_frame()
    for X, y in ((merged[["x", "z"]].values, merged.y.values), (merged[["x", "z"]], merged.y.compute())):
        with pytest.raises(limen.InputError, match="no common order"):
            limen.BoundaryClassifier().fit(X, y)
