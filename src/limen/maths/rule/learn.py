"""From labelled rows and costs to a rule: choose the terms, solve for the boundary, add probabilities."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from limen.core.costs import check_costs, positive_class
from limen.core.records import Doubles, require
from limen.core.sample import Quota, Sample
from limen.core.text import fold, label_key
from limen.core.threads import one_blas_thread
from limen.errors import listing
from limen.maths.drift import learn_profile
from limen.maths.rule.formula import Formula
from limen.maths.rule.further import learn_further
from limen.maths.rule.model import Path, Rule
from limen.maths.rule.problem import FEWEST_TO_SPLIT, SEARCH_ROWS, Problem, affordable_rows
from limen.maths.rule.reasons import factor_means
from limen.maths.rule.recall import learn_with_recall
from limen.maths.rule.scorecard.learn import USUAL_MOST_STEPS, Scorecard, learn_scorecard
from limen.maths.rule.search.selection import FULL_BUDGET, select_terms
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.solvers.solve import Solution, solve_as_published, solve_by_narrowing, solve_from_lesson
from limen.maths.rule.wording import label_text

QUOTA = Quota(200_000)  # more would not move a few dozen coefficients
_MAX_PAPER_CLASSES = 20
_NEAR_HALF = 0.4
_SURE = 3  # standard errors of a rank sum
_LARGEST_VALUE = 1e60  # the square of a product of two must not overflow
_TOO_FEW = "Too few rows differ to hold any out, so the formula was chosen on its own training rows."


def learn_rule(sample: Sample, costs: Doubles, settings: RuleSettings, budget: int = FULL_BUDGET) -> Rule:
    """Fit a rule. The sample's `row_costs`, if it has any, replace `costs`.

    Rows of one group, and copies of a row, are held out together when the size of the formula and the band are chosen.
    """
    check_costs(costs, len(sample.classes), len(sample.further))
    settings = _with_spelt_names(settings, sample)
    check_constraints(sample, settings)

    def fit(own: RuleSettings) -> Rule:
        learn = partial(_learn, settings=own, budget=budget, given=(sample, costs))
        if sample.further:
            learn = partial(learn_further, settings=own, learn=learn)
        if own.min_recall:
            return learn_with_recall(sample, costs, own, learn, budget == FULL_BUDGET)
        return learn(sample, costs)

    with one_blas_thread():
        rule = fit(settings)
        if rule.card and settings.min_recall and settings.terms is None and not np.ptp(rule.decide(sample.rows)):
            # Its lowest score holds too much of the class to give up, and more steps divide that score.
            longest = fit(replace(settings, terms=settings.max_terms or USUAL_MOST_STEPS))
            if np.ptp(longest.decide(sample.rows)):
                rule = replace(longest, settings=settings)
        return _with_notes(rule, sample)


def _with_spelt_names(settings: RuleSettings, sample: Sample) -> RuleSettings:
    """`min_recall` may name a class in any way that costs may, and `monotonic_cst` a feature in any letter case."""
    for option, kind, names, key_of in (
        ("min_recall", "class", list(map(str, sample.classes)), label_key),
        ("monotonic_cst", "feature", [feature.name for feature in sample.features], fold),
    ):
        if given := getattr(settings, option):
            spelt = dict(zip(map(key_of, names), names, strict=True))
            own = {key if key in names else spelt.get(key_of(key), key): value for key, value in given.items()}
            require(len(own) == len(given), f"`{option}` names a {kind} twice; give it once")
            settings = replace(settings, **{option: own})
    return settings


def check_constraints(sample: Sample, settings: RuleSettings) -> None:
    kinds, labels = {feature.name: feature.kind for feature in sample.features}, list(map(str, sample.classes))
    has_one_score = not sample.further or sample.row_costs is None or settings.basis == "scorecard"
    for name, direction in (settings.monotonic_cst or {}).items():
        require(name in kinds, f"`monotonic_cst` names {name!r}, which is none of the features {listing(kinds)}")
        require(
            kinds[name] != "category" or not direction,
            f"`monotonic_cst` names {name!r}, whose categories have no order; give them as numbers",
        )
        require(
            not direction or (len(labels) == 2 and has_one_score),
            "`monotonic_cst` steers one score, so it needs two classes; and with both further decisions and costs by "
            "row, the `basis` 'scorecard'",
        )
    for label in settings.min_recall or {}:
        require(label in labels, f"`min_recall` names {label!r}, which is none of the classes {listing(labels)}")


def _learn(sample: Sample, costs: Doubles, settings: RuleSettings, budget: int, given: tuple[Sample, Doubles]) -> Rule:
    """A card states the risk of the class that the `given` costs look for, whatever a recall has added to these."""
    problem, features, row_costs = _pose(sample, costs, settings), sample.features, sample.row_costs
    solution: Solution | Scorecard
    if settings.basis == "scorecard":
        solution = learn_scorecard(problem, features, settings, _class_at_risk(*given))
        path: Path | None = solution.path
    else:
        solution, path = _solve(problem, sample, settings, budget)
    return Rule(
        features=features,
        classes=sample.classes,
        costs=problem.costs if row_costs is None else _mean_costs(problem),
        costs_by_row=row_costs is not None,
        settings=settings,
        discriminant=solution.formula,
        posterior=solution.posterior(),
        history=solution.history,
        path=path,
        notes=(*solution.notes, *[_TOO_FEW] * (len(problem) < FEWEST_TO_SPLIT)),
        profile=learn_profile(sample.rows, solution.formula.used, sample.labels),
        factor_means=factor_means(solution.formula, problem.columns, problem.weights),
        card=solution.card if isinstance(solution, Scorecard) else None,
    )


def _class_at_risk(sample: Sample, costs: Doubles) -> int:
    members = (sample.labels == np.arange(len(costs))[:, None]) * (1.0 if sample.weights is None else sample.weights)
    sizes = members.sum(axis=1)
    means = costs if sample.row_costs is None else members @ sample.row_costs / sizes.clip(1e-300)[:, None]
    # A 1 may as well mean "repaid", so a class's name counts only where neither is plainly the rarer.
    is_even = sizes.min() > _NEAR_HALF * sizes.sum()
    return positive_class(sample.classes if is_even else ("",) * len(sizes), means, sizes)


def learn_formula(sample: Sample, settings: RuleSettings) -> Formula:
    """The formula of least weighted error for two classes, positive where it decides for the second."""
    problem = _pose(sample, 1 - np.eye(2), settings)
    with one_blas_thread():
        return _solve(problem, sample, settings, FULL_BUDGET)[0].formula


def _pose(sample: Sample, costs: Doubles, settings: RuleSettings, to_search: bool = False) -> Problem:
    """Check the weights and costs, and copy the rows that will be learned from.

    The rows `to_search` are fewer, and the same for any seed: other terms would change many more decisions than other
    coefficients do.
    """
    rows, labels, row_costs = sample.rows, sample.labels, sample.row_costs
    weights = np.ones(len(rows)) if sample.weights is None else np.asarray(sample.weights, np.float64)
    require(weights.shape == (len(rows),), f"the weights have shape {weights.shape}; give one for each row")
    require(np.isfinite(weights).all() and weights.min() >= 0, "the weights must be numbers from zero up")
    require(weights.any(), "every weight is zero; give some rows a positive weight")
    if row_costs is not None:
        shape = (len(rows), len(costs))
        require(row_costs.shape == shape, f"the costs by row have shape {row_costs.shape}, not {shape}")
        require(np.isfinite(row_costs).all(), "the costs by row hold a missing or infinite value")
    kept = np.flatnonzero(weights)
    weights = weights[kept]
    most = SEARCH_ROWS if to_search else min(QUOTA.labelled, affordable_rows(rows.shape[1]))
    if len(kept) > most and (to_search or settings.solver != "paper"):
        positions, factors = Quota(most).draw(labels[kept], 1 if to_search else settings.seed)
        kept, weights = kept[positions], weights[positions] * factors
    require(np.ptp(labels[kept]) > 0, "the rows that have weight hold only one class; a rule needs at least two")
    directions = settings.monotonic_cst or {}
    problem = Problem(
        np.ascontiguousarray(rows[kept].T, np.float64),
        labels[kept].astype(np.intp),
        weights,
        np.asarray(costs, np.float64),
        None if row_costs is None else np.ascontiguousarray(row_costs[kept].T, np.float64),
        None if sample.groups is None else np.unique(sample.groups[kept], return_inverse=True)[1],
        {at: directions[each.name] for at, each in enumerate(sample.features) if directions.get(each.name)},
    )
    return problem.merged(sample.features) if len(problem) <= SEARCH_ROWS else problem


def _solve(problem: Problem, sample: Sample, settings: RuleSettings, budget: int) -> tuple[Solution, Path | None]:
    features = sample.features
    require(
        settings.solver != "paper" or len(problem.costs) <= _MAX_PAPER_CLASSES,
        f"the solver 'paper' fits every pair of classes and takes at most {_MAX_PAPER_CLASSES}; choose 'auto'",
    )
    for feature, size in zip(features, np.fmax.reduce(np.abs(problem.columns), axis=1), strict=True):
        require(
            not size > _LARGEST_VALUE, f"{feature.name!r} holds a value of size {size:g}; make it missing, or rescale"
        )
    if len(problem) <= SEARCH_ROWS:
        few = problem
    elif settings.is_grown:
        few = _pose(sample, problem.costs, settings, to_search=True)
    else:
        few = problem.sample(SEARCH_ROWS, settings.seed + 1).merged(features)
    selection = select_terms(few, features, settings, budget)
    if settings.solver == "paper":
        return solve_as_published(problem, selection, settings), selection.path
    problem = problem.sample(affordable_rows(len(selection.terms)), settings.seed + 2)
    if selection.lesson is not None:
        return solve_from_lesson(problem, selection), selection.path
    return solve_by_narrowing(problem, selection), selection.path


def _mean_costs(problem: Problem) -> Doubles:
    members = problem.labels == np.arange(len(problem.costs))[:, None]
    totals = members @ problem.weights
    return members @ problem.spending.T / np.where(totals > 0, totals, 1)[:, None]


def _with_notes(rule: Rule, sample: Sample) -> Rule:
    counts = np.bincount(rule.decide(sample.rows), minlength=len(rule.decisions))
    why = "at these costs its region is empty, because another decision is always expected to cost less."
    if rule.settings.min_recall:
        remedy = " Raise `max_terms`, or take a formula." * bool(rule.card)
        why = f"no cut-off that does so keeps the recall at less cost.{remedy}"
    notes = [
        f"The rule decides {label_text(label)} for no training row: {why}"
        for label, count in zip(rule.classes if rule.bands else rule.decisions, counts, strict=False)
        if count == 0
    ]
    if rule.size.terms < (rule.settings.terms or 0):
        notes.append(f"It has fewer than the {rule.settings.terms} terms asked for, because no other adds anything.")
    return replace(rule, notes=(*rule.notes, *notes, *_contradicted(rule, sample)))


def _contradicted(rule: Rule, sample: Sample) -> Iterator[str]:
    """A direction is easily given the wrong way round, since it is that of the second class's score."""
    kept = {factor.feature for factor in rule.discriminant.factors if factor.is_numeric}
    for at, feature in enumerate(sample.features):
        if (direction := (rule.settings.monotonic_cst or {}).get(feature.name)) and at not in kept:
            from scipy.stats import rankdata  # which is slow to import

            known = np.flatnonzero(np.isfinite(sample.rows[:, at]))
            ranks, seconds = rankdata(sample.rows[known, at]) - (len(known) + 1) / 2, sample.labels[known]
            if len(known) and direction * ranks @ seconds < -_SURE * np.linalg.norm(ranks) * seconds.std():
                yield (
                    f"The values of {feature.name} were left out: `monotonic_cst` has {label_text(sample.classes[1])} "
                    f"grow {'more' if direction > 0 else 'less'} likely as they rise, and the rows show the reverse."
                )
