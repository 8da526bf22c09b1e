"""Time one method of one estimator, limen's or a peer's, on rows in memory."""

import resource
import time
from functools import partial

import numpy as np
import spectral
from generate import labelled_rows
from pulearn import BaggingPuClassifier
from sklearn.covariance import EmpiricalCovariance
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from limen import BoundaryClassifier, SignificanceClassifier

COSTS = np.array([[0, 1], [5, 0]])
EXAMPLES = 300
REPEAT_SECONDS = 0.4
LEARNING_ROWS = 2_000  # for a model whose predictions are timed


class Detector:
    """Spectral Python's RX detector, which wants its rows as an image."""

    def fit(self, X, y):
        self._background = spectral.calc_stats(X[:, None])
        return self

    def rx(self, X):
        return spectral.rx(X[:, None], background=self._background)


def few_marked(X, y):
    marks = np.zeros_like(y)
    marks[np.flatnonzero(y)[:EXAMPLES]] = 1
    return X, marks


def examples_alone(X, y):
    return X[few_marked(X, y)[1] == 1], None


def evenly_matched(X, y):
    """The examples and as many other rows, which keeps a forest's trees small and quick."""
    marks = few_marked(X, y)[1]
    kept = np.r_[np.flatnonzero(marks), np.flatnonzero(marks == 0)[-EXAMPLES:]]
    return X[kept], marks[kept]


def all_labelled(X, y):
    return X, y


def logistic(**settings):
    return make_pipeline(StandardScaler(), LogisticRegression(**settings))


def tuned_threshold():
    return TunedThresholdClassifierCV(logistic(), scoring=make_scorer(lambda y, decided: -COSTS[y, decided].mean()))


def bagging():
    return BaggingPuClassifier(DecisionTreeClassifier(), n_estimators=100, max_samples=EXAMPLES, random_state=0)


finder = partial(SignificanceClassifier, random_state=0)
rule = partial(BoundaryClassifier, costs=COSTS, random_state=0)

MODELS = {  # how to make each, and what it learns from
    "find": (finder, few_marked),
    "gaussian": (partial(finder, statistic="gaussian"), few_marked),
    "mixture": (partial(finder, statistic="mixture"), few_marked),
    "formula": (partial(finder, statistic="rule"), few_marked),
    "rule": (rule, all_labelled),
    "linear": (partial(rule, basis="linear"), all_labelled),
    "paper": (partial(rule, basis="linear", solver="paper"), all_labelled),
    "EmpiricalCovariance": (EmpiricalCovariance, examples_alone),
    "Spectral Python": (Detector, examples_alone),
    "GaussianMixture": (partial(GaussianMixture, 3, random_state=0), examples_alone),
    "pulearn bagging": (bagging, few_marked),
    "random forest": (partial(RandomForestClassifier, n_jobs=-1, random_state=0), evenly_matched),
    "logistic regression": (partial(logistic, class_weight={0: 1, 1: 5}), all_labelled),
    "tuned threshold": (tuned_threshold, all_labelled),
    "boosting": (partial(HistGradientBoostingClassifier, random_state=0), all_labelled),
}


def time_call(model, method, rows, width, dtype):
    """The wall and CPU seconds of the quickest call, and the peak memory of this process as the system counts it."""
    make, lesson = MODELS[model]
    X, y = labelled_rows(rows, width, dtype)
    if method == "fit":
        call = partial(make().fit, *lesson(X, y))
    else:
        fitted = make().fit(*lesson(*labelled_rows(LEARNING_ROWS, width, dtype, seed=1)))
        call = partial(getattr(fitted, method), X)
    timings = [clock(call)]  # which may have to load or compile kernels
    deadline = time.perf_counter() + REPEAT_SECONDS
    while time.perf_counter() < deadline:
        timings.append(clock(call))
    return *min(timings), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def clock(call):
    wall, cpu = time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - wall, time.process_time() - cpu
