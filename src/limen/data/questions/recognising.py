"""Whether a file is one of questions, and which of its sheets or layers holds them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from limen.core.records import require
from limen.core.text import fold
from limen.data.options import ANSWER, QUESTION_KEY
from limen.data.questions.ticket import PICKED, PREFIX
from limen.errors import listing

_END = 4 << 20  # bytes; a file of any other format than a GeoPackage or a workbook names its fields near an end
_HEAD_ROWS = 30
_KEYS = re.compile(rf"{PREFIX}[a-z2-7]{{60}}|(?<![a-z] ){PICKED} ".encode())


def holds_questions(path: Path) -> bool:
    """Without reading it as a table, since one that no longer reads may hold someone's answers all the same."""
    path = path.with_suffix(".dbf") if path.suffix.lower() == ".shp" else path
    if not path.is_file():
        return False
    if parts := parts_of(path):
        cells = "\n".join(cell for name in _having(parts, QUESTION_KEY) for cell in parts[name])
        return bool(cells) and (path.suffix.lower() == ".gpkg" or bool(_KEYS.search(cells.lower().encode())))
    with path.open("rb") as file:
        ends = file.read(_END)
        file.seek(max(path.stat().st_size - _END, len(ends)))
        text = (ends + file.read()).replace(b"\0", b"").lower()  # UTF-16 has zeros between the letters
    field = QUESTION_KEY[:10] if path.suffix == ".dbf" else QUESTION_KEY  # a shapefile keeps ten letters
    return field.encode() in text and bool(_KEYS.search(text))


def refuse_questions(outputs: Iterable[Any]) -> None:
    for path in filter(None, outputs):
        require(
            not holds_questions(Path(path)),
            f"{path} holds limen's questions, and any answers to them would be lost; choose another name",
        )


def parts_of(path: Any) -> dict[str, list[str]]:
    """The layers of a GeoPackage or the visible sheets of a workbook, with their headings; none if damaged."""
    suffix = Path(path).suffix.lower() if isinstance(path, str | Path) and Path(path).is_file() else ""
    if suffix == ".gpkg":
        import pyogrio
        from pyogrio.errors import DataLayerError, DataSourceError

        with suppress(DataSourceError, DataLayerError):
            return {name: ["fid", *pyogrio.read_info(path, name)["fields"]] for name, _ in pyogrio.list_layers(path)}
    if suffix == ".xlsx":
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

        with suppress(CalamineError), CalamineWorkbook.from_path(path) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            heads = (
                book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=_HEAD_ROWS) for name in names
            )
            return {name: [str(cell) for row in head for cell in row] for name, head in zip(names, heads, strict=True)}
    return {}


def part_with_answers(path: Any) -> str | None:
    """None if there is no choice."""
    if len(parts := parts_of(path)) < 2:
        return None
    holding = _having(parts, QUESTION_KEY) or _having(parts, ANSWER)
    require(
        len(holding) == 1,
        f"{path} should have its answers in just one of {listing(parts)}; save each that has some as a file of its own",
    )
    return holding[0]


def _having(parts: dict[str, list[str]], field: str) -> list[str]:
    """It has a number if the table had a column of that name already."""
    return [name for name, own in parts.items() if any(re.fullmatch(rf"{field}(_\d+)?", fold(each)) for each in own)]
