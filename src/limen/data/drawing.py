"""What drawing a sample takes, from a table or a scene alike."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from limen.maths.records import Array

Map: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""The built-in `map`, or one that runs on workers and keeps the order."""


def random_keys(positions: Array, seed: int, stream: int = 0) -> Array:
    """64 random bits for each row or pixel that depend on nothing but its position, by the SplitMix64 mixer.

    No two tie. Those with the lowest keys are a uniform sample, however the data is cut and whoever reads the pieces.
    """
    state = positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state += np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    return state


def even_quota(counts: Array, limit: int) -> int:
    """The most that one class may give, so that all together give the limit. Larger counts can only lower it."""
    ordered = np.sort(counts)
    shares = (limit - (np.cumsum(ordered) - ordered)) // np.arange(len(ordered), 0, -1)
    return max(1, int(shares[ordered > shares][0])) if ordered.sum() > limit else limit
