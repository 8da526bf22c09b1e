"""A draw of labelled pixels, class by class, in which every polygon or patch has its part."""

from functools import partial
from typing import NamedTuple

import numpy as np

from limen.core.records import Array
from limen.core.sample import Map, Quota
from limen.data.scenes.grid import Piece
from limen.data.scenes.labels.base import CONFLICT, UNMARKED, Labels
from limen.data.scenes.maps.patches import Outline, Seams, find_patches
from limen.data.scenes.pixels import ids_in, uniform_keys
from limen.data.scenes.scene import Scene

STREAM = 1
FEW = 8  # pixels that every group keeps, however large the others are
CANDIDATE = np.dtype([("id", "i8"), ("key", "f8"), ("group", "i8"), ("label", "i2")])


class Account(NamedTuple):
    """What became of the labelled pixels. The sample holds `drawn` of the `used` ones."""

    used: int
    outside: int
    on_nodata: int
    conflicting: int
    drawn: int


class LabelledPixels(NamedTuple):
    """The `CANDIDATE`s drawn, in the order of their ids, and the usable pixels of each class."""

    drawn: Array
    used: Array
    account: Account


class _Part(NamedTuple):
    candidates: Array
    used: Array
    on_nodata: int
    conflicting: int
    outline: Outline | None


def survey(scene: Scene, labels: Labels, wanted: int | None, limit: int, seed: int, map: Map) -> LabelledPixels:
    """Draw at most `limit` pixels of the wanted class, or of all classes. Small classes are kept whole."""
    pieces = labels.pieces(scene.tiling, wanted)
    seams = Seams(scene.grid.width)
    pool, used = [np.zeros(0, CANDIDATE)], np.zeros(len(labels.classes), np.int64)
    on_nodata = conflicting = 0
    parts = map(partial(_survey_piece, scene, labels, wanted, limit, seed), pieces)
    for piece, part in zip(pieces, parts, strict=True):
        used += part.used
        on_nodata += part.on_nodata
        conflicting += part.conflicting
        candidates = part.candidates.copy()
        if part.outline is not None:
            candidates["group"] += seams.add(piece, part.outline)
        pool.append(candidates)
        if sum(len(kept) for kept in pool[1:]) > max(len(pool[0]), 4 * limit):
            pool = [_shortlist(np.concatenate(pool), Quota(limit).per_class(used))]
    candidates = np.concatenate(pool)
    if pieces and part.outline is not None:
        candidates["group"] = seams.join().whole(candidates["group"])
    drawn = _choose(candidates, Quota(limit).per_class(used))
    outside = labels.outside.sum() if wanted is None else labels.outside[wanted]
    return LabelledPixels(drawn, used, Account(int(used.sum()), int(outside), on_nodata, conflicting, len(drawn)))


def _survey_piece(scene: Scene, labels: Labels, wanted: int | None, limit: int, seed: int, piece: Piece) -> _Part:
    classes, groups = labels.burn(piece, wanted)
    marked, outline = classes >= 0, None
    if groups is None:
        patches = find_patches(classes, UNMARKED)
        groups, outline = patches.numbers, patches.outline()
    usable = marked & scene.read(piece).valid if marked.any() else marked
    ids, groups, kinds = ids_in(piece, scene.grid)[usable], groups[usable], classes[usable]
    used, drawn = np.bincount(kinds, minlength=len(labels.classes)), uniform_keys(ids, seed, STREAM)
    quota = Quota(limit).per_class(used)
    hopeful = np.flatnonzero(_may_rank(drawn, kinds, quota) | _may_rank(drawn, groups, FEW))
    candidates = np.empty(len(hopeful), CANDIDATE)
    for name, values in (("id", ids), ("key", drawn), ("group", groups), ("label", kinds)):
        candidates[name] = values[hopeful]
    on_nodata, conflicting = np.count_nonzero(marked) - len(ids), np.count_nonzero(classes == CONFLICT)
    return _Part(_shortlist(candidates, quota), used, int(on_nodata), int(conflicting), outline)


def _may_rank(drawn: Array, kinds: Array, count: int) -> Array:
    """Spares sorting most pixels: true for the `count` lowest keys of each kind, but for a chance under 1e-15."""
    with np.errstate(divide="ignore"):
        return drawn < ((count + 9 * count**0.5 + 40) / np.bincount(kinds)).take(kinds)


def _ranks(kinds: Array) -> Array:
    """For each item, how many before it are of its kind."""
    order = np.argsort(kinds, kind="stable")
    ordered, ranks = kinds[order], np.empty(len(kinds), np.int64)
    ranks[order] = np.arange(len(kinds)) - np.searchsorted(ordered, ordered)
    return ranks


def _shortlist(candidates: Array, quota: int) -> Array:
    """Drop what `_choose` cannot pick whatever comes later: all but the lowest keys of each class and of each group."""
    if len(candidates) <= quota:
        return candidates
    order = np.argsort(candidates["key"])
    labels = candidates["label"][order]
    kept = _ranks(labels) < quota
    leaders = np.flatnonzero(_ranks(candidates["group"][order]) < FEW)
    kept[leaders[_ranks(labels[leaders]) < 4 * FEW * quota]] = True
    return candidates[order[kept]]


def _choose(candidates: Array, quota: int) -> Array:
    """Up to half of a class's quota goes to a few pixels of every group, and the rest to the lowest keys."""
    candidates = candidates[np.argsort(candidates["key"])]
    in_group = _ranks(candidates["group"])
    leaders = np.flatnonzero(in_group < FEW)
    leaders = leaders[np.argsort(in_group[leaders], kind="stable")]
    reserved = np.zeros(len(candidates), bool)
    reserved[leaders[_ranks(candidates["label"][leaders]) < quota // 2]] = True
    candidates = candidates[np.argsort(~reserved, kind="stable")]
    drawn = candidates[_ranks(candidates["label"]) < quota]
    return drawn[np.argsort(drawn["id"])]
