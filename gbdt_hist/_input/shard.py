"""Which of all the rows of a fit one worker holds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._core.common.cluster import ALONE, Cluster
from .._core.data.bin_edges import sample_rows
from . import ragged


@dataclass(frozen=True)
class Shard:
    """One worker's row numbers. Random draws hash them, and so do not depend on the worker."""

    cluster: Cluster = ALONE
    #: This worker's row numbers, increasing, as uint32. None on one machine.
    numbers: np.ndarray | None = None
    #: The rows that other workers hold.
    n_others: int = 0

    @classmethod
    def of_runs(cls, cluster: Cluster, firsts: np.ndarray, lengths: np.ndarray) -> "Shard":
        numbers = ragged.ranges(firsts, lengths).astype(np.uint32)
        return cls(cluster, numbers, cluster.sum(len(numbers)) - len(numbers))

    @property
    def own(self) -> slice:
        """This worker's own rows. One that has none holds a borrowed row, to know the columns."""
        return slice(None if self.numbers is None else len(self.numbers))

    def numbered(self, n_own: int) -> np.ndarray:
        return np.arange(n_own, dtype=np.uint32) if self.numbers is None else self.numbers

    def joiner(self) -> Callable[[np.ndarray], np.ndarray]:
        """A function that gathers all workers' values by row, along the last axis, in row order."""
        if self.numbers is None:
            return lambda values: values
        order = self.cluster.join(self.numbers).argsort(kind="stable")
        return lambda values: self.cluster.join(values).take(order, axis=-1)

    def take(self, rows: np.ndarray, keys: np.ndarray | None = None) -> "Shard":
        """The shard that is left if every worker keeps its `rows`, numbered from 0 again.

        The rows rise, or are sorted stably by their `keys`, which then order all rows.
        """
        if self.numbers is None:
            return self
        runs = ragged.run_starts(self.numbers - np.arange(len(self.numbers), dtype=np.uint32))
        origins = self.numbers[runs[:-1]].repeat(np.diff(runs))[rows]
        keys = np.zeros(len(rows), np.int8) if keys is None else keys
        # No row of another worker comes between the rows of one run and key.
        pieces = np.union1d(ragged.run_starts(origins), ragged.run_starts(keys))
        lengths = np.diff(pieces)
        gathered = self.cluster.gather(np.array([origins[pieces[:-1]], keys[pieces[:-1]], lengths]))
        everyone = np.hstack(gathered)
        order = np.lexsort(everyone[:2])
        firsts = np.empty(len(order), np.int64)
        firsts[order] = ragged.starts(everyone[2, order])
        before = sum(each.shape[1] for each in gathered[: self.cluster.rank])
        return Shard.of_runs(self.cluster, firsts[before:][: len(lengths)], lengths)

    def find(self, numbers: np.ndarray) -> np.ndarray:
        """The local indices of the rows with these numbers. Other workers' rows are left out."""
        if self.numbers is None:
            return numbers
        places = self.numbers.searchsorted(numbers.astype(np.uint32))
        inside = places < len(self.numbers)
        return places[inside][self.numbers[places[inside]] == numbers[inside]]

    def sample(self, n_own: int, n_wanted: int) -> np.ndarray:
        """This worker's part of about `n_wanted` rows, each chosen by its number alone."""
        return sample_rows(n_own, n_wanted / (n_own + self.n_others), self.numbers)


WHOLE = Shard()
