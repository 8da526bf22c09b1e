"""limen export"""

from typing import Any

import click

import limen
from limen.frontends.cli import options
from limen.frontends.cli.options import writing


@click.command(cls=options.SectionedCommand)
@click.argument("model", type=options.FILE)
@writing("--to", type=click.Choice(["sql", "excel", "python"]), required=True, help="The language.")
@writing("--like", type=options.FILE, metavar="TABLE", help="For excel: find the columns in this table's header.")
@writing("--sheet", metavar="NAME", help="The sheet of that table, in a workbook.")
@writing("-o", "--output", type=options.FILE, metavar="FILE", help="Write to a file instead of printing.")
@options.overwrite
def export(**arguments: Any) -> None:
    """Print a rule as SQL, a spreadsheet formula or Python.

    MODEL is the file that fit, or find with --statistic rule, wrote with --model.

    \b
    limen export rule.json --to sql
    limen export rule.json --to excel --like applicants.xlsx
    """
    text = limen.export(**arguments)
    if arguments["output"] is None:
        click.echo(text.rstrip("\n").encode())  # as bytes, so that no name in it is changed on the way
