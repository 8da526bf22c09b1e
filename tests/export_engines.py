"""Run an export on a pandas frame in each real engine, and return its decisions."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import duckdb
import pandas as pd
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook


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


def in_python(source, frame):
    namespace = {}
    exec(source, namespace)
    return [namespace["decide"](row) for row in frame.to_dict("records")]


def in_libreoffice(sheets, folder):
    """Return the decisions for each (formula, frame). One call serves many, because starting takes seconds."""
    if not shutil.which("soffice"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("LibreOffice is not installed")
    options = {"strings_to_formulas": False, "strings_to_urls": False, "default_date_format": "yyyy-mm-dd hh:mm"}
    with xlsxwriter.Workbook(folder / "cases.xlsx", options) as workbook:
        for formula, frame in sheets:
            sheet = workbook.add_worksheet()
            sheet.write_row(0, 0, frame.columns)
            for row, values in enumerate(frame.itertuples(index=False), 1):
                sheet.write_row(row, 0, [None if pd.isna(value) else value for value in values])
                sheet.write_formula(row, frame.shape[1], filled_down(formula, row + 1), value="")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "ods", "--outdir", folder, folder / "cases.xlsx"]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    workbook = CalamineWorkbook.from_path(folder / "cases.ods")
    sheets = (workbook.get_sheet_by_index(index, load_merged_cells=False) for index in range(len(sheets)))
    return [[row[-1] for row in sheet.to_python()[1:]] for sheet in sheets]


def filled_down(formula, row):
    from openpyxl.formula.translate import Translator

    return Translator(formula, "A2").translate_formula(f"A{row}")
