"""Run a saved model over a scene or table."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from limen.data.model_file import SavedModel
from limen.data.staging import PathLike
from limen.jobs import summaries
from limen.jobs.drift import of_scene
from limen.jobs.job import Job, Progress, Writers, start_job
from limen.jobs.opening import open_tables
from limen.jobs.outputs import Decided, Outputs
from limen.jobs.reading import Data, Reading, ReadingOptions, sort_out
from limen.jobs.result import Result
from limen.jobs.saving import as_saved
from limen.jobs.words import apply_words
from limen.maths.find.finder import Finder
from limen.maths.records import require


def apply(
    model: Any,
    data: Data,
    output: PathLike,
    *,
    scores: PathLike | None = None,
    probabilities: PathLike | None = None,
    regions: PathLike | None = None,
    min_area: float | None = None,
    min_pixels: int | None = None,
    p_values: bool = False,
    force: bool = False,
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: Progress | None = None,
    writers: Writers | None = None,
    **options: Unpack[ReadingOptions],
) -> Result:
    """Decide every pixel or row with a model from `find` or `fit`, as `limen apply` does.

    Each argument means what the command's option of that name means; see `limen apply --help`.

    Parameters
    ----------
    model : path, Result or fitted estimator
    data : path, list of paths, or xarray object
        Columns are matched to the model's by name, and bands by name and by their values.
    output : path
        The map, or the table with the decisions added.
    force : bool, default=False
        Decide also data that is unlike what the model learned from.
    scheduler, progress : optional
        As for `find`.

    Returns
    -------
    Result
        A mapping with the keys of `--json`, which prints in plain words.
    """
    arguments = summaries.arguments(locals())
    saved = as_saved(model)
    outputs = Outputs(output, scores, probabilities, regions, min_area, min_pixels, p_values)
    reading = sort_out(data, options, ReadingOptions)
    require(output is not None, "apply needs somewhere to write; name the output with -o")
    require(not p_values or isinstance(saved.model, Finder), "only a model from find gives --p-values; leave it out")
    outputs.check(reading)
    inputs = [*reading.paths, model if isinstance(model, str | Path) else None]
    with start_job(outputs.paths.values(), inputs, overwrite, scheduler, progress, writers) as job:
        opened, decided = (_apply_to_table if reading.is_table else _apply_to_scene)(
            job, saved, reading, outputs, force
        )
        summary = summaries.of_apply(saved, opened.name, decided, outputs.paths)
        return job.finish(Result(summary, apply_words(summary), arguments, saved, opened))


def _apply_to_scene(
    job: Job, saved: SavedModel, reading: Reading, outputs: Outputs, force: bool
) -> tuple[Any, Decided]:
    from limen.data.scenes.matching import open_matching
    from limen.jobs.decide_scene import decide_scene

    checking = job.mapper("Checking the bands")
    scene = open_matching(reading.data, saved.model.features, saved.bands, reading.scene_options, checking, force)
    job.staging.protect(scene.files)
    drift = of_scene(saved.model, scene, force, checking) if saved.model.profile else None
    return scene, replace(decide_scene(job, saved, scene, outputs, drift), notes=tuple(scene.notes))


def _apply_to_table(
    job: Job, saved: SavedModel, reading: Reading, outputs: Outputs, force: bool
) -> tuple[Any, Decided]:
    from limen.data.tables.source import TableSource
    from limen.jobs.decide_table import decide_table

    require(
        not isinstance(saved.model, Finder) or saved.model.radius == 0,
        "this model lets neighbouring pixels help decide, and rows of a table have none; "
        "run find again with --no-neighbours",
    )
    missing = (*saved.missing, *reading.table_options.missing)
    table, _ = open_tables(job, replace(reading, options={**reading.options, "missing": missing}))
    decided = decide_table(job, saved.model, TableSource(table, saved.model.features), outputs, True, force)
    return table, replace(decided, notes=(*table.notes, *decided.notes))
