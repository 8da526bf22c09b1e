import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limen import InputError
from limen.core.features import UNSEEN, Feature
from limen.maths.rule.formula import Formula
from limen.maths.rule.posterior import reconciled
from limen.maths.rule.solvers.newton import log_loss, smoothed_cost
from limen.maths.rule.solvers.rounding import shortest
from limen.maths.rule.terms import Factor

FEATURES = (Feature("age"), Feature("home town", "category", ("Bern", "Chur", "Sion")), Feature("since", "date"))
FORMULA = Formula(
    (
        (Factor(0, "value", -2, 30), Factor(0, "value", -2, 30)),
        (Factor(0, "excess", 40, 30), Factor(1, "among", levels=(0, 2))),
        (Factor(0, "shortfall", 35, 30), Factor(2, "over", 100.5, 365)),
        (Factor(2, "up_to", 7, 365),),
        (Factor(1, "missing"),),
    ),
    np.array([-1.5]),
    np.array([[0.01, -0.2, 3, 4, 5]]),
)


def plain_score(rows):
    age, since = (np.where(np.isfinite(rows[:, at]), rows[:, at], fill) for at, fill in ((0, 30), (2, 365)))
    return (
        -1.5
        + 0.01 * (age + 2) ** 2
        - 0.2 * np.maximum(age - 40, 0) * np.isin(rows[:, 1], (0, 2))
        + 3 * np.maximum(35 - age, 0) * (since > 100.5)
        + 4 * (since <= 7)
        + 5 * ~np.isfinite(rows[:, 1])
    )


def test_scores_follow_the_definition_with_missing_infinite_and_unseen_values():
    rng = np.random.default_rng(0)
    choices = [[*range(20, 60), np.nan, np.inf], [0, 1, 2, 9, UNSEEN, np.nan], [7, 8, 100, 101, np.nan, -np.inf]]
    rows = np.column_stack([rng.choice(values, 3000) for values in choices])
    assert FORMULA.score(rows) == pytest.approx(plain_score(rows))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_a_score_does_not_depend_on_type_layout_or_the_other_rows(dtype):
    rows = np.random.default_rng(0).integers(0, [120, 3, 120], (70_001, 3))
    expected = FORMULA.score(rows.astype(float))
    assert np.array_equal(FORMULA.score(np.asfortranarray(rows, dtype)), expected)
    assert [FORMULA.score(rows[at : at + 1].astype(dtype))[0] for at in (0, 513, 70_000)] == list(
        expected[[0, 513, -1]]
    )
    assert FORMULA.score(rows[:0]).shape == (0,)


def test_the_text_names_columns_levels_dates_and_missing_values():
    assert FORMULA.text(FEATURES).splitlines() == [
        "score = -1.5",
        "    + 0.01 * (age + 2)^2",
        '    - 0.2 * max(age - 40, 0) * [`home town` in {"Bern", "Sion"}]',
        "    + 3 * max(35 - age, 0) * [since > date(1970-04-11T12:00)]",
        "    + 4 * [since <= date(1970-01-08)]",
        "    + 5 * [`home town` is missing]",
        "[...] is 1 where it holds, and 0 elsewhere.",
        "Dates count in days since 1970-01-01.",
        "Where missing, age = 30, since = date(1971-01-01).",
    ]


@pytest.mark.parametrize(
    ("factor", "message"),
    [(Factor(3), "does not exist"), (Factor(1), "does not suit"), (Factor(1, "among", levels=(3,)), "does not suit")],
)
def test_a_formula_of_other_features_is_refused(factor, message):
    with pytest.raises(InputError, match=message):
        Formula(((factor,),), np.zeros(1), np.ones((1, 1))).check(FEATURES)


def test_coefficients_of_the_wrong_shape_are_refused():
    with pytest.raises(InputError, match="a coefficient for each sum and term"):
        Formula(FORMULA.terms, np.zeros(2), np.ones((1, 5)))


@given(st.floats(-1e12, 1e12), st.floats(0, 1e6))
def test_rounding_stays_within_its_play(value, play):
    assert abs(shortest(value, play) - value) <= play


def test_rounding_takes_the_fewest_digits():
    assert [shortest(1234.567, play) for play in (2000, 300, 40, 0.5, 0.01)] == [0, 1000, 1200, 1235, 1234.57]


@pytest.mark.parametrize("make_loss", [log_loss, smoothed_cost])
@pytest.mark.parametrize("classes", [2, 4])
def test_each_gradient_is_the_slope_of_its_loss(make_loss, classes):
    rng = np.random.default_rng(0)
    loss = make_loss(rng.random((classes, 20)))
    scores, step = rng.normal(size=(2, 1 if classes == 2 else classes, 20))
    slope = (loss(scores + 1e-6 * step).value - loss(scores - 1e-6 * step).value) / 2e-6
    assert np.vdot(loss(scores).gradient, step) == pytest.approx(slope, rel=1e-5)


@given(st.integers(0, 1000), st.integers(2, 5))
def test_reconciled_probabilities_give_the_decision_and_move_only_where_they_must(seed, classes):
    rng = np.random.default_rng(seed)
    costs = rng.uniform(1, 10, (classes, classes)) * (1 - np.eye(classes))
    before, decisions = rng.dirichlet(np.ones(classes), 50).T, rng.integers(classes, size=50)
    after = reconciled(before.copy(), decisions, costs)
    agreed = (costs.T @ before).argmin(axis=0) == decisions
    assert np.array_equal((costs.T @ after).argmin(axis=0), decisions)
    assert np.array_equal(after[:, agreed], before[:, agreed])
    assert after.sum(axis=0) == pytest.approx(1)
