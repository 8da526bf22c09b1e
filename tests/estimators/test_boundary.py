import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_breast_cancer, make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, SplineTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from limen import BoundaryClassifier, InputError


@parametrize_with_checks([BoundaryClassifier(max_terms=3)])
def test_it_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"income": rng.lognormal(10, 0.6, 800), "home": rng.choice(["own", "rent"], 800)})
    risk = np.abs(np.log(frame.income) - 10) * 5 + 2 * (frame.home == "rent") + rng.logistic(size=800)
    return frame, np.where(risk > 4, "bad", "good")


def fit(data, **options):
    return BoundaryClassifier(**{"max_terms": 5, "random_state": 0} | options).fit(*data)


def test_the_printed_formula_is_the_model(loans):
    model = fit(loans, costs=[[0, 5], [1, 0]])
    decision, *lines = model.formula().splitlines()
    assert decision == 'Decide "good" where score > 0, otherwise "bad".'
    text = " ".join(line for line in lines if line.startswith(("score", " "))).removeprefix("score = ")
    source = text.replace("[", "(").replace("]", ")").replace(" = ", " == ").replace("^", "**")
    worked_out = [eval(source, {}, row) for row in loans[0].to_dict("records")]
    assert worked_out == pytest.approx(model.decision_function(loans[0]), abs=1e-12)
    assert max(len(number.replace(".", "").strip("0")) for number in re.findall(r"[\d.]+", text)) <= 5


def test_probabilities_give_the_decision_under_the_costs(loans):
    model = fit(loans, costs=[[0, 5], [1, 0]])
    cheapest = (model.predict_proba(loans[0]) @ model.costs).argmin(axis=1)
    assert np.array_equal(model.classes_[cheapest], model.predict(loans[0]))


def test_a_frame_of_costs_is_matched_by_its_labels(loans):
    by_truth = pd.DataFrame([[1, 0], [0, 5]], index=["good", "bad"], columns=["bad", "good"])
    for costs in (by_truth, by_truth.T.rename_axis("decision")):
        assert fit(loans, costs=costs, basis="linear").model_.costs.tolist() == [[0, 5], [1, 0]]


def test_costs_by_row_that_follow_a_matrix_give_its_decisions(loans):
    frame, y = loans
    row_costs = pd.DataFrame({"good": 3.0 * (y == "bad"), "bad": 1.0 * (y == "good")})
    by_row = BoundaryClassifier(basis="linear", random_state=0).fit(frame, y, row_costs=row_costs)
    assert np.mean(by_row.predict(frame) == fit(loans, costs=[[0, 3], [1, 0]], basis="linear").predict(frame)) > 0.9
    assert by_row.model_.costs.tolist() == [[0, 3], [1, 0]]


def test_polars_gives_the_formula_that_pandas_does(loans):
    frame, y = loans
    assert fit((pl.DataFrame(frame.to_dict("list")), y)).formula() == fit(loans).formula()


def test_an_estimator_made_from_its_model_predicts_and_refits_the_same(loans):
    model = fit(loans, costs=[[0, 2], [1, 0]])
    copy = BoundaryClassifier.from_model(model.model_)
    assert np.array_equal(copy.predict(loans[0]), model.predict(loans[0]))
    assert copy.fit(*loans).formula() == model.formula()


def test_a_transformer_serves_as_the_basis():
    X, y = make_circles(300, noise=0.05, factor=0.5, random_state=0)
    splines, squares = fit((X, y), basis=SplineTransformer()), fit((X, y), basis=FunctionTransformer(np.square))
    assert splines.score(X, y) == squares.score(X, y) == 1
    assert "x0_sp_3" in splines.formula()


def test_it_works_in_a_pipeline_and_a_grid_search():
    X, y = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    pipeline = make_pipeline(StandardScaler(), BoundaryClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"boundaryclassifier__basis": ["linear", "squares"]}, cv=2).fit(X, y)
    assert search.best_params_ == {"boundaryclassifier__basis": "squares"}


@pytest.mark.parametrize(
    ("table", "wanted", "most"), [("magic.csv.gz", "hadron", 0.85), ("german_credit.csv", "bad", 1.1)]
)
def test_on_real_tables_it_is_as_cheap_and_as_well_calibrated_as_logistic_regression(shared, table, wanted, most):
    frame = pd.read_csv(shared / "tables" / table)
    y, X = (frame.pop("class") == wanted).to_numpy(int), pd.get_dummies(frame, dtype=float)
    costs, results = np.array([[0, 1], [5, 0]]), []
    for seed in range(3):  # one split of a small table is off by a tenth either way
        X_train, X_test, y_train, y_test = train_test_split(X, y, train_size=min(len(y) // 2, 3000), random_state=seed)
        theirs = make_pipeline(StandardScaler(), LogisticRegression()).fit(X_train, y_train).predict_proba(X_test)
        grown, line = (fit((X_train, y_train), costs=costs, basis=basis, max_terms=30) for basis in ("auto", "linear"))
        spent = [costs[y_test, decided].mean() for decided in (grown.predict(X_test), (theirs @ costs).argmin(axis=1))]
        results.append(spent + [brier_score_loss(y_test, each[:, 1]) for each in (line.predict_proba(X_test), theirs)])
    own_cost, their_cost, own_brier, their_brier = np.mean(results, axis=0)
    assert own_cost < most * their_cost and own_brier <= their_brier


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": np.ones((3, 3))}, r"shape \(3, 3\); 2 classes need"),
        ({"costs": [[0, np.nan], [1, 0]]}, "missing or infinite"),
        ({"costs": np.zeros((2, 2))}, "every decision costs the same"),
        ({"costs": np.eye(2)}, "if they are gains"),
        ({"costs": pd.DataFrame(1 - np.eye(2))}, "one column for the class 'bad'"),
        ({"costs": {"bad": 5}}, "a table of numbers"),
        ({"costs": pl.DataFrame({"good": [0, 1], "bad": [5, 0]})}, "no row labels"),
        ({"basis": "cubic"}, "choose from auto, additive, linear, squares, quadratic"),
        ({"max_terms": 0}, "from 1 to 200"),
        ({"max_terms": 2.5}, "give a whole number"),
        ({"terms": 6}, "from 0 to 5, or raise max_terms"),
        ({"terms": 2, "basis": "linear"}, "is fixed"),
        ({"weighting": "squared"}, "choose the solver 'paper' too"),
    ],
)
def test_a_bad_option_is_refused_with_its_remedy(loans, options, message):
    with pytest.raises(InputError, match=message):
        fit(loans, **options)


def test_what_is_too_large_is_refused():
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.raises(InputError, match="4,185 terms, over the limit of 2,000; keep fewer features with screen"):
        fit((np.tile(X, 3), y), basis="quadratic")
    with pytest.raises(InputError, match="150 classes, over the limit of 100"):
        fit((X, np.arange(len(X)) % 150))


def test_bad_weights_and_costs_by_row_are_refused(loans):
    with pytest.raises(InputError, match="from zero up"):
        BoundaryClassifier().fit(*loans, sample_weight=-np.ones(800))
    with pytest.raises(InputError, match=r"shape \(800, 4\), not \(800, 2\)"):
        BoundaryClassifier().fit(*loans, row_costs=np.ones((800, 4)))
    with pytest.raises(InputError, match="give only one"):
        BoundaryClassifier(1 - np.eye(2)).fit(*loans, row_costs=np.ones((800, 2)))


@pytest.mark.parametrize("basis", ["linear", "quadratic"])
def test_max_terms_keeps_the_strongest_terms_of_a_fixed_basis(basis):
    X = np.random.default_rng(0).normal(size=(800, 8))
    rule = BoundaryClassifier(basis=basis, max_terms=2).fit(X, X[:, 2] - X[:, 6] > 0).model_
    assert rule.size.terms == 2 and rule.discriminant.used.tolist() == [2, 6]
