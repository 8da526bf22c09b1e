"""Which examples are held out together."""

import numpy as np

from limen.maths.records import Array

MAX_FOLDS = 10


def deal_folds(groups: Array, rng: np.random.Generator, most: int = MAX_FOLDS) -> Array:
    """A fold for each example, keeping groups whole and folds about equally large."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shuffled = rng.permutation(len(sizes))
    fold_of, loads = np.empty(len(sizes), np.intp), np.zeros(min(most, len(sizes)))
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold_of[group] = loads.argmin()
        loads[fold_of[group]] += sizes[group]
    return fold_of[group_of]
