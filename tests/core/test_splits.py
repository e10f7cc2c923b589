"""The split scan and the categorical split, on given histograms."""

from itertools import combinations

import numpy as np
import pytest

from gbdt_hist._core.categorical_split import LevelRule
from gbdt_hist._core.data.dataset import LANES
from tests.core.packings import PACKINGS, as_struct, largest_integers, pack
from tests.reference import kernels
from tests.reference.kernels import LevelParams, Rules

pytestmark = pytest.mark.builds

CONSTRAINTS = ["none", "l2", "l1", "sizes", "bounds", "all"]


class Leaf:
    """Random rows with integer gradients and hessians."""

    def __init__(self, rng, packing, n_rows):
        self.rng, self.format = rng, PACKINGS[packing][0]["sums"]
        self.gradient_unit, self.hessian_unit = largest_integers(packing)
        self.signal = rng.uniform(-1, 1, n_rows)
        self.gradient = ((0.8 * self.signal + 0.1) * self.gradient_unit).astype(np.int64)
        self.hessian = rng.integers(self.hessian_unit // 4 + 1, self.hessian_unit + 1, n_rows)
        self.total = as_struct([self.gradient.sum(), self.hessian.sum(), n_rows])

    def histogram(self, n_bins, shuffle=False):
        """Of a new feature that tells something about the gradients, as its missing values may."""
        rng, n_rows = self.rng, len(self.signal)
        values = self.signal * rng.normal() + rng.normal(size=n_rows) / 2
        edges = np.quantile(values, np.sort(rng.random(n_bins - 2)))
        bins = kernels.map_to_bins(edges, values)
        if shuffle:
            bins = 1 + rng.permutation(n_bins - 1)[bins - 1]
        is_missing = [False, rng.random(n_rows) < 0.2, self.signal > 0.4, self.signal < -0.4]
        bins[is_missing[rng.integers(4)]] = 0
        return kernels.histogram(bins, n_bins, self.gradient, self.hessian)

    def rules(self, constraint):
        n_rows, value = len(self.signal), self.gradient_unit / self.hessian_unit
        sizes = self.rng.uniform(0.1, 0.4, 2) * n_rows
        options = {
            "none": {},
            "l2": {"l2": n_rows / 10 * self.hessian_unit},
            "l1": {"l1": n_rows / 30 * self.gradient_unit},
            "sizes": {"min_count": int(sizes[0]), "min_hessian": sizes[1] * self.hessian_unit / 2},
            "bounds": {"lower": -0.3 * value, "upper": 0.1 * value},
        }
        options["all"] = {key: each[key] for each in options.values() for key in each}
        return Rules(**options[constraint])

    def scan(self, probe, histograms, rules, signs):
        n_bins = [*map(len, histograms)]
        panel = np.zeros((max(n_bins), LANES, 3), np.int64)
        for lane, sums in enumerate(histograms):
            panel[: len(sums), lane] = sums
        words = pack(panel.reshape(-1, 3), self.format)
        return probe.scan(words, self.format, n_bins, rules._asdict(), self.total, signs)

    def split_levels(self, probe, sums, rules, rule, params, cat_l2=0, to_beat=0):
        stride = 1 if len(sums) > 256 else LANES
        slots = np.ones((len(sums) * stride, 3), np.int64)
        slots[::stride] = sums
        settings = rule, rules._asdict(), self.total, params._asdict(), cat_l2, to_beat
        return probe.split_levels(pack(slots, self.format), self.format, stride, *settings)


def assert_same_split(found, expected):
    assert (found is None) == (expected is None)
    if expected is not None:
        gain, left, *place = expected
        # A gain's last 24 bits hold a tie-break.
        assert found == (pytest.approx(gain, rel=1e-8), as_struct(left), *place)


@pytest.mark.parametrize("is_monotone", [False, True])
@pytest.mark.parametrize("constraint", CONSTRAINTS)
@pytest.mark.parametrize("packing", PACKINGS)
def test_the_scan_finds_the_best_threshold_of_every_lane(probe, packing, constraint, is_monotone):
    rng = np.random.default_rng([*f"{packing}{constraint}".encode()])
    for n_rows, most_bins, n_lanes in (3000, 256, LANES), (40, 30, rng.integers(1, LANES + 1)):
        leaf = Leaf(rng, packing, n_rows)
        n_bins = rng.permutation([most_bins, 2, 3, *rng.integers(4, 30, LANES - 3)])[:n_lanes]
        histograms, rules = [*map(leaf.histogram, n_bins)], leaf.rules(constraint)
        signs = rng.choice([-1.0, 0, 1], LANES) * is_monotone
        found = leaf.scan(probe, histograms, rules, signs)
        for split, sums, sign in zip(found, histograms, signs, strict=False):
            assert_same_split(split, kernels.threshold_split(sums, rules, sign))


def test_a_child_may_be_exactly_as_small_as_the_limits(probe):
    leaf = Leaf(np.random.default_rng(0), "low-flushed", 100)
    for bins in 1 + (leaf.signal > 0.5), 1 + (leaf.signal > -0.5):
        sums = kernels.histogram(bins, 3, leaf.gradient, leaf.hessian)
        _, hessian, count = sums[1:].min(axis=0)
        for more_rows, more_hessian in (0, 0), (1, 0), (0, 0.5):
            rules = Rules(min_count=count + more_rows, min_hessian=hessian + more_hessian)
            [by_scan] = leaf.scan(probe, [sums], rules, np.zeros(LANES))
            by_levels = leaf.split_levels(probe, sums, rules, LevelRule.PLAIN, LevelParams())
            assert (by_scan is None) == (by_levels is None) == bool(more_rows or more_hessian)


@pytest.mark.parametrize("constraint", CONSTRAINTS)
@pytest.mark.parametrize("rule", LevelRule, ids=lambda rule: rule.name)
def test_the_categorical_split_follows_its_rule(probe, rule, constraint):
    rng, n_splits = np.random.default_rng([rule, *constraint.encode()]), 0
    for n_bins in [3, 4, 5, 6, 12, 33, 34, 100, 256, 700] * 3:
        leaf = Leaf(rng, rng.choice([*PACKINGS]), 2000)
        sums, rules = leaf.histogram(n_bins, shuffle=True), leaf.rules(constraint)
        params = LevelParams(
            min_level_count=rng.choice([1, 3, 10]),
            smoothing=rng.choice([0, 10]) * leaf.hessian_unit,
            level_cost=0.05 * leaf.gradient_unit**2 / leaf.hessian_unit,
            max_left_levels=rng.choice([3, 32, 1000]),
            max_one_against_rest=4,
        )
        cat_l2 = rng.choice([0, 10]) * leaf.hessian_unit
        expected = kernels.categorical_split(sums, rules, rule.name, params, cat_l2)
        arguments = probe, sums, rules, rule, params, cat_l2
        assert_same_split(leaf.split_levels(*arguments), expected)
        if expected is not None:
            n_splits += 1
            # The bound by which a feature is skipped must never hide a split that would win.
            assert_same_split(leaf.split_levels(*arguments, expected[0] * 0.9999), expected)
            assert leaf.split_levels(*arguments, expected[0] * 1.0001) is None
    assert n_splits >= 10


@pytest.mark.parametrize("seed", range(20))
def test_without_guards_the_categorical_split_is_the_best_of_all_subsets(probe, seed):
    rng = np.random.default_rng(seed)
    leaf, n_bins = Leaf(rng, "high", 300), rng.integers(3, 10)
    sums = leaf.histogram(n_bins, shuffle=True)
    subsets = [[*each] for n in range(1, n_bins) for each in combinations(range(n_bins), n)]
    best = max(kernels.gain(sums[each].sum(axis=0), sums.sum(axis=0), Rules()) for each in subsets)
    found = leaf.split_levels(probe, sums, Rules(), LevelRule.PLAIN, LevelParams())
    assert found[0] == pytest.approx(best, rel=1e-8)
