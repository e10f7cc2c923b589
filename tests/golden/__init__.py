"""Models of every kind, saved once by each version of the format, with their predictions.

`python -m tests.golden` adds the files that the current version lacks. It replaces none, because
a file is of use here only as long as it stays what an earlier release wrote.
"""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent
N_ROWS = 240
SMALL = {"max_iter": 3, "max_leaf_nodes": 8, "min_samples_leaf": 5}
METHODS = ("predict", "predict_proba", "decision_function", "apply")


def numbers():
    """Made with whole-number arithmetic, so that no library's upgrade can change them."""
    cells = np.arange(N_ROWS * 4).reshape(N_ROWS, 4)
    X = (cells * cells * 7919 % 1009 - 504) / 128
    X[::11, 1], X[5::50, 2] = np.nan, np.inf
    return X


def frame():
    X, rows = numbers(), np.arange(N_ROWS)
    cities = np.array(["Oslo", "Łódź", "東京", "", "a, b", None], dtype=object)
    return pd.DataFrame(
        {
            "size [m²]": X[:, 0],
            "age": X[:, 1],
            "city": cities[rows % 6],
            "shop": pd.Categorical(rows * rows % 7 * 10**12 - 5),
            "day": np.datetime64("2020-01-01") + rows % 29 * np.timedelta64(1, "D"),
        }
    )


def rows_for(name):
    if name == "written-frame":
        rows = np.arange(N_ROWS)
        grade = pd.Categorical.from_codes(rows % 6, list("fedcba"), ordered=True)
        return pd.DataFrame({"price": [f"{x:.2f} €" for x in numbers()[:, 0]], "grade": grade})
    if name == "dates-and-text":
        rows, verdicts = np.arange(N_ROWS), ("great", "poor", "late")
        notes = [f"order {row} was {verdicts[row % 3]}, said the buyer" for row in rows]
        return pd.DataFrame({"day": np.datetime64("2020-01-01") + rows, "note": notes})
    if name == "identifiers":
        shops = [None if row % 9 == 0 else f"shop {row % 40}" for row in range(N_ROWS)]
        return pd.DataFrame({"shop": shops, "order": [f"{row:05}" for row in range(N_ROWS)]})
    if name == "many-levels":
        return frame().assign(shop=pd.Categorical(np.arange(N_ROWS) % 40))
    return frame() if name.endswith("frame") else numbers()


def predictions(model, name):
    found = {key: getattr(model, key)(rows_for(name)) for key in METHODS if hasattr(model, key)}
    return {key: a.astype(str) if a.dtype == object else a for key, a in found.items()}
