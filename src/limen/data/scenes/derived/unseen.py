"""Leave out the steps of a series on which the examples lay under cloud.

Their values there are all predictions. Those tell nothing that the other dates do not, and however well they are
made, they differ a little from what is seen: enough for a learner to take that for the mark of the class.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import structs

from limen.core.records import Array
from limen.core.sample import Map
from limen.data.scenes.derived.season import LEAST_CLEAR, blend_for, series_note
from limen.data.scenes.grid import Piece
from limen.data.scenes.labels.base import Labels
from limen.data.scenes.read.dates import as_date
from limen.data.scenes.scene import Scene

MOST_PIECES = 200


def without_unseen_steps(scene: Scene, labels: Labels, sought: Sequence[int] | None, map: Map) -> Scene:
    """Each `sought` class is judged alone. Where all is of some class, and so with None, all labels are together."""
    derivation = scene.derivation
    if derivation is None or derivation.season is None or not derivation.recipe.steps:
        return scene
    season, steps = derivation.season, np.array(derivation.recipe.steps)
    days = np.array(list(scene.dates), float)[season.used]
    pieces = labels.pieces(scene.tiling, sought[0] if sought and len(sought) == 1 else None)
    if len(steps) != len(days) or not pieces:  # a step that averages several dates hides none
        return scene
    counts = np.sum(list(map(partial(_count_clear, scene, labels), pieces[:: len(pieces) // MOST_PIECES + 1])), axis=0)
    counts = (counts.sum(axis=0, keepdims=True) if sought is None else counts[list(sought)])[:, season.used]
    seen = (counts >= LEAST_CLEAR * counts.max(axis=1, keepdims=True)).all(axis=0)
    if seen.all() or not seen.any():
        return scene
    kept = tuple(steps[seen].tolist())
    derivation = replace(
        derivation,
        recipe=structs.replace(derivation.recipe, steps=kept),
        season=replace(season, blend=blend_for(steps[seen], days)),
    )
    unseen = ", ".join(str(as_date(day)) for day in steps[~seen])
    said = f"{series_note(kept)} Most examples lay under cloud on {unseen}, which is therefore no step."
    notes = tuple(said if note == series_note(steps.tolist()) else note for note in scene.notes)
    return replace(scene, derivation=derivation, features=derivation.features, notes=notes)


def _count_clear(scene: Scene, labels: Labels, piece: Piece) -> Array:
    """The clear pixels of each class on each date."""
    classes = labels.burn(piece).classes.ravel()
    clear = scene.read_dates(piece)[1] & (classes >= 0)
    return np.array([np.bincount(classes[own], minlength=len(labels.classes)) for own in clear]).T
