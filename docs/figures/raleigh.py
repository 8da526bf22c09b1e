"""Redraw the README's map: python docs/figures/raleigh.py"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

import limen

EXAMPLES = Path(__file__).parents[2] / "examples"

with tempfile.TemporaryDirectory() as folder:
    labels = {"examples": EXAMPLES / "raleigh_polygons.gpkg", "label": "label", "class_": "forest"}
    result = limen.find(EXAMPLES / "raleigh.tif", Path(folder, "forest.tif"), **labels)
    figure, axis = plt.subplots(figsize=(5, 4.6), layout="constrained")
    limen.MapDisplay.from_result(result, ax=axis)
    figure.savefig(Path(__file__).with_suffix(".jpg"), dpi=110, bbox_inches="tight")
