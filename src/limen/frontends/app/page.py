"""One tab of the browser. It keeps only what is being looked at, and follows the session's state."""

from importlib.resources import files
from typing import Any

from nicegui import ui

from limen.errors import InputError
from limen.frontends.app.examples import Examples
from limen.frontends.app.figures import draw_figures
from limen.frontends.app.questions import Questions
from limen.frontends.app.row_view import RowView
from limen.frontends.app.scene_view import SceneView
from limen.frontends.app.session import Session, Written
from limen.frontends.app.tiles import Tiles
from limen.frontends.app.widgets import Watcher, attempt, button

_TICK = 0.05  # seconds between looks at the state


def show_page(session: Session, tiles: Tiles | None) -> None:
    ui.add_css(files(__package__).joinpath("page.css").read_text(encoding="utf-8"))
    ui.colors(primary="#1f6f54")
    _Page(session, tiles)


class _Page:
    def __init__(self, session: Session, tiles: Tiles | None) -> None:
        self._session = session
        with ui.element("main").classes("layout"):
            with ui.column().classes("stage"):
                self._scene = SceneView(session, tiles) if tiles else None
                self._rows = None if tiles else RowView(session)
            with ui.column().classes("side"):
                self._side()
        ui.keyboard(self._press, repeating=False, ignore=["input", "select", "textarea"])
        ui.timer(_TICK, self._refresh)

    def _side(self) -> None:
        session = self._session
        with ui.column().classes("work"):
            with ui.row().classes("w-full items-baseline no-wrap gap-2"):
                ui.label("limen").classes("brand")
                ui.label(session.inquiry.source.data.name).classes("hint ellipsis")
            with ui.tabs().props("dense no-caps align=justify").classes("w-full") as self._tabs:
                for name in ("Examples", "Questions", "Write"):
                    ui.tab(name)
            self._tabs.value = "Questions" if any(entry.answer for entry in session.state.questions) else "Examples"
            with self._panel("Examples"):
                self._examples = Examples(session)
            with self._panel("Questions"):
                self._questions = Questions(session, self._scene.close_up if self._scene else None)
            with self._panel("Write"):
                _Writing(session)
        with ui.column().classes("outcome"):
            self._figures = Watcher(lambda: session.state.maps, lambda: draw_figures(session.state))
            self._status = ui.label().classes("status hint")
            self._progress = ui.linear_progress(show_value=False, size="4px").props("instant-feedback")

    def _panel(self, name: str) -> ui.column:
        return ui.column().classes("w-full gap-3").bind_visibility_from(self._tabs, "value", value=name)

    async def _refresh(self) -> None:
        state, is_asking = self._session.state, self._tabs.value == "Questions"
        self._examples.refresh()
        self._figures.refresh()
        step, fraction = state.step or ("", None)
        saved = f"Every label is saved in {self._session.path.name}." * (len(state.questions) + state.can_undo > 0)
        self._status.text, self._progress.value = f"{step}…" if step else saved, fraction or 0
        self._progress.set_visibility(fraction is not None)
        place = self._questions.place if is_asking else None
        if self._scene:
            is_picking = self._tabs.value == "Examples"
            self._scene.is_asking, self._scene.on_click = is_asking, self._examples.click if is_picking else None
            self._scene.refresh(place, self._examples.outline * is_picking)
        if is_asking:
            await self._questions.refresh()
        if self._rows:
            coming = [int(entry.spot.ids[0]) for entry in state.questions if not entry.answer]
            await self._rows.refresh((place and place[0]) if is_asking else self._examples.row, coming)

    async def _press(self, event: Any) -> None:
        key, held = event.key.name.lower(), event.modifiers
        if not event.action.keydown or ((held.ctrl or held.meta or held.alt) and key != "z"):
            return
        if self._tabs.value == "Questions":
            await self._questions.press(key)
        elif key == "m" and self._scene:
            self._scene.toggle()
        elif self._tabs.value == "Examples":
            await self._examples.press(key)


class _Writing:
    def __init__(self, session: Session) -> None:
        self._session = session
        stem = session.path.stem + "_found" * (not session.is_scene)
        self._name = ui.input("Name", value=stem).props("dense outlined").classes("w-full")
        ui.label().bind_text_from(self._name, "value", self._listed).classes("hint")
        self._overwrite = ui.checkbox("Replace files of those names").props("dense")
        what = "map" if session.is_scene else "table"
        self._button = ui.button(f"Write the {what}, model and report", on_click=self._write).props(
            "unelevated no-caps"
        )
        self._button.classes("w-full")
        self._done = ui.column().classes("w-full gap-2")

    def _listed(self, stem: str) -> str:
        try:
            names = ", ".join(file.name for file in self._session.outputs(stem))
        except InputError as error:
            return str(error)
        return f"{names}, beside {self._session.path.name}"

    async def _write(self) -> None:
        self._button.disable()
        self._done.clear()
        given = self._name.value, self._overwrite.value
        written: Written | None = await attempt(self._session.publish, *given, refusal="Not written")
        self._button.enable()
        if written:
            with self._done:
                ui.label(f"Wrote {', '.join(map(str, written.files))}.").classes("wrote")
                stale = ui.label("The labels have changed since. Write again to take them in.").classes("doubt")
                stale.bind_visibility_from(self._session, "state", lambda state: state.maps != written.maps)
                ui.label("This command does the same without the page:").classes("hint")
                ui.label(written.command or "").classes("command")
                button("Copy the command", lambda: ui.clipboard.write(written.command or ""))
