"""The layers of a page's map. Its units are the cells of a preview, cut down to where there is data."""

import base64
import io
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from matplotlib.image import imsave

from limen.core.records import Array, Bytes
from limen.data.scenes.maps.class_map import open_map
from limen.data.scenes.maps.colours import as_hex
from limen.data.scenes.maps.preview import thin_map
from limen.frontends.displays.maps import MapDisplay
from limen.frontends.displays.places import KINDS, Place, outline_of, places_of
from limen.jobs.result import Result

_LONGEST, _LONGEST_STILL = 2_000, 700  # cells a side: of the map, and of its picture for a page without scripts
_MOST_LOSSLESS = 500_000  # cells
_MOST_PLACES = 5_000


class Marks(NamedTuple):
    """All places of one kind, as SVG paths."""

    kind: str
    colour: str
    is_square: bool
    outlines: str
    dots: str


class PageMap(NamedTuple):
    """`image` and `still` are data URLs, and `data` is what map.js reads."""

    width: int
    height: int
    step: int
    image: str | None
    still: str
    legend: list[tuple[int, str, str]]
    marks: list[Marks]
    names: list[str]
    unmarked: int
    data: dict[str, Any]


def page_map(result: Result, ladder: Any = None) -> PageMap:
    """`ladder` is the map that a `Sweep` kept."""
    display, grid = MapDisplay.of(result, _LONGEST), getattr(result.data, "grid", None)
    top, bottom, left, right = (int(edge + 0.5) for edge in display.extent)
    is_placed = grid is not None and grid.is_placed
    is_south_up = bool(grid and is_placed and grid.transform.e > 0)
    # Affine maps of (x, y, 1), from the page's units.
    to_cells = np.array([[1, 0, left], [0, -1, bottom] if is_south_up else [0, 1, top], [0, 0, 1]])
    to_pixels = np.diag([display.step, display.step, 1]) @ to_cells

    def shown(cells: Bytes) -> Bytes:
        return cells[top:bottom, left:right][:: -1 if is_south_up else 1]

    codes, palette = shown(display.codes), np.zeros((256, 4), np.uint8)
    for code, (_, colour) in display.legend.items():
        palette[code] = *colour, 255
    places = list(places_of(result))
    places.sort(key=lambda place: place.kind not in ("left out", "wrong"))  # which must not be among the unmarked
    marks, boxes = _marks(places[:_MOST_PLACES], display.step, np.linalg.inv(to_cells))
    data = {
        "codes": _packed(codes),
        "places": boxes,
        "toPixels": to_pixels[:2].tolist(),
        "toGround": (np.reshape(grid.transform[:6], (2, 3)) @ to_pixels).tolist() if grid and is_placed else None,
    }
    if ladder is not None:
        with ladder.opened() as path:
            data["ladder"] = _packed(shown(thin_map(open_map(path), _LONGEST)[0]))
    thinning = -(-max(codes.shape) // _LONGEST_STILL)
    return PageMap(
        right - left,
        bottom - top,
        display.step,
        None if display.image is None else _data_url(shown(display.image)),
        _data_url(palette[codes[::thinning, ::thinning]]),
        [(code, name, as_hex(colour)) for code, (name, colour) in display.legend.items()],
        marks,
        list(dict.fromkeys(name for name, *_ in boxes)),
        len(places[_MOST_PLACES:]),
        data,
    )


def _marks(places: Sequence[Place], step: int, to_page: Array) -> tuple[list[Marks], list[tuple]]:
    """And for each place its name, kind, note, and its left, top, right and bottom edges."""
    dots: dict[str, list[str]] = defaultdict(list)
    outlines, boxes = defaultdict(list), []
    for kind, name, note, pixels, is_whole in (place for place in places if len(place.pixels)):
        cells = np.unique(pixels // step, axis=0) if len(pixels) > 1 else pixels // step
        centres = (cells[:, ::-1] + 0.5) @ to_page[:2, :2].T + to_page[:2, 2]
        if len(centres) > 2:
            outlines[kind].append(_path(outline_of(centres, is_whole)))
        else:
            dots[kind] += [f"M{x:g} {y:g}h0" for x, y in centres]
        boxes.append((name, kind, note, *(centres.min(axis=0) - 0.5), *(centres.max(axis=0) + 0.5)))
    marks = [
        Marks(kind, colour, marker == "s", "".join(outlines[kind]), "".join(dots[kind]))
        for kind, (colour, marker) in KINDS.items()
        if outlines[kind] or dots[kind]
    ]
    return marks, boxes


def _path(shape: Any) -> str:
    rings = shapely.get_rings(shapely.get_parts(shape))
    return "".join("M" + " ".join(f"{value:g}" for value in np.ravel(ring.coords).round(1)) + "z" for ring in rings)


def _packed(codes: Bytes) -> str:
    return base64.b64encode(zlib.compress(codes.tobytes())).decode()


def _data_url(image: Bytes) -> str:
    file, options = io.BytesIO(), {"lossless": image[..., 0].size <= _MOST_LOSSLESS, "quality": 80, "method": 2}
    imsave(file, np.ascontiguousarray(image), format="webp", origin="upper", pil_kwargs=options)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"
