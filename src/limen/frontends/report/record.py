"""What someone needs to repeat a run: its command, settings, inputs and versions."""

import hashlib
import inspect
import os
import shlex
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import limen
from limen.data.memory import is_in_memory
from limen.jobs.job import INPUTS
from limen.jobs.result import Result
from limen.jobs.versions import versions

_POSITIONAL = ("data", "result")
_OF_THE_THRESHOLD = ("criterion", "miss_cost", "acceptance", "false_discovery_rate", "top", "min_area", "min_pixels")
_REPEATED = (
    "answers",
    "class_",
    "not_",
    "missing",
    "features",
    "ignore",
    "categories",
    "mask",
    "area",
)  # values may hold commas
_MOST_FILES, _MOST_HASHED = 40, 200_000_000


class Input(NamedTuple):
    name: str
    size: int
    modified: str
    sha256: str | None


class RunRecord(NamedTuple):
    """There is no `command` if something was given in memory."""

    made: str
    command: str | None
    settings: list[tuple[str, str]]
    inputs: list[Input]
    more_inputs: int
    versions: dict[str, str]


def record_of(result: Result) -> RunRecord:
    given = _given(result)
    settings = [(name.rstrip("_"), ", ".join(_texts(value) or ["(in memory)"])) for name, value in given.items()]
    paths = _input_paths(result, given)
    hashed = sum(path.stat().st_size for path in paths[:_MOST_FILES]) <= _MOST_HASHED
    return RunRecord(
        _moment(datetime.now(UTC)),
        command_of(result),
        settings,
        [_describe(path, hashed) for path in paths[:_MOST_FILES]],
        len(paths[_MOST_FILES:]),
        versions(),
    )


def command_of(result: Result, **changes: Any) -> str | None:
    """That of the run, with some options changed. A `threshold` displaces all else that shapes what is found."""
    given, command = _given(result), result["command"]
    if result.has_unsaved_answers or any(_texts(given.get(name, "")) is None for name in INPUTS):
        return None
    if "threshold" in changes:
        given = {name: value for name, value in given.items() if name not in _OF_THE_THRESHOLD}
    if command == "find" and "output" not in given:  # only Python can keep a result without a file
        given["output"] = _unused_name(".tif" if result["unit"] == "pixel" else ".csv")
    return shlex.join(["limen", command, *_words(command, given | changes)])


def _given(result: Result) -> dict[str, Any]:
    """But for the scheduler, which belongs to the machine."""
    arguments = result.arguments.items()
    return {
        name: value for name, value in arguments if name != "scheduler" and value is not None and _texts(value) != []
    }


def _unused_name(suffix: str) -> str:
    names = (f"found{f'_{number}' * (number > 1)}{suffix}" for number in count(1))
    return next(name for name in names if not Path(name).exists())


def _texts(value: Any) -> list[str] | None:
    if isinstance(value, Mapping):
        return [f"{name}={item}" for name, item in value.items()]
    items = value if isinstance(value, list | tuple | range) else [value]
    return None if any(map(is_in_memory, items)) else [str(item) for item in items]


def _words(command: str, given: dict[str, Any]) -> Iterator[str]:
    """The arguments that differ from their defaults, as the command line takes them."""
    parameters = inspect.signature(getattr(limen, command)).parameters
    for name, value in given.items():
        flag, texts = "--" + name.rstrip("_").replace("_", "-"), _texts(value) or []
        if name in _POSITIONAL:
            yield from texts
        elif name in parameters and value == parameters[name].default:
            continue
        elif value is True and name not in _REPEATED:
            yield flag
        else:
            for text in texts if name in _REPEATED else [",".join(texts)]:
                yield from (flag, text)


def _input_paths(result: Result, given: dict[str, Any]) -> list[Path]:
    named = [Path(text) for name in INPUTS for text in _texts(given.get(name, [])) or []]
    paths = [*map(Path, getattr(result.data, "files", ())), *named]
    paths += [path.with_suffix(".dbf") for path in named if path.suffix == ".shp"]  # where its labels are
    return list({path.resolve(): path for path in filter(os.path.isfile, paths)}.values())  # even if too long a name


def _describe(path: Path, hashed: bool) -> Input:
    status = path.stat()
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest() if hashed else None
    return Input(path.name, status.st_size, _moment(datetime.fromtimestamp(status.st_mtime, UTC)), digest)


def _moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"
