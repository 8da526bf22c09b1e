"""Which files of a folder make its table. A file that may hold rows is read or refused, and never passed over."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from limen.data.tables.formats.base import Partition
from limen.data.tables.options import format_in, format_of, suffix_of
from limen.errors import InputError

_ABOUT_THE_DATA = re.compile(
    r"(readme|licen[cs]e|copying|changelog|citation|notes?|.*(manifest|metadata|schema)|datapackage|dataset_infos?)\b.*"
    r"|.*\.(md|rst|pdf|docx?|html?|xml|ya?ml|toml|ini|log|crc|md5|sha\d+|csvt|prj|png|jpe?g|svg|py|r|ipynb|sql|sh)"
    r"|thumbs\.db",
    re.IGNORECASE,
)
_COPIES = (".bak", ".old", ".orig", ".tmp", ".part", "._copying_")


def files_in(path: Path) -> list[tuple[Path, Partition]]:
    """In natural order, so that part.2 comes before part.10."""
    if not path.is_dir():
        if not path.is_file():
            raise InputError(f"{path} is not a regular file" if path.exists() else f"{path} does not exist")
        return [(path, {})]
    root = path
    while "=" in root.name:  # one partition of a table whose log lies further up
        root = root.parent
    _refuse_versioned(root.parent if root.name == "data" else root)
    found = _walk(root if (root / "_delta_log").is_dir() else path, {})
    files = [(file, partition) for file, partition in found if file.is_relative_to(path)]
    if not files:
        raise InputError(f"the folder {path} holds no table")
    return sorted(
        files, key=lambda pair: [re.sub(r"\d+", lambda run: run[0].zfill(20), name) for name in pair[0].parts]
    )


def _walk(folder: Path, partition: Partition) -> Iterator[tuple[Path, Partition]]:
    if (folder / "_delta_log").is_dir():
        from limen.data.tables.formats.delta import current_files

        yield from ((file, {**partition, **values}) for file, values in current_files(folder))
        return
    _refuse_versioned(folder)
    stems: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        name, equals, value = map(unquote, path.name.partition("="))
        if name.startswith((".", "_", "~$")) and not (equals and path.is_dir()):  # by Spark, Excel or macOS
            continue
        if path.is_dir():
            column = {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value} if equals else {}
            yield from _walk(path, {**partition, **column})
        elif _holds_rows(path):
            stem = path.name[: path.name.lower().rindex(suffix_of(path))] if format_of(path) else path.name
            if format_in(twin := stems.setdefault(stem, path)) != format_in(path):
                raise InputError(f"{path} may be a copy of {twin.name}; move one out, or name the files to read")
            yield path, partition


def _holds_rows(file: Path) -> bool:
    if format_of(file):
        return suffix_of(file) != ".txt" or not _ABOUT_THE_DATA.fullmatch(file.name)
    if format_in(file) and suffix_of(file) not in _COPIES:
        return True
    if _ABOUT_THE_DATA.fullmatch(file.name) or (file.is_file() and not file.stat().st_size):
        return False
    raise InputError(
        f"{file} may hold rows of the table, but limen does not read such a file; "
        "save it as .csv or .parquet, move it out of the folder, or name the files to read"
    )


def _refuse_versioned(folder: Path) -> None:
    """Such tables keep the files of earlier versions beside the present ones."""
    for kind, sign in (("Iceberg", "metadata/*.metadata.json*"), ("Hudi", ".hoodie")):
        if any(folder.glob(sign)) and not (folder / "_delta_log").is_dir():
            raise InputError(
                f"{folder} is an Apache {kind} table, whose files also hold deleted rows; export it as plain Parquet"
            )
