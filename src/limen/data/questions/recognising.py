"""Whether a file is one of questions, and which of its sheets or layers holds them."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from limen.core.records import require
from limen.core.text import fold
from limen.data.options import ANSWER, QUESTION_KEY
from limen.errors import listing

_HEAD = 4 << 20  # bytes, within which any format names its fields
_HEAD_ROWS = 30
_KEYS = re.compile(rb"k1[a-z2-7]{60}|example: ")


def holds_questions(path: Path) -> bool:
    """By its bytes alone, since a file that no longer reads as a table may hold someone's answers all the same."""
    if path.suffix.lower() not in (".csv", ".tsv", ".xlsx", ".gpkg", ".geojson") or not path.is_file():
        return False
    with path.open("rb") as file:
        heads = [file.read(_HEAD)]
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as book:
        heads = [book.open(member).read(_HEAD) for member in book.infolist()]
    text = b"".join(heads).replace(b"\0", b"")  # as UTF-16 has between letters
    return QUESTION_KEY.encode() in text and bool(_KEYS.search(text))


def parts_of(path: Any) -> dict[str, list[str]]:
    """The layers of a GeoPackage or the visible sheets of a workbook, with their headings; none if damaged."""
    suffix = Path(path).suffix.lower() if isinstance(path, str | Path) and Path(path).is_file() else ""
    if suffix == ".gpkg":
        import pyogrio
        from pyogrio.errors import DataLayerError, DataSourceError

        with suppress(DataSourceError, DataLayerError):
            return {name: list(pyogrio.read_info(path, name)["fields"]) for name, _ in pyogrio.list_layers(path)}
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
    keyed, answered = (
        [name for name, headings in parts.items() if any(fold(each).startswith(field) for each in headings)]
        for field in (QUESTION_KEY, ANSWER)
    )
    require(
        len(keyed or answered) == 1,
        f"{path} should have its answers in just one of {listing(parts)}; save each that has some as a file of its own",
    )
    return (keyed or answered)[0]
