"""Predict which flights leave New York at least 15 minutes late, then pickle the model."""

import pickle
import time

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.real import TASKS
from gbdt_hist import HistGBClassifier


def add_weekday(flights: pd.DataFrame) -> pd.DataFrame:
    dates = pd.to_datetime(flights[["month", "day"]].assign(year=2013))
    return flights.assign(weekday=dates.dt.day_of_week)


def main() -> None:
    data = TASKS["flights_delayed"].split()
    print(f"{len(data.y) + len(data.y_test):,} flights of 2013 (nycflights13), a fifth held out")
    for name, column in data.X.select_dtypes("category").items():
        print(f"  {name}: {len(column.cat.categories):,} levels")

    model = make_pipeline(FunctionTransformer(add_weekday), HistGBClassifier(random_state=0))
    start = time.perf_counter()
    model.fit(data.X, data.y)
    print(f"Fitted the pipeline in {time.perf_counter() - start:.2f} s")

    probabilities = model.predict_proba(data.X_test)
    print(f"Held-out AUC: {roc_auc_score(data.y_test, probabilities[:, 1]):.4f}")

    pickled = pickle.dumps(model)
    np.testing.assert_array_equal(pickle.loads(pickled).predict_proba(data.X_test), probabilities)
    print(f"The pickled model ({len(pickled) / 1000:,.0f} kB) predicts exactly the same")


if __name__ == "__main__":
    main()
