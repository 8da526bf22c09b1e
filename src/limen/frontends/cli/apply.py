"""limen apply"""

import os
from typing import Any

import click

from limen.frontends.cli import options
from limen.frontends.cli.running import run


@click.command(cls=options.SectionedCommand)
@click.argument("model", type=options.FILE)
@options.data
@options.output(required=True)
@options.reasons
@options.maps
@options.p_values
@options.overwrite
@options.method(
    "--force", is_flag=True, default=None, help="Decide also data that is unlike what the model learned from."
)
@options.table_reading
@options.scene_reading
@options.as_json
@options.scheduler
def apply(**arguments: Any) -> None:
    """Run a saved model over a scene or table.

    MODEL is the file that find or fit wrote with --model. Columns and bands are matched to those that it learned from.

    \b
    limen apply maize.json next_year.tif -o maize.tif
    limen apply rule.json applicants.parquet -o decided.parquet --reasons 3
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # scoring uses no BLAS, whose threads would spin as it loads
    run("apply", **arguments)
