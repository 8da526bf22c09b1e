import numpy as np
import pytest

import limen
from limen.core.features import numbered_features
from limen.core.sample import Sample
from limen.maths.find.settings import FindSettings
from limen.maths.find.several.learn import learn_multi_finder


def four_clouds(labelled, sought, closed=False, known=40, **settings):
    """The model, and new rows with the cloud of each."""
    clouds = np.arange(4000) % 4
    rows, new = np.random.default_rng(0).normal(size=(2, 4000, 4)) + 4 * np.eye(4)[clouds]
    labels = np.where((np.arange(4000) < 4 * known) & (clouds < labelled), clouds, -1)
    sample = Sample(rows, numbered_features(4), labels, tuple("abcd"[:labelled]), sought=sought, closed=closed)
    return learn_multi_finder(sample, FindSettings(**settings)), new, clouds


@pytest.mark.parametrize(("labelled", "sought", "closed"), [(4, 4, True), (2, 2, False), (3, 2, False)])
def test_rows_take_their_class_or_none_with_probabilities_that_agree(labelled, sought, closed):
    model, rows, clouds = four_clouds(labelled, sought, closed)
    results = model.results(rows, ["probabilities", "probability"])
    expected = np.array([*"abcd"[:sought], *["other"] * (4 - sought)])[clouds]
    right, probabilities = model.labels[results.decisions] == expected, results.layers["probabilities"]
    assert right.mean() > 0.94
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=0), 1, atol=1e-5)
    np.testing.assert_allclose(results.layers["probability"], probabilities.max(axis=0), atol=1e-6)
    assert results.layers["probability"].mean() == pytest.approx(right.mean(), abs=0.07)


@pytest.mark.parametrize(("known", "closed"), [(1, True), (2, True), (2, False)])
def test_the_fewest_examples_still_tell_distant_classes_apart(known, closed):
    model, rows, clouds = four_clouds(4, 4, closed, known)
    assert np.mean(model.labels[model.results(rows, ()).decisions] == np.array(list("abcd"))[clouds]) > 0.5


def test_a_setting_for_one_class_is_refused():
    with pytest.raises(limen.InputError, match="`share` is for finding one class"):
        four_clouds(2, 2, share=0.2)
