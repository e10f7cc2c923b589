"""Time `fit` on sparse and one-hot data, and with GOSS."""

from functools import partial

from benchmarks.fit import MILLION
from benchmarks.goals import EACH_FIT, for_each
from benchmarks.libraries import LIGHTGBM, OURS
from benchmarks.measure import Workload
from benchmarks.real import one_hot_flights
from benchmarks.report import compare
from benchmarks.results import (
    MEMORY,
    OVER_LIGHTGBM,
    PEAK_GIGABYTES,
    Target,
    on_each,
    speed_over,
)
from benchmarks.synthetic import one_hot, word_counts

WITH_LIGHTGBM = (OURS, LIGHTGBM)
DENSE_ONE_HOT = partial(one_hot, 200_000, variables=10, levels=70, as_dense=True)

ONE_HOT = [
    Workload("flights-one-hot", one_hot_flights),
    Workload("1Mx2000-one-hot", partial(one_hot, 1_000_000, variables=20, levels=100)),
]
WORDS = Workload("100kx50k-words", partial(word_counts, 100_000, 50_000))
BUNDLED = Workload("200kx700-dense-efb", DENSE_ONE_HOT, libraries=WITH_LIGHTGBM)
UNBUNDLED = Workload("200kx700-dense-no-efb", DENSE_ONE_HOT, {"efb_conflict_rate": None}, [OURS])
ALL_ROWS = Workload("1Mx28-all-rows", MILLION, libraries=[OURS])
GOSS = Workload("1Mx28-goss", MILLION, {"goss_a": 0.1, "goss_b": 0.1}, WITH_LIGHTGBM)
WIDEST = Workload("100kx1M-words", partial(word_counts, 100_000, 10**6), libraries=WITH_LIGHTGBM)

TARGETS = [
    *for_each(EACH_FIT, [*ONE_HOT, WORDS, BUNDLED, WIDEST]),
    *on_each(MEMORY, 1, ONE_HOT),
    Target(speed_over(UNBUNDLED), 5, [BUNDLED]),
    Target(speed_over(ALL_ROWS), 2, [GOSS]),
    Target(OVER_LIGHTGBM, 5, [GOSS]),
    Target(PEAK_GIGABYTES, 2, [WIDEST]),
]

if __name__ == "__main__":
    compare(__doc__, [*ONE_HOT, WORDS, BUNDLED, UNBUNDLED, ALL_ROWS, GOSS, WIDEST], TARGETS)
