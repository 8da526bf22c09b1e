"""Draw a stratified random sample of a result, for someone to label."""

from typing import Any

import numpy as np

from limen.assess.allocation import FEWEST, Planner
from limen.assess.classes import is_found_or_not
from limen.assess.pairs import Classes
from limen.assess.results import open_decisions
from limen.core.records import Array, Label, require
from limen.core.text import label_key
from limen.data.memory import as_input
from limen.data.staging import PathLike
from limen.data.tables.options import TableOptions
from limen.data.tables.parse.labels import pick_class
from limen.jobs.job import Job, job
from limen.jobs.result import Result
from limen.jobs.text.checks import sample_words

MOST_UNITS = 100_000
_PRECISION, _AFFORDABLE = 0.1, 1_000  # by default the first is sought, as far as the second allows
_MAJOR = 0.05  # of the whole: the classes that a sample is sized for when none is named


@job(TableOptions, without=("features", "ignore", "categories", "scheduler", "writers"))
def sample(
    job: Job,
    result: Any,
    output: PathLike | None = None,
    *,
    precision: float | None = None,
    size: int | None = None,
    class_: Label | None = None,
    expected_accuracy: float = 0.8,
    column: str | None = None,
    seed: int = 0,
) -> Result:
    """Draw random points of a map, or rows of a table, to label for `check`, as `limen sample` does.

    Parameters
    ----------
    result : path, Result, frame or DataArray
        A map of classes, or a table with decisions.
    output : path, optional
        The points (.gpkg, .geojson, .shp, .csv, .xlsx) or rows (.csv, .tsv, .xlsx), with an empty field `truth`.
    precision : float, optional
        The wanted 95% margin of a class's area or count, as a fraction of it. By default 0.1, within 1,000 labels.
    size : int, optional
        Draw exactly this many instead.
    class_ : optional
        The class to be precise about. By default the found one, or all that make up a twentieth of the result.
    expected_accuracy : float, default=0.8
        A guess at how much of a class was rightly decided. A wrong guess costs precision, and biases nothing.

    Returns
    -------
    Result
        A mapping with the keys of `--json`, which prints in plain words. Its `table` holds the points or rows.
    """
    require(precision is None or size is None, "`precision` and `size` both set the size; give only one")
    require(precision is None or 0 < precision < 1, f"`precision` is {precision}; give a fraction, as 0.1 for 10%")
    require(size is None or 0 < size <= MOST_UNITS, f"`size` is {size}; give from 1 to {MOST_UNITS:,}")
    require(0 < expected_accuracy < 1, f"`expected_accuracy` is {expected_accuracy}; give a fraction such as 0.8")
    require(seed >= 0, f"`seed` is {seed}; give a whole number from 0 up")
    job.progress("Counting", None)
    decisions, name = open_decisions(job.arguments, job), str(as_input(result, "result"))
    classes, shares = decisions.classes, decisions.classes.sizes / decisions.classes.sizes.sum()
    wanted = _wanted(classes, shares, class_, name)
    planner = Planner(shares, classes.units, classes.populations, wanted, expected_accuracy)
    counts = _counts(planner, precision, size)
    job.progress("Drawing", None)
    field, kept = decisions.write_sample(counts, seed)
    return job.finish(_summary(classes, planner, counts, field, name, job.outputs), sample_words, kept=kept)


def _wanted(classes: Classes, shares: Array, class_: Label | None, where: str) -> Array:
    if class_ is not None:
        return np.array([label_key(name) for name in classes.names]) == pick_class(class_, classes.names, where)
    if is_found_or_not(classes):
        return np.arange(len(shares)) == len(shares) - 1
    return shares >= min(_MAJOR, shares.max())


def _counts(planner: Planner, precision: float | None, size: int | None) -> Array:
    strata = len(planner.shares)
    if size is not None:
        require(size >= 2 * strata, f"`size` is {size}, and each class needs two at least; give {2 * strata} or more")
        return planner.for_size(size)
    counts, affordable = planner.for_precision(precision or _PRECISION), max(_AFFORDABLE, FEWEST * (strata + 10))
    if precision is None and counts.sum() > affordable:
        return planner.for_size(affordable)
    require(counts.sum() <= MOST_UNITS, f"`precision` {precision} would take {counts.sum():,} labels; ask for less")
    return counts


def _summary(
    classes: Classes, planner: Planner, counts: Array, field: str, result: str, outputs: dict[str, str]
) -> dict[str, Any]:
    margins = planner.margins(counts)
    strata = [
        {
            "class": name,
            "share": float(planner.shares[position]),
            "drawn": int(counts[position]),
            "sized_for": bool(planner.wanted[position]),
            "expected_precision": float(margins[position]),
        }
        for position, name in enumerate(classes.names)
    ]
    return {
        "command": "sample",
        "result": result,
        "unit": "row" if classes.codes is None else "point",
        "drawn": int(counts.sum()),
        "strata": strata,
        "one_class": is_found_or_not(classes),
        "expected_accuracy": planner.accuracy,
        "field": field,
        "outputs": outputs,
    }
