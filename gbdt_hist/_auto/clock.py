"""The time that is left to a blend, which runs on one machine."""

import time

from .._training.deadline import Deadline


class Clock(Deadline):
    def share(self, share: float) -> "Clock":
        return Clock(self.part(share).end)

    def seconds_left(self) -> float:
        return self.end - time.perf_counter()

    def has_run_out(self) -> bool:
        return self.seconds_left() <= 0
