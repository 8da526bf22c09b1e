"""The pixels that find and fit learn from."""

from typing import NamedTuple

import numpy as np

from limen.data.drawing import Map
from limen.data.scenes.label_raster import LabelRaster
from limen.data.scenes.marks import Labels
from limen.data.scenes.pixels import merge, read_windows, window_ids
from limen.data.scenes.scene import Scene
from limen.data.scenes.survey import Account, Survey, survey
from limen.data.scenes.uniform import Effort, draw_uniform
from limen.data.tables.labels import label_key, pick_class
from limen.errors import InputError, listing
from limen.maths.find.sample import MAX_EXAMPLES, MAX_UNLABELLED, RADIUS, Neighbours, Sample
from limen.maths.kin import in_order_of_appearance, kin_of_points
from limen.maths.records import Array, Label, require

SAMPLE_BYTES = 150_000_000
EFFORT = Effort(share=0.1, least_plots=24, small_bytes=100_000_000)
MOST_MAP_CLASSES = 254


class FindDraw(NamedTuple):
    """`label` is the class as the file spells it, and `group_names` tells a user where each of the groups is."""

    sample: Sample
    account: Account
    label: Label | None
    group_names: tuple[str, ...]


class FitDraw(NamedTuple):
    """Labelled pixels. `weights` restore the classes' proportions where large classes were thinned."""

    rows: Array
    labels: Array
    classes: tuple[Label, ...]
    groups: Array
    weights: Array | None
    places: Array
    account: Account
    notes: tuple[str, ...]


def sample_for_find(scene: Scene, labels: Labels, wanted: Label | None, seed: int = 0, map: Map = map) -> FindDraw:
    """Examples of one class and a uniform draw of all valid pixels, each with its neighbours."""
    position = class_position(labels, wanted)
    most_examples, most_unlabelled = _affordable(scene)
    unlabelled, parts = draw_uniform(scene, most_unlabelled, RADIUS, EFFORT, seed, map)
    found = survey(scene, labels, position, most_examples, seed, map)
    label = labels.classes[position]
    _require_some(found.account, labels.name if label is None else f"the class {label!r} in {labels.name}")
    examples = found.drawn["id"].copy()
    parts += read_windows(scene, examples, RADIUS, map)
    windows = window_ids(np.concatenate([examples, unlabelled]), scene.grid, RADIUS)
    pixels = merge(parts, windows)
    windows = pixels.positions(windows).astype(np.int32)
    neighbours = Neighbours(*np.split(windows, [len(examples)]))
    groups, firsts = _renumber(found, labels, scene)
    places = np.column_stack(np.divmod(examples, scene.grid.width))
    names = tuple(labels.group_name(found.drawn["group"][first], *places[first]) for first in firsts)
    sample = Sample(pixels.rows, pixels.positions(examples), pixels.positions(unlabelled), groups, neighbours, places)
    return FindDraw(sample, found.account, label, names)


def sample_for_fit(scene: Scene, labels: Labels, max_rows: int, seed: int = 0, map: Map = map) -> FitDraw:
    """Pixels of every class, with the polygon or patch of each as its group."""
    named = [label for label in labels.classes if label is not None]
    require(bool(named), f"give --label to say which field of {labels.name} holds the classes")
    require(
        len(named) <= MOST_MAP_CLASSES,
        f"{labels.name} has {len(named):,} classes, and a map holds {MOST_MAP_CLASSES}; merge some",
    )
    found = survey(scene, labels, None, min(max_rows, SAMPLE_BYTES // scene.pixel_bytes), seed, map)
    _require_some(found.account, labels.name)
    present, positions, drawn = np.unique(found.drawn["label"], return_inverse=True, return_counts=True)
    classes = tuple(named[position] for position in present)
    require(
        len(classes) > 1, f"{labels.name} has valid pixels only of the class {classes[0]!r}; for one class, use find"
    )
    absent = [label for label, used in zip(named, found.used, strict=True) if not used]
    ids = found.drawn["id"].copy()
    weights = (found.used[present] / drawn)[positions]
    return FitDraw(
        rows=merge(read_windows(scene, ids, 0, map), ids).rows,
        labels=positions,
        classes=classes,
        groups=_renumber(found, labels, scene)[0],
        weights=None if len(ids) == found.account.used else weights / weights.mean(),
        places=np.column_stack(np.divmod(ids, scene.grid.width)),
        account=found.account,
        notes=(f"Left out the classes with no valid pixel in the scene: {listing(absent)}.",) if absent else (),
    )


def class_position(labels: Labels, wanted: Label | None) -> int:
    """Which of the classes the user means."""
    named = [label for label in labels.classes if label is not None]
    if not named:
        require(wanted is None, f"--class needs --label, to say which field of {labels.name} holds the classes")
        return 0
    if wanted is None and isinstance(labels, LabelRaster) and len(named) == 2 and 0 in labels.values:
        return int(labels.values[0] == 0)
    key = pick_class(wanted, [str(label) for label in named], labels.name)
    return [label_key(label) for label in named].index(key)


def _affordable(scene: Scene) -> tuple[int, int]:
    """How many examples and unlabelled pixels fit in memory with their windows, which a small scene always does."""
    windows = SAMPLE_BYTES // (scene.pixel_bytes * (2 * RADIUS + 1) ** 2)
    if scene.grid.height * scene.grid.width * scene.pixel_bytes <= SAMPLE_BYTES:
        return MAX_EXAMPLES, MAX_UNLABELLED
    examples = min(MAX_EXAMPLES, windows // 3)
    return examples, min(MAX_UNLABELLED, windows - examples)


def _renumber(found: Survey, labels: Labels, scene: Scene) -> tuple[Array, Array]:
    """Groups numbered from 0 in the order of their first pixels, which no tiling changes; and those pixels."""
    groups = found.drawn["group"]
    if labels.points is not None:
        groups = kin_of_points(np.column_stack(np.divmod(found.drawn["id"], scene.grid.width)), found.drawn["label"])
    groups = in_order_of_appearance(groups)
    return groups, np.unique(groups, return_index=True)[1]


def _require_some(account: Account, what: str) -> None:
    if not account.used:
        raise InputError(
            f"no pixel of {what} can be used: {account.outside:,} lie outside the scene, "
            f"{account.on_nodata:,} on nodata and {account.conflicting:,} under another class too; "
            "draw examples where every band has data"
        )
