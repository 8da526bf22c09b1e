"""The examples as the page shows them."""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import shapely

from limen.data.source import Draw
from limen.frontends.displays.places import are_whole, outline_of
from limen.jobs.asking.inquiry import Inquiry
from limen.jobs.asking.words import NONE, UNSURE, key_of
from limen.maths.find.inspection import groups_by_likeness
from limen.maths.find.model import Finder

_MOST_GIVEN = 300  # groups of the examples' file that are marked
_FEWEST_JUDGED = 4  # groups; among fewer, each is unlike the rest


class Mark(NamedTuple):
    """One that was picked or erased has a `number`. A `shape` to draw is in pixels, with the column as x."""

    name: str
    key: str
    number: int | None
    shape: Any
    is_doubtful: bool
    ids: tuple[int, ...] = ()  # of the sampled pixels of one that was given


def given_marks(draw: Draw) -> dict[int, Mark]:
    """Of a scene's `examples`, by their groups."""
    sample, marks = draw.sample, {}
    if sample.places is None or sample.groups is None:
        return {}
    is_whole = are_whole(draw.account, int(np.sum(sample.labels >= sample.sought)))
    for group in np.unique(sample.groups[sample.labelled]).tolist():
        own = np.flatnonzero(sample.groups == group)
        label, centres = int(sample.labels[own[0]]), np.unique(sample.places[own, ::-1], axis=0) + 0.5
        is_against = label >= sample.sought
        shape = shapely.Point(centres[0]) if len(centres) == 1 else outline_of(centres, is_whole[is_against])
        key = NONE if is_against else key_of(sample.classes[label])
        marks[group] = Mark(draw.names[group], key, None, shape, False, tuple(np.asarray(sample.ids)[own].tolist()))
    return marks


def marks_of(inquiry: Inquiry, given: dict[int, Mark], model: Any) -> tuple[Mark, ...]:
    """`model` is that of the present examples, if it has been learned yet."""
    doubtful, draw = _doubtful(model), inquiry.given
    left = np.unique(np.asarray(draw.sample.groups)[draw.sample.labelled]).tolist() if given else []
    shown = sorted(left, key=lambda group: group not in doubtful)[:_MOST_GIVEN]
    marks = [given[group]._replace(is_doubtful=group in doubtful) for group in shown]
    for group, entry in enumerate(inquiry.ledger.picked, len(draw.names)):
        shape, name = inquiry.population.outline(entry.spot), f"example {entry.number}"
        name = f"row {entry.spot.ids[0] + 1:,}" if shape is None else name
        marks.append(Mark(name, entry.answer or NONE, entry.number, shape, group in doubtful))
    gone = [given[group] for group in given.keys() - left]
    for entry in inquiry.ledger.erasures:
        ids = np.concatenate(inquiry.erased_by(entry))
        names = compress((mark.name for mark in gone), np.isin([mark.ids[0] for mark in gone], ids))
        marks.append(Mark(next(names, entry.name), UNSURE, entry.number, None, False))
    return tuple(marks)


def _doubtful(model: Any) -> set[int]:
    """The groups that were left out, or that the others make far too unlikely to be found."""
    groups = groups_by_likeness(model) if isinstance(model, Finder) else []
    unlike = (group.number for group in groups if group.quartiles[1] < model.threshold / 2)
    return {*getattr(model, "doubted", ()), *(unlike if len(groups) >= _FEWEST_JUDGED else ())}
