import io

import numpy as np
import pandas as pd
import pytest
from job_inputs import table_columns
from matplotlib import rc_context
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix

import limen
from limen.maths.rule.inspection import Judged, cost_shift, reliability

COSTS = [[0, 5], [1, 0]]  # of bad and good


def axes():
    return Figure().subplots()


@pytest.fixture(scope="module")
def loans():
    columns = pd.DataFrame(table_columns())
    noise = np.random.default_rng(1).normal(size=len(columns))
    return columns[["income", "debt", "region"]].assign(noise=noise), columns["outcome"], columns["known"] == "bad"


@pytest.fixture(scope="module")
def finder(loans):
    return limen.SignificanceClassifier(random_state=0).fit(loans[0], loans[2])


@pytest.fixture(scope="module")
def rule(loans):
    return limen.BoundaryClassifier(COSTS, max_terms=4, random_state=0).fit(*loans[:2])


def test_a_display_keeps_its_axes_and_can_be_plotted_again(finder):
    first, second = axes(), axes()
    display = limen.ScoreDisplay.from_estimator(finder, ax=first)
    assert (display.ax_, display.figure_) == (first, first.figure)
    assert display.plot(second).ax_.lines[0].get_xdata()[0] == pytest.approx(finder.threshold_)


def test_the_trade_off_passes_through_the_models_own_figures(finder):
    found, figures, chosen = limen.TradeOffDisplay.from_estimator(finder, ax=axes()).steps
    misses = [step.miss_rate for step in figures]
    assert misses[chosen] == finder.assessment_.miss_rate
    assert (np.diff(found) >= -1e-9).all()
    assert (np.diff(misses) <= 1e-6).all()
    assert misses[0] > 0.9 > 0.02 > misses[-1]


def test_a_few_groups_give_bands_and_no_curves(loans):
    X, _, known = loans
    finder = limen.SignificanceClassifier(random_state=0).fit(X, known, groups=np.arange(len(X)) % 4)
    display = limen.TradeOffDisplay.from_estimator(finder, ax=axes())
    assert [line.get_label() for line in display.ax_.lines] == ["threshold"]
    assert all(step.miss_rate is None for step in display.steps.assessments)
    assert all(np.ptp(step.miss_rate_range or (0, 1)) > 0 for step in display.steps.assessments)
    _, figures, chosen = display.steps
    assert all(
        step.precision_range[0] <= figures[chosen].precision_range[0] for step in figures if step.precision_range
    )


def test_a_wrong_example_comes_first(loans):
    X, outcome, known = loans
    wrong = X["income"].where((outcome == "good") & (X["debt"] < 8)).idxmax()
    finder = limen.SignificanceClassifier(random_state=0).fit(X, known | (X.index == wrong))
    display = limen.ExampleDisplay.from_estimator(finder, ax=axes())
    assert f"example {known[:wrong].sum()}" == display.names[0]


def test_noise_matters_less_than_what_tells_the_class(finder, loans):
    display = limen.RelianceDisplay.from_estimator(finder, loans[0], ax=axes())
    changed = dict(zip(display.names, display.changed, strict=True))
    assert min(changed["income"], changed["debt"]) > 2 * changed["noise"]


def test_an_effect_has_the_slope_of_the_formula(loans):
    X = loans[0][["income", "debt"]]
    rule = limen.BoundaryClassifier(basis="linear", random_state=0).fit(X, loans[1])
    x, y = limen.EffectDisplay.from_estimator(rule, X, "debt", ax=axes()).ax_.lines[1].get_data()
    slope = (rule.decision_function(X.assign(debt=X["debt"] + 1)) - rule.decision_function(X)).mean()
    assert np.diff(y) / np.diff(x) == pytest.approx(slope)
    with pytest.raises(limen.InputError, match="does not read age"):
        limen.EffectDisplay.from_estimator(rule, X, "age")
    with pytest.raises(limen.InputError, match="only the basis 'auto'"):
        limen.PathDisplay.from_estimator(rule)


def test_the_confusion_matrix_is_scikit_learns_and_its_costs_sum_to_the_mean(rule, loans):
    expected = confusion_matrix(loans[1], rule.predict(loans[0]))
    assert (limen.ConfusionDisplay.from_estimator(rule, *loans[:2], ax=axes()).matrix == expected).all()
    costs = limen.ConfusionDisplay.from_estimator(rule, *loans[:2], in_costs=True, ax=axes()).matrix
    assert costs.sum() == pytest.approx((5 * expected[0, 1] + expected[1, 0]) / 1500)


def test_the_cost_ratio_is_of_the_dearer_class_and_starts_from_the_rules_decisions(rule, loans):
    shift = limen.CostRatioDisplay.from_estimator(rule, *loans[:2], ax=axes()).shifts["bad"]
    assert shift.decided[20] == pytest.approx(np.mean(rule.predict(loans[0]) == "bad"))
    assert limen.PathDisplay.from_estimator(rule, ax=axes()).ax_.lines[1].get_xdata() == rule.path_.chosen
    assert limen.ReliabilityDisplay.from_estimator(rule, *loans[:2], ax=axes()).bins.shares.sum() == pytest.approx(1)


def test_true_probabilities_lie_on_the_diagonal_and_shift_as_bayes_says():
    rng = np.random.default_rng(0)
    chance = rng.random(50_000)
    judged = Judged((rng.random(50_000) < chance).astype(int), np.column_stack([1 - chance, chance]), np.ones(50_000))
    bins = reliability(judged)
    assert bins.observed == pytest.approx(bins.stated, abs=0.025)
    assert cost_shift(judged, 1 - np.eye(2), 1).decided[[12, 20, 28]] == pytest.approx([0.2, 0.5, 0.8], abs=0.01)


def test_a_few_stray_probabilities_get_no_dot_of_their_own():
    chance = np.repeat([0.05, 0.35, 0.55, 0.95], [100, 2, 1, 100])
    bins = reliability(Judged((chance > 0.5).astype(int), np.column_stack([1 - chance, chance]), np.ones(203)))
    assert bins.shares * 203 == pytest.approx([100, 103])


def test_dollars_and_underscores_in_names_are_drawn_as_typed(loans):
    X = pd.DataFrame({r"$\frac{a$ b": loans[0]["income"]})
    y = np.array(["_low", "$1 to $2", "high"])[np.digitize(X.iloc[:, 0], [40, 50])]
    display = limen.EffectDisplay.from_estimator(limen.BoundaryClassifier(basis="linear").fit(X, y), X, ax=axes())
    svg = io.StringIO()
    with rc_context({"svg.fonttype": "none"}):
        display.figure_.savefig(svg, format="svg")
    assert all(f"{text}</text>" in svg.getvalue() for text in (r"$\frac{a$ b", "_low", "$1 to $2"))


def test_the_wrong_kind_of_estimator_is_named(rule):
    with pytest.raises(limen.InputError, match="needs a fitted SignificanceClassifier"):
        limen.ScoreDisplay.from_estimator(rule)
