"""How well scores and decisions tell a class from the rest, under the names that lenders and clinicians use."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from limen.core.phrases import percent
from limen.core.records import Array, Doubles, Label, Mask
from limen.core.sample import Quota, Sample

Rankings: TypeAlias = Mapping[int, tuple[float, float] | None]
"""The AUC and KS of the classes at some positions."""

FIGURES = ("auc", "ks", "sensitivity", "specificity", "precision")

_SUSPECTS = Quota(4_000)  # rows in which columns are examined
_FEWEST_APART, _FEWEST_ALIKE = 10, 50  # rows of each class, and of one that has a single value, to rule out chance
_APART = 0.98  # the KS of a column from which it hardly needs a rule
_TELLTALE = 0.3  # of a class


def auc_and_ks(scores: Array, is_member: Mask, weights: Doubles | None = None) -> tuple[float, float] | None:
    """The area under the ROC curve, ties counting half, and the widest gap between the two distributions of scores.

    None unless there are both members and others.
    """
    values, ranks = np.unique(scores, return_inverse=True)
    members, others = (
        np.bincount(ranks, side * (1.0 if weights is None else weights), len(values))
        for side in (is_member, ~is_member)
    )
    if not (members.any() and others.any()):
        return None
    members, others = members / members.sum(), others / others.sum()
    below = others.cumsum()
    return min(float(members @ (below - others / 2)), 1.0), min(float(np.abs(below - members.cumsum()).max()), 1.0)


def class_rates(confusion: Array, position: int) -> dict[str, float | None]:
    """From the rows in each cell `[true class, decision]`. A further decision, such as to refer, finds no class."""
    hits, members, taken = confusion[position, position], confusion[position].sum(), confusion[:, position].sum()
    others = confusion.sum() - members
    fractions = {
        "sensitivity": (hits, members),
        "specificity": (others - taken + hits, others),
        "precision": (hits, taken),
    }
    return {name: float(np.clip(part / whole, 0, 1)) if whole else None for name, (part, whole) in fractions.items()}


def ranking_keys(ranking: tuple[float, float] | None) -> dict[str, float | None]:
    return dict(zip(("auc", "ks"), ranking or (None, None), strict=True))


def headline(by_class: Sequence[dict[str, Any]], positive: int | None) -> dict[str, Any]:
    """The figures of the positive class or, without one, their means over the classes that have them."""
    chosen = by_class if positive is None else [by_class[positive]]
    known = {name: [row[name] for row in chosen if row[name] is not None] for name in FIGURES}
    means = {name: float(np.mean(values)) if values else None for name, values in known.items()}
    return {"positive_class": None if positive is None else by_class[positive]["class"], **means}


def giveaways(sample: Sample, columns: Array) -> Iterator[str]:
    """A warning for each of these columns that is a number or date and seems to have been filled in after the label."""
    drawn = _SUSPECTS.draw(sample.labels, 0)[0]
    members = [drawn[sample.labels[drawn] == position] for position in range(len(sample.classes))]
    for column in columns if min(map(len, members)) >= _FEWEST_APART else ():
        feature, values = sample.features[column], [sample.rows[own, column].astype(np.float64) for own in members]
        if feature.kind != "category" and (sign := _separates(values) or _is_telltale(values, sample.classes)):
            yield f"{feature.name!r} {sign}. If it is known only after the label, give it to `ignore`."


def _separates(by_class: list[Doubles]) -> str | None:
    """Whether each class has a range of its own, with missing values at either end."""
    for end in (-np.inf, np.inf):
        filled = (np.sort(np.where(np.isnan(values), end, values)) for values in by_class)
        ordered = sorted(filled, key=lambda values: values[len(values) // 2])
        rankings = (
            auc_and_ks(np.r_[low, high], np.arange(len(low) + len(high)) < len(low)) for low, high in pairwise(ordered)
        )
        if all(ranking and ranking[1] >= _APART for ranking in rankings):
            return "alone tells the classes apart almost without error"
    return None


def _is_telltale(by_class: list[Doubles], classes: Sequence[Label]) -> str | None:
    """Whether only one class ever departs from a value, as only defaulted loans have an amount recovered."""
    for position, own in enumerate(by_class):
        rest = np.concatenate(by_class[:position] + by_class[position + 1 :])
        if len(rest) >= _FEWEST_ALIKE and len(np.unique(rest)) == 1:
            departing = float(np.mean(~np.isnan(own) if np.isnan(rest[0]) else own != rest[0]))
            if departing >= _TELLTALE:
                usual = "missing" if np.isnan(rest[0]) else "the same"
                return f"is {usual} in all rows but {percent(departing)} of those of {str(classes[position])!r}"
    return None
