"""Fit raw dates and text, beside LightGBM on calendar columns and word counts that are made for it.

LightGBM's time includes making them. Tables with a date are scored on their latest fifth, and the
others on a random fifth. benchmarks/real.py says where the tables come from.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.dataset import Dataset, Kind, held_out_loss
from benchmarks.libraries import LIGHTGBM, OURS
from benchmarks.measure import Workload, fitting
from benchmarks.real import read_table
from benchmarks.report import compare
from benchmarks.results import LOSS, OVER_LIGHTGBM, always, on_each

CALENDAR = ("year", "month", "day", "day_of_week", "day_of_year", "hour", "minute")
MIN_TEXTS = 5  # A word of fewer texts gets no column.


def table(
    source: str,
    target: str,
    date: str | None = None,
    text: str | None = None,
    numbers: tuple[str, ...] = (),
    kind: Kind = "regression",
    zone: str | None = None,
) -> Dataset:
    """Its columns are `numbers`, and "date" or "text"."""
    rows = read_table(source).dropna(subset=target).sample(frac=1, random_state=0)
    X = rows[list(numbers)].astype(float)
    if text:
        X["text"] = rows[text]
    if date:
        X["date"] = pd.to_datetime(rows[date])
        X = X.assign(date=X.date.dt.tz_convert(zone) if zone else X.date).sort_values("date")
    y = rows[target][X.index].to_numpy()
    y = y.astype(float) if kind == "regression" else np.unique(y, return_inverse=True)[1]
    cut = len(y) * 4 // 5
    return Dataset(kind, X[:cut], y[:cut], X[cut:], y[cut:])


def calendar_columns(dates: pd.Series) -> np.ndarray:
    parts = [getattr(dates.dt, part) for part in CALENDAR]
    return np.column_stack([dates.astype("int64"), *parts]).astype(float)


def fitting_raw(model: Any, data: Dataset) -> Callable[[], object]:
    """A peer gets a pipeline that makes its features."""
    if hasattr(model, "derived_features"):
        return fitting(model, data)
    words = make_pipeline(
        FunctionTransformer(partial(pd.Series.fillna, value="")),
        CountVectorizer(min_df=MIN_TEXTS, dtype=np.float64),
    )
    steps = {"date": FunctionTransformer(calendar_columns), "text": words}
    model.features = make_column_transformer(
        *((step, name) for name, step in steps.items() if name in data.X), remainder="passthrough"
    )
    return fitting(make_pipeline(model.features, model), data)


def raw_loss(model: Any, data: Dataset) -> float:
    if hasattr(model, "features"):
        data = replace(data, X_test=model.features.transform(data.X_test))
    return held_out_loss(model, data)


def workload(name: str, *source: str, **columns: Any) -> Workload:
    data = partial(table, *source, **columns)
    return Workload(name, data, {}, (OURS, LIGHTGBM), raw_loss, fitting_raw)


WORKLOADS = [
    workload("births", "mosaicData/Births", "births", date="date"),
    workload("rail-riders", "modeldata/Chicago", "ridership", date="date"),
    workload("bank-calls", "fpp3/bank_calls", "Calls", date="DateTime"),
    workload(
        "hotel-rates",
        "modeldata/hotel_rates",
        "avg_price_per_room",
        date="arrival_date",
        numbers=("lead_time", "adults", "children", "stays_in_week_nights"),
    ),
    workload(
        "flight-delays",
        "nycflights13/flights",
        "dep_delay",
        date="time_hour",
        numbers=("distance",),
        zone="America/New_York",
    ),
    workload("food-reviews", "modeldata/training_data", "score", text="review", kind="binary"),
    workload("bird-remarks", "openintro/birds", "height", text="remarks", numbers=("ac_mass",)),
    workload("art-media", "modeldata/tate_text", "year", text="medium"),
]

TARGETS = [
    *on_each(LOSS, 1.02, WORKLOADS),
    *on_each(replace(OVER_LIGHTGBM, counts=always), 1, WORKLOADS),
]

if __name__ == "__main__":
    compare(__doc__, WORKLOADS, TARGETS)
