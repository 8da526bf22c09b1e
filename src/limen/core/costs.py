"""Cost matrices, laid out as [true class, decision]. The decisions are the classes, and then any further ones."""

from collections.abc import Sequence

import numpy as np

from limen.core.records import Array, Doubles, Label, require
from limen.core.text import label_key

MAX_CLASSES = 100
_YES = frozenset({"1", "yes", "y", "true", "positive"})


def check_costs(costs: Doubles, class_count: int, further: int = 0) -> None:
    require(class_count >= 2, "the labels hold only one class; a rule needs rows of at least two")
    require(
        class_count <= MAX_CLASSES,
        f"the labels hold {class_count:,} classes, over the limit of {MAX_CLASSES}; is this the right column?",
    )
    require(
        class_count + further <= MAX_CLASSES,
        f"the costs name {class_count + further:,} decisions, over the limit of {MAX_CLASSES}; leave some out",
    )
    require(
        costs.shape == (class_count, class_count + further),
        f"the costs have shape {costs.shape}; {class_count} classes need a row for each true class "
        "and a column for each decision. To name further decisions, give a labelled frame",
    )
    require(np.isfinite(costs).all(), "the costs hold a missing or infinite value; give a number for every pair")
    require(np.ptp(costs, axis=1).any(), "every decision costs the same; make some mistake cost more")
    require(
        (costs.diagonal() < costs.max(axis=1)).any(),
        "every right decision is the dearest in its row of the costs; if they are gains, change their sign",
    )


def mistake_costs(costs: Doubles) -> Doubles:
    """For each true class, how much more its worst decision costs than the right one."""
    return costs.max(axis=1) - costs.diagonal()


def positive_class(classes: Sequence[Label], costs: Doubles, sizes: Array) -> int:
    """Of two classes, the one that is looked for: the dearer to miss, or else a 1 or yes, or else the rarer."""
    is_yes = np.array([label_key(label) in _YES for label in classes])
    return int(np.lexsort((sizes, ~is_yes, -mistake_costs(costs).astype(np.float32)))[0])
