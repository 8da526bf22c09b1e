import numpy as np
import pandas as pd
import pytest

import limen
from limen.core.features import numbered_features
from limen.core.kin import kin_groups, kin_of_points
from limen.core.sample import Sample
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.validation import cross_validate


def repeated(kind, rows, times, rng):
    copies = np.tile(rows, (times, 1))
    if kind == "perturbed":
        return copies + rng.normal(0, 0.02, copies.shape)
    return np.c_[copies, rng.normal(size=len(copies))] if kind == "on other dates" else copies


def groups_of(rows, labels, given=None):
    return kin_groups(rows, labels, numbered_features(rows.shape[1]), given)


@pytest.mark.parametrize("kind", ["equal", "perturbed", "on other dates"])
@pytest.mark.parametrize("times", [2, 15])
def test_each_row_is_grouped_with_its_copies_and_no_other(kind, times):
    rng = np.random.default_rng(times)
    rows, labels = repeated(kind, rng.normal(size=(150, 6)), times, rng), rng.integers(2, size=150)
    assert groups_of(rows, np.tile(labels, times)).tolist() == [*range(150)] * times


@pytest.mark.parametrize("width", [1, 2, 5, 40])
def test_unrelated_rows_stay_apart(width):
    rng = np.random.default_rng(width)
    assert groups_of(rng.lognormal(size=(900, width)), rng.integers(2, size=900)).tolist() == [*range(900)]


def test_patterns_that_new_rows_will_have_too_belong_in_every_fold():
    rng = np.random.default_rng(0)
    coarse = rng.integers(3, size=(900, 3))
    assert groups_of(coarse, coarse[:, 0] % 2).max() == 899
    products = rng.normal(size=(60, 3))[rng.integers(60, size=3000)]  # each sale has an outcome of its own
    assert groups_of(products, (products[:, 0] + rng.normal(0, 2, 3000) > 0) * 1).max() == 2999


def test_given_groups_are_kept():
    rows = np.array([[0.0], [1], [1], [5.5], [5.5], *np.arange(10, 50)[:, None]])
    assert groups_of(rows, np.zeros(45, int), np.r_[7, 7, 8, 9:51])[:6].tolist() == [0, 0, 1, 2, 2, 3]


def test_points_that_fill_patches_or_cluster_are_grouped_and_scattered_ones_are_not():
    rng = np.random.default_rng(0)
    corners = 100 * np.argwhere(np.ones((4, 4)))
    patches = (corners[:, None] + np.argwhere(np.ones((3, 3)))).reshape(-1, 2)
    clusters = (corners[:, None] + [[0, 0], [0, 4], [5, 1], [3, 3]]).reshape(-1, 2)
    for places, count in ((patches, 16), (clusters, 16), (rng.integers(400, size=(80, 2)), 80)):
        assert len(set(kin_of_points(places, np.zeros(len(places), int)))) == count


@pytest.mark.parametrize("kind", ["equal", "perturbed", "on other dates"])
def test_repeating_noise_does_not_make_it_predictable(kind):
    rng = np.random.default_rng(1)
    rows, labels = repeated(kind, rng.normal(size=(120, 5)), 12, rng), np.tile(rng.integers(2, size=120), 12)
    features, settings = numbered_features(rows.shape[1]), RuleSettings(max_terms=12)
    validation = cross_validate(Sample(rows, features, labels, (0, 1)), 1 - np.eye(2), settings)
    assert validation.cost > 0.38 and validation.cost_error > 0.03
    assert limen.BoundaryClassifier(max_terms=12).fit(rows, labels).path_.costs.min() > 0.35


@pytest.mark.parametrize(("kind", "times"), [("equal", 2), ("equal", 10), ("perturbed", 4)])
def test_find_misses_what_it_says_however_often_the_rows_are_repeated(kind, times):
    rng = np.random.default_rng(2)
    member = np.arange(700) < 250
    rows, known = rng.normal(size=(700, 8)) + 1.1 * member[:, None], np.arange(700) < 60
    model = limen.SignificanceClassifier(random_state=0).fit(repeated(kind, rows, times, rng), np.tile(known, times))
    missed = 1 - model.predict(rows)[member & ~known].mean()
    assert missed < 0.2 and model.assessment_.miss_rate == pytest.approx(missed, abs=0.1)
    assert model.share_interval_[0] < 190 / 640 < model.share_interval_[1]


@pytest.mark.parametrize("basis", ["auto", "linear"])
def test_the_rarest_of_many_categories_are_learned(basis):
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.r_[np.repeat(np.arange(280), 14), np.repeat(np.arange(280, 320), 12)])
    X = pd.DataFrame({"branch": [f"b{code}" for code in codes]})
    assert (
        limen.BoundaryClassifier(basis=basis, max_terms=None if basis == "linear" else 3)
        .fit(X, codes >= 280)
        .score(X, codes >= 280)
        > 0.99
    )
