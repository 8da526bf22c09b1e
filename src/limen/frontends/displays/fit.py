"""Displays of fit.

Each `from_estimator` takes a fitted `BoundaryClassifier`; give it rows that it has not seen. `from_result` takes what
`fit` gave, and uses its cross-validation.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from limen.core.costs import positive_class
from limen.core.records import Array, Doubles, Label, require
from limen.errors import InputError
from limen.frontends.displays.base import (
    BLUE,
    GREY,
    INK,
    PALETTE,
    RED,
    Display,
    in_percent,
    legend_above,
    model_of,
    name_rows,
    plain,
    rows_of,
)
from limen.jobs.result import Result
from limen.maths.rule.costs import class_pairs
from limen.maths.rule.inspection import (
    FACTORS,
    Effect,
    Judged,
    Reliability,
    Shift,
    cost_shift,
    feature_effects,
    reliability,
)
from limen.maths.rule.model import Path, Rule

MOST_LEVELS = 40  # bars; the weakest categories of more share the last


class EffectDisplay(Display):
    """What one feature adds to the score. Where it is multiplied by another, a band holds 80% of the rows.

    The axis runs at least as far as `reach` both ways, so that several effects can share one scale.
    """

    def __init__(self, effect: Effect, rule: Rule, reach: float = 0.0) -> None:
        self.effect, self.rule, self.reach = effect, rule, 1.05 * max(reach, effect.reach) or 1.0

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, feature: str | None = None, *, ax: Axes | None = None) -> Self:
        """`feature` is a name in the formula; by default that of the strongest effect."""
        rule = model_of(estimator, Rule)
        return cls._of(rule, rows_of(estimator, X, rule.features), feature).plot(ax)

    @classmethod
    def from_result(cls, result: Result, feature: str | None = None, *, ax: Axes | None = None) -> Self:
        return cls._of(model_of(result, Rule), result.draw.sample.rows, feature).coloured_as(result).plot(ax)

    @classmethod
    def _of(cls, rule: Rule, rows: Array, feature: str | None) -> Self:
        effects = feature_effects(rule, np.asarray(rows))
        for effect in effects:
            if feature in (None, effect.feature.name):
                return cls(effect, rule)
        used = ", ".join(effect.feature.name for effect in effects) or "no feature"
        raise InputError(f"the formula does not read {feature or 'anything'}; it reads {used}")

    def _draw(self, ax: Axes) -> None:
        names = _sum_names(self.rule)
        sums = np.sort(np.argsort(-np.abs(self.effect.spread[1]).max(axis=1, initial=0))[: len(PALETTE)])
        lines = [(at, BLUE if len(names) == 1 else colour) for at, colour in zip(sums, PALETTE, strict=False)]
        if len(names) > 1 and not self.rule.is_pairwise:
            lines = [(at, self.colours.get(str(self.rule.decisions[at]), colour)) for at, colour in lines]
        label = f"Score toward {plain(self.rule.classes[1], 14)}" if len(names) == 1 else "Added to each score"
        label = "Points lost" if self.rule.card and self.rule.card.sign < 0 else label
        (self._draw_levels if self.effect.feature.kind == "category" else self._draw_curves)(ax, lines, names, label)
        if len(names) > 1:
            legend_above(ax)

    def _draw_curves(self, ax: Axes, lines: list[tuple[int, str]], names: list[str], label: str) -> None:
        feature, values, (low, mean, high), missing, _ = self.effect
        x = values.astype("datetime64[D]") if feature.kind == "date" else values
        ax.axhline(0, color=GREY, linewidth=0.6)
        for at, colour in lines:
            ax.fill_between(x, low[at], high[at], color=colour, alpha=0.15, linewidth=0)
            ax.plot(x, mean[at], color=colour, linewidth=2, marker="o" if len(x) < 10 else None, label=names[at])
            if missing is not None:
                ax.axhline(missing[at], color=colour, linestyle=":")
        if feature.kind == "date":
            ax.tick_params(axis="x", labelrotation=30)
        ax.set(xlabel=plain(feature.name, 30) + ("" if missing is None else " (dotted: missing)"), ylabel=label)
        ax.set_ylim(-self.reach, self.reach)
        ax.margins(x=0.03)

    def _draw_levels(self, ax: Axes, lines: list[tuple[int, str]], names: list[str], label: str) -> None:
        feature, values, (_, means, _), missing, _ = self.effect
        levels = [plain(feature.levels[int(value)], 18) for value in values]
        if missing is not None:
            levels, means = [*levels, "(missing)"], np.column_stack([means, missing])
        strongest = np.argsort(-np.abs(means).max(axis=0), kind="stable")
        shown, rest = np.split(strongest, [MOST_LEVELS - (len(levels) > MOST_LEVELS)])
        shown = shown[np.argsort(-means[lines[0][0], shown], kind="stable")]
        if len(rest):
            shown, levels = np.r_[shown, len(levels)], [*levels, f"({len(rest):,} others, mean)"]
            means = np.column_stack([means, means[:, rest].mean(axis=1)])
        ax.axvline(0, color=GREY, linewidth=0.6)
        for place, (at, colour) in enumerate(lines):
            rows = np.arange(len(shown)) + 0.7 * ((place + 0.5) / len(lines) - 0.5)
            ax.barh(rows, means[at, shown], 0.7 / len(lines), color=colour, label=names[at])
        name_rows(ax, [levels[at] for at in shown])
        ax.set(xlabel=label, ylabel=plain(feature.name), xlim=(-self.reach, self.reach))


class PathDisplay(Display):
    """The estimated cost against the number of terms, with a band of one standard error.

    `stated` is the cost of the whole job in cross-validation, and its standard error. That holds whole groups to be
    one observation, as the search does not, so it gives the band too.
    """

    def __init__(self, path: Path | None, stated: tuple[float, float] | None = None) -> None:
        if path is None:
            raise InputError("only the basis 'auto' or 'additive', without `min_recall`, gives a cost by terms")
        self.path, self.stated = path, stated

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        return cls(model_of(estimator, Rule).path).plot(ax)

    @classmethod
    def from_result(cls, result: Result, *, ax: Axes | None = None) -> Self:
        return cls(model_of(result, Rule).path, (result["cost"], result["cost_standard_error"])).plot(ax)

    def _draw(self, ax: Axes) -> None:
        costs, errors, chosen = self.path.costs, self.stated[1] if self.stated else self.path.errors, self.path.chosen
        ax.fill_between(range(len(costs)), costs - errors, costs + errors, color=BLUE, alpha=0.15, linewidth=0)
        ax.plot(costs, color=BLUE, linewidth=2, label="estimated in the search")
        ax.plot(chosen, costs[chosen], "o", color=RED, markersize=8, label=f"chosen: {chosen}")
        if self.stated:
            ax.errorbar(chosen, *self.stated, fmt="D", color=INK, markersize=4, capsize=3, zorder=3, label="stated")
        ax.set(xlabel="Terms", ylabel="Mean cost", ylim=(min(0, ax.get_ylim()[0]), None))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        legend_above(ax)


class ReliabilityDisplay(Display):
    """Calibration: stated probabilities against how often they came true. A larger dot holds more rows."""

    def __init__(self, bins: Reliability, classes: Sequence[Label]) -> None:
        self.bins, self.classes = bins, classes

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Self:
        return cls(reliability(judged_rows(estimator, X, y)), estimator.model_.classes).plot(ax)

    @classmethod
    def from_result(cls, result: Result, *, ax: Axes | None = None) -> Self:
        return cls(reliability(held_out_rows(result)), result["classes"]).plot(ax)

    def _draw(self, ax: Axes) -> None:
        stated, observed, shares = self.bins
        of = plain(self.classes[1]) if len(self.classes) == 2 else "the likeliest class"
        ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="perfect")
        ax.plot(stated, observed, color=BLUE, linewidth=1, label="this rule")
        ax.scatter(stated, observed, 12 + 300 * shares, color=BLUE, zorder=3, clip_on=False)
        ax.set(xlabel=f"Stated probability of {of}", ylabel="How often it was so", xlim=(0, 1), ylim=(0, 1))
        in_percent(ax.xaxis, ax.yaxis)
        legend_above(ax)


class CostRatioDisplay(Display):
    """How the decisions shift as missing a class becomes cheaper or dearer, by the rule's probabilities.

    `shifts` is for the positive one of two classes, and otherwise for each of the commonest.
    """

    def __init__(self, shifts: dict[Label, Shift]) -> None:
        self.shifts = shifts

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Self:
        return cls._of(model_of(estimator, Rule), judged_rows(estimator, X, y)).plot(ax)

    @classmethod
    def from_result(cls, result: Result, *, ax: Axes | None = None) -> Self:
        return cls._of(model_of(result, Rule), held_out_rows(result)).coloured_as(result).plot(ax)

    @classmethod
    def _of(cls, rule: Rule, judged: Judged) -> Self:
        counts = np.bincount(judged.truths, minlength=len(rule.classes))
        if len(counts) == 2:
            shown = np.array([positive_class(rule.classes, rule.costs, counts)])
        else:
            shown = np.sort(np.argsort(-counts, kind="stable")[: len(PALETTE)])
        return cls({rule.classes[at]: cost_shift(judged, rule.costs, at) for at in shown})

    def _draw(self, ax: Axes) -> None:
        if len(self.shifts) == 1:
            [(name, shift)] = self.shifts.items()
            for rates, colour, label in zip(
                shift, (GREY, RED, BLUE), (f"decided {plain(name, 12)}", "misses", "false alarms"), strict=True
            ):
                ax.plot(FACTORS, rates, color=colour, linewidth=2, label=label)
            ax.set(xlabel=f"Cost of missing {plain(name, 16)}, times the given", ylabel="Rate")
        else:
            for (name, shift), colour in zip(self.shifts.items(), PALETTE, strict=False):
                ax.plot(
                    FACTORS, shift.missed, color=self.colours.get(str(name), colour), linewidth=2, label=plain(name, 14)
                )
            ax.set(xlabel="Cost of missing the class, times the given", ylabel="Share of it missed")
        ax.axvline(1, color=INK, linestyle="--", linewidth=1)
        ax.set(xscale="log", xlim=FACTORS[[0, -1]], ylim=(0, min(ax.get_ylim()[1], 1)), xticks=4.0 ** np.arange(-2, 3))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda at, _: f"{at:.0f}" if at >= 1 else f"1/{1 / at:.0f}"))
        ax.xaxis.set_minor_locator(NullLocator())
        in_percent(ax.yaxis)
        legend_above(ax)


def judged_rows(estimator: Any, X: Any, y: Any) -> Judged:
    positions = {label: position for position, label in enumerate(model_of(estimator, Rule).classes)}
    labels, probabilities = np.asarray(y).ravel().tolist(), estimator.predict_proba(X)
    require(len(labels) == len(probabilities), f"X has {len(probabilities):,} rows and y {len(labels):,}")
    for label in set(labels) - positions.keys():
        raise InputError(f"y holds {label!r}, which is none of the rule's classes")
    return Judged(np.array([positions[label] for label in labels]), probabilities, np.ones(len(labels)))


def held_out_rows(result: Result) -> Judged:
    require(result.validation is not None, "this display needs a result of fit")
    draw, positions = result.draw.sample, result.validation.positions
    weights: Doubles = np.ones(len(positions)) if draw.weights is None else draw.weights[positions]
    return Judged(draw.labels[positions].astype(np.intp), result.validation.probabilities, weights)


def _sum_names(rule: Rule) -> list[str]:
    names = [plain(label, 14) for label in (rule.classes if rule.bands else rule.decisions)]
    if rule.is_pairwise:
        return [f"{names[later]} over {names[earlier]}" for earlier, later in class_pairs(len(names))]
    return names[1:] if len(names) == 2 else names
