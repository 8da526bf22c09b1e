"""What each job reports, as plain values that JSON holds. A figure that is withheld or does not apply is None."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import asdict

from limen.data.model_file import SavedModel
from limen.data.staging import PathLike
from limen.jobs.outputs import Decided
from limen.maths.find.assessment import UNLIKE, Assessment, Output
from limen.maths.find.finder import Finder
from limen.maths.rule.formula import Formula

_UNCHECKED = (
    "This model is from a release that kept no profile of its data; learn it again to have new data checked.",
)


@dataclass(frozen=True)
class Learned:
    """Everything that find or fit did, for a table and a scene alike."""

    saved: SavedModel
    data: Any
    draw: Any
    decided: Decided | None
    examples: Mapping[str, int]
    left_out: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    validation: Any = None


def arguments(of_job: Mapping[str, Any]) -> dict[str, Any]:
    """A job's arguments as one flat mapping, without its callbacks."""
    plain = {name: value for name, value in of_job.items() if name not in ("options", "progress", "writers")}
    return plain | dict(of_job["options"])


def of_find(learned: Learned, written: Mapping[str, PathLike | None]) -> dict[str, Any]:
    finder: Any = learned.saved.model
    marked = learned.examples["used"] if "found" in learned.examples else 0
    assert learned.decided is not None
    return _plain(
        {
            "command": "find",
            **_of_learning(learned, written),
            **_of_decisions(learned.saved, learned.decided, marked),
            "formula": finder.formula() if isinstance(finder.statistic, Formula) else None,
        }
    )


def of_fit(learned: Learned, written: Mapping[str, PathLike | None]) -> dict[str, Any]:
    rule: Any = learned.saved.model
    validation, path = learned.validation, rule.path
    return _plain(
        {
            "command": "fit",
            "classes": rule.classes,
            **_of_learning(learned, written),
            **({} if learned.decided is None else _of_decisions(learned.saved, learned.decided)),
            "unit": "row" if learned.saved.bands is None else "pixel",
            "formula": rule.formula(),
            "size": rule.size._asdict(),
            "cost_by_terms": None if path is None else path.costs,
            "costs": rule.costs,
            "costs_by_row": rule.costs_by_row,
            "cost": validation.cost,
            "cost_standard_error": validation.cost_error,
            "folds": validation.folds,
            "grouped": learned.draw.groups is not None,
            "copies": validation.copies,
            "confusion": validation.confusion,
            "constant_decision": rule.classes[validation.constant_decision],
            "constant_cost": validation.constant_cost,
            "saving": validation.saving,
            "caveats": validation.caveats,
        }
    )


def of_apply(saved: SavedModel, name: str, decided: Decided, written: Mapping[str, PathLike]) -> dict[str, Any]:
    decisions = _of_decisions(saved, decided, other_data=True)
    notes = (*decided.notes, *(decided.drift.overridden if decided.drift else _UNCHECKED))
    return _plain({"command": "apply", "data": name, **decisions, "notes": notes, **_files(written)})


def _of_learning(learned: Learned, written: Mapping[str, PathLike | None]) -> dict[str, Any]:
    return {
        "data": learned.data.name,
        "features": [feature.name for feature in learned.saved.model.features],
        "left_out": dict(learned.left_out),
        "examples": dict(learned.examples),
        "notes": (*learned.notes, *(learned.decided.notes if learned.decided else ())),
        **_files(written),
    }


def _of_decisions(saved: SavedModel, decided: Decided, marked: int = 0, other_data: bool = False) -> dict[str, Any]:
    model, hectares = saved.model, decided.hectares
    common = {
        "unit": "row" if decided.nodata is None else "pixel",
        "decided": decided.counts.sum(),
        "nodata": decided.nodata,
        "area_ha": None if hectares is None else hectares.sum(),
        "regions": decided.regions,
        "undecided": decided.undecided,
        "drift": decided.drift and decided.drift.shifts,
    }
    if isinstance(model, Finder):
        return {"class": saved.target, **common, **_of_found(model, decided, marked, other_data)}
    return common | {"classes": model.classes, "counts": decided.counts, "areas_ha": hectares, "codes": decided.codes}


def _of_found(finder: Finder, decided: Decided, marked: int, other_data: bool) -> dict[str, Any]:
    """The estimates are for the unlabelled rows: in a table with `marked` examples, for the others."""
    settings, hectares, unlabelled = finder.settings, decided.hectares, decided.counts.sum() - marked
    area = None if hectares is None else hectares.sum()
    output = Output((decided.counts[1] - decided.examples_found) / unlabelled)
    counted = assessment = finder.assess(decided.tally, other_data, output)
    if hectares is not None:  # pixels may differ in size, and then it is area that the rates are shares of
        assessment = finder.assess(decided.tally, other_data, output._replace(hectares=(hectares[1], hectares[0])))
    if decided.drift and decided.drift.overridden:
        counted = assessment = Assessment(caveats=(UNLIKE,))
    is_chosen = settings.acceptance is None and settings.false_discovery_rate is None
    return {
        "found": decided.counts[1],
        "mapped_area_ha": None if hectares is None else hectares[1],
        "statistic": settings.statistic,
        "criterion": settings.criterion,
        "threshold_chosen": is_chosen,
        "acceptance": finder.acceptance if assessment.miss_rate is None else 1 - assessment.miss_rate,
        "threshold": finder.threshold,
        "unlabelled": unlabelled,
        "share_given": settings.share is not None,
        **asdict(assessment),
        "estimated_count": _times(counted.share, unlabelled),
        "estimated_count_interval": _times(counted.share_interval, unlabelled),
        "estimated_area_ha": _times(assessment.share, area),
        "estimated_area_interval_ha": _times(assessment.share_interval, area),
    }


def _files(written: Mapping[str, PathLike | None]) -> dict[str, Any]:
    return {"outputs": {name: str(path) for name, path in written.items() if path is not None}}


def _times(fraction: Any, whole: float | None) -> Any:
    return None if fraction is None or whole is None else np.multiply(fraction, whole)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
