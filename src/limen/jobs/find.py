"""Find classes in a scene or table from a few examples."""

from dataclasses import replace
from typing import Any

from limen.core.records import require
from limen.data.options import ONLY_FOR_FIT, LabelOptions, Outputs
from limen.data.scenes.options import SceneOptions
from limen.data.source import Draw
from limen.data.staging import PathLike
from limen.data.tables.options import TableOptions
from limen.jobs import summaries
from limen.jobs.job import Job, job
from limen.jobs.result import Result
from limen.jobs.study import Study
from limen.jobs.text.decisions import decision_words
from limen.maths.find.learn import QUOTA, learn_finder
from limen.maths.find.model import Finder
from limen.maths.find.settings import FindSettings
from limen.maths.find.several.learn import learn_multi_finder
from limen.maths.find.several.model import MultiFinder

_OF_FIT = ("weight", "costs", "costs_sheet", *ONLY_FOR_FIT)


@job(LabelOptions, FindSettings, Outputs, TableOptions, SceneOptions, without=_OF_FIT)
def find(
    job: Job, data: Any, output: PathLike, *, model: PathLike | None = None, no_neighbours: bool = False
) -> Result:
    """Find one class or several in a scene or table from a few examples, as `limen find` does.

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
        The field that holds classes; and the class to find, or a list of them. Without `class_`, every pixel or row
        takes one of the labelled classes.
    not_ : value or list, optional
        The classes that are counter-examples. In a scene all other labelled classes are, unless these are named.
    scheduler : str, optional
        The address of a Dask scheduler. An active Dask client is used without being named.
    progress : callable, optional
        Called with the present step and the fraction of it that is done, or None.

    Returns
    -------
    Result
        A mapping with the keys of `--json`, which prints in plain words and holds the model.
    """
    require(output is not None, "find needs somewhere to write; name it with `output`")
    settings, outputs = job.options(FindSettings), job.options(Outputs)
    require(
        settings.top is None or (outputs.min_area, outputs.min_pixels) == (None, None),
        "`min_area` and `min_pixels` fill holes, which could find more than `top`; leave one of them out",
    )

    def learn(draw: Draw) -> Finder | MultiFinder:
        sample = replace(draw.sample, canvas=None) if no_neighbours else draw.sample
        if sample.sought > 1:
            is_idle = sample.closed and job.arguments["selection"] is not None
            require(not is_idle, "`selection` has no effect when all is of one of the classes; leave it out")
            return learn_multi_finder(sample, settings)
        finder = learn_finder(sample, settings)
        return finder.among_all_rows(draw.account["used"], draw.marked_among) if draw.marked_among else finder

    study = Study.learning(job, QUOTA, settings.seed, learn)
    if settings.top is not None:
        study.keep_within(settings.top, job)
    study.write(job)
    return job.finish(summaries.of_find(study, job.outputs), decision_words, **study.parts)
