"""Which true label goes with which class of a result. Where that is open to doubt, the user is asked."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from limen.assess.pairs import Classes, Pairs
from limen.core.records import Array, Label, require
from limen.core.text import label_key
from limen.data.tables.parse.labels import pick_class
from limen.errors import InputError, listing

MOST_CLASSES = 255
_SURE = 3  # standard errors
_YES = frozenset({"1", "yes", "y", "true", "found"})
_NO = frozenset({"0", "no", "n", "false", "other"})
_REST = ("none of these", "other")
_UNDECIDED = frozenset({"?", "??", "???", "-", "unsure", "unclear", "unknown", "skip", "na", "n/a", "nan", "null"})


class Matching(NamedTuple):
    """The position in `classes` of each decided class and each true label; -1 for a label such as "unsure".

    With `one_class`, the second is that class and the first everything else.
    """

    classes: tuple[str, ...]
    decisions: Array
    truths: Array
    one_class: bool
    notes: tuple[str, ...] = ()


def is_found_or_not(decided: Classes) -> bool:
    """Whether it is of find's kind: 1 for the class and 0 for the rest."""
    if decided.legend:
        return set(decided.legend) == {0, 1} and decided.legend[0] == "other"
    return set(map(label_key, decided.names)) <= {"0", "1"}


def match_classes(pairs: Pairs, wanted: Label | None, where: str) -> Matching:
    """The labels of limen's own sample were typed with the result's legend at hand."""
    decided, labels, is_sample = pairs.decided, pairs.labels, pairs.strata_sizes is not None
    known = set(map(label_key, [*decided.names, *(decided.legend or {}).values()]))
    known |= set() if wanted is None else {label_key(wanted)}
    usable = [label for label in labels if label_key(label) not in _UNDECIDED - known]
    require(bool(usable), f"{where} holds no true class yet; fill in its labels")
    if is_sample:
        _refuse_slips(usable, known - _NO, where)
    counts = np.zeros((len(labels), len(decided.names)))
    np.add.at(counts, (pairs.seen.truths, pairs.seen.decisions), pairs.seen.counts)
    counts = counts[np.isin(labels, usable)]
    by_number = all(label_key(label).lstrip("-").isdigit() for label in usable)
    if is_found_or_not(decided):
        matching = _one_class(decided, usable, wanted, where)
        if by_number and wanted is None:
            _refuse_other_code(counts, usable, matching, where)
    else:
        matching = _several(decided, usable, is_sample, where)
        if by_number:
            _refuse_other_numbering(counts, usable, matching, where)
        if wanted is not None:
            matching = _against_the_rest(matching, wanted, where)
    require(
        len(matching.classes) <= MOST_CLASSES,
        f"{where} brings the classes to {len(matching.classes):,}, over the limit of {MOST_CLASSES}; check `label`",
    )
    positions = dict(zip(usable, matching.truths, strict=True))
    return matching._replace(truths=np.array([positions.get(label, -1) for label in labels]))


def _refuse_slips(labels: Sequence[str], known: set[str], where: str) -> None:
    """A misspelt class would count as a mistake of the result. "nonforest" and "class 11" are no slips."""
    for label in labels:
        key = label_key(label)
        for name in get_close_matches(key, sorted(known), 1, 0.8) if key not in known and key.isalpha() else ():
            require(
                abs(len(key) - len(name)) > 1,
                f"{where} holds {label!r}, which looks like a slip for {name!r}; correct it, or if it is another "
                "class, name it less alike",
            )


def _refuse_other_code(counts: Array, labels: Sequence[str], matching: Matching, where: str) -> None:
    """The found class has next to nothing to do with the code that it was paired with, and much with another."""
    total, sizes, found = counts.sum(), counts.sum(axis=1), counts @ matching.decisions
    spread = np.sqrt(sizes * (total - sizes) * found.sum() * (total - found.sum()))
    correlations = (total * found - sizes * found.sum()) / spread.clip(1)
    best, own = correlations.argmax(), correlations[matching.truths == 1].max(initial=0)
    require(
        correlations[best] <= max(0.25, 4 * own, _SURE / total**0.5),
        f"{where} seems to number its classes in another way: what was found goes with its {labels[best]!r}; "
        "say which one was found with `class_`",
    )


def _refuse_other_numbering(counts: Array, labels: Sequence[str], matching: Matching, where: str) -> None:
    """Some codes seldom meet their namesakes, and agree with other codes far more often, and more than by chance."""
    from scipy.optimize import linear_sum_assignment

    namesakes = matching.truths[:, None] == np.arange(counts.shape[1])
    rows, columns = linear_sum_assignment(counts + 0.5 * namesakes, maximize=True)
    paired = np.zeros_like(namesakes)
    paired[rows, columns] = True
    old, new = namesakes & ~paired, paired & ~namesakes
    total, sizes = counts.sum(), counts.sum(axis=1)
    before, after, at_stake = counts[old].sum(), counts[new].sum(), sizes[new.any(axis=1)].sum()
    chance = np.outer(sizes, counts.sum(axis=0))[new].sum() / total
    agreement, better = counts[namesakes].sum() / total, counts[paired].sum() / total
    if (
        before <= min(after / 3, sizes[old.any(axis=1)].sum() / 3)
        and after - chance > max(_SURE * np.sqrt(chance * (1 - chance / total)), 0.1 * (at_stake - chance))
        and better - agreement > 0.05
        and (after > at_stake / 2 or better > 2 * agreement)
    ):
        moves = ", ".join(f"{labels[row]} as {matching.classes[column]}" for row, column in np.argwhere(new)[:12])
        raise InputError(
            f"{where} seems to number its classes in another way than the result: {agreement:.1%} agree as they "
            f"stand, and {better:.1%} with its {moves}; recode the truth, or give a `label` with the result's classes"
        )


def _one_class(decided: Classes, labels: Sequence[str], wanted: Label | None, where: str) -> Matching:
    name = decided.legend[1] if decided.legend else None
    keys = [label_key(label) for label in labels]
    members = _members(labels, name, wanted, where)
    inside = [label for label, key in zip(labels, keys, strict=True) if key in members]
    outside = [label for label, key in zip(labels, keys, strict=True) if key not in members]
    if name in (None, "found") or (wanted is not None and name.isdigit()):
        name = inside[0] if inside else "found"
    rest = outside[0] if len(outside) == 1 and not decided.legend else "other"
    found = np.array(decided.codes or [int(label_key(text)) for text in decided.names])
    notes = [f"Counted as {rest}: {listing(outside)}."] * any(label_key(label) not in {*_NO, rest} for label in outside)
    return Matching((rest, str(name)), found, np.isin(keys, list(members)).astype(int), True, tuple(notes))


def _members(labels: Sequence[str], name: str | None, wanted: Label | None, where: str) -> set[str]:
    """The keys of the true labels that mean the found class."""
    keys, own = set(map(label_key, labels)), label_key(name or "")
    if wanted is not None and label_key(wanted) != own:
        key = pick_class(wanted, labels, where)
        require(own not in keys or own.isdigit(), f"the map is of {name!r}; leave out `class_`")
        require(
            name is not None or key != "0" or keys != {"0", "1"},
            "with `class_` 0 a decision of 1 could mean found or class 1; write the truth as yes and no",
        )
        return {key}
    numbers = {key for key in keys if key.lstrip("-").isdigit()}
    if own in numbers:
        return {own} | (_YES - {"1"})
    members = keys & ({own} | (_YES if numbers <= {"0", "1"} else _YES - {"1"}))
    require(bool(members) or keys <= _NO, f"{where} holds {listing(labels)}; say which one was found with `class_`")
    return members


def _several(decided: Classes, labels: Sequence[str], is_sample: bool, where: str) -> Matching:
    classes = list(decided.names)
    positions = {label_key(name): position for position, name in enumerate(classes)}
    # Another source numbers its classes in its own way, so only the result's own sample may be labelled in map values.
    if is_sample and not any(key.isdigit() for key in positions):
        positions |= {str(code): position for position, code in enumerate(decided.codes or ())}
    if positions.keys().isdisjoint(map(label_key, labels)):
        raise InputError(
            f"{where} holds {listing(labels)}, but the result's classes are {listing(classes)}; "
            "give a `label` whose values are those"
        )
    new = [label for label in labels if label_key(label) not in positions]
    notes = [f"The result never decides {listing(new)}."] * bool(new)
    if rest := [key for key in _REST if key in positions][:1]:  # find's name for all that it was not asked for
        positions |= {label_key(label): positions[rest[0]] for label in new}
        notes, new = [f"Counted as {rest[0]}: {listing(new)}."] * bool(new), []
    positions |= {label_key(label): len(classes) + position for position, label in enumerate(new)}
    truths = np.array([positions[label_key(label)] for label in labels])
    return Matching((*classes, *new), np.arange(len(classes)), truths, False, tuple(notes))


def _against_the_rest(matching: Matching, wanted: Label, where: str) -> Matching:
    position = [label_key(name) for name in matching.classes].index(pick_class(wanted, matching.classes, where))
    decisions, truths = ((positions == position).astype(int) for positions in (matching.decisions, matching.truths))
    name = matching.classes[position]
    return Matching(("the rest" if name == "other" else "other", name), decisions, truths, True)
