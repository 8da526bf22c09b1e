import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from scipy.stats import norm

import limen
from limen import BoundaryClassifier, InputError
from limen.core.features import numbered_features
from limen.core.sample import Sample
from limen.frontends.cli.fit import fit as command
from limen.maths.rule.formula import Formula
from limen.maths.rule.further import learn_further
from limen.maths.rule.posterior import Posterior
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.terms import Factor, monotone_sign


def applicants(count=2000, seed=0):
    """Mostly safer with income and riskier with debt, with a bump and a product that both go against that."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(count, 3)), columns=["income", "debt", "age"])
    frame["home"] = rng.choice(["own", "rent"], count)
    safety = frame.income * (1 + frame.age) - 3 * frame.income.between(0.5, 1) - frame.debt * (frame.home == "rent")
    frame.loc[rng.random(count) < 0.1, "income"] = np.nan
    return frame, np.where(2 * safety + rng.logistic(size=count) > 0, "good", "bad")


def least_rise(model, name, direction):
    """Of the score and of the probability, along one feature, for rows with extreme and missing values."""
    rng, grid = np.random.default_rng(1), np.r_[-1e30, -1e6, np.linspace(-4, 4, 81), 1e6, 1e30][::direction]
    others = rng.choice([np.nan, -1e9, -2, -0.3, 0.7, 3, 1e9], (60, 3))
    frame = pd.DataFrame(others.repeat(len(grid), axis=0), columns=["income", "debt", "age"])
    frame = frame.assign(home=rng.choice(["own", "rent", "boat"], 60).repeat(len(grid)), **{name: np.tile(grid, 60)})
    values = model.decision_function(frame), model.predict_proba(frame)[:, 1]
    return [np.diff(each.reshape(60, -1)).min() for each in values]


@pytest.mark.parametrize("options", [{}, {"basis": "additive"}, {"basis": "linear"}, {"min_recall": {"bad": 0.9}}])
def test_monotone_features_are_so_for_every_input(options):
    directions = {"income": 1, "debt": -1, "age": 1}
    model = BoundaryClassifier([[0, 3], [1, 0]], monotonic_cst=directions, **options).fit(*applicants(1000))
    assert model.score(*applicants(seed=1)) > 0.7
    for name, direction in directions.items():
        score, probability = least_rise(model, name, direction)
        assert score >= 0 and probability > -1e-5


def test_without_the_constraint_those_rows_are_not_monotone():
    assert least_rise(BoundaryClassifier().fit(*applicants()), "income", 1)[0] < -1


def test_a_feature_that_goes_against_its_direction_is_left_out():
    X = np.random.default_rng(0).normal(size=(500, 2))
    for given in ([-1, 0], {0: -1}, {"x0": -1}):
        model = BoundaryClassifier(basis="linear", monotonic_cst=given).fit(X, X.sum(axis=1) > 0)
        assert model.model_.discriminant.used.tolist() == [1]


@pytest.mark.parametrize(
    ("kinds", "sign"),
    [
        (("value",), 1),
        (("shortfall",), -1),
        (("missing",), 0),
        (("value", "shortfall"), None),
        (("excess", "value"), None),
        (("excess", "up_to"), 1),
        (("excess", "over"), None),
        (("value", "missing"), 1),
    ],
)
def test_the_sign_that_makes_a_term_rise_with_one_feature_and_fall_with_another(kinds, sign):
    assert monotone_sign(tuple(map(Factor, (0, 1), kinds)), {0: 1, 1: -1}) == sign


def test_a_monotone_line_keeps_a_feature_that_is_wild_at_both_ends():
    X, y = patients(0)
    X[:3, 0], X[3:6, 0] = 99999999, -99999999
    model = BoundaryClassifier(basis="linear", monotonic_cst={0: -1}).fit(X, y)
    low, high = model.decision_function([[-1, 0, 0, 0], [2, 0, 0, 0]])
    assert low - high > 1.5


def test_an_additive_formula_has_curves_but_no_products():
    terms = BoundaryClassifier(basis="additive").fit(*applicants()).model_.discriminant.terms
    assert {len(term) for term in terms} == {1} and "over" in {term[0].kind for term in terms}


def patients(seed, count=1000):
    rng = np.random.default_rng(seed)
    ill = rng.random(count) < 0.2
    return rng.normal(size=(count, 4)) + np.outer(ill, [1.5, 0, 0, 0]), np.where(ill, "ill", "well")


def test_recall_holds_on_new_rows_at_little_more_than_the_least_cost():
    X, y = patients(99, 20_000)
    models = [BoundaryClassifier(min_recall={"ill": 0.9}, max_terms=3).fit(*patients(seed)) for seed in range(10)]
    recalls, alarms = (np.array([np.mean(m.predict(X[y == c]) == "ill") for m in models]) for c in ("ill", "well"))
    assert np.count_nonzero(recalls >= 0.9) >= 8 and recalls.mean() < 0.945
    assert np.mean(alarms - norm.sf(1.5 - norm.ppf(recalls))) < 0.02
    assert models[0].predict_proba(X)[:, 0].mean() == pytest.approx(0.2, abs=0.04)
    assert models[0].model_.costs.tolist() == [[0, 1], [1, 0]]


def test_a_recall_that_is_reached_anyway_changes_nothing():
    plain, kept = (BoundaryClassifier(min_recall=each).fit(*patients(0)) for each in (None, {"well": 0.5}))
    assert kept.formula().startswith(plain.formula())


@pytest.mark.parametrize("basis", ["auto", "scorecard"])
@pytest.mark.parametrize("by_row", [False, True])
@pytest.mark.parametrize("wanted", ["ill", "well"])
def test_a_referred_row_does_not_count_as_caught(basis, by_row, wanted):
    (X, y), (new, truths) = patients(0), patients(99, 10_000)
    costs = pd.DataFrame([[0, 4, 0.4], [1, 0, 0.4]], ["ill", "well"], ["ill", "well", "refer"])
    costs, given = (None, {"row_costs": costs.loc[y]}) if by_row else (costs, {})
    free, held = (
        BoundaryClassifier(costs, basis, 5, min_recall=each).fit(X, y, **given).predict(new[truths == wanted])
        for each in (None, {wanted: 0.8})
    )
    assert "refer" in free and np.mean(free == wanted) < 0.8 <= np.mean(held == wanted) < 0.97


def test_a_monotone_rule_that_refers_has_one_score_even_where_the_risk_took_a_series():
    X, y = patients(0)
    sample = Sample(X, numbered_features(4), (y == "ill") * 1, (0, 1), further=("refer",))
    rule = BoundaryClassifier(basis="linear").fit(X, sample.labels).model_
    line, levels = rule.posterior.formula, np.array([-1.0, 0.5, 2])
    series = Posterior(Formula(line.terms, line.constants - levels, line.coefficients.repeat(3, axis=0)), levels)
    settings, costs = RuleSettings(monotonic_cst={"x0": 1}), np.array([[0, 1, 0.2], [1, 0, 0.2]])
    banded = learn_further(sample, costs, settings, lambda *_: replace(rule, posterior=series))
    assert banded.bands.cutoffs == pytest.approx([-np.log(4), np.log(4)], abs=0.01)


def test_the_estimator_says_how_often_each_term_is_chosen():
    X, y = patients(0)
    model = BoundaryClassifier(terms=3, basis="additive").fit(X, y)
    formula, counts = model.formula(), model.times_chosen(X, y)
    assert len(counts) == 3 and {count for term, count in counts.items() if "x0" in term} == {5}
    assert model.formula() == formula
    with pytest.raises(InputError, match="other features"):
        model.times_chosen(X[:, :2], y)


def test_the_recalls_of_two_of_three_classes_hold_together():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 12_000, p=[0.15, 0.7, 0.15])
    X = rng.normal(size=(12_000, 2)) + np.outer(y, [1.5, 0])
    decided = BoundaryClassifier(min_recall={0: 0.85, 2: 0.85}, max_terms=3).fit(X[:2000], y[:2000]).predict(X[2000:])
    assert all(0.85 < np.mean(decided[y[2000:] == label] == label) < 0.93 for label in (0, 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotonic_cst": {"wage": 1}}, "'wage', which is none of the features 'income'"),
        ({"monotonic_cst": {"home": 1}}, "categories have no order"),
        ({"monotonic_cst": {"age": 2}}, "is 2.0 for 'age'; give 1"),
        ({"monotonic_cst": [1, 0]}, "each of the 4 features"),
        ({"monotonic_cst": {"age": 1}, "basis": "quadratic"}, "has squares"),
        ({"monotonic_cst": {"age": 1}, "solver": "paper"}, "keeps neither"),
        ({"min_recall": 0.9}, "give names with numbers"),
        ({"min_recall": {"bad": 95}}, "between 0 and 1"),
        ({"min_recall": {"ugly": 0.9}}, "none of the classes 'bad', 'good'"),
        ({"min_recall": {"bad": 0.999}}, "needs 999 independent rows"),
        ({"min_recall": {"bad": 0.97, "good": 0.97}}, "together; ask for less"),
    ],
)
def test_a_constraint_that_cannot_be_kept_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        BoundaryClassifier(max_terms=2, **options).fit(*applicants(300))


def test_the_command_keeps_the_constraints_in_its_model(tmp_path):
    frame, y = applicants(400)
    frame.assign(outcome=y).rename(columns={"debt": "debt, net"}).to_csv(tmp_path / "loans.csv", index=False)
    arguments = [str(tmp_path / "loans.csv"), "--label", "outcome", "--basis", "linear", "--json"]
    arguments += ["--monotonic-cst", "income=+1,debt, net=-1", "--min-recall", "bad=90%"]
    result = CliRunner().invoke(command, [*arguments, "--model", str(tmp_path / "rule.json")])
    assert 'at least 90% of "bad"' in json.loads(result.stdout)["formula"]
    loaded = limen.load(tmp_path / "rule.json")
    assert (loaded.monotonic_cst, loaded.min_recall) == ({"income": 1, "debt, net": -1}, {"bad": 0.9})
