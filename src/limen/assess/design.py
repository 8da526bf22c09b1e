"""What the truth can stand for: the whole result, as a census or a random sample does, or only itself."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from limen.assess.accuracy import Counted, Observations, Stratified, unevenness
from limen.assess.classes import Matching
from limen.assess.pairs import Pairs
from limen.core.phrases import listed, percent
from limen.core.records import Array, require

Design: TypeAlias = Literal["random", "chosen"]

_MOST_UNSAMPLED = 0.05  # of the whole, in strata that have no label
_MOST_UNEVEN = 3.0
_PARTS = 5  # along each side of a map, for judging how points are spread
_SAME = 1e-4  # sizes that differ by less have only been rounded by a spreadsheet
_REMEDY = "For figures that hold for the whole, label what `limen sample` draws."


class Standing(NamedTuple):
    kind: Literal["stratified", "random", "census", "chosen"]
    sample: Counted | Stratified
    caveats: tuple[str, ...]


def judge(pairs: Pairs, matching: Matching, design: Design | None) -> Standing:
    """`pairs` holds only usable labels. `design` is what the user says of how they were picked."""
    require(
        design != "random" or pairs.unit != "pixel",
        "the pixels of polygons or of a raster are no random sample; leave out `design`, or give points",
    )
    decided, seen, count = pairs.decided, pairs.seen, len(matching.classes)
    matched = Observations(
        seen.decisions, matching.truths[seen.truths], matching.decisions[seen.decisions], seen.counts
    )
    if pairs.unit != "point" and seen.counts.sum() == decided.units.sum():
        weighted = np.zeros((count, count))
        np.add.at(weighted, matched[1:3], seen.counts * (decided.sizes / decided.units)[seen.decisions])
        return Standing("census", Counted(weighted / weighted.sum()), ())
    if doubt := _doubt(pairs, design):
        return Standing("chosen", Counted(matched.confusion(count) / seen.counts.sum()), (doubt, _REMEDY))
    if pairs.strata_sizes is not None and not _is_of_this_result(pairs):
        populations = pairs.strata_sizes if pairs.unit == "row" else np.full(len(pairs.strata_sizes), np.inf)
        sample = Stratified(matched._replace(strata=seen.strata), count, pairs.strata_sizes, populations, None)
        return Standing("stratified", sample, ("The sample was drawn for another result, and is weighted as drawn.",))
    sample = Stratified(matched, count, decided.sizes, decided.populations, matching.decisions)
    return Standing("random" if pairs.strata_sizes is None else "stratified", sample, _assumptions(pairs, design))


def _doubt(pairs: Pairs, design: Design | None) -> str | None:
    """Why the figures cannot be carried over to the whole, if they cannot."""
    units, total = f"{pairs.unit}s", pairs.decided.sizes.sum()
    only = f"so these figures describe only the labelled {units}, and nothing is estimated."
    if pairs.unit == "pixel":
        return f"Polygons and patches are no random sample, {only} They usually flatter a map."
    if design == "chosen":
        return f"The {units} were chosen, not drawn at random, {only}"
    if pairs.strata_sizes is not None and not _is_of_this_result(pairs):
        covered = abs(pairs.strata_sizes.sum() / total - 1) < _SAME
        return None if covered else f"The sample was drawn for a result of another extent, or lacks a stratum, {only}"
    if pairs.strata_sizes is None and design is None and (sign := _sign_of_choice(pairs)):
        return f"{sign}, {only} If they were drawn at random, give `design` random."
    unsampled = _unsampled(pairs)
    if (share := pairs.decided.sizes[unsampled].sum() / total) > _MOST_UNSAMPLED:
        return f"No label falls in {_names(pairs, unsampled)} ({percent(share)} of the result), {only}"
    return None


def _sign_of_choice(pairs: Pairs) -> str | None:
    if pairs.unit == "row":
        return "Only some rows are labelled, and nothing says how they were picked"
    if len(np.unique(pairs.seen.truths)) == 1:
        return "The points are all of one class"
    return "The points lie too unevenly to be random" if _unevenness(pairs) > _MOST_UNEVEN else None


def _unevenness(pairs: Pairs) -> float:
    """Points that are random within the map's classes fall in each part of it as those classes do."""
    codes, step, places = pairs.overview
    height, width = codes.shape
    parts = np.arange(height)[:, None] * _PARTS // height * _PARTS + np.arange(width) * _PARTS // width
    pixels = np.bincount((parts * 256 + codes).ravel(), minlength=_PARTS**2 * 256).reshape(-1, 256)
    pixels = pixels[:, np.array(pairs.decided.codes)]
    expected = pixels / pixels.sum(axis=0).clip(1) @ np.bincount(pairs.seen.decisions, minlength=pixels.shape[1])
    return unevenness(np.bincount(parts[*(places // step).T], minlength=_PARTS**2), expected)


def _is_of_this_result(pairs: Pairs) -> bool:
    """Whether each stratum of a sample is one whole class of the result."""
    assert pairs.strata_sizes is not None
    strata, decisions = np.unique([pairs.seen.strata, pairs.seen.decisions], axis=1)
    one_to_one = len(set(strata)) == len(set(decisions)) == len(strata)
    return one_to_one and np.allclose(pairs.strata_sizes[strata], pairs.decided.sizes[decisions], rtol=_SAME, atol=0)


def _assumptions(pairs: Pairs, design: Design | None) -> tuple[str, ...]:
    sentences = []
    if pairs.strata_sizes is None and design is None:
        sentences.append("The points are taken to be random; if someone placed them, give `design` chosen.")
    if pairs.strata_sizes is not None and pairs.left_out.get("unlabelled"):
        sentences.append(
            f"The unlabelled {pairs.unit}s are taken to be like the others. That is so if labelling went in order and "
            "stopped, and not if the hard ones were skipped."
        )
    if (unsampled := _unsampled(pairs)).any():
        sentences.append(f"No label falls in {_names(pairs, unsampled)}; the intervals allow for anything there.")
    return tuple(sentences)


def _unsampled(pairs: Pairs) -> Array:
    return np.bincount(pairs.seen.decisions, minlength=len(pairs.decided.names)) == 0


def _names(pairs: Pairs, chosen: Array) -> str:
    return "what was decided as " + listed(np.array(pairs.decided.names)[chosen])
