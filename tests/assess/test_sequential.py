"""Estimates from questions that were drawn with known chances."""

import numpy as np
import pytest

from limen.assess.accuracy import Figure
from limen.assess.sequential import Answers, Pool, estimate, more_needed
from limen.maths.find.answers import design

ROWS = 2_000
RNG = np.random.default_rng(0)
CHANCE = RNG.beta(0.4, 1.2, ROWS)
TRUTH, SIZES = RNG.random(ROWS) < CHANCE, RNG.uniform(0.2, 1, ROWS) * (1 + 3 * CHANCE)
SIZES /= SIZES.sum()


def survey(guesses, seed, count=80, unsure=0.0, population=ROWS):
    rng, found = np.random.default_rng(seed), guesses > 0.5
    chances = design.chances(guesses[None], np.ones((1, ROWS)), SIZES)
    drawn, included = design.draw(chances, guesses[None], count, rng)
    truths, ones = np.where(TRUTH[drawn] & (rng.random(count) < unsure), np.nan, TRUTH[drawn]), np.ones(count)
    weights, own = SIZES[drawn] * count / included, guesses[drawn]
    answers = Answers(truths, ones, weights, ones, ones * (SIZES @ guesses), own, own, found[drawn])
    return estimate(answers, Pool(SIZES, chances, guesses, found, population))


@pytest.mark.parametrize("guesses", [CHANCE, CHANCE**0.3, 0.9 - 0.8 * CHANCE], ids=["right", "generous", "backwards"])
def test_the_share_is_unbiased_and_the_intervals_hold_whatever_the_model(guesses):
    runs, share, hits = [survey(guesses, seed) for seed in range(200)], SIZES @ TRUTH, SIZES @ (TRUTH & (guesses > 0.5))
    values = np.array([run.share.value for run in runs])
    assert abs(values.mean() - share) < 3 * values.std() / 200**0.5
    truths = {"share": share, "precision": hits / (SIZES @ (guesses > 0.5)), "miss_rate": 1 - hits / share}
    for name, truth in truths.items():
        low, high = np.transpose([getattr(run, name).interval for run in runs])
        assert np.mean((low <= truth) & (truth <= high)) > 0.84, name
    assert np.mean([run.share.margin for run in runs]) < 2.4 * values.std()


def test_the_figures_agree_with_one_another():
    for seed in range(20):
        own = survey(CHANCE**0.3, seed, count=12)
        for each in (own, own.of_another(0.7 * own.found)):
            assert each.precision.value * each.found == pytest.approx(each.share.value * (1 - each.miss_rate.value))
            assert each.share == own.share


def test_answers_that_cannot_be_told_widen_the_interval_to_hold_the_worst():
    sure, unsure = ([survey(CHANCE, seed, unsure=rate).share for seed in range(60)] for rate in (0, 0.5))
    assert all(wide.margin > narrow.margin for wide, narrow in zip(unsure, sure, strict=True))
    assert np.mean([each.interval[0] <= SIZES @ TRUTH <= each.interval[1] for each in unsure]) > 0.85


def test_a_pool_that_is_a_sample_adds_its_own_error():
    assert survey(CHANCE, 0, 1_000, population=10**8).share.margin > 1.2 * survey(CHANCE, 0, 1_000).share.margin


def test_halving_the_margin_takes_four_times_the_answers():
    share = Figure(0.5, 0.125, (0.375, 0.625))
    assert [more_needed(share, 50, wanted) for wanted in (0.125, 0.25, 0.5)] == [150, 0, 0]


def test_answers_that_are_all_no_allow_for_no_class_at_all():
    guesses, ones = np.full(ROWS, 0.02), np.ones(30)
    answers = Answers(0 * ones, ones, ones / 2, ones, 0.02 * ones, 0.02 * ones, 0.02 * ones, ones < 0)
    share = estimate(answers, Pool(SIZES, SIZES, guesses, guesses > 1, ROWS)).share
    assert share.value == pytest.approx(0.01) and share.interval[0] == 0
