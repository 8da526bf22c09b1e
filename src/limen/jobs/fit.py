"""Fit a short rule of least cost to labelled rows or pixels."""

from typing import Any

from msgspec.structs import replace

from limen.core.records import require
from limen.data.options import LabelOptions, Outputs
from limen.data.scenes.options import SceneOptions
from limen.data.staging import PathLike
from limen.data.tables.options import TableOptions
from limen.jobs import summaries
from limen.jobs.job import Job, job
from limen.jobs.result import Result
from limen.jobs.study import Study
from limen.jobs.text.decisions import fit_words
from limen.maths.rule.learn import QUOTA, learn_rule
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.smoothing import learn_smoothing
from limen.maths.rule.validation import cross_validate

_OF_FIND = ("class_", "not_", "no_counter_examples", "selection", "p_values")


@job(LabelOptions, RuleSettings, Outputs, TableOptions, SceneOptions, without=_OF_FIND)
def fit(
    job: Job, data: Any, output: PathLike | None = None, *, model: PathLike | None = None, no_neighbours: bool = False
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
    require(not no_neighbours or bool(job.outputs), "`no_neighbours` has no effect without `output` or `model`")
    settings, validations = job.options(RuleSettings), []

    def learn(draw: Any) -> Any:
        validations.append(cross_validate(draw.sample, draw.costs, settings))
        return learn_rule(draw.sample, draw.costs, settings)

    study = Study.learning(job, QUOTA, settings.seed, learn)
    if not no_neighbours and study.draw and study.draw.sample.canvas:
        study.saved = replace(study.saved, smoothing=learn_smoothing(study.saved.model, study.draw.sample))
    study.write(job, is_new=study.source.unit == "row" and job.arguments["examples"] is not None)
    summary = summaries.of_fit(study, validations[0], job.outputs)
    return job.finish(summary, fit_words, **study.parts, validation=validations[0])
