"""Lets trees predict streamed rows from their bins, so that a round needs no pass over the files.

A split's threshold lies between two bins. So the threshold above a bin goes the way that all the
bin's values go, and can stand for them.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from .._core.common.threads import Team
from .._core.data.dataset import BYTE_BINS, Dataset, Storage
from .._input.table import Places, Table
from .bin_writer import bin_features

# Rows that are decoded at a time. The floats of a tree's features then stay in the last-level
# cache.
_ROWS_AT_ONCE = 2**15


class BinnedRows:
    """The rows of `table`, in the bins of `dataset`. They may be the dataset's own rows."""

    def __init__(self, table: Table, dataset: Dataset, are_its_own: bool) -> None:
        self._table, self._dataset = table, dataset
        features = dataset.layout.features
        self._features = features = features[table.are_streamed(features["source"])]
        #: By feature, the threshold above each bin, with NaN for that of missing values.
        self._values: dict[int, np.ndarray] = {}
        #: By feature, each row's code, and the value that stands for each code.
        self._coded: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for feature in features:
            source, first = int(feature["source"]), int(feature["first_bin"])
            values = np.array(dataset.thresholds[first : first + feature["n_bins"]])
            values[0], self._values[source] = np.nan, values
            # A bundle may have lost some values, and sparse entries are no column.
            if are_its_own and feature["zero_bin"] == 0 and feature["storage"] != Storage.SPARSE:
                by_code = np.pad(values, (dataset.layout.codes[first], 0))
                self._coded[source] = (
                    dataset.columns[feature["storage"]][feature["column"]],
                    by_code,
                )

    def suits(self, splits: np.ndarray) -> bool:
        """Whether no split falls within a bin, as one of an earlier fit may."""
        own = splits[self._table.are_streamed(splits["feature"])]
        return all(
            np.isin(own["threshold"][own["feature"] == j], self._values.get(j, ())).all()
            for j in np.unique(own["feature"]).tolist()
        )

    def batches(self, features: np.ndarray, team: Team) -> Iterator[tuple[Places, Table]]:
        """As `Table.batches`, for trees that this suits."""
        table = self._table
        streamed = features[table.are_streamed(features)].tolist()
        if not self._coded.keys() >= set(streamed):
            self._bin_the_rest(team)
        for start in range(0, table.n_rows, _ROWS_AT_ONCE):
            places = slice(start, min(start + _ROWS_AT_ONCE, table.n_rows))
            decoded = team.map(partial(self._decode, places), streamed)
            yield places, table.part(places, features, dict(zip(streamed, decoded, strict=True)))

    def _decode(self, places: slice, feature: int) -> np.ndarray:
        codes, values = self._coded[feature]
        return values.take(codes[places], mode="wrap")  # Checking bounds takes a third longer.

    def _bin_the_rest(self, team: Team) -> None:
        features = self._features[~np.isin(self._features["source"], list(self._coded))]
        is_wide, n_rows = features["n_bins"] > BYTE_BINS, self._table.n_rows
        features["storage"] = np.where(is_wide, Storage.WIDE, Storage.BYTES)
        features["column"] = np.where(is_wide, is_wide.cumsum(), (~is_wide).cumsum()) - 1
        columns = {
            Storage.BYTES: np.empty(((~is_wide).sum(), n_rows), np.uint8),
            Storage.WIDE: np.empty((is_wide.sum(), n_rows), np.uint16),
        }
        edges = np.asarray(self._dataset.thresholds)
        bin_features(self._table, features, edges, np.zeros(len(edges), np.int32), columns, team)
        for source, storage, column in features[["source", "storage", "column"]].tolist():
            self._coded[source] = columns[storage][column], self._values[source]
