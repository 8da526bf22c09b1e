"""Where an assumption fails, only bounds are stated, and they hold."""

import numpy as np
import pandas as pd
import pytest
from clouds import fitted, two_clouds

import limen


def test_a_class_mingled_with_look_alikes_has_only_upper_bounds():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(6000, 4))
        truth = rng.random(6000) < 0.4 / (1 + np.exp(1 - 1.2 * X[:, 0]))
        known = truth & (rng.random(6000) < 0.25)
        stated = fitted(X[known], X[~known], false_discovery_rate=0.1).assessment_
        assert (stated.share, stated.precision) == (None, None)
        assert stated.share_interval[0] <= truth[~known].mean() <= stated.share_interval[1]
        assert "none is claimed" in stated.caveats[0]


def test_a_handful_of_examples_give_only_bounds():
    examples, rows, truth = two_clouds(6, distance=6)
    model = fitted(examples, rows)
    low, high = model.assessment_.miss_rate_range
    assert (model.assessment_.share, model.assessment_.miss_rate) == (None, None)
    assert low <= 1 - model.predict(rows[truth]).mean() <= high < 1


@pytest.mark.parametrize(("count", "selection"), [(6, "random"), (60, "drawn")])
def test_another_threshold_has_its_own_range_of_miss_rates(count, selection):
    examples, rows, truth = two_clouds(count, distance=6)
    finder = fitted(examples, rows, selection=selection).model_
    scores = finder.score(rows[truth])
    strict = finder.cut_at(np.quantile(scores, 0.9))
    low, high = strict.assess().miss_rate_range
    assert 0.2 < low <= 0.9 <= high
    assert finder.cut_at(finder.threshold).evidence.miss_range == pytest.approx(finder.evidence.miss_range)


def payments(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(8000, 3)), columns=["speed", "age", "noise"])
    frame["amount"] = np.exp(rng.normal(5, 1, 8000))
    return frame, frame["speed"] + frame["age"] > 1.5, rng.random(8000) < 0.4


def assessed(frame, known):
    return limen.SignificanceClassifier(random_state=0).fit(frame, known).assessment_


@pytest.mark.parametrize("seed", range(3))
def test_examples_sought_only_among_large_values_give_a_least_share(seed):
    frame, truth, audited = payments(seed)
    known = truth & audited & (frame["amount"] > 200)
    stated = assessed(frame, known)
    assert "none has amount under 20" in stated.caveats[0]
    assert (stated.share, stated.miss_rate) == (None, None)
    assert stated.share_interval[0] < truth[~known].mean() < stated.share_interval[1] == 1


def test_an_edge_in_time_is_named_as_a_date():
    frame, truth, audited = payments(0)
    frame["paid"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(8000) % 366, "D")
    assert "none has paid over 2020-05-" in assessed(frame, truth & audited & (frame["paid"] < "2020-05-20")).caveats[0]


@pytest.mark.parametrize("seed", range(3))
def test_examples_from_all_over_the_class_raise_no_alarm(seed):
    frame, truth, audited = payments(seed)
    assert not assessed(frame, truth & audited).caveats


def test_the_tail_of_a_class_in_the_gap_before_another_raises_no_alarm():
    models = [fitted(*two_clouds(150, 2000, 0.6, seed=seed)[:2]) for seed in range(10)]
    assert sum("abruptly" in "".join(model.assessment_.caveats) for model in models) <= 1


@pytest.mark.parametrize("seed", range(3))
def test_a_class_that_truly_ends_at_a_value_raises_no_alarm(seed):
    frame, _, audited = payments(seed)
    truth = frame["amount"] > 300
    frame.loc[truth, "speed"] += 4
    assert not assessed(frame, truth & audited).caveats


def test_counter_examples_raise_the_threshold_of_a_statistic_that_cannot_learn_from_them():
    rng = np.random.default_rng(0)
    members, near, far = (
        rng.normal(size=(count, 2)) + np.array([x, 0]) for count, x in ((700, 0), (600, 2.8), (9000, 12))
    )
    rows, y = np.r_[members, near, far], np.arange(10_300) < 100
    model = limen.SignificanceClassifier("gaussian", "balanced", random_state=0)
    before = model.fit(rows, y).predict(near[300:]).mean()
    after = model.fit(rows, y, not_=np.isin(np.arange(10_300), range(700, 1000))).predict(near[300:]).mean()
    assert after < 0.7 * before
    assert model.predict(members[100:]).mean() > 0.8
