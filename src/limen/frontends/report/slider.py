"""The slider of find's threshold. Each stop quotes the summary of the run that its command makes."""

from typing import Any, NamedTuple

import numpy as np

from limen.core.phrases import Summary, counted, number
from limen.frontends.displays.base import model_of
from limen.frontends.displays.find import TradeOffDisplay, stated_in
from limen.frontends.report.pictures import Picture, picture
from limen.frontends.report.record import command_of
from limen.jobs.result import Result
from limen.jobs.text import decisions as words
from limen.maths.find.inspection import TradeOff, steady, thresholds_around
from limen.maths.find.model import Finder

_RATES = {"miss_rate": "Miss rate", "false_alarm_rate": "False-alarm rate", "precision": "Precision"}


class Stop(NamedTuple):
    """`texts` are its figures, `place` is across the chart in percent, and `rung` its number in the sweep's map."""

    texts: list[str]
    command: str
    place: float
    rung: int | None


class Slider(NamedTuple):
    """There is a `chart` only if there are rates. Without `has_commands`, a stop has an argument for Python."""

    names: list[str]
    stops: list[Stop]
    chosen: int
    chart: Picture | None
    has_commands: bool
    ladder: Any


def threshold_slider(result: Result) -> Slider:
    thresholds, own = thresholds_around(model_of(result, Finder))
    summaries, ladder = result.sweep(thresholds)
    summaries[own] = result.summary
    assessments, found = zip(*map(stated_in, summaries), strict=True)
    steps, kept = steady(TradeOff(np.array(found), list(assessments), own))
    keys = [key for key in _RATES if any(words.rate_with_interval(summaries[step], key) for step in kept)]
    chart = picture(TradeOffDisplay(steps, result["unit"]).plot) if result["miss_rate"] is not None else None

    def stop(step: int) -> Stop:
        changes = {} if step == own else {"threshold": thresholds[step]}
        in_python = f"threshold={thresholds[step] if changes else np.float32(thresholds[step])!s}"
        return Stop(
            [_found(summaries[step]), *(words.rate_with_interval(summaries[step], key) or "unknown" for key in keys)],
            command_of(result, **changes, overwrite=True) or in_python,
            chart.across(found[step]) if chart else 0,
            step + 1 if changes else None,
        )

    names = ["Found", *(_RATES[key] for key in keys)]
    return Slider(names, list(map(stop, kept)), steps.chosen, chart, command_of(result) is not None, ladder)


def _found(summary: Summary) -> str:
    if summary["mapped_area_ha"] is None:
        return counted(words.among_unlabelled(summary)[0], summary["unit"])
    return f"{number(summary['mapped_area_ha'])} ha"
