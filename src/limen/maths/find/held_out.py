"""Scores that behave as those of new rows will: each from a model that never saw the row or its group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from limen.core.records import Array, Floats
from limen.core.sample import Sample
from limen.maths.find.smoothing import Smoother, learn_smoother


class Scorer(Protocol):
    def score(self, rows: Array, /) -> Array: ...


@dataclass(frozen=True)
class HeldOut:
    """Scores of the examples and of the unlabelled rows, and what the final model itself gives to both."""

    blend: Smoother | None
    examples: Floats
    unlabelled: Floats
    final_examples: Floats
    final_unlabelled: Floats


def score_held_out(
    sample: Sample, models: Sequence[Scorer], example_folds: Array, unlabelled_folds: Array, blended: bool
) -> HeldOut:
    """`models` are the final one, then the one without each fold. Fold -1 is scored by the final model."""
    pixels, windows = (
        sample.windows if blended and sample.windows else (sample.rows, np.arange(len(sample.rows))[:, None])
    )
    examples, unlabelled = windows[sample.labelled], windows[sample.unlabelled]
    final_examples, final_unlabelled = (_score(models[0], pixels, each) for each in (examples, unlabelled))
    scores = [final_examples.copy(), final_unlabelled.copy(), final_examples, final_unlabelled]
    for fold, model in enumerate(models[1:]):
        for target, windows, folds in ((scores[0], examples, example_folds), (scores[1], unlabelled, unlabelled_folds)):
            if (folds == fold).any():
                target[folds == fold] = _score(model, pixels, windows[folds == fold])
    if examples.shape[1] == 1:
        return HeldOut(None, *(each[:, 0] for each in scores))
    blend = learn_smoother(scores[0], scores[1])
    return HeldOut(blend, *map(blend.windows, scores))


def _score(model: Scorer, rows: Array, windows: Array) -> Floats:
    """Score each row once, however many windows hold it. Position -1 gives NaN."""
    needed = np.zeros(len(rows) + 1, bool)
    needed[windows] = True
    positions = np.flatnonzero(needed[:-1])
    scores = np.full(len(rows) + 1, np.nan, np.float32)
    scores[positions] = model.score(rows[positions])
    return scores[windows]
