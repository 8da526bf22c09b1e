"""Where a job's examples, answers and points of truth lie in its scene, under the names that its summary uses."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import shapely

from limen.core.records import Array
from limen.core.sample import UNLABELLED
from limen.jobs.result import Result

_MOST_ON_A_HULL = 400
KINDS = {
    "examples": ("#ffffff", None),
    "counter-examples": ("#ff6fb5", None),
    "left out": ("#ffb000", None),
    "answered yes": ("#ffe94a", "o"),
    "answered with a class": ("#ffe94a", "o"),
    "answered no": ("#56c8ff", "s"),
    "none of these": ("#56c8ff", "s"),
    "cannot tell": ("#b8bec5", "s"),
    "right": ("#ffffff", "o"),
    "wrong": ("#ff2bd6", "s"),
}
"""The colour of each kind of place, and its marker unless it is outlined."""
_OF_ANSWERS = {
    "yes": "answered yes",
    "no": "answered no",
    "none of these": "none of these",
    "cannot tell": "cannot tell",
}


class Place(NamedTuple):
    """`pixels` are rows and columns. Unless it `is_whole`, they are only a sample of those that it covers."""

    kind: str
    name: str
    note: str
    pixels: Array
    is_whole: bool = True


def outline_of(centres: Array, is_whole: bool) -> Any:
    """Of the cells themselves or, if they are only a sample, of the ground that they are scattered over."""
    if is_whole:
        return shapely.coverage_union_all(shapely.box(*(centres - 0.5).T, *(centres + 0.5).T)).simplify(0)
    some = np.random.default_rng(0).permutation(centres)[:_MOST_ON_A_HULL]
    return shapely.concave_hull(shapely.multipoints(some), 0.3).buffer(0.5, cap_style="square", join_style="mitre")


def are_whole(account: Mapping[str, int], counter_examples: int) -> tuple[bool, bool]:
    """Whether a sample that has so many counter-examples has all examples, and all of those."""
    return account["drawn"] >= account["used"], counter_examples >= account.get("counter_examples", 0)


def places_of(result: Result) -> Iterator[Place]:
    if result["command"] == "check":
        yield from _of_truth(result)
    else:
        yield from _of_answers(result)
        yield from _of_examples(result)


def _of_examples(result: Result) -> Iterator[Place]:
    """Those that were given, which come first in the sample. A study's own follow the unlabelled pixels."""
    sample, account = result.draw.sample, result["examples"]
    given = np.arange(np.append(sample.labels == UNLABELLED, True).argmax())
    given = given[np.argsort(sample.groups[given], kind="stable")]
    groups, starts = np.unique(sample.groups[given], return_index=True)
    is_against = (sample.labels >= sample.sought) & (result["command"] == "find")
    is_whole = are_whole(account, is_against.sum())
    for group, rows in zip(groups, np.split(given, starts[1:]), strict=False):
        name, label, side = result.draw.names[group], sample.classes[sample.labels[rows[0]]], int(is_against[rows[0]])
        kind = "left out" if name in result["doubted"] else ("examples", "counter-examples")[side]
        yield Place(kind, name, "" if label is None else str(label), sample.places[rows], is_whole[side])


def _of_answers(result: Result) -> Iterator[Place]:
    for name, word, ids, is_question, _ in result.answered:
        picked = (
            "left out" if name in result["doubted"] else "counter-examples" if word == "none of these" else "examples"
        )
        kind = _OF_ANSWERS.get(word, "answered with a class") if is_question else picked
        yield Place(kind, name, word, np.column_stack(np.divmod(ids, result.data.grid.width)))


def _of_truth(result: Result) -> Iterator[Place]:
    pairs, matching = result.draw
    if pairs.overview.places is None:
        return
    truths, decisions = matching.truths[pairs.seen.truths], matching.decisions[pairs.seen.decisions]
    for (row, column), truth, decision in zip(pairs.overview.places.tolist(), truths, decisions, strict=True):
        note = f"{matching.classes[truth]}" + f", mapped as {matching.classes[decision]}" * bool(truth != decision)
        name = f"the point at row {row}, column {column}"
        yield Place("right" if truth == decision else "wrong", name, note, np.array([[row, column]]))
