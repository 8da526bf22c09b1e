"""The pixels that find and fit learn from."""

from typing import NamedTuple

import numpy as np

from limen.core.kin import in_order_of_appearance, kin_of_points
from limen.core.records import Array, require
from limen.core.sample import UNLABELLED, Canvas, Map, Quota, Sample, Selection
from limen.core.text import label_key
from limen.data.options import LabelOptions
from limen.data.scenes.canvas import COVERAGE, draw_canvas
from limen.data.scenes.labels.base import Labels
from limen.data.scenes.labels.raster import LabelRaster
from limen.data.scenes.labels.survey import Account, LabelledPixels, survey
from limen.data.scenes.pixels import draw_uniform, lowest_keys, read_chips
from limen.data.scenes.scene import Scene
from limen.data.source import Draw, Schema
from limen.data.tables.costs import further_decisions, read_costs
from limen.data.tables.options import TableOptions
from limen.data.tables.parse.labels import pick_roles
from limen.errors import InputError, listing

SAMPLE_BYTES = 150_000_000
MOST_MAP_CLASSES = 254
_ON_CANVAS = 1_000  # of fit's pixels, to see whether smoothing harms them


class Roles(NamedTuple):
    """The positions of the classes to find and of those that are counter-examples; and whether there is no other."""

    sought: list[int]
    against: list[int]
    closed: bool = False


def roles_of(labels: Labels, options: LabelOptions) -> Roles:
    """Labelled classes that are not sought are counter-examples, but for a raster's 0, which often means no label."""
    if labels.classes == (None,):
        for name, given in (("class_", options.named), ("not_", options.not_)):
            require(not given, f"`{name}` needs `label`, to say which field of {labels.name} holds the classes")
        return Roles([0], [])
    zero = np.flatnonzero(labels.values == 0).tolist() if isinstance(labels, LabelRaster) else []
    keys, is_open = [label_key(label) for label in labels.classes], bool(options.named + options.not_)
    if zero and len(keys) == 2 and not is_open:
        return Roles([1 - zero[0]], [])
    marker = pick_roles(options.named, options.not_, map(str, labels.classes), labels.name)
    sought, against = ([keys.index(key) for key in each] for each in (marker.keys, marker.against))
    if len(sought) > 1 and not is_open:
        require(not options.no_counter_examples, "`no_counter_examples` needs `class_`, to name the classes to find")
        return Roles(list(range(len(keys))), [], True)
    if not against and not options.no_counter_examples:
        against = [position for position in range(len(keys)) if position not in (*sought, *zero)]
    return Roles(sought, against)


def sample_scene(
    scene: Scene, labels: Labels, options: LabelOptions, quota: Quota, seed: int = 0, map: Map = map
) -> Draw:
    """Labelled pixels in their surroundings, with the polygon or patch of each as its group.

    If the quota has unlabelled rows, those are a uniform draw of all valid pixels.
    """
    if scene.grid.height * scene.grid.width * scene.pixel_bytes > SAMPLE_BYTES and not quota.unlabelled:
        quota = quota.within(SAMPLE_BYTES // scene.pixel_bytes)
    return (_for_find if quota.unlabelled else _for_fit)(scene, labels, options, quota, seed, map)


def sample_without_labels(scene: Scene, count: int, seed: int, map: Map) -> Draw:
    canvas, ids = draw_canvas(scene, np.empty(0, np.int64), count, seed, map)
    account = Account(0, 0, 0, 0, 0)._asdict()
    return Draw(unlabelled_pixels(scene, canvas, ids), Schema(scene.features), account)


def unlabelled_pixels(scene: Scene, canvas: Canvas, ids: Array) -> Sample:
    places, labels = np.column_stack(np.divmod(ids, scene.grid.width)), np.full(len(ids), UNLABELLED)
    return Sample(canvas.rows, scene.features, labels, (), np.arange(len(ids)), places=places, canvas=canvas, ids=ids)


def _for_find(scene: Scene, labels: Labels, options: LabelOptions, quota: Quota, seed: int, map: Map) -> Draw:
    sought, against, closed = roles_of(labels, options)
    found = survey(scene, labels, sought[0] if len(sought) == 1 else None, quota.labelled, seed, map)
    if not found.account.used:
        draw_uniform(scene, 1, 1, COVERAGE, seed, map)  # which refuses a scene that has no data at all
    for position in sought if not closed else ():
        name = labels.classes[position]
        what = labels.name if name is None else f"the class {name!r} in {labels.name}"
        _require_some(found.used[position] > 0, found.account, what)
    _require_some(found.account.used > 0, found.account, labels.name)
    absent, sought = [each for each in sought if not found.used[each]], [each for each in sought if found.used[each]]
    others = survey(scene, labels, None, quota.labelled, seed, map) if against and len(sought) == 1 else found
    parts = [each.drawn[np.isin(each.drawn["label"], kinds)] for each, kinds in ((found, sought), (others, against))]
    drawn, order = np.concatenate(parts), [*sought, *against]
    canvas, unlabelled = draw_canvas(scene, drawn["id"], quota.unlabelled, seed, map)
    canvas, drawn = (
        canvas._replace(positions=canvas.positions[canvas.positions >= 0]),
        drawn[canvas.positions[: len(drawn)] >= 0],
    )
    position_of = np.zeros(len(labels.classes), int)
    position_of[order] = np.arange(len(order))
    kinds = position_of[drawn["label"]]
    groups, names = _groups(scene, labels, drawn, kinds)
    is_example, ids = kinds < len(sought), np.r_[drawn["id"], unlabelled]
    sample = Sample(
        canvas.rows,
        scene.features,
        np.r_[kinds, np.full(len(unlabelled), UNLABELLED)],
        tuple(labels.classes[position] for position in order),
        np.r_[groups, len(names) + np.arange(len(unlabelled))],
        selection=options.selection or _selection(groups[is_example]),
        places=np.column_stack(np.divmod(ids, scene.grid.width)),
        canvas=canvas,
        sought=len(sought),
        closed=closed and len(sought) > 1,
        ids=ids,
    )
    account = found.account._replace(used=int(found.used[sought].sum()), drawn=int(is_example.sum()))._asdict()
    account |= {"counter_examples": int(others.used[against].sum())} if against else {}
    return Draw(sample, Schema(scene.features), account, names, notes=_notes(labels, absent))


def _for_fit(scene: Scene, labels: Labels, options: LabelOptions, quota: Quota, seed: int, map: Map) -> Draw:
    require(labels.classes != (None,), f"give `label` to say which field of {labels.name} holds the classes")
    require(
        len(labels.classes) <= MOST_MAP_CLASSES,
        f"{labels.name} has {len(labels.classes):,} classes, and a map holds {MOST_MAP_CLASSES}; merge some",
    )
    found: LabelledPixels = survey(scene, labels, None, quota.labelled, seed, map)
    _require_some(found.account.used > 0, found.account, labels.name)
    present, kinds, drawn = np.unique(found.drawn["label"], return_inverse=True, return_counts=True)
    classes: tuple = tuple(labels.classes[position] for position in present)
    require(
        len(classes) > 1, f"{labels.name} has valid pixels only of the class {classes[0]!r}; for one class, use find"
    )
    ids, weights = found.drawn["id"].copy(), (found.used[present] / drawn)[kinds]
    groups, names = _groups(scene, labels, found.drawn, kinds)
    shown, positions = lowest_keys(ids, _ON_CANVAS, seed), np.full(len(ids), -1)
    canvas = draw_canvas(scene, ids[shown], 0, seed, map).canvas
    positions[shown] = canvas.positions
    sample = Sample(
        np.ascontiguousarray(read_chips(scene, ids, 1, map).rows),
        scene.features,
        kinds,
        classes,
        groups,
        None if len(ids) == found.account.used else weights / weights.mean(),
        selection=_selection(groups),
        places=np.column_stack(np.divmod(ids, scene.grid.width)),
        canvas=canvas._replace(positions=positions),
        further=further_decisions(options.costs, classes, options.costs_sheet),
    )
    costs = read_costs(options.costs, classes, TableOptions(sheet=options.costs_sheet))
    notes = _notes(labels, np.flatnonzero(found.used == 0).tolist())
    return Draw(sample, Schema(scene.features), found.account._asdict(), names, costs, notes=notes)


def _groups(scene: Scene, labels: Labels, drawn: Array, kinds: Array) -> tuple[Array, list[str]]:
    """Each pixel's group, numbered by their first pixels, which no tiling changes; and where each group is."""
    places = np.column_stack(np.divmod(drawn["id"], scene.grid.width))
    groups = drawn["group"] * (kinds.max() + 1) + kinds if labels.points is None else kin_of_points(places, kinds)
    groups = in_order_of_appearance(groups)
    firsts = np.unique(groups, return_index=True)[1]
    return groups, [labels.group_name(drawn["group"][first], *places[first]) for first in firsts]


def _selection(groups: Array) -> Selection:
    return "drawn" if 2 * len(np.unique(groups)) <= len(groups) else "random"


def _notes(labels: Labels, absent: list[int]) -> tuple[str, ...]:
    names = listing(labels.classes[position] for position in absent)
    return *labels.notes, *[f"Left out the classes with no valid pixel in the scene: {names}."] * bool(absent)


def _require_some(has_any: bool, account: Account, what: str) -> None:
    if not has_any:
        raise InputError(
            f"no pixel of {what} can be used: {account.outside:,} lie outside the scene, "
            f"{account.on_nodata:,} on nodata and {account.conflicting:,} under another class too; "
            "draw examples where every band has data"
        )
