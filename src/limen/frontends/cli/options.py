"""Options that several commands share. Each has the name of the Python argument that it fills.

None states a default, because the jobs do that.
"""

import glob
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import click

Decorator: TypeAlias = Callable[[Any], Any]

_WINDOWS = sys.platform == "win32"  # whose shells leave ~ and patterns to the program


class _File(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return os.path.expanduser(value) if _WINDOWS else value  # noqa: PTH111, since Path would spoil an address


FILE = _File()  # jobs check paths, and say more than click would


class _InSection(click.Option):
    """Click keeps only the last value of a repeated option, so here each collects them all."""

    def __init__(self, *arguments: Any, section: str, **settings: Any) -> None:
        if not settings.get("is_flag") and not settings.get("multiple"):
            settings = {"multiple": True, "callback": _only} | settings
        super().__init__(*arguments, **settings)
        self.section = section


class SectionedCommand(click.Command):
    """A command whose help lists its options under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Running"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def section(title: str) -> Callable[..., Decorator]:
    """Make `click.option` for one heading."""
    return lambda *names, **settings: click.option(*names, cls=_InSection, section=title, **settings)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _only(context: click.Context, option: click.Parameter, values: Iterable[Any]) -> Any:
    distinct = {repr(value): value for value in values}
    if len(distinct) > 1:
        raise click.UsageError(f"{option.opts[-1]} takes one value, and got {' and '.join(distinct)}; give it once.")
    return next(iter(distinct.values()), None)


def numbers(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> tuple[float, ...]:
    """The callback for lists of numbers with commas between them."""
    return tuple(click.FLOAT(part, option, context) for part in _names(context, option, texts))


def costs(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> str | None:
    """The callback for one file of costs, or any number of lines."""
    if len(set(texts)) > 1 and all("=" in text for text in texts) and not any(map(os.path.isfile, texts)):
        return ", ".join(text.rstrip(",; ") for text in dict.fromkeys(texts))
    return _only(context, option, texts)


def _nodata(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> float | str | None:
    values = ("none" if text.lower() == "none" else click.FLOAT(text, option, context) for text in texts)
    return _only(context, option, values)


def _matches(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    def expand(name: str) -> list[str]:
        return [] if os.path.lexists(name) else sorted(glob.glob(name, recursive=True))  # noqa: PTH207

    return tuple(path for name in names for path in expand(name) or [name]) if _WINDOWS else names


def _names(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part.strip() for text in texts for part in text.split(","))


labels = section("Labels")
writing = section("Outputs")
method = section("Method")
tables = section("Reading tables")
scenes = section("Reading scenes")
running = section("Running")

data = click.argument("data", nargs=-1, required=True, type=FILE, callback=_matches)
model = writing("--model", type=FILE, metavar="FILE.json", help="Save the model, for apply and export.")
report = writing("--report", type=FILE, metavar="FILE.html", help="Also write a page that shows and explains the run.")
p_values = writing("--p-values", is_flag=True, help="Add a p_value column to a table: small means unlike the class.")
reasons = writing("--reasons", type=int, metavar="N", help="Add the N main reasons for each decision to a table.")
decision_column = tables("--column", metavar="NAME", help="The column of decisions.  [default: predicted]")
seed = method("--seed", type=int, metavar="N", help="For drawing samples and folds.  [default: 0]")
overwrite = writing("--overwrite", is_flag=True, help="Replace outputs that exist.")
as_json = running("--json", "as_json", is_flag=True, help="Print the summary as one JSON object.")
scheduler = running("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")


def output(required: bool) -> Decorator:
    text = "The map (.tif), or the table with the decisions added (.csv, .tsv, .parquet, .xlsx)."
    return writing("-o", "--output", type=FILE, metavar="FILE", required=required, help=text)


label_files = together(
    labels("--group", metavar="COLUMN", help="Rows that share a value here, such as a patient, are held out together."),
    labels("--layer", metavar="NAME", help="The layer of the examples, where their file has several."),
    labels(
        "--examples-crs", metavar="CRS", help="The CRS of the examples, where their file states none or a wrong one."
    ),
    labels("--examples-sheet", metavar="NAME", help="The sheet of the examples, in a workbook."),
)

maps = together(
    writing("--scores", type=FILE, metavar="FILE.tif", help="Also write each pixel's score."),
    writing("--probabilities", type=FILE, metavar="FILE.tif", help="Also write each pixel's probability."),
    writing("--regions", type=FILE, metavar="FILE.gpkg", help="Also write the map's regions as polygons."),
    writing("--min-area", type=float, metavar="HECTARES", help="Merge smaller regions into their surroundings."),
    writing("--min-pixels", type=int, metavar="N", help="The same, counted in pixels."),
    writing("--colours", metavar="CLASS=COLOUR,...", help='Colours for the map, such as "water=navy, maize=#f2c53d".'),
)

columns = together(
    tables("--features", multiple=True, metavar="NAMES", help="Learn from only these columns. Takes commas and *."),
    tables("--ignore", multiple=True, metavar="NAMES", help="Do not learn from these columns."),
    tables(
        "--categories", multiple=True, metavar="NAMES", help="These columns or bands are categories, even if numbered."
    ),
    scenes("--index", multiple=True, metavar="NAMES", help="Also learn from these spectral indices, such as ndvi,nbr."),
    scenes(
        "--time",
        type=click.Choice(["series", "median", "stack"]),
        help="Learn from several dates as a series, their median, or plain bands.  [default: series]",
    ),
)

table_reading = together(
    tables("--missing", multiple=True, metavar="TEXT", help="One more spelling of a missing value, such as -999."),
    tables("--sheet", metavar="NAME", help="The sheet of a workbook."),
    tables("--delimiter", metavar="CHAR|tab", help="What separates the cells."),
    tables("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark."),
    tables("--encoding", metavar="NAME", help="The text encoding, such as cp1252."),
    tables("--header-line", type=int, metavar="N", help="The line that names the columns; 0 if none does."),
    tables("--date-order", type=click.Choice(["day-first", "month-first"]), help="How to read 01/02/2020."),
)

scene_reading = together(
    scenes("--bands", multiple=True, callback=_names, metavar="LIST", help="Use only these, such as 1-5,7 or red,nir."),
    scenes(
        "--nodata", callback=_nodata, metavar="VALUE|none", help="One more value that means no data, or no such value."
    ),
    scenes(
        "--mask",
        type=FILE,
        multiple=True,
        metavar="BAND|FILE",
        help="Leave out where this band, raster or polygon file is set, or only its flags, as in SCL:snow or "
        "qa:bit3,bit4. The word none turns a product's own cloud mask off.",
    ),
    scenes("--mask-values", callback=numbers, metavar="LIST", help="Leave out only these values of the mask."),
    scenes(
        "--area", type=FILE, multiple=True, metavar="FILE", help="Keep only what lies in these polygons or this raster."
    ),
    scenes("--dates", multiple=True, metavar="LIST", help="The date of each file, where their names do not say."),
    scenes("--scale", type=float, metavar="NUMBER", help="Multiply values by this, whatever the file declares."),
    scenes("--offset", type=float, metavar="NUMBER", help="Then add this."),
)

learning = together(seed, columns, table_reading, scene_reading)
no_neighbours = method("--no-neighbours", is_flag=True, help="Decide each pixel by its own bands alone.")
precision = method("--precision", type=float, metavar="FRACTION", help="The area's margin to aim at.  [default: 0.1]")
