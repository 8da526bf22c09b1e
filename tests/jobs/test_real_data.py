"""The commands on real scenes and tables."""

import json

import numpy as np
import pytest
from job_inputs import read_table, run_limen
from scene_files import read_raster

import limen


def test_the_forest_of_raleigh_is_found_from_its_polygons(shared, tmp_path):
    folder = shared / "scenes" / "raleigh_landsat7"
    bands = sorted(path.name for path in folder.glob("lsat7_2000_*.tif"))
    examples = ["--examples", "landsat96_polygons.shp", "--label", "label", "--class", "forest"]
    run = run_limen("find", *bands, *examples, "-o", tmp_path / "forest.tif", "--json", cwd=folder)
    assert run.returncode == 0, run.stderr
    summary, found = json.loads(run.stdout), read_raster(tmp_path / "forest.tif")
    decided, forest = found != 255, read_raster(folder / "strata.tif") == 5
    assert (summary["examples"]["used"], summary["decided"], decided.sum()) == (749, 135_092, 135_092)
    assert (np.mean(found[decided & forest] == 0) + np.mean(found[decided & ~forest] == 1)) / 2 < 0.29
    assert {"outside", "on_nodata"} <= summary["examples"].keys()
    promised = "acceptance threshold found share share_interval miss_rate false_alarm_rate precision mapped_area_ha"
    assert {*promised.split(), "estimated_area_ha", "estimated_area_interval_ha"} <= summary.keys()


@pytest.mark.parametrize(
    ("scene", "files", "examples", "label", "class_", "used", "hectares"),
    [
        ("indian_pines", "indian_pines_envi.hdr", "indian_pines_labels.tif", None, 14, 1265, None),
        ("amazon_landsat5", "*.TIF", "polygons.gpkg", "class", "water", 795, 8007),
        ("amazon_sentinel2", "sen2.tif", "polygons.geojson", "class", "village", 614, 581.3),
        ("slovenia_sentinel2", "scene_4.tif", "lulc.tif", None, 3, 1777, 101),
        ("mexico_landsat7", "LE70220491999322EDC01_stack.gtif", "training_data.shp", "class", "forest", 383, 5625),
    ],
)
def test_find_runs_on_other_scenes(shared, tmp_path, scene, files, examples, label, class_, used, hectares):
    folder = shared / "scenes" / scene
    data = sorted(folder.glob(files))
    result = limen.find(data, tmp_path / "map.tif", examples=folder / examples, label=label, class_=class_)
    assert result["examples"]["used"] == used
    assert result["area_ha"] == (hectares and pytest.approx(hectares, rel=0.003))
    assert used / 2 < result["found"] < result["decided"]


@pytest.mark.parametrize(("table", "class_"), [("landsat.csv", "cotton_crop"), ("oregano_nir.csv.gz", "Oregano")])
def test_find_runs_on_real_tables(shared, tmp_path, table, class_):
    limen.find(shared / "tables" / table, tmp_path / "found.csv", label="class", class_=class_)
    columns = read_table(tmp_path / "found.csv")
    found, examples = columns["predicted"] == "1", columns["class"] == class_
    assert found[examples].mean() > found[~examples].mean() + 0.3
