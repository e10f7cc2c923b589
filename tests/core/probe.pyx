"""Lets the tests call the kernels, which Python cannot. It computes nothing by itself."""

import numpy as np

from gbdt_hist._core.data.dataset import aligned_zeros

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from gbdt_hist._core.bin_mapping cimport BinMapper, find_bin
from gbdt_hist._core.categorical_split cimport (
    CategoricalParams, LevelRule, Levels, find_categorical_split,
)
from gbdt_hist._core.common.gain cimport Candidate, Cells, Criterion, LeafRules, make_criterion
from gbdt_hist._core.common.packed_sums cimport Format, Sums
from gbdt_hist._core.common.threads cimport Team
from gbdt_hist._core.data.dataset cimport LANES, Dataset, Feature, Panel
from gbdt_hist._core.grow.histogram_builder cimport HistogramBuilder
from gbdt_hist._core.objective.quantize cimport Quantizer
from gbdt_hist._core.partition.partition cimport LeafSplit, Listed, Partition
from gbdt_hist._core.partition.split_predicate cimport PredicateBuilder
from gbdt_hist._core.split_scan cimport describe_split, scan_panel
from gbdt_hist._core.subtraction cimport fill_implicit_bins, subtract_panel


def map_to_bins(BinMapper mapper, Py_ssize_t feature, const double[::1] values):
    """The bins as found all at once, and as found one by one."""
    cdef uint8_t[::1] bins = np.empty(len(values), np.uint8)
    cdef Py_ssize_t i
    mapper.find_bins(feature, &values[0], len(values), &bins[0])
    return bins.base, [find_bin(&mapper.features[feature], values[i]) for i in range(len(values))]


def thresholds(Dataset dataset):
    return np.asarray(dataset.thresholds)


cdef class Histograms:
    """A histogram is an array of words, planes by slots. `format` describes the words."""

    cdef Dataset dataset
    cdef Partition partition
    cdef PredicateBuilder predicates
    cdef HistogramBuilder builder
    cdef const float[::1] factors
    cdef readonly Format format

    def __init__(self, Dataset dataset, Partition partition, Quantizer quantizer, Team team):
        self.dataset, self.partition, self.format = dataset, partition, quantizer.packing.sums
        self.predicates = PredicateBuilder(dataset, 1)
        self.builder = HistogramBuilder(dataset, partition, self.format.n_planes, 1, team)
        self.builder.quantizer = quantizer

    @property
    def n_parts(self):
        """How many partial histograms the last `build` merged."""
        return self.builder.requests[0].n_parts

    def reset(self, is_sampled):
        self.factors = is_sampled.astype(np.float32)
        with nogil:
            self.partition.reset(&self.factors[0])

    def split(self, int leaf, int new_leaf, int index, const uint8_t[::1] left_bins, shares):
        cdef const Feature* feature = &self.dataset.features[index]
        cdef LeafSplit split
        split.tag, split.new_tag = leaf, new_leaf
        split.listed[0], split.listed[1] = Listed(leaf, shares[0]), Listed(new_leaf, shares[1])
        split.predicate = self.predicates.build(0, feature, &left_bins[0])
        with nogil:
            self.partition.split(&split, 1)

    def build(self, int leaf, Sums total):
        cdef uint64_t[:, ::1] words = aligned_zeros(
            (self.format.n_planes, self.dataset.n_slots), np.uint64
        )
        cdef const Panel* panel
        cdef Py_ssize_t i
        # A fit reuses its histograms, so the kernels must not count on zeros.
        words.base[:, :self.dataset.n_slots - LANES] = 12345
        with nogil:
            self.builder.request(leaf, &words[0, 0])
            self.builder.build()
        for i in range(len(self.dataset.panels)):
            panel = &self.dataset.panels[i]
            if panel.n_features:
                fill_implicit_bins(self.dataset, panel, &self.format, total, &words[0, 0])
        return words.base

    def subtract(self, uint64_t[:, ::1] parent, const uint64_t[:, ::1] child):
        cdef Py_ssize_t i
        for i in range(len(self.dataset.panels)):
            subtract_panel(
                self.dataset, &self.dataset.panels[i], len(child), &child[0, 0], &parent[0, 0]
            )


def scan(const uint64_t[:, ::1] words, Format format, n_bins, LeafRules rules, Sums total,
         const double[::1] monotone_signs):
    """For each lane of a panel its best split, or None. `n_bins` is by lane."""
    cdef Cells cells = Cells(&words[0, 0], words.shape[1], format)
    cdef Criterion criterion = make_criterion(rules, total, any(monotone_signs), 0)
    cdef double[LANES] gains
    cdef Candidate best
    cdef Py_ssize_t lane
    scan_panel(&cells, max(n_bins), &criterion, &monotone_signs[0], gains)
    splits = [None] * len(n_bins)
    for lane in range(len(n_bins)):
        if gains[lane] >= 1e-300:  # less is a gain of 0, with a tie-break in its last bits
            describe_split(cells, lane, n_bins[lane], &criterion, gains[lane], &best)
            splits[lane] = gains[lane], best.left, best.last_left_bin, best.missing_left
    return splits


def split_levels(const uint64_t[:, ::1] words, Format format, int stride, LevelRule rule,
                 LeafRules rules, Sums total, CategoricalParams params, double cat_l2,
                 double to_beat):
    """The best split of the feature in the first lane, or None."""
    cdef Levels levels
    levels.cells = Cells(&words[0, 0], words.shape[1], format)
    levels.stride, levels.n_bins, levels.rule = stride, words.shape[1] // stride, rule
    levels.draw = -1
    cdef Criterion criterion = make_criterion(rules, total, False, 0)
    cdef Criterion with_cat_l2 = make_criterion(rules, total, False, cat_l2)
    cdef int64_t[::1] scratch = np.empty(levels.n_bins, np.int64)
    cdef int32_t[::1] left_bins = np.empty(levels.n_bins, np.int32)
    cdef Candidate best
    best.left_bins = &left_bins[0]
    find_categorical_split(&levels, &criterion, &with_cat_l2, params, to_beat, &scratch[0], &best)
    if best.gain == 0:
        return None
    return best.gain, best.left, left_bins.base[:best.n_left_bins].tolist(), best.missing_left
