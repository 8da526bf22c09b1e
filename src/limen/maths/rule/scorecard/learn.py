"""From labelled rows and costs to a scorecard. Nothing is drawn by the seed, so the same rows give the same card."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from limen.core.features import Features
from limen.core.kin import digests
from limen.core.records import Array, Doubles, require
from limen.core.threads import map_threads
from limen.maths.rule.costs import boundary_log_odds
from limen.maths.rule.formula import Formula
from limen.maths.rule.model import History, Path
from limen.maths.rule.posterior import Posterior
from limen.maths.rule.problem import FEWEST_TO_SPLIT, SEARCH_ROWS, Problem, split_rows
from limen.maths.rule.scorecard.card import Card
from limen.maths.rule.scorecard.loss import at_boundary, boundary_loss, fit_boundary, fit_line
from limen.maths.rule.scorecard.points import whole_points
from limen.maths.rule.scorecard.ranges import MISSING, OTHER, Bins, learn_bins
from limen.maths.rule.scorecard.steps import Draft, Steps, grow
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.solvers.rounding import shortest
from limen.maths.rule.terms import Factor

USUAL_MOST_STEPS = 20
_ENOUGH_HELD_OUT = 3_000
_STEP_PRICE = 0.001  # the share of the held-out loss that a step must save
_SELDOM = 0.005  # of the rows
_LEEWAY = 0.25  # in log-odds
_FARTHEST = 12  # log-odds to which a card is tilted
_LEAST_SLOPE = 0.05  # of the log-odds in a draft's score, which is about 0.5 where the draft is right


class Scorecard(NamedTuple):
    """The parts of a `Rule`."""

    formula: Formula
    line: Posterior
    history: History
    path: Path
    card: Card
    notes: tuple[str, ...] = ()

    def posterior(self) -> Posterior:
        return self.line


def learn_scorecard(problem: Problem, features: Features, settings: RuleSettings, risky: int) -> Scorecard:
    """`risky` is the position of the class whose risk the card states."""
    require(
        len(problem.costs) == 2,
        f"the labels hold {len(problem.costs)} classes. Only binary classification is supported. A scorecard has one "
        "score, so join them into two, or choose another `basis`",
    )
    few = problem if len(problem) <= SEARCH_ROWS else problem.sample(SEARCH_ROWS, 0).merged(features)
    bins = [learn_bins(feature, column, few.weights) for feature, column in zip(features, few.columns, strict=True)]
    signs = np.array([problem.directions.get(at, 0) for at in range(len(features))])
    steps, draft, path, slope = _choose(few, bins, signs, settings)

    codes = np.zeros(problem.columns.shape, np.uint8)
    for at in set(steps.features[draft.chosen]):
        codes[at] = bins[at].of(problem.columns[at])
    design = steps.design(draft.chosen, codes)
    _, firsts, cells = np.unique(digests(design.T), return_index=True, return_inverse=True)
    design = design[:, firsts]  # rows on the same lines of the card are one
    targets, memberships = (
        np.array([np.bincount(cells, part) for part in parts], float)
        for parts in (_targets(problem), problem.memberships)
    )
    fit = fit_boundary(design, targets, draft.coefficients)
    if ((fit.coefficients * draft.coefficients)[1:] <= 0).any():  # the rows that were not drawn turn a step round
        fit = fit._replace(coefficients=draft.coefficients)
    scaled_slope = math.log(2) / settings.scaling[2] if settings.scaling else None
    points, unit = whole_points(design, targets, fit, scaled_slope and scaled_slope / slope)
    totals, slope = points[1:] @ design[1:], scaled_slope or shortest(slope * unit, slope * unit / 500)
    level = fit_line(totals, memberships, slope)[0]
    card, level, points[0] = _calibrate(problem, settings, risky, points, slope, level)

    formula = _formula(steps, bins, draft.chosen, points, codes, problem.columns, card.risky)
    if card.base is not None:  # the formula's terms start from other lines than the steps do
        card = Card(card.risky, card.base + card.sign * int(formula.constants[0] - points[0]))
    line = Formula(formula.terms, level + slope * (formula.constants - points[0]), slope * formula.coefficients)
    history = History(np.array([problem.mean_cost((points[0] + totals > 0)[cells] * 1)]), np.empty(0), 0)
    return Scorecard(formula, Posterior(line, np.empty(0)), history, path, card)


def _targets(problem: Problem) -> Doubles:
    return at_boundary(problem.targets, float(np.clip(boundary_log_odds(problem.stakes), -_FARTHEST, _FARTHEST)))


def _choose(
    problem: Problem, bins: Sequence[Bins], signs: Array, settings: RuleSettings
) -> tuple[Steps, Draft, Path, float]:
    """The draft whose steps are worth their lines on held-out rows, and the slope of those rows' log-odds in it.

    The training rows' own slope would be too steep, since they chose the steps.
    """
    codes = np.array([each.of(column) for each, column in zip(bins, problem.columns, strict=True)], np.uint8)
    targets, everyone = _targets(problem), np.arange(len(problem))
    most = max(settings.max_terms or USUAL_MOST_STEPS, settings.terms or 0)

    def search(rows: Array) -> tuple[Steps, list[Draft]]:
        own_codes, own_targets = codes.take(rows, axis=1), targets.take(rows, axis=1)
        steps = Steps(bins, signs, own_codes, own_targets)
        return steps, grow(steps, own_codes, own_targets, most)

    splits = [(everyone, everyone)]
    if len(problem) >= FEWEST_TO_SPLIT:
        splits = split_rows(problem.labels, problem.groups, _ENOUGH_HELD_OUT, 0)
    (steps, drafts), *folds = map_threads(search, [everyone, *(training for training, _ in splits)])
    parts = []
    for (own_steps, own_drafts), (_, rows) in zip(folds, splits, strict=True):
        used = np.unique(np.concatenate([draft.chosen for draft in own_drafts]))
        weights = np.zeros((len(drafts), len(used) + 1))
        for size, into in enumerate(weights):
            chosen, coefficients = own_drafts[min(size, len(own_drafts) - 1)]
            into[np.r_[0, 1 + np.searchsorted(used, chosen)]] = coefficients
        parts.append(weights @ own_steps.design(used, codes.take(rows, axis=1)))
    scores, rows = np.hstack(parts), np.concatenate([rows for _, rows in splits])
    units = rows if problem.groups is None else problem.groups[rows]
    shares = problem.weights[rows] / problem.weights[rows].sum()

    def errors(values: Doubles) -> Doubles:
        """Of each sum over the rows, a group being one observation."""
        return np.array([np.linalg.norm(np.bincount(units, each - shares * each.sum())) for each in values])

    losses = boundary_loss(scores, targets[:, rows])[0]
    size = int(np.argmin(losses.sum(axis=1) * (1 + _STEP_PRICE) ** np.arange(len(losses))))
    gains = losses[:1] - losses[size]
    size *= int(gains.sum() > errors(gains)[0])  # or chance explains it all
    size = size if settings.terms is None else min(settings.terms, len(drafts) - 1)
    spent = problem.spending[(scores > 0) * 1, rows] / problem.weights[rows].sum()
    slope = fit_line(scores[size], problem.memberships[:, rows])[1] if size else 1.0
    return steps, drafts[size], Path(spent.sum(axis=1), errors(spent), size), max(slope, _LEAST_SLOPE)


def _calibrate(
    problem: Problem, settings: RuleSettings, risky: int, points: Doubles, slope: float, level: float
) -> tuple[Card, float, float]:
    """The card, the log-odds where no step holds, and a constant that puts the cut-off where the risk breaks even.

    `level` was fitted to all rows, and gives way a little to `points[0]`, which was fitted at the boundary.
    """
    constant, even = points[0], boundary_log_odds(problem.costs)
    if problem.row_costs is None and len(points) > 1:
        agreeing = np.clip(level, even + slope * (constant - 0.9), even + slope * (constant - 0.1))
        level = np.clip(agreeing, level - _LEEWAY, level + _LEEWAY)
    card = Card(risky)
    if settings.scaling:  # the base is whole, and the odds at the anchor are exact
        (anchor, odds, _), sign = settings.scaling, 1 - 2 * card.risky
        base = round(anchor + (sign * level - math.log(odds)) / slope)
        card, level = Card(card.risky, base), sign * (math.log(odds) + (base - anchor) * slope)
    else:
        level = shortest(level, 1e-3)
    if problem.row_costs is None:
        reach = np.abs(points[1:]).sum() + 1
        constant = -np.floor(np.clip((even - level) / slope, -reach, reach))
    elif len(points) == 1:
        constant = problem.spending.sum(axis=1).argmin()
    return card, level, constant


def _formula(
    steps: Steps, bins: Sequence[Bins], chosen: Array, points: Doubles, codes: Array, columns: Doubles, risky: int
) -> Formula:
    """The features come in the order in which they were chosen.

    Blanks and other categories that were too seldom seen to judge take the riskiest line: withholding must not pay.
    """
    tables: dict[int, Doubles] = {}
    for step, amount in zip(chosen, points[1:], strict=True):
        feature = int(steps.features[step])
        tables[feature] = tables.get(feature, 0) + amount * steps.holds(step)
    constant, factors = points[0], dict[Factor, float]()
    for feature, table in tables.items():
        own = bins[feature]
        is_known = codes[feature] < OTHER
        if is_known.mean() > 1 - _SELDOM and table[MISSING] == table[OTHER]:
            worst = int(np.argmax((2 * risky - 1) * table[: own.size]))
            table[OTHER:] = table[worst]
            if len(own.ends):
                own = own._replace(fill=float(np.append(own.ends, columns[feature, is_known].max())[worst]))
        constant += table[OTHER if len(own.levels) else 0]
        factors |= {factor: amount for factor, amount in _factors(feature, own, table) if amount}
    return Formula(tuple((factor,) for factor in factors), np.array([constant + 0.0]), np.array([[*factors.values()]]))


def _factors(feature: int, bins: Bins, table: Doubles) -> Iterator[tuple[Factor, float]]:
    """What gives each bin its points in the table, beyond those of the lowest range or of any other category."""
    own = table[: bins.size]
    for end, rise in zip(bins.ends.tolist(), np.diff(own), strict=False):
        yield Factor(feature, "over", end, bins.fill), rise
    for amount in np.unique(own) if len(bins.levels) else ():
        yield Factor(feature, "among", levels=tuple(sorted(bins.levels[own == amount].tolist()))), amount - table[OTHER]
    yield Factor(feature, "missing"), table[MISSING] - table[OTHER]
