"""Rows that trees predict during a fit, wherever their values are held."""

from collections.abc import Callable

import numpy as np

from .._binning.binned_rows import BinnedRows
from .._core.common.threads import Team
from .._core.data.dataset import Dataset
from .._input.table import Table
from .._model.forest import Forest


class PredictedRows:
    """Streamed columns are read from the bins of `dataset` where that gives the same leaves."""

    def __init__(self, table: Table, dataset: Dataset | None, are_its_own: bool = False) -> None:
        self._table = table
        self._binned = None
        if table.streamed and dataset is not None:
            self._binned = BinnedRows(table, dataset, are_its_own)

    def add_scores(self, forest: Forest, scores: np.ndarray, team: Team) -> None:
        self._predict(forest.add_scores, forest, scores, team)

    def find_leaves(self, forest: Forest, leaves: np.ndarray, team: Team) -> None:
        self._predict(forest.find_leaves, forest, leaves, team)

    def _predict(
        self,
        predict: Callable[[Table, np.ndarray, Team], None],
        forest: Forest,
        results: np.ndarray,
        team: Team,
    ) -> None:
        if self._table.streamed is None:
            predict(self._table, results, team)
            return
        if self._binned and len(forest.terms) == 0 and self._binned.suits(forest.splits):
            batches = self._binned.batches(forest.features, team)
        else:
            batches = self._table.batches(forest.features)
        for places, batch in batches:
            own = results[places]
            predict(batch, own, team)
            if not isinstance(places, slice):
                results[places] = own
