"""Run an export on a pandas frame in each real engine, and return its decisions."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

import duckdb
import pandas as pd
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook
from xlsxwriter.utility import xl_col_to_name


def in_sqlite(expression, frame):
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("cases", connection, index=False)
        return [value for (value,) in connection.execute(f"SELECT {expression} FROM cases ORDER BY rowid")]


def in_duckdb(expression, frame):
    with duckdb.connect() as connection:
        connection.register("cases", frame.assign(position=range(len(frame))))
        return [
            value for (value,) in connection.execute(f"SELECT {expression} FROM cases ORDER BY position").fetchall()
        ]


def lacking(program):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{program} is not installed")


@contextmanager
def postgres_server():
    """A connection to a server of our own, which listens only on a socket in a temporary folder."""
    control = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    if control is None or find_spec("psycopg") is None:
        lacking("PostgreSQL or psycopg")
    import psycopg

    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def run(*words):
            command = [control, "-D", f"{folder}/data", *words]
            subprocess.run(command, check=True, capture_output=True, user=user, cwd=folder, timeout=120)

        if user:
            shutil.chown(folder, user)
        run("init", "-o", "--no-sync --auth=trust --username=limen --encoding=UTF8 --locale=C")
        run("start", "-l", f"{folder}/log", "-o", f"-k {folder} -p 5432 -c listen_addresses= -c fsync=off")
        try:
            with psycopg.connect(
                host=folder, port=5432, user="limen", dbname="postgres", autocommit=True
            ) as connection:
                yield connection
        finally:
            run("stop", "-m", "immediate")


def in_postgres(connection, expression, frame, types=None, style="ISO, MDY", zone="UTC"):
    """`types` gives some columns another type than that of their dtype."""
    usual = {"b": "boolean", "i": "bigint", "f": "double precision", "M": "timestamp"}
    types = {name: usual.get(dtype.kind, "text") for name, dtype in frame.dtypes.items()} | (types or {})
    columns = ", ".join('"' + name.replace('"', '""') + f'" {kind}' for name, kind in types.items())
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE cases (position int, {columns})")
        with cursor.copy("COPY cases FROM STDIN") as copy:
            for row in frame.reset_index(drop=True).itertuples():
                copy.write_row([None if pd.isna(value) else str(value) for value in row])
        cursor.execute(f"SET LOCAL DateStyle = '{style}'; SET LOCAL TimeZone = '{zone}'")
        return [value for (value,) in cursor.execute(f"SELECT {expression} FROM cases ORDER BY position")]


def in_python(source, frame):
    namespace = {}
    exec(source, namespace)
    [function] = (namespace[name] for name in ("decide", "score", "probability") if name in namespace)
    return [function(row) for row in frame.to_dict("records")]


def in_libreoffice(sheets, folder):
    """Return the decisions for each (formula, frame). One call serves many, because starting takes seconds."""
    if not shutil.which("soffice"):
        lacking("LibreOffice")
    options = {"strings_to_formulas": False, "strings_to_urls": False, "default_date_format": "yyyy-mm-dd hh:mm"}
    with xlsxwriter.Workbook(folder / "cases.xlsx", options) as workbook:
        for formula, frame in sheets:
            sheet = workbook.add_worksheet()
            sheet.write_row(0, 0, frame.columns)
            for row, values in enumerate(frame.itertuples(index=False), 1):
                sheet.write_row(row, 0, [None if pd.isna(value) else value for value in values])
                for column, step in enumerate(without_let(formula, frame.shape[1]), frame.shape[1]):
                    sheet.write_formula(row, column, filled_down(step, row + 1), value="")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "ods", "--outdir", folder, folder / "cases.xlsx"]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    workbook = CalamineWorkbook.from_path(folder / "cases.ods")
    sheets = (workbook.get_sheet_by_index(index, load_merged_cells=False) for index in range(len(sheets)))
    return [[row[-1] for row in sheet.to_python()[1:]] for sheet in sheets]


def without_let(formula, column):
    """Older LibreOffice lacks LET, so each named step gets a cell from this column on, and the result the last."""
    from openpyxl.formula import Tokenizer

    before, found, rest = formula.partition("LET(")
    if not found:
        return [formula]
    tokens, arguments, depth = iter(Tokenizer(f"=IF(IF(LET({rest}").items[2:]), [""], 0
    for token in tokens:
        depth += (token.subtype == "OPEN") - (token.subtype == "CLOSE")
        if depth == 0:
            break
        if depth == 1 and token.type == "SEP":
            arguments.append("")
        elif token.value != "LET(":
            is_name = token.subtype == "RANGE" and token.value.startswith("v_")
            arguments[-1] += f"${xl_col_to_name(column + int(token.value[2:]))}2" if is_name else token.value
    return [*(f"={step}" for step in arguments[1::2]), before + arguments[-1] + "".join(each.value for each in tokens)]


def filled_down(formula, row):
    from openpyxl.formula.translate import Translator

    return Translator(formula, "A2").translate_formula(f"A{row}")
