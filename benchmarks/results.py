"""Measurements, the figures derived from them, and the targets that those must reach."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from benchmarks.libraries import LIGHTGBM, OURS
from benchmarks.measure import Measurement, Workload

# The highest test loss, as a multiple of LightGBM's, at which a library's speed counts.
LOSS_TOLERANCE = 1.01


def within_tolerance(loss: float, lightgbm_loss: float) -> bool:
    """The loss rule, for gbdt_hist and its peers alike. It needs LightGBM to have run."""
    return math.isnan(lightgbm_loss) or loss <= LOSS_TOLERANCE * lightgbm_loss


def geometric_mean(values: Sequence[float]) -> float:
    return float(np.prod(values) ** (1 / len(values))) if values else math.nan


class Results:
    """Measurements by workload and library. A figure is NaN until all that it needs is measured."""

    def __init__(self) -> None:
        self.measurements: dict[str, dict[str, Measurement]] = {}

    def add(self, workload: str, library: str, measurement: Measurement) -> None:
        self.measurements.setdefault(workload, {})[library] = measurement

    def get(self, workload: Workload, library: str = OURS) -> Measurement:
        return self.measurements.get(workload.name, {}).get(library, Measurement())

    def read(self, path: Path) -> None:
        for workload, libraries in json.loads(path.read_text()).items():
            for library, fields in libraries.items():
                self.add(workload, library, Measurement(**fields))

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(self.measurements, default=asdict, indent=1))

    def is_accurate(self, workload: Workload, library: str = OURS) -> bool:
        return within_tolerance(self.get(workload, library).loss, self.get(workload, LIGHTGBM).loss)

    def fastest_peer(self, workload: Workload) -> str | None:
        """The fastest of the peers that pass the loss rule, or None until all have run."""
        peers = {name: self.get(workload, name) for name in workload.libraries if name != OURS}
        if any(math.isnan(peer.seconds) and not peer.lacks for peer in peers.values()):
            return None
        counted = [
            name
            for name, peer in peers.items()
            if not peer.lacks
            and (self.is_accurate(workload, name) or not workload.drops_inaccurate_peers)
        ]
        return min(counted, key=lambda name: peers[name].seconds, default=None)

    def over_fastest(self, workload: Workload, library: str = OURS) -> float:
        peer = self.fastest_peer(workload)
        if peer is None:
            return math.nan
        return self.get(workload, peer).seconds / self.get(workload, library).seconds

    def over_lightgbm(self, workload: Workload, library: str = OURS) -> float:
        return self.get(workload, LIGHTGBM).seconds / self.get(workload, library).seconds

    def loss_ratio(self, workload: Workload, library: str = OURS) -> float:
        return self.get(workload, library).loss / self.get(workload, LIGHTGBM).loss

    def memory_ratio(self, workload: Workload) -> float:
        return self.get(workload).added_bytes / self.get(workload, LIGHTGBM).added_bytes

    def peak_gigabytes(self, workload: Workload) -> float:
        return self.get(workload).peak_bytes / 1e9


@dataclass(frozen=True)
class Figure:
    """A number that describes gbdt_hist on a workload."""

    name: str
    compute: Callable[[Results, Workload], float]
    higher_is_better: bool
    # Whether the figure may meet a target there. By default, gbdt_hist must pass the loss rule.
    counts: Callable[[Results, Workload], bool] = Results.is_accurate


def always(results: Results, workload: Workload) -> bool:
    return True


OVER_FASTEST = Figure("speed over the fastest peer", Results.over_fastest, True)
OVER_LIGHTGBM = Figure("speed over LightGBM", Results.over_lightgbm, True)
LOSS = Figure("test loss over LightGBM's", Results.loss_ratio, False, always)
MEMORY = Figure("added memory over LightGBM's", Results.memory_ratio, False)
PEAK_GIGABYTES = Figure("peak memory of the process, GB", Results.peak_gigabytes, False)


def speed_over(baseline: Workload) -> Figure:
    """gbdt_hist against itself on another workload."""
    return Figure(
        f"speed over {baseline.name}",
        lambda results, workload: results.get(baseline).seconds / results.get(workload).seconds,
        True,
    )


@dataclass(frozen=True)
class Target:
    """A bound on a figure: on its geometric mean, where there are several workloads."""

    figure: Figure
    bound: float
    workloads: Sequence[Workload]

    def value(self, results: Results) -> float:
        return geometric_mean([self.figure.compute(results, each) for each in self.workloads])

    def counts(self, results: Results) -> bool:
        return all(self.figure.counts(results, each) for each in self.workloads)

    def is_met(self, results: Results) -> bool:
        value = self.value(results)
        is_reached = value >= self.bound if self.figure.higher_is_better else value <= self.bound
        return is_reached and self.counts(results)


def on_each(figure: Figure, bound: float, workloads: Iterable[Workload]) -> list[Target]:
    return [Target(figure, bound, [workload]) for workload in workloads]
