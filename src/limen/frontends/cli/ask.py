"""limen ask"""

from typing import Any

import click

from limen.frontends.cli import options
from limen.frontends.cli.find import examples
from limen.frontends.cli.options import method, writing
from limen.frontends.cli.running import run


@click.command(cls=options.SectionedCommand)
@options.data
@examples
@writing(
    "-o",
    "--output",
    type=options.FILE,
    metavar="FILE",
    required=True,
    help="The questions: points (.gpkg, .geojson, .csv, .xlsx) or rows (.csv, .tsv, .xlsx).",
)
@options.overwrite
@method("-n", type=int, metavar="N", help="How many questions.  [default: 20]")
@options.precision
@options.no_neighbours
@options.learning
@options.as_json
@options.scheduler
def ask(**arguments: Any) -> None:
    """Ask the few questions that settle a map and its area.

    Fill in the field `answer` in QGIS or a spreadsheet. The answers teach the model, and give the class's size, the
    precision and the miss rate with intervals.

    \b
    limen ask scene.tif --examples forest.gpkg -o first.gpkg
    limen ask scene.tif --examples forest.gpkg --answers first.gpkg -o second.gpkg
    limen find scene.tif --examples forest.gpkg --answers first.gpkg --answers second.gpkg -o forest.tif
    """
    run("ask", **arguments)
