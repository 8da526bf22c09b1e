"""Which rows to ask about. Every row has a known chance, so the answers are a probability sample as well as lessons.

Chances in proportion to `sqrt(p (1 - p))` would suit the area best, and asking only where `p` is one half the map
(Zrnic and Candès, 2024). The power lies between, and favours doubt that an answer can lift over mere noise.
"""

import numpy as np

from limen.core.records import Array, Doubles

MOST_ANSWERS = 2_000  # the process takes time as the cube of these
_POWER, _NOVELTY = 0.8, 0.4
_UNIFORM = 0.1  # of the questions go anywhere, which is what finds the places where the model is sure and wrong


def chances(probabilities: Doubles, variances: Array, sizes: Doubles) -> Doubles:
    """Of each row being the one that a single question falls on. Those that are known already have no size."""
    doubt = ((probabilities * (1 - probabilities)) ** _POWER * (variances / (1 + variances)) ** _NOVELTY).sum(axis=0)
    aimed = sizes * (doubt + 1e-30)
    return (1 - _UNIFORM) * aimed / aimed.sum() + _UNIFORM * sizes / sizes.sum()


def trust(probabilities: Doubles, sizes: Doubles, single: Doubles, answered: int) -> float:
    """How much a question of this round counts in the estimate.

    Later rounds are steadier, as the model foresees and by a little more, since an untaught model is too sure.
    """
    doubt, is_open = (probabilities * (1 - probabilities)).sum(axis=0), single > 0
    spread = np.sqrt(doubt[is_open] @ (sizes[is_open] ** 2 / single[is_open]))
    return float(np.sqrt(answered + 10) / (spread + 1e-4))


def draw(single: Doubles, probabilities: Doubles, count: int, rng: np.random.Generator) -> tuple[Array, Doubles]:
    """So many different rows in random order, and the chance that each had of being among them.

    They are evenly spaced along the rows sorted by class and probability (Madow, 1949), so no round is all of a kind.
    """
    included = _capped(single, count)
    order = np.lexsort((probabilities.max(axis=0), probabilities.argmax(axis=0)))
    order = order[included[order] > 0]
    # Rows are shuffled within each step, or there would be only a few possible rounds, and all might be odd.
    order = order[np.argsort(np.floor(np.cumsum(included[order])) + rng.random(len(order)))]
    steps = np.cumsum(included[order])
    drawn = np.unique(order[np.searchsorted(steps * (count / steps[-1]), rng.random() + np.arange(count), "right")])
    drawn = rng.permutation(drawn)
    return drawn, included[drawn]


def _capped(single: Doubles, count: int) -> Doubles:
    """Chances in proportion that sum to the count, as far as none passes 1."""
    largest = np.sort(single)[::-1]
    scales = (count - np.arange(count)) / np.cumsum(largest[::-1])[::-1][:count]
    return np.minimum(single * scales[np.argmax(scales * largest[:count] <= 1 + 1e-12)], 1)
