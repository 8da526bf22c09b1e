"""Whether a model knows anything of the data that it is about to decide."""

from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from limen.core.records import Array
from limen.core.sample import Sample
from limen.core.threads import one_blas_thread
from limen.errors import InputError, listing
from limen.maths.applicability import FOREIGN, Applicability, learn_applicability
from limen.maths.drift import Seen, gross_changes, is_mostly_new, learn_profile, look_at, stability

_NOTABLE = 0.1  # the population stability index from which lenders speak of a shift
# Times the training scene's typical distance. One class of a scene stays under it, and so does the land next to it.
_UNFAMILIAR = 1.6
_OVERRIDE = "To decide it all the same, use apply with `force`"


class Drift(NamedTuple):
    """The stability index of each column that has shifted, what was overridden, and the guard for single pixels."""

    shifts: dict[str, float]
    overridden: tuple[str, ...] = ()
    guard: Applicability | None = None


def of_table(model: Any, seen: Seen, name: str, force: bool) -> Drift:
    found = gross_changes(model.profile, seen, model.features)
    changes = [change + " with `missing`" * change.endswith("missing") for change in found]
    if changes and not force:
        more = f" ({len(changes) - 3} more columns have changed too)" * (len(changes) > 3)
        raise InputError(f"{name} is unlike what the model learned from: {'; '.join(changes[:3])}{more}. {_OVERRIDE}")
    return Drift(_shifts(model, seen), tuple(f"Decided under `force`, although {change}." for change in changes[:3]))


def remembering_scene(model: Any, rows: Array, labelled: Sample) -> Any:
    """The model with a profile of a draw of the whole scene, of which its labelled pixels are an odd part."""
    with one_blas_thread():  # so that the model is the same on any number of cores
        area = learn_applicability(rows, labelled.rows, labelled.labels)
    return replace(model, profile=replace(learn_profile(rows, None, np.zeros(len(rows), int)), applicability=area))


def of_scene(model: Any, rows: Array, is_of_all: bool, name: str, force: bool) -> Drift:
    """Refuse a scene that has changed as a whole. In any other, cloud and the like stay undecided.

    Another clear date is unfamiliar, with most bands in their usual range; a part with one kind of land is the reverse.
    Haze or another season is both.
    """
    profile = model.profile
    area, seen = profile.applicability, look_at(profile, rows)
    if area is None:  # learned from a table, whose rows need not be like the whole scene
        return of_table(model, seen, name, force)
    for at, feature in enumerate(model.features[column] for column in profile.columns):
        if feature.kind == "category" and is_mostly_new(seen, at) and not force:
            raise InputError(
                f"{name}: the layer {feature.name} holds other codes than the model's {listing(feature.levels)}; give "
                f"the layers in their order, and code them as before. {_OVERRIDE}"
            )
    distances, medians = area.distances(rows), np.median(rows, axis=0)
    low, middle, high = profile.edges[:, [1, 5, 9]].T
    moved = (medians < low) | (medians > high)
    typical, foreign = np.median(distances), np.mean(distances > FOREIGN)
    if foreign > 0.5 or (moved.mean() > 0.5 and typical > _UNFAMILIAR * area.typical):
        band = np.argmax(np.abs(medians - middle) / (high - low + 1e-300))
        change = (
            f"{moved.sum()} of its {len(moved)} bands have shifted: {model.features[band].name} is typically "
            f"{medians[band]:.4g}, where the model learned mostly {low[band]:.4g} to {high[band]:.4g}"
        )
        if force:
            return Drift(_shifts(model, seen), (f"Decided under `force`, although {change}.",))
        raise InputError(
            f"{name} is unlike the scene that the model learned from, as under cloud or haze, in another season "
            f"or in other units. {change}. Mask the cloud, convert the units, or learn from this scene. {_OVERRIDE}"
        )
    # The few odd pixels that every scene has are decided, so that the training scene gets the same map again.
    is_known = typical == area.typical or (is_of_all and foreign <= 2 * area.foreign + 1e-3)
    return Drift(_shifts(model, seen), guard=None if force or is_known else area)


def _shifts(model: Any, seen: Seen) -> dict[str, float]:
    indices = stability(model.profile, seen)
    order = np.argsort(-indices, kind="stable")[: np.count_nonzero(indices >= _NOTABLE)]
    return {model.features[model.profile.columns[at]].name: round(float(indices[at]), 3) for at in order}
