"""What each job reports, as plain values that JSON holds. A figure that is withheld or does not apply is None."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec.structs import asdict

from limen.data.source import Written
from limen.jobs.case import Case
from limen.maths.find.assessment import UNLIKE, Assessment, Output
from limen.maths.find.model import Finder
from limen.maths.find.several.model import MultiFinder
from limen.maths.find.statistics.ensemble import Ensemble
from limen.maths.rule.formula import Formula

_UNCHECKED = (
    "This model is from a release that kept no profile of its data; learn it again to have new data checked.",
)
_NO_ESTIMATES = (
    "These are the sizes of what was decided, not estimates of the classes' true sizes, and the examples give no "
    "accuracy. For both, answer a few questions with `limen ask`, or label a random sample: see `limen sample` and "
    "`limen check`."
)


def of_find(case: Case, outputs: Mapping[str, str]) -> dict[str, Any]:
    finder: Any = case.saved.model
    formula = finder.formula() if isinstance(getattr(finder, "statistic", None), Formula) else None
    summary = of_case(case, outputs)
    if (top := finder.settings.top) and summary["found"] - summary["examples"].get("found", 0) < top:
        summary["notes"].append(f"Fewer than `top` were found, since the next {summary['unit']}s tie or none are left.")
    return plain({"command": "find", **summary, "formula": formula})


def of_apply(case: Case, outputs: Mapping[str, str]) -> dict[str, Any]:
    return plain({"command": "apply", **of_case(case, outputs)})


def of_case(case: Case, outputs: Mapping[str, str]) -> dict[str, Any]:
    model, data, draw, written, drift = case.saved.model, case.source.data, case.draw, case.written, case.drift
    notes = [*data.notes, *(draw.notes if draw else ()), *(written.notes if written else ())]
    notes += drift.overridden if drift else () if draw else _UNCHECKED
    summary = {"data": data.name, "unit": case.source.unit, "notes": list(dict.fromkeys(notes)), "outputs": outputs}
    if draw:
        is_one = isinstance(model, Finder)
        found = {"found": written.totals.examples_found} if written and draw.marked_among and is_one else {}
        idle = dict.fromkeys(_idle_bands(model) if case.source.unit == "pixel" else (), "no sign of the class")
        names = [feature.name for feature in model.features if feature.name not in idle]
        summary |= {"features": names, "left_out": {**draw.left_out, **idle}, "examples": {**draw.account, **found}}
        summary["doubted"] = [draw.names[group] for group in getattr(model, "doubted", ())]
    if written is None:
        return summary
    summary |= {
        "decided": written.counts.sum(),
        "nodata": written.nodata,
        "area_ha": None if written.hectares is None else written.hectares.sum(),
        "regions": written.regions,
        "undecided": written.totals.undecided,
        "drift": drift and drift.shifts,
        "neighbours": bool(model.radius or (case.saved.smoothing and case.source.unit == "pixel")),
        "corrected": len(written.corrections.pixels) if written.corrections else 0,
    }
    if isinstance(model, Finder):
        return summary | {"class": case.saved.target} | _of_found(model, case, written)
    if isinstance(model, MultiFinder):
        summary["caveats"] = (_NO_ESTIMATES,)
    return summary | {
        "classes": model.decided if isinstance(model, MultiFinder) else model.classes,
        "decisions": model.decided if isinstance(model, MultiFinder) else model.decisions,
        "counts": written.counts,
        "areas_ha": written.hectares,
        "codes": written.codes,
    }


def _idle_bands(model: Any) -> list[str]:
    if not isinstance(getattr(model, "statistic", None), Ensemble):
        return []
    read = model.statistic.embedding.scaling.columns
    return [feature.name for position, feature in enumerate(model.features) if position not in read]


def _of_found(finder: Finder, case: Case, written: Written) -> dict[str, Any]:
    """The estimates are for the unlabelled rows: in a table with marked examples, for the others."""
    settings, hectares, totals, other_data = finder.settings, written.hectares, written.totals, case.draw is None
    unlabelled = totals.tally[0]
    area = None if hectares is None else hectares.sum()
    output = Output((written.counts[1] - totals.examples_found) / max(unlabelled, 1))
    counted = assessment = finder.assess(totals.tally, other_data, output)
    if hectares is not None:  # pixels may differ in size, and then it is area that the rates are shares of
        assessment = finder.assess(totals.tally, other_data, output._replace(hectares=(hectares[1], hectares[0])))
    if case.drift and case.drift.overridden:
        counted = assessment = Assessment(caveats=(UNLIKE,))
    is_chosen = {settings.acceptance, settings.false_discovery_rate, settings.top, settings.threshold} == {None}
    return {
        "found": written.counts[1],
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


def _times(fraction: Any, whole: float | None) -> Any:
    return None if fraction is None or whole is None else np.multiply(fraction, whole)


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
