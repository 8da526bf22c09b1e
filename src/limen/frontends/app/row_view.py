"""One row of a table, with each column set against the examples and against all rows."""

from collections.abc import Sequence

import numpy as np
from nicegui import ui

from limen.core.features import Feature
from limen.core.phrases import number, percent
from limen.core.records import Array
from limen.core.text import BOOLEANS
from limen.data.tables.cells import is_simple
from limen.frontends.app.session import Session
from limen.frontends.app.widgets import Watcher, attempt

_MOST_COLUMNS, _MOST_CLASSES = 300, 4


class RowView:
    def __init__(self, session: Session) -> None:
        self._session, self._table = session, session.inquiry.source.data
        part = self._table.parts[0]
        self._names = [name for name in self._table.names if is_simple(part.schema[part.position(name)].type)]
        self._texts: dict[int, Array] = {}
        self._asked: set[int] = set()
        self._row: int | None = None
        self._watcher = Watcher(lambda: (self._row, self._row in self._texts, session.state.maps), self._draw, "rows")

    async def refresh(self, row: int | None, coming: Sequence[int]) -> None:
        """The rows that are `coming` are fetched in the same pass through the table."""
        self._row = row
        self._watcher.refresh()
        if row is not None and row not in self._asked:
            rows = sorted({row, *coming} - self._asked)
            self._asked.update(rows)
            await attempt(
                lambda: self._texts.update(zip(rows, self._table.texts_at(self._names, np.array(rows)).T, strict=True))
            )

    def _draw(self) -> None:
        if self._row is None or self._row not in self._texts:
            hint = "Give the number of a row to see it here. With one example, the questions can start."
            ui.label(hint if self._row is None else "Reading…").classes("hint")
            return
        if not any(self._texts[self._row]):
            ui.label(f"There is no row {self._row + 1:,}.").classes("hint")
            return
        ui.label(f"Row {self._row + 1:,}").classes("text-lg font-medium")
        groups, features = self._groups(), self._session.inquiry.population.pool.features
        positions = {self._table.column(feature.name): at for at, feature in enumerate(features)}
        with ui.element("table").classes("compared"):
            _line("th", ["Column", "This row", *groups])
            for name, text in list(zip(self._names, self._texts[self._row], strict=True))[:_MOST_COLUMNS]:
                at = positions.get(name)
                usual = ["" if at is None else _usual(rows[:, at], features[at], text) for rows in groups.values()]
                _line("td", [name, text[:2_000], *usual])
        more = f" Only the first {_MOST_COLUMNS} columns are shown." * (len(self._names) > _MOST_COLUMNS)
        ui.label(f"Numbers are the median, with the middle half in brackets.{more}").classes("hint")

    def _groups(self) -> dict[str, Array]:
        examples, pool = self._session.state.examples, self._session.inquiry.population.pool.rows
        groups = {
            "Examples" + f" of {name}" * (len(examples) > 1): rows for name, rows in examples.items() if len(rows)
        }
        return dict(list(groups.items())[:_MOST_CLASSES]) | {"All rows": pool[:: 1 + len(pool) // 4_000]}


def _line(tag: str, cells: Sequence[str]) -> None:
    with ui.element("tr"):
        for cell in cells:
            with ui.element(tag):
                ui.label(cell)


def _usual(values: Array, feature: Feature, own: str) -> str:
    """Of a category, how many have this row's value."""
    if feature.kind == "category":
        level = next((at for at, each in enumerate(feature.levels) if str(each).casefold() == own.casefold()), None)
        return f"{percent(float(np.mean(np.isnan(values) if level is None and not own else values == level)))} the same"
    if not np.isfinite(values).any():
        return "empty"
    if own.casefold() in BOOLEANS:
        return f"{percent(float(np.mean(values == BOOLEANS[own.casefold()])))} the same"
    quartiles = np.nanquantile(values, [0.5, 0.25, 0.75], method="nearest")
    spelt = [
        np.datetime64(int(each), "D") if feature.kind == "date" else f"{each:,.0f}" if each % 1 == 0 else number(each)
        for each in quartiles
    ]
    return str(spelt[0]) if len(values) == 1 else "{} ({} to {})".format(*spelt)
