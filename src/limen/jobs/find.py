"""Find one class in a scene or table from a few examples."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from limen.data.model_file import SavedModel, write_model
from limen.data.staging import PathLike
from limen.jobs import summaries
from limen.jobs.drift import remembering_scene
from limen.jobs.job import Job, Progress, Writers, start_job
from limen.jobs.opening import open_labelled_scene, open_tables
from limen.jobs.outputs import Outputs
from limen.jobs.reading import Data, LearningOptions, Reading, sort_out
from limen.jobs.result import Result
from limen.jobs.summaries import Learned
from limen.jobs.words import find_words
from limen.maths.find.learn import learn_finder
from limen.maths.find.settings import Calibration, Criterion, FindSettings, StatisticName
from limen.maths.records import Label, require


def find(
    data: Data,
    output: PathLike,
    *,
    examples: PathLike | None = None,
    label: str | None = None,
    class_: Label | None = None,
    group: str | None = None,
    model: PathLike | None = None,
    statistic: StatisticName = "auto",
    criterion: Criterion = "balanced",
    miss_cost: float = 1.0,
    share: float | None = None,
    acceptance: float | None = None,
    false_discovery_rate: float | None = None,
    calibration: Calibration = "held-out",
    no_neighbours: bool = False,
    seed: int = 0,
    scores: PathLike | None = None,
    probabilities: PathLike | None = None,
    regions: PathLike | None = None,
    min_area: float | None = None,
    min_pixels: int | None = None,
    p_values: bool = False,
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: Progress | None = None,
    writers: Writers | None = None,
    **options: Unpack[LearningOptions],
) -> Result:
    """Find one class in a scene or table from a few examples of it, as `limen find` does.

    Each argument means what the command's option of that name means; see `limen find --help`.

    Parameters
    ----------
    data : path, list of paths, or xarray object
        A table, or the rasters of a scene.
    output : path
        The map, or the table with the decisions added.
    examples : path, optional
        Polygons, points, a label raster or a table. Without it, the examples are marked in a column of `data`.
    label, class_ : optional
        The field that holds classes, and the class to find.
    scheduler : str, optional
        The address of a Dask scheduler. An active Dask client is used without being named.
    progress : callable, optional
        Called with the present step and the fraction of it that is done, or None.

    Returns
    -------
    Result
        A mapping with the keys of `--json`, which prints in plain words and holds the model.
    """
    arguments = summaries.arguments(locals())
    settings = FindSettings(statistic, criterion, miss_cost, share, acceptance, calibration, false_discovery_rate, seed)
    outputs = Outputs(output, scores, probabilities, regions, min_area, min_pixels, p_values)
    reading = sort_out(data, options)
    reading.refuse(on_tables={"no_neighbours": no_neighbours}, on_scenes={"group": group})
    require(output is not None, "find needs somewhere to write; name the output with -o")
    outputs.check(reading)
    written = {**outputs.paths, "model": model}
    with start_job(written.values(), [*reading.paths, examples], overwrite, scheduler, progress, writers) as job:
        if reading.is_table:
            learned = _find_in_table(job, reading, examples, label, class_, group, settings, outputs)
        else:
            learned = _find_in_scene(job, reading, examples, label, class_, no_neighbours, settings, outputs)
        if model is not None:
            write_model(learned.saved, job.staging.path(model))
        summary = summaries.of_find(learned, written)
        return job.finish(Result(summary, find_words(summary), arguments, learned.saved, learned.data, learned.draw))


def _find_in_scene(
    job: Job,
    reading: Reading,
    examples: PathLike | None,
    label: str | None,
    class_: Label | None,
    no_neighbours: bool,
    settings: FindSettings,
    outputs: Outputs,
) -> Learned:
    from limen.data.scenes.matching import describe_bands
    from limen.data.scenes.sampling import sample_for_find
    from limen.jobs.decide_scene import decide_scene

    scene, labels = open_labelled_scene(job, reading, examples, label)
    draw = sample_for_find(scene, labels, class_, settings.seed, job.mapper("Sampling"))
    bands = describe_bands(scene, job.mapper("Sampling"))
    job.progress("Learning", None)
    sample = replace(draw.sample, neighbours=None) if no_neighbours else draw.sample
    finder = learn_finder(sample, scene.features, settings)
    known = sample.rows[sample.examples]
    finder = remembering_scene(finder, scene, known, np.zeros(len(known)), job.mapper("Sampling"))
    saved = SavedModel(model=finder, target=draw.label, bands=bands)
    decided = decide_scene(job, saved, scene, outputs)
    return Learned(saved, scene, draw, decided, draw.account._asdict(), notes=(*scene.notes, *labels.notes))


def _find_in_table(
    job: Job,
    reading: Reading,
    examples: PathLike | None,
    label: str | None,
    class_: Label | None,
    group: str | None,
    settings: FindSettings,
    outputs: Outputs,
) -> Learned:
    from limen.data.tables.find_rows import sample_for_find
    from limen.data.tables.source import TableSource
    from limen.jobs.decide_table import decide_table

    table, known = open_tables(job, reading, examples, reading.options.get("examples_sheet"))
    draw = sample_for_find(
        table,
        examples=known,
        label=label,
        target=class_,
        group=group,
        seed=settings.seed,
        map_pieces=job.mapper("Sampling"),
    )
    job.progress("Learning", None)
    finder = learn_finder(draw.sample, draw.columns.features, settings)
    if known is None:
        finder = finder.among_all_rows(draw.example_count, draw.total_rows)
    saved = SavedModel(model=finder, target=draw.target, missing=reading.table_options.missing)
    decided = decide_table(job, finder, TableSource(table, finder.features, draw.marks), outputs)
    account = {"used": draw.example_count, "outside": 0, "on_nodata": 0, "drawn": len(draw.sample.examples)}
    if known is None:
        account["found"] = decided.examples_found
    return Learned(saved, table, draw, decided, account, draw.columns.left_out, draw.columns.notes)
