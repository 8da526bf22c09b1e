"""The model file: versioned JSON that holds records and nothing that runs. docs/model-format.md describes it."""

import codecs
from pathlib import Path

import msgspec
from msgspec.structs import replace

from limen.data.record_json import decode_record, encode_record
from limen.data.scenes.bands import BandSet
from limen.data.staging import PathLike
from limen.errors import InputError
from limen.maths.find.finder import Finder
from limen.maths.records import Label, Record, require
from limen.maths.rule.rule import Rule
from limen.version import __version__

VERSION = 2
MAX_BYTES = 128 * 2**20


class SavedModel(Record, frozen=True, kw_only=True):
    """A model, and what it takes to read new data as the data that it learned from was read."""

    format: str = "limen"
    version: int = VERSION
    written_by: str = f"limen {__version__}"
    target: Label | None = None
    missing: tuple[str, ...] = ()
    bands: BandSet | None = None
    model: Finder | Rule

    def __post_init__(self) -> None:
        require(
            self.bands is None or len(self.bands.names) == len(self.model.features),
            "the model and its description of the bands differ in their number",
        )


class _Heading(msgspec.Struct):
    """What every version of the format has."""

    format: str = ""
    version: int = 0


def write_model(saved: SavedModel, path: Path) -> None:
    """Write the file, having proved that it can be read back."""
    try:
        text = encode_record(saved)
        require(len(text) < MAX_BYTES, f"it would pass the limit of {MAX_BYTES >> 20} MB; use fewer columns")
        decode_record(text, SavedModel)
    except InputError as error:
        raise InputError(f"the model cannot be saved as {path}: {error}") from error
    path.write_bytes(text + b"\n")


def read_model(path: PathLike) -> SavedModel:
    """Read and validate the file."""
    text = _read_text(Path(path))
    remedy = "restore it from a copy, or learn it again"
    try:
        heading = decode_record(text, _Heading)
    except InputError as error:
        raise InputError(f"{path} is damaged or no limen model ({error}); {remedy}") from error
    require(heading.format == "limen" and heading.version > 0, f"{path} is JSON but no limen model")
    require(
        heading.version <= VERSION,
        f"{path} has format version {heading.version}, and limen {__version__} reads up to {VERSION}; upgrade limen",
    )
    try:
        return _migrated(decode_record(text, SavedModel))
    except InputError as error:
        raise InputError(f"{path} is damaged ({str(error)[:300]}); {remedy}") from error


def _migrated(saved: SavedModel) -> SavedModel:
    """Version 1 had no profile, and stored a `max_terms` for fixed bases too, on which it had no effect."""
    model = saved.model
    if saved.version == 1 and isinstance(model, Rule) and model.settings.basis != "auto":
        model = replace(model, settings=replace(model.settings, max_terms=None))
    return replace(saved, version=VERSION, model=model)


def _read_text(path: Path) -> bytes:
    require(path.is_file(), f"there is no model file {path}; find and fit write one with --model")
    with path.open("rb") as file:
        start = file.read(1024).removeprefix(codecs.BOM_UTF8)
        require(
            start.lstrip().startswith(b"{"),
            f"{path} is no limen model; name the file written by --model, before the data",
        )
        require(path.stat().st_size <= MAX_BYTES, f"{path} is over the limit of {MAX_BYTES >> 20} MB for a model")
        return start + file.read()
