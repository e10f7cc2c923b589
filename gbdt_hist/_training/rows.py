"""Rows to learn from or to validate on, and how some are held out."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.quantiles import weighted_quantile
from .._core.sums import exact_sum
from .._data.table import Table

# Beyond this ratio of the median weight to the least, whole multiples may be a mere accident.
_MAX_REPEATS = 10_000


@dataclass(frozen=True, kw_only=True)
class Rows:
    table: Table
    #: Targets by rows, as the loss reads them.
    y: np.ndarray
    weights: np.ndarray | None = None
    #: Rows by outputs, or by one for all outputs.
    offset: np.ndarray | None = None
    #: Each row's query, as a code.
    queries: np.ndarray | None = None

    def __len__(self) -> int:
        return self.table.n_rows

    def take(self, rows: np.ndarray) -> "Rows":
        def of(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else values[rows]

        return Rows(
            table=self.table.take(rows),
            y=self.y.take(rows, axis=1),
            weights=of(self.weights),
            offset=of(self.offset),
            queries=of(self.queries),
        )

    def tidy(self) -> "Rows":
        """The rows of positive weight, with each query's rows together."""
        rows = tidy_order(self.weights, self.queries)
        return self if rows is None else self.take(rows)

    def with_unit_weights(self) -> "Rows":
        """Regularisation is then free of the weights' unit. One huge weight would sway a mean."""
        weights = self.weights
        if weights is None or weights.min() == weights.max():
            return replace(self, weights=None)
        return replace(self, weights=weights / weighted_quantile(weights, None, 0.5))

    def repeat_weight(self) -> float:
        """The least of unit weights, if all are multiples of it and so stand for repeated rows."""
        if self.weights is None or (least := self.weights.min()) < 1 / _MAX_REPEATS:
            return 1.0
        repeats = self.weights / least
        return least if np.abs(repeats - repeats.round()).max() < 1e-6 else 1.0

    def mean(self, values: np.ndarray) -> float:
        return self.total(values) / self.total_weight

    def total(self, values: np.ndarray) -> float:
        return exact_sum(values if self.weights is None else values * self.weights)

    @cached_property
    def total_weight(self) -> float:
        return len(self) if self.weights is None else exact_sum(self.weights)

    def initial_scores(self, base_score: np.ndarray) -> np.ndarray:
        """Outputs by rows, before any tree."""
        scores = np.repeat(base_score[:, None], len(self), axis=1)
        if self.offset is not None:
            scores += self.offset.T
        return scores


def weighted_rows(weights: np.ndarray | None) -> np.ndarray | None:
    """The rows of positive weight, or None if that is all of them."""
    return None if weights is None or weights.all() else np.flatnonzero(weights)


def tidy_order(weights: np.ndarray | None, queries: np.ndarray | None) -> np.ndarray | None:
    """The rows of positive weight, sorted by query. None if that is all rows as they stand."""
    rows = weighted_rows(weights)
    if queries is None or (queries[1:] >= queries[:-1]).all():
        return rows
    if rows is None:
        return queries.argsort(kind="stable")
    return rows[queries[rows].argsort(kind="stable")]


def run_starts(codes: np.ndarray) -> np.ndarray:
    """Where each run of equal codes starts, and the last one ends."""
    return np.flatnonzero(np.concatenate([[True], codes[1:] != codes[:-1], [True]]))


def class_totals(labels: np.ndarray, n_classes: int, weights: np.ndarray | None) -> np.ndarray:
    if weights is None:
        return np.bincount(labels, minlength=n_classes).astype(np.float64)
    return np.array([exact_sum(weights[labels == label]) for label in range(n_classes)])


def hold_out(rows: Rows, size: float, stratified: bool, seed: int) -> np.ndarray:
    """A mask of validation rows. `size` is their share if under 1, else their number.

    Queries stay whole. With `stratified`, each class gives its share but keeps a training row.
    """
    share = size if size < 1 else size / len(rows)
    if rows.queries is not None:
        sizes = np.diff(run_starts(rows.queries))
        return np.repeat(_draw(len(sizes), share, seed), sizes)
    drawn = _draw(len(rows), share, seed)
    if not stratified:
        return drawn
    # NumPy sorts 16-bit keys in linear time.
    order = rows.y[0].astype(np.int16).argsort(kind="stable")
    starts = run_starts(rows.y[0][order])[:-1]
    drawn[starts[np.logical_and.reduceat(drawn, starts)]] = False
    if not drawn.any():
        raise _too_few(len(rows))
    held = np.empty_like(drawn)
    held[order] = drawn
    return held


def _draw(n_items: int, share: float, seed: int) -> np.ndarray:
    """One item at random from each of some equal stretches, so that any run gives its share."""
    n_drawn = max(1, math.ceil(round(share * n_items, 6)))
    if n_drawn >= n_items:
        raise _too_few(n_items)
    edges = np.arange(n_drawn + 1) * n_items // n_drawn
    drawn = np.zeros(n_items, bool)
    drawn[np.random.default_rng(seed).integers(edges[:-1], edges[1:])] = True
    return drawn


def _too_few(n_items: int) -> ValueError:
    return ValueError(
        f"With n_samples={n_items} rows or queries, validation_fraction leaves nothing to train "
        "or to validate on. Lower it, pass X_val, or set early_stopping=False."
    )
