"""Histogram construction and subtraction give exactly the sums of a leaf's rows."""

from functools import cache

import numpy as np
import pytest
from gbdt_hist._core.partition.row_lists import RowLists
from gbdt_hist._core.partition.row_tags import RowTags

from gbdt_hist._binning.binning import BinSettings, bin_table
from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.data.dataset import Storage
from gbdt_hist._core.dispatch import processor
from gbdt_hist._core.objective.quantize import Quantizer
from gbdt_hist._input.table import Table
from tests.core.engine import given_gradients
from tests.core.packings import MAX_ROWS, PACKINGS, as_struct, largest_integers, unpack
from tests.reference import kernels

pytestmark = pytest.mark.builds

N_LEAVES = 4
PARTITIONS = {"tags": RowTags, "lists": lambda n_rows, team: RowLists(n_rows, N_LEAVES, team)}


def dense(rng, n_rows, n_features):
    X = rng.integers(1, rng.integers(3, 256, n_features), (n_rows, n_features)).astype(float)
    X[:, ::3][rng.random(X[:, ::3].shape) < 0.1] = np.nan
    # Long runs of rows in one bin fill its cell to the brim before a flush.
    X[:, 0] = 1 + (np.arange(n_rows) > 0.9 * n_rows)
    return X


def mostly_zero(rng, n_rows, n_features, share):
    X = rng.normal(size=(n_rows, n_features)) * (rng.random((n_rows, n_features)) < share)
    X[:, ::2][rng.random(X[:, ::2].shape) < 0.003] = np.nan
    return X


def as_table(numbers, n_levels=(), rng=None):
    """With a categorical column for each of `n_levels`, in which -1 is missing."""
    X = np.column_stack([numbers, *(rng.integers(-1, n, len(numbers)) for n in n_levels)])
    return Table(len(X), np.array([-1] * numbers.shape[1] + [*n_levels]), X)


@cache
def table_of(kind):
    rng = np.random.default_rng(0)
    if kind == "dense":
        return as_table(dense(rng, MAX_ROWS, 5))
    if kind == "joint":
        few = rng.integers(1, 1 + rng.choice([2, 2, 2, 3, 6, 15], 110), (21_000, 110)).astype(float)
        few[:, ::3][rng.random((21_000, 37)) < 0.1] = np.nan
        return as_table(np.hstack([dense(rng, 21_000, 3), few]), [3, 12], rng)
    if kind == "four-byte-codes":
        return as_table(mostly_zero(rng, 4000, 280, 0.07), [70_000, 300], rng)
    n_rows = 36_000
    one_hot = np.eye(5)[rng.integers(5, size=n_rows)]
    wide_bundle = np.eye(3)[rng.integers(3, size=n_rows)] * rng.normal(size=(n_rows, 1))
    numbers = [dense(rng, n_rows, 2), one_hot, wide_bundle, mostly_zero(rng, n_rows, 10, 0.1)]
    return as_table(np.hstack(numbers), [3, 700], rng)


def binned(table, team):
    settings = BinSettings(max_bins=255, min_samples_leaf=1, conflict_rate=0.0, n_sharers=None)
    return bin_table(table, None, settings, team)


def bins_of(table, features, thresholds):
    """Features by rows, worked out from the raw values."""
    for feature in features:
        values = table.matrix[:, feature["source"]]
        if feature["categorical"]:
            yield values.astype(int) + 1
        else:
            own = thresholds[feature["first_bin"] :][1 : feature["n_bins"]]
            yield np.where(np.isnan(values), 0, 1 + own.searchsorted(values))


def check_a_tree(probe, table, packing, partition, n_threads, seed=0):
    """Split leaves at random, and check every histogram. Return the root's number of parts."""
    rng, n_rows = np.random.default_rng(seed), table.n_rows
    largest_gradient, largest_hessian = largest_integers(packing)
    gradient = rng.integers(-largest_gradient, largest_gradient + 1, n_rows)
    hessian = rng.integers(1, largest_hessian + 1, n_rows)
    # The first rows have the extreme values, to overflow a field that is too small.
    gradient[: n_rows // 2] = largest_gradient * rng.choice([-1, 1])
    hessian[: n_rows // 2] = largest_hessian
    leaves = np.where(rng.random(n_rows) < (0.2 if seed % 2 else 0), -1, 0)  # -1 is not sampled

    with Team(n_threads) as team:
        dataset = binned(table, team)
        features = dataset.layout.features
        bins = list(bins_of(table, features, probe.thresholds(dataset)))
        slots = dataset.layout.slots_of(np.arange(len(features)))
        gradients = given_gradients(gradient.astype(float), hessian.astype(float), team)
        quantizer = Quantizer(gradients, PACKINGS[packing][0], team)
        quantizer.quantize(1, 1, False, 0)
        histograms = probe.Histograms(dataset, PARTITIONS[partition](n_rows, team), quantizer, team)

        def check(words, leaf):
            rows = np.flatnonzero(leaves == leaf)
            expected = [
                kernels.histogram(own[rows], n_bins, gradient[rows], hessian[rows])
                for own, n_bins in zip(bins, features["n_bins"], strict=True)
            ]
            found = unpack(words, histograms.format)[slots]
            np.testing.assert_array_equal(found, np.vstack(expected))

        def build(leaf):
            rows = leaves == leaf
            total = gradient[rows].sum(), hessian[rows].sum(), rows.sum()
            words = histograms.build(leaf, as_struct(total))
            check(words, leaf)
            return words

        histograms.reset(leaves == 0)
        parent, n_parts = build(0), histograms.n_parts
        for new_leaf in range(1, N_LEAVES):
            index = rng.integers(len(features))
            goes_left = rng.random(features["n_bins"][index]) < 0.7
            if rng.random() < 0.5:
                goes_left = np.sort(goes_left)[::-1]  # as at a threshold
            leaves[(leaves == 0) & ~goes_left[bins[index]]] = new_leaf
            shares = np.mean(leaves == 0), np.mean(leaves == new_leaf)
            histograms.split(0, new_leaf, index, goes_left.astype(np.uint8), shares)
            build(0)
            histograms.subtract(parent, build(new_leaf))
            check(parent, 0)
    return n_parts


@pytest.mark.parametrize(("partition", "n_threads"), [("tags", 1), ("lists", 3)])
@pytest.mark.parametrize("kind", ["dense", "mixed"])
@pytest.mark.parametrize("packing", PACKINGS)
def test_every_packing(probe, packing, kind, partition, n_threads):
    assert check_a_tree(probe, table_of(kind), packing, partition, n_threads) == n_threads


@pytest.mark.parametrize(("partition", "n_threads"), [("tags", 2), ("lists", 1)])
@pytest.mark.parametrize("kind", ["dense", "mixed", "four-byte-codes"])
def test_a_sample_of_the_rows(probe, kind, partition, n_threads):
    check_a_tree(probe, table_of(kind), "low-flushed", partition, n_threads, seed=1)


@pytest.mark.parametrize("n_rows", [16_383, 16_384, 2 * 16_383, 2 * 16_383 + 1])
def test_one_bin_with_all_the_rows_that_a_cell_can_hold(probe, n_rows):
    table = Table(n_rows, np.array([2]), np.zeros((n_rows, 1)))
    check_a_tree(probe, table, "low-flushed", "tags", 1)


@pytest.mark.parametrize("n_features", [1, 7, 8, 9, 16, 17, 24, 25, 32, 33, 70])
@pytest.mark.parametrize("n_threads", [1, 2])
def test_any_number_of_panels_and_blocks(probe, n_features, n_threads):
    table = as_table(dense(np.random.default_rng(0), 500, n_features))
    check_a_tree(probe, table, "low-flushed", "tags", n_threads)


@pytest.mark.parametrize("seed", range(30))
def test_random_tables(probe, seed):
    rng = np.random.default_rng(seed)
    n_rows, (n_dense, n_sparse) = int(10 ** rng.uniform(1, 3.5)), rng.integers(1, 30, 2)
    numbers = [dense(rng, n_rows, n_dense), mostly_zero(rng, n_rows, n_sparse, rng.random() / 5)]
    table = as_table(np.hstack(numbers), rng.integers(2, 400, rng.integers(3)), rng)
    choices = rng.choice([*PACKINGS]), rng.choice([*PARTITIONS]), rng.integers(1, 4)
    check_a_tree(probe, table, *choices, seed)


def test_the_cases_reach_every_storage_and_format():
    with Team(1) as team:
        mixed, large = (
            binned(table_of(kind), team).layout for kind in ("mixed", "four-byte-codes")
        )
    # Bundled and sparse features leave out their zero bin.
    kinds = {(each["storage"], each["zero_bin"] > 0) for each in mixed.features}
    assert kinds == {(each, flag) for each in Storage for flag in (False, True)} - {
        (Storage.SPARSE, False)
    }
    assert mixed.largest_block <= 2**16
    assert {each.storage for each in large.blocks if each.n_slots > 2**16} == {
        Storage.WIDE,
        Storage.SPARSE,
    }
    structs = [packing[0] for packing in PACKINGS.values()]
    assert {each["sums"]["n_planes"] for each in structs} == {1, 2, 3}
    assert {each["rows_per_flush"] for each in structs} == {0, 16_383}


@pytest.mark.parametrize("packing", list(PACKINGS)[::3])
def test_joint_codes(probe, packing):
    with Team(1) as team:
        assert binned(table_of("joint"), team).codes_per_row < 50
    check_a_tree(probe, table_of("joint"), packing, "tags", 2)


@pytest.mark.parametrize(("cache_kb", "widths"), [(8, [8] * 5), (32, [16, 16, 8]), (48, [24, 16])])
def test_blocks_suit_the_cache(probe, monkeypatch, cache_kb, widths):
    monkeypatch.setattr(processor, "L1_BYTES", cache_kb * 1024)
    table = as_table(np.random.default_rng(0).normal(size=(2000, 40)))
    with Team(1) as team:
        assert [block.n_columns for block in binned(table, team).layout.blocks] == widths
    check_a_tree(probe, table, next(iter(PACKINGS)), "lists", 2)
