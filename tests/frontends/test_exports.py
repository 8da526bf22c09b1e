import csv
import io

import numpy as np
import pandas as pd
import pytest
from export_engines import in_duckdb, in_libreoffice, in_python, in_sqlite
from msgspec.structs import replace

from limen import BoundaryClassifier, InputError, SignificanceClassifier
from limen.frontends.exports import render
from limen.maths.rule.formula import Formula
from limen.maths.rule.terms import KINDS, Factor

AWKWARD = 'it\'s "odd"; DROP TABLE cases; --'
TOWNS = ["Zürich", "O'Hare", 'say "hi"', "a*", "=1+1", "Москва", "back\\slash", "two  words"]
LABELS = np.array(["'); DROP TABLE cases; --", '=HYPERLINK("x")', "sí \\ no"])
ENGINES = {"sqlite": ("sql", in_sqlite), "duckdb": ("sql", in_duckdb), "python": ("python", in_python)}


def customers(count, seed):
    """Every kind of column, with a label that depends on each."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            AWKWARD: rng.normal(-3, 2, count),
            "select": rng.integers(0, 6, count),
            "x0": rng.choice(TOWNS, count),
            "8998.367": rng.random(count) < 0.5,
            "signed up": pd.Timestamp("2019-06-01") + pd.to_timedelta(rng.integers(0, 24_000, count), "h"),
            "gene": rng.choice(["AA", "Aa", "aa"], count),
        }
    )
    for name in (AWKWARD, "x0", "signed up"):
        frame.loc[rng.random(count) < 0.12, name] = None
    risk = (
        np.abs(frame[AWKWARD] + 3).fillna(4) * (1 + frame["8998.367"])
        + 3 * (frame["select"] > 2)
        + 3 * frame["x0"].isin(TOWNS[::2])
        - 3 * frame["x0"].isna()
        + ((frame["signed up"] - pd.Timestamp("2020-02-29")).dt.days / 200).fillna(0)
        + 2 * (frame["gene"] == "Aa")
        + rng.logistic(size=count) / 2
    )
    return frame, np.searchsorted([5.5, 8.5], risk)


def new_customers():
    frame, _ = customers(150, seed=1)
    frame.loc[:9, "x0"] = ["Atlantis", "ab", " zürich ", "ZÜRICH", "Москва".upper(), "москва", "", "o'hare", "two", "2"]
    frame.loc[10:12, "gene"] = ["aA", " Aa", None]
    return frame


def with_every_kind_of_term(model):
    """Whole coefficients on whole numbers, so that many scores are exactly zero but for rounding errors."""
    terms = (
        (Factor(1, "value", -1, 2),),
        (Factor(1, "excess", 2, 2), Factor(3, "up_to", 0.5)),
        (Factor(1, "shortfall", 3, 2), Factor(0, "over", -3.5, -3)),
        (Factor(2, "among", levels=(1, 3, 7)),),
        (Factor(2, "missing"),),
        (Factor(0, "missing"), Factor(4, "missing")),
    )
    assert {factor.kind for term in terms for factor in term} == set(KINDS)
    formula = Formula(terms, np.array([-0.3]), np.array([[0.1, -0.2, 0.1, -0.1, 0.2, -0.7]]))
    return BoundaryClassifier.from_model(replace(model.model_, discriminant=formula))


@pytest.fixture(scope="module")
def models():
    frame, grade = customers(2500, seed=0)

    def fit(y, **options):
        return BoundaryClassifier(random_state=0, **options).fit(frame, y)

    fitted = {
        "grown": fit(LABELS[np.minimum(grade, 1)], costs=[[0, 1], [3, 0]], max_terms=14),
        "classes": fit(LABELS[grade], max_terms=12),
        "pairs": fit(grade - 1, basis="linear", solver="paper", screen=3),
        "quadratic": fit(grade > 1, basis="quadratic"),
        "constant": fit(grade, terms=0, max_terms=1),
    }
    return fitted | {"ties": with_every_kind_of_term(fitted["grown"])}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["grown", "classes", "pairs", "quadratic", "constant", "ties"])
def test_an_export_decides_every_row_as_the_model_does(models, name, engine):
    frame, (language, run) = new_customers(), ENGINES[engine]
    assert run(render(models[name].model_, language), frame) == models[name].predict(frame).tolist()


def test_the_cases_reach_every_column_and_exact_ties(models):
    assert len(models["grown"].model_.discriminant.used) == 6
    assert (np.abs(models["ties"].decision_function(new_customers())) < 1e-12).sum() > 10


@pytest.mark.parametrize("engine", ENGINES)
def test_columns_imported_as_text_give_the_same_decisions(models, engine):
    frame, (language, run) = new_customers(), ENGINES[engine]
    text = pd.DataFrame(csv.DictReader(io.StringIO(frame.to_csv(index=False))))
    assert run(render(models["grown"].model_, language), text) == models["grown"].predict(frame).tolist()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("zone", ["Z", "+05:30", "-08:00", "+02", "-03"])
def test_times_in_any_zone_count_from_utc(engine, zone):
    times = pd.Series(pd.date_range("2100-02-28", periods=200, freq="17min"))
    model = BoundaryClassifier(random_state=0).fit(times.to_frame("at"), times > times[90])
    text = (times.dt.strftime("%Y-%m-%dT%H:%M:%S") + zone).to_frame("at")
    language, run = ENGINES[engine]
    assert run(render(model.model_, language), text) == model.predict(text.apply(pd.to_datetime)).tolist()


@pytest.mark.parametrize("engine", ENGINES)
def test_a_formula_of_over_a_thousand_terms_still_parses(models, engine):
    terms = tuple((Factor(0, "excess", knot / 100, -3),) for knot in range(-800, 300))
    formula = Formula(terms, np.array([-1.0]), np.random.default_rng(0).random((1, len(terms))).round(3) / 100)
    model = BoundaryClassifier.from_model(replace(models["grown"].model_, discriminant=formula))
    frame = new_customers()
    language, run = ENGINES[engine]
    assert run(render(model.model_, language), frame) == model.predict(frame).tolist()


def with_codes(frame):
    """The same rows, with codes where values are missing."""
    return frame.fillna({AWKWARD: -999, "x0": "Unknown"})


@pytest.mark.parametrize("engine", ENGINES)
def test_the_users_codes_for_no_value_are_missing(models, engine):
    frame, (language, run) = new_customers(), ENGINES[engine]
    export = render(models["grown"].model_, language, missing=["-999", "unknown"])
    assert run(export, with_codes(frame)) == models["grown"].predict(frame).tolist()
    assert run(export, with_codes(frame)) != models["grown"].predict(with_codes(frame)).tolist()


def test_a_find_rule_exports_with_its_threshold():
    frame, grade = customers(500, seed=2)
    finder = SignificanceClassifier("rule", random_state=0).fit(frame, (grade == 2) & (np.arange(500) < 250))
    assert 0.1 < finder.predict(frame).mean() < 0.9
    for language, run in ENGINES.values():
        assert run(render(finder.model_, language), frame) == finder.predict(frame).tolist()


def test_a_spreadsheet_decides_every_row_as_the_model_does(models, tmp_path):
    frame = new_customers()
    moved = frame.iloc[:, ::-1].assign(note="n").iloc[:, [6, 0, 1, 2, 3, 4, 5]]
    sheets = [(render(model.model_, "excel"), frame) for model in models.values()]
    sheets += [(render(models["grown"].model_, "excel", list(moved.columns)), moved), (sheets[0][0], moved)]
    sheets += [(render(models["grown"].model_, "excel", missing=["-999", "unknown"]), with_codes(frame))]
    *decided, rearranged, misplaced, coded = in_libreoffice(sheets, tmp_path)
    for (name, model), decisions in zip(models.items(), decided, strict=True):
        assert decisions == model.predict(frame).tolist(), name
    assert rearranged == coded == decided[0]
    assert set(misplaced) == {"the headers are not where this formula expects them"}


def test_python_refuses_text_that_is_no_number(models):
    with pytest.raises(ValueError, match="1,5"):
        in_python(render(models["grown"].model_, "python"), new_customers().assign(select="1,5"))


def test_a_line_break_in_a_name_is_text_in_sql_and_python_and_refused_for_a_spreadsheet():
    frame = pd.DataFrame({'a\n"""\n=1+1': np.arange(40.0)})
    model = BoundaryClassifier(random_state=0).fit(frame, np.arange(40) > 19)
    for language, run in ENGINES.values():
        assert run(render(model.model_, language), frame) == model.predict(frame).tolist()
    with pytest.raises(InputError, match="line break"):
        render(model.model_, "excel")


def test_what_cannot_be_exported_is_refused_with_the_reason(models):
    rows = np.random.default_rng(0).normal(size=(300, 25))
    with pytest.raises(InputError, match="choose from sql, excel, python"):
        render(models["grown"].model_, "r")
    with pytest.raises(InputError, match="not among the sheet's columns"):
        render(models["grown"].model_, "excel", ["select"])
    with pytest.raises(InputError, match="a spreadsheet takes 8,192"):
        render(BoundaryClassifier(basis="quadratic").fit(rows[:40], rows[:40, 0] > 0).model_, "excel")
    with pytest.raises(InputError, match="statistic 'rule'"):
        render(SignificanceClassifier("gaussian").fit(rows, np.arange(300) < 100).model_, "sql")
