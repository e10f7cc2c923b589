"""Rows to learn from or to validate on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from .._core.common.cluster import Cluster
from .._core.common.exact_sums import exact_sum, exact_sums
from .._core.common.threads import Team
from .._core.data.level_counts import count_codes
from .._core.grow.quantiles import weighted_quantile
from .._input.shard import WHOLE, Shard
from .._input.table import Table

# Beyond this ratio of the median weight to the least, whole multiples may be a mere accident.
_MAX_REPEATS = 10_000
#: Stands for a missing one of several labels, which are otherwise 0 or 1.
MISSING_LABEL = 2


@dataclass(frozen=True, kw_only=True)
class Rows:
    """On a cluster, one worker's rows. Its methods are collective, and reduce over all rows."""

    table: Table
    #: Targets by rows, as the loss reads them.
    y: np.ndarray
    #: Whether any worker's row lacks one of several targets. It is then NaN or `MISSING_LABEL`,
    #: and the reductions below skip NaN. `for_training` sets this.
    has_missing_targets: bool = False
    weights: np.ndarray | None = None
    #: Rows by outputs, or by one for all outputs.
    offset: np.ndarray | None = None
    #: Each row's query, as a code.
    queries: np.ndarray | None = None
    shard: Shard = WHOLE
    #: By categorical column, `Table.count_levels` of all rows that `fit` was given.
    level_counts: dict[int, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        """The number of this worker's rows. `n_all` counts those of all workers."""
        return self.table.n_rows

    @property
    def n_all(self) -> int:
        return len(self) + self.shard.n_others

    @property
    def cluster(self) -> Cluster:
        return self.shard.cluster

    def take(self, rows: np.ndarray, keys: np.ndarray | None = None) -> "Rows":
        """A subset. The indices `rows` must be ascending, or sorted by `keys`."""

        def of(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else values[rows]

        return Rows(
            table=self.table.take(rows),
            y=self.y.take(rows, axis=1),
            has_missing_targets=self.has_missing_targets,
            weights=of(self.weights),
            offset=of(self.offset),
            queries=of(self.queries),
            shard=self.shard.take(rows, keys),
            level_counts=self.level_counts,
        )

    def for_training(self) -> "Rows":
        """The rows of positive weight, with each query's rows together."""
        rows = self._in_training_order()
        if len(rows.y) == 1 or rows.cluster.min(rows.known_targets().all()):
            return rows
        return replace(rows, has_missing_targets=True)

    def known_targets(self) -> np.ndarray:
        """A mask of the shape of `y`, which has several targets."""
        return ~np.isnan(self.y) if self.y.dtype.kind == "f" else self.y != MISSING_LABEL

    def target_weights(self) -> np.ndarray:
        """For each target, the total weight of the rows that have it."""
        if not self.has_missing_targets:
            return np.full(len(self.y), self.total_weight)
        return np.array([self.total(known.astype(np.float64)) for known in self.known_targets()])

    def _in_training_order(self) -> "Rows":
        rows = training_order(self.weights, self.queries)
        if self.cluster.size == 1:
            return self if rows is None else self.take(rows)
        is_ready = rows is None and self.queries is None and self.shard.own.stop == len(self)
        if self.cluster.min(is_ready):
            return self
        rows = (np.arange(len(self)) if rows is None else rows)[self.shard.own]
        return self.take(rows, None if self.queries is None else self.queries[rows])

    def with_normalized_weights(self) -> "Rows":
        """Divides the weights by their median, so that no penalty depends on their unit.

        Their mean would be swayed by one huge weight.
        """
        weights = self.weights
        if weights is None or self.least(weights) == self.greatest(weights):
            return replace(self, weights=None)
        return replace(self, weights=weights / weighted_quantile(weights, None, 0.5, self.cluster))

    def repeat_weight(self) -> float:
        """The least weight, if all are multiples of it and so stand for repeated rows. Else 1."""
        if self.weights is None or (least := self.least(self.weights)) < 1 / _MAX_REPEATS:
            return 1.0
        repeats = self.weights / least
        return least if self.greatest(np.abs(repeats - repeats.round())) < 1e-6 else 1.0

    def can_be_split(self) -> bool:
        """Whether rows can be held out. A table of one query cannot be split."""
        return self.queries is None or self.least(self.queries) != self.greatest(self.queries)

    def count_queries(self) -> float:
        """Infinite if the rows are not grouped into queries."""
        if self.queries is None:
            return math.inf
        return len(np.unique(self.cluster.join(np.unique(self.queries))))

    def least(self, values: np.ndarray) -> float:
        values = self.without_missing(values)
        return self.cluster.min(float(values.min()) if len(values) else math.inf)

    def greatest(self, values: np.ndarray) -> float:
        values = self.without_missing(values)
        return self.cluster.max(float(values.max()) if len(values) else -math.inf)

    def quantile(self, values: np.ndarray, quantile: float) -> float:
        """0 if all values are missing."""
        weights = self.weights
        if self.has_missing_targets:
            is_known = ~np.isnan(values)
            if not self.cluster.max(is_known.any()):
                return 0.0
            values, weights = values[is_known], None if weights is None else weights[is_known]
        return weighted_quantile(values, weights, quantile, self.cluster)

    def mean(self, values: np.ndarray) -> float:
        if self.has_missing_targets:
            return self.total(values) / self.total(1.0 - np.isnan(values))
        return self.total(values) / self.total_weight

    def total(self, values: np.ndarray) -> float:
        terms = values if self.weights is None else values * self.weights
        return exact_sum(self.without_missing(terms), self.cluster)

    def without_missing(self, values: np.ndarray) -> np.ndarray:
        return values[~np.isnan(values)] if self.has_missing_targets else values

    @property
    def total_weight(self) -> float:
        return self.n_all if self.weights is None else exact_sum(self.weights, self.cluster)

    def effective_size(self) -> float:
        """Kish's effective sample size: how many unweighted rows give as precise a mean."""
        if self.weights is None:
            return self.n_all
        return self.total_weight / self.mean(self.weights)

    def initial_scores(self, base_score: np.ndarray) -> np.ndarray:
        """The raw scores before any tree, as outputs by rows."""
        scores = np.empty((len(base_score), len(self)))
        self.reset_scores(scores, base_score, Team(1))
        return scores

    def reset_scores(self, scores: np.ndarray, base_score: np.ndarray, team: Team) -> None:
        """Overwrite `scores` with the `initial_scores`."""

        def reset(rows: slice) -> None:
            scores[:, rows] = base_score[:, None]
            if self.offset is not None:
                scores[:, rows] += self.offset[rows].T

        team.map_rows(reset, len(self))


def with_nan_for_missing(labels: np.ndarray) -> np.ndarray:
    """Several labels as users give them."""
    is_missing = labels == MISSING_LABEL
    return np.where(is_missing, np.nan, labels) if is_missing.any() else labels


def check_every_target_is_known(rows: Rows, label_of: Callable[[int], object] = int) -> None:
    if rows.has_missing_targets and not (weights := rows.target_weights()).all():
        raise ValueError(
            f"Column {label_of(int(weights.argmin()))!r} of y is missing in every training row. "
            "Drop that column."
        )


def weighted_rows(weights: np.ndarray | None) -> np.ndarray | None:
    """The rows of positive weight, or None if that is all of them."""
    return None if weights is None or weights.all() else np.flatnonzero(weights)


def training_order(weights: np.ndarray | None, queries: np.ndarray | None) -> np.ndarray | None:
    """The rows of positive weight, sorted by query. None if that is all rows as they stand."""
    rows = weighted_rows(weights)
    if queries is None or (queries[1:] >= queries[:-1]).all():
        return rows
    if rows is None:
        return queries.argsort(kind="stable")
    return rows[queries[rows].argsort(kind="stable")]


def class_totals(
    labels: np.ndarray, n_classes: int, weights: np.ndarray | None, cluster: Cluster
) -> np.ndarray:
    """The labels must be below `n_classes`."""
    if weights is None:
        counts = count_codes(labels.astype(np.int32, copy=False), n_classes)[1:]
        return cluster.sum(counts).astype(np.float64)
    return exact_sums([weights[labels == label] for label in range(n_classes)], cluster)
