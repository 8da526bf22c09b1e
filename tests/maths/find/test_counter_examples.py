import dask.array as da
import numpy as np
import pytest
from clouds import fitted, overlap, two_clouds
from sklearn.linear_model import LogisticRegression

import limen


def with_look_alikes(seed=0, examples=30):
    """600 unlabelled rows that are not of the class lie beside it in the second column; further ones are known."""
    examples, rows, truth = two_clouds(examples, share=0.1, distance=6, seed=seed)
    alikes = np.random.default_rng(seed + 100).normal(size=(660, 4)) + 2.5 * np.eye(4)[1]
    return examples, np.r_[rows, alikes[:600]], np.r_[truth, np.zeros(600, bool)], alikes[600:]


@pytest.mark.parametrize(
    ("statistic", "left", "kept"),
    [
        ("auto", 0.8, 0.98),
        (LogisticRegression(), 0.8, 0.98),
        ("gaussian", 1.1, 0.98),
        ("mixture", 1.1, 0.98),
        ("rule", 0.8, 0.95),
    ],
    ids=str,
)
def test_known_look_alikes_keep_others_of_their_kind_out(statistic, left, kept):
    """A density of the class cannot learn from them. A rule's overlap varies by 0.04 from draw to draw."""
    let_in, overlaps = np.zeros(2), np.zeros(2)
    for seed in range(4):
        examples, rows, truth, against = with_look_alikes(seed)
        found = [fitted(examples, rows, against=each, statistic=statistic).predict(rows) for each in (None, against)]
        let_in += [each[-600:].mean() for each in found]
        overlaps += [overlap(truth, each) for each in found]
    assert let_in[1] <= left * let_in[0]
    assert overlaps[1] > kept * overlaps[0]


@pytest.mark.parametrize("statistic", ["auto", "gaussian", "mixture"])
@pytest.mark.parametrize("acceptance", [None, 1])
def test_a_counter_example_in_the_heart_of_the_class_is_never_found(statistic, acceptance, tmp_path):
    examples, rows, _ = two_clouds()
    against = np.full((1, 4), 0.1)
    model = fitted(examples, rows, against=against, statistic=statistic, acceptance=acceptance)
    limen.save(model, tmp_path / "model.json")
    for each in (model, limen.load(tmp_path / "model.json")):
        assert each.predict(np.r_[against, against + 0.01]).tolist() == [False, True]
        assert each.decision_function(against) <= 0
        assert each.predict_proba(against)[0, 1] < 0.05


@pytest.mark.parametrize(("count", "distance"), [(500, 9), (3, 0)], ids=["many easy", "a few hard"])
def test_counter_examples_that_teach_nothing_do_hardly_any_harm(count, distance):
    changes = []
    for seed in range(4):
        examples, rows, truth = two_clouds(200, distance=3, seed=seed)
        against = np.random.default_rng(seed + 100).normal(size=(count, 4)) + distance * np.eye(4)[0]
        before, after = (overlap(truth, fitted(examples, rows, against=each).predict(rows)) for each in (None, against))
        changes.append(after - before)
    assert np.mean(changes) > -0.015


def test_counter_examples_may_share_groups_with_examples():
    examples, rows, truth, against = with_look_alikes(examples=60)
    X, number = np.r_[examples, against, rows], np.arange(120 + len(rows))
    groups, not_ = np.where(number < 120, number % 20, number), (number >= 60) & (number < 120)
    model = limen.SignificanceClassifier(random_state=0).fit(X, number < 60, groups, not_)
    assert len(set(model.model_.example_groups)) == 20
    assert overlap(truth, model.predict(rows)) > 0.75


def test_all_counter_examples_of_a_dask_array_are_kept_out():
    examples, rows, truth = two_clouds(unlabelled=40_000)
    X = np.r_[examples, rows]
    y, not_ = np.arange(len(X)) < 100, np.isin(np.arange(len(X)), np.arange(100, 160))
    model = limen.SignificanceClassifier(random_state=0)
    model.fit(da.from_array(X, 9_000), da.from_array(y, 7_000), not_=da.from_array(not_, 20_000))
    assert not model.predict(X[not_]).any()
    assert overlap(truth, model.predict(rows)) > 0.9


@pytest.mark.parametrize("form", [np.asarray, da.from_array])
@pytest.mark.parametrize(
    ("not_", "message"),
    [(np.arange(40) == 3, "both an example and a counter-example"), (np.arange(40) % 3, "True for")],
)
def test_mistaken_counter_examples_are_refused(form, not_, message):
    X = np.random.default_rng(0).random((40, 2))
    with pytest.raises(limen.InputError, match=message):
        limen.SignificanceClassifier().fit(form(X), np.arange(40) < 9, not_=not_)
