"""The examples as the page shows them."""

from typing import Any, NamedTuple

import numpy as np
import shapely

from limen.jobs.asking.inquiry import Inquiry
from limen.jobs.asking.words import NONE, key_of
from limen.maths.find.inspection import groups_by_likeness
from limen.maths.find.model import Finder

_MOST_GIVEN = 300  # groups of the examples' file that are marked
_FEWEST_JUDGED = 4  # groups; among fewer, each is unlike the rest


class Mark(NamedTuple):
    """One that was picked has a `number`. In a scene its `shape` is in pixels, with the column as x."""

    name: str
    key: str
    number: int | None
    shape: Any
    is_doubtful: bool


def marks_of(inquiry: Inquiry, model: Any) -> tuple[Mark, ...]:
    """`model` is that of the present examples, if it has been learned yet."""
    doubtful, draw, marks = _doubtful(model), inquiry.given, []
    sample = draw.sample
    if sample.places is not None and sample.groups is not None:
        groups = np.unique(sample.groups[sample.labelled]).tolist()
        for group in sorted(groups, key=lambda group: group not in doubtful)[:_MOST_GIVEN]:
            own = np.flatnonzero(sample.groups == group)
            label, centres = sample.labels[own[0]], shapely.multipoints(sample.places[own, ::-1] + 0.5)
            shape = centres.geoms[0] if len(own) == 1 else centres.convex_hull.buffer(0.5, quad_segs=1)
            key = key_of(sample.classes[label]) if label < sample.sought else NONE
            marks.append(Mark(draw.names[group], key, None, shape, group in doubtful))
    for group, entry in enumerate(inquiry.ledger.picked, len(draw.names)):
        shape, name = inquiry.population.outline(entry.spot), f"example {entry.number}"
        name = f"row {entry.spot.ids[0] + 1:,}" if shape is None else name
        marks.append(Mark(name, entry.answer or NONE, entry.number, shape, group in doubtful))
    return tuple(marks)


def _doubtful(model: Any) -> set[int]:
    """The groups that were left out, or that the others make far too unlikely to be found."""
    groups = groups_by_likeness(model) if isinstance(model, Finder) else []
    unlike = (group.number for group in groups if group.quartiles[1] < model.threshold / 2)
    return {*getattr(model, "doubted", ()), *(unlike if len(groups) >= _FEWEST_JUDGED else ())}
