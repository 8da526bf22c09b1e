"""What each heuristic of find earns: python benchmarks/ablation.py SCOREBOARD [--only TEXT] [--seeds N].

Each is removed in turn, and the scoreboard's tasks are scored again. A positive figure is what its removal costs, in
points; the noise is the deviation of the unchanged figure over the learner's seeds. Scenes are judged on their samples.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import ndimage

from limen.core.features import numbered_features
from limen.core.sample import RADIUS, Sample, Windows
from limen.maths.find import calibration, learn, share
from limen.maths.find.assessment import Output
from limen.maths.find.settings import FindSettings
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
    return optimum(replace(scores, calibrated=len(scores.members) > 1), *arguments)


# What to patch in limen.maths.find, and with what. The first kind needs no new fit.
OF_CALIBRATION = {
    "logistic minimum": {"calibration._optimum": parzen_optimum},
    "logistic in the score, not rank": {"share._axis": lambda *given, axis=share._axis: axis(*given[:2], False)},
    "best examples are members": {"share._ANCHOR": 0},
    "allowance for wrong examples": {"share._WRONG_EXAMPLES": 1e-9},
    "Mann-Whitney test": {"calibration._indistinct": lambda scores: False},
}
OF_STATISTIC = {
    "kernel ridge": {"statistics.kernel_ridge._choose_ridge": no_ridge},
    "choice of the ridge": {"statistics.kernel_ridge._RIDGES": (0.03,)},
    "mean of lighter ridges": {"statistics.kernel_ridge._TOLERANCE": 0},
    "principal components": {"statistics.ensemble.learn_embedding": no_components},
    "stretch by importance": {"statistics.ensemble.grow_forests": flat_importance},
    "contrast from speckle": {"smoothing._SPECKLES": 0},
    "mixed pixels": {"calibration._MIXING": (0, 0)},
}
SCENE_ROWS = 8_000  # unlabelled pixels; enough to rank the variants, and quicker than the quota


@dataclass(frozen=True, eq=False)
class Task:
    """`truth` is 1, 0 or -1 (not judged) for each unlabelled row of the sample."""

    boards: tuple[str, ...]
    sample: Sample
    truth: np.ndarray


def table_task(boards, task) -> Task:
    rows = np.vstack([task.examples, task.unlabelled])
    labels = (np.arange(len(rows)) < len(task.examples)) - 1
    return Task(boards, Sample(rows, numbered_features(rows.shape[1]), labels, (1,)), task.truth * 1)


def scene_task(board, pixels, area, examples, truth, judged) -> Task:
    """Patches of examples are groups, and count as drawn unless most are single pixels."""
    rng = np.random.default_rng(0)
    known = rng.permutation(np.argwhere(examples & area))[: learn.QUOTA.labelled]
    others = rng.permutation(np.argwhere(area & ~examples))[:SCENE_ROWS]
    places, (patches, count) = np.r_[known, others], ndimage.label(examples, np.ones((3, 3)))
    positions = np.where(area, np.arange(area.size).reshape(area.shape), -1)
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(positions, RADIUS, constant_values=-1), (2 * RADIUS + 1,) * 2
    )[tuple(places.T)].reshape(len(places), -1)
    sample = Sample(
        pixels[tuple(places.T)],
        numbered_features(pixels.shape[2]),
        (np.arange(len(places)) < len(known)) - 1,
        (1,),
        np.r_[patches[tuple(known.T)], count + 1 + np.arange(len(others))],
        selection="drawn" if examples.sum() > 2 * count else "random",
        places=places,
        windows=Windows(pixels.reshape(area.size, -1), windows.astype(np.int32)),
    )
    return Task((board,), sample, np.where(judged, truth, -1)[tuple(others.T)])


def open_tasks(scoreboard: Path) -> Iterator[Task]:
    sys.path.insert(0, str(scoreboard))
    import map_tasks
    import tasks

    read_scene = cache(tasks.read_scene)
    for task in tasks.open_find():
        yield table_task(("find", "claims"), task)
    for name, data, wanted, _ in tasks.business_tables():
        yield from (table_task(("claims",), task) for task in tasks.find_tasks(name, data, [wanted], range(2)))
    for task in tasks.open_scenes(range(1)):
        yield scene_task("scenes", *read_scene(tuple(task.files)), task.examples, task.truth, task.judged)
    for task in map_tasks.open_maps(range(1)):
        pixels, valid = read_scene(tuple(task.files))
        yield scene_task("maps", pixels, valid & (task.reference > 0), task.examples > 0, task.truth > 0, valid)


def fit(task: Task, seed: int) -> tuple[np.ndarray, tuple]:
    """The scores of the unlabelled rows, and the arguments that would calibrate them."""
    sample = task.sample
    with patch.object(learn, "calibrate", wraps=learn.calibrate) as calibrate:
        finder = learn.learn_finder(sample, FindSettings(seed=seed))
    if not finder.smoother:
        return finder.score(sample.rows[sample.unlabelled]), calibrate.call_args.args
    scores = np.r_[finder.score(sample.windows.pixels), np.float32(np.nan)]
    return finder.smoother.windows(scores[sample.windows.positions[sample.unlabelled]]), calibrate.call_args.args


def judge(task: Task, scores: np.ndarray, arguments: tuple) -> dict[str, float]:
    scores, truth = scores[task.truth >= 0], task.truth[task.truth >= 0] == 1
    if task.boards == ("maps",):
        hits = np.cumsum(truth[np.argsort(-scores)])
        return {"maps best": 1 - np.max(2 * hits / (np.arange(len(hits)) + 1 + truth.sum()))}
    result = learn.calibrate(*arguments)
    found, evidence = scores >= np.float32(result.threshold), result.evidence
    stated = evidence.assess(Output(evidence.chosen.rows), evidence.core.rows, evidence.total.rows)
    low, high = stated.share_interval or (0, 1)
    overstated = stated.precision is not None and found.any() and stated.precision > truth[found].mean() + 0.15
    error = ((~found[truth]).mean() + found[~truth].mean()) / 2
    figures = {
        "find error": error,
        "find mismatch": (found != truth).sum() / (found.sum() + truth.sum()),
        "find share": abs(evidence.share - truth.mean()),
        "claims false": overstated or not low <= truth.mean() <= high,
        "claims width": high - low,
        "scenes error": error,
    }
    return {name: float(value) for name, value in figures.items() if name.split()[0] in task.boards}


def measure(tasks: list[Task], seeds: range, fit) -> pd.DataFrame:
    """The mean of each figure (columns) for each seed (rows), in points."""
    return 100 * pd.DataFrame(
        [pd.DataFrame([judge(task, *fit(task, seed)) for task in tasks]).mean() for seed in seeds]
    )


def show(name: str, figures, style: str = "+15.2f") -> None:
    print(f"{name:32}" + "".join(format(value, style) for value in figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scoreboard", type=Path, help="the folder that holds tasks.py and map_tasks.py")
    parser.add_argument("--only", default="", help="remove the heuristics whose name contains this")
    parser.add_argument("--seeds", type=int, default=3, help="of the learner")
    options = parser.parse_args()
    tasks, seeds, fitted = list(open_tasks(options.scoreboard)), range(options.seeds), cache(fit)
    whole = measure(tasks, seeds, fitted)
    show("", whole.columns, ">15")
    show("with all", whole.mean(), "15.2f")
    show("noise", whole.std(), "15.2f")
    for removals, how in ((OF_CALIBRATION, fitted), (OF_STATISTIC, fit)):
        for name in (name for name in removals if options.only in name):
            with ExitStack() as stack:
                for target, value in removals[name].items():
                    stack.enter_context(patch(f"limen.maths.find.{target}", value))
                show(name, measure(tasks, seeds, how).mean() - whole.mean())


if __name__ == "__main__":
    main()
