"""The share, the probabilities, the error rates and the false discovery rate, against simulated truth."""

import numpy as np
import pytest
from clouds import balanced_error, fitted, two_clouds


@pytest.fixture(scope="module")
def draws():
    tasks = [two_clouds(150, 2000, (0.1, 0.3, 0.6)[seed % 3], (2.5, 4)[seed % 2], seed=seed) for seed in range(30)]
    return [(fitted(examples, rows), examples, rows, truth) for examples, rows, truth in tasks]


def test_the_interval_holds_the_share_without_being_empty_of_meaning(draws):
    intervals = np.array([model.share_interval_ for model, *_ in draws])
    shares = np.array([truth.mean() for *_, truth in draws])
    assert np.mean((intervals[:, 0] <= shares) & (shares <= intervals[:, 1])) >= 0.85
    estimated = np.array([model.assessment_.share is not None for model, *_ in draws])
    assert estimated[1::2].mean() > 0.8  # the nearer clouds mingle, and may get only an upper bound
    assert np.ptp(intervals[estimated], axis=1).mean() < 0.16
    assert np.mean(intervals[:, 1] - shares) < 0.1


def test_stated_rates_are_near_the_true_ones(draws):
    gaps = []
    for model, _, rows, truth in draws:
        found, stated = model.predict(rows), model.assessment_
        actual = [1 - found[truth].mean(), found[~truth].mean(), truth[found].mean()]
        gaps.append(np.array([stated.miss_rate, stated.false_alarm_rate, stated.precision], float) - actual)
    assert (np.isfinite(gaps).sum(axis=0) >= [27, 12, 3]).all()
    assert (np.nanmean(np.abs(gaps), axis=0) < [0.03, 0.04, 0.07]).all()


def test_a_precision_that_is_given_as_a_range_lies_in_it(draws):
    holds = [
        stated[0] <= truth[model.predict(rows)].mean() <= stated[1]
        for model, _, rows, truth in draws
        if (stated := model.assessment_.precision_range)
    ]
    assert np.mean(holds) >= 0.85


def test_probabilities_are_calibrated(draws):
    probabilities = np.concatenate([model.predict_proba(rows)[:, 1] for model, _, rows, _ in draws])
    truth = np.concatenate([truth for *_, truth in draws])
    bins = (probabilities * 9.99).astype(int)
    assert np.abs(np.bincount(bins, probabilities - truth)).sum() / len(truth) < 0.03


def test_members_p_values_are_uniform(draws):
    p_values = np.concatenate([model.p_values(rows[truth]) for model, _, rows, truth in draws])
    for level in (0.05, 0.2):
        assert np.mean(p_values <= level) == pytest.approx(level, abs=0.03)


def test_outsiders_keep_their_false_discovery_rate(draws):
    declared = [(model.outsiders(rows, 0.1), truth) for model, _, rows, truth in draws]
    assert np.mean([truth[outside].sum() / max(outside.sum(), 1) for outside, truth in declared]) <= 0.1
    assert np.mean([outside[~truth].mean() for outside, truth in declared]) > 0.8


@pytest.mark.parametrize("rate", [0.1, 0.3])
def test_found_rows_keep_their_false_discovery_rate(draws, rate):
    chosen = [
        (fitted(examples, rows, false_discovery_rate=rate).predict(rows), truth)
        for _, examples, rows, truth in draws[:18]
    ]
    assert np.mean([(~truth[found]).sum() / max(found.sum(), 1) for found, truth in chosen]) <= rate
    assert np.mean([found[truth].mean() for found, truth in chosen]) > {0.1: 0.4, 0.3: 0.7}[rate]


def test_the_total_criterion_needs_no_prior_and_makes_fewer_mistakes_on_a_rare_class():
    examples, rows, truth = two_clouds(200, 20_000, share=0.02, distance=3)
    balanced, total = (fitted(examples, rows, criterion=criterion) for criterion in ("balanced", "total"))
    assert np.mean(total.predict(rows) != truth) < min(0.015, np.mean(balanced.predict(rows) != truth) / 3)
    assert balanced.assessment_.accepted_by_total == pytest.approx(total.predict(rows).mean())


@pytest.mark.parametrize("share", [0.001, 0.9])
def test_extreme_shares_stay_sound(share):
    tasks = [two_clouds(200, 30_000, share, distance=6, seed=seed) for seed in range(10)]
    models = [(fitted(examples, rows), rows, truth) for examples, rows, truth in tasks]
    assert np.mean([balanced_error(truth, model.predict(rows)) for model, rows, truth in models]) < 0.08
    assert sum(model.share_interval_[0] <= share <= model.share_interval_[1] for model, *_ in models) > 5
    assert np.mean([model.share_ for model, *_ in models]) == pytest.approx(share, rel=0.5 if share < 0.5 else 0.15)


def test_a_few_wrong_examples_do_little_harm():
    shares = []
    for seed in range(6):
        examples, rows, truth = two_clouds(distance=5, seed=seed)
        examples[:5, 0] += 5
        model = fitted(examples, rows, criterion="balanced")
        assert balanced_error(truth, model.predict(rows)) < 0.025
        shares.append(model.share_)
    assert np.mean(shares) == pytest.approx(0.3, abs=0.03)


def test_nothing_is_claimed_when_the_columns_tell_nothing():
    models = [fitted(*two_clouds(distance=0, seed=seed)[:2]) for seed in range(8)]
    silent = [model for model in models if model.assessment_.share is None]
    assert len(silent) >= 7
    assert silent[0].share_interval_ == (0, 1)
    assert "score much like the other rows" in silent[0].assessment_.caveats[0]


def test_a_tally_corrects_the_share_but_other_data_must_score_alike():
    finder = fitted(*two_clouds(examples=300, unlabelled=30_000)[:2]).model_
    richer = two_clouds(unlabelled=20_000, share=0.6, seed=1)[1]
    assert finder.assess(finder.tally(finder.score(richer))).share == pytest.approx(2 * finder.assess().share, rel=0.1)
    alike = two_clouds(unlabelled=20_000, seed=1)[1]
    assert finder.assess(finder.tally(finder.score(alike)), other_data=True).share == pytest.approx(0.3, abs=0.06)
    for unlike in (richer, alike * 0, alike + 9):
        assessment = finder.assess(finder.tally(finder.score(unlike)), other_data=True)
        assert assessment.share is None
        assert "unlike those" in assessment.caveats[0]


def test_related_examples_are_held_out_together_whether_or_not_their_groups_are_given():
    rng = np.random.default_rng(0)
    examples, rows, truth = two_clouds(examples=12, distance=3, columns=8)
    groups = np.repeat(np.arange(12), 30)
    copies = examples[groups] + rng.normal(0, 0.05, (len(groups), 8))
    for model in (fitted(copies, rows, groups), fitted(copies, rows)):
        assert len(set(model.model_.example_groups)) == 12
        assert balanced_error(truth, model.predict(rows)) < 0.15
