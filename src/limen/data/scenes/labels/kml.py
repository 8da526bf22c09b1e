"""KML and KMZ, whose folders GDAL shows as layers."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from limen.data.scenes.labels.downloads import members_of
from limen.errors import InputError

KML_SUFFIXES = (".kml", ".kmz")
FOLDER, POSITION = "folder", "limen_layer"


def union_of(path: Path, layers: list[str]) -> bytes:
    """A virtual file of these layers as one, with the `POSITION` of each. Read singly, each would parse the file."""
    root = ElementTree.Element("OGRVRTDataSource")
    union = ElementTree.SubElement(root, "OGRVRTUnionLayer", name="all")
    for position, name in enumerate(layers):
        layer = ElementTree.SubElement(union, "OGRVRTLayer", name=str(position))
        ElementTree.SubElement(layer, "SrcDataSource", shared="1").text = str(path.absolute())
        ElementTree.SubElement(layer, "SrcLayer").text = name
    ElementTree.SubElement(union, "SourceLayerFieldName").text = POSITION
    return ElementTree.tostring(root, encoding="unicode").encode()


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
