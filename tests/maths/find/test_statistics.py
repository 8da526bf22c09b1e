"""Each compiled statistic against its definition written out plainly."""

import numpy as np
import pytest
from clouds import balanced_error, fitted, two_clouds
from scipy import stats

from limen.maths.find.pixels.smoothing import RADIUS, Smoother
from limen.maths.find.statistics.forest import FIRST_NODE
from limen.maths.find.statistics.preprocessing import LIMIT


def descend(forest, codes):
    votes = []
    for start, size in zip(np.cumsum(forest.sizes) - forest.sizes, forest.sizes, strict=True):
        answer = FIRST_NODE + size - 1
        while answer >= FIRST_NODE:
            node = start + int(answer) - FIRST_NODE
            answer = forest.above[node] if codes[forest.inputs[node]] > forest.cuts[node] else forest.below[node]
        votes.append(answer)
    return np.array(votes)


def soften(values):
    return values / (1 + np.abs(values) / LIMIT)


@pytest.mark.parametrize("columns", [1, 3, 21])
def test_the_learned_statistic_is_its_definition(columns):
    examples, rows, _ = two_clouds(columns=columns)
    statistic, rows = fitted(examples, rows).model_.statistic, rows[::40]
    embedding, ridge = statistic.embedding, statistic.kernel_ridge
    scaled = soften((rows - embedding.scaling.centres) * embedding.scaling.scales)
    inputs = np.c_[scaled, soften(scaled @ embedding.axes.T + embedding.offsets)]
    votes = np.array([descend(statistic.forest, codes) for codes in (128 + 127 / LIMIT * inputs).astype(int)])
    distances = (((inputs[:, ridge.inputs] * ridge.stretches)[:, None] - ridge.centres) ** 2).sum(axis=2)
    expected = (votes.mean(axis=1) + ridge.level + (1 + distances) ** -8 @ ridge.heights) / 2
    if statistic.first_stage:
        expected[votes[:, : statistic.first_stage].sum(axis=1) == 0] = 0
    np.testing.assert_allclose(statistic.score(rows), expected, atol=5e-3)


@pytest.mark.parametrize("columns", [1, 2, 7, 30])
def test_the_printed_statistic_is_the_mahalanobis_distance_with_chi_squared_p_values(columns):
    examples, rows, _ = two_clouds(columns=columns)
    mixing = np.eye(columns) + np.random.default_rng(1).normal(size=(columns, columns)) / (2 * columns**0.5)
    examples, rows = examples @ mixing + 1e6, rows @ mixing + 1e6
    model = fitted(examples, rows, statistic="gaussian", calibration="chi2")
    centred = rows - examples.mean(axis=0)
    squared = (centred @ np.linalg.inv(np.atleast_2d(np.cov(examples.T))) * centred).sum(axis=1)
    np.testing.assert_allclose(-model.score_samples(rows), squared, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(model.p_values(rows), stats.chi2.sf(squared, columns), atol=1e-3)


def test_the_gaussian_works_with_fewer_examples_than_bands_a_constant_column_and_ties():
    examples, rows, truth = two_clouds(columns=3, distance=8)
    rng = np.random.default_rng(0)
    spectra = rng.normal(size=(3, 200))
    examples, rows = (np.round(part @ spectra + rng.normal(size=(len(part), 200))) for part in (examples, rows))
    examples[:, 0] = rows[:, 0] = 7
    model = fitted(examples, rows, statistic="gaussian")
    assert balanced_error(truth, model.predict(rows)) < 0.08
    assert np.mean(model.p_values(rows[truth]) <= 0.1) == pytest.approx(0.1, abs=0.07)


def test_a_mixture_finds_sub_classes_on_both_sides_of_the_others():
    examples, rows, truth = two_clouds(examples=200, distance=0)
    examples[:, 0] += np.resize([-6, 6], len(examples))
    rows[truth, 0] += np.resize([-6, 6], truth.sum())
    errors = {
        name: balanced_error(truth, fitted(examples, rows, statistic=name).predict(rows))
        for name in ("gaussian", "mixture")
    }
    assert errors["mixture"] < 0.04
    assert errors["gaussian"] > 0.3


def test_the_rule_comes_within_a_point_of_the_supervised_error():
    examples, rows, _ = two_clouds(examples=1000, share=1 / 3, distance=2, columns=2)
    model = fitted(examples, rows, statistic="rule", criterion="balanced")
    _, fresh, truth = two_clouds(unlabelled=200_000, distance=2, columns=2, seed=1)
    assert balanced_error(truth, model.predict(fresh)) < stats.norm.cdf(-1) + 0.01
    assert "x0" in model.formula()
    assert "found where score >=" in model.formula()


def test_the_first_formats_smoothing_is_a_weighted_mean_that_skips_nodata():
    rng = np.random.default_rng(0)
    scores = np.where(rng.random((9, 700)) < 0.1, np.nan, rng.random((9, 700))).astype(np.float32)
    smoother, side = Smoother(2.0, 0.6), 2 * RADIUS + 1
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(scores, RADIUS, constant_values=np.nan), (side, side))
    offsets = np.arange(side) - RADIUS
    weights = np.exp(-(offsets[:, None] ** 2 + offsets**2) / 8) * (
        1 - ((windows - scores[..., None, None]) / 0.6) ** 4
    ).clip(0)
    with np.errstate(invalid="ignore"):
        expected = np.nansum(weights * windows, axis=(2, 3)) / np.nansum(weights, axis=(2, 3))
    np.testing.assert_allclose(smoother.image(scores), expected, atol=1e-5)
