import numpy as np
import pytest

from limen.assess.accuracy import Counted, Observations, Stratified, class_figures, unevenness
from limen.assess.allocation import Planner, StratifiedDraw

# Olofsson et al. (2014), Table 8: rows are the map's classes, and pixels cover 0.09 ha.
TABLE_8 = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
HECTARES = 0.09 * np.array([200_000, 150_000, 3_200_000, 6_450_000])


def by_map_class(counts, sizes, populations=np.inf):
    mapped, truths = np.nonzero(counts)
    seen = Observations(mapped, truths, mapped, counts[mapped, truths])
    return Stratified(
        seen, len(sizes), np.array(sizes), np.broadcast_to(populations, len(sizes)), np.arange(len(sizes))
    )


def holds(figure, truth):
    return figure.interval[0] <= truth <= figure.interval[1]


def test_the_worked_example_of_olofsson():
    sample = by_map_class(TABLE_8, HECTARES)
    shares, users, producers = zip(*(class_figures(sample, position) for position in range(4)), strict=True)
    areas = [share.times(HECTARES.sum()) for share in shares]
    assert [round(area.value) for area in areas] == [21_158, 11_686, 285_770, 581_386]
    assert [round(area.margin) for area in areas] == [6_158, 3_756, 15_510, 16_282]
    assert np.round([figure[:2] for figure in users], 2).tolist() == [
        [0.88, 0.07],
        [0.73, 0.1],
        [0.93, 0.04],
        [0.96, 0.02],
    ]
    # The paper's text has 0.23 and 0.01 for the second and fourth margins; these are what its equation 7 gives.
    assert np.round([figure[:2] for figure in producers], 2).tolist() == [
        [0.75, 0.21],
        [0.85, 0.25],
        [0.93, 0.03],
        [0.96, 0.02],
    ]
    assert np.round(sample.mean(np.eye(4))[:2], 2).tolist() == [0.95, 0.02]
    for area in areas:
        assert area.interval[0] <= area.value - area.margin + 1e-6
        assert area.interval[1] >= area.value + area.margin - 1e-6


@pytest.mark.parametrize(
    ("share", "users_accuracy", "omitted", "drawn", "paper_at_most"),
    [(0.4, 0.85, 0.25, (150, 200), 0.97), (0.02, 0.8, 0.004, (100, 300), 0.8)],
)
def test_intervals_hold_the_truth_even_where_the_papers_do_not(share, users_accuracy, omitted, drawn, paper_at_most):
    rng, rates, sizes = np.random.default_rng(0), np.array([users_accuracy, omitted]), np.array([share, 1 - share])
    truths = sizes @ rates, users_accuracy, share * users_accuracy / (sizes @ rates)
    held, held_by_paper, widths = [], [], []
    for members in rng.binomial(drawn, rates, (1000, 2)):
        figures = class_figures(by_map_class(np.column_stack([members, drawn - members]), sizes), 0)
        held.append(list(map(holds, figures, truths)))
        widths.append(np.ptp(figures.share.interval))
        held_by_paper.append(abs(figures.share.value - truths[0]) <= figures.share.margin)
    assert np.mean(held, axis=0).min() >= 0.93
    assert np.mean(widths) < 2 * 2 * 1.96 * np.sqrt(sizes**2 @ (rates * (1 - rates) / drawn))
    assert np.mean(held_by_paper) <= paper_at_most


def test_strata_of_another_map_give_unbiased_figures_that_hold():
    rng, sizes = np.random.default_rng(1), np.array([0.1, 0.9])
    cells = np.array([[0.1, 0.1, 0.2, 0.6], [0.8, 0.08, 0.04, 0.08]])  # of each stratum, as true * 2 + decided
    joint, strata = sizes @ cells, np.repeat([0, 1], 4)
    truths = joint[2:].sum(), joint[3] / joint[1::2].sum(), joint[3] / joint[2:].sum()
    values, held = [], []
    for _ in range(500):
        seen = Observations(strata, *np.divmod(np.arange(8) % 4, 2), rng.multinomial(150, cells).ravel())
        figures = class_figures(Stratified(seen, 2, sizes, np.full(2, np.inf), None), 1)
        values.append([figure.value for figure in figures])
        held.append(list(map(holds, figures, truths)))
    assert np.mean(values, axis=0) == pytest.approx(truths, abs=0.01)
    assert np.mean(held, axis=0).min() >= 0.92


def test_a_sample_without_mistakes_still_leaves_room_for_them():
    share, users, producers = class_figures(by_map_class(np.diag([50, 50]), [1.0, 9.0]), 0)
    assert (share.value, share.margin) == pytest.approx((0.1, 0))
    assert share.interval == pytest.approx((0.1 - 0.1 * 0.0714, 0.1 + 0.9 * 0.0714), abs=1e-4)
    assert users.interval[0] < 0.95
    assert producers.interval[0] < 0.65


def test_a_stratum_without_points_could_be_anything():
    share = class_figures(by_map_class(np.array([[10**6, 0], [0, 0]]), [0.97, 0.03]), 1).share
    assert share.value == pytest.approx(0.03)
    assert share.interval[0] == pytest.approx(0, abs=1e-6)


def test_rows_that_are_all_labelled_leave_no_doubt():
    share = class_figures(by_map_class(np.array([[8, 2], [5, 85]]), [10.0, 90.0], [10, 90]), 0).share
    assert (share.value, share.margin, *share.interval) == pytest.approx((0.13, 0, 0.13, 0.13))


def test_cost_is_the_weighted_mean_and_turns_with_its_sign():
    costs, sample = np.array([[0.0, 5], [1, 0]]), by_map_class(np.array([[40, 10], [5, 45]]), [0.2, 0.8])
    cost, gain = sample.mean(costs), sample.mean(-costs)
    assert cost.value == pytest.approx(0.2 * 0.2 * 1 + 0.8 * 0.1 * 5) == Counted(sample.proportions).mean(costs).value
    assert gain.interval == pytest.approx((-cost.interval[1], -cost.interval[0]))


def test_only_points_that_chance_cannot_explain_are_uneven():
    rng, expected = np.random.default_rng(0), np.full(25, 8.0)
    assert all(unevenness(seen, expected) == 0 for seen in rng.multinomial(200, expected / 200, 200))
    assert unevenness(np.repeat([40, 0], [5, 20]), expected) > 10


def planner(shares, units=10**9):
    count = len(shares)
    return Planner(np.array(shares), np.broadcast_to(units, count), np.full(count, np.inf), np.arange(count) == 0, 0.8)


@pytest.mark.parametrize("share", [0.03, 0.4, 0.9])
def test_a_planned_sample_has_the_wanted_precision_when_the_guess_is_right(share):
    sizes, mistaken = np.array([share, 1 - share]), 0.2 * min(share, 1 - share)
    counts = planner(sizes).for_precision(0.03)
    members = np.random.default_rng(0).binomial(counts, [1 - mistaken / share, mistaken / (1 - share)], (4000, 2))
    assert 1.96 * np.std(members / counts @ sizes) / share == pytest.approx(0.03, rel=0.05)


def test_a_given_size_is_met_exactly_and_rare_strata_get_their_floor():
    assert planner([0.5, 0.5]).for_size(301).sum() == 301
    counts = planner([0.899, 0.1, 0.001], [10**6, 10**5, 7]).for_size(400)
    assert (counts.sum(), counts[2]) == (400, 7)
    assert counts[1] >= 50


def test_a_draw_takes_units_in_proportion_to_their_size_whatever_the_blocks():
    strata, sizes = np.arange(60_000) % 2, np.repeat([1.0, 3.0], 30_000)
    results = []
    for blocks in (1, 17):
        draw = StratifiedDraw(np.array([900, 5]), seed=0)
        for part in np.array_split(np.arange(60_000), blocks):
            draw.add(strata[part], sizes[part])
        results.append(draw.drawn())
    numbers, drawn_strata = results[0]
    assert np.array_equal(*results)
    assert np.bincount(drawn_strata).tolist() == [900, 5]
    assert (strata[numbers] == drawn_strata).all()
    assert len(set(numbers)) == 905
    assert np.mean(numbers >= 30_000) == pytest.approx(0.75, abs=0.04)
