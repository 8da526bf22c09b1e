"""The process that learns from answers, and the draw of questions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from limen.maths.find.answers import design
from limen.maths.find.answers.probit import fit_sites
from limen.maths.find.answers.refinement import ALIKE, LOCAL, REGIONAL, Inputs, Looks, Refinement

COVARIANCE = np.array([[4.0, 2.0, 0.5], [2.0, 4.0, 1.0], [0.5, 1.0, 4.0]])
PRIOR, SIGNS = np.array([0.5, -1.0, 2.0]), np.array([1, -1, -1])


def exact_mean(answered):
    """Of the latents, by weighting draws from the prior."""
    draws = np.random.default_rng(0).multivariate_normal(PRIOR, COVARIANCE, 400_000)
    return np.average(draws, axis=0, weights=ndtr(draws * SIGNS)[:, answered].prod(axis=1))


def test_the_posterior_mean_is_the_exact_one():
    sites = fit_sites(COVARIANCE, PRIOR, SIGNS)
    assert PRIOR + COVARIANCE @ sites.heights == pytest.approx(exact_mean([0, 1, 2]), abs=0.03)


def test_held_out_means_are_those_without_the_answer():
    exact = [exact_mean([other for other in range(3) if other != own])[own] for own in range(3)]
    assert fit_sites(COVARIANCE, PRIOR, SIGNS).means == pytest.approx(exact, abs=0.06)


def test_an_answer_that_was_all_but_impossible_stays_finite():
    sites = fit_sites(COVARIANCE, 60 * PRIOR, -SIGNS * np.array([1, 1, -1]))
    assert all(np.isfinite(part).all() for part in sites) and (sites.variances > 0).all()


def test_the_covariance_is_its_formula_even_far_from_the_origin():
    rng = np.random.default_rng(0)
    looks, places = rng.normal(size=(3, 700)).astype("f4"), 90_000 + rng.integers(0, 200, (2, 700)).astype("f4")
    heights, one = rng.normal(size=(1, 5)).astype("f4"), np.ones(1, "f4")
    plain = Looks(np.arange(3, dtype="i4"), np.ones(3, "f4"))
    refinement = Refinement(plain, one, 2 * one, one, heights, looks[:, :5].copy(), places[:, :5].copy(), 100.0)
    unlike, apart = (np.square(each[:, :5, None] - each[:, None]).sum(axis=0) for each in (looks, places))
    wanted = (
        ALIKE / (1 + unlike) ** 2 + REGIONAL / (1 + apart / 1e4) ** 2 + LOCAL / (1 + apart / 1600 + 2.3 * unlike) ** 2
    )
    inputs = Inputs(looks[:1], looks, places)
    assert refinement.covariances(inputs) == pytest.approx(wanted, rel=1e-4)
    assert refinement.latents(inputs) == pytest.approx(1 + 2 * looks[:1] + heights @ wanted, abs=1e-4)


def test_each_row_is_drawn_as_often_as_its_stated_chance():
    single, rng = np.array([0.5, 0.2, 0.1, 0.1, 0.05, 0.05, 0]), np.random.default_rng(0)
    counts, stated = np.zeros(7), np.zeros(7)
    for _ in range(4_000):
        drawn, stated_now = design.draw(single, np.linspace(0, 1, 7)[None], 3, rng)
        counts[drawn] += 1
        stated[drawn] = stated_now
    assert stated == pytest.approx([1, 0.8, 0.4, 0.4, 0.2, 0.2, 0])
    assert counts / 4_000 == pytest.approx(stated, abs=0.025)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=40), st.integers(1, 40), st.integers(0, 99))
def test_a_round_is_of_so_many_different_rows_and_none_is_out_of_reach(probabilities, count, seed):
    probabilities, count = np.array([probabilities]), min(count, len(probabilities))
    chances = design.chances(probabilities, np.ones_like(probabilities), np.ones(probabilities.size))
    assert chances.sum() == pytest.approx(1) and chances.min() >= 0.0999 / probabilities.size
    assert len(set(design.draw(chances, probabilities, count, np.random.default_rng(seed))[0])) == count
