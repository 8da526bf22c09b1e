"""limen find"""

from typing import Any

import click

from limen.frontends.cli import options
from limen.frontends.cli.options import labels, method
from limen.frontends.cli.running import run

examples = options.together(
    labels("--examples", type=options.FILE, metavar="FILE", help="Polygons, points, a label raster or a table."),
    labels(
        "--answers",
        type=options.FILE,
        multiple=True,
        metavar="FILE",
        help="Answers from ask or label; find and ask take several files.",
    ),
    labels("--label", metavar="FIELD", help="The field of the examples, or column of DATA, that holds classes."),
    labels(
        "--class", "class_", multiple=True, metavar="VALUE", help="A class to find; repeat for several.  [default: all]"
    ),
    labels(
        "--not",
        "not_",
        multiple=True,
        metavar="VALUE",
        help="A class of counter-examples.  [default: in a scene, the others]",
    ),
    labels(
        "--no-counter-examples", is_flag=True, help="Ignore a scene's other classes, as for species that share a place."
    ),
    labels(
        "--selection",
        type=click.Choice(["random", "drawn"]),
        help="How the examples were chosen: at random, or where the class is plainest.  [default: drawn if in patches]",
    ),
    options.label_files,
)


@click.command(cls=options.SectionedCommand)
@options.data
@examples
@options.output(required=True)
@options.model
@options.report
@options.maps
@options.p_values
@options.overwrite
@method(
    "--criterion",
    type=click.Choice(["overlap", "balanced", "total"]),
    help="Greatest F1; least mean of the miss and false-alarm rates; or fewest mistakes.  [default: overlap]",
)
@method("--miss-cost", type=float, metavar="COST", help="With total: the cost of a miss, a false alarm costing 1.")
@method("--share", type=float, metavar="FRACTION", help="The class's share of the data, if you know it.")
@method("--acceptance", type=float, metavar="FRACTION", help="Accept this much of the class, and choose nothing.")
@method("--top", type=int, metavar="N", help="Find the N likeliest, as a budget for review.")
@method("--threshold", type=float, metavar="SCORE", help="Find what scores this or more, as a report's slider does.")
@method("--false-discovery-rate", type=float, metavar="FRACTION", help="Let this much of what is found be wrong.")
@method(
    "--statistic",
    type=click.Choice(["auto", "gaussian", "mixture", "rule"]),
    help="How rows are scored; rule gives a formula to read and export.  [default: auto]",
)
@method(
    "--calibration",
    type=click.Choice(["held-out", "chi2"]),
    help="Where the class's own scores come from; chi2 is for gaussian.  [default: held-out]",
)
@options.no_neighbours
@options.learning
@options.as_json
@options.scheduler
def find(**arguments: Any) -> None:
    """Find one class or several from a few examples.

    DATA is a table, or the rasters of a scene. limen chooses the threshold, and says how much of the class there is
    and how wrong it expects to be.

    \b
    limen find scene.tif --examples fields.gpkg --label crop --class maize -o maize.tif
    limen find scene.tif --examples fields.gpkg --label crop -o crops.tif
    limen find payments.csv --label known_fraud -o scored.csv
    """
    run("find", **arguments)
