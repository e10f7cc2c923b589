"""Keeps a fit within its time budget. All workers of a cluster get the same answers."""

import math
import time
from dataclasses import dataclass, replace

from .._core.common.cluster import ALONE, Cluster

# The share of a budget that is kept for assembling the model, and for rounds that take longer
# than those before them. Assembling takes up to 3% of the time of the smallest rounds.
_RESERVE = 0.05


@dataclass(frozen=True)
class Deadline:
    #: In seconds of this worker's `time.perf_counter`.
    end: float = math.inf
    workers: Cluster = ALONE

    @classmethod
    def after(cls, seconds: float | None, workers: Cluster) -> "Deadline":
        return cls() if seconds is None else cls(_from_now((1 - _RESERVE) * seconds), workers)

    @property
    def is_set(self) -> bool:
        return self.end < math.inf

    def part(self, share: float) -> "Deadline":
        """The deadline of a stage that may take this share of the time that is left."""
        return replace(self, end=_from_now(share * (self.end - time.perf_counter())))


class Pace:
    """Times the rounds of one loop, which starts now."""

    def __init__(self, deadline: Deadline) -> None:
        self._deadline, self._start, self._n_rounds = deadline, time.perf_counter(), 0

    def begins_round(self, n_reserved: float = 0.0) -> bool:
        """Whether the next round leaves the time of `n_reserved` more. The first always runs."""
        if self._n_rounds and self.rounds_until(self._deadline) < 1 + n_reserved:
            return False
        self._n_rounds += 1
        return True

    def rounds_until(self, deadline: Deadline) -> float:
        """How many more rounds like those so far the slowest worker has time for."""
        now = time.perf_counter()
        if not deadline.is_set:
            return math.inf
        # A coarse clock may not have advanced yet.
        seconds = max(now - self._start, 1e-9) / self._n_rounds
        return deadline.workers.min((deadline.end - now) / seconds)


def _from_now(seconds: float) -> float:
    return time.perf_counter() + seconds
