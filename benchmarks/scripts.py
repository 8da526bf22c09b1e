"""What a user would write in place of a command: python benchmarks/scripts.py NAME FILE...

Each script imports only what it needs, since its start-up is timed as the command's is.
"""

import pickle
import sys
from itertools import product
from pathlib import Path


def read_scene(*paths):
    """Nothing but reading, on one thread. GDAL's default cache would only slow it."""
    import rasterio

    for path in paths:
        with rasterio.Env(GDAL_CACHEMAX=64), rasterio.open(path) as scene:
            height, width = scene.block_shapes[0]
            height = max(height, 64)  # single rows would be needlessly slow
            for row, column in product(range(0, scene.height, height), range(0, scene.width, width)):
                scene.read(window=((row, row + height), (column, column + width)))


def map_with_forest(scene_path, labels_path, output):
    import rasterio
    from sklearn.ensemble import RandomForestClassifier

    with rasterio.open(scene_path) as scene, rasterio.open(labels_path) as labelled:
        pixels, labels, profile = scene.read().reshape(scene.count, -1).T, labelled.read(1), labelled.profile
    known = labels.ravel().nonzero()[0][::20]
    forest = RandomForestClassifier(n_jobs=-1).fit(pixels[known], labels.ravel()[known])
    with rasterio.open(output, "w", **profile) as target:
        target.write(forest.predict(pixels).reshape(labels.shape), 1)


def map_in_blocks(scene_path, labels_path, output):
    """For a scene that does not fit in memory."""
    import numpy as np
    import rasterio
    from sklearn.ensemble import RandomForestClassifier

    with rasterio.Env(GDAL_CACHEMAX=64), rasterio.open(scene_path) as scene, rasterio.open(labels_path) as labelled:
        windows, rows, labels = [window for _, window in scene.block_windows()], [], []
        for window in windows:
            if (own := labelled.read(1, window=window)).any():
                rows.append(scene.read(window=window)[:, own > 0].T[::20])
                labels.append(own[own > 0][::20])
        forest = RandomForestClassifier(n_jobs=-1).fit(np.concatenate(rows), np.concatenate(labels))
        with rasterio.open(output, "w", **labelled.profile) as target:
            for window in windows:
                pixels = scene.read(window=window)
                target.write(forest.predict(pixels.reshape(scene.count, -1).T).reshape(pixels.shape[1:]), 1, window)


def read_table(path):
    import pandas as pd

    return pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path)


def write_table(table, path):
    (table.to_parquet if path.endswith(".parquet") else table.to_csv)(path, index=False)


def fit_table(path, model_path):
    from sklearn.ensemble import HistGradientBoostingClassifier

    table = read_table(path)
    model = HistGradientBoostingClassifier(random_state=0).fit(table.filter(regex="^x"), table["outcome"])
    Path(model_path).write_bytes(pickle.dumps(model))


def fit_table_linear(path, model_path):
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    table = read_table(path)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(table.filter(regex="^x"), table["outcome"])
    Path(model_path).write_bytes(pickle.dumps(model))


def apply_to_table(model_path, path, output):
    _write_decisions(pickle.loads(Path(model_path).read_bytes()), read_table(path), output)


def find_in_table(path, output):
    import pandas as pd
    from sklearn.ensemble import RandomForestClassifier

    table = read_table(path)
    known = pd.concat([rows.head(1000) for _, rows in table.groupby("known")])
    forest = RandomForestClassifier(n_jobs=-1, class_weight="balanced").fit(known.filter(regex="^x"), known["known"])
    _write_decisions(forest, table, output)


def check_table(path):
    import pandas as pd

    print(pd.read_parquet(path, columns=["outcome", "predicted"]).value_counts())


def sample_table(path, output):
    write_table(read_table(path).groupby("predicted").sample(100), output)


def _write_decisions(model, table, output):
    table["probability"] = model.predict_proba(table[model.feature_names_in_])[:, 1]
    table["predicted"] = (table["probability"] > 1 / 6).astype(int)
    write_table(table, output)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
