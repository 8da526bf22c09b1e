import pytest

from limen.core.phrases import number, percent
from limen.errors import with_flags
from limen.jobs.text.decisions import decision_words, rate

RARE = {
    "command": "find",
    "class": "water",
    "unit": "pixel",
    "decided": 100_000,
    "unlabelled": 100_000,
    "found": 6_000,
    "area_ha": 1000.0,
    "mapped_area_ha": 60.0,
    "criterion": "balanced",
    "threshold_chosen": True,
    "formula": None,
    "share": 0.01,
    "share_given": False,
    "share_interval": [0.008, 0.013],
    "miss_rate": 0.04,
    "false_alarm_rate": 0.051,
    "precision": 0.16,
    **dict.fromkeys(("miss_rate_range", "false_alarm_rate_range", "precision_range")),
    "accepted_by_total": 0.009,
    "examples": {"used": 149, "drawn": 149, "outside": 0, "on_nodata": 203},
    "features": ["red", "nir"],
    "left_out": {},
    "caveats": [],
    "notes": [],
    "outputs": {"output": "water.tif"},
}


def words(**changes):
    return " ".join(decision_words(RARE | changes).split())


def test_a_rare_class_is_told_apart_from_its_balanced_map():
    text = words()
    assert text.startswith("Found water on 60.0 of 1,000 ha (6.0%; 6,000 of 100,000 pixels).")
    assert "Estimated area 10.0 ha (1.0%), 90% interval 8.00 to 13.0 ha" in text
    assert "6.0 times the class's estimated size" in text
    assert "`criterion` total counts every mistake alike, and would find 9.00 ha" in text
    assert "149 pixels used; 203 on nodata" in text


@pytest.mark.parametrize("changes", [{"share": 0.05}, {"criterion": "total"}, {"threshold_chosen": False}])
def test_nothing_is_said_of_the_balanced_criterion_where_it_is_not_the_cause(changes):
    assert "`criterion`" not in words(**changes)


def test_a_withheld_figure_comes_with_its_reason():
    ranges = {"precision_range": None, "miss_rate": None, "miss_rate_range": [0.05, 0.4]}
    text = words(
        share=None, share_interval=None, precision=None, **ranges, caveats=["One polygon cannot show the variety."]
    )
    assert "area" not in text
    assert "Precision" not in text
    assert "Miss rate 5.0% to 40% of the class" in text
    assert "One polygon cannot show the variety." in text


@pytest.mark.parametrize(
    ("extremes", "text"),
    [
        ((0.066, 1), ""),
        ((0, 0.97), ""),
        ((0.6, 1), "at least 60%"),
        ((0, 0.3), "at most 30%"),
        ((0.00901, 0.00904), "0.90%"),
        ((0.2, 0.5), "20% to 50%"),
    ],
)
def test_a_range_is_told_by_the_ends_that_say_something(extremes, text):
    assert rate(None, extremes) == text


def test_the_assumptions_are_named_only_with_the_figures_that_rest_on_them():
    assert "random draw from the class. The other figures also assume" in words()
    assert "other figures" not in words(share=None)
    assert "assume" not in words(share=None, miss_rate=None, miss_rate_range=None)


def test_options_become_the_flags_of_the_command():
    assert with_flags("`class_`, `not_` or `no_counter_examples`") == "--class, --not or --no-counter-examples"


def test_names_from_a_file_cannot_steer_the_terminal():
    assert "\x1b" not in words(features=["\x1b[2Jred"])


def test_figures_are_never_rounded_to_nothing_or_everything():
    fractions = (0, 1e-7, 0.00012, 0.996, 0.99999, 1)
    assert list(map(percent, fractions)) == ["0%", "under 0.001%", "0.012%", "99.6%", "over 99.9%", "100%"]
    assert [number(value) for value in (0.012345, 12.345, 1234567.8)] == ["0.0123", "12.3", "1,234,568"]
