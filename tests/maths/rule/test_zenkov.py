"""The paper's method, held to its equations, to the exact costs of its examples, and to NIST's certified fits."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression

from limen import BoundaryClassifier
from limen.maths.rule.costs import choose, pair_standings
from limen.maths.rule.formula import Formula
from limen.maths.rule.posterior import Posterior, learn_series
from limen.maths.rule.problem import Problem
from limen.maths.rule.search.bases import fixed_terms
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.solvers.logistic import Design
from limen.maths.rule.solvers.newton import class_probabilities
from limen.maths.rule.solvers.paper import iterate, least_squares
from limen.maths.rule.terms import Factor

PAPER = runpy.run_path(str(Path(__file__).parents[3] / "docs" / "figures" / "zenkov.py"))
PLANE = PAPER["PLANE"]


def plain_iteration(terms, target, schedule, power):
    """Equation 7 as it is printed."""
    steps = [np.linalg.solve(terms.T @ terms, terms.T @ target)]
    for sharpness in schedule:
        weights = np.exp(-sharpness * np.abs(terms @ steps[-1] / np.linalg.norm(steps[-1])) ** power)
        steps.append(np.linalg.solve((terms.T * weights) @ terms, (terms.T * weights) @ target))
    return steps


@pytest.mark.parametrize(("weighting", "power"), [("absolute", 1), ("squared", 2)])
def test_the_paper_solver_takes_the_printed_steps_and_keeps_the_best(weighting, power):
    rows, labels = PLANE.draw(500)
    schedule = (1, 1, 2, 2, 3)
    model = BoundaryClassifier(PLANE.costs, "linear", solver="paper", weighting=weighting, schedule=schedule)
    model.fit(rows, labels)
    terms = np.column_stack([np.ones(500), rows])
    steps = plain_iteration(terms, PLANE.costs[labels, 0] - PLANE.costs[labels, 1], schedule, power)
    costs = [PLANE.costs[labels, (terms @ step > 0) * 1].mean() for step in steps]
    assert model.history_ == pytest.approx(costs)
    assert model.decision_function(rows) == pytest.approx(terms @ steps[np.argmin(costs)] / 3, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "exact"), [("UNEVEN", 0.26958), ("FAR", 0.07064), ("NEAR", 0.33932), ("PLANE", 0.07316)]
)
def test_the_grid_gives_the_exact_bayes_cost(name, exact):
    assert PAPER[name].true_cost() == pytest.approx(exact, abs=2e-5)


@pytest.mark.parametrize("solver", ["paper", "auto"])
@pytest.mark.parametrize(
    ("name", "basis", "best"),
    [
        ("UNEVEN", "linear", 0.26958),
        ("FAR", "linear", 0.07064),
        ("FAR", "quadratic", 0.07064),
        ("NEAR", "linear", 0.33947),
        ("NEAR", "quadratic", 0.33932),
        ("PLANE", "linear", 0.09356),
        ("PLANE", "squares", 0.08638),
        ("PLANE", "quadratic", 0.07316),
    ],
)
def test_each_basis_comes_within_two_percent_of_the_best_of_its_form(name, basis, best, solver):
    example = PAPER[name]
    model = BoundaryClassifier(example.costs, basis, solver=solver, random_state=0).fit(*example.draw(50_000))
    assert 0.998 * best < example.true_cost(model.predict) < 1.02 * best


@pytest.mark.parametrize(
    "options", [{"basis": "quadratic", "solver": "paper"}, {"basis": "quadratic"}, {"max_terms": 8}]
)
def test_posteriors_are_within_fifteen_thousandths_of_the_truth(options):
    model = BoundaryClassifier(PLANE.costs, random_state=0, **options).fit(*PLANE.draw(10_000))
    rows, _ = PLANE.draw(20_000, seed=1)
    joint, probabilities = PLANE.joint(rows), model.predict_proba(rows)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert np.abs(probabilities - joint / joint.sum(axis=1, keepdims=True)).mean() < 0.015


def test_the_series_of_published_rules_alone_is_as_close():
    (training, labels), (rows, _) = PLANE.draw(20_000), PLANE.draw(20_000, seed=1)
    problem = Problem(training.T.copy(), labels, np.ones(20_000), PLANE.costs)
    settings = RuleSettings("quadratic", solver="paper")
    design = Design.of(fixed_terms([Factor(0), Factor(1)], settings), problem.columns)
    series = learn_series(design, problem, lambda task: iterate(design, task, settings).coefficients)
    joint = PLANE.joint(rows)
    assert (
        np.abs(class_probabilities(series.log_odds(rows)).T - joint / joint.sum(axis=1, keepdims=True)).mean() < 0.015
    )


def test_a_series_of_lines_follows_a_posterior_that_is_not_logistic():
    rng = np.random.default_rng(0)
    rows = rng.standard_t(2, (5000, 1))
    truth = 0.5 + np.arctan(4 * rows[:, 0]) / np.pi
    labels = rng.random(5000) < truth
    models = BoundaryClassifier(PLANE.costs, "linear"), LogisticRegression()
    ours, theirs = (np.abs(model.fit(rows, labels).predict_proba(rows)[:, 1] - truth).mean() for model in models)
    assert ours < theirs / 2


def test_rules_that_cross_still_give_a_monotone_posterior():
    levels, slopes = np.array([-1.0, 0, 1]), np.array([[0.2], [3], [1]])
    posterior = Posterior(Formula(((Factor(0),),), -levels, slopes), levels)
    odds = posterior.log_odds(np.linspace(-9, 9, 500)[:, None])[0]
    assert (np.diff(odds) > 0).all()
    assert posterior.log_odds(np.zeros((1, 1))) == pytest.approx(0)


@pytest.mark.parametrize("solver", ["paper", "auto"])
def test_an_empty_region_is_reported_in_words(solver):
    """Inequalities 8 and 9: class 1 hides inside class 2, and deciding for it is dear."""
    rows, labels = PAPER["Example"]((0,), ((2.25,),), first_prior=0.5).draw(5000)
    model = BoundaryClassifier([[0, 1], [4, 0]], "quadratic", solver=solver, random_state=0)
    model.fit(rows, np.array(["inner", "outer"])[labels])
    assert set(model.predict(rows)) == {"outer"}
    assert 'decides "inner" for no training row' in model.formula()


def test_pairs_that_disagree_give_the_decision_of_least_greatest_regret():
    # Pairs (0, 1), (0, 2), (1, 2). First 1 beats 0, 0 beats 2, and 2 beats 1 narrowly; then 2 beats both.
    savings = np.array([[0.5, 0.9], [-0.4, 0.1], [0.1, 0.1]])
    assert choose(pair_standings(savings, 3)).tolist() == [1, 2]


def test_screening_keeps_the_features_best_correlated_with_the_class():
    X, y = load_breast_cancer(return_X_y=True)
    model = BoundaryClassifier(basis="linear", screen=3, solver="paper").fit(X, y)
    correlations = np.abs(np.corrcoef(X.T, y)[-1, :-1])
    assert set(model.model_.discriminant.used) == set(np.argsort(correlations)[-3:])


def test_dependent_terms_are_reported():
    rows, labels = PLANE.draw(200)
    model = BoundaryClassifier(basis="linear", solver="paper")
    assert "rank-deficient" not in model.fit(rows, labels).formula()
    assert "rank-deficient" in model.fit(np.column_stack([rows, rows.sum(axis=1)]), labels).formula()


@pytest.mark.parametrize("name", ["Longley", "Pontius", "Filip", *(f"Wampler{number}" for number in range(1, 6))])
def test_least_squares_matches_nist_to_five_digits(shared, name):
    text = (shared / "nist" / f"{name}.dat").read_text()
    certified = np.array(re.findall(r"^\s*B\d+\s+(\S+)", text, re.MULTILINE), float)
    target, *columns = np.loadtxt(text.splitlines()[60:]).T
    if len(columns) == 1:
        columns = [columns[0] ** power for power in range(1, len(certified))]
    design = Design.of([(Factor(index),) for index in range(len(columns))], np.array(columns))
    coefficients, rank = least_squares(design.matrix, target, np.ones(len(target)))
    assert rank == len(certified)
    assert design.in_units(coefficients[None])[0] == pytest.approx(certified, rel=1e-5, abs=0)
