"""From sampled cells to the arrays that a learner takes."""

from collections.abc import Sequence

import numpy as np

from limen.data.tables.cells import Cells
from limen.data.tables.labels import label_key
from limen.maths.features import Features
from limen.maths.records import Array, Doubles

MAX_SAMPLE_CELLS = 8_000_000


def affordable_rows(width: int) -> int:
    """How many rows of this many columns a sample may hold."""
    return max(MAX_SAMPLE_CELLS // max(width, 1), 1_000)


def matrix_of(sample: Sequence[Cells], features: Features) -> Doubles:
    matrices = [cells.matrix(features) for cells in sample]
    return matrices[0] if len(matrices) == 1 else np.concatenate(matrices)


def groups_of(sample: Sequence[Cells], name: str, chosen: Array) -> tuple[Array, list[str]]:
    """The group of each chosen row, and the name of each group. A row without one is a group of its own."""
    blocks = (cells.texts(name) for cells in sample)
    cells = np.concatenate([np.array(texts, object)[positions] for texts, positions in blocks])[chosen]
    keys = {text: label_key(text) for text in set(cells)}
    found: dict[str | int, tuple[int, str]] = {}
    groups = [found.setdefault(keys[text] or row, (len(found), text))[0] for row, text in enumerate(cells)]
    return np.array(groups, np.int32), [text for _, text in found.values()]
