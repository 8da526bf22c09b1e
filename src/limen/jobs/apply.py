"""Run a saved model over a scene or table."""

from typing import Any

from limen.data.options import Outputs
from limen.data.scenes.options import SceneOptions
from limen.data.staging import PathLike
from limen.data.tables.options import TableOptions
from limen.jobs import summaries
from limen.jobs.case import Case
from limen.jobs.job import Job, job
from limen.jobs.result import Result
from limen.jobs.saving import as_saved
from limen.jobs.text.decisions import decision_words


@job(Outputs, TableOptions, SceneOptions, without=("features", "ignore", "categories", "index", "time"))
def apply(job: Job, model: Any, data: Any, output: PathLike | None = None, *, force: bool = False) -> Result:
    """Decide every pixel or row with a model from `find` or `fit`, as `limen apply` does.

    Each argument means what the command's option of that name means; see `limen apply --help`.

    Parameters
    ----------
    model : path, Result or fitted estimator
    data : path, list of paths, frame or xarray object
        Columns are matched to the model's by name, and bands by name and by their values.
    output : path, optional
        The map, or the table with the decisions added.
    force : bool, default=False
        Decide also data that is unlike what the model learned from.
    scheduler, progress : optional
        As for `find`.

    Returns
    -------
    Result
        A mapping with the keys of `--json`, which prints in plain words and holds the `map` or `table`.
    """
    case = Case.applying(job, as_saved(model))
    case.write(job, is_new=True)
    return job.finish(summaries.of_apply(case, job.outputs), decision_words, **case.parts)
