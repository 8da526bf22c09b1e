"""Compare a map or a table of decisions with the truth."""

from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np

from limen.assess.accuracy import Observations
from limen.assess.classes import Matching, match_classes
from limen.assess.design import Design, judge
from limen.assess.pairs import Pairs
from limen.assess.results import open_decisions
from limen.assess.summary import of_check
from limen.core.records import require
from limen.data.memory import as_input
from limen.data.options import ONLY_FOR_FIT, LabelOptions
from limen.data.tables.costs import cost_columns, read_costs
from limen.data.tables.options import TableOptions, is_table
from limen.jobs.job import Job, job
from limen.jobs.result import Result
from limen.jobs.text.checks import check_words

_FOR_LEARNING = (
    "examples",
    "examples_sheet",
    "not_",
    "no_counter_examples",
    "selection",
    "group",
    "weight",
    "features",
    "ignore",
    "categories",
)


class Checked(NamedTuple):
    """The `draw` of check's result."""

    pairs: Pairs
    matching: Matching


@job(LabelOptions, TableOptions, without=(*_FOR_LEARNING, *ONLY_FOR_FIT, "scheduler"))
def check(
    job: Job,
    result: Any,
    truth: Any = None,
    *,
    design: Design | None = None,
    column: str | None = None,
    key: str | None = None,
) -> Result:
    """Compare a map or a table with the truth, and estimate each class's true size, as `limen check` does.

    Each argument means what the command's option of that name means; see `limen check --help`.

    Parameters
    ----------
    result : path, Result, frame or DataArray
        A map of classes, or a table with decisions.
    truth : path, frame or DataArray, optional
        The labelled points or rows from `sample`; other points, polygons or a raster; or a table. Without it,
        the truth is the column `label` of the result.
    label, class_ : optional
        The field that holds the true classes, and the one class to check against the rest.
    design : {"random", "chosen"}, optional
        How the labelled points or rows were picked, if not by `sample`. Only random ones give estimates and intervals.
    costs : str, path or frame, optional
        As for `fit`.

    Returns
    -------
    Result
        A mapping with the keys of `--json`, which prints in plain words.
    """
    require(design in (None, *get_args(Design)), f"`design` is {design!r}; choose random or chosen")
    if isinstance(truth, np.ndarray) and truth.ndim == 1:
        import pyarrow as pa

        truth = job.arguments["truth"] = pa.table({"truth": pa.array(truth, from_pandas=True)})
    labels, name = job.options(LabelOptions), str(as_input(result, "result"))
    where = str(as_input(truth, "truth") or name)
    require(len(labels.named) < 2, "`class_` names the one class to check against the rest; leave it out to check all")
    job.progress("Comparing", None)
    decisions = open_decisions(job.arguments, job)
    pairs = decisions.pair()
    _require_some(pairs, where)
    matching = match_classes(pairs, labels.named[0] if labels.named else None, where)
    pairs = _without_undecided(pairs, matching)
    _require_some(pairs, where)
    standing, costs, matrix, notes = judge(pairs, matching, design), labels.costs, None, list(matching.notes)
    if costs is not None and not is_table(costs) and cost_columns(costs):
        require(
            truth is None and standing.kind in ("census", "chosen"),
            "`costs`: costs by row need the truth in a column of the result, and give no interval; "
            "give one cost for each kind of mistake",
        )
        matrix = decisions.mean_costs(str(costs), pairs, matching)
    elif costs:
        never_true = [label for at, label in enumerate(matching.classes) if at not in matching.truths]
        matrix = read_costs(costs, matching.classes, TableOptions(sheet=labels.costs_sheet), notes, never_true)
    rankings = decisions.rankings(pairs, matching) if pairs.unit == "row" else {}
    summary = of_check(pairs, matching._replace(notes=tuple(notes)), standing, matrix, name, where, rankings)
    return job.finish(summary, check_words, draw=Checked(pairs, matching))


def _without_undecided(pairs: Pairs, matching: Matching) -> Pairs:
    """A label such as "unsure" counts as none."""
    kept = matching.truths[pairs.seen.truths] >= 0
    unlabelled = pairs.left_out.get("unlabelled", 0) + int(pairs.seen.counts[~kept].sum())
    overview: Any = pairs.overview
    if pairs.unit == "point":
        overview = overview._replace(places=overview.places[kept])
    seen = Observations(*(np.asarray(values)[kept] for values in pairs.seen))
    return replace(pairs, seen=seen, left_out={**pairs.left_out, "unlabelled": unlabelled}, overview=overview)


def _require_some(pairs: Pairs, where: str) -> None:
    causes = ", ".join(f"{count:,} {cause.replace('_', ' ')}" for cause, count in pairs.left_out.items() if count)
    require(len(pairs.seen.counts) > 0, f"no {pairs.unit} of {where} can be compared ({causes}); label some that can")
