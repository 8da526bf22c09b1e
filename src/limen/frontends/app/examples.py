"""The panel for adding and removing examples."""

import math
from typing import Any

import numpy as np
import shapely
from nicegui import ui

from limen.data.scenes.labels.forms import points_at
from limen.errors import InputError
from limen.frontends.app.session import Choice, Session, new_choice
from limen.frontends.app.widgets import REST, Watcher, attempt, button, swatch
from limen.jobs.asking.words import NONE, UNSURE

_MOST_LISTED = 40
_HINTS = {
    "point": "Click the class in each of its varieties. Where the map is wrong, say what is there.",
    "polygon": "Click the corners, then the first again or Enter. Escape starts over.",
    "erase": "Click an example. The file of --examples is never changed.",
}


class Examples:
    """`outline` holds the corners of a polygon that is being drawn; `row` is that of a table which is looked at."""

    def __init__(self, session: Session) -> None:
        self._session, self._fresh, self._key = session, list[Choice](), ""
        self.outline: list[tuple[float, float]] = []
        self._classes = Watcher(lambda: (self.choices, self.chosen), self._draw_classes)
        instance = "forest" if session.is_scene else "fraud"
        self._name = ui.input(placeholder=f"Name a class, such as {instance}").props("dense outlined").classes("w-full")
        self._name.on("keydown.enter", self._add_class)
        with self._name.add_slot("append"):
            button("Add", self._add_class)
        if session.is_scene:
            self._tool = ui.toggle(
                {"point": "Click", "polygon": "Draw", "erase": "Erase"}, value="point", on_change=self.outline.clear
            )
            self._tool.props("unelevated no-caps spread").classes("w-full")
            ui.label().bind_text_from(self._tool, "value", _HINTS.get).classes("hint")
        else:
            with ui.row().classes("w-full items-center no-wrap"):
                self._row = (
                    ui.number("Row, from 1", min=1, precision=0).props("dense outlined debounce=300").classes("grow")
                )
                self._row.on("keyup.enter", self._add_row)
                button("Add this row", self._add_row)
        self._list = Watcher(lambda: (session.state.marks, self._can_undo, session.state.choices), self._draw_list)

    @property
    def row(self) -> int | None:
        return int(self._row.value) - 1 if self._row.value and self._row.value >= 1 else None

    @property
    def _can_undo(self) -> bool:
        return self._session.state.can_undo or bool(self.outline)

    @property
    def choices(self) -> tuple[Choice, ...]:
        known = list(self._session.state.choices)
        known += [choice for choice in self._fresh if choice.key not in [each.key for each in known]]
        rest = Choice(NONE, "Not this" if len(known) == 1 else "None of these", REST)
        return (*self._session.in_order(known), rest) if known else ()

    @property
    def chosen(self) -> Choice | None:
        return next((choice for choice in self.choices if choice.key == self._key), next(iter(self.choices), None))

    def refresh(self) -> None:
        self._classes.refresh()
        self._list.refresh()
        ledger = self._session.inquiry.ledger
        self._name.set_visibility(not ledger.is_nameless and not ledger.is_fixed)

    def _draw_classes(self) -> None:
        if not self.choices:
            ui.label("What are you looking for?").classes("font-medium")
        with ui.row().classes("gap-2"):
            for position, choice in enumerate(self.choices, 1):
                made = button(
                    choice.name, lambda key=choice.key: self._choose(key), str(position)[: position < 10], choice.colour
                )
                made.classes("chosen" if choice == self.chosen else "")

    def _draw_list(self) -> None:
        state = self._session.state
        own, doubtful = (
            [mark for mark in state.marks if mark.number],
            [mark for mark in state.marks if mark.is_doubtful],
        )
        with ui.row().classes("w-full items-center"):
            erased = sum(mark.key == UNSURE for mark in own)
            ui.label(f"{len(own) - erased:,} added here" + f", {erased:,} erased" * bool(erased)).classes("hint grow")
            button("Undo", self.undo, "Z").set_enabled(self._can_undo)
        if doubtful:
            ui.label(
                f"{len(doubtful):,} in red {'is' if len(doubtful) == 1 else 'are'} unlike the others. "
                "Erase a slip; if it is right, add more like it."
            ).classes("doubt")
        named = {choice.key: choice for choice in self.choices} | {UNSURE: Choice(UNSURE, "erased", (255, 255, 255))}
        with ui.column().classes("listed"):
            for mark in own[::-1][:_MOST_LISTED]:
                choice = named.get(mark.key, Choice(NONE, "Not this", REST))
                with ui.row().classes("w-full items-center no-wrap gap-2"):
                    swatch(choice.colour)
                    ui.label(f"{mark.name}: {choice.name}").classes("grow ellipsis" + " doubt" * mark.is_doubtful)
                    delete = ui.button(
                        icon="close", on_click=lambda number=mark.number: attempt(self._session.remove, number)
                    )
                    delete.props("flat dense round size=sm color=grey-7 aria-label=Delete")

    def _choose(self, key: str) -> None:
        self._key = key

    def _add_class(self) -> None:
        try:
            choice = new_choice(self._name.value or "", self.choices[:-1])
        except InputError as error:
            return ui.notify(str(error).capitalize(), type="warning")
        # One whose examples have all been deleted may have been mistyped.
        self._fresh = [*(each for each in self._fresh if each.key not in self._session.inquiry.ledger.names), choice]
        self._key, self._name.value = choice.key, ""
        self._name.run_method("blur")
        return None

    async def _add(self, where: Any) -> None:
        if (choice := self.chosen) is None:
            return ui.notify("First name the class.", type="warning")
        await attempt(self._session.add, where, choice.key, choice.name)
        return None

    async def _add_row(self) -> None:
        if self.row is not None:
            await self._add(self.row)

    async def undo(self) -> None:
        if self.outline:
            self.outline.pop()
        else:
            await attempt(self._session.undo)

    async def click(self, row: float, column: float, reach: float) -> None:
        if self._tool.value == "point":
            await self._add((math.floor(row), math.floor(column)))
        elif self._tool.value == "erase":
            await self._erase(shapely.Point(column, row), reach)
        elif len(self.outline) > 2 and self._closes((row, column), reach):
            await self._close()
        else:
            self.outline.append((row, column))

    def _closes(self, place: tuple[float, float], reach: float) -> bool:
        """A tap on the first corner, or a double click."""
        first, last = (math.dist(self.outline[at], place) for at in (0, -1))
        return first <= reach or last <= reach / 2

    async def _erase(self, place: Any, reach: float) -> None:
        """The smallest within reach, which may lie on a larger one."""
        near = [mark for mark in self._session.state.marks if mark.shape and mark.shape.dwithin(place, reach)]
        mark = min(near, key=lambda mark: (mark.shape.area, mark.shape.distance(place)), default=None)
        if mark and mark.number:
            await attempt(self._session.remove, mark.number)
        elif mark:
            await attempt(self._session.erase, mark)

    async def _close(self) -> None:
        if len(self.outline) > 2:
            grid, corners = self._session.inquiry.source.data.grid, np.array(self.outline)
            self.outline.clear()
            if not shapely.box(0, 0, grid.height, grid.width).intersects(shapely.multipoints(corners).convex_hull):
                return ui.notify("That polygon lies outside the scene.", type="warning")
            polygon = shapely.Polygon(np.column_stack(points_at(grid, *(corners.T - 0.5))))
            await self._add(shapely.make_valid(polygon, method="structure"))
        return None

    async def press(self, key: str) -> None:
        if key.isdecimal() and 0 < int(key) <= len(self.choices):
            self._choose(self.choices[int(key) - 1].key)
        elif key == "z":
            await self.undo()
        elif key == "enter":
            await self._close()
        elif key == "escape":
            self.outline.clear()
