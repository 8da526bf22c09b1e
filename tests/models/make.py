"""Learn the stored models and record their decisions: python tests/models/make.py

Run this only before a version of the format is released, or to start the folder of a new version. Afterwards the files
stand for what users have on their disks, and must keep giving the same decisions.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from job_inputs import lake, scene_values, table_columns, write_labels, write_scene, write_table
from scene_files import read_raster, write_raster
from stored_models import decisions

import limen
from limen.model_file.file import VERSION

_REFER = "bad as good=5, bad as refer=0.5, good as refer=0.5"
TABLE_MODELS = {
    **{
        f"find_{statistic}": (limen.find, {"label": "known", "ignore": "outcome", "statistic": statistic})
        for statistic in ("auto", "gaussian", "mixture", "rule")
    },
    "fit_auto": (limen.fit, {"label": "outcome", "ignore": "known", "costs": "bad as good=5", "missing": "-999"}),
    "fit_scorecard": (limen.fit, {"label": "outcome", "ignore": "known", "basis": "scorecard", "costs": _REFER}),
    "fit_classes": (limen.fit, {"label": "region", "ignore": "known", "terms": 4}),
    "fit_paper": (limen.fit, {"label": "region", "ignore": "known", "basis": "quadratic", "solver": "paper"}),
}


def make(folder, scratch):
    folder.mkdir(exist_ok=True)
    new = table_columns(60, seed=1)
    new["income"], new["region"][3] = ["", *new["income"][1:]], "west"
    write_table(folder / "rows.csv", new)
    write_scene(folder / "scene.tif", scene_values(seed=1)[:, 16:48, 16:64], compress="deflate")

    loans = write_table(scratch / "loans.csv", table_columns(400))
    for name, (job, options) in TABLE_MODELS.items():
        job(loans, scratch / "out.csv", model=folder / f"{name}.json", overwrite=True, **options)
    scene, labels = write_scene(scratch / "scene.tif"), write_labels(scratch / "labels.tif")
    limen.find(scene, scratch / "map.tif", examples=labels, class_=7, model=folder / "find_scene.json", overwrite=True)
    limen.fit(scene, examples=labels, model=folder / "fit_scene.json", overwrite=True)
    marks = read_raster(labels)
    marks[45:48, 60:63] = 9  # counter-examples that the map must correct
    labels = write_raster(scratch / "classes.tif", marks, nodata=0)
    model = folder / "find_classes_scene.json"
    limen.find(scene, scratch / "map.tif", examples=labels, class_=[7, 3], not_=9, model=model, overwrite=True)
    study, bad = limen.Study(loans, label="known", ignore="outcome"), table_columns(400)["outcome"] == "bad"
    study.answer({each.id: bad[each.row] for each in study.ask(20)})
    study.write(model=folder / "find_answers.json", overwrite=True)
    study = limen.Study(scene, examples=labels, class_=7)
    study.answer({each.id: lake()[each.row, each.column] for each in study.ask(20)})
    study.write(model=folder / "find_answers_scene.json", overwrite=True)

    for model in folder.glob("*.json"):
        model.with_suffix(".decisions").write_text(decisions(model, scratch) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(__file__).parent / f"version_{VERSION}", Path(scratch))
