"""Scorecards: known cards are recovered, and the printed card is the model for every input."""

import json
import sqlite3

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import limen
from limen.core.features import Feature
from limen.maths.rule.scorecard.ranges import learn_bins

COSTS = [[0, 1], [3, 0]]


def loans(count=3_000, seed=0):
    """With the true risk: 1.5 more log-odds up to an income of 50, 1 for renting, and 2 for a missing debt."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.uniform(3, 143, count),
            "home": rng.choice(["own", "rent", "parents"], count, p=[0.5, 0.3, 0.2]),
            "debt": np.where(rng.random(count) < 0.15, np.nan, rng.normal(size=count)),
            "noise": rng.normal(size=count),
        }
    )
    risks = expit(-2.4 + 1.5 * (X.income <= 50) + (X.home == "rent") + 2 * X.debt.isna()).to_numpy()
    return X, (rng.random(count) < risks) * 1, risks


def card(costs=COSTS, **options):
    return limen.BoundaryClassifier(costs, "scorecard", **options)


def by_hand(described, row):
    """The score as a clerk adds it up, who must find exactly one line for each feature."""
    total = described["base_points"]
    for each in described["features"]:
        value, lines = row[each["feature"]], each["lines"]
        if pd.isna(value):
            found = [line for line in lines if line.get("missing")]
        elif "over" in lines[0]:
            found = [
                line
                for line in lines[:-1]
                if (line["over"] is None or value > line["over"]) and (line["up_to"] is None or value <= line["up_to"])
            ]
        else:
            found = [line for line in lines if value in line.get("categories", ())]
            found = found or [line for line in lines if line.get("other")]
        [line] = found
        total += line["points"]
    return total


def odd_rows():
    columns = [[-1e9, 0, 50, 50.001, 1e9, np.nan], ["own", "rent", "parents", "boat", None], [np.nan, 0.0], [np.nan, 9]]
    return pd.MultiIndex.from_product(columns, names=["income", "home", "debt", "noise"]).to_frame(index=False)


def test_a_known_card_is_recovered_with_its_risks():
    X, y, risks = loans(8_000)
    model = card().fit(X, y)
    points = {each["feature"]: {x["text"]: x["points"] for x in each["lines"]} for each in model.scorecard_["features"]}
    assert points == {
        "debt": {"any value": 0, "missing": 4},
        "income": {"up to 50": 3, "over 50": 0, "missing": 3},
        "home": {'"own", "parents"': 0, '"rent" or any other': 2, "missing": 2},
    }
    assert np.abs(model.predict_proba(X)[:, 1] - risks).max() < 0.04


@pytest.mark.parametrize("scaling", [(), (600, 50, 20)])
@pytest.mark.parametrize("names", [(0, 1), ("good", "bad")])
@pytest.mark.parametrize("refers", [False, True])
def test_the_card_is_the_model_for_every_input(scaling, names, refers, tmp_path):
    X, y, _ = loans(1_000)
    costs = pd.DataFrame(COSTS, names, names).join(pd.DataFrame({"refer": 0.55} if refers else {}, names))
    limen.save(card(costs, terms=8, scaling=scaling).fit(X, np.array(names)[y]), tmp_path / "card.json")
    model, rows = limen.load(tmp_path / "card.json"), pd.concat([odd_rows(), X[:100]], ignore_index=True)
    described, scores = model.scorecard_, model.points(rows)
    assert scores.tolist() == [by_hand(described, row) for row in rows.to_dict("records")]
    decisions = [[x["decision"] for x in described["bands"] if x["from"] <= score <= x["to"]] for score in scores]
    assert decisions == [[decision] for decision in model.predict(rows)]
    assert len(described["bands"]) == 2 + refers and described["risk_of"] == names[1]
    line, chances = described["log_odds"], model.predict_proba(rows)
    np.testing.assert_allclose(
        logit(chances[:, list(model.classes_).index(names[1])]), line["at_zero"] + line["per_point"] * scores, atol=1e-9
    )
    for each in described["risks"]:  # the table's decision is the cheapest at the table's risk
        assert each["decision"] == costs.columns[np.argmin([1 - each["risk"], each["risk"]] @ costs.to_numpy())]
    np.testing.assert_allclose(
        model.explain(rows).sum(axis=1) + model.baseline_, model.decision_function(rows), atol=1e-9
    )
    rows.to_sql("cases", database := sqlite3.connect(":memory:"))
    query = f"SELECT {limen.export(model, 'sql', value='score')}, {limen.export(model, 'sql')} FROM cases"
    exported = [(score, str(decision)) for score, decision in database.execute(query)]
    database.close()
    assert exported == [(score, str(decision)) for score, decision in zip(scores, model.predict(rows), strict=True)]


def test_scaled_points_double_the_odds_against_the_dearer_class():
    X, y, _ = loans()
    model = card(scaling=(600, 50, 20)).fit(X, y)
    good, bad = model.predict_proba(X).T
    np.testing.assert_allclose(good / bad, 50 * 2 ** ((model.points(X) - 600) / 20))
    assert np.array_equal(model.decision_function(X) > 0, model.predict(X))
    assert "The odds of 1 halve with every 20 points." in model.formula()


@pytest.mark.parametrize("names", [(0, 1), ("good", "bad")])
@pytest.mark.parametrize("blanks", [0, 100])
def test_the_scale_holds_wherever_other_categories_stand(names, blanks):
    X, y, _ = loans(1_500)
    X = X.assign(home=X.home.replace("own", "rent").mask(X.index < blanks))
    y = np.where(X.home == "parents", y * (X.noise > 1), y)
    model = card(pd.DataFrame(COSTS, names, names), scaling=(600, 50, 20)).fit(X, np.array(names)[y])
    assert "home" in model.formula()
    risks = model.predict_proba(X)[:, list(model.classes_).index(names[1])]
    np.testing.assert_allclose((1 - risks) / risks, 50 * 2 ** ((model.points(X) - 600) / 20))


@pytest.mark.parametrize("names", [(0, 1), ("good", "bad")])
@pytest.mark.parametrize("sign", [1, -1])
def test_leaving_blank_what_was_always_filled_in_never_pays(names, sign):
    X, y, _ = loans(1_500)
    X["income"] *= sign
    model = card(pd.DataFrame(COSTS, names, names), scaling=(600, 50, 20)).fit(X, np.array(names)[y])
    for withheld in ({"income": np.nan}, {"home": None}, {"home": "boat"}):
        gains = model.points(X.assign(**withheld)) - model.points(X)
        assert gains.min() < gains.max() == 0


def test_neither_the_seed_nor_the_order_of_rows_nor_copies_change_the_card():
    X, y, _ = loans(600)
    expected, order = card().fit(X, y).formula(), np.random.default_rng(1).permutation(600)
    assert card(random_state=7).fit(X.iloc[order], y[order]).formula() == expected
    assert card().fit(pd.concat([X] * 3), np.tile(y, 3)).formula() == expected


def test_the_steps_go_where_the_costs_put_the_boundary():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, (6_000, 1))
    y = rng.random(6_000) < x[:, 0] / 100
    for miss, even in ((4, 20), (1, 50), (0.25, 80)):
        [(step,)] = card([[0, 1], [miss, 0]], max_terms=1).fit(x, y).model_.discriminant.terms
        assert abs(step.knot - even) <= 15


def test_weights_and_costs_by_row_act_as_the_matrix_does():
    X, y, _ = loans()
    expected = card(terms=3).fit(X, y).predict(X)
    assert np.array_equal(card(None, terms=3).fit(X, y, 1 + 2 * y).predict(X), expected)
    assert np.array_equal(card(None, terms=3).fit(X, y, row_costs=np.array(COSTS)[y]).predict(X), expected)
    assert not np.array_equal(card(None, terms=3).fit(X, y).predict(X), expected)


def test_referring_with_costs_by_row_gets_the_cheapest_cutoffs():
    X, y, _ = loans()
    stakes = np.random.default_rng(1).uniform(1, 5, len(y))
    costs = pd.DataFrame({0: stakes * y, 1: 1.0 - y, "refer": 0.55})
    model = card(None).fit(X, y, row_costs=costs)
    scores, table = model.points(X), costs[[0, "refer", 1]].to_numpy()
    ends = range(scores.min() - 1, scores.max() + 1)
    least = min(table[range(len(y)), (scores > a) * 1 + (scores > b)].sum() for a in ends for b in ends if a <= b)
    assert sum(costs[decision][at] for at, decision in enumerate(model.predict(X))) == pytest.approx(least)
    assert "refer" in model.predict(X)


def test_a_column_that_only_names_the_group_earns_no_points():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 25)
    X = pd.DataFrame({"branch": groups.astype(str), "a": rng.normal(size=1_000), "b": rng.normal(size=1_000)})
    y = rng.random(1_000) < rng.choice([0.1, 0.9], 40)[groups]
    assert card(None).fit(X, y).model_.size.terms > 0
    assert card(None).fit(X, y, groups=groups).formula().startswith("Always decide")


@pytest.mark.parametrize("direction", [1, -1])
def test_a_monotone_feature_keeps_its_direction(direction):
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(2, 2_000))
    labels = (rng.random(2_000) < expit(columns[0] ** 2 - 1 + columns[1])) * 1
    line = np.c_[np.linspace(-9, 9, 200), np.zeros(200)]
    free, held = (
        np.diff(limen.BoundaryClassifier(basis="scorecard", monotonic_cst=given).fit(columns.T, labels).points(line))
        for given in ({}, {0: direction})
    )
    assert (direction * free).min() < 0 == (direction * held).min() < (direction * held).max()


def test_ends_are_round():
    rng = np.random.default_rng(0)

    def ends(column, kind="number"):
        return learn_bins(Feature("x", kind), np.asarray(column, float), np.ones(len(column))).ends

    assert (ends(rng.uniform(1_000, 99_000, 5_000)) % 500 == 0).all()
    assert all(len(repr(end)) <= 6 for end in ends(rng.uniform(0.01, 0.2, 5_000)).tolist())
    assert ends(rng.integers(0, 5, 1_000)).tolist() == [0, 1, 2, 3]
    assert ends(np.arange(1_000) < 3).tolist() == [0]
    assert 1298 not in ends(np.repeat([1000, 1200, 1298, 1300, 1400, 1500], 100))
    assert pd.to_datetime(ends(rng.integers(10_000, 20_000, 5_000), "date"), unit="D").is_month_end.all()


def test_flags_and_dates_read_as_such():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(0, 3_000, 2_000), "D")
    X = pd.DataFrame({"opened": days, "insured": rng.random(2_000) < 0.3})
    y = rng.random(2_000) < 0.1 + 0.5 * (X.opened > "2019-12-31") + 0.35 * X.insured
    texts = [line["text"] for each in card(None, terms=2).fit(X, y).scorecard_["features"] for line in each["lines"]]
    assert texts == ["up to 2019-12-31", "after 2019-12-31", "missing", "up to 0 (false)", "over 0 (true)", "missing"]


def test_a_decision_that_never_pays_is_named():
    X, y, _ = loans(600)
    text = card(pd.DataFrame(COSTS).assign(refer=0.9)).fit(X, y).formula()
    assert 'At no score does it pay to decide "refer".' in text


@pytest.mark.parametrize("scaling", [(), (600, 50, 20)])
def test_odd_tables_give_a_card(scaling):
    X, y, _ = loans(300)
    X = X.assign(empty=np.nan, same=1.0, huge=X.income * 1e100, tiny=X.income * 1e-200, id=X.index.astype(str))
    for rows, labels, costs in (
        (X, y, COSTS),
        (X[:4], [0, 1, 0, 1], COSTS),
        (X[["empty", "same"]], y, COSTS),
        (X, X.income > 50, COSTS),
        (X, np.arange(300) == 0, COSTS),
        (X, y, [[0, 1], [1e9, 0]]),
        (X, y, [[0, 1], [0, 0]]),
    ):
        model = card(costs, scaling=scaling).fit(rows, labels)
        spent = np.array(costs)[np.array(labels) * 1]
        assert spent[range(len(spent)), model.predict(rows) * 1].sum() <= spent.sum(axis=0).min()
        assert "Start from" in model.formula() and np.isfinite(model.predict_proba(rows)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scaling": (600, 50)}, "such as .600, 50, 20"),
        ({"scaling": (600, 0, 20)}, "such as .600, 50, 20"),
        ({"scaling": 20}, "such as .600, 50, 20"),
        ({"scaling": (600, 50, 20), "basis": "auto"}, "choose that `basis` too"),
        ({"solver": "paper"}, "no whole points"),
        ({"screen": 1}, "limit it with `max_terms`"),
        ({}, "hold 3 classes.*join them into two"),
    ],
)
def test_what_a_card_cannot_do_is_refused(options, message):
    X, _, _ = loans(60)
    with pytest.raises(limen.InputError, match=message):
        card(None).set_params(**options).fit(X, np.arange(60) % 3)


def test_the_job_prints_reports_and_applies_the_card(tmp_path):
    X, y, _ = loans(800)
    X = X.replace("rent", "<b>rent")
    X.assign(outcome=np.array(["good", "bad"])[y]).to_csv(table := tmp_path / "loans.csv", index=False)
    saved, page = tmp_path / "card.json", tmp_path / "card.html"
    options = {"basis": "scorecard", "scaling": (600, 50, 20), "max_terms": 3, "model": saved, "report": page}
    result = limen.fit(table, label="outcome", costs="bad as good=3", **options)
    described = json.loads(json.dumps(result["scorecard"]))
    assert f'Decide "good" at a score of {described["bands"][1]["from"]} or more, otherwise "bad".' in str(result)
    assert '<td class="words">&#34;&lt;b&gt;rent&#34; or any other</td>' in page.read_text()
    limen.apply(saved, table, tmp_path / "decided.csv", reasons=1)
    decided = pd.read_csv(tmp_path / "decided.csv")
    assert decided["score"].tolist() == [by_hand(described, row) for row in X.to_dict("records")]
    assert set(decided["reason_1"][X.debt.isna() & (decided["predicted"] == "bad")]) == {"debt is missing"}

    stored = json.loads(saved.read_text())
    stored["model"]["discriminant"]["coefficients"]["values"][0] = 0.5
    saved.write_text(json.dumps(stored))
    with pytest.raises(limen.InputError, match="not that of a scorecard"):
        limen.load(saved)


@pytest.mark.parametrize("wanted", [0, 1])
def test_a_card_keeps_its_recall_and_directions_in_whole_points(wanted):
    X, y, _ = loans(1_000)
    new, truths, _ = loans(20_000, seed=1)
    options = {"min_recall": {wanted: 0.9}, "monotonic_cst": {"income": 1}, "scaling": (600, 50, 20)}
    model = card(**options).fit(X, y)
    assert (card().fit(X, y).predict(new[truths == wanted]) == wanted).mean() < 0.9
    assert (model.predict(new[truths == wanted]) == wanted).mean() >= 0.9
    assert (model.decision_function(X.assign(income=99)) >= model.decision_function(X.assign(income=9))).all()
    assert model.points(X).tolist() == [by_hand(model.scorecard_, row) for row in X.to_dict("records")]


def test_a_high_recall_leaves_a_card_that_still_passes_some_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5_000, 12))
    y = rng.random(5_000) < expit(0.25 * X.sum(axis=1) - 2)
    flagged = card(None, min_recall={True: 0.9}).fit(X[:1_000], y[:1_000]).predict(X[1_000:])
    assert flagged[y[1_000:]].mean() >= 0.9 and flagged.mean() < 0.95


def test_a_recall_of_the_other_class_does_not_turn_the_card_over():
    X, y, _ = loans()
    model = card(min_recall={0: 0.97}, scaling=(600, 50, 20)).fit(X, y)
    assert model.scorecard_["risk_of"] == 1
    assert (model.points(X.assign(income=np.nan)) <= model.points(X)).all()


@pytest.mark.parametrize(("others", "risky"), [(0.9, 1), (0.3, 0)])
def test_without_costs_the_risk_is_of_the_plainly_rarer_class_or_else_of_1(others, risky):
    X, y, _ = loans()
    kept = np.r_[np.flatnonzero(y == 1), np.flatnonzero(y == 0)[: int(others * y.sum())]]
    assert card(None).fit(X.iloc[kept], y[kept]).scorecard_["risk_of"] == risky
