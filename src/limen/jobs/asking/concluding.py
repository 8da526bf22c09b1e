"""The model that an inquiry has reached, its outputs, and its summary."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from limen.core.records import Array
from limen.data.opening import kind_of
from limen.data.options import Outputs
from limen.data.source import Written
from limen.errors import InputError
from limen.jobs import summaries
from limen.jobs.asking import figures
from limen.jobs.asking.inquiry import Inquiry
from limen.jobs.asking.words import NONE
from limen.jobs.case import Case
from limen.jobs.deciding import Totals
from limen.jobs.job import Job
from limen.jobs.result import Answer
from limen.jobs.thresholds import sweep
from limen.maths.find.answers.learn import measured, refined
from limen.maths.find.answers.process import Prior
from limen.maths.find.answers.refinement import Inputs, Refinement
from limen.maths.find.model import Finder
from limen.model_file.schema import SavedModel

PRECISION = 0.1  # the margin that is aimed at, as a fraction of the class's size
_WITHHELD = ("miss_rate_range", "false_alarm_rate_range", "precision_range", "accepted_by_total")


def present_model(inquiry: Inquiry) -> Any:
    """Without answers it is the one that find learns; without examples there is none."""
    if (fitted := inquiry.fitted()) and fitted.questions:
        return refined(fitted.posterior, inquiry.population.sizes, inquiry.settings)
    prior = inquiry.prior(inquiry.settings)
    return prior and prior.model


class View(NamedTuple):
    """The present model, as it decides any rows that its `prior` has described."""

    model: Any
    prior: Prior
    refinement: Refinement

    def scores(self, inputs: Inputs) -> Array:
        if self.model.refinement:
            return self.refinement.latents(inputs)
        return inputs.likeness ** (2 if isinstance(self.model, Finder) else 1)

    def decisions(self, inputs: Inputs) -> Array:
        """Positions in the model's legend."""
        scores = self.scores(inputs)
        return self.model.decide(scores[0]).view(np.uint8) if len(scores) == 1 else scores.argmax(axis=0)

    def doubts(self, inputs: Inputs) -> Array:
        """From 0 where it is sure to 1 at even odds."""
        chances = self.refinement.probabilities(self.refinement.latents(inputs)).max(axis=0)
        return (4 * chances * (1 - chances)) if len(inputs.likeness) == 1 else (2 * (1 - chances)).clip(max=1)


def present_view(inquiry: Inquiry) -> View | None:
    if (model := present_model(inquiry)) is None:
        return None
    prior, fitted = inquiry.prior(None if model.refinement else inquiry.settings), inquiry.fitted()
    assert prior is not None and fitted is not None
    view = View(model, prior, fitted.posterior.refinement)
    if (top := inquiry.settings.top) is None:
        return view
    cut = np.quantile(view.scores(prior.pool), max(1 - top / inquiry.population.count, 0))
    return view._replace(model=model.cut_at(cut))


def write(inquiry: Inquiry, job: Job, precision: float = PRECISION) -> tuple[dict[str, Any], dict[str, Any]]:
    """Decide all the data. Return the summary and the other parts of a result."""
    inquiry.run, outputs = job, job.options(Outputs)
    kind_of(job.arguments["data"], job.arguments)
    inquiry.source.check_outputs(outputs)
    if (model := present_model(inquiry)) is None or inquiry.draw is None:
        raise InputError("there is no example to learn from, and no answer that names a class; add one, or answer more")
    inquiry.source.settled, inquiry.source.revoked = inquiry.settled(), inquiry.revoked()
    job.staging.protect(inquiry.source.data.files)
    case = Case.of(inquiry.source, inquiry.draw, model, job)
    if inquiry.settings.top is not None:
        case.keep_within(inquiry.settings.top, job)
    model, threshold = case.saved.model, getattr(case.saved.model, "threshold", 0.0)
    if isinstance(model, Finder) and model.refinement and (own := figures.estimates(inquiry, threshold)[0]):
        missed = own.miss_rate
        rates = (missed.value, missed.interval) if missed else (0.0, (0.0, 1.0))
        case.saved = replace(case.saved, model=measured(model, own.share.value, own.share.interval, *rates))  # type: ignore[arg-type]
    case.write(job)
    is_sieved = (outputs.min_area, outputs.min_pixels) != (None, None)
    unsieved = partial(_summary, inquiry, outputs=job.outputs, precision=precision, is_exact=True)
    parts = {**case.parts, "answered": _answered(inquiry), "sweep": partial(sweep, case, job, unsieved)}
    return _summary(inquiry, case, job.outputs, precision, not is_sieved), parts


def _answered(inquiry: Inquiry) -> tuple[Answer, ...]:
    ledger, fitted, scores = inquiry.ledger, inquiry.fitted(), {}
    if fitted and fitted.questions and len(inquiry.decided) == 1:
        scores = dict(zip(fitted.questions, fitted.posterior.held_out[0][0].tolist(), strict=False))
    return tuple(
        Answer(entry.name, ledger.line(entry).answer, entry.spot.ids, entry.ticket is not None, scores.get(entry))
        for entry in (*ledger.picked, *ledger.answered)
    )


def preview(inquiry: Inquiry, view: View | None, precision: float) -> dict[str, Any]:
    """The summary that writing would give, from the pool alone."""
    population = inquiry.population
    if view is None or inquiry.draw is None:
        return _without_a_model(inquiry, precision)
    model, pool = view.model, view.prior.pool
    decisions, count = view.decisions(pool), len(model.labels)
    scale = population.count / len(decisions)
    target = inquiry.draw.sample.classes[0] if isinstance(model, Finder) else None
    written = Written(
        np.round(np.bincount(decisions, minlength=count) * scale).astype(np.int64),
        Totals(np.round(model.tally(view.scores(pool)[0]) * scale).astype(np.int64)),
        hectares=np.bincount(decisions, population.sizes, count) * population.hectares if population.hectares else None,
        codes=list(model.legend(target)) if inquiry.source.unit == "pixel" else [],
    )
    case = Case(inquiry.source, inquiry.draw, SavedModel(model=model, target=target), written)
    summary = _summary(inquiry, case, {}, precision, None)
    summary["examples"].pop("found", None)
    return summary


def _without_a_model(inquiry: Inquiry, precision: float) -> dict[str, Any]:
    population, estimates = inquiry.population, figures.estimates(inquiry, 0.0)
    summary = {"command": "find", "data": inquiry.source.data.name, "unit": inquiry.source.unit, "outputs": {}}
    summary |= figures.stated(estimates[0] if len(estimates) == 1 else None, population.count, population.hectares)
    answers, caveats = figures.account(inquiry, estimates, precision), list(figures.caveats(inquiry, estimates))
    return summaries.plain(
        summary | {"class": inquiry.ledger.sought[0], "answers": answers, "caveats": caveats, "notes": []}
    )


def _summary(
    inquiry: Inquiry, case: Case, outputs: dict[str, str], precision: float, is_exact: bool | None
) -> dict[str, Any]:
    """`is_exact` says that the output is just what the model decides, and is None if there is no output."""
    summary, written, model = summaries.of_find(case, outputs), case.written, case.saved.model
    assert written is not None
    sizes = written.counts.astype(float) if written.hectares is None else written.hectares
    decided, count = inquiry.decided, summary.get("unlabelled", inquiry.population.count)
    if isinstance(model, Finder):
        decided, sizes = [NONE, *decided], sizes - [0, written.totals.examples_found]
    whole = count if written.hectares is None else sizes.sum()
    found = [sizes[decided.index(key)] / whole if key in decided else 0.0 for key in inquiry.ledger.keys]
    # Among several classes, a table's counts include its examples, so they say nothing exact of the other rows.
    is_of_pool = isinstance(model, Finder) or not (case.draw and case.draw.marked_among)
    is_known = is_exact is not None and is_of_pool
    estimates = figures.estimates(inquiry, getattr(model, "threshold", 0.0), found if is_known and is_exact else ())
    if is_known:
        estimates = [each and each.of_another(own) for each, own in zip(estimates, found, strict=True)]
    summary["answers"] = figures.account(inquiry, estimates, precision)
    if not inquiry.ledger.answered:
        return summaries.plain(summary)
    stated = [figures.stated(each, count, summary["area_ha"]) for each in estimates]
    caveats = list(figures.caveats(inquiry, estimates))
    if not getattr(model, "refinement", None):
        return summaries.plain(summary | {"caveats": [*summary["caveats"], *caveats]})
    if len(inquiry.ledger.keys) > 1:
        summary["estimates"] = [{"class": name, **own} for name, own in zip(inquiry.ledger.sought, stated, strict=True)]
    if isinstance(model, Finder):
        own = stated[inquiry.ledger.keys.index(decided[1])]
        summary |= (
            own | dict.fromkeys(_WITHHELD) | {"acceptance": None if own["miss_rate"] is None else 1 - own["miss_rate"]}
        )
    return summaries.plain(summary | {"caveats": caveats})
