import numpy as np
import pandas as pd
import polars as pl
import pytest
from clouds import balanced_error, fitted, two_clouds
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM
from sklearn.utils.estimator_checks import parametrize_with_checks

import limen
from limen import SignificanceClassifier


@parametrize_with_checks(
    [
        SignificanceClassifier(),
        SignificanceClassifier("gaussian"),
        SignificanceClassifier("gaussian", calibration="chi2"),
        SignificanceClassifier("mixture"),
        SignificanceClassifier(LogisticRegression()),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "statistic", [LogisticRegression(), RandomForestClassifier(20), IsolationForest(n_estimators=20), OneClassSVM()]
)
def test_any_classifier_or_outlier_detector_is_a_statistic(statistic):
    examples, rows, truth = two_clouds(distance=6, columns=2)
    assert balanced_error(truth, fitted(examples, rows, statistic=statistic).predict(rows)) < 0.15


@pytest.mark.parametrize("statistic", ["auto", "gaussian", "mixture"])
def test_scores_ignore_the_batch_the_layout_the_dtype_and_the_threads(statistic, monkeypatch):
    examples, rows, _ = two_clouds(unlabelled=70_000)
    examples, rows = np.round(examples * 100), np.round(rows * 100)
    model = fitted(examples, rows, statistic=statistic)
    scores = model.score_samples(rows)
    np.testing.assert_array_equal([model.score_samples(rows[[row]])[0] for row in range(0, 70_000, 997)], scores[::997])
    np.testing.assert_array_equal(model.score_samples(np.asfortranarray(rows, np.int16)), scores)
    monkeypatch.setenv("LIMEN_THREADS", "1")
    np.testing.assert_array_equal(fitted(examples, rows, statistic=statistic).score_samples(rows), scores)


def test_units_and_offsets_of_columns_do_not_matter():
    examples, rows, _ = two_clouds()
    scale, offset = np.array([1e-6, 1, 1e9, 3]), np.array([0, 1.7e9, 0, -5])
    moved = fitted(examples * scale + offset, rows * scale + offset).predict(rows * scale + offset)
    assert np.mean(moved != fitted(examples, rows).predict(rows)) < 0.003


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_categories_and_missing_values_are_learned_from(frame):
    rng = np.random.default_rng(0)
    kind, gap = rng.choice(["wire", "card", "cash"], 3000), rng.random(3000) < 0.4
    X = frame({"kind": kind, "amount": np.where(gap, np.nan, rng.normal(size=3000))})
    truth = (kind == "wire") & gap
    y = np.where(truth & (rng.random(3000) < 0.2), "known", "Unknown")
    model = SignificanceClassifier(random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.predict(X) == "known", truth)
    assert model.predict(frame({"kind": ["cheque"], "amount": [0.5]})) == "Unknown"


def test_a_rare_level_among_hundreds_can_mark_the_class():
    rng = np.random.default_rng(0)
    shop = np.r_[np.full(25, 999), rng.integers(200, size=8000)]
    X = pd.DataFrame({"shop": shop.astype(str), "amount": rng.normal(size=len(shop))})
    model = SignificanceClassifier(random_state=0).fit(X, np.arange(len(X)) < 15)
    assert balanced_error(shop == 999, model.predict(X)) < 0.01


@pytest.mark.parametrize("scoring", [None, limen.separation_scorer])
def test_a_grid_search_needs_no_negatives(scoring):
    examples, rows, _ = two_clouds()
    X = np.vstack([examples, rows])
    pipeline = make_pipeline(StandardScaler(), SignificanceClassifier("gaussian", random_state=0))
    grid = {"significanceclassifier__acceptance": [0.05, 0.95, 1.0]}
    search = GridSearchCV(pipeline, grid, scoring=scoring, cv=StratifiedKFold(3, shuffle=True, random_state=0))
    assert list(search.fit(X, np.arange(len(X)) < 100).best_params_.values()) == [0.95]


def test_separation_is_examples_found_less_unlabelled_rows_found():
    assert limen.separation_score([1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0]) == 0.75


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, [1] + [0] * 9, "two examples at least"),
        ({}, [0, 1, 2, 0, 0] * 2, "pass `y == wanted`"),
        ({"statistic": "forest"}, [0, 1] * 5, "choose from auto, gaussian"),
        ({"statistic": StandardScaler()}, [0, 1] * 5, "gives no scores"),
        ({"calibration": "chi2"}, [0, 1] * 5, "only for the statistic 'gaussian'"),
        ({"statistic": "gaussian", "calibration": "chi2"}, [0, 1] * 5, r"more examples \(5\) than columns \(6\)"),
    ],
)
def test_mistakes_are_named(options, y, message):
    with pytest.raises(limen.InputError, match=message):
        SignificanceClassifier(**options).fit(np.random.default_rng(0).random((10, 6)), y)


def test_oregano_is_told_from_other_herbs_as_well_as_by_dd_simca(shared):
    table = pd.read_csv(shared / "tables/oregano_nir.csv.gz")
    train, test = (table[table["subset"] == subset] for subset in ("train", "test"))
    found = fitted(train.iloc[:, 2:-1], test.iloc[:, 2:-1]).predict(test.iloc[:, 2:-1].to_numpy())
    genuine = (test["class"] == "Oregano").to_numpy()
    assert found[genuine].sum() >= 17
    assert not found[~genuine].any()
