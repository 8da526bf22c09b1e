"""limen export"""

from typing import Any

import click

import limen
from limen.frontends.cli import options
from limen.frontends.cli.faults import say
from limen.frontends.cli.options import writing


@click.command(cls=options.SectionedCommand)
@click.argument("model", type=options.FILE)
@writing("--to", type=click.Choice(["sql", "excel", "python", "text"]), required=True, help="The language.")
@writing("--value", type=click.Choice(["decision", "score", "probability"]), help="What to give.  [default: decision]")
@writing("--class", "class_", metavar="VALUE", help="Whose probability or score.  [default: the second of two]")
@writing(
    "--dialect",
    metavar="NAME",
    help="For sql: short and quick, for typed columns in postgres, duckdb, sqlite, snowflake, bigquery, databricks, "
    "spark, redshift, trino, athena or clickhouse.  [default: slower, for any types in SQLite, DuckDB and PostgreSQL]",
)
@writing("--like", type=options.FILE, metavar="TABLE", help="For excel: find the columns in this table's header.")
@writing("--sheet", metavar="NAME", help="The sheet of that table, in a workbook.")
@writing("-o", "--output", type=options.FILE, metavar="FILE", help="Write to a file instead of printing.")
@options.overwrite
def export(**arguments: Any) -> None:
    """Print a rule as SQL, a spreadsheet formula or Python.

    MODEL is the file that fit, or find with --statistic rule, wrote with --model.

    \b
    limen export rule.json --to sql --dialect postgres
    limen export rule.json --to python --value probability --class bad
    limen export rule.json --to excel --like applicants.xlsx
    """
    text = limen.export(**{name: value for name, value in arguments.items() if value is not None})
    if arguments["output"] is None:
        click.echo(text.rstrip("\n").encode())  # as bytes, so that no name in it is changed on the way
    if arguments["to"] == "sql" and arguments["dialect"] is None:
        say("this SQL reads columns of any type; for typed ones, --dialect postgres or the like is shorter and quicker")
