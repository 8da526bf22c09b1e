"""What a lender or a clinic asks of fit: reasons, referrals, held-out rows and the usual figures."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from job_inputs import write_labels, write_scene
from scene_files import read_raster
from scipy.stats import ks_2samp
from sklearn.metrics import precision_score, recall_score, roc_auc_score

import limen

pytestmark = pytest.mark.usefixtures("scratch")

REFER = "bad as good=6, bad as refer=0.7, good as refer=0.4"


def loans(count=900, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": np.arange(count),
            "issued": pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(count), "D"),
            "debt": rng.normal(size=count).round(3),
            "home": rng.choice(["own", "rent"], count),
            "amount": rng.uniform(1, 20, count).round(2),
        }
    )
    return frame.assign(
        outcome=np.where(2 * frame.debt + (frame.home == "rent") + rng.logistic(size=count) > 1.5, "bad", "good")
    )


def saved(frame, name="loans.csv"):
    frame.to_csv(name, index=False)
    return name


def fit(frame=None, output=None, **options):
    return limen.fit(
        saved(loans() if frame is None else frame), output, **{"label": "outcome", "basis": "linear"} | options
    )


def usual_figures(decided, weights=None):
    is_bad, taken, risk = decided.outcome == "bad", decided.predicted == "bad", decided.probability_bad
    return {
        "auc": roc_auc_score(is_bad, risk, sample_weight=weights),
        "sensitivity": recall_score(is_bad, taken, sample_weight=weights),
        "specificity": recall_score(~is_bad, ~taken, sample_weight=weights),
        "precision": precision_score(is_bad, taken, sample_weight=weights),
    } | ({"ks": ks_2samp(risk[is_bad], risk[~is_bad]).statistic} if weights is None else {})


def assert_figures(summary, decided, weights=None):
    right = usual_figures(decided, weights)
    assert summary["positive_class"] == "bad"
    assert {name: summary[name] for name in right} == pytest.approx(right, abs=1e-4)


@pytest.mark.parametrize(
    ("suffix", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet), ("xlsx", pd.read_excel)]
)
def test_the_output_has_each_classes_probability_and_the_reasons(suffix, read):
    result = fit(output=f"out.{suffix}", reasons=5, costs="bad as good=4")
    decided, model = read(f"out.{suffix}"), result.estimator
    assert list(decided.columns[6:11]) == ["predicted", "score", "probability", "probability_bad", "probability_good"]
    assert decided.iloc[:, 9:11].to_numpy() == pytest.approx(model.predict_proba(loans()), abs=1e-6)
    assert decided.probability.equals(
        decided.probability_bad.where(decided.predicted == "bad", decided.probability_good)
    )
    reasons = decided.filter(like="reason_").astype(object)
    assert reasons.where(reasons.notna(), None).to_numpy().tolist() == model.reasons(loans(), 5).tolist()
    assert limen.fit(f"out.{suffix}", label="outcome", basis="linear")["features"] == result["features"]


def test_a_further_decision_is_the_same_from_a_line_and_from_a_file_either_way_round():
    Path("true.csv").write_text("true,refer,good,bad\ngood,0.4,0,1\nbad,0.7,6,\n")
    Path("decision.csv").write_text("decision,bad,good\nbad,0,1\nrefer,0.7,0.4\ngood,6,0\n")
    result = fit(output="out.csv", costs=REFER, report="page.html")
    decided = pd.read_csv("out.csv")
    assert (result["classes"], result["decisions"]) == (["bad", "good"], ["bad", "good", "refer"])
    assert result["cost"] == pytest.approx(np.vdot(result["confusion"], [[0, 6, 0.7], [1, 0, 0.4]]) / 900)
    assert decided.probability.isna().equals(decided.predicted == "refer") and min(result["counts"]) > 50
    spent = np.vdot(pd.crosstab(decided.outcome, decided.predicted), result["costs"]) / 900
    for costs in (REFER, "true.csv", "decision.csv"):
        assert fit(costs=costs)["formula"] == result["formula"]
        checked = limen.check("out.csv", label="outcome", costs=costs)
        assert checked["cost"] == pytest.approx(spent)
        assert_figures(checked, decided)


def test_a_stake_may_be_a_feature_and_price_a_referral():
    costs = "bad as good=amount, good as bad=amount, bad as refer=2, good as refer=2"
    without = fit(costs=costs)
    assert "amount" not in without["features"] and "`learn_from_costs`" in without.text
    result = fit(output="out.csv", costs=costs, learn_from_costs=True)
    decided = pd.read_csv("out.csv")
    assert decided.amount[decided.predicted == "refer"].mean() > decided.amount.mean() + 1
    assert fit(costs=costs, features="debt,amount")["features"] == ["debt", "amount"]
    spent = np.where(decided.predicted == "refer", 2, decided.amount * (decided.predicted != decided.outcome))
    assert limen.check("out.csv", label="outcome", costs=costs)["cost"] == pytest.approx(spent.mean())
    assert result["costs_by_row"]


def test_a_map_keeps_its_codes_beside_a_further_decision():
    costs = "3 as visit=0.1, 7 as visit=0.1"
    result = limen.fit(
        write_scene(), "map.tif", examples=write_labels(), basis="linear", costs=costs, probabilities="p.tif"
    )
    codes = read_raster("map.tif")
    assert result["codes"] == [3, 7, 1] and result["counts"] == [(codes == code).sum() for code in (3, 7, 1)]
    assert (codes == 1).any() and np.isnan(read_raster("p.tif")[codes == 1]).all()


def test_a_later_period_is_judged_as_a_second_file_is_and_never_learned_from():
    frame = loans().assign(share=lambda frame: 1 + frame.id % 3)
    options = {"costs": "bad as good=amount", "weight": "share"}
    by_period = fit(frame, "out.csv", holdout_from="issued=2022-08-24", **options)
    by_file = fit(frame[:600], holdout=saved(frame[600:], "later.csv"), ignore="issued", **options)
    assert by_period["formula"] == by_file["formula"] and by_period["examples"]["used"] == 600
    later = pd.read_csv("out.csv")[600:]
    spent = np.where(later.outcome == "bad", later.amount, 1) * (later.predicted != later.outcome)
    for holdout in (by_period["holdout"], by_file["holdout"]):
        assert (holdout["rows"], holdout["cost"]) == (300, pytest.approx(np.average(spent, weights=later.share)))
        assert_figures(holdout, later, later.share)
    assert fit(frame, holdout_from="id>=600", ignore="issued", **options)["holdout"]["cost"] == holdout["cost"]
    assert not by_file["caveats"] and "100% of the held-out rows repeat" in fit(holdout="loans.csv")["caveats"][0]


def test_the_cross_validation_has_the_usual_figures():
    result = fit()
    held = result.validation
    decided = loans().assign(
        predicted=np.array(["bad", "good"])[held.decisions], probability_bad=held.probabilities[:, 0]
    )
    assert_figures(result, decided)
    assert f"{result['auc']:.3f}" in result.text and fit(costs="good as bad=3")["positive_class"] == "good"


def test_check_pairs_scores_with_the_truth_in_order_by_key_and_in_a_sample():
    limen.apply(fit(), saved(loans().drop(columns="outcome"), "new.csv"), "out.csv")
    decided = pd.read_csv("out.csv").assign(outcome=loans().outcome)
    assert_figures(limen.check("out.csv", "loans.csv", label="outcome"), decided)
    some = decided.sample(500, random_state=0)
    assert_figures(limen.check("out.csv", saved(some[["id", "outcome"]], "some.csv"), label="outcome", key="id"), some)
    limen.sample("out.csv", "sample.csv", size=200)
    sample = pd.read_csv("sample.csv")
    drawn = decided.iloc[sample.sample_row - 1]
    checked = limen.check("out.csv", saved(sample.assign(truth=drawn.outcome.to_numpy()), "sample.csv"))
    assert_figures(checked, drawn, (sample.strat_size / sample.groupby("stratum").id.transform("size")).to_numpy())


def test_a_number_that_gives_away_the_label_is_named():
    frame = loans()
    is_bad, noise = frame.outcome == "bad", np.random.default_rng(1).random(900)
    for values, sign in [
        (is_bad * 90 + noise * 30, "alone tells the classes apart"),
        (is_bad * noise * (frame.id % 2), "is the same in all rows but"),
        (np.where(is_bad & (frame.id % 2 > 0), noise, np.nan), "is missing in all rows but"),
    ]:
        assert f"'late' {sign}" in " ".join(fit(frame.assign(late=values))["caveats"])
    assert not fit(frame.assign(late=is_bad * 2 + 3 * noise))["caveats"]


def test_the_summary_of_many_classes_stays_short():
    rng = np.random.default_rng(0)
    classes = np.arange(600) % 25
    frame = pd.DataFrame(rng.normal(size=(25, 10))[classes] + rng.normal(size=(600, 10)), columns=list("abcdefghij"))
    result = fit(frame.assign(outcome=classes))
    assert result["formula"].count("\n") > 150 > 2 * result.text.count("\n")
    assert limen.export(result, "text") == result["formula"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": "bad as god=5"}, "no class 'god'.* also \"good as god=COST\""),
        ({"holdout_from": "issued=2030-01-01"}, "no labelled row lies from"),
        ({"holdout_from": "issued=1/2/2022"}, "no number or date"),
        ({"holdout_from": "home=2022"}, "line 2, column 'home'"),
        ({"holdout_from": "issued"}, "give COLUMN=START"),
        ({"holdout": "odd.csv"}, "line 3, column 'outcome': 'ugly' is none of the classes"),
        ({"holdout": "odd.csv", "holdout_from": "id=5"}, "give only one"),
        ({"holdout": "odd.csv", "output": "odd.csv", "overwrite": True}, "is also an input"),
        ({"reasons": 2}, "name that with `output`"),
        ({"reasons": -1, "output": "out.csv"}, "from 1 to 50"),
        ({"learn_from_costs": True}, "needs `costs` to name a column"),
    ],
)
def test_mistakes_are_named(options, message):
    saved(loans(2).assign(outcome=["bad", "ugly"]), "odd.csv")
    with pytest.raises(limen.InputError, match=message):
        fit(loans(200), **options)


def test_held_out_rows_need_only_the_formulas_columns_and_are_checked():
    frame = loans().assign(customer=lambda frame: "c" + (frame.id % 450).astype(str))
    options = {"features": "debt,amount", "max_terms": 1}
    lacking = fit(frame[:600], holdout=saved(frame[600:].drop(columns="amount"), "later.csv"), **options)
    assert lacking["holdout"] | {"data": ""} == fit(frame[:600], holdout=frame[600:], **options)["holdout"] | {
        "data": ""
    }
    [caveat] = fit(frame[:600], holdout=frame[600:].assign(debt=123 * frame.debt), **options)["caveats"]
    assert "held-out rows are unlike" in caveat and "'debt' runs from" in caveat
    [caveat] = fit(frame, holdout_from="id=300", group="customer", **options)["caveats"]
    assert caveat.startswith("50% of the held-out rows share a `group`")


def test_a_direction_that_the_rows_contradict_is_named():
    wrong, right = (fit(monotonic_cst={"debt": sign})["formula"] for sign in (1, -1))
    assert 'values of debt were left out: `monotonic_cst` has "good" grow more likely' in wrong
    assert "left out" not in right


def test_a_recall_takes_any_spelling_of_its_class_and_weights_under_any_index():
    assert fit(min_recall={"BAD": 0.9})["formula"] == fit(min_recall={"bad": 0.9})["formula"]
    frame = loans().sample(frac=0.8, random_state=0)
    model = limen.BoundaryClassifier(basis="linear", min_recall={"bad": 0.9})
    kinds = frame.amount, frame.amount.tolist(), frame.amount.to_numpy()
    assert len({model.fit(frame[["debt"]], frame.outcome, weights).formula() for weights in kinds}) == 1


def test_a_rule_with_a_recall_is_not_judged_by_a_constant_that_breaks_it():
    result = fit(min_recall={"bad": 0.97}, report="page.html")
    caught = f"catches {round(100 * result['sensitivity'])}% of bad"
    assert caught in Path("page.html").read_text() and "does not keep the recall" in " ".join(result.text.split())


def test_repeated_rows_are_noticed_although_a_column_is_absent():
    [caveat] = fit(features="debt,amount", max_terms=1, holdout=loans().drop(columns="amount"))["caveats"]
    assert caveat.startswith("100% of the held-out rows repeat")


def test_python_takes_the_command_lines_spellings():
    spelt = fit(basis="scorecard", monotonic_cst="DEBT=1, amount=-1", min_recall="bad=90%", scaling="600,50,20")
    typed = fit(
        basis="scorecard", monotonic_cst={"debt": 1, "amount": -1}, min_recall={"bad": 0.9}, scaling=(600, 50, 20)
    )
    assert spelt.text == typed.text
    with pytest.raises(limen.InputError, match="`schedule`: 'x' is no number"):
        fit(solver="paper", schedule="2,x")


def test_equal_points_have_equal_risks_and_dates_may_be_text():
    frame = loans().astype({"issued": str})
    estimator = limen.fit(frame, label="outcome", basis="scorecard", terms=14).estimator
    rows = frame[list(estimator.feature_names_in_)]
    assert "issued" in rows and len(set(estimator.predict_proba(rows)[:, 0])) == len(set(estimator.points(rows)))
    assert (estimator.predict(pl.from_pandas(rows)) == estimator.predict(rows)).all()


def test_check_finds_the_decisions_beside_a_feature_called_score():
    fit(loans().rename(columns={"debt": "score"}), "decided.csv")
    assert limen.check("decided.csv", label="outcome").text == (
        limen.check("decided.csv", label="outcome", column="predicted_2").text
    )
