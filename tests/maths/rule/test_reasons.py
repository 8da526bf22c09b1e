import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from limen import BoundaryClassifier, InputError
from limen.core.features import Feature
from limen.maths.rule.formula import Formula
from limen.maths.rule.reasons import baseline, contributions, factor_means, strongest
from limen.maths.rule.terms import Factor


@pytest.fixture(scope="module")
def patients():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"pulse": rng.normal(70, 10, 900), "ward": rng.choice(["east", "west"], 900), "noise": rng.normal(size=900)},
        index=np.arange(900) + 50,
    )
    risk = (frame.pulse - 70) / 4 + 2 * (frame.ward == "west") + rng.logistic(size=900) / 2
    frame.loc[::9, "pulse"] = np.nan
    return frame, risk.to_numpy()


def test_a_product_is_shared_as_shapley_would():
    formula = Formula(((Factor(0), Factor(1)),), np.array([1.0]), np.array([[2.0]]))
    means = factor_means(formula, np.array([[0.0, 2], [3, 5]]))
    assert baseline(formula, means) == [1 + 2 * 1 * 4]
    # The mean of what it adds coming first, 2 (3 - 1) 4, and coming second, 2 (3 - 1) 10; and so for the other.
    assert contributions(formula, means, np.array([[3.0, 10]])).ravel().tolist() == [28, 24]


def test_reasons_tell_the_two_bad_ends_of_a_column_apart():
    features = (Feature("pulse"), Feature("ward", "category", ("east", "west")), Feature("seen", "date"))
    terms = (Factor(0, "excess", 90, 70), Factor(0, "shortfall", 50, 70), Factor(0, "missing"))
    terms += (Factor(1, "among", levels=(0,)), Factor(2, "over", 100))
    formula = Formula(tuple((term,) for term in terms), np.zeros(1), np.array([[1, 1, 9, -2, 1.0]]))
    rows = np.array([[120, 1, 0], [30, -1, 200], [np.nan, np.nan, 0], [70, 0, 0]])
    means = (1, 1, 0.1, 0.5, 0.5)
    positions, texts = strongest(formula, features, means, rows, formula.coefficients, np.zeros(4, int), 4)
    assert np.array(texts)[positions.T].tolist() == [
        ["pulse is high", "ward is west", None, None],
        ["pulse is low", "ward is a new category", "seen is late", None],
        ["pulse is missing", "ward is missing", None, None],
        [None] * 4,
    ]


@pytest.mark.parametrize("cuts", [[1], [0, 2]])
def test_what_is_explained_adds_up_to_the_score_in_any_batch(patients, cuts):
    frame, risk = patients
    model = BoundaryClassifier(max_terms=4).fit(frame, np.searchsorted(cuts, risk))
    added = model.explain(frame)
    assert added.shape[:2] == frame.shape
    assert np.asarray(added).sum(axis=1) + model.baseline_ == pytest.approx(model.decision_function(frame))
    assert np.array_equal(model.explain(frame[7:8]), added[7:8])
    assert len(cuts) > 1 or (added.index.equals(frame.index) and added.columns.equals(frame.columns))


@pytest.mark.parametrize("options", [{}, {"solver": "paper"}])
@pytest.mark.parametrize("cuts", [[1], [0, 2]])
def test_reasons_speak_for_the_decision(patients, cuts, options):
    frame, risk = patients
    model = BoundaryClassifier(basis="linear", **options).fit(frame, np.searchsorted(cuts, risk))
    extremes = pd.DataFrame({"pulse": [40.0, 100], "ward": ["east", "west"], "noise": 0.0})
    assert model.predict(extremes).tolist() == [0, len(cuts)]
    assert model.reasons(extremes, 2).tolist() == [["pulse is low", "ward is east"], ["pulse is high", "ward is west"]]


def test_a_constant_rule_has_no_reasons(patients):
    model = BoundaryClassifier(terms=0).fit(patients[0], patients[1] > 1)
    assert not model.reasons(patients[0]).any() and not model.explain(patients[0]).any(axis=None)


def test_a_model_without_an_average_row_says_so(patients):
    rule = BoundaryClassifier(basis="linear").fit(patients[0], patients[1] > 1).model_
    with pytest.raises(InputError, match="fit it again"):
        BoundaryClassifier.from_model(replace(rule, factor_means=())).explain(patients[0])


def test_a_reason_is_true_of_its_row():
    features = (Feature("age"), Feature("debt"), Feature("rent"), Feature("home", "category", ("own", "let")))
    terms = ((Factor(0, "missing"),), (Factor(1, "up_to", 900, 50),), (Factor(2), Factor(3, "among", levels=(1,))))
    formula = Formula(terms, np.zeros(1), np.array([[-30, 20, 0.01]]))
    rows, means = np.array([[88, 800, 700, 0], [np.nan, 10, 700, 1.0]]), (0.5, 0.9, 400, 0.5)
    positions, texts = strongest(formula, features, means, rows, formula.coefficients, np.zeros(2, int), 3)
    assert np.array(texts)[positions.T].tolist() == [
        ["age is given", "debt is up to 900", None],  # the rent of an owner counts for nothing
        ["home is let", "rent is high", "debt is low"],
    ]
