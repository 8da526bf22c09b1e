import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import accuracy_score

import limen
from limen import BoundaryClassifier, InputError

COSTS = pd.DataFrame([[0, 8, 0.8], [2, 0, 0.5]], index=["bad", "good"], columns=["bad", "good", "refer"])


def loans(count=3000, seed=0):
    """With each row's true probability of being bad."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"debt": rng.normal(size=count), "amount": rng.uniform(1, 10, count)})
    risk = 1 / (1 + np.exp(-2.5 * frame.debt.to_numpy()))
    return frame, np.where(rng.random(count) < risk, "bad", "good"), risk


def excess(model, frame, expected):
    """How much more than the best decisions the model's are expected to cost."""
    taken = expected.to_numpy()[np.arange(len(frame)), expected.columns.get_indexer(model.predict(frame))]
    return taken.mean() / expected.min(axis=1).mean() - 1


def test_two_classes_get_one_score_whose_cutoffs_lie_where_the_costs_break_even():
    frame, y, risk = loans()
    model = BoundaryClassifier(COSTS, "linear").fit(frame, y)
    assert model.formula().startswith('Decide "good" where score > ') and model.classes_.tolist() == ["bad", "good"]
    assert excess(model, frame, pd.DataFrame(np.c_[risk, 1 - risk] @ COSTS.values, columns=COSTS.columns)) < 0.01
    stated = model.predict_proba(frame)[model.predict(frame) == "refer", 0]
    assert (stated.min(), stated.max()) == pytest.approx((0.5 / 7.7, 1.5 / 2.3), abs=0.005)
    [referred] = model.reasons(pd.DataFrame({"debt": [0.15], "amount": [5.5]}), 1)
    assert referred.tolist() == ["debt is high"]


def test_boundaries_that_are_not_parallel_get_a_score_each():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=4000), rng.uniform(0.1, 2, 4000)]
    risk = 1 / (1 + np.exp(-2 * X[:, 0] / X[:, 1]))  # whose contours fan out from the origin
    model = BoundaryClassifier(COSTS, "linear").fit(X, np.where(rng.random(4000) < risk, "bad", "good"))
    assert model.decision_function(X).shape == (4000, 3)
    assert excess(model, X, pd.DataFrame(np.c_[risk, 1 - risk] @ COSTS.values, columns=COSTS.columns)) < 0.02


def test_a_decision_that_never_pays_is_named():
    frame, y, _ = loans(400)
    model = BoundaryClassifier(COSTS.assign(refer=3.0), "linear").fit(frame, y)
    assert 'never pays to decide "refer"' in model.formula()
    assert (
        np.mean(model.predict(frame) == BoundaryClassifier(COSTS.iloc[:, :2], "linear").fit(frame, y).predict(frame))
        > 0.99
    )


def test_costs_by_row_refer_where_much_is_at_stake():
    frame, y, risk = loans()

    def priced(bad):
        return pd.DataFrame({"refer": 1.0, "good": bad * frame.amount, "bad": (1 - bad) * frame.amount})

    model = BoundaryClassifier(max_terms=5).fit(frame, y, row_costs=priced(y == "bad"))
    assert model.predict(pd.DataFrame({"debt": 0.0, "amount": [1.2, 9]})).tolist()[1:] == ["refer"]
    assert excess(model, frame, priced(risk)) < 0.04
    assert np.abs(model.predict_proba(frame)[:, 0] - risk).mean() < 0.03
    spent = priced(y == "bad").to_numpy()[
        np.arange(len(y)), pd.Index(["refer", "good", "bad"]).get_indexer(model.predict(frame))
    ]
    assert model.score(frame, y, row_costs=priced(y == "bad")) == pytest.approx(1 - spent.sum() / frame.amount.sum())


def test_among_three_classes_the_doubtful_rows_are_referred():
    rng = np.random.default_rng(0)
    y, centres = np.arange(2400) % 3, np.array([[0, 0], [3, 0], [1.5, 2.6]])
    X = centres[y] + rng.normal(size=(2400, 2))
    likelihoods = np.exp(-np.square(X[:, None] - centres).sum(axis=2) / 2)
    costs, truths = pd.DataFrame(1 - np.eye(3)).assign(refer=0.25), likelihoods / likelihoods.sum(axis=1, keepdims=True)
    model = BoundaryClassifier(costs, max_terms=8).fit(X, y)
    assert model.predict([*centres * 2 - centres.mean(axis=0), centres.mean(axis=0)]).tolist() == [0, 1, 2, "refer"]
    assert excess(model, X, pd.DataFrame(truths @ costs.values, columns=costs.columns)) < 0.1
    assert np.abs(model.predict_proba(X) - truths).mean() < 0.03


def test_a_saved_rule_keeps_its_decisions_and_refits_the_same(tmp_path):
    frame, y, _ = loans(400)
    model = BoundaryClassifier(COSTS.T.rename_axis("decision"), "linear").fit(frame, y)
    limen.save(model, tmp_path / "rule.json")
    loaded = limen.load(tmp_path / "rule.json")
    assert loaded.predict(frame).tolist() == model.predict(frame).tolist()
    assert loaded.explain(frame).equals(model.explain(frame))
    assert clone(loaded).fit(frame, y).formula() == model.formula()


def test_the_score_follows_the_costs_and_is_the_accuracy_without_them():
    (frame, y, _), weights = loans(400), np.arange(400) % 3
    plain, priced = (BoundaryClassifier(costs, "linear").fit(frame, y) for costs in (None, COSTS))
    odd = np.where(np.arange(400) < 9, "lost", y)
    assert plain.score(frame, odd, weights) == pytest.approx(
        accuracy_score(odd, plain.predict(frame), sample_weight=weights)
    )
    spent = sum(COSTS.loc[truth, decision] for truth, decision in zip(y, priced.predict(frame), strict=True))
    assert priced.score(frame, y) == pytest.approx(1 - spent / COSTS.loc[y].max(axis=1).sum())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": COSTS.to_numpy()}, "give a labelled frame"),
        ({"costs": COSTS.T}, 'name the index "decision"'),
        ({"costs": COSTS, "solver": "paper"}, "decides only among the classes"),
    ],
)
def test_further_decisions_that_are_unclear_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        BoundaryClassifier(**options).fit(*loans(100)[:2])
