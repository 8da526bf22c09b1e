"""A summary's figures agree with each other and with the file."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from job_inputs import SHAPE, lake, read_table, scene_values, write_labels, write_scene, write_table
from rasterio.transform import from_origin
from scene_files import read_raster, write_raster

import limen
from limen.core.phrases import percent
from limen.maths.find.assessment import Evidence, Output, Rates

FRACTION = st.one_of(st.sampled_from([0.0, 1.0]), st.floats(1e-6, 1 - 1e-6))
INNER = st.floats(1e-4, 1 - 1e-4)


def assert_one_table(found, share, figures):
    """For the fraction that is found, with a single rate or each end of its range."""
    least, most = figures["share_interval"] or (0, 1)
    assert 0 <= least <= (least if share is None else share) <= most <= 1
    if figures["miss_rate"] is not None and share is not None:
        hits = share * (1 - figures["miss_rate"])
        if figures["false_alarm_rate"] is not None:
            assert hits + (1 - share) * figures["false_alarm_rate"] == pytest.approx(found, abs=1e-9)
        low, high = figures["precision_range"] or (0, 1)
        low, high = (low, high) if figures["precision"] is None else [figures["precision"]] * 2
        assert found * low - 1e-9 <= hits <= found * high + 1e-9
    for miss_rate in figures["miss_rate_range"] or ():
        assert least * (1 - miss_rate) <= found + 1e-9 and found <= 1 - least * miss_rate + 1e-9
    for precision in figures["precision_range"] or ():
        assert found * precision <= most + 1e-9


@given(st.lists(INNER, min_size=3, max_size=3), st.lists(FRACTION, min_size=6, max_size=6), INNER, st.booleans())
@settings(max_examples=400)
def test_no_evidence_can_give_figures_that_contradict(shares, fractions, area_ratio, as_ranges):
    (low, share, high), (members, accepted, in_core, written, *misses) = sorted(shares), fractions
    rates = Rates(0.5, members, accepted), Rates(0.6, 0.5, share / 2), Rates(0.7, 0.4, 0.1)
    evidence = Evidence(share, (low, high), *rates, tuple(sorted(misses)) if as_ranges else None, None, (), as_ranges)
    hectares = written * area_ratio, (1 - written) * (1 - area_ratio)
    for output, found in ((Output(written), written), (Output(written, hectares), hectares[0] / sum(hectares))):
        figures = evidence.assess(output._replace(gain=written - accepted), in_core, 0.1)
        assert_one_table(found, figures.share, {name: getattr(figures, name) for name in figures.__struct_fields__})


def scattered_examples():
    chosen = lake() & (np.indices(SHAPE) % 2 == 0).all(axis=0) & (np.random.default_rng(0).random(SHAPE) < 0.25)
    return chosen.astype("uint8")


@pytest.mark.parametrize("drawn", [False, True])
@pytest.mark.parametrize(
    "options",
    [{}, {"acceptance": 0.09}, {"acceptance": 1}, {"share": 0.6}, {"min_pixels": 40}, {"min_pixels": 9000}],
    ids=str,
)
def test_the_figures_are_those_of_the_map(scratch, drawn, options):
    examples = write_labels() if drawn else write_raster("points.tif", 7 * scattered_examples(), nodata=0)
    result = limen.find(write_scene(), "map.tif", examples=examples, class_=7, no_neighbours=True, **options)
    assert result["found"] == (read_raster("map.tif") == 1).sum()
    assert_one_table(result["mapped_area_ha"] / result["area_ha"], result["share"], result)
    assert (result["share"] is None) == (drawn and "share" not in options)
    assert result["estimated_area_ha"] == (result["share"] and pytest.approx(result["share"] * result["area_ha"]))
    assert not re.search(r"-0|0\.0000", result.text)
    if options == {"min_pixels": 9000}:
        assert result["found"] == 0 and set(result["miss_rate_range"] or [result["miss_rate"]]) == {1}


@pytest.mark.parametrize("options", [{}, {"acceptance": 0.09}, {"false_discovery_rate": 0.01}], ids=str)
def test_the_figures_are_those_of_the_table(scratch, options):
    result = limen.find(write_table(), "out.csv", label="known", ignore="outcome", **options)
    written = read_table("out.csv")
    assert_one_table(np.mean(written["predicted"][written["known"] == ""] == "1"), result["share"], result)


def test_the_estimated_area_weighs_each_pixel_by_its_size(scratch):
    north = np.indices(SHAPE)[0] < 25
    values = scene_values() + 100 * lake().astype("uint16") + 400 * north.astype("uint16")
    place = {"crs": "EPSG:4326", "transform": from_origin(0, 80, 0.5, 0.8)}
    chosen = north & (np.indices(SHAPE) % 4 == 0).all(axis=0)
    examples = write_raster("points.tif", chosen.astype("uint8"), nodata=0, **place)
    result = limen.find(write_scene(values=values, **place), "map.tif", examples=examples)
    # A zone's area follows the sine of its latitudes.
    top, middle, bottom = np.sin(np.radians([80, 60, 3.2]))
    assert result["share"] == pytest.approx((top - middle) / (top - bottom), rel=0.15)


@pytest.mark.parametrize("name", ["developed", "forest", "water"])
def test_fewest_mistakes_from_polygons_is_no_empty_map(scratch, shared, name):
    folder = shared / "scenes/raleigh_landsat7"
    bands, options = sorted(folder.glob("lsat7*.tif")), {"label": "label", "class_": name, "criterion": "total"}
    limen.find(bands, "map.tif", examples=folder / "landsat96_polygons.shp", **options)
    found, truth = read_raster("map.tif"), read_raster(folder / "strata.tif")
    member = truth == {"developed": 1, "forest": 5, "water": 6}[name]
    assert (found == 1)[member & (found != 255)].mean() > 0.25


def test_a_rounding_error_prints_as_nothing():
    assert percent(-1e-17) == percent(-0.0) == "0%"
