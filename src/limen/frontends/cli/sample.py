"""limen sample"""

from typing import Any

import click

from limen.frontends.cli import options
from limen.frontends.cli.options import method, writing
from limen.frontends.cli.running import run


@click.command(cls=options.SectionedCommand)
@click.argument("result", type=options.FILE)
@writing(
    "-o",
    "--output",
    type=options.FILE,
    metavar="FILE",
    required=True,
    help="Points (.gpkg, .geojson, .shp, .csv, .xlsx) or rows (.csv, .tsv, .xlsx), with an empty field 'truth'.",
)
@options.overwrite
@method(
    "--precision",
    type=float,
    metavar="FRACTION",
    help="The wanted 95% margin of a class's area or count.  [default: 0.1, within about 1,000 labels]",
)
@method("--size", type=int, metavar="N", help="Draw exactly this many instead.")
@method("--class", "class_", metavar="VALUE", help="The class to be precise about.  [default: the found or major ones]")
@method("--expected-accuracy", type=float, metavar="FRACTION", help="A guess at the user's accuracy.  [default: 0.8]")
@options.seed
@options.decision_column
@options.table_reading
@options.as_json
def sample(**arguments: Any) -> None:
    """Draw random points or rows to label, for check.

    RESULT is a map or a table from find, fit or apply. Label the sample in QGIS or a spreadsheet, and give it to check.

    \b
    limen sample maize.tif -o to_label.gpkg --precision 0.05
    limen sample scored.csv -o to_review.xlsx --size 200
    """
    run("sample", **arguments)
