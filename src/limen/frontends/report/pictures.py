"""A display as an image inside the page."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.figure import Figure

from limen.frontends.displays.base import INK

_STYLE = {
    "svg.fonttype": "none",  # the browser sets the text, in whatever script it is
    "svg.hashsalt": "limen",
    "font.size": 10.5,
    "axes.edgecolor": "#9aa5b1",
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), "#9aa5b1"),
}


class Picture(NamedTuple):
    """`source` is a data URL, and `display` what was drawn."""

    source: str
    display: Any

    def across(self, x: float) -> float:
        """Where that value lies, in percent of the picture's width."""
        ax = self.display.ax_
        return round(100 * float((ax.transData - ax.figure.transFigure).transform((x, 0))[0]), 2)

    @property
    def margins(self) -> tuple[float, float]:
        """Above and below the axes, in percent of the picture's height."""
        box = self.display.ax_.get_position()
        return round(100 * (1 - box.y1), 2), round(100 * box.y0, 2)


def picture(
    draw: Callable[..., Any], *arguments: Any, size: tuple[float, float] = (4.7, 3.2), **options: Any
) -> Picture:
    """Call a display's `plot` or `from_result` on a figure that neither pyplot nor the user's own style touches."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, svg = Figure(size, layout="constrained"), io.BytesIO()
        display = draw(*arguments, ax=figure.subplots(), **options)
        figure.savefig(
            svg, format="svg", dpi=200, transparent=True, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return Picture(f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}", display)
