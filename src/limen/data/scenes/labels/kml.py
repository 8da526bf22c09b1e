"""KML and KMZ, whose folders GDAL shows as layers."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from limen.data.scenes.labels.downloads import members_of
from limen.errors import InputError

KML_SUFFIXES = (".kml", ".kmz")
FOLDER = "folder"


def folders_of(path: Path, layers: list[str]) -> list[str | None]:
    """The name of each layer's folder, or None for the placemarks that lie in none. GDAL numbers repeated names."""
    try:
        if path.suffix.lower() == ".kmz":
            with zipfile.ZipFile(path) as archive:
                texts = [archive.read(name) for name in members_of(archive) if name.lower().endswith(".kml")]
        else:
            texts = [path.read_bytes()]
        roots = list(map(ElementTree.fromstring, texts))
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path} cannot be read as shapes: {error}") from error
    # Files that were gathered into one are documents within a folder or another document.
    inner = (each for root in roots for way in (".//{*}Folder", "./*//{*}Document") for each in root.iterfind(way))
    known = {(each.findtext("{*}name") or "").strip() for each in inner}
    names = (name if name in known else re.sub(r" \(#\d+\)$", "", name) for name in map(str.strip, layers))
    return [name if name in known else None for name in names]
