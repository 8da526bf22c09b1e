"""What answers are worth, and whether their intervals hold.

    python benchmarks/answers.py coverage [--repeats 200] [--only TEXT]
    python benchmarks/answers.py tables credit.csv:bad churn.csv:yes

A table has its truth in a column `class`, and the wanted value follows the colon.
"""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import rioxarray  # noqa: F401
import xarray as xr
from scipy.ndimage import gaussian_filter
from sklearn.ensemble import RandomForestClassifier

import limen

ROWS, ROUND = 8_000, 10
STOPS = (0, 30, 60, 120, 200, 300)


class Case(NamedTuple):
    """`truth` and `sizes` are of every row or pixel, and `judged` marks those that the estimates are about."""

    study: Any
    truth: np.ndarray
    sizes: np.ndarray
    judged: np.ndarray


def table(rng: np.random.Generator, share: float = 0.2, apart: float = 2.5, hidden: float = 0.0) -> Case:
    """Thirty examples. A `hidden` part of the class lies elsewhere, and has none."""
    rows, truth = rng.normal(size=(ROWS, 6)), rng.random(ROWS) < share
    unseen = truth & (rng.random(ROWS) < hidden)
    rows[truth & ~unseen, 0] += apart
    rows[unseen, 1] += apart
    known = np.isin(np.arange(ROWS), np.flatnonzero(truth & ~unseen)[:30])
    frame = pd.DataFrame(rows, columns=list("abcdef")).assign(known=known * 1)
    return Case(limen.Study(frame, label="known", seed=int(rng.integers(2**31))), truth, np.ones(ROWS), ~known)


def globe(rng: np.random.Generator) -> Case:
    """From the equator to 80 degrees north, with a class that is commoner where pixels are small. One click."""
    latitudes, longitudes = np.linspace(79.6, 0.4, 100), np.linspace(0.4, 79.6, 100)
    truth = gaussian_filter(rng.normal(size=(100, 100)), 3) * 10 + (latitudes[:, None] - 55) / 25 > 0
    values = (rng.normal(size=(3, 100, 100)) + truth * np.array([1.0, 0.5, 0])[:, None, None]).astype("float32")
    scene = xr.DataArray(values, {"band": [1, 2, 3], "y": latitudes, "x": longitudes}).rio.write_crs("EPSG:4326")
    study = limen.Study(scene, seed=int(rng.integers(2**31)))
    study.add_examples(rng.choice(np.argwhere(truth)))
    return Case(study, truth, np.cos(np.radians(latitudes))[:, None] * np.ones(100), np.ones(truth.shape, bool))


def answer(case: Case, count: int, rng: np.random.Generator, wrong: float = 0.0, unsure: float = 0.0) -> None:
    for _ in range(count // ROUND):
        answers = {}
        for question in case.study.ask(ROUND):
            truth = case.truth[question.row] if question.column is None else case.truth[question.row, question.column]
            # Members are the ones that are hard to tell, which is the worst case for the estimate.
            answers[question.id] = None if truth and rng.random() < unsure else bool(truth ^ (rng.random() < wrong))
        case.study.answer(answers)


def until_narrow(case: Case, count: int, rng: np.random.Generator) -> None:
    """Look after every round, and stop at a margin of a fifth."""
    for done in range(ROUND, 301, ROUND):
        answer(case, ROUND, rng)
        if done >= 20 and (case.study.summary["answers"]["margin"] or 1) <= 0.2:
            return


def judge(case: Case) -> dict[str, float]:
    result = case.study.write()
    found = (result.map if result["unit"] == "pixel" else result.table["predicted"]).to_numpy() == 1
    sizes = case.sizes * case.judged / (case.sizes * case.judged).sum()
    share, hits, mapped = (float(sizes[each].sum()) for each in (case.truth, case.truth & found, found))
    true = {"share": share, "precision": hits / max(mapped, 1e-12), "miss_rate": 1 - hits / share}
    figures = {"answers": result["answers"]["answered"], "mismatch": 100 - 200 * hits / (share + mapped)}
    for name, value in true.items():
        if (interval := result.get(f"{name}_interval")) and result[name] is not None:
            figures[f"{name} held"] = 100.0 * (interval[0] <= value <= interval[1])
            figures[f"{name} width"] = 100 * (interval[1] - interval[0])
    stated = result["share"] if result["share"] is not None else result.estimator.share_
    return figures | {"share bias": 100 * (stated - share), "share error": 100 * abs(stated - share)}


SCENARIOS: dict[str, tuple[Callable[..., Case], Callable[..., None]]] = {
    "ordinary": (table, answer),
    "rare": (lambda rng: table(rng, share=0.01, apart=3.5), answer),
    "biased examples": (lambda rng: table(rng, hidden=0.4), answer),
    "useless model": (lambda rng: table(rng, apart=0), answer),
    "unequal areas": (globe, answer),
    "stopping early": (table, until_narrow),
    "cannot tell": (table, lambda *given: answer(*given, unsure=0.2)),
    "5% wrong": (table, lambda *given: answer(*given, wrong=0.05)),
    "5% wrong, rare": (lambda rng: table(rng, share=0.01, apart=3.5), lambda *given: answer(*given, wrong=0.05)),
}


def coverage(repeats: int, count: int, only: str) -> pd.DataFrame:
    means = {}
    for name, (make, ask) in SCENARIOS.items():
        runs = []
        for seed in range(repeats if only in name else 0):
            case = make(rng := np.random.default_rng(seed))
            ask(case, count, rng)
            runs.append(judge(case))
        means[name] = pd.DataFrame(runs).mean()
    return pd.DataFrame(means).T.dropna(how="all")


def forest(rows: np.ndarray, case: Case, count: int, rng: np.random.Generator) -> dict[str, float]:
    """The usual way: label random rows, take their mean for the share, and cut a forest at its best out-of-bag F1."""
    asked = rng.choice(np.flatnonzero(case.judged), count, replace=False)
    taught = np.r_[asked, np.flatnonzero(~case.judged)]
    model = RandomForestClassifier(200, min_samples_leaf=3, oob_score=True, random_state=0)
    held_out, truth = model.fit(rows[taught], case.truth[taught]).oob_decision_function_[:count, -1], case.truth[asked]
    cuts = np.unique(held_out)
    cut = max(cuts, key=lambda cut: (truth & (held_out >= cut)).sum() / (truth.sum() + (held_out >= cut).sum()))
    found = model.predict_proba(rows)[:, -1] >= cut
    found[asked] = truth
    found, members = found[case.judged], case.truth[case.judged]
    mismatch = 100 * (found != members).sum() / (found.sum() + members.sum())
    return {"forest mismatch": mismatch, "sample error": 100 * abs(truth.mean() - members.mean())}


def tables(names: list[str], repeats: int) -> pd.DataFrame:
    runs = []
    for path, _, wanted in (name.rpartition(":") for name in names):
        frame = pd.read_csv(path)
        truth = (frame.pop("class").astype(str) == wanted).to_numpy()
        rows = pd.get_dummies(frame.fillna(frame.median(numeric_only=True))).to_numpy(float)
        for seed in range(repeats):
            rng = np.random.default_rng(seed)
            known = np.isin(np.arange(len(truth)), rng.choice(np.flatnonzero(truth), 30, replace=False))
            study = limen.Study(frame.assign(known=known * 1), label="known", seed=seed)
            case = Case(study, truth, np.ones(len(truth)), ~known)
            for before, count in zip((0, *STOPS), STOPS, strict=False):
                answer(case, count - before, rng)
                runs.append(judge(case) | (forest(rows, case, count, rng) if count else {}))
    return pd.DataFrame(runs).groupby("answers").mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["coverage", "tables"])
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--answers", type=int, default=60)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    if options.what == "coverage":
        print(coverage(options.repeats, options.answers, options.only).round(1).to_string())
    else:
        print(tables(options.tables, options.repeats).round(1).to_string())
