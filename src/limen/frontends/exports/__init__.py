"""A rule as SQL, a spreadsheet formula or a Python function that decides as limen does."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, get_args

from limen.core.records import Label, require
from limen.errors import InputError
from limen.frontends.exports.decision import Decision, Value
from limen.frontends.exports.excel import write_excel
from limen.frontends.exports.python import write_python
from limen.frontends.exports.sql import write_sql
from limen.maths.find.model import Finder
from limen.maths.find.several.model import MultiFinder
from limen.maths.rule.model import Rule

Target: TypeAlias = Literal["sql", "excel", "python", "text"]
Dialect: TypeAlias = Literal[
    "athena",
    "bigquery",
    "clickhouse",
    "databricks",
    "duckdb",
    "postgres",
    "redshift",
    "snowflake",
    "spark",
    "sqlite",
    "trino",
]


def render(
    model: Rule | Finder | MultiFinder,
    to: Target,
    columns: Sequence[str] | None = None,
    missing: Sequence[str] = (),
    *,
    value: Value = "decision",
    class_: Label | None = None,
    dialect: Dialect | None = None,
) -> str:
    """Write the model in a language. For "excel", `columns` are the sheet's headers from column A.

    `missing` holds the spellings, such as "-999", that stood for no value when the model was fitted.
    """
    for name, given, kind in (("to", to, Target), ("value", value, Value), ("dialect", dialect or "sqlite", Dialect)):
        require(given in get_args(kind), f"`{name}` is {given!r}; choose from {', '.join(get_args(kind))}")
    require(columns is None or to == "excel", "only a spreadsheet formula needs the order of the columns")
    require(dialect is None or to == "sql", "`dialect` names a database; it needs `to` sql")
    if isinstance(model, MultiFinder):
        raise InputError("a model of several classes from find is no formula; use `limen fit` to get one")
    decision = Decision.of(model, missing, value, class_)
    if to == "text":
        require(value == "decision", "the text is the whole rule; leave out `value`")
        return model.formula()
    if to == "excel":
        return write_excel(decision, columns)
    if to == "python":
        return write_python(decision)
    if dialect is None or dialect == "sqlite":  # whose columns hold any type, and which would read 67.4% as 67.4
        return write_sql(decision)
    from limen.frontends.exports.dialects import write_dialect

    return write_dialect(decision, dialect)
