"""Find classes in a scene or table from a few examples."""

from functools import partial
from typing import Any

from limen.core.records import require
from limen.data.options import ONLY_FOR_FIT, LabelOptions, Outputs
from limen.data.scenes.options import SceneOptions
from limen.data.staging import PathLike
from limen.data.tables.options import TableOptions
from limen.jobs import summaries
from limen.jobs.case import Case
from limen.jobs.job import Job, answer_files, job
from limen.jobs.learning import learn_to_find
from limen.jobs.result import Result
from limen.jobs.text.decisions import decision_words
from limen.jobs.thresholds import sweep
from limen.maths.find.learn import QUOTA
from limen.maths.find.settings import FindSettings

_OF_FIT = ("weight", "costs", "costs_sheet", *ONLY_FOR_FIT)


@job(LabelOptions, FindSettings, Outputs, TableOptions, SceneOptions, without=_OF_FIT)
def find(
    job: Job,
    data: Any,
    output: PathLike | None = None,
    *,
    answers: Any = None,
    model: PathLike | None = None,
    no_neighbours: bool = False,
) -> Result:
    """Find one class or several in a scene or table from a few examples, as `limen find` does.

    Each argument means what the command's option of that name means; see `limen find --help`.

    Parameters
    ----------
    data : path, list of paths, frame or xarray object
        A table, or the rasters of a scene.
    output : path, optional
        The map, or the table with the decisions added.
    examples : path, frame or DataArray, optional
        Polygons, points, a label raster or a table. Without it, the examples are marked in a column of `data`.
    label, class_ : optional
        The field that holds classes; and the class to find, or a list of them. Without `class_`, every pixel or row
        takes one of the labelled classes.
    not_ : value or list, optional
        The classes that are counter-examples. In a scene all other labelled classes are, unless these are named.
    answers : path, frame, or list of them, optional
        Questions from `limen ask`, filled in. They teach the model, and give the estimates.
    scheduler : str, optional
        The address of a Dask scheduler. An active Dask client is used without being named.
    progress : callable, optional
        Called with the present step and the fraction of it that is done, or None.

    Returns
    -------
    Result
        A mapping with the keys of `--json`, which prints in plain words and holds the model, and the `map` or `table`.
    """
    check_options(job)
    if answer_files(answers):
        from limen.jobs.asking import concluding, files

        summary, parts = concluding.write(files.open_inquiry(job, output), job)
        return job.finish(summary, decision_words, **parts)
    settings = job.options(FindSettings)
    case = Case.learning(job, QUOTA, settings.seed, lambda draw: learn_to_find(draw, job.arguments, settings))
    if settings.top is not None:
        case.keep_within(settings.top, job)
    case.write(job)
    summarise = partial(summaries.of_find, outputs=job.outputs)
    return job.finish(summarise(case), decision_words, partial(sweep, case, job, summarise), **case.parts)


def check_options(job: Job) -> None:
    outputs = job.options(Outputs)
    require(
        job.options(FindSettings).top is None or (outputs.min_area, outputs.min_pixels) == (None, None),
        "`min_area` and `min_pixels` fill holes, which could find more than `top`; leave one of them out",
    )
