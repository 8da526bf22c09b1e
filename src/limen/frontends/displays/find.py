"""Displays of find.

Each `from_estimator` takes a fitted `SignificanceClassifier`, and `from_result` what `find` gave.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from limen.core.phrases import Summary
from limen.core.records import Array, Doubles
from limen.frontends.displays.base import (
    BLUE,
    GREEN,
    GREY,
    INK,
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
from limen.jobs.text.decisions import among_unlabelled
from limen.maths.find.assessment import Assessment
from limen.maths.find.inspection import Group, TradeOff, groups_by_likeness, reliance, trade_off
from limen.maths.find.model import Finder

_BINS, MOST_ROWS = 36, 12
_SIDES = {"yes": (0.94, "o", GREEN), "no": (0.86, "x", RED)}  # the height, marker and colour of answers
_SCORE = "Score (higher is more like the class)"


class ScoreDisplay(Display):
    """The scores of held-out examples against those of the unlabelled rows, with the threshold.

    Where there are `answers`, the held-out scores of "yes" and of "no" take the place of the examples.
    """

    def __init__(
        self,
        example_scores: Array,
        unlabelled_scores: Array,
        threshold: float,
        unit: str = "row",
        answers: Mapping[str, Array] | None = None,
    ) -> None:
        self.example_scores, self.unlabelled_scores = example_scores, unlabelled_scores
        self.threshold, self.unit, self.answers = threshold, unit, answers or {}

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        finder = model_of(estimator, Finder)
        return cls(finder.example_scores, finder.unlabelled_scores, finder.threshold).plot(ax)

    @classmethod
    def from_result(cls, result: Result, *, ax: Axes | None = None) -> Self:
        finder, scored = model_of(result, Finder), [each for each in result.answered if each.score is not None]
        sides = {word: [each.score for each in scored if (each.word == "yes") == (word == "yes")] for word in _SIDES}
        answers = {word: np.array(scores) for word, scores in sides.items() if scores}
        return cls(finder.example_scores, finder.unlabelled_scores, finder.threshold, result["unit"], answers).plot(ax)

    def _draw(self, ax: Axes) -> None:
        """A distance has a long tail, which is gathered in the first bar."""
        known = np.concatenate(list(self.answers.values())) if self.answers else self.example_scores
        weakest = np.quantile(known, 0.02)
        high = float(max(np.quantile(scores, 0.999) for scores in (known, self.unlabelled_scores)))
        low = float(min(weakest, max(np.quantile(self.unlabelled_scores, 0.005), weakest - 5 * (high - weakest))))
        if np.min(self.unlabelled_scores) < self.threshold < high:  # or the first bar would lie on its wrong side
            low = min(low, self.threshold - (high - self.threshold) / 10)
        edges = np.linspace(low, high if high > low else low + 1, _BINS + 1)
        humps = (self.unlabelled_scores, GREY, f"unlabelled {self.unit}s"), (self.example_scores, GREEN, "examples")
        for scores, colour, name in humps[: 1 if self.answers else 2]:
            shares = np.histogram(np.clip(scores.astype(float), edges[0], edges[-1]), edges)[0] / len(scores)
            ax.stairs(shares, edges, fill=True, color=colour, alpha=0.55, label=name)
        for word, scores in self.answers.items():
            height, marker, colour = _SIDES[word]
            places = scores.clip(edges[0], edges[-1]), np.full(len(scores), height)
            ax.plot(*places, marker, color=colour, alpha=0.7, transform=ax.get_xaxis_transform(), label=word)
        ax.axvline(np.clip(self.threshold, edges[0], edges[-1]), color=INK, linestyle="--", label="threshold")
        ax.set(xlabel=_SCORE, ylabel="Share of each" if not self.answers else f"Share of the {self.unit}s")
        ax.set_ymargin(0.3 if self.answers else 0.05)
        in_percent(ax.yaxis)
        legend_above(ax)


class TradeOffDisplay(Display):
    """Misses and false alarms against how much is found. Where the examples support only ranges, these are bands."""

    def __init__(self, steps: TradeOff, unit: str = "row") -> None:
        self.steps, self.unit = steps, unit

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        finder = model_of(estimator, Finder)
        return cls(trade_off(finder, finder.assess(), finder.evidence.chosen.rows)).plot(ax)

    @classmethod
    def from_result(cls, result: Result, *, ax: Axes | None = None) -> Self:
        """From the sample, so away from the threshold a rerun may differ a little. A report's chart is exact."""
        return cls(trade_off(model_of(result, Finder), *stated_in(result)), result["unit"]).plot(ax)

    def _draw(self, ax: Axes) -> None:
        found, assessments, chosen = self.steps
        for key, colour, name in (("miss_rate", RED, "misses"), ("false_alarm_rate", BLUE, "false alarms")):
            rates = [getattr(step, key) for step in assessments]
            if None not in rates:
                ax.plot(found, rates, color=colour, linewidth=2, label=name)
            elif assessments[chosen].miss_rate is not None:
                ranges = [getattr(step, f"{key}_range") or [getattr(step, key)] * 2 for step in assessments]
                ax.fill_between(found, *np.array(ranges, float).T, color=colour, alpha=0.35, linewidth=0, label=name)
        if assessments[chosen].miss_rate is None:
            ax.text(0.5, 0.5, "The examples support\nno error rates", transform=ax.transAxes, ha="center", color=GREY)
        ax.axvline(found[chosen], color=INK, linestyle="--", label="threshold")
        ax.set(
            xlabel=f"Share of the {self.unit}s found", ylabel="Rate", xlim=(0, max(found[-1], 1e-6) * 1.02), ylim=(0, 1)
        )
        in_percent(ax.xaxis, ax.yaxis)
        legend_above(ax)


def stated_in(summary: Summary) -> tuple[Assessment, float]:
    """The figures of find, and the fraction that it found."""
    stated = Assessment(**{name: summary[name] for name in Assessment.__struct_fields__})
    if summary["area_ha"] is not None:
        return stated, summary["mapped_area_ha"] / summary["area_ha"]
    found, among = among_unlabelled(summary)
    return stated, found / max(among, 1)


class ExampleDisplay(Display):
    """The examples, or groups of them, that are least like the others: their median and quartiles while held out."""

    def __init__(self, groups: Sequence[Group], names: Sequence[str], threshold: float) -> None:
        self.groups, self.names, self.threshold = groups, names, threshold

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Examples and groups are numbered from 0, among those that the estimator learned from."""
        finder = model_of(estimator, Finder)
        groups = groups_by_likeness(finder)
        single = all(group.size == 1 for group in groups)
        names = [f"{'example' if single else 'group'} {group.number}" for group in groups]
        return cls(groups, names, finder.threshold).plot(ax)

    @classmethod
    def from_result(cls, result: Result, *, ax: Axes | None = None) -> Self:
        finder, draw = model_of(result, Finder), result.draw
        groups = groups_by_likeness(finder)
        names = [draw.names[group.number] for group in groups]
        return cls(groups, names, finder.threshold).plot(ax)

    def _draw(self, ax: Axes) -> None:
        shown = self.groups[:MOST_ROWS]
        low, middle, high = np.transpose([group.quartiles for group in shown])
        colours = [RED if group.found < 0.5 else GREEN for group in shown]
        typical = np.quantile([group.quartiles[1] for group in self.groups], [0.25, 0.75])
        ax.axvspan(*typical, color=GREEN, alpha=0.15, linewidth=0, label="middle half")
        ax.hlines(range(len(shown)), low, high, colors=colours, linewidth=2)
        ax.scatter(middle, range(len(shown)), c=colours, zorder=3)
        if abs(self.threshold) < 1e38:
            ax.axvline(self.threshold, color=INK, linestyle="--", label="threshold")
        name_rows(ax, [plain(name.removeprefix("the patch at "), 28) for name in self.names[: len(shown)]])
        ax.set(xlabel="Score when held out")
        ax.locator_params(axis="x", nbins=4)
        legend_above(ax)


class RelianceDisplay(Display):
    """The bands or columns that matter: how many decisions change when each is shuffled among the rows."""

    def __init__(self, names: Sequence[str], changed: Doubles) -> None:
        self.names, self.changed = names, changed

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, *, ax: Axes | None = None) -> Self:
        finder = model_of(estimator, Finder)
        return cls._of(finder, rows_of(estimator, X, finder.features)).plot(ax)

    @classmethod
    def from_result(cls, result: Result, *, ax: Axes | None = None) -> Self:
        """Of as many examples as unlabelled rows, so that a rare class counts."""
        finder, sample, rng = model_of(result, Finder), result.draw.sample, np.random.default_rng(0)
        positions = np.concatenate([rng.choice(part, 750) for part in (sample.examples, sample.unlabelled)])
        return cls._of(finder, sample.rows[positions]).plot(ax)

    @classmethod
    def _of(cls, finder: Finder, rows: Array) -> Self:
        blocks, changed = reliance(finder, rows)
        ends = [dict.fromkeys(finder.features[position].name for position in block[[0, -1]]) for block in blocks]
        return cls([" to ".join(names) for names in ends], changed)

    def _draw(self, ax: Axes) -> None:
        order = np.argsort(-self.changed, kind="stable")[:MOST_ROWS]
        ax.barh(range(len(order)), self.changed[order], height=0.65, color=BLUE)
        name_rows(ax, [plain(self.names[position]) for position in order])
        ax.set(xlabel="Decisions changed by shuffling", xlim=(0, None))
        in_percent(ax.xaxis)
