"""Repeat Jeon and Landgrebe's experiment: python docs/figures/jeon_landgrebe.py (about seven minutes)."""

from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import limen

FOLDER = Path(__file__).parent
DISTANCES = np.arange(1, 51) / 10
SEEDS, RULE_SEEDS = 50, 4
SHARE = 1 / 3
WINDOWS = (0.1, 0.2, 0.5)
CRITERIA = {"balanced": "Class-averaged criterion", "total": "Total criterion"}
IS_CLASS = np.arange(3000) < 1000
CHI_SQUARED = stats.expon(scale=2)  # with two degrees of freedom
SCANNED = np.arange(1, 100) / 100


def draw(distance, rng):
    return rng.normal(size=(3000, 2)) + np.outer(~IS_CLASS, [distance, 0])


def error(found, criterion):
    weight = 0.5 if criterion == "balanced" else SHARE
    return weight * (~found[..., IS_CLASS]).mean(axis=-1) + (1 - weight) * found[..., ~IS_CLASS].mean(axis=-1)


def trial(distance, seed):
    """(acceptance, error) by criterion and method: a window and whether it is reflected, or the scan with the truth."""
    squared = (draw(distance, np.random.default_rng(seed)) ** 2).sum(axis=1)
    results = {}
    for window, reflect in product(WINDOWS, (True, False)):
        options = {"share": SHARE, "higher_is_class": False, "window": window, "bound": 0, "reflect": reflect}
        curve = limen.optimal_threshold(CHI_SQUARED, squared, **options).curve
        for criterion in CRITERIA:
            best = curve.best(criterion)
            results[criterion, window, reflect] = (
                curve.acceptance[best],
                error(squared <= curve.threshold[best], criterion),
            )
    for criterion in CRITERIA:
        errors = error(squared <= CHI_SQUARED.ppf(SCANNED)[:, None], criterion)
        results[criterion, "scanned"] = SCANNED[errors.argmin()], errors.min()
    return results


def supervised_error(distance, criterion):
    weight = 0.5 if criterion == "balanced" else SHARE
    cut = distance / 2 + np.log(weight / (1 - weight)) / distance
    return weight * stats.norm.sf(cut) + (1 - weight) * stats.norm.cdf(cut - distance)


def rule_error(distance, seed):
    """The statistic "rule", from 1,000 further examples in place of the known distribution, on a fresh draw."""
    rng = np.random.default_rng(seed)
    X = np.vstack([rng.normal(size=(1000, 2)), draw(distance, rng)])
    model = limen.SignificanceClassifier("rule", random_state=seed).fit(X, np.arange(4000) < 1000)
    return np.mean([error(model.predict(draw(distance, rng)), "balanced") for _ in range(20)])


def panels(name, label):
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
    axes[0].set_ylabel(label)
    for axis, (criterion, title) in zip(axes, CRITERIA.items(), strict=True):
        yield axis, criterion
        axis.set(title=title, xlabel="Distance between the class means, d")
        axis.legend(frameon=False, fontsize=8)
    figure.savefig(FOLDER / name, dpi=90)


def main():
    trials = [[trial(distance, seed) for seed in range(SEEDS)] for distance in DISTANCES]
    mean = {key: np.mean([[each[key] for each in row] for row in trials], axis=1).T for key in trials[0][0]}
    some = DISTANCES[4::5]
    rule = np.array([np.mean([rule_error(distance, seed) for seed in range(RULE_SEEDS)]) for distance in some])

    for axis, criterion in panels("jeon-1.png", "Acceptance probability, a"):
        axis.plot(DISTANCES, mean[criterion, "scanned"][0], "k", label="scanned with the truth")
        for window in WINDOWS:
            axis.plot(DISTANCES, mean[criterion, window, True][0], "--", label=f"estimated, window {window}")
    for axis, criterion in panels("jeon-2.png", "Error"):
        axis.plot(DISTANCES, mean[criterion, "scanned"][1], "k", label="scanned with the truth")
        axis.plot(DISTANCES, mean[criterion, 0.2, True][1], "--", label="estimated, window 0.2")
        label = "supervised " + ("ML" if criterion == "balanced" else "MAP")
        axis.plot(DISTANCES, supervised_error(DISTANCES, criterion), color="grey", label=label)
        if criterion == "balanced":
            axis.plot(some, rule, "o", color="C3", markersize=4, label='statistic="rule"')
    for axis, criterion in panels("jeon-reflection.png", "Acceptance probability, a"):
        for colour, window in enumerate(WINDOWS[1:], 1):
            axis.plot(DISTANCES, mean[criterion, window, True][0], f"C{colour}", label=f"window {window}")
            axis.plot(
                DISTANCES, mean[criterion, window, False][0], f"C{colour}:", label=f"window {window}, not reflected"
            )

    for criterion in CRITERIA:
        errors = np.array([mean[criterion, window, True][1] for window in WINDOWS])
        print(f"{criterion}: windows differ by at most {100 * np.ptp(errors, axis=0).max():.2f} points;", end=" ")
        print(
            f"loss to the supervised rule {100 * (errors[1] - supervised_error(DISTANCES, criterion)).max():.1f};",
            end=" ",
        )
        change = mean[criterion, 0.2, False] - mean[criterion, 0.2, True]
        print(
            f"without reflection a rises by {change[0].max():.2f} and the error by {100 * change[1].max():.1f} points"
        )
    print("rule less supervised ML, points:", np.round(100 * (rule - supervised_error(some, "balanced")), 2))


if __name__ == "__main__":
    main()
