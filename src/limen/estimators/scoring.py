"""Judge a model by examples and unlabelled rows alone, so that a grid search needs no negatives."""

from typing import Any

import numpy as np
from sklearn.metrics import make_scorer
from sklearn.utils.validation import check_consistent_length, column_or_1d

from limen.core.records import require


def separation_score(y: Any, predicted: Any, sample_weight: Any = None) -> float:
    """The fraction of the examples that were found, less the fraction of the unlabelled rows that were found.

    This is the paper's `a - F(a)`, which equals `(1 - share) (1 - 2 class-averaged error)`: on the same rows, the
    higher score belongs to the lower true error. Of the two values in `y`, the greater marks examples.
    """
    y, predicted = column_or_1d(y), column_or_1d(predicted)
    check_consistent_length(y, predicted, sample_weight)
    classes = np.unique(y)
    require(len(classes) == 2, f"y has {len(classes)} distinct values; each split needs examples and unlabelled rows")
    weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
    among_unlabelled, among_examples = (
        np.average(predicted[y == label] == classes[1], weights=weights[y == label]) for label in classes
    )
    return float(among_examples - among_unlabelled)


separation_scorer = make_scorer(separation_score)
