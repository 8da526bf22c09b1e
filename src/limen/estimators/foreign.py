"""Any scikit-learn classifier or outlier detector as find's statistic."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from limen.core.records import Array, Floats, require
from limen.maths.find.cross_fit import TrainingSet
from limen.maths.find.statistics.learners import Learner
from limen.maths.find.statistics.preprocessing import Scaling


@dataclass(frozen=True)
class ForeignStatistic:
    """The mean score of fitted estimators. They see numbers as given, or `scaling` of data with categories."""

    estimators: tuple[Any, ...]
    scaling: Scaling | None
    columns_needed: int

    def score(self, rows: Array) -> Floats:
        inputs = _inputs(rows, self.scaling)
        scores = np.mean([_score(estimator, inputs) for estimator in self.estimators], axis=0)
        return scores.clip(-1e30, 1e30).astype(np.float32)


def foreign_learner(estimator: Any) -> Learner:
    """One copy is fitted without each fold. The statistic is their mean, so it scores as the held-out copies do."""
    require(
        hasattr(estimator, "fit") and any(hasattr(estimator, name) for name in _METHODS),
        f"the statistic {estimator!r} gives no scores; choose an estimator with one of {', '.join(_METHODS)}",
    )

    def learn(training: TrainingSet) -> list[ForeignStatistic]:
        scaling = training.scaling if any(feature.kind == "category" for feature in training.features) else None
        copies = [_fit(estimator, training, fold, scaling) for fold in range(training.examples.fold_count)]
        return [ForeignStatistic(tuple(some), scaling, len(training.features)) for some in (copies, *zip(copies))]

    return learn


_METHODS = ("decision_function", "predict_proba", "score_samples")


def _fit(estimator: Any, training: TrainingSet, fold: int, scaling: Scaling | None) -> Any:
    copy = clone(estimator)
    unseeded = [name for name, value in copy.get_params().items() if name.endswith("random_state") and value is None]
    copy.set_params(**{name: int(training.rng.integers(2**31)) for name in unseeded})
    examples = training.examples.rows[training.examples.folds != fold]
    if not is_classifier(copy):
        return copy.fit(_inputs(examples, scaling))
    # A few unlabelled rows for each example: against thousands, most classifiers learn to say no to everything.
    others = training.rng.permutation(training.unlabelled[training.unlabelled_folds != fold])[: 2 * len(examples)]
    labels = np.repeat([1, 0], [len(examples), len(others)])
    return copy.fit(_inputs(np.concatenate([examples, others]), scaling), labels)


def _inputs(rows: Array, scaling: Scaling | None) -> Array:
    return rows if scaling is None else scaling.matrix(rows)


def _score(estimator: Any, inputs: Array) -> Array:
    method = next(name for name in _METHODS if hasattr(estimator, name))
    scores = getattr(estimator, method)(inputs)
    return scores[:, 1] if method == "predict_proba" else np.ravel(scores)
