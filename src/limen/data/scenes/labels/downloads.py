"""The table in a download: a zip archive, or GBIF's Darwin Core Archive."""

import shutil
import tempfile
import weakref
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from limen.core.records import require
from limen.data.tables.options import format_of
from limen.errors import InputError

_SHAPES = (".shp", ".gpkg", ".geojson", ".kml", ".gml", ".fgb", ".tab", ".mif")
_DESCRIPTOR = "meta.xml"  # of a Darwin Core Archive


class Unpacked:
    """One member of an archive as a file, which lasts as long as this object."""

    def __init__(self, archive: zipfile.ZipFile, member: str) -> None:
        folder = tempfile.mkdtemp(prefix="limen-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path = Path(folder, PurePosixPath(member).name)
        with archive.open(member) as source, self.path.open("wb") as target:
            shutil.copyfileobj(source, target)


def members_of(archive: zipfile.ZipFile) -> list[str]:
    """Without what macOS adds."""
    return [name for name in archive.namelist() if not PurePosixPath(name).name.startswith(".")]


def zipped_table(path: Path) -> Unpacked | None:
    """The occurrences of a Darwin Core Archive, or the one table of an archive that holds no shapes."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = members_of(archive)
            if any(name.lower().endswith(_SHAPES) or ".gdb/" in name.lower() for name in members):
                return None
            tables = [name for name in members if format_of(Path(name))]
            tables = [name for name in tables if not name.lower().endswith(".txt")] or tables  # as a README is
            for descriptor in (PurePosixPath(name) for name in members if PurePosixPath(name).name == _DESCRIPTOR):
                tables = [str(descriptor.parent / _core(archive.read(str(descriptor)), path))]
            require(len(tables) < 2, f"{path} holds {len(tables)} tables; unzip it, and name one")
            return Unpacked(archive, tables[0]) if tables else None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} cannot be read as shapes: {error}; download it again, or unzip it") from error


def unzipped_table(folder: Path) -> Path | None:
    """The occurrences of a Darwin Core Archive that has been unzipped."""
    return folder / _core((folder / _DESCRIPTOR).read_bytes(), folder) if (folder / _DESCRIPTOR).is_file() else None


def _core(descriptor: bytes, where: Path) -> str:
    try:
        core = ElementTree.fromstring(descriptor).find("{*}core")
    except ElementTree.ParseError as error:
        raise InputError(f"{where}: its {_DESCRIPTOR} is damaged ({error}); name the table itself") from error
    is_occurrences = core is not None and core.get("rowType", "").endswith("/Occurrence")
    names = [(each.text or "").strip() for each in core.iterfind("{*}files/{*}location")] if core is not None else []
    require(is_occurrences and len(names) == 1, f"{where} is no archive of occurrences in one file; name a table")
    return PurePosixPath(names[0]).name
