import pytest
from numpy.testing import assert_array_equal
from table_files import save

from limen.data.tables.costs import read_costs
from limen.errors import InputError

CLASSES = ("bad", "good")


@pytest.mark.parametrize(
    "text",
    [
        "true,bad,good\nbad,0,5.5\ngood,1,0\n",
        "decision,bad,good\nbad,0,1\ngood,5.5,0\n",
        "Costs\n\nActual \\ Predicted;GOOD;Bad\nbad;5,5;\ngood;-;1\n",
        "true,bad,good,remark\nbad,0,5.5,dear\ngood,1,0,\nIn euros,,,\n",
    ],
)
def test_the_corner_says_which_way_round_a_file_is(tmp_path, text):
    assert_array_equal(read_costs(save(tmp_path, text), CLASSES), [[0, 5.5], [1, 0]])


def test_the_published_matrix_of_computing_jobs_is_turned_round(shared):
    costs = read_costs(shared / "tables" / "hpc_jobs_costs.csv", ("VF", "F", "M", "L"))
    assert_array_equal(costs[3], [10, 5, 1, 0])


@pytest.mark.parametrize(
    ("line", "classes"),
    [
        ("bad as good=5", CLASSES),
        (" GOOD as bad = 1; Bad AS good=5", CLASSES),
        ("<=50K as >50K=5,>50K as <=50K=1", ("<=50K", ">50K")),
        ("sold as is as new, boxed=5", ("sold as is", "new, boxed")),
        ("0 as 1=5", (0, 1)),
    ],
)
def test_a_line_gives_the_true_class_first(line, classes):
    assert_array_equal(read_costs(line, classes), [[0, 5], [1, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",bad,good\nbad,0,5\ngood,1,0\n", "corner cell does not say"),
        ("true/predicted,bad,good\nbad,0,5\ngood,1,0\n", "corner cell does not say"),
        ("true,bad,good\nbad,0,5\nfine,1,0\n", "no row for the class 'good'; it has 'bad', 'fine'"),
        ("true,bad,good,good\nbad,0,5,4\ngood,1,0,0\n", "more than one column for the class 'good'"),
        ("true,bad,good,fair\nfair,1,1,0\nbad,0,5,1\ngood,1,0,1\n", "has a row for 'fair'"),
        ("true,bad,good\nbad,0,\ngood,1,0\n", "row 'bad', column 'good' has no cost"),
        ("true,bad,good\nbad,0,inf\ngood,1,0\n", "'inf' is infinite"),
        ("true,bad,good\nbad,5,0\ngood,1,3\n", "for a true 'bad' the right decision costs more"),
        ("true,bad,good\nbad,0,0\ngood,0,0\n", "every decision costs the same"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_costs(save(tmp_path, text), CLASSES)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bad:good=5", 'as in "bad as good=5, good as bad=1"'),
        ("bad as good=2,5", "cannot read '5'"),
        ("bad as fine=5", "no class 'fine'; the classes are 'bad', 'good'"),
        ("bad as good=5, BAD as good=2", "given twice"),
        ("bad as good=uniform_keys", "'uniform_keys' is neither a number nor a column"),
    ],
)
def test_a_bad_line_is_refused(line, message):
    with pytest.raises(InputError, match=message):
        read_costs(line, CLASSES)


def test_decisions_made_already_may_lack_a_class_or_a_further_decision(tmp_path):
    notes, path = [], save(tmp_path, "true,bad,good,fair\nfair,1,1,0\nbad,0,5,1\ngood,1,0,1\n")
    assert_array_equal(read_costs(path, CLASSES, notes=notes), [[0, 5], [1, 0]])
    assert notes == ["The costs for 'fair' play no part, as no such class occurs."]
    further = save(tmp_path, "true,bad,good,refer\nbad,0,5,1\ngood,1,0,1\n")
    assert_array_equal(read_costs(further, CLASSES, notes=notes), [[0, 5], [1, 0]])
    assert notes[1:] == ["The costs for 'refer' play no part, as that is never decided."]
