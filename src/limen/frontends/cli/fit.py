"""limen fit"""

from typing import Any

import click

from limen.frontends.cli import options
from limen.frontends.cli.options import labels, method
from limen.frontends.cli.running import run


@click.command(cls=options.SectionedCommand)
@options.data
@labels("--examples", type=options.FILE, metavar="FILE", help="Labelled polygons, points, a label raster or a table.")
@labels("--label", metavar="FIELD", help="The field of the examples, or column of DATA, that holds the classes.")
@labels(
    "--costs",
    type=options.FILE,
    callback=options.costs,
    metavar="FILE|TEXT",
    help='A labelled table, or "TRUE as DECISION=COST, ...", where a cost may be a column. Other mistakes cost 1. '
    "A further decision, such as refer, needs a cost for every class.",
)
@labels("--learn-from-costs", is_flag=True, help="Columns named in the costs, such as an amount, are features too.")
@labels("--costs-sheet", metavar="NAME", help="The sheet of the costs, in a workbook.")
@labels("--weight", metavar="COLUMN", help="How much each row counts.")
@labels("--holdout", type=options.FILE, metavar="TABLE", help="Also judge the rule on this labelled table.")
@labels(
    "--holdout-from",
    metavar="COLUMN=START",
    help="Judge it on the rows from this date or number on, and learn from the earlier ones.",
)
@options.label_files
@options.model
@options.report
@options.output(required=False)
@options.reasons
@options.maps
@options.overwrite
@method(
    "--basis",
    type=click.Choice(["auto", "additive", "linear", "squares", "quadratic", "scorecard"]),
    help="The terms; auto grows a short formula, additive one without products, "
    "and scorecard gives whole points to ranges.  [default: auto]",
)
@method(
    "--max-terms", type=int, metavar="N", help="The most terms.  [default: 30, or a line where needed; 20 on a card]"
)
@method("--terms", type=int, metavar="N", help="Take the grown formula of this many terms.")
@method(
    "--monotonic-cst",
    multiple=True,
    metavar="NAME=1|-1",
    help="As this feature rises, the second class's score never falls (1) or never rises (-1). May be repeated.",
)
@method(
    "--min-recall",
    multiple=True,
    metavar="CLASS=SHARE",
    help="Catch at least this share of the class in new rows, such as ill=0.95. May be repeated.",
)
@method(
    "--scaling",
    callback=options.numbers,
    metavar="POINTS,ODDS,DOUBLE",
    help="With scorecard: 600,50,20 gives 600 points at odds of 50 to 1, and 20 more each time they double.",
)
@method("--screen", type=int, metavar="N", help="Keep only the N features best correlated with the costs.")
@method("--solver", type=click.Choice(["auto", "paper"]), help="paper is the published iteration.  [default: auto]")
@method("--weighting", type=click.Choice(["absolute", "squared"]), help="With paper: how weights fall with the score.")
@method("--schedule", callback=options.numbers, metavar="LIST", help="With paper: W at each step, such as 2,2,4,4.")
@method("--no-neighbours", is_flag=True, help="Do not smooth the map.")
@options.learning
@options.as_json
@options.scheduler
def fit(**arguments: Any) -> None:
    """Fit a short formula that makes the cheapest decision.

    DATA is a table, or the rasters of a scene. limen prints the formula, what it costs on held-out rows, and what it
    saves.

    \b
    limen fit loans.csv --label outcome --costs "bad as good=5" --model rule.json
    limen fit scene.tif --examples fields.gpkg --label crop --model crops.json -o crops.tif
    """
    run("fit", **arguments)
