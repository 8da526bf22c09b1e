"""What the examples say about the scores of the whole class."""

import numpy as np

from limen.core.records import Doubles
from limen.maths.find.folds import Examples
from limen.maths.find.held_out import HeldOut

_DEPTHS = (0, 1 / 3, 2 / 3, 1)
_COUNT = 2_000


def plausible_members(held_out: HeldOut, examples: Examples, drawn: bool) -> list[Doubles]:
    """Sorted scores of members under each credible account, the most cautious last.

    Examples picked at random speak for the class. Polygons do not: people draw them in its purest parts, and even a
    held-out polygon scores higher than the mixed and marginal pixels that make up much of any class. So for `drawn`
    examples each score is also moved towards the scene's mean, by a fraction spread evenly up to each of `_DEPTHS`.
    """
    if examples.group_count == len(examples.groups):
        return [np.sort(held_out.examples).astype(np.float64)]
    picked = np.searchsorted(np.cumsum(examples.weights), (np.arange(_COUNT) + 0.5) / _COUNT)
    scores = held_out.examples[picked].astype(np.float64)
    if not drawn:
        return [np.sort(scores)]
    # Some of the class lies in the very fields that were drawn, and scores as they do under the final model.
    scores = (scores + held_out.final_examples[picked]) / 2
    # Multiples of the golden ratio spread evenly within every polygon.
    fractions = np.arange(_COUNT) * (5**0.5 - 1) / 2 % 1 * (1 - examples.group_count / len(examples.groups))
    towards = held_out.unlabelled.mean() - scores
    return [np.sort(scores + depth * fractions * towards) for depth in _DEPTHS]
