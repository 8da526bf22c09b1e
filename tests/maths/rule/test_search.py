from itertools import combinations

import numpy as np
import pytest

from limen import BoundaryClassifier
from limen.core.features import numbered_features
from limen.maths.rule.formula import Formula
from limen.maths.rule.search.exchange import Pool
from limen.maths.rule.search.scan import Binned, Questions
from limen.maths.rule.solvers.logistic import Design, fit_logistic, refit
from limen.maths.rule.solvers.newton import Slope, log_loss
from limen.maths.rule.terms import KINDS, Factor, evaluate


def labelled(log_odds, rng):
    return log_odds + rng.logistic(size=len(log_odds)) > 0


@pytest.mark.parametrize("is_alone", [False, True])
@pytest.mark.parametrize("kind", ["excess", "shortfall", "over", "up_to"])
def test_the_scan_finds_the_knot_that_least_squares_would(kind, is_alone):
    rng = np.random.default_rng(0)
    column, (parent, gradient), weights = (
        rng.integers(9, size=(1, 300)) ** 2.0,
        rng.normal(size=(2, 300)),
        rng.random(300),
    )
    base, values = np.ones(300) if is_alone else parent, np.unique(column)

    def explained(*terms):
        pulls = np.array(terms) @ gradient
        return pulls @ np.linalg.solve((terms * weights) @ np.transpose(terms), pulls) / 2

    knots = values[1:-1] if kind in ("excess", "shortfall") else values[1:] - 0.5
    gains = [explained(base, parent * evaluate([(Factor(0, kind, knot),)], column)[0]) for knot in knots]
    first = np.zeros(1, int)
    scan = Binned(column, numbered_features(1), np.zeros(1), first).scan(
        parent[None], gradient[None], weights[None], Questions(first, first, first, np.array([is_alone])), caution=0
    )
    assert scan.gains[0, 0, KINDS.index(kind)] == pytest.approx(max(gains) - explained(base), abs=2e-3)


def test_exchanges_find_the_best_pair_where_the_best_single_term_is_not_in_it():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(5, 100))
    wanted = columns[1] + columns[2]
    columns[0] = wanted + rng.normal(size=100) / 2
    design = Design.of([(Factor(feature),) for feature in range(5)], columns)

    def squares(sums):
        return Slope(np.square(sums - wanted).sum() / 2, sums - wanted, np.ones_like(sums))

    def loss(pair):
        return refit(design.keeping(np.array(pair)), squares, np.zeros((1, 3)), 1e-3).slope.value

    constant = refit(Design.of([], columns), squares, np.zeros((1, 1)), 1e-3)
    pool = Pool(constant, design, np.ones((1, 100)), np.zeros(5))
    assert 0 in pool.choose(2, swaps=0).positions
    assert tuple(pool.choose(2, swaps=5).positions) == min(combinations(range(5), 2), key=loss) == (1, 2)


def test_leaving_a_row_out_is_worked_out_as_refitting_would_give_it():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(6, 100))
    targets = np.eye(2)[:, labelled(2 * columns[0], rng) * 1]
    model = fit_logistic(Design.of([(Factor(feature),) for feature in range(6)], columns), targets)
    without = [log_loss(targets * (np.arange(100) != row)) for row in range(100)]
    tried = [refit(model.design, loss, model.coefficients, model.ridge, 1e-9).log_odds[0] for loss in without]
    assert np.abs(model.left_out() - np.diag(tried)).mean() < 0.1 * np.abs(model.log_odds - np.diag(tried)).mean()


def test_many_weak_features_give_a_line_unless_the_terms_are_limited():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 150))
    y = labelled(X.sum(axis=1) / 3, rng)
    line, short = (BoundaryClassifier(max_terms=most).fit(X[:700], y[:700]) for most in (None, 30))
    assert line.model_.size.terms > 140 and "no short formula comes near" in line.formula()
    assert short.model_.size.terms <= 30
    assert line.score(X[700:], y[700:]) > max(short.score(X[700:], y[700:]) + 0.05, 0.77)


@pytest.mark.parametrize("basis", ["auto", "linear"])
@pytest.mark.parametrize("codes", [[99999999], [-99999999], [99999999, -99999999]])
def test_a_few_wild_values_do_not_spoil_a_line(basis, codes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    y, spoilt = labelled(X @ [3, -2, 1], rng), X[:1000].copy()
    for column in spoilt.T:
        column[rng.choice(1000, 6)] = codes * (6 // len(codes))
    model = BoundaryClassifier(basis=basis).fit(spoilt, y[:1000])
    assert np.mean(model.predict(X[1000:]) == (X[1000:] @ [3, -2, 1] > 0)) > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_near_copies_of_a_column_do_not_cancel_each_other(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1500, 1)) + rng.normal(size=(1500, 6)) / 20
    model = BoundaryClassifier().fit(X, labelled(2 * X.mean(axis=1), rng))
    slopes = model.decision_function(np.eye(6)) - model.decision_function(np.zeros((1, 6)))
    assert slopes.min() >= 0


def test_a_twin_column_is_left_out_unless_the_difference_tells():
    rng = np.random.default_rng(0)
    minutes, noise = rng.normal(size=(2, 3000))
    X = np.c_[minutes, 0.17 * minutes + noise / 500]
    bent, differing = (labelled(log_odds, rng) for log_odds in (3 * np.sin(3 * minutes), 3 * noise))
    assert BoundaryClassifier().fit(X, bent).model_.discriminant.used.tolist() == [0]
    assert BoundaryClassifier().fit(X, differing).score(X, noise > 0) > 0.9


def test_the_seed_does_not_change_a_grown_formula():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 12))
    y = labelled(X @ np.linspace(0, 0.6, 12), rng)
    assert len({BoundaryClassifier(random_state=seed).fit(X, y).formula() for seed in range(3)}) == 1


@pytest.mark.parametrize("costs", [None, 1 - np.eye(5) + np.eye(5, k=1)])
def test_each_class_gets_only_the_terms_that_it_needs(costs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 5))
    model = BoundaryClassifier(costs).fit(X, (3 * X + rng.gumbel(size=X.shape)).argmax(axis=1))
    assert model.model_.size.coefficients <= 10  # of 20
    assert np.mean(model.predict(X) == X.argmax(axis=1)) > 0.9


def test_the_path_does_not_take_a_fit_to_noise_for_a_saving():
    rng = np.random.default_rng(0)
    model = BoundaryClassifier(terms=10).fit(rng.normal(size=(400, 60)), np.arange(400) % 2)
    assert model.path_.costs.min() > 0.5 - 2 * model.path_.errors.max()
    assert "fewer than the 10 terms" in model.formula()


def test_two_steps_on_one_feature_read_as_ranges():
    terms = ((Factor(0, "over", 5),), (Factor(1),), (Factor(0, "over", 2),))
    text = Formula(terms, np.ones(1), np.array([[0.2, 3, 0.1]])).text(numbered_features(2))
    assert text.splitlines()[1:4] == ["    + 0.1 * [2 < x0 <= 5]", "    + 0.3 * [x0 > 5]", "    + 3 * x1"]
