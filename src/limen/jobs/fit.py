"""Fit a short rule of least cost to labelled rows or pixels."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from limen.assess.ranking import giveaways
from limen.core.records import require
from limen.data.memory import is_in_memory
from limen.data.options import LabelOptions, Outputs
from limen.data.scenes.options import SceneOptions
from limen.data.staging import PathLike
from limen.data.tables.options import TableOptions
from limen.jobs import summaries
from limen.jobs.case import Case
from limen.jobs.job import Job, job
from limen.jobs.judging import figures, holdout_figures
from limen.jobs.result import Result
from limen.jobs.text.rules import fit_words
from limen.maths.rule.learn import QUOTA, learn_rule
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.smoothing import learn_smoothing
from limen.maths.rule.validation import cross_validate

_OF_FIND = ("class_", "not_", "no_counter_examples", "selection", "p_values")
_NO_MAP_ACCURACY = (
    "These costs are of pixels in polygons or patches, which tend to be plainer than the rest of a scene, so they are "
    "no accuracy of the map. For that, label a random sample: see `limen sample` and `limen check`."
)


@job(LabelOptions, RuleSettings, Outputs, TableOptions, SceneOptions, without=_OF_FIND)
def fit(
    job: Job, data: Any, output: PathLike | None = None, *, model: PathLike | None = None, no_neighbours: bool = False
) -> Result:
    """Fit a short formula that makes the decision of least cost, as `limen fit` does.

    Each argument means what the command's option of that name means; see `limen fit --help`.

    Parameters
    ----------
    data : path, list of paths, frame or xarray object
        A table, or the rasters of a scene.
    output : path, optional
        The map, or the table with the decisions added.
    examples : path, frame or DataArray, optional
        Labelled polygons, points, a label raster or a table. Without it, the labels are a column of `data`.
    label : str
        The column or field that holds the classes.
    costs : str, path or frame, optional
        A labelled table of costs, or text such as "bad as good=5, good as bad=1". Either may price further
        decisions, such as "refer", for every class.
    holdout, holdout_from : optional
        Rows to judge the rule on and not to learn from: a second table, or a later period such as "issued=2024-01-01".
    reasons : int, optional
        Add so many reasons for each decision to the table that is written.
    scheduler, progress : optional
        As for `find`.

    Returns
    -------
    Result
        A mapping with the keys of `--json`, which prints in plain words and holds the model, and the `map` or `table`.
    """
    require(
        not no_neighbours or bool(job.outputs) or is_in_memory(data),
        "`no_neighbours` has no effect without `output` or `model`",
    )
    settings, validations = job.options(RuleSettings), []

    def learn(draw: Any) -> Any:
        job.staging.protect(draw.holdout.table.files if draw.holdout else ())
        validations.append(cross_validate(draw.sample, draw.costs, settings))
        return learn_rule(draw.sample, draw.costs, settings)

    case = Case.learning(job, QUOTA, settings.seed, learn)
    if not no_neighbours and case.draw and case.draw.sample.canvas:
        case.saved = replace(case.saved, smoothing=learn_smoothing(case.saved.model, case.draw.sample))
    rule: Any = case.saved.model
    holdout = holdout_figures(case.draw, rule) if case.draw and case.draw.holdout else None
    case.write(job, is_new=case.source.unit == "row" and job.arguments["examples"] is not None)
    summary = _summary(case, validations[0], holdout, job.outputs)
    return job.finish(summary, fit_words, **case.parts, validation=validations[0])


def _times_chosen(rule: Any, validation: Any) -> dict[str, int] | None:
    if not rule.settings.is_grown or rule.size.terms > rule.settings.most_grown:
        return None
    return validation.times_chosen(rule.discriminant.terms, rule.features)


def _summary(case: Case, validation: Any, holdout: dict | None, outputs: Mapping[str, str]) -> dict[str, Any]:
    rule: Any = case.saved.model
    assert case.draw is not None
    sample, summary = case.draw.sample, summaries.of_case(case, outputs)
    is_drawn, caveats = sample.selection == "drawn", list(validation.caveats)
    if case.source.unit == "row":  # a column that restates the label outright is in the notes already
        named = tuple(note.partition(" has one value for each class")[0] for note in summary["notes"])
        caveats += [text for text in giveaways(sample, rule.discriminant.used) if not text.startswith(named)]
    if holdout:
        caveats += holdout.pop("caveats")
        summary["examples"]["used"] -= holdout["rows"] * (holdout["from"] is not None)
    return summaries.plain(
        {
            "command": "fit",
            **summary,
            "classes": rule.classes,
            "decisions": rule.decisions,
            "formula": rule.formula(),
            "scorecard": rule.scorecard(),
            "size": rule.size._asdict(),
            "cost_by_terms": None if rule.path is None else rule.path.costs,
            "times_chosen": _times_chosen(rule, validation),
            "costs": rule.costs,
            "costs_by_row": rule.costs_by_row,
            "min_recall": rule.settings.min_recall,
            **figures(validation, sample, rule, sample),
            "holdout": holdout,
            "in_polygons": is_drawn,
            "folds": validation.folds,
            "grouped": sample.groups is not None,
            "copies": validation.copies,
            "caveats": (*caveats, *[_NO_MAP_ACCURACY] * is_drawn),
        }
    )
