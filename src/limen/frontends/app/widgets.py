"""What the parts of the page share. Text from the data reaches the page only as the text of an element."""

from collections.abc import Callable
from typing import Any

from nicegui import run, ui

from limen.data.scenes.maps.colours import Colour, as_hex
from limen.errors import InputError, with_flags

REST: Colour = (255, 255, 255)  # for what is of no class


async def attempt(action: Callable[..., Any], *arguments: Any, refusal: str = "Not taken") -> Any:
    """Run it beside the page. Return its result or True; or say why it failed, and return None."""
    try:
        return await run.io_bound(action, *arguments) or True
    except (InputError, OSError) as error:
        ui.notify(f"{refusal}: {with_flags(str(error))}", type="negative", multi_line=True, timeout=9000)
        return None


def button(text: str, on_click: Callable[..., Any], key: str = "", colour: Colour | None = None) -> ui.button:
    with ui.button(on_click=on_click, color=None).props("unelevated no-caps").classes("plain") as made:
        if colour:
            swatch(colour)
        ui.label(text).classes("ellipsis")
        if key:
            ui.label(key).classes("key")
    return made


def swatch(colour: Colour) -> None:
    ui.element().classes("swatch").style(f"background: {as_hex(colour)}")


class Watcher:
    """Draws into its container again whenever what it shows has changed."""

    def __init__(self, shown: Callable[[], Any], draw: Callable[[], None], classes: str = "") -> None:
        self._shown, self._draw, self._last = shown, draw, object()
        self.container = ui.column().classes(f"w-full gap-2 {classes}")

    def refresh(self) -> None:
        if (shown := self._shown()) != self._last:
            self._last = shown
            with self.container.clear():
                self._draw()
