"""limen check"""

from typing import Any

import click

from limen.frontends.cli import options
from limen.frontends.cli.running import run

truth = options.section("Truth")


@click.command(cls=options.SectionedCommand)
@click.argument("result", type=options.FILE)
@truth("--truth", type=options.FILE, metavar="FILE", help="A labelled sample, points, polygons, a raster or a table.")
@truth("--label", metavar="FIELD", help="The field of the truth, or column of RESULT, that holds the true classes.")
@truth("--class", "class_", metavar="VALUE", help="Check this class against all others.")
@truth(
    "--design",
    type=click.Choice(["random", "chosen"]),
    help="How your own points or rows were picked; only random ones give estimates.  [default: judged from them]",
)
@truth("--key", metavar="COLUMN", help="Match the rows of the two tables by this column, not by their order.")
@truth("--layer", metavar="NAME", help="The layer or sheet of the truth, where its file has several.")
@truth("--examples-crs", metavar="CRS", help="The CRS of the truth, where its file states none or a wrong one.")
@truth(
    "--costs",
    type=options.FILE,
    callback=options.costs,
    metavar="FILE|TEXT",
    help='A labelled table, or "TRUE as DECISION=COST, ...".',
)
@truth("--costs-sheet", metavar="NAME", help="The sheet of the costs, in a workbook.")
@options.report
@options.overwrite
@options.decision_column
@options.table_reading
@options.as_json
def check(**arguments: Any) -> None:
    """Compare a result with the truth, and estimate true areas.

    RESULT is a map or a table from find, fit or apply. limen prints the confusion matrix, each class's accuracy and,
    from a random sample, its true area or count with a 95% interval. A table with scores also gets the AUC and KS.

    \b
    limen check maize.tif --truth to_label.gpkg
    limen check decided.csv --label outcome --costs "bad as good=5"
    """
    run("check", **arguments)
