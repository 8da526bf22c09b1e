"""What all displays share."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Self

from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from limen.core.features import Features
from limen.core.records import Array, require
from limen.data.scenes.maps.colours import as_hex, colours_of, read_colours
from limen.jobs.result import Result

# Okabe and Ito's colours, which colour-blind readers can tell apart.
GREEN, BLUE, RED, ORANGE, GREY, INK = "#009e73", "#0072b2", "#d55e00", "#e69f00", "#8a9199", "#1f2933"
PALETTE = (GREEN, ORANGE, BLUE, RED, "#cc79a7", "#56b4e9", "#882255", GREY)
_LETTERS_PER_INCH = 14.3  # in a legend, whose keys count as five each


class Display:
    """Holds what is to be drawn. `from_estimator` and `from_result` compute that and call `plot`.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    colours: Mapping[str, str] = MappingProxyType({})  # of the classes' lines, by name, where a map has some

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on these axes, or on a new figure."""
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
        ax.locator_params(axis="x", nbins=5)
        self._draw(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def coloured_as(self, result: Result) -> Self:
        """As the classes are in its map, if it is of a scene."""
        if result["unit"] == "pixel" and result.saved:
            legend = result.saved.model.legend(result.saved.target)
            colours = colours_of(legend, read_colours(result.arguments.get("colours")))
            self.colours = {name: as_hex(colours[code]) for code, name in legend.items()}
        return self

    def _draw(self, ax: Axes) -> None:
        raise NotImplementedError


def plain(text: object, longest: int = 24) -> str:
    """A user's text, shortened in the middle, in a form that Matplotlib draws as it stands.

    It would take dollars for mathematics, and leave a name that starts with an underscore out of a legend.
    """
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    if len(shown) > longest:
        shown = f"{shown[: longest - 9]}\N{HORIZONTAL ELLIPSIS}{shown[-8:]}"
    return " " * shown.startswith("_") + shown.replace("$", r"\$")


def legend_above(ax: Axes, handles: Sequence[Any] | None = None) -> None:
    """Where it can hide nothing."""
    lift = ax.transAxes + ScaledTranslation(0, 0.04, ax.figure.dpi_scale_trans)
    handles = handles or ax.get_legend_handles_labels()[0]
    letters = [len(str(handle.get_label())) + 5 for handle in handles]
    room = int(_LETTERS_PER_INCH * ax.bbox.width / ax.figure.dpi)
    ax.legend(
        handles=handles,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        bbox_transform=lift,
        ncols=len(handles) if sum(letters) <= room else max(room // max(letters), 1),
        frameon=False,
        borderaxespad=0,
        borderpad=0,
        handlelength=1.2,
        handletextpad=0.5,
        columnspacing=1.2,
    )


def in_percent(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_formatter(lambda fraction, _: f"{100 * fraction:.4g}%")


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Label the positions 0, 1, 2... from the top down, with names that are `plain` already."""
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def model_of(source: Any, kind: type) -> Any:
    """The Finder or Rule inside a fitted estimator or a job's result."""
    model = source.saved and source.saved.model if isinstance(source, Result) else getattr(source, "model_", None)
    names = (
        "SignificanceClassifier, or a result of find for one class"
        if kind.__name__ == "Finder"
        else "BoundaryClassifier, or a result of fit"
    )
    require(isinstance(model, kind), f"this display needs a fitted {names}")
    return model


def rows_of(estimator: Any, X: Any, features: Features) -> Array:
    """The matrix that the estimator's model reads."""
    from limen.estimators.inputs import read_rows

    transformer = getattr(estimator, "transformer_", None)
    if transformer is None:
        return read_rows(estimator, X, features)
    rows = transformer.transform(X)
    return rows.toarray() if hasattr(rows, "toarray") else getattr(rows, "values", rows)
