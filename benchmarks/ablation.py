"""What each heuristic of find earns: python benchmarks/ablation.py TASKS [--only TEXT] [--seeds N].

Each is removed in turn, and the tasks that it can affect are scored again. A positive figure is what its
removal costs, in points; the noise is the deviation of the unchanged figure over the learner's seeds.
"""

import argparse
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import limen
from limen.maths.find import calibration, share
from limen.maths.find.statistics import growing
from limen.maths.find.statistics.preprocessing import Embedding


def flat_importance(training, codes):
    forests, importance = growing.grow_forests(training, codes)
    return forests, np.ones_like(importance)


def no_components(scaling, rows, rng):
    return Embedding(scaling, np.empty((0, scaling.width), np.float32), np.empty(0, np.float32))


def no_ridge(design, training):
    return np.zeros((training.examples.fold_count + 1, design.shape[1]))


def parzen_optimum(scores, *arguments, optimum=calibration._optimum):
    return optimum(replace(scores, calibrated=False), *arguments)


# For the suites that they can affect: what to patch in limen.maths, and with what.
REMOVALS = {
    ("tables",): {
        "logistic minimum": ("find.calibration._optimum", parzen_optimum),
        "logistic in the score, not rank": (
            "find.share._axis",
            lambda *given, axis=share._axis: axis(*given[:2], False),
        ),
        "best examples are members": ("find.share._ANCHOR", 0),
        "kernel ridge": ("find.statistics.kernel_ridge._choose_ridge", no_ridge),
        "choice of the ridge": ("find.statistics.kernel_ridge._RIDGES", (0.03,)),
        "mean of lighter ridges": ("find.statistics.kernel_ridge._TOLERANCE", 0),
        "principal components": ("find.statistics.ensemble.learn_embedding", no_components),
        "stretch by importance": ("find.statistics.ensemble.grow_forests", flat_importance),
    },
    ("maps", "cover"): {
        "context": ("context.add_context", lambda *_: None),
        "smoothing": ("context.Neighbourhood.smooth", lambda self, scores, *_: scores),
    },
    ("maps",): {
        "steepest contour": ("find.pixels.learn.steepest_contour", lambda *_: None),
        "valley": ("find.pixels.outline._VALLEY", 0),
        "noise on examples": ("find.pixels.polygons._NOISE", 0),
        "mixing of examples": ("find.pixels.polygons._MIXING", 0),
        "useful bands": ("find.pixels.polygons._USEFUL", (0, 0)),
        "doubted polygons": ("find.pixels.polygons._DISOWNED", -np.inf),
    },
    ("balanced maps",): {"mixing of scores": ("find.calibration._MIXING", 0)},
}


@cache
def open_tasks(suite: str) -> list:
    """One draw of the examples for each scene, and two for each table."""
    import map_tasks
    import tasks

    if suite == "tables":
        return list(tasks.open_find())
    return list((map_tasks.open_cover if suite == "cover" else map_tasks.open_maps)(range(1)))


def judge_table(task, seed: int) -> dict[str, float]:
    import score

    X = np.vstack([task.examples, task.unlabelled])
    model = limen.SignificanceClassifier(random_state=seed).fit(X, np.arange(len(X)) < len(task.examples))
    figures = score.judge_find(task, (model.predict(task.unlabelled), model.share_)) | score.judge_claims(task, model)
    return {name: figures[name] for name in ("mismatch", "share_error", "interval_width")}


def judge_map(task, seed: int, suite: str) -> dict[str, float]:
    """By the mismatch, or by the class-averaged error where that is the criterion."""
    import map_boards
    import score

    criterion = "balanced" if suite == "balanced maps" else "overlap"
    with map_boards.inputs(task) as (output, options):
        limen.find(task.files, output, seed=seed, criterion=criterion, **options)
        codes = map_boards.read_map(task, output)
    if criterion == "overlap":
        return {suite: map_boards.judge(task, map_boards.Mapped(codes))["mismatch"]}
    judged = task.area & (task.examples == 0)
    return {suite: score.balanced_error(task.truth[judged] > 0, codes[judged] > 0)}


def measure(suite: str, seed: int) -> pd.Series:
    return pd.DataFrame(
        judge_table(task, seed) if suite == "tables" else judge_map(task, seed, suite) for task in open_tasks(suite)
    ).mean()


def show(name: str, figures: pd.Series, style: str = ".2f") -> None:
    print(f"{name:32}" + ", ".join(f"{key} {value:{style}}" for key, value in figures.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, help="the folder of the data and its draws")
    parser.add_argument("--only", default="", help="remove the heuristics whose name contains this")
    parser.add_argument("--seeds", type=int, default=3, help="of the learner, for the noise; removals use the first")
    options = parser.parse_args()
    sys.path.insert(0, str(options.tasks))

    @cache
    def with_all(suite: str) -> pd.Series:
        figures = pd.DataFrame([measure(suite, seed) for seed in range(options.seeds)])
        show("with all", figures.iloc[0])
        show("noise", figures.std())
        return figures.iloc[0]

    for suites, removals in REMOVALS.items():
        for name, (target, value) in removals.items():
            if options.only in name:
                before = pd.concat(map(with_all, suites))
                with patch(f"limen.maths.{target}", value):
                    show(name, pd.concat(measure(suite, 0) for suite in suites) - before, "+.2f")


if __name__ == "__main__":
    main()
