import numpy as np
import pandas as pd
import pytest
from job_inputs import files_here, table_columns, write_labels, write_scene
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import PolynomialFeatures

import limen
from limen.model_file.file import read_model

pytestmark = pytest.mark.usefixtures("scratch")

LOANS = pd.DataFrame(table_columns(400))
NUMBERS, KNOWN = LOANS[["income", "debt"]].to_numpy(), (LOANS["known"] == "bad").to_numpy()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("SignificanceClassifier", {"criterion": "total", "miss_cost": 2}),
        ("BoundaryClassifier", {"costs": [[0, 1], [4, 0]], "max_terms": 5}),
    ],
)
@pytest.mark.parametrize(("X", "y"), [(NUMBERS, KNOWN), (LOANS[["income", "region"]], LOANS["known"])])
def test_a_loaded_estimator_is_whole(kind, options, X, y):
    model = getattr(limen, kind)(random_state=3, **options).fit(X, y)
    limen.save(model, "model.json")
    loaded = limen.load("model.json")
    assert type(loaded) is type(model)
    np.testing.assert_equal(loaded.get_params(), model.get_params())
    learned = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    assert [name for name in learned if not hasattr(loaded, name)] == []
    for method in ("predict", "decision_function", "predict_proba"):
        np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))
    np.testing.assert_array_equal(clone(loaded).fit(X, y).predict(X), model.predict(X))


def test_a_model_that_holds_code_is_refused_with_the_reason():
    for model, message in (
        (limen.SignificanceClassifier(statistic=LogisticRegression()), "LogisticRegression, which is code"),
        (limen.BoundaryClassifier(basis=PolynomialFeatures()), "transformer, which is code"),
    ):
        with pytest.raises(limen.InputError, match=message):
            limen.save(model.fit(NUMBERS, KNOWN), "model.json")
    with pytest.raises(limen.InputError, match="no fitted limen model"):
        limen.save(limen.BoundaryClassifier(), "model.json")
    assert files_here() == []


def test_saving_replaces_a_file_only_when_told_to():
    model = limen.BoundaryClassifier(basis="linear").fit(NUMBERS, KNOWN)
    limen.save(model, "model.json")
    with pytest.raises(limen.InputError, match="replace it with `overwrite`"):
        limen.save(model.fit(NUMBERS[:, :1], KNOWN), "model.json")
    limen.save(model, "model.json", overwrite=True)
    assert limen.load("model.json").n_features_in_ == 1


def test_a_scene_model_keeps_its_bands_until_it_is_refitted():
    model = limen.fit(write_scene(), examples=write_labels(), basis="linear").estimator
    limen.save(model, "scene.json")
    limen.save(model.fit(NUMBERS, KNOWN), "table.json")
    assert read_model("scene.json").bands.names == ("green", "red", "nir")
    assert read_model("table.json").bands is None
