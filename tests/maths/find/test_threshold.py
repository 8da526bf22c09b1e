import numpy as np
import pytest
from clouds import fitted, overlap, two_clouds
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LogisticRegression

import limen
from limen.maths.find.threshold import fraction_above

# The distance between the means, and the least class-averaged and total errors, from the non-central chi-squared law.
EXACT = [
    (0.5, 0.4777, 0.3359),
    (1, 0.4183, 0.3341),
    (1.5, 0.3390, 0.3108),
    (2, 0.2567, 0.2432),
    (3, 0.1225, 0.1174),
    (4.5, 0.0263, 0.0249),
]
CHI_SQUARED = stats.expon(scale=2)


def papers_rows(distance, seed):
    rows = np.random.default_rng(seed).normal(size=(3000, 2))
    rows[1000:, 0] += distance
    return rows


def papers_choice(distance, seed, criterion, **options):
    squared = (papers_rows(distance, seed) ** 2).sum(axis=1)
    return limen.optimal_threshold(
        CHI_SQUARED, squared, criterion, share=1 / 3, higher_is_class=False, bound=0, **options
    )


def true_error(threshold, distance, criterion):
    weight, threshold = 0.5 if criterion == "balanced" else 1 / 3, np.clip(threshold, 0, 1e3)
    return weight * stats.chi2.sf(threshold, 2) + (1 - weight) * stats.ncx2.cdf(threshold, 2, distance**2)


@pytest.mark.parametrize(("distance", "balanced", "total"), EXACT)
@pytest.mark.parametrize("window", [0.2, "auto"])
def test_the_papers_experiment_reaches_the_exact_errors(distance, balanced, total, window):
    for criterion, exact in (("balanced", balanced), ("total", total)):
        chosen = [papers_choice(distance, seed, criterion, window=window).threshold for seed in range(20)]
        assert true_error(chosen, distance, criterion).mean() == pytest.approx(exact, abs=0.005)


@pytest.mark.parametrize(("distance", "balanced", "total"), EXACT)
@pytest.mark.parametrize("calibration", ["chi2", "held-out"])
def test_the_estimator_reaches_them_too(distance, balanced, total, calibration):
    examples = np.random.default_rng(99).normal(size=(4000, 2))
    for criterion, exact in (("balanced", balanced), ("total", total)):
        options = {"statistic": "gaussian", "calibration": calibration, "criterion": criterion, "share": 1 / 3}
        chosen = [-fitted(examples, papers_rows(distance, seed), **options).threshold_ for seed in range(6)]
        assert true_error(chosen, distance, criterion).mean() == pytest.approx(exact, abs=0.005)


def test_without_reflection_the_total_criterion_accepts_too_much():
    with_it, without = (
        np.mean([papers_choice(1, seed, "total", window=0.2, reflect=reflect).acceptance for seed in range(10)])
        for reflect in (True, False)
    )
    assert with_it < 0.05
    assert without > with_it + 0.1


def test_the_parzen_estimate_is_the_sum_of_reflected_kernels():
    scores, cuts = np.sort(-np.random.default_rng(0).exponential(size=500)), np.linspace(-3, 0, 13)
    kernels = stats.norm(np.r_[scores, -scores], 0.3)
    expected = [(kernels.cdf(0) - kernels.cdf(cut)).sum() / len(scores) for cut in cuts]
    np.testing.assert_allclose(fraction_above(scores, cuts, 0.3, bound=0), expected, atol=1e-3)


def test_the_minimum_is_global_and_may_lie_at_either_end():
    examples = np.linspace(0, 1, 1000)
    # Others crowd at 0.7 and below 0.1, which leaves local minima above 0.7 and at 0.1.
    unlabelled = np.r_[examples, np.linspace(0.69, 0.71, 300), np.linspace(0, 0.1, 1500)]
    assert limen.optimal_threshold(examples, unlabelled, window=0).threshold == pytest.approx(0.1, abs=0.01)
    assert limen.optimal_threshold(examples, examples, "total", share=0.1).acceptance == 0
    assert limen.optimal_threshold(examples, examples, "total", share=0.9).acceptance == 1


def test_a_miss_cost_of_the_odds_against_the_class_is_the_balanced_criterion():
    assert papers_choice(2, 0, "total", miss_cost=2.0).threshold == papers_choice(2, 0, "balanced").threshold


def test_the_error_curves_match_the_exact_ones():
    rows = np.vstack([papers_rows(2, seed) for seed in range(20)])
    curve = limen.optimal_threshold(
        CHI_SQUARED, (rows**2).sum(axis=1), share=1 / 3, higher_is_class=False, bound=0
    ).curve
    np.testing.assert_allclose(curve.balanced_error, true_error(curve.threshold, 2, "balanced"), atol=0.01)
    np.testing.assert_allclose(curve.total_error, true_error(curve.threshold, 2, "total"), atol=0.01)


@given(st.integers(0, 1000), st.sampled_from([0.125, 1, 64]), st.integers(-50, 50))
def test_the_choice_follows_the_units_and_direction_of_the_scores(seed, scale, offset):
    rng = np.random.default_rng(seed)
    examples, unlabelled = rng.normal(3, size=80), np.r_[rng.normal(3, size=100), rng.normal(size=300)]
    plain = limen.optimal_threshold(examples, unlabelled, share=0.25)
    moved = limen.optimal_threshold(
        offset - scale * examples, offset - scale * unlabelled, share=0.25, higher_is_class=False
    )
    assert (offset - moved.threshold) / scale == pytest.approx(plain.threshold, abs=1e-6)


def test_a_fixed_acceptance_is_met_on_average():
    rng = np.random.default_rng(0)
    chosen = [limen.optimal_threshold(rng.random(39), [0.5], acceptance=0.8, share=0.5).threshold for _ in range(300)]
    assert 1 - np.mean(chosen) == pytest.approx(0.8, abs=0.012)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"example_scores": [1, np.nan]}, "NaN or infinity"),
        ({"unlabelled_scores": []}, "give one per row"),
        ({"criterion": "best"}, "choose from overlap, balanced, total"),
        ({"miss_cost": 2}, "no effect on the balanced criterion"),
        ({"share": 30}, "fraction between 0 and 1"),
        ({"bound": 0}, "beyond the bound"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(limen.InputError, match=message):
        limen.optimal_threshold(**{"example_scores": [1, 2], "unlabelled_scores": [0, 1]} | arguments)


@pytest.mark.parametrize("statistic", ["auto", "gaussian", "mixture", "rule", LogisticRegression()], ids=str)
@pytest.mark.parametrize("share", [0.03, 0.4])
def test_the_default_threshold_has_nearly_the_greatest_overlap_that_the_scores_allow(statistic, share):
    losses = []
    _, fresh, truth = two_clouds(unlabelled=30_000, share=share, distance=3.5, columns=2, seed=99)
    for seed in range(1 if statistic == "rule" else 4):
        model = fitted(*two_clouds(200, 5000, share, 3.5, 2, seed)[:2], statistic=statistic)
        hits = np.cumsum(truth[np.argsort(-model.score_samples(fresh))])
        best = np.max(2 * hits / (np.arange(1, len(hits) + 1) + truth.sum()))
        losses.append(best - overlap(truth, model.predict(fresh)))
    assert np.mean(losses) < 0.03


@pytest.mark.parametrize("share", [0.02, 0.2, 0.7])
def test_the_overlap_criterion_finds_the_exact_best_cut_of_two_gaussians(share):
    def exact(cut):
        hits = share * stats.norm.sf(cut - 2.5)
        return 2 * hits / (share + hits + (1 - share) * stats.norm.sf(cut))

    rng = np.random.default_rng(0)
    unlabelled = rng.normal(size=50_000) + 2.5 * (np.arange(50_000) < share * 50_000)
    chosen = limen.optimal_threshold(stats.norm(2.5), unlabelled, "overlap", share=share).threshold
    assert exact(chosen) == pytest.approx(exact(np.linspace(-2, 5, 700)).max(), abs=0.005)
