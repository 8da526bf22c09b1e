"""What is timed. This module imports nothing heavy, because a child process starts with its parent's peak memory."""

import shlex
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple


class Call(NamedTuple):
    """A method of one of `calls.MODELS`, on generated rows."""

    model: str
    method: str
    rows: int
    width: int
    dtype: str


class Case(NamedTuple):
    """Each side is a `Call` or a command line. `tenth` is limen's command on a tenth of the data."""

    name: str
    limen: Call | str
    peers: dict[str, Call | str]
    tenth: str | None = None


DTYPES = ("float32", "float64", "uint16")
FIND_IN_TABLE = "limen find {} --label known --ignore outcome"
FIT_TABLE = "limen fit {} --label outcome --ignore known --costs '1 as 0=5'"
POLYGONS = "--examples polygons-{}.gpkg --label cover"

# Files that a command makes. Other inputs are made by generate.py, from their names.
RECIPES = {
    "rule.json": f"{FIT_TABLE.format('table-10000.csv')} --model rule.json",
    "logistic.pickle": "script fit_table_linear table-10000.csv logistic.pickle",
    "finder.json": f"limen find scene-500x12.tif {POLYGONS.format(500)} --class 1 -o out.tif --model finder.json",
    "cube.json": f"limen find scene-400x200.bil {POLYGONS.format(400)} --class 1 -o out.tif --model cube.json",
    "map.tif": "limen apply finder.json scene-4000x12.tif -o map.tif",
    "decided.parquet": "limen apply rule.json table-2000000.parquet -o decided.parquet",
}


def method(model, name, rows, width, dtype, peers):
    """`peers` gives the name of each peer's like method."""
    theirs = {peer: Call(peer, its, rows, width, dtype) for peer, its in peers.items()}
    return Case(f"{model}.{name} {rows:,} x {width} {dtype}", Call(model, name, rows, width, dtype), theirs)


def learning():
    for rows, width in [(2_000, 10), (20_000, 10), (2_000, 200)]:
        yield method("find", "fit", rows, width, "float32", {"pulearn bagging": "fit"})
    yield method("formula", "fit", 2_000, 10, "float32", {"pulearn bagging": "fit"})
    yield method("gaussian", "fit", 2_000, 10, "float32", {"EmpiricalCovariance": "fit"})
    yield method("mixture", "fit", 2_000, 10, "float32", {"GaussianMixture": "fit"})
    for rows, width in [(2_000, 10), (200_000, 10), (2_000, 200)]:
        yield method("rule", "fit", rows, width, "float64", {"tuned threshold": "fit", "boosting": "fit"})
    for model in ("linear", "paper"):
        yield method(model, "fit", 200_000, 10, "float64", {"logistic regression": "fit"})


def predicting():
    distances = {"EmpiricalCovariance": "mahalanobis", "Spectral Python": "rx"}
    for shape in [*((1_000_000, 10, dtype) for dtype in DTYPES), (100_000, 200, "float32")]:
        yield method("gaussian", "decision_function", *shape, distances)
    yield method("mixture", "score_samples", 1_000_000, 10, "float32", {"GaussianMixture": "score_samples"})
    shapes = [*((500_000, 10, dtype) for dtype in DTYPES), (100_000, 200, "float32")]
    for shape in shapes:
        yield method("find", "predict", *shape, {"random forest": "predict"})
    for name in ("predict_proba", "p_values", "outsiders"):
        yield method("find", name, *shapes[0], {"random forest": "predict_proba"})
    for shape in shapes:
        yield method("rule", "predict", *shape, {"boosting": "predict"})
    for name in ("predict_proba", "decision_function"):
        yield method("rule", name, *shapes[1], {"boosting": name})
    yield method("linear", "predict", *shapes[1], {"logistic regression": "predict"})


def one_row():
    yield method("find", "predict", 1, 10, "float64", {"random forest": "predict"})
    yield method("gaussian", "predict", 1, 10, "float64", {"EmpiricalCovariance": "mahalanobis"})
    yield method("rule", "predict", 1, 10, "float64", {"logistic regression": "predict"})


def small_jobs():
    table, scene = "table-10000.csv", "scene-500x12.tif"
    forest = {"forest script": f"script map_with_forest {scene} labels-500.tif out.tif"}
    find = f"limen find {scene} {POLYGONS.format(500)} --class 1 -o out.tif"
    yield Case("--help", "limen --help", {})
    yield Case("export", "limen export rule.json --to sql", {})
    yield Case("apply, 500 x 500 x 12", f"limen apply finder.json {scene} -o out.tif", {})
    yield Case("find, 500 x 500 x 12", find, forest)
    yield Case("find, six classes, 500 x 500 x 12", find.replace(" --class 1", ""), forest)
    yield Case("find --report, 500 x 500 x 12", f"{find} --report out.html", {})
    yield Case("fit, 500 x 500 x 12", f"limen fit {scene} {POLYGONS.format(500)} -o out.tif", forest)
    yield from on_table(table, "10,000 rows of CSV")


def on_table(table, title):
    output = f"out.{table.rpartition('.')[2]}"
    apply = {"pandas, logistic": f"script apply_to_table logistic.pickle {table} {output}"}
    yield Case(f"apply, {title}", f"limen apply rule.json {table} -o {output}", apply)
    find = {"pandas, forest": f"script find_in_table {table} {output}"}
    yield Case(f"find, {title}", f"{FIND_IN_TABLE.format(table)} -o {output}", find)
    fit = {"pandas, boosting": f"script fit_table {table} out.pickle"}
    yield Case(f"fit, {title}", FIT_TABLE.format(table), fit)


def tables():
    yield from on_table("table-300000.csv", "300,000 rows of CSV")
    yield from on_table("table-2000000.parquet", "2,000,000 rows of Parquet")
    sample = {"pandas": "script sample_table decided.parquet out.csv"}
    yield Case("sample, 2,000,000 rows of Parquet", "limen sample decided.parquet --size 200 -o out.csv", sample)
    check = {"pandas": "script check_table decided.parquet"}
    yield Case("check, 2,000,000 rows of Parquet", "limen check decided.parquet --label outcome", check)


def scenes():
    for scene, side, model, title in [
        ("scene-4000x12.tif", 4000, "finder.json", "4,000 x 4,000 x 12 GeoTIFF"),
        ("scene-1000x200.bil", 1000, "cube.json", "1,000 x 1,000 x 200 ENVI"),
    ]:
        read = {"reading it": f"script read_scene {scene}"}
        yield Case(f"find, {title}", f"limen find {scene} {POLYGONS.format(side)} --class 1 -o out.tif", read)
        yield Case(f"apply, {title}", f"limen apply {model} {scene} -o out.tif", read)
    read = {"reading it": "script read_scene map.tif"}
    yield Case("sample, 4,000 x 4,000 map", "limen sample map.tif -o out.gpkg", read)
    yield Case("check, 4,000 x 4,000 map", "limen check map.tif --truth everywhere-4000.tif --class 1", read)


def tenfold(name, command, size, tenth):
    return Case(name.format(f"{size:,}"), command.format(size), {}, command.format(tenth))


def growth():
    find = "limen find scene-{0}x12.tif --examples polygons-{0}.gpkg --label cover --class 1 -o out.tif"
    yield tenfold("find, {0} x {0} x 12 GeoTIFF", find, 4000, 1265)
    apply = "limen apply rule.json table-{0}.parquet -o out.parquet"
    yield tenfold("apply, {} rows of Parquet", apply, 2_000_000, 200_000)


def large():
    """Files of up to 5 GB, each beside one of a tenth the size."""
    find = "limen find scene-{0}x12.tif --examples everywhere-{0}.tif --class 1 -o out.tif"
    yield tenfold("find, {0} x {0} x 12 GeoTIFF, a sixth of it examples", find, 12_000, 3795)
    apply = "limen apply finder.json scene-{0}x12.tif -o out.tif"
    yield tenfold("apply, {0} x {0} x 12 GeoTIFF", apply, 12_000, 3795)
    cube = "limen find scene-{0}x200.bil --examples polygons-{0}.gpkg --label cover --class 1 -o out.tif"
    yield tenfold("find, {0} x {0} x 200 ENVI", cube, 3162, 1000)
    for title, suffix in [("CSV", "csv"), ("Parquet", "parquet")]:
        table, sizes = f"table-{{0}}.{suffix}", (30_000_000, 3_000_000)
        yield tenfold(f"apply, {{}} rows of {title}", f"limen apply rule.json {table} -o out.{suffix}", *sizes)
        yield tenfold(f"find, {{}} rows of {title}", f"{FIND_IN_TABLE.format(table)} -o out.{suffix}", *sizes)
        yield tenfold(f"fit, {{}} rows of {title}", FIT_TABLE.format(table), *sizes)


def whole_tile():
    """Six classes on the grid of a Sentinel-2 tile."""
    forest = {"forest script": "script map_in_blocks scene-10980x10.tif labels-10980.tif out.tif"}
    command = f"limen find scene-10980x10.tif {POLYGONS.format(10980)} -o out.tif"
    yield Case("find, six classes, 10,980 x 10,980 x 10", command, forest)


def own(arguments):
    """`find` with the user's arguments, and `apply` of its model, beside only reading the files."""
    data = shlex.join(takewhile(lambda word: not word.startswith("-"), arguments))
    suffix = Path(arguments[0]).suffix
    is_table = suffix in (".csv", ".parquet")
    output = f"out{suffix if is_table else '.tif'}"
    read = {"reading it": f"script {'read_table' if is_table else 'read_scene'} {data}"}
    yield Case("find", f"limen find {shlex.join(arguments)} -o {output} --model out.json", read)
    yield Case("apply", f"limen apply out.json {data} -o {output}", read)


GROUPS = {
    "Learning": learning,
    "Predicting": predicting,
    "One row": one_row,
    "Small jobs": small_jobs,
    "Tables": tables,
    "Scenes": scenes,
    "Ten times the size": growth,
}
