import numpy as np
import pandas as pd
import pytest
from job_inputs import files_here, lake, scene_values, table_columns, write_labels, write_scene, write_table
from scene_files import read_raster

import limen

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture(scope="module", params=["fit", "find", "estimator"])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("past")
    past = write_table(folder / "past.csv")
    if request.param == "fit":
        return limen.fit(past, label="outcome", ignore="known", basis="linear")
    if request.param == "find":
        return limen.find(past, folder / "out.csv", label="known", ignore="outcome")
    frame = pd.read_csv(past)
    estimator = limen.BoundaryClassifier(basis="linear").fit(frame[["income", "debt", "region"]], frame.outcome)
    limen.save(estimator, folder / "rule.json")
    return folder / "rule.json"


def applied(model, frame, **options):
    frame.to_csv("new.csv", index=False)
    return limen.apply(model, "new.csv", "out.csv", overwrite=True, **options)


@pytest.fixture
def new():
    return pd.DataFrame(table_columns(600, seed=1))


@pytest.mark.parametrize(
    ("column", "change", "remedy"),
    [
        ("income", lambda x: x * 12, "convert it"),
        ("income", lambda x: x / 1000, "convert it"),
        ("income", lambda x: x * 2.2, "convert it"),
        ("debt", lambda x: x.where(x.index < 450, x * 100), "convert it"),
        ("debt", lambda x: x.mask(x.index == 77, -999), "-999.* with `missing`"),
        ("debt", lambda x: x * np.nan, "is empty"),
        ("region", lambda x: x.str[0], "new categories"),
    ],
)
def test_gross_change_is_refused_with_the_column_unless_forced(model, new, column, change, remedy):
    new[column] = change(new[column])
    with pytest.raises(limen.InputError, match=f"'{column}'.*{remedy}.*`force`"):
        applied(model, new)
    assert files_here() == ["new.csv"]
    forced = applied(model, new, force=True)
    assert forced["decided"] == 600 and column in forced["notes"][-1] and forced.get("share") is None


def test_a_declared_code_and_small_or_one_sided_batches_pass(model, new):
    assert applied(model, new.assign(debt=new.debt.mask(new.index < 9, -999)), missing="-999")["decided"] == 600
    gap = new[:1].assign(debt=np.nan)
    for batch in (new[:1], gap, new[new.outcome == "bad"], new.nlargest(12, "debt"), new[new.region == "south"]):
        assert applied(model, batch)["decided"] == len(batch)


def test_mild_drift_is_measured(model, new):
    assert applied(model, new)["drift"] == {}
    result = applied(model, new.assign(debt=new.debt + 3))
    assert list(result["drift"]) == ["debt"] and result["drift"]["debt"] > 0.25
    assert "drifted" in result.text


@pytest.fixture(params=[limen.find, limen.fit], ids=["find", "fit"])
def scene_model(request):
    options = {"class_": 7} if request.param is limen.find else {"basis": "linear"}
    return request.param(write_scene(), "first.tif", examples=write_labels(), **options)


def test_cloud_stays_undecided_and_the_rest_is_mapped(scene_model):
    clear = scene_values(seed=1)
    cloudy, cloud = clear.copy(), np.zeros(lake().shape, bool)
    cloud[60:90, 20:70] = True
    cloudy[:, cloud] = np.array([5000, 5200, 5400])[:, None]
    assert limen.apply(scene_model, write_scene("clear.tif", clear), "a.tif")["undecided"] == 0
    result = limen.apply(scene_model, write_scene("cloudy.tif", cloudy), "b.tif")
    before, after = read_raster("a.tif"), read_raster("b.tif")
    assert result["undecided"] == cloud.sum() and (after[cloud] == 255).all() and (after == before)[:55].all()
    assert limen.apply(scene_model, "cloudy.tif", "c.tif", force=True)["decided"] == (before != 255).sum()


def test_haze_is_refused_and_a_tile_of_one_class_is_not(scene_model):
    values = scene_values(seed=1)
    hazy = np.where(values > 0, values + np.array([330, 130, 0], "uint16")[:, None, None], 0)
    with pytest.raises(limen.InputError, match=r"haze.*green is typically"):
        limen.apply(scene_model, write_scene("hazy.tif", hazy), "hazy_map.tif")
    assert limen.apply(scene_model, write_scene("lake.tif", values * lake()), "lake_map.tif")["undecided"] == 0


def test_another_season_is_refused_and_another_clear_date_is_not(shared):
    mexico, slovenia = shared / "scenes/mexico_landsat7", shared / "scenes/slovenia_sentinel2"
    wet, dry = sorted(mexico.glob("*_stack.gtif"))
    rule = limen.fit(wet, examples=mexico / "training_data.shp", label="class", mask=8, basis="linear")
    with pytest.raises(limen.InputError, match="another season"):
        limen.apply(rule, dry, "dry.tif")
    forest = limen.find(slovenia / "scene_4.tif", "forest.tif", examples=slovenia / "lulc.tif", class_=2)
    assert limen.apply(forest, slovenia / "scene_3.tif", "clear.tif")["undecided"] < 100
    with pytest.raises(limen.InputError, match="cloud or haze"):
        limen.apply(forest, slovenia / "scene_1.tif", "hazy.tif")


def test_a_loaded_model_with_neighbours_does_not_decide_rows_alone():
    result = limen.find(write_scene(), "map.tif", examples=write_labels(), class_=7)
    with pytest.raises(limen.InputError, match="neighbouring pixels"):
        result.estimator.predict(scene_values().reshape(3, -1).T)


def test_a_loaded_model_of_a_scaled_scene_does_not_decide_raw_values():
    result = limen.fit(
        write_scene(), "map.tif", examples=write_labels(), basis="linear", scale=1e-4, no_neighbours=True
    )
    valid = read_raster("map.tif") != 255
    pixels = scene_values()[:, valid].T
    assert (result.estimator.predict(pixels.astype("f4") * np.float32(1e-4)) == read_raster("map.tif")[valid]).all()
    with pytest.raises(limen.InputError, match="scale and offset"):
        result.estimator.predict(pixels)
