"""The present version of a Delta Lake table, by the rules in PROTOCOL.md of delta-io/delta."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from limen.data.tables.formats.base import Partition
from limen.errors import InputError, listing

_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|\.[-\w]{36})?\.(?:parquet|json)")
_ACTIONS = ["add", "remove", "metaData", "protocol", "sidecar"]
# These leave plain Parquet files; the last two do so as long as the table makes no use of them.
_FEATURES = {"timestampNtz", "typeWidening", "v2Checkpoint", "vacuumProtocolCheck", "columnMapping", "deletionVectors"}
_REMEDY = "export the table as plain Parquet"


def current_files(folder: Path) -> list[tuple[Path, Partition]]:
    try:
        added, unmet = _replay(folder / "_delta_log")
    except (ValueError, LookupError, TypeError, OSError, pa.ArrowException) as error:
        raise InputError(f"the Delta log of {folder} is incomplete or damaged ({error}); {_REMEDY}") from error
    if unmet:
        raise InputError(f"the Delta table {folder} uses {listing(unmet)}, which limen does not read; {_REMEDY}")
    for name in added:
        if not (folder / name).is_file() or not (folder / name).is_relative_to(folder) or ".." in Path(name).parts:
            raise InputError(f"the Delta table {folder} has rows in {name}, which is not in that folder; {_REMEDY}")
    return [
        (folder / name, {column: value or None for column, value in dict(add.get("partitionValues") or {}).items()})
        for name, add in added.items()
    ]


def _replay(log: Path) -> tuple[dict[str, Any], list[str]]:
    """The `add` action of each file that is still in the table, and the features that stand in the way."""
    added: dict[str, Any] = {}
    latest: dict[str, Any] = {}
    for step in _steps(log):
        actions = [pair for file in step for pair in _actions(file, log)]
        for name in (unquote(action["path"]) for kind, action in actions if kind == "remove"):
            added.pop(name, None)
        added |= {unquote(action["path"]): action for kind, action in actions if kind == "add"}
        latest |= dict(actions)
    protocol, settings = latest.get("protocol", {}), dict(latest.get("metaData", {}).get("configuration") or {})
    unmet = sorted(set(protocol.get("readerFeatures") or ()) - _FEATURES)
    unmet += ["a protocol after version 3"] * (protocol.get("minReaderVersion", 1) > 3)
    unmet += ["column mapping"] * (settings.get("delta.columnMapping.mode", "none") != "none")
    unmet += ["deletion vectors"] * any(add.get("deletionVector") for add in added.values())
    return added, unmet


def _steps(log: Path) -> list[list[Path]]:
    """The files of the newest whole checkpoint, and then each commit after it."""
    checkpoints, last = defaultdict(list), 0
    for file in log.glob("[0-9]" * 20 + ".*"):
        last = max(last, int(file.name[:20]))
        if match := _CHECKPOINT.fullmatch(file.name):
            checkpoints[int(match[1]), int(match[2] or 1)].append(file)
    whole = [(version, files) for (version, parts), files in checkpoints.items() if len(files) >= parts]
    version, files = max(whole, default=(-1, []))
    return [files, *([log / f"{number:020}.json"] for number in range(version + 1, last + 1))]


def _actions(file: Path, log: Path) -> Iterator[tuple[str, Any]]:
    if file.suffix == ".json":
        entries = [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]
    else:
        with pq.ParquetFile(file) as checkpoint:
            entries = checkpoint.read(_ACTIONS).to_pylist()
    for kind, action in ((kind, entry[kind]) for entry in entries for kind in _ACTIONS if entry.get(kind)):
        if kind == "sidecar":
            yield from _actions(log / "_sidecars" / Path(unquote(action["path"])).name, log)
        else:
            yield kind, action
