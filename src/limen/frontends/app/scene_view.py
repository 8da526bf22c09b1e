"""The scene with its map and examples, and the controls of what is shown."""

import html
import math
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlencode

import numpy as np
import shapely
from nicegui import ui

from limen.data.scenes.maps.colours import as_hex
from limen.data.scenes.projections import LONGITUDE_LATITUDE, transformer
from limen.data.scenes.read.dates import as_date
from limen.frontends.app.marks import Mark
from limen.frontends.app.session import Session
from limen.frontends.app.tiles import NATIVE, Tiles
from limen.frontends.app.widgets import REST

_CLOSEST, _LONGEST_BAR = NATIVE + 5, 120  # the zoom; screen pixels
_DOUBT, _ASKED, _WHITE = "#ff2d2d", "#ffe600", as_hex(REST)
_ALL_DATES = "all"


def _select(label: str, options: dict[Any, str], value: Any) -> ui.select:
    """Once it has closed it lets go of the keyboard, whose keys answer questions."""
    select = ui.select(options, value=value, label=label).props("dense options-dense")
    return select.on("popup-hide", lambda: select.run_method("blur"))


class SceneView:
    """`on_click` gets a place in pixels, and how many of those lie under a fingertip."""

    def __init__(self, session: Session, tiles: Tiles) -> None:
        self._session, self._tiles, self._grid = session, tiles, tiles.scene.grid
        self.on_click: Callable[[float, float, float], Awaitable[None]] | None = None
        self.is_asking, self._bands = False, tiles.imagery(None).usual
        self._date: float | None = None
        self._drawn: dict[Any, list[Any]] = {}
        self._addresses: dict[str, str] = {}
        with ui.row().classes("toolbar"):
            self._controls()
        with ui.element().classes("frame"):
            options = {"attributionControl": False, "doubleClickZoom": False, "zoomSnap": 0.25, "keyboard": False}
            options |= {"minZoom": tiles.least_zoom, "maxZoom": _CLOSEST, "fadeAnimation": False}
            self._map = ui.leaflet(
                tiles.on_plane(self._grid.height / 2, self._grid.width / 2), tiles.least_zoom, options=options
            )
            self._map.clear_layers()  # of its street map, before the browser hears of that
            with ui.row().classes("readout"):
                self._bar, self._place = ui.label().classes("scale"), ui.label()
        self._corners = [tiles.on_plane(0, 0), tiles.on_plane(*self._grid[:2])]
        self._layers: dict[str, Any] = {}
        self._opacity_shown = 0.0
        for name, address in self._wanted().items():
            self._show_tiles(name, address)
        self._map.on("init", self._fit)
        self._map.on("map-click", self._clicked, ["latlng", "zoom"])
        self._map.on("map-mousemove", self._moved, ["latlng"], throttle=0.08)
        self._map.on("map-zoomend", lambda event: self._scale(event.args["zoom"]), ["zoom"])

    def _show_tiles(self, name: str, address: str) -> None:
        """As a new layer: after `setUrl`, Leaflet asks for tiles of a zoom that it has not rounded."""
        if name in self._layers:
            self._map.remove_layer(self._layers[name])
        options = {"bounds": self._corners, "maxNativeZoom": NATIVE, "maxZoom": _CLOSEST, "noWrap": True}
        options |= {"zIndex": 1, "opacity": self._opacity_shown} if name == "overlay" else {"zIndex": 0}
        self._layers[name] = self._map.tile_layer(url_template=address, options=options | {"className": name})
        self._addresses[name] = address

    def _controls(self) -> None:
        dates: dict[Any, str] = {date: str(as_date(date)) for date in self._tiles.scene.dates if date is not None}
        if len(dates) > 1:
            options: dict[Any, str] = {_ALL_DATES: "All dates", **dates}
            _select("Date", options, _ALL_DATES).on_value_change(self._choose_date)
        names = dict(enumerate(self._tiles.imagery(None).names))
        self._selects = [
            _select(label, names, band).classes("band")
            for label, band in zip(("Red", "Green", "Blue"), self._bands, strict=True)
        ]
        whole = ui.button(icon="fit_screen", on_click=self._fit)
        whole.props("flat dense color=grey-8 aria-label='Whole scene'").tooltip("Whole scene")
        ui.space()
        with ui.row().classes("items-center no-wrap gap-3") as self._of_overlay:
            self._shown = ui.toggle({"off": "Scene", "map": "Map", "unsure": "Unsure"}, value="map")
            self._shown.props("dense unelevated no-caps padding='4px 10px'")
            self._shown.tooltip("Unsure is the deeper pink, the nearer the odds are to even")
            self._opacity = ui.slider(min=0.1, max=1, step=0.05, value=0.55).props("aria-label=Opacity").classes("w-24")
            self._opacity.tooltip("Opacity")

    def _choose_date(self, event: Any) -> None:
        self._date = None if event.value == _ALL_DATES else event.value
        imagery = self._tiles.imagery(self._date)
        for select, band in zip(self._selects, imagery.usual, strict=True):
            select.set_options(dict(enumerate(imagery.names)), value=band)

    def toggle(self) -> None:
        self._shown.value = "map" if self._shown.value == "off" else "off"

    @property
    def _query(self) -> str:
        dated = {} if self._date is None else {"date": self._date}
        return urlencode({"band": [select.value for select in self._selects], **dated}, doseq=True)

    def _wanted(self) -> dict[str, str]:
        version = urlencode({"v": self._session.state.maps, "unsure": self._shown.value == "unsure"})
        return {"image": f"image/{{z}}/{{x}}/{{y}}?{self._query}", "overlay": f"map/{{z}}/{{x}}/{{y}}?{version}"}

    def close_up(self, row: int, column: int, reach: int) -> str:
        return f"close/{row}/{column}?reach={reach}&{self._query}"

    def _fit(self) -> None:
        self._map.run_map_method("fitBounds", self._corners, {"animate": False})

    def refresh(self, question: tuple[int, int] | None, outline: list[tuple[float, float]]) -> None:
        """While a question is asked the map is hidden, since it would give away the model's guess."""
        if not self._map.is_initialized:
            return
        is_shown = self._shown.value != "off" and not self.is_asking
        self._of_overlay.set_visibility(not self.is_asking)
        for name, address in self._wanted().items():
            if self._addresses[name] != address and (is_shown or name == "image"):
                self._show_tiles(name, address)
        if self._opacity_shown != (opacity := self._opacity.value * is_shown):
            self._layers["overlay"].run_method("setOpacity", opacity)
            self._opacity_shown = opacity
        colours = {choice.key: choice.colour for choice in self._session.state.choices}
        wanted: dict[Any, Callable[[], list[Any]]] = {
            (mark, colours.get(mark.key)): lambda mark=mark: self._mark(mark, as_hex(colours.get(mark.key, REST)))  # type: ignore[misc]
            for mark in self._session.state.marks
            if mark.shape
        }
        if outline:
            wanted[tuple(outline)] = lambda: self._outline(outline)
        if question:
            wanted["question", question] = lambda: self._point_out(*question)
        for key in self._drawn.keys() - wanted.keys():
            for layer in self._drawn.pop(key):
                self._map.remove_layer(layer)
        self._drawn |= {key: draw() for key, draw in wanted.items() if key not in self._drawn}

    def _layer(self, kind: str, places: Any, **style: Any) -> Any:
        return self._map.generic_layer(name=kind, args=[places, style])

    def _mark(self, mark: Mark, colour: str) -> list[Any]:
        """Two lines in contrast show on any ground. A given polygon is not filled, as it may be far-flung."""
        edge = {"color": _DOUBT if mark.is_doubtful else _WHITE, "weight": 2, "fillColor": colour}
        edge["className"] = "doubtful" if mark.is_doubtful else "example"
        parts = shapely.get_parts(mark.shape)
        rings = [
            [self._tiles.on_plane(y, x) for x, y in shapely.get_coordinates(ring)]
            for ring in (*shapely.get_rings(parts), *parts[shapely.get_dimensions(parts) < 2])
        ]
        kind, where, fill = ("circleMarker", rings[0][0], 1) if len(rings[0]) == 1 else ("polygon", rings, 0.3)
        if kind == "polygon" and mark.number is None:
            edge, fill = edge if mark.is_doubtful else edge | {"color": colour}, 0
        below = {"color": "#111" if edge["color"] == _WHITE else _WHITE, "weight": 4.5 if fill else 4, "fill": False}
        layers = [
            self._layer(kind, where, radius=6, interactive=False, **below),
            self._layer(kind, where, radius=6, fillOpacity=fill, **edge),
        ]
        remark = ": unlike the others of its class" * mark.is_doubtful
        layers[-1].run_method("bindTooltip", html.escape(mark.name + remark))  # Leaflet takes it as HTML
        return layers

    def _outline(self, corners: list[tuple[float, float]]) -> list[Any]:
        places = [self._tiles.on_plane(*corner) for corner in corners]
        return [
            self._layer("polyline", places, color=_ASKED, weight=2),
            self._layer("circleMarker", places[0], color=_ASKED, radius=6),
        ]

    def _point_out(self, row: int, column: int) -> list[Any]:
        middle, corners = (
            self._tiles.on_plane(row + 0.5, column + 0.5),
            [self._tiles.on_plane(row + step, column + step) for step in (0, 1)],
        )
        self._name_place(row + 0.5, column + 0.5)
        self._map.run_map_method("setView", middle, max(self._map.zoom, NATIVE + 2), {"animate": False})
        rings = [
            self._layer("circleMarker", middle, radius=22, color=shade, weight=weight, fill=False)
            for shade, weight in (("#111", 4), (_ASKED, 2))
        ]
        return [*rings, self._layer("rectangle", corners, color=_ASKED, weight=1, fill=False)]

    async def _clicked(self, event: Any) -> None:
        if self.on_click:
            row, column = self._tiles.in_pixels(event.args["latlng"]["lat"], event.args["latlng"]["lng"])
            await self.on_click(row, column, 10 * 2.0 ** (NATIVE - event.args["zoom"]))

    def _moved(self, event: Any) -> None:
        self._name_place(*self._tiles.in_pixels(event.args["latlng"]["lat"], event.args["latlng"]["lng"]))

    def _name_place(self, row: float, column: float) -> None:
        text = f"row {math.floor(row):,}, column {math.floor(column):,}"
        x, y = self._grid.coordinates(np.array(row), np.array(column))
        if self._grid.crs and self._session.inquiry.population.hectares:
            east, north = transformer(self._grid.crs, LONGITUDE_LATITUDE).transform(x, y)
            text = (
                f"{abs(north):.5f}° {'S' if north < 0 else 'N'}, {abs(east):.5f}° {'W' if east < 0 else 'E'} · {text}"
            )
        elif self._grid.is_placed:
            text = f"x {x:.8g}, y {y:.8g} · {text}"
        self._place.text = text

    def _scale(self, zoom: float) -> None:
        """For a pixel of the mean size."""
        population = self._session.inquiry.population
        side = math.sqrt(1e4 * population.hectares / population.count) if population.hectares else 1
        longest = _LONGEST_BAR * 2.0 ** (NATIVE - zoom) * side
        length = max(
            each for factor in (1, 2, 5) if (each := factor * 10.0 ** math.floor(math.log10(longest))) <= longest
        )
        text = f"{length / 1000:g} km" if length >= 1000 else f"{length:g} m"
        self._bar.text = text if population.hectares else f"{length:g} pixels"
        self._bar.style(f"width: {_LONGEST_BAR * length / longest:.0f}px")
