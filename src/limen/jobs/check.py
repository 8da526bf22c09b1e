"""Compare a map or a table of decisions with the truth."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack, get_args

import numpy as np

from limen.data.pairs import Pairs
from limen.data.scenes.options import LabelOptions
from limen.data.staging import PathLike
from limen.data.tables.costs import cost_columns, read_costs, read_entries, require_costs_workbook
from limen.data.tables.labels import label_key
from limen.data.tables.options import TableOptions, is_table
from limen.errors import InputError
from limen.jobs import summaries
from limen.jobs.check_design import Design, judge
from limen.jobs.check_summary import of_check
from limen.jobs.check_words import check_words
from limen.jobs.class_matching import Matching, match_classes
from limen.jobs.job import Job, Progress, Writers, start_job
from limen.jobs.opening import open_tables
from limen.jobs.reading import Reading, TableReading, sort_out
from limen.jobs.result import Result
from limen.maths.accuracy import Observations
from limen.maths.records import Doubles, Label, require


class Checked(NamedTuple):
    """The `draw` of check's result."""

    pairs: Pairs
    matching: Matching


def check(
    result: PathLike,
    truth: PathLike | None = None,
    *,
    label: str | None = None,
    class_: Label | None = None,
    design: Design | None = None,
    costs: PathLike | None = None,
    costs_sheet: str | None = None,
    column: str | None = None,
    key: str | None = None,
    layer: str | None = None,
    examples_crs: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    writers: Writers | None = None,
    **options: Unpack[TableReading],
) -> Result:
    """Compare a map or a table with the truth, and estimate each class's true size, as `limen check` does.

    Each argument means what the command's option of that name means; see `limen check --help`.

    Parameters
    ----------
    result : path
        A map of classes, or a table with decisions.
    truth : path, optional
        A labelled file from `sample`; other points, polygons or a raster; or a table. Without it, the truth is the
        column `label` of the result.
    label, class_ : optional
        The field that holds the true classes, and the one class to check against the rest.
    design : {"random", "chosen"}, optional
        How the labelled points or rows were picked, if not by `sample`. Only random ones give estimates and intervals.
    costs : str or path, optional
        As for `fit`.

    Returns
    -------
    Result
        A mapping with the keys of `--json`, which prints in plain words.
    """
    arguments = summaries.arguments(locals())
    require(design in (None, *get_args(Design)), f"--design is {design!r}; choose random or chosen")
    require_costs_workbook(costs, costs_sheet)
    by_row = costs is not None and not is_table(costs) and bool(cost_columns(costs))
    reading = sort_out(result, options, TableReading)
    reading.refuse(on_tables={"examples_crs": examples_crs}, on_scenes={"column": column, "key": key})
    with start_job([], [result, truth, costs], overwrite, progress=progress, writers=writers) as job:
        job.progress("Comparing", None)
        if reading.is_table:
            pairs = _pair_table(job, reading, truth, label, column, key, layer)
        else:
            pairs = _pair_map(job, result, truth, LabelOptions(label, layer, examples_crs))
        where = str(truth or result)
        _require_some(pairs, where)
        matching = match_classes(pairs, class_, where)
        pairs = _without_undecided(pairs, matching)
        _require_some(pairs, where)
        standing = judge(pairs, matching, design)
        matrix: Doubles | None
        if by_row:
            require(
                truth is None and standing.kind in ("census", "chosen"),
                "--costs: costs by row need the truth in a column of the result, and give no interval; "
                "give one cost for each kind of mistake",
            )
            matrix = _mean_row_costs(job, reading, str(costs), (str(label), column or "predicted"), pairs, matching)
        else:
            notes = list(matching.notes)
            matrix = read_costs(costs, matching.classes, TableOptions(sheet=costs_sheet), notes) if costs else None
            matching = matching._replace(notes=tuple(notes))
        summary = of_check(pairs, matching, standing, matrix, str(result), where)
        return job.finish(Result(summary, check_words(summary), arguments, draw=Checked(pairs, matching)))


def _pair_map(job: Job, result: PathLike, truth: PathLike | None, options: LabelOptions) -> Pairs:
    from limen.data.scenes.maps import open_map
    from limen.data.scenes.pairing import pair_map

    if truth is None:
        raise InputError("a map needs --truth: a labelled sample, other points, polygons or a raster")
    pairs, files = pair_map(open_map(result), Path(truth), options)
    job.staging.protect(files)
    return pairs


def _pair_table(
    job: Job,
    reading: Reading,
    truth: PathLike | None,
    label: str | None,
    column: str | None,
    key: str | None,
    sheet: str | None,
) -> Pairs:
    from limen.data.tables.pairing import pair_table
    from limen.data.tables.sample_rows import count_decisions

    require(truth is None or is_table(truth), f"{truth} is no table; the truth for a table is rows")
    table, known = open_tables(job, reading, truth, sheet)
    return pair_table(*count_decisions(table, column), known, label, key)


def _mean_row_costs(
    job: Job, reading: Reading, costs: str, columns: tuple[str, str], pairs: Pairs, matching: Matching
) -> Doubles:
    from limen.data.tables.row_costs import mean_costs

    sides = zip(columns, (pairs.labels, pairs.decided.names), (matching.truths, matching.decisions), strict=True)
    classes = {name: dict(zip(map(label_key, labels), places, strict=True)) for name, labels, places in sides}
    table, _ = open_tables(job, reading)
    return mean_costs(table, read_entries(costs, matching.classes, table.options), classes, len(matching.classes))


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
