"""Fit a short rule of least cost to labelled rows or pixels."""

from collections.abc import Sequence
from typing import Any, Unpack

from limen.data.model_file import SavedModel, write_model
from limen.data.staging import PathLike
from limen.data.tables.costs import read_costs, require_costs_workbook
from limen.data.tables.options import TableOptions
from limen.jobs import summaries
from limen.jobs.drift import remembering_scene
from limen.jobs.job import Job, Progress, Writers, start_job
from limen.jobs.opening import open_labelled_scene, open_tables
from limen.jobs.outputs import Outputs
from limen.jobs.reading import Data, LearningOptions, Reading, sort_out
from limen.jobs.result import Result
from limen.jobs.summaries import Learned
from limen.jobs.words import fit_words
from limen.maths.features import Features
from limen.maths.records import Doubles, require
from limen.maths.rule.learn import MAX_ROWS, learn_rule
from limen.maths.rule.rule import Rule
from limen.maths.rule.settings import PAPER_SCHEDULE, Basis, RuleSettings, Solver, Weighting
from limen.maths.rule.validation import Validation, cross_validate


def fit(
    data: Data,
    output: PathLike | None = None,
    *,
    examples: PathLike | None = None,
    label: str | None = None,
    costs: PathLike | None = None,
    costs_sheet: str | None = None,
    weight: str | None = None,
    group: str | None = None,
    model: PathLike | None = None,
    basis: Basis = "auto",
    max_terms: int | None = None,
    terms: int | None = None,
    screen: int | None = None,
    solver: Solver = "auto",
    weighting: Weighting = "absolute",
    schedule: Sequence[float] = PAPER_SCHEDULE,
    seed: int = 0,
    scores: PathLike | None = None,
    probabilities: PathLike | None = None,
    regions: PathLike | None = None,
    min_area: float | None = None,
    min_pixels: int | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: Progress | None = None,
    writers: Writers | None = None,
    **options: Unpack[LearningOptions],
) -> Result:
    """Fit a short formula that makes the decision of least cost, as `limen fit` does.

    Each argument means what the command's option of that name means; see `limen fit --help`.

    Parameters
    ----------
    data : path, list of paths, or xarray object
        A table, or the rasters of a scene.
    output : path, optional
        The map, or the table with the decisions added.
    examples : path, optional
        Labelled polygons, points, a label raster or a table. Without it, the labels are a column of `data`.
    label : str
        The column or field that holds the classes.
    costs : str or path, optional
        A labelled table of costs, or text such as "bad as good=5, good as bad=1".
    scheduler, progress : optional
        As for `find`.

    Returns
    -------
    Result
        A mapping with the keys of `--json`, which prints in plain words and holds the model.
    """
    arguments = summaries.arguments(locals())
    settings = RuleSettings(basis, max_terms, terms, screen, solver, weighting, tuple(schedule), seed)
    outputs = Outputs(output, scores, probabilities, regions, min_area, min_pixels)
    reading = sort_out(data, options)
    reading.refuse(on_tables={}, on_scenes={"group": group, "weight": weight})
    outputs.check(reading)
    require(
        isinstance(costs, PathLike | None),
        f'costs is a {type(costs).__name__}; name a file, or write them as text such as "bad as good=5"',
    )
    require_costs_workbook(costs, costs_sheet)
    written, cost_options = {**outputs.paths, "model": model}, TableOptions(sheet=costs_sheet)
    inputs = [*reading.paths, examples, costs]
    with start_job(written.values(), inputs, overwrite, scheduler, progress, writers) as job:
        if reading.is_table:
            columns = {"label": label, "weight": weight, "group": group, "costs": costs, "cost_options": cost_options}
            learned = _fit_table(job, reading, examples, columns, settings, outputs)
        else:
            learned = _fit_scene(job, reading, examples, label, costs, cost_options, settings, outputs)
        if model is not None:
            write_model(learned.saved, job.staging.path(model))
        summary = summaries.of_fit(learned, written)
        parts = (learned.saved, learned.data, learned.draw, learned.validation)
        return job.finish(Result(summary, fit_words(summary), arguments, *parts))


def _fit_scene(
    job: Job,
    reading: Reading,
    examples: PathLike | None,
    label: str | None,
    costs: PathLike | None,
    cost_options: TableOptions,
    settings: RuleSettings,
    outputs: Outputs,
) -> Learned:
    from limen.data.scenes.matching import describe_bands
    from limen.data.scenes.sampling import sample_for_fit
    from limen.jobs.decide_scene import decide_scene

    scene, labels = open_labelled_scene(job, reading, examples, label)
    draw = sample_for_fit(scene, labels, MAX_ROWS, settings.seed, job.mapper("Sampling"))
    matrix = read_costs(costs, draw.classes, cost_options)
    bands = describe_bands(scene, job.mapper("Sampling"))
    rule, validation = _learn(job, draw, scene.features, matrix, None, settings)
    saved = SavedModel(
        model=remembering_scene(rule, scene, draw.rows, draw.labels, job.mapper("Sampling")), bands=bands
    )
    decided = None if outputs.output is None else decide_scene(job, saved, scene, outputs)
    notes = (*scene.notes, *labels.notes, *draw.notes)
    return Learned(saved, scene, draw, decided, draw.account._asdict(), notes=notes, validation=validation)


def _fit_table(
    job: Job,
    reading: Reading,
    examples: PathLike | None,
    columns: dict[str, Any],
    settings: RuleSettings,
    outputs: Outputs,
) -> Learned:
    from limen.data.tables.fit_rows import sample_for_fit
    from limen.data.tables.source import TableSource
    from limen.jobs.decide_table import decide_table

    table, known = open_tables(job, reading, examples, reading.options.get("examples_sheet"))
    labelled = known or table
    require(columns["label"] is not None, f"name the column of {labelled.name} that holds the classes with --label")
    draw = sample_for_fit(labelled, **columns, max_rows=MAX_ROWS, seed=settings.seed, map_pieces=job.mapper("Sampling"))
    source = TableSource(table, draw.columns.features)
    rule, validation = _learn(job, draw, source.features, draw.costs, draw.row_costs, settings)
    saved = SavedModel(model=rule, missing=reading.table_options.missing)
    decided = None if outputs.output is None else decide_table(job, rule, source, outputs, examples is not None)
    account = {"used": int(sum(draw.class_counts)), "unlabelled": draw.unlabelled_rows, "drawn": len(draw.rows)}
    return Learned(saved, table, draw, decided, account, draw.columns.left_out, draw.columns.notes, validation)


def _learn(
    job: Job, draw: Any, features: Features, costs: Doubles, row_costs: Doubles | None, settings: RuleSettings
) -> tuple[Rule, Validation]:
    problem = (draw.rows, draw.labels, features, draw.classes, costs, settings, draw.weights, row_costs, draw.groups)
    job.progress("Cross-validating", None)
    validation = cross_validate(*problem)
    job.progress("Fitting", None)
    return learn_rule(*problem), validation
