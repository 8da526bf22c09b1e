"""Open what a job learns from, and keep every file of it from being overwritten.

Readers are imported on use, so that a table does not pay for GDAL, nor a scene for Arrow.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from limen.data.staging import PathLike
from limen.data.tables.options import TableOptions, format_in, is_table
from limen.errors import InputError
from limen.jobs.job import Job
from limen.jobs.reading import Reading
from limen.maths.records import require


def open_labelled_scene(job: Job, reading: Reading, examples: PathLike | None, field: str | None) -> tuple[Any, Any]:
    from limen.data.scenes.labels import open_labels
    from limen.data.scenes.opening import open_scene

    scene = open_scene(reading.data, reading.scene_options)
    if examples is None:
        raise InputError("a scene needs --examples: polygons, points, a table of coordinates or a label raster")
    labels = open_labels(examples, scene.grid, reading.label_options(field))
    bands = {run.raster.files[0] for tile in scene.tiles for run in tile.runs if run.raster.files}
    require(
        bands.isdisjoint(labels.files), f"{examples} is also among the bands, which gives the answer away; leave it out"
    )
    job.staging.protect([*scene.files, *labels.files])
    return scene, labels


def open_table_of(job: Job, paths: Sequence[PathLike], options: TableOptions) -> Any:
    from limen.data.tables.table import open_table

    require(all(map(is_table, paths)), f"{paths[0]} is no table; the examples for a table are rows like its own")
    table = open_table(paths, options)
    job.staging.protect(table.files)
    return table


def open_tables(
    job: Job, reading: Reading, second: PathLike | None = None, sheet: str | None = None
) -> tuple[Any, Any]:
    """The data, and the examples or truth if there are any. They share their options, each of which must serve one."""
    require(second is not None or sheet is None, f"the sheet {sheet!r} is of a file that was not given; use --sheet")
    options = reading.table_options
    table = open_table_of(job, reading.paths, options)
    other = None if second is None else open_table_of(job, [second], replace(options, sheet=sheet))
    formats = set(map(format_in, (*table.files, *(other.files if other else ()))))
    for flag, value, applies in (
        ("--delimiter", options.delimiter, "text" in formats),
        ("--encoding", options.encoding, "text" in formats),
        ("--header-line", options.header_line, formats != {"parquet"}),
    ):
        require(value is None or applies, f"{flag} does not apply to the format of {table.name}; leave it out")
    return table, other
