"""The rows that find learns from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from limen.maths.records import Array, Mask

RADIUS = 3  # of the window in which neighbouring pixels help decide
MAX_EXAMPLES = 4_000
MAX_UNLABELLED = 30_000


class Neighbours(NamedTuple):
    """Each pixel's window, row by row, as positions in `Sample.rows`; -1 is nodata or beyond the edge."""

    examples: Array
    unlabelled: Array


@dataclass(frozen=True)
class Sample:
    """Known examples and unlabelled rows, as positions in one matrix.

    `groups` numbers the polygon, patch or other cluster of each example, and `unlabelled_groups` that of each other
    row, if they are known. A scene adds `neighbours`, and the row and column of each example in `example_places`.
    """

    rows: Array
    examples: Array
    unlabelled: Array
    groups: Array | None = None
    neighbours: Neighbours | None = None
    example_places: Array | None = None
    unlabelled_groups: Array | None = None


def draw_sample(rows: Array, is_example: Mask, groups: Array | None, seed: int) -> Sample:
    """As many of the rows in memory as are worth learning from. `groups` has an entry for each row."""
    rng = np.random.default_rng(seed)
    examples, unlabelled = np.flatnonzero(is_example), np.flatnonzero(~is_example)
    kept = np.sort(rng.choice(len(examples), min(len(examples), MAX_EXAMPLES), replace=False))
    searched = np.sort(rng.choice(len(unlabelled), min(len(unlabelled), MAX_UNLABELLED), replace=False))
    examples, unlabelled = examples[kept], unlabelled[searched]
    if groups is None:
        return Sample(rows, examples, unlabelled)
    return Sample(rows, examples, unlabelled, groups[examples], unlabelled_groups=groups[unlabelled])
