import numpy as np
import pytest

from limen import InputError
from limen.core.features import Feature, numbered_features
from limen.core.sample import Quota, Sample
from limen.maths.rule import learn
from limen.maths.rule.learn import learn_formula, learn_rule
from limen.maths.rule.problem import split_rows
from limen.maths.rule.reasons import contributions
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.terms import Factor
from limen.maths.rule.validation import cross_validate
from limen.maths.rule.wording import term_text
from limen.model_file.file import read_model, write_model
from limen.model_file.schema import SavedModel

EVEN = 1 - np.eye(2)


def fit(rows, labels, costs=EVEN, features=None, run=learn_rule, by_row=(), **settings):
    features = features or numbered_features(rows.shape[1])
    settings = RuleSettings(**{"max_terms": 8} | settings)
    return run(Sample(rows, features, labels * 1, tuple(range(len(costs))), **dict(by_row)), costs, settings)


def terms_of(rule):
    return [term_text(term, rule.features) for term in rule.discriminant.terms]


def noisy_line(count, seed=0, width=4):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, width))
    return rows, 2 * rows[:, 0] - rows[:, 1] + rng.logistic(size=count) > 0


def test_a_line_among_noise_gives_a_line():
    assert sorted(terms_of(fit(*noisy_line(1000, width=10)))) == ["x0", "x1"]


def test_a_sharp_corner_is_found_exactly_despite_heavy_tails():
    rows = np.random.default_rng(0).standard_cauchy((3000, 5)).round()
    rule = fit(rows, (rows[:, 1] > 0) & (rows[:, 3] <= 2))
    assert terms_of(rule) == ["[x1 > 0.5] * [x3 <= 2.5]"]


def test_a_threshold_on_a_measurement_falls_between_the_classes():
    rows = np.random.default_rng(0).random((5000, 2))
    labels = rows[:, 0] > 0.61803
    assert np.array_equal(fit(rows, labels).decide(rows), labels)


def test_a_product_is_found_though_neither_factor_tells_anything_alone():
    rows = np.random.default_rng(0).normal(size=(2000, 8))
    labels = rows[:, 2] * rows[:, 6] > 0
    rule = fit(rows[:1000], labels[:1000])
    assert np.mean(rule.decide(rows[1000:]) == labels[1000:]) > 0.95


def test_levels_that_act_alike_share_one_term_and_idle_levels_get_none():
    rng = np.random.default_rng(0)
    rows = rng.integers(0, [12, 400], (3000, 2)).astype(float)
    labels = np.isin(rows[:, 0], (1, 4, 5, 9)) ^ (rng.random(3000) < 0.1)
    features = tuple(Feature(name, "category", tuple(map(str, range(size)))) for name, size in (("a", 12), ("b", 400)))
    assert terms_of(fit(rows, labels, features=features)) == ['[a in {"1", "4", "5", "9"}]']


def test_being_missing_can_itself_be_a_term():
    rows, labels = noisy_line(1500)
    rows[labels & (np.arange(1500) % 2 == 0), 3] = np.nan
    assert "[x3 is missing]" in terms_of(fit(rows, labels))


def test_the_few_useful_columns_of_a_wide_table_are_found():
    assert {0, 1} <= set(fit(*noisy_line(300, width=600), max_terms=4).discriminant.used)


@pytest.mark.parametrize("basis", ["auto", "linear", "quadratic"])
def test_units_and_offsets_do_not_matter(basis):
    rows, labels = noisy_line(3000)
    labels ^= rows[:, 2] > 1
    moved = rows * [1e-9, 1e7, 3.3, 1] + [0, -1e8, 1e9, 273.15]
    first, second = (fit(each[:1000], labels[:1000], basis=basis).decide(each[1000:]) for each in (rows, moved))
    assert np.mean(first == second) > 0.995


def test_row_order_threads_and_the_scale_of_weights_and_costs_do_not_matter(monkeypatch):
    rows, labels = noisy_line(400)
    weights, costs = np.random.default_rng(1).uniform(0.5, 2, 400), np.array([[0, 1], [3, 0.0]])
    first = fit(rows, labels, costs, by_row={"weights": weights})
    monkeypatch.setenv("LIMEN_THREADS", "1")
    second = fit(rows[::-1], labels[::-1], costs * 64 + [[5], [-7]], by_row={"weights": weights[::-1] / 1024})
    assert first.formula() == second.formula()


def test_another_point_of_the_path_can_be_picked():
    rule = fit(*noisy_line(500), terms=5)
    assert rule.size.terms == rule.path.chosen == 5
    assert len(rule.path.costs) == 9
    assert rule.path.costs[2] < rule.path.costs[0] - 5 * rule.path.errors[0]


def test_a_class_that_is_never_likeliest_is_decided_where_it_is_the_safe_choice():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 1))
    labels = np.where(rng.random(3000) < 0.05, 1, 2 * (3 * rows[:, 0] + rng.logistic(size=3000) > 0))
    costs = np.array([[0, 1, 10], [1, 0, 1], [10, 1, 0.0]])
    assert fit(rows, labels, costs).decide(np.array([[-2.0], [0], [2]])).tolist() == [0, 1, 2]


def test_narrowing_ignores_far_rows_that_mislead_logistic_regression():
    rng = np.random.default_rng(0)
    rows = np.r_[rng.normal(size=(1900, 1)), rng.normal(8, 0.1, (100, 1))]
    rule = fit(rows, (rows[:, 0] > 0) & (rows[:, 0] < 7), basis="linear")
    assert rule.history.costs[0] > 0.1
    assert rule.history.costs[rule.history.chosen] < 0.06


def test_costs_by_row_move_the_boundary_with_the_stake():
    rng = np.random.default_rng(0)
    stake, labels = rng.uniform(0, 20, 4000), rng.random(4000) < 0.1
    row_costs = np.column_stack([labels * stake, np.ones(4000)])  # acting costs 1 and pays above a stake of 10
    rule = fit(stake[:, None], labels, by_row={"row_costs": row_costs})
    assert rule.decide(np.array([[5.0], [15]])).tolist() == [0, 1]
    assert rule.probabilities(np.array([[5.0], [15]]))[:, 1] == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize(("costs", "decision"), [([[0, 1], [1, 2]], 0), ([[1, 1], [3, 0]], 1)])
def test_a_decision_that_never_costs_more_is_always_made(costs, decision):
    rows, labels = noisy_line(200)
    rule = fit(rows, labels, np.array(costs, float))
    assert set(rule.decide(rows)) == {decision}
    assert "region is empty" in rule.notes[0]


@pytest.mark.parametrize("basis", ["auto", "quadratic"])
@pytest.mark.parametrize("solver", ["auto", "paper"])
def test_columns_without_information_give_the_best_constant(basis, solver):
    rows = np.tile([3.0, np.nan], (60, 1))
    rule = fit(rows, np.arange(60) < 20, np.array([[0, 1], [5, 0.0]]), basis=basis, solver=solver)
    assert rule.size.terms == 0
    assert set(rule.decide(rows)) == {1}


def test_a_sample_of_a_large_table_keeps_the_rare_class_and_its_prior(monkeypatch):
    monkeypatch.setattr(learn, "QUOTA", Quota(4000))
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100_000, 1))
    labels = 2 * rows[:, 0] - 7 + rng.logistic(size=100_000) > 0
    positions, factors = Quota(4000).draw(labels * 1, seed=0)
    assert labels[positions].sum() == labels.sum()
    assert factors.sum() == pytest.approx(100_000)
    assert fit(rows, labels, basis="linear").probabilities(rows)[:, 1].mean() == pytest.approx(labels.mean(), rel=0.2)


def test_a_formula_from_examples_against_unlabelled_rows_separates_the_class():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4000, 2)) + np.outer(np.arange(4000) >= 2000, [3, 0])
    is_example = np.arange(4000) < 1000
    sample = Sample(rows, numbered_features(2), is_example * 1, (0, 1), weights=1 + 2.0 * is_example)
    formula = learn_formula(sample, RuleSettings(max_terms=5))
    assert np.mean((formula.score(rows) > 0) != (np.arange(4000) < 2000)) < 0.0668 + 0.015


def test_effects_add_up_to_the_score():
    rows, labels = noisy_line(600)
    rule = fit(rows, labels ^ (rows[:, 2] > 0))
    scores = rule.standings(rows)
    added = contributions(rule.discriminant, rule.means, rows).sum(axis=0)
    assert added - added.mean() == pytest.approx(scores - scores.mean())


@pytest.mark.parametrize("solver", ["auto", "paper"])
def test_a_stored_rule_is_whole(solver, tmp_path):
    rows, labels = noisy_line(300)
    rule = fit(rows, labels + 1 * (rows[:, 2] > 1), 1 - np.eye(3), solver=solver, max_terms=3)
    write_model(SavedModel(model=rule), tmp_path / "rule.json")
    loaded = read_model(tmp_path / "rule.json").model
    assert loaded.formula() == rule.formula()
    read, made = (each.results(rows, ["score", "probability"]) for each in (loaded, rule))
    np.testing.assert_equal(read, made)
    assert np.array_equal(loaded.path.costs, rule.path.costs)


def test_groups_stay_whole_and_every_row_is_held_out_once():
    groups = np.arange(200) // 7
    splits = split_rows(groups % 3, groups, enough=1000, seed=0)
    assert sorted(np.concatenate([held_out for _, held_out in splits])) == list(range(200))
    assert not any(set(groups[training]) & set(groups[held_out]) for training, held_out in splits)


def test_validation_adds_up():
    rows, labels = noisy_line(500)
    costs = np.array([[0, 1], [4, 0.0]])
    result = fit(rows, labels, costs, run=cross_validate, basis="linear")
    assert result.cost == pytest.approx(costs[labels * 1, result.decisions].mean())
    assert result.cost == pytest.approx((result.confusion * costs).sum() / 500) == result.confusion_costs.sum()
    assert (result.constant_decision, result.constant_cost) == (1, pytest.approx(1 - labels.mean()))
    assert result.saving > 0.15


def test_validation_is_not_fooled_by_selection_copies_or_groups():
    rng = np.random.default_rng(0)
    rows, labels = np.repeat(rng.normal(size=(60, 30)), 4, axis=0), np.repeat(np.arange(60) % 2, 4)
    copied = fit(rows, labels, run=cross_validate, max_terms=5)
    jittered = rows + rng.normal(0, 0.01, rows.shape)
    grouped = fit(jittered, labels, run=cross_validate, max_terms=5, by_row={"groups": np.arange(240) // 4})
    assert min(copied.cost, grouped.cost) > 0.38


def test_a_class_in_one_polygon_is_still_learned_and_validation_says_so():
    rows, labels = noisy_line(300)
    groups = np.where(labels, 0, 1 + np.arange(300) % 6)
    result = fit(rows, labels, run=cross_validate, max_terms=3, by_row={"groups": groups})
    assert result.cost < 0.3
    assert result.caveats == ("All rows of 1 lie in one polygon or group, so its figures are too good.",)


@pytest.mark.parametrize("copies", [1, 4, 50])
def test_a_table_of_two_patterns_is_learned(copies):
    rows = np.tile([[0.0], [1]], (copies, 1))
    rule = fit(rows, rows[:, 0] > 0)
    assert rule.decide(rows[:2]).tolist() == [0, 1]
    assert ("Too few rows" in rule.formula()) == (copies < 5)


def test_a_value_too_large_to_compute_with_is_refused():
    with pytest.raises(InputError, match=r"'x0' holds a value of size 1.7e\+308; make it missing"):
        fit(np.array([[0], [1], [-1.7e308]]), np.array([0, 1, 1]))


def test_validation_refuses_a_class_with_one_row():
    with pytest.raises(InputError, match="the class 1 has 1 row"):
        fit(np.arange(9.0)[:, None], np.arange(9) == 0, run=cross_validate)


def test_validation_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    result = fit(rng.normal(size=(3000, 30)), rng.random(3000) < 0.5, run=cross_validate)
    assert result.cost > 0.5 - 3 * result.cost_error


def test_validation_counts_the_folds_that_chose_each_term():
    result = fit(*noisy_line(1000), run=cross_validate, basis="additive")
    terms = [(Factor(0, "over", 0.3),), (Factor(1),), (Factor(2), Factor(3))]
    assert result.times_chosen(terms, numbered_features(4)) == {"[x0 > 0.3]": 5, "x1": 5, "x2 * x3": 0}


@pytest.mark.parametrize("seed", range(5))
def test_the_folds_that_are_run_hold_every_large_class(seed):
    groups = np.r_[np.arange(500) % 50, np.full(990, 50), np.arange(51, 61)]
    labels = (groups >= 50) * 1
    held_out = np.concatenate([rows for _, rows in split_rows(labels, groups, 100, seed)])
    assert labels[held_out].mean() > 1 / 3
