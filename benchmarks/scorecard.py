"""Scorecards beside those of optbinning and FasterRisk: python benchmarks/scorecard.py TASKS [--only METHOD].

The tasks are nine tables, mostly small and noisy. A card's size is its number of steps: a feature of three ranges
has two. Each peer is given the better, over all tasks, of two cut-offs: where its stated risk breaks even, and where
the training rows cost least. A peer that is not installed is skipped.
"""

import argparse
import sys
import time
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

SIZES = (5, 10)


def limen_cards(task):
    import limen

    for size in SIZES:
        model = limen.BoundaryClassifier(task.costs, "scorecard", max_terms=size).fit(*task.train)
        yield size, "limen", model.predict(task.test[0])


def boosting(task):
    """Only a yardstick of time: one fit for each size."""
    for size in SIZES:
        risks = HistGradientBoostingClassifier(random_state=0).fit(*task.train).predict_proba(task.test[0])[:, 1]
        yield size, "break-even", risks > break_even(task)


def fasterrisk_cards(task):
    """With its defaults, on a step at every twentieth of each column."""
    from fasterrisk.fasterrisk import RiskScoreClassifier, RiskScoreOptimizer

    X, y = task.train
    quantiles = np.quantile(X, np.arange(1, 20) / 20, axis=0, method="lower").T
    steps = [(at, end) for at, ends in enumerate(quantiles) for end in np.unique(ends) if end < X[:, at].max()]
    columns, ends = map(list, zip(*steps, strict=True))
    training, test = ((rows[:, columns] <= ends).astype(float) for rows in (X, task.test[0]))
    for size in SIZES:
        optimiser = RiskScoreOptimizer(training, 2.0 * y - 1, size)
        optimiser.optimize()
        card = RiskScoreClassifier(*(part[0] for part in optimiser.get_models()))
        yield from cut(task, size, card.predict_prob(training), card.predict_prob(test))


def optbinning_cards(task):
    """It has no limit on size, so features of at most 2, 3 or 5 ranges are added by the likelihood gained a step."""
    from optbinning import BinningProcess, OptimalBinning, Scorecard

    X, y = task.train
    options = []
    for column, values in enumerate(X.T):
        for most in (2, 3, 5)[: len(np.unique(values)) - 1]:
            binning = OptimalBinning(max_n_bins=most).fit(values, y)
            if len(binning.splits):
                options.append((column, most, len(binning.splits), binning.transform(values)))
    for size in SIZES:
        chosen = {f"x{column}": {"max_n_bins": most} for column, most, *_ in forward(options, y, size)}
        training, test = (pd.DataFrame(rows).add_prefix("x")[list(chosen)] for rows in (X, task.test[0]))
        process = BinningProcess(list(chosen), binning_fit_params=chosen)
        card = Scorecard(process, LogisticRegression(max_iter=1000)).fit(training, y)
        yield from cut(task, size, card.predict_proba(training)[:, 1], card.predict_proba(test)[:, 1])


def forward(options, y, size):
    """By the score test. A finer binning of a feature replaces its coarser one."""
    chosen, risks = {}, np.full(len(y), y.mean())
    evidence = np.array([option[3] for option in options])
    while True:
        spent = {column: option[2] for column, option in chosen.items()}
        extra = np.array([steps - spent.get(column, 0) for column, _, steps, _ in options])
        root = np.sqrt(risks * (1 - risks))
        span = np.linalg.qr((np.array([np.ones(len(y)), *(each[3] for each in chosen.values())]) * root).T)[0]
        fresh = evidence * root - evidence * root @ span @ span.T
        gains = (fresh @ ((y - risks) / root)) ** 2 / (np.square(fresh).sum(axis=1) + 1e-6) / extra.clip(1)
        gains[(extra < 1) | (extra + sum(spent.values()) > size)] = 0
        if not gains.any():
            return chosen.values()
        chosen[options[gains.argmax()][0]] = options[gains.argmax()]
        design = np.array([each[3] for each in chosen.values()]).T
        risks = LogisticRegression(max_iter=1000).fit(design, y).predict_proba(design)[:, 1].clip(1e-9, 1 - 1e-9)


def break_even(task):
    return task.costs[0, 1] / task.costs.sum()


def cut(task, size, training, test):
    yield size, "break-even", test > break_even(task)
    risks, places = np.unique(training, return_inverse=True)
    saved = np.cumsum(np.bincount(places, np.diff(task.costs)[task.train[1], 0]))
    yield size, "cheapest", test > np.r_[-1, (risks + np.r_[risks[1:], 2]) / 2][np.r_[0, saved].argmax()]


METHODS = {"limen": limen_cards, "optbinning": optbinning_cards, "fasterrisk": fasterrisk_cards, "sklearn": boosting}


def measure(method, todo):
    """The test costs x 100 under its better cut-off, and the seconds of processor time for one card."""
    list(method(min(todo, key=lambda task: task.train[0].size)))  # imports and compiles
    rows, start = [], time.process_time()
    for task in todo:
        for size, cutoff, decided in method(task):
            rows.append((task.name, size, cutoff, 100 * task.costs[task.test[1], decided.astype(int)].mean()))
    seconds = (time.process_time() - start) / len(todo) / len(SIZES)
    frame = pd.DataFrame(rows, columns=["task", "size", "cutoff", "cost"])
    table = frame.pivot_table("cost", "task", ["cutoff", "size"], sort=False)
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    return table[table.iloc[-1].groupby("cutoff").mean().idxmin()], seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", help="the folder of the data and its splits")
    parser.add_argument("--only", choices=METHODS)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    sys.path.insert(0, options.tasks)
    import tasks

    todo = list(tasks.open_short(range(options.seeds)))
    for name in [options.only] if options.only else METHODS:
        if find_spec(name) is None:
            print(f"{name} is not installed\n")
            continue
        table, seconds = measure(METHODS[name], todo)
        print(f"{name}: {seconds:.3f} s a card\n{table.round(2).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
