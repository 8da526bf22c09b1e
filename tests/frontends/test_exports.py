import csv
import io
from contextlib import nullcontext
from functools import partial
from typing import get_args

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from export_engines import in_duckdb, in_libreoffice, in_postgres, in_python, in_sqlite, postgres_server
from msgspec.structs import replace

import limen
from limen import BoundaryClassifier, InputError, SignificanceClassifier
from limen.core.features import Feature
from limen.frontends.exports import Dialect, render
from limen.maths.rule.formula import Formula
from limen.maths.rule.posterior import Posterior
from limen.maths.rule.terms import KINDS, Factor
from limen.model_file.file import write_model
from limen.model_file.schema import SavedModel

AWKWARD = 'it\'s "odd"; DROP TABLE cases; --'
TOWNS = ["Zürich", "O'Hare", 'say "hi"', "a*", "=1+1", "Москва", "back\\slash", "two  words"]
LABELS = np.array(["'); DROP TABLE cases; --", '=HYPERLINK("x")', "sí \\ no"])
ENGINES = {"sqlite": ("sql", in_sqlite), "duckdb": ("sql", in_duckdb), "python": ("python", in_python)}


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as connection:
        yield partial(in_postgres, connection)


@pytest.fixture(params=[*ENGINES, "postgres"])
def engine(request):
    """A language, and what runs it."""
    return ENGINES.get(request.param) or ("sql", request.getfixturevalue("postgres"))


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


def with_formula(rule, formula, **changes):
    return replace(rule, discriminant=formula, posterior=Posterior(formula, np.empty(0)), factor_means=(), **changes)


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
    return BoundaryClassifier.from_model(with_formula(model.model_, formula))


def with_a_series(model):
    """Probabilities from rules for three cost ratios, which cross each other."""
    rule, levels = model.model_, np.array([-1.0, 0.25, 2])
    line = rule.discriminant
    series = Formula(line.terms, line.constants - levels, line.coefficients * [[1], [0.6], [1.5]])
    posterior, costs = Posterior(series, levels), np.array([[0, 2.0], [1, 0]])
    return BoundaryClassifier.from_model(replace(rule, posterior=posterior, costs=costs, further=(), bands=None))


def with_series_for_each_class(model):
    line, levels = model.model_.posterior.formula, np.array([-1.0, 1])
    series = Formula(line.terms, (line.constants[:, None] - levels).ravel(), line.coefficients.repeat(2, axis=0))
    return BoundaryClassifier.from_model(replace(model.model_, posterior=Posterior(series, levels)))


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
    two, three = (pd.DataFrame(1 - np.eye(count), LABELS[:count], LABELS[:count]).assign(refer=0.2) for count in (2, 3))
    fitted["bands"] = fit(LABELS[np.minimum(grade, 1)], costs=two, basis="linear", max_terms=5)
    fitted["refer"] = fit(LABELS[grade], costs=three, basis="linear", max_terms=5)
    fitted["priced"] = fit(grade, costs=[[0, 1, 1], [4, 0, 1], [9, 3, 0]], basis="linear", max_terms=5)
    fitted["series of three"] = with_series_for_each_class(fitted["priced"])
    return fitted | {"ties": with_every_kind_of_term(fitted["grown"]), "series": with_a_series(fitted["bands"])}


@pytest.mark.parametrize("name", ["grown", "classes", "pairs", "quadratic", "constant", "ties", "bands", "refer"])
def test_an_export_decides_every_row_as_the_model_does(models, name, engine):
    frame, (language, run) = new_customers(), engine
    assert run(render(models[name].model_, language), frame) == models[name].predict(frame).tolist()


@pytest.fixture(params=["duckdb", "postgres"])
def database(request):
    """A dialect, and what runs it."""
    return request.param, in_duckdb if request.param == "duckdb" else request.getfixturevalue("postgres")


def wanted_values(model, frame):
    """The options of each export that a model has beside its decision, with what that must give."""
    scores, probabilities = model.decision_function(frame), model.predict_proba(frame)
    if scores.ndim == 1:
        yield {"value": "score"}, scores
        yield {"value": "probability"}, probabilities[:, 1]
    else:
        yield {"value": "score", "class_": model.decisions_[-1]}, scores[:, -1]
    yield {"value": "probability", "class_": model.classes_[0]}, probabilities[:, 0]


VALUED = ["grown", "classes", "priced", "pairs", "constant", "series", "series of three", "bands", "refer"]


@pytest.mark.parametrize("name", VALUED)
def test_an_export_gives_the_models_scores_and_probabilities(models, name, engine):
    frame, (language, run) = new_customers(), engine
    for options, right in wanted_values(models[name], frame):
        values = run(render(models[name].model_, language, **options), frame)
        assert list(map(float, values)) == pytest.approx(right, abs=2e-6), options


@pytest.mark.parametrize("name", [*VALUED, "quadratic", "ties"])
def test_a_dialect_gives_all_that_the_model_does(models, name, database):
    frame, model, (dialect, run) = new_customers(), models[name], database
    assert run(render(model.model_, "sql", dialect=dialect), frame) == model.predict(frame).tolist()
    for options, right in wanted_values(model, frame):
        values = run(render(model.model_, "sql", dialect=dialect, **options), frame)
        assert list(map(float, values)) == pytest.approx(right, abs=2e-6), options


def test_the_cases_need_their_probabilities_moved(models):
    for name in ("priced", "pairs", "series"):
        rule = models[name].model_
        free = BoundaryClassifier.from_model(replace(rule, costs_by_row=True)).predict_proba(new_customers())
        assert np.abs(free - models[name].predict_proba(new_customers())).max() > 0.01, name
    assert {*models["bands"].predict(new_customers())} == {*models["bands"].decisions_}
    assert "refer" in models["refer"].predict(new_customers())


def test_in_a_dialect_nan_and_codes_are_missing_and_an_infinity_is_not(models, database, tmp_path):
    (dialect, run), frame = database, new_customers()
    export = render(models["grown"].model_, "sql", missing=["-999", "unknown"], dialect=dialect)
    assert run(export, with_codes(frame)) == models["grown"].predict(frame).tolist()
    export = limen.export(probe(Feature("number"), tmp_path), "sql", dialect=dialect)
    export = f"(SELECT {export} FROM (SELECT CAST(cell AS float8) AS number) AS typed)"
    assert run(export, pd.DataFrame({"cell": ["NaN", "3", "-Infinity"]})) == [NONE, HIGH, None]


@pytest.mark.parametrize("dialect", get_args(Dialect))
def test_in_every_dialect_the_users_words_stay_names_and_texts(models, dialect):
    [parsed] = sqlglot.parse(f"SELECT {render(models['classes'].model_, 'sql', dialect=dialect)}", dialect)
    assert AWKWARD in {column.name for column in parsed.find_all(sqlglot.exp.Column)}
    assert {*LABELS} <= {literal.this for literal in parsed.find_all(sqlglot.exp.Literal)}


def test_numbered_classes_are_text_in_sql_beside_a_further_decision(postgres):
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=400)})
    costs = pd.DataFrame([[0, 1, 0.2], [1, 0, 0.2]], columns=[0, 1, "refer"])
    model = BoundaryClassifier(costs, "linear").fit(X, (X.x + np.tile([-0.7, 0.7], 200) > 0) * 1)
    assert in_python(limen.export(model, "python"), X) == model.predict(X).tolist()
    assert postgres(limen.export(model, "sql", dialect="postgres"), X) == list(map(str, model.predict(X)))


@pytest.mark.parametrize(
    ("name", "to", "options", "message"),
    [
        ("classes", "sql", {"value": "probability"}, "say whose probability with `class_`"),
        ("refer", "sql", {"value": "probability", "class_": "refer"}, "no probability for 'refer'"),
        ("grown", "sql", {"class_": LABELS[0]}, "leave out `class_`"),
        ("grown", "sql", {"value": "odds"}, "choose from decision, score, probability"),
        ("grown", "sql", {"dialect": "oracle"}, "choose from athena"),
        ("grown", "python", {"dialect": "postgres"}, "it needs `to` sql"),
    ],
)
def test_options_that_do_not_suit_the_rule_are_refused(models, name, to, options, message):
    with pytest.raises(InputError, match=message):
        limen.export(models[name], to, **options)


def test_the_cases_reach_every_column_and_exact_ties(models):
    assert len(models["grown"].model_.discriminant.used) == 6
    assert (np.abs(models["ties"].decision_function(new_customers())) < 1e-12).sum() > 10


def test_columns_imported_as_text_give_the_same_decisions(models, engine):
    frame, (language, run) = new_customers(), engine
    text = pd.DataFrame(csv.DictReader(io.StringIO(frame.to_csv(index=False))))
    assert run(render(models["grown"].model_, language), text) == models["grown"].predict(frame).tolist()


@pytest.mark.parametrize("zone", ["Z", "+05:30", "-08:00", "+02", "-03"])
def test_times_in_any_zone_count_from_utc(engine, zone):
    times = pd.Series(pd.date_range("2100-02-28", periods=200, freq="17min"))
    model = BoundaryClassifier(random_state=0).fit(times.to_frame("at"), times > times[90])
    text = (times.dt.strftime("%Y-%m-%dT%H:%M:%S") + zone).to_frame("at")
    language, run = engine
    assert run(render(model.model_, language), text) == model.predict(text.apply(pd.to_datetime)).tolist()


def test_a_formula_of_over_a_thousand_terms_still_parses(models, engine):
    terms = tuple((Factor(0, "excess", knot / 100, -3),) for knot in range(-800, 300))
    formula = Formula(terms, np.array([-1.0]), np.random.default_rng(0).random((1, len(terms))).round(3) / 100)
    model = BoundaryClassifier.from_model(with_formula(models["grown"].model_, formula))
    frame = new_customers()
    language, run = engine
    assert run(render(model.model_, language), frame) == model.predict(frame).tolist()


def with_codes(frame):
    """The same rows, with codes where values are missing."""
    return frame.fillna({AWKWARD: -999, "x0": "Unknown"})


def test_the_users_codes_for_no_value_are_missing(models, engine):
    frame, (language, run) = new_customers(), engine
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


def test_a_spreadsheet_gives_the_models_scores_and_probabilities(models, tmp_path):
    frame = new_customers()[:25]
    cases = [
        (models[name], *case)
        for name in ("grown", "refer", "priced", "series")
        for case in wanted_values(models[name], frame)
    ]
    sheets = [(render(model.model_, "excel", **options), frame) for model, options, _ in cases]
    for values, (_, options, right) in zip(in_libreoffice(sheets, tmp_path), cases, strict=True):
        assert values == pytest.approx(right, abs=2e-6), options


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


# For each column: its feature, and its cells with the decision that is right, or None where there is none.
# Every export must read the cells before the `...`; those after it may also fail, if they do so visibly.
LOW, HIGH, NONE = "low", "high", "none"
CODES = ("-999", "Unknown", "1911-11-11")
BLANKS = dict.fromkeys(["", "-999", "-999.0", " UNKNOWN\t"], NONE)
SPELLINGS = {
    "number": (
        Feature("number"),
        {"1243.56": HIGH, " 7 ": HIGH, "+3": HIGH, "-5": LOW, ".5": LOW, "0": LOW, "NA": NONE, "#N/A": NONE, **BLANKS},
        {"\t7\xa0": HIGH, "\u20097": HIGH, "1e3": HIGH, "1.5E-3": LOW, "TRUE": LOW, "67.4%": LOW, "$5": HIGH}
        | {"(5)": LOW, "5-": LOW, "1,243.56": HIGH, "1 243": HIGH, "3,5": HIGH, "\N{MINUS SIGN}5": LOW, "5€": HIGH}
        | dict.fromkeys(["inf", "-Infinity", "1e999", "many", "5 kg", "1_000", "--5", "5e", "e5", "1.2.3", "5²", "+"])
        | dict.fromkeys(["2024-01-31", "0x10", "12:30", "1/2"]),
    ),
    "date": (
        Feature("date", "date"),
        {"2024-02-01": LOW, "2024-03-01": HIGH, "2024-02-29 12:01": HIGH, "2024-02-29 11:59:59": LOW}
        | {"1911-11-11": NONE, "1911-11-11 00:00:00": NONE, "NA": NONE, "": NONE, "unknown": NONE, "-999": NONE},
        {"2024-02-29T11:00:00-0130": HIGH, "2024-02-29T13:00+02": LOW, "2024-02-29 12:00:00.5Z": HIGH}
        | {"31.01.2024": LOW, "13/03/2024": HIGH, "3/13/24": HIGH, "1 Mar 2024": HIGH, "2024/03/01": HIGH}
        | {"2024-02-29 01:00 PM": HIGH, "20240131": LOW, "2024-3-1": HIGH, "\t2024-03-01\xa0": HIGH, "2024-03": HIGH}
        | dict.fromkeys(["01/03/2024", "2024-13-01", "2023-02-29", "2024-04-31", "soon", "infinity"]),
    ),
    "code": (
        Feature("code", "category", ("0", "2", "4.0", "007", "True", "1.1", "1.10")),
        dict.fromkeys(["2", "2.0", "2.00", "2,0", " 2\t", "4", "4.0", "7", "007", "1", "1.0", "true", "1.10"], HIGH)
        | dict.fromkeys(["0", "false", "20", "2.5", "1.1", "2%", "2,000", "two"], LOW)
        | BLANKS,
        {},
    ),
    "town": (
        Feature("town", "category", ("Bern", "New York", "Zürich")),
        dict.fromkeys(["new york", "\tNEW YORK", "New\xa0York\xa0", "ZÜRICH\n", "Zu\u0308rich"], HIGH)
        | dict.fromkeys(["Bern", "New  York", "Łódź", "NA"], LOW)
        | BLANKS,
        {"\u3000New York": HIGH, "town": LOW},
    ),
    "city": (
        Feature("city", "category", ("Тверь", "Москва")),
        {"Москва".upper(): HIGH, "тверь": LOW},
        {"Москва".swapcase(): HIGH},
    ),
    "gene": (
        Feature("gene", "category", ("AA", "Aa", "aa")),
        {"AA": LOW, "Aa": HIGH, "\xa0aa\t": HIGH, "aA": LOW, **BLANKS},
        {},
    ),
}


def probe(feature, folder):
    """A model file that says whether its one column is low, high or missing."""
    tested = tuple(at for at, level in enumerate(feature.levels) if at and level != "1.1")
    knot = 19_782.5 if feature.kind == "date" else 2  # noon on 2024-02-29
    high = Factor(0, "among", levels=tested) if tested else Factor(0, "over", knot)
    formula = Formula(((high,), (Factor(0, "missing"),)), np.array([0.5, 0, 0]), np.array([[0.0, 0], [1, 0], [0, 2]]))
    rule = BoundaryClassifier(basis="linear").fit(np.arange(60.0)[:, None], np.arange(60) % 3).model_
    rule = with_formula(rule, formula, features=(feature,), classes=(LOW, HIGH, NONE))
    write_model(SavedModel(model=rule, missing=CODES), folder / "model.json")
    return folder / "model.json"


def in_apply(model, frame):
    frame.assign(other="a").to_csv(model.with_name("new.csv"), index=False)
    limen.apply(model, model.with_name("new.csv"), model.with_name("out.csv"), overwrite=True)
    return pd.read_csv(model.with_name("out.csv")).predicted.tolist()


def or_none(run, model, name, cell):
    """The decision for one cell, or None for a visible failure."""
    try:
        return run(model, pd.DataFrame({name: [cell]}))[0]
    except Exception as error:
        if isinstance(error, ValueError | duckdb.ConversionException) or getattr(error, "sqlstate", "")[:2] == "22":
            return None
        raise


def wrong(name, decide, must_read=True):
    _, plain, odd = SPELLINGS[name]
    decided = {cell: decide(cell) for cell in plain | odd}
    return {
        cell: decision
        for cell, decision in decided.items()
        if decision != (plain | odd)[cell] and (decision is not None or (must_read and cell in plain))
    }


@pytest.mark.parametrize("name", SPELLINGS)
def test_apply_and_a_loaded_model_read_each_spelling_rightly_or_fail(name, tmp_path):
    feature = SPELLINGS[name][0]
    model = probe(feature, tmp_path)
    assert not wrong(name, partial(or_none, in_apply, model, name))
    predict = partial(or_none, BoundaryClassifier.predict, limen.load(model), name)
    assert not wrong(name, predict, must_read=bool(feature.levels))


@pytest.mark.parametrize("name", SPELLINGS)
def test_an_export_reads_each_spelling_rightly_or_fails(name, engine, tmp_path):
    language, run = engine
    assert not wrong(name, partial(or_none, run, limen.export(probe(SPELLINGS[name][0], tmp_path), language), name))


TYPED = [
    ("number", [1.5, 3, -999, None], [LOW, HIGH, NONE, NONE], ["real", "numeric(9,2)", "text"]),
    ("number", [True, False], [LOW, LOW], ["boolean"]),
    ("code", [2, 7, 1, 0, 3, -999], [HIGH, HIGH, HIGH, LOW, LOW, NONE], ["smallint", "numeric(9,2)"]),
    ("code", [2, 4, 2.5, -999, None], [HIGH, HIGH, LOW, NONE, NONE], ["real", "double precision"]),
    ("code", [True, False], [HIGH, LOW], ["boolean"]),
    ("date", pd.to_datetime(["2024-02-03", "2024-03-02", "1911-11-11", None]), [LOW, HIGH, NONE, NONE], ["date"]),
]


@pytest.mark.parametrize(("name", "cells", "right", "types"), TYPED)
def test_typed_columns_give_one_decision_everywhere(postgres, tmp_path, name, cells, right, types):
    model, frame = probe(SPELLINGS[name][0], tmp_path), pd.DataFrame({name: cells})
    assert in_apply(model, frame) == limen.load(model).predict(frame).tolist() == right
    if name != "date":
        with pytest.warns(UserWarning, match="feature names") if name == "code" else nullcontext():
            assert limen.load(model).predict(frame.to_numpy()).tolist() == right
    for language, run in ENGINES.values():
        assert run(limen.export(model, language), frame) == right
    for kind in types:
        is_unforeseen = (name, kind) == ("number", "boolean")  # the model learned other numbers than 0 and 1
        for dialect in [None] if is_unforeseen else [None, "postgres"]:
            assert postgres(limen.export(model, "sql", dialect=dialect), frame, {name: kind}) == right
    assert in_duckdb(limen.export(model, "sql", dialect="duckdb"), frame) == right


def test_a_spreadsheet_reads_each_spelling_rightly_or_says_that_it_cannot(tmp_path):
    formulas = {name: limen.export(probe(feature, tmp_path), "excel") for name, (feature, *_) in SPELLINGS.items()}
    cells = {name: list(plain | odd) for name, (_, plain, odd) in SPELLINGS.items()}
    columns = [*cells.items(), *(case[:2] for case in TYPED), ("date", [20240131])]
    decided = in_libreoffice([(formulas[name], pd.DataFrame({name: values})) for name, values in columns], tmp_path)
    message = "a cell holds text that this formula cannot read"
    for name, decisions in zip(cells, decided, strict=False):
        found = {cell: None if said == message else said for cell, said in zip(cells[name], decisions, strict=True)}
        assert not wrong(name, found.get, must_read=False), name
        assert [cell for cell in SPELLINGS[name][1] if cell.isprintable() and found[cell] is None] == []
    assert decided[len(cells) :] == [*(case[2] for case in TYPED), [message]]


@pytest.mark.parametrize("style", ["ISO, DMY", "SQL, DMY", "SQL, MDY", "German"])
@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata", "America/St_Johns"])
def test_postgres_reads_its_dates_in_any_style_and_zone(postgres, tmp_path, style, zone):
    model, rng = probe(Feature("date", "date"), tmp_path), np.random.default_rng(0)
    minutes = np.r_[rng.integers(-400, 400, 40), rng.integers(-(10**6), 10**6, 80)]
    times = pd.DataFrame({"date": [*(pd.Timestamp("2024-02-29 12:00") + pd.to_timedelta(minutes, "min")), pd.NaT]})
    days, zoned = times.apply(lambda at: at.dt.normalize()), times.apply(lambda at: at.dt.tz_localize("UTC"))
    for kind, frame in {"date": days, "timestamp": times, "timestamptz": zoned, "text": zoned}.items():
        decided = postgres(limen.export(model, "sql"), frame, {"date": kind}, style, zone)
        assert decided == limen.load(model).predict(frame).tolist(), kind
        typed = limen.export(model, "sql", dialect="postgres")
        assert kind == "text" or postgres(typed, frame, {"date": kind}, style, zone) == decided, kind
    assert postgres(limen.export(model, "sql"), pd.DataFrame({"date": ["01/03/2024"]}), None, style) == [None]


def test_an_export_counts_days_as_the_calendar_does(engine):
    days = pd.DataFrame({"day": np.random.default_rng(0).integers(-25_000, 50_000, 60).astype("M8[D]").astype("M8[s]")})
    model = BoundaryClassifier(basis="linear").fit(days, np.arange(60) % 2).model_
    counts = np.sort(days.day.to_numpy().astype("M8[D]").astype(float))
    # One for each of these days, and nothing on the day before or after.
    terms = tuple((Factor(0, "over", day + step),) for day in counts for step in (-0.5, 0.5))
    model = with_formula(model, Formula(terms, np.array([-0.5]), np.resize([1.0, -1.0], (1, 120))))
    language, run = engine
    assert run(render(model, language), days) == [1] * 60


@pytest.mark.parametrize("name", ["amount", "400", "NA"])
@pytest.mark.parametrize("kind", ["number", "date", "category"])
def test_sqlite_decides_nothing_from_a_column_that_is_not_there(tmp_path, name, kind):
    sql = limen.export(probe(Feature(name, kind, ("a", "b") if kind == "category" else ()), tmp_path), "sql")
    assert in_sqlite(sql, pd.DataFrame({"other": [400]})) == [None]
    assert kind != "number" or in_sqlite(sql, pd.DataFrame({name: [400]})) == [HIGH]


@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
def test_an_infinity_is_never_taken_for_a_missing_value(engine, tmp_path, infinity):
    model, (language, run) = probe(Feature("number"), tmp_path), engine
    assert or_none(run, limen.export(model, language), "number", infinity) is None
    with pytest.raises(InputError, match="infinity in row 1, column 'number'"):
        limen.load(model).predict(np.array([[1], [infinity]]))
