"""The pixels that find and fit learn from."""

from functools import partial
from typing import NamedTuple

import numpy as np

from limen.core.kin import in_order_of_appearance, kin_of_points
from limen.core.records import Array, Label, require
from limen.core.sample import RADIUS, UNLABELLED, Map, Quota, Sample, Windows
from limen.data.options import LabelOptions
from limen.data.scenes.grid import Piece
from limen.data.scenes.labels.base import CONFLICT, UNMARKED, Labels
from limen.data.scenes.labels.raster import LabelRaster
from limen.data.scenes.maps.patches import Outline, Seams, find_patches
from limen.data.scenes.pixels import (
    Coverage,
    Pixels,
    draw_uniform,
    ids_in,
    merge,
    read_windows,
    uniform_keys,
    window_ids,
)
from limen.data.scenes.scene import Scene
from limen.data.source import Draw, Schema
from limen.data.tables.costs import read_costs
from limen.data.tables.options import TableOptions
from limen.data.tables.parse.labels import label_key, pick_class
from limen.errors import InputError, listing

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


SAMPLE_BYTES = 150_000_000
COVERAGE = Coverage(share=0.1, least_plots=24, small_bytes=100_000_000)
MOST_MAP_CLASSES = 254


def sample_scene(
    scene: Scene, labels: Labels, options: LabelOptions, quota: Quota, seed: int = 0, map: Map = map
) -> Draw:
    """Labelled pixels, with the polygon or patch of each as its group.

    If the quota has unlabelled rows, those are a uniform draw of all valid pixels, only one class is sampled, and
    every pixel comes with its neighbours.
    """
    radius, wanted = (RADIUS, class_position(labels, options.class_)) if quota.unlabelled else (0, None)
    require(
        wanted is not None or labels.classes != (None,),
        f"give `label` to say which field of {labels.name} holds the classes",
    )
    require(
        wanted is not None or len(labels.classes) <= MOST_MAP_CLASSES,
        f"{labels.name} has {len(labels.classes):,} classes, and a map holds {MOST_MAP_CLASSES}; merge some",
    )
    if scene.grid.height * scene.grid.width * scene.pixel_bytes > SAMPLE_BYTES:
        quota = quota.within(SAMPLE_BYTES // (scene.pixel_bytes * (2 * radius + 1) ** 2))
    unlabelled, parts = np.empty(0, np.int64), list[Pixels]()
    if quota.unlabelled:
        unlabelled, parts = draw_uniform(scene, quota.unlabelled, radius, COVERAGE, seed, map)
    found = survey(scene, labels, wanted, quota.labelled, seed, map)
    label = None if wanted is None else labels.classes[wanted]
    _require_some(found.account, labels.name if label is None else f"the class {label!r} in {labels.name}")
    present, positions, drawn = np.unique(found.drawn["label"], return_inverse=True, return_counts=True)
    classes: tuple = tuple(labels.classes[position] for position in present)
    require(
        len(classes) > 1 or wanted is not None,
        f"{labels.name} has valid pixels only of the class {classes[0]!r}; for one class, use find",
    )
    ids = np.r_[found.drawn["id"], unlabelled]
    around = window_ids(ids, scene.grid, radius)
    pixels = merge([*parts, *read_windows(scene, found.drawn["id"].copy(), radius, map)], around)
    places = np.column_stack(np.divmod(ids, scene.grid.width))
    groups = found.drawn["group"] if labels.points is None else kin_of_points(places[: len(positions)], positions)
    groups = in_order_of_appearance(groups)  # that of their first pixels, which no tiling changes
    firsts, weights = np.unique(groups, return_index=True)[1], (found.used[present] / drawn)[positions]
    sample = Sample(
        pixels.rows[pixels.positions(ids)],
        scene.features,
        np.r_[positions, np.full(len(unlabelled), UNLABELLED)],
        classes,
        np.r_[groups, len(firsts) + np.arange(len(unlabelled))],
        None if quota.unlabelled or len(ids) == found.account.used else weights / weights.mean(),
        selection=options.selection or ("drawn" if 2 * len(firsts) <= len(groups) else "random"),
        places=places,
        windows=Windows(pixels.rows, pixels.positions(around).astype(np.int32)) if radius else None,
    )
    absent = [name for name, used in zip(labels.classes, found.used, strict=True) if not used and wanted is None]
    return Draw(
        sample,
        Schema(scene.features),
        found.account._asdict(),
        [labels.group_name(found.drawn["group"][first], *places[first]) for first in firsts],
        None if quota.unlabelled else read_costs(options.costs, classes, TableOptions(sheet=options.costs_sheet)),
        notes=(
            *labels.notes,
            *[f"Left out the classes with no valid pixel in the scene: {listing(absent)}."] * bool(absent),
        ),
    )


def class_position(labels: Labels, wanted: Label | None) -> int:
    """Which of the classes the user means."""
    named = [label for label in labels.classes if label is not None]
    if not named:
        require(wanted is None, f"`class_` needs `label`, to say which field of {labels.name} holds the classes")
        return 0
    if wanted is None and isinstance(labels, LabelRaster) and len(named) == 2 and 0 in labels.values:
        return int(labels.values[0] == 0)
    key = pick_class(wanted, [str(label) for label in named], labels.name)
    return [label_key(label) for label in named].index(key)


def _require_some(account: Account, what: str) -> None:
    if not account.used:
        raise InputError(
            f"no pixel of {what} can be used: {account.outside:,} lie outside the scene, "
            f"{account.on_nodata:,} on nodata and {account.conflicting:,} under another class too; "
            "draw examples where every band has data"
        )
