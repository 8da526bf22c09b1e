"""From the sums of a formula to a decision. Sums have shape (sums, rows)."""

from itertools import combinations

import numpy as np

from limen.maths.records import Array, Doubles

# Coefficients are short decimals, so sums can tie exactly. The earlier class wins a tie, whatever the rounding errors.
TIE = 1e-9


def class_pairs(class_count: int) -> list[tuple[int, int]]:
    return list(combinations(range(class_count), 2))


def pair_standings(sums: Doubles, class_count: int) -> Doubles:
    """Each class's worst result against another, where a pair's sum is what its later class saves over the earlier.

    The highest standing is the decision of least greatest regret. A class that wins all its pairs always has it.
    """
    standings = np.full((class_count, sums.shape[1]), np.inf)
    for saving, (earlier, later) in zip(sums, class_pairs(class_count), strict=True):
        np.minimum(standings[earlier], -saving, out=standings[earlier])
        np.minimum(standings[later], saving, out=standings[later])
    return standings


def choose(standings: Doubles) -> Array:
    """The class that stands highest. One row of standings is the second of two classes against the first."""
    if len(standings) == 1:
        return (standings[0] > TIE).astype(np.intp)
    return (standings - TIE * np.arange(len(standings))[:, None]).argmax(axis=0)
