"""A fit reads a large frame on its threads, and gets what the plain readers give."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gbdt_hist import HistGBRegressor
from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.data.arrow_texts import encode_texts

N_ROWS = 70_000
# Long shared beginnings, NULs, and characters that UTF-16 would order otherwise.
TEXTS = st.builds(
    str.__add__, st.sampled_from(["", "12345678", "x" * 20]), st.text("\0ab\uffee😀é", max_size=9)
)
CONTAINERS = {
    "string": lambda texts: pa.chunked_array([texts], pa.string()),
    "large": lambda texts: pa.chunked_array([texts[:1], [], texts[1:]], pa.large_string()),
    "sliced": lambda texts: pa.chunked_array([["?", None, "?", *texts]], pa.string_view())[3:],
    "polars": lambda texts: pl.Series(["?", *texts], dtype=pl.String)[1:],
    "polars-chunks": lambda texts: pl.concat(
        [pl.Series(part, dtype=pl.String) for part in (texts[:1], texts[1:])], rechunk=False
    ),
}


def check_encoding(texts, container, n_threads):
    with Team(n_threads) as team:
        levels, codes = encode_texts(CONTAINERS[container](texts), team)
    assert levels.tolist() == sorted(set(texts) - {None})
    assert np.append(levels, None)[codes].tolist() == texts


@pytest.mark.parametrize("container", CONTAINERS)
@settings(max_examples=25, deadline=None)
@given(st.lists(st.none() | TEXTS, min_size=1, max_size=30))
def test_codes_are_places_among_the_sorted_texts(container, texts):
    check_encoding(texts, container, 1)


@pytest.mark.parametrize("container", ["large", "polars"])
@pytest.mark.parametrize("n_levels", [0, 2, 10_000])
@pytest.mark.parametrize("order", [np.asarray, np.sort])
def test_the_parts_of_several_threads_are_merged(container, n_levels, order):
    numbers = order(np.random.default_rng(0).integers(n_levels + 1, size=25_000)).tolist()
    check_encoding([f"{'é' * (n % 9)}{n}" if n else None for n in numbers], container, 4)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_every_container_and_team_gives_one_model(is_weighted):
    rng = np.random.default_rng(0)
    shops, days = rng.integers(300, size=N_ROWS), rng.integers(900, size=N_ROWS)
    columns = {
        "shop": np.array([None, *(f"shop {n}" for n in range(299))])[shops],
        "day": days.astype("M8[D]").astype("M8[us]"),
    }
    y = shops % 3 + (days % 7 == 0) + rng.normal(size=N_ROWS)
    weights = shops % 50 if is_weighted else None
    plain = pd.DataFrame(columns).astype({"shop": object})

    def predict(X, n_jobs):
        model = HistGBRegressor(max_iter=3, n_jobs=n_jobs).fit(X, y, sample_weight=weights)
        return model.predict(plain[:2000]).tolist()

    expected, table = predict(plain, 1), pa.table(columns)
    assert predict(table.to_batches()[0], 1) == expected
    assert predict(table.to_pandas(types_mapper=pd.ArrowDtype), 2) == expected
    assert predict(pl.from_arrow(table), 3) == expected


def test_the_first_unreadable_column_is_named():
    X = pd.DataFrame({"fine": np.zeros(N_ROWS)} | dict.fromkeys("abc", np.zeros(N_ROWS, complex)))
    with pytest.raises(ValueError, match="column 'a'"):
        HistGBRegressor(n_jobs=4).fit(X, np.zeros(N_ROWS))
