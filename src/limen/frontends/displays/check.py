"""Displays of decisions against the truth."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import StrMethodFormatter

from limen.core.phrases import number
from limen.core.records import Array, Label, require
from limen.frontends.displays.base import (
    BLUE,
    GREEN,
    GREY,
    INK,
    RED,
    Display,
    in_percent,
    legend_above,
    name_rows,
    plain,
)
from limen.frontends.displays.fit import judged_rows
from limen.jobs.result import Result
from limen.jobs.text.checks import size_keys

_MOST_WRITTEN, _MOST_NAMED = 10, 30  # classes whose cells have room for numbers, and whose names have


class ConfusionDisplay(Display):
    """The confusion matrix `[true class, decision]`, in counts or in what each cell adds to the mean cost."""

    def __init__(self, matrix: Array, classes: Sequence[Label], in_costs: bool = False) -> None:
        """`classes` are followed by any further decisions."""
        self.matrix, self.classes, self.in_costs = matrix, classes, in_costs

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, y: Any, *, in_costs: bool = False, ax: Axes | None = None) -> Self:
        """Of a fitted `BoundaryClassifier`."""
        truths, rule = judged_rows(estimator, X, y).truths, estimator.model_
        counts = np.zeros(rule.costs.shape, np.int64)
        np.add.at(counts, (truths, [rule.decisions.index(label) for label in estimator.predict(X).tolist()]), 1)
        return cls(counts * rule.costs / len(truths) if in_costs else counts, rule.decisions, in_costs).plot(ax)

    @classmethod
    def from_result(cls, result: Result, *, in_costs: bool = False, ax: Axes | None = None) -> Self:
        """Of `fit` or `check`."""
        return cls.of(result, in_costs).plot(ax)

    @classmethod
    def of(cls, result: Result, in_costs: bool = False) -> Self:
        """The same, not yet plotted."""
        require("confusion" in result, "this display needs a result of fit or check")
        if not in_costs:
            matrix = np.array(result["confusion"])
        elif result.validation is not None:
            matrix = result.validation.confusion_costs
        else:
            matrix = np.multiply(result["proportions"], result["costs"] or 1 - np.eye(len(result["classes"])))
        return cls(matrix, result.get("decisions", result["classes"]), in_costs)

    def _draw(self, ax: Axes) -> None:
        count, sizes = len(self.classes), np.abs(self.matrix)
        depth = np.sqrt(sizes / np.maximum(sizes.max() if self.in_costs else sizes.sum(axis=1, keepdims=True), 1e-300))
        colours = np.where(np.eye(len(sizes), count, dtype=bool)[..., None], to_rgb(GREEN), to_rgb(RED))
        edges = np.arange(count + 1) - 0.5
        shades = 0.97 + 0.7 * depth[..., None] * (colours - 0.97)
        ax.pcolormesh(
            edges,
            edges[: len(sizes) + 1],
            shades,
            edgecolor="white",
            linewidth=1.5 * (count <= _MOST_NAMED),
            rasterized=count > _MOST_NAMED,
        )
        for (row, column), value in np.ndenumerate(self.matrix) if count <= _MOST_WRITTEN else ():
            text = number(value, 2) if self.in_costs and value else f"{value:,.0f}"
            size = "medium" if count < 5 else "small" if count < 8 else "xx-small"
            ax.text(column, row, text, ha="center", va="center", color=INK if value else GREY, fontsize=size)
        names = [plain(label, 16) for label in self.classes] if count <= _MOST_NAMED else []
        slanted: dict[str, Any] = (
            {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if sum(map(len, names)) > 24 else {}
        )
        ax.set_xticks(range(len(names)), names, **slanted)
        name_rows(ax, names[: len(sizes)])
        ax.set(xlabel="Decided", ylabel="True", ylim=(len(sizes) - 0.5, -0.5))
        ax.tick_params(length=0, labelsize="medium" if count <= _MOST_WRITTEN else "xx-small")
        ax.spines[:].set_visible(False)


class _ByClass(Display):
    def __init__(self, summary: Mapping[str, Any]) -> None:
        require("by_class" in summary, "this display needs a result of check")
        self.summary = summary

    @classmethod
    def from_result(cls, result: Result, *, ax: Axes | None = None) -> Self:
        """Of `check`."""
        return cls(result).plot(ax)

    @property
    def _classes(self) -> list[dict[str, Any]]:
        return self.summary["by_class"][:_MOST_NAMED]

    def _mark(self, ax: Axes, key: str, ending: str, offset: float, colour: str, name: str) -> None:
        """A dot for each class that has the figure, on its interval if it has one."""
        values = np.array([row[key + ending] for row in self._classes], float)
        low, high = np.array([row[f"{key}_interval{ending}"] or [None, None] for row in self._classes], float).T
        places = np.arange(len(values)) + offset
        ax.hlines(places, low, high, color=colour, linewidth=2)
        ax.plot(values, places, "o", color=colour, label=name, clip_on=False)
        name_rows(ax, [plain(row["class"], 18) for row in self._classes])


class AreaDisplay(_ByClass):
    """Each class's mapped area or count, beside the true one with its 95% interval where the truth supports that."""

    def _draw(self, ax: Axes) -> None:
        (key, unit, _), design = size_keys(self.summary), self.summary["design"]
        ending = "_ha" * (key == "area")
        mapped = [row[f"mapped_{key}{ending}"] for row in self._classes]
        ax.barh(range(len(mapped)), mapped, 0.5, color=GREY, alpha=0.4, label="mapped" if ending else "decided")
        name = {"census": "true", "chosen": "_none"}.get(design, "estimated, 95%")
        self._mark(ax, f"estimated_{key}", ending, 0, GREEN, name)
        ax.set(xlabel="Hectares" if ending else unit.capitalize(), xlim=(0, None))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        legend_above(ax)


class AccuracyDisplay(_ByClass):
    """Each class's user's and producer's accuracy, with 95% intervals where the truth supports them."""

    def _draw(self, ax: Axes) -> None:
        is_table = self.summary["unit"] == "row"
        self._mark(ax, "users_accuracy", "", -0.14, BLUE, "precision" if is_table else "user's")
        self._mark(ax, "producers_accuracy", "", 0.14, RED, "sensitivity" if is_table else "producer's")
        ax.set(xlabel="Accuracy", xlim=(0, 1))
        ax.grid(axis="x", alpha=0.3)
        in_percent(ax.xaxis)
        legend_above(ax)
