"""How the workers of a cluster share the search for splits.

The grower calls `Exchange.find`, and does not know which parallel mode is in use:

    Local:       build histograms; scan them
    ByRows:      build from own rows; all-reduce; scan them, if histograms are small
                 build from own rows; reduce-scatter; scan own panels; agree on the best splits
    ByFeatures:  build and scan own blocks; agree on the best splits

A *share* has, for each search, the slots whose sums a worker needs.
"""

import numpy as np

from ..common.cluster import Reduction
from .cell_packing import CellPacker

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from ..common.packed_sums cimport Format, only_plane, sums_at, word_of
from ..data.dataset cimport BYTES, Block, Dataset, Panel
from ..common.gain cimport Candidate
from .split_finder cimport Search
from .fused_histogram_scan cimport FusedHistogramScan


cdef enum:
    # A step on one machine takes no further split once each thread has this many row updates, about
    # 50 microseconds. The barriers between jobs are then a small share of its time.
    ADDS_PER_THREAD = 150000
    # A barrier takes longer with more threads, so each thread's limit grows by ADDS_PER_THREAD for
    # every this many threads. For 32 threads on a million rows, a cost model predicts a quarter
    # fewer barriers and 5% less time.
    THREADS_PER_LONGER_STEP = 16
    # Clearing, subtracting and scanning a slot for both children costs as much as this many row
    # updates.
    ADDS_PER_SLOT = 4
    # A step on a cluster sends up to this many slots. Beyond that, bytes cost more than messages.
    SLOTS_PER_MESSAGE = 1 << 20

# Up to this many slots, or 64 features, every worker gets whole histograms, which saves an exchange
# a step. The extra bytes then take about 150 microseconds at 10 Gbit/s, as a Dask message does.
MAX_ALL_REDUCED_SLOTS = 1 << 14


cdef class Exchange:
    def __cinit__(self):
        self.n_block_sharers = 1

    def attach(self, HistogramBuilder builder, SplitFinder finder, Py_ssize_t pool_bytes):
        self.builder, self.finder = builder, finder

    def step_limits(self, int n_threads):
        """The most slots and row updates for which it pays to split several leaves in a step."""
        return SLOTS_PER_MESSAGE, np.inf

    cdef divide_work(self):
        """Choose what this worker sums and scans. Call it again when the dataset changes."""
        self.builder.restrict_to(np.arange(self.finder.dataset.n_blocks))

    cdef Sums sum_root(self, HistogramPool pool) except *:
        """The sums over the rows of all workers. It may put the root's histogram in the pool."""
        return self.builder.quantizer.total

    cdef int find(self) except -1 nogil:
        """Build the histograms for the finder's searches, and find the same splits everywhere."""

    cdef int build(self) except -1 nogil:
        cdef const Search* searches = self.finder.searches
        cdef int place
        for place in range(self.finder.n_searches):
            if searches[place].is_summed:
                self.builder.request(searches[place].tag, searches[place].histogram)
        return self.builder.build()


cdef class Local(Exchange):
    """One machine, which has all rows and scans all features."""

    cdef FusedHistogramScan fused

    def attach(self, HistogramBuilder builder, SplitFinder finder, Py_ssize_t pool_bytes):
        Exchange.attach(self, builder, finder, pool_bytes)
        self.fused = FusedHistogramScan(builder, finder, pool_bytes)
        self.min_kept_rows = self.fused.min_kept_rows

    def step_limits(self, int n_threads):
        n_adds = n_threads * ADDS_PER_THREAD if n_threads > 1 else 0
        n_adds *= 1 + n_threads // THREADS_PER_LONGER_STEP
        return n_adds // ADDS_PER_SLOT, n_adds

    cdef int find(self) except -1 nogil:
        cdef bint has_histograms = False
        cdef int place
        for place in range(self.finder.n_searches):
            has_histograms |= self.finder.searches[place].is_summed
        if has_histograms:
            self.build()
            self.finder.find()
        return self.fused.find()


cdef class SharedSearch(Exchange):
    """Each worker scans a share of the features."""

    def __init__(self, cluster):
        self.cluster = cluster

    def attach(self, HistogramBuilder builder, SplitFinder finder, Py_ssize_t pool_bytes):
        Exchange.attach(self, builder, finder, pool_bytes)
        self.message = np.empty(
            finder.max_searches * (sizeof(Candidate) + 4 * finder.max_left_bins), np.uint8
        )
        self.packer, self.taken = CellPacker(), np.empty(0, np.uint64)

    cdef assign_panels(self):
        """The worker that scans each panel, in even shares, or -1 if it has no feature."""
        panels = self.finder.dataset.panels.base
        sizes = panels["n_slots"] * (panels["n_features"] > 0)
        middles = np.cumsum(sizes) - sizes // 2 - 1
        return np.where(sizes > 0, middles * self.cluster.size // max(sizes.sum(), 1), -1)

    cdef slots_of_panels(self, const uint8_t[::1] is_chosen):
        """The slots that a pass over the rows fills for these panels."""
        cdef Dataset dataset = self.finder.dataset
        cdef int64_t[::1] slots = np.empty(dataset.n_slots + 1, np.int64)
        cdef Py_ssize_t index, slot, n = 0, n_summed = dataset.n_summed_slots
        cdef const Panel* panel
        for index in range(is_chosen.shape[0]):
            if not is_chosen[index]:
                continue
            panel = &dataset.panels[index]
            for slot in range(panel.first_slot, panel.first_slot + panel.n_slots):
                slots[n] = slot if slot < n_summed else dataset.origins[slot - n_summed]
                n += slots[n] < n_summed
        return slots.base[:n].copy()

    cdef merge_histograms(self, list shares, Sums* totals):
        """Sum the searches' histograms over the workers, and `totals` too unless it is NULL.

        There is a share for each rank, or a single one that all need.
        """
        cdef Format format = self.finder.format
        cdef const uint64_t[:, ::1] words
        cdef Py_ssize_t first = 0
        sizes = [format.n_planes * (1 + sum(map(len, share))) for share in shares]
        if len(self.taken) < sum(sizes):
            self.taken = np.empty(2 * sum(sizes), np.uint64)
        parts = []
        for share, size in zip(shares, sizes):
            parts.append(self.taken[first:first + size].reshape(format.n_planes, -1))
            self.take_cells(share, totals, parts[len(parts) - 1])
            first += size
        self.packer.format = format
        reduction = Reduction(self.packer.pack, self.packer.add)
        if len(shares) == 1:
            words, share = self.cluster.all_reduce(parts[0], reduction), shares[0]
        else:
            words, share = self.cluster.reduce_scatter(parts, reduction), shares[self.cluster.rank]
        self.put_cells(share, words)
        if totals:
            totals[0] = sums_at(&format, &words[0, 0], words.shape[1])

    cdef take_cells(self, list share, const Sums* totals, uint64_t[:, ::1] words):
        """Fill `words`, planes by cells, with one cell for the totals and those of the share."""
        cdef Py_ssize_t place, plane, i
        cdef Sums first = totals[0] if totals else Sums(0, 0, 0)
        cdef const int64_t[::1] slots
        cdef const uint64_t* cells
        cdef uint64_t* taken
        cdef Format format
        for plane in range(words.shape[0]):
            format, taken = only_plane(self.finder.format, plane), &words[plane, 0] + 1
            words[plane, 0] = word_of(
                &format, <int64_t>first.gradient, <int64_t>first.hessian, <int64_t>first.count
            )
            for place, slots in enumerate(share):
                cells = self.finder.searches[place].histogram + plane * self.finder.dataset.n_slots
                for i in range(slots.shape[0]):
                    taken[i] = cells[slots[i]]
                taken += slots.shape[0]

    cdef put_cells(self, list share, const uint64_t[:, ::1] words):
        """The reverse of `take_cells`."""
        cdef Py_ssize_t place, plane, i
        cdef const int64_t[::1] slots
        cdef const uint64_t* taken
        cdef uint64_t* cells
        for plane in range(words.shape[0]):
            taken = &words[plane, 0] + 1
            for place, slots in enumerate(share):
                cells = self.finder.searches[place].histogram + plane * self.finder.dataset.n_slots
                for i in range(slots.shape[0]):
                    cells[slots[i]] = taken[i]
                taken += slots.shape[0]

    cdef agree_on_best_splits(self):
        """Replace this worker's best splits by the best of all. Each round passes on the best."""
        for distance in self.cluster.distances:
            message = self.cluster.shift(self.describe_best_splits(), distance)
            if not offer_splits(self.finder, message):
                raise self.cluster.wrong_length(distance)

    cdef bytes describe_best_splits(self):
        cdef Py_ssize_t side, size = 0
        cdef Candidate* best
        cdef Candidate found
        for side in range(self.finder.n_searches):
            best = self.finder.searches[side].best
            if best.feature < 0:
                best.n_left_bins = 0
            found = best[0]
            found.left_bins = NULL
            memcpy(&self.message[size], &found, sizeof(Candidate))
            size += sizeof(Candidate)
            memcpy(&self.message[0] + size, best.left_bins, best.n_left_bins * sizeof(int32_t))
            size += best.n_left_bins * sizeof(int32_t)
        return (<char*>&self.message[0])[:size]


cdef bint offer_splits(SplitFinder finder, const uint8_t[::1] message) except -1:
    """Offer one worker's best splits to the finder. False if the message has a wrong length."""
    cdef Py_ssize_t side, place = 0, head = sizeof(Candidate)
    cdef Candidate found
    for side in range(finder.n_searches):
        if place + head > message.shape[0]:
            return False
        memcpy(&found, &message[place], head)
        found.left_bins = <int32_t*>(&message[place] + head)
        place += head + found.n_left_bins * sizeof(int32_t)
        if not 0 <= found.n_left_bins <= finder.max_left_bins or place > message.shape[0]:
            return False
        if found.feature >= 0:
            finder.offer(&found, side)
    return place == message.shape[0]


cdef class ByRows(SharedSearch):
    """Data-parallel: every worker sums its own rows, and is sent the sums for its panels."""

    cdef list slots  # by worker: the summed slots of its panels; one entry if all scan all panels

    cdef divide_work(self):
        SharedSearch.divide_work(self)
        owners, rank = self.assign_panels(), self.cluster.rank
        if self.finder.dataset.n_summed_slots <= MAX_ALL_REDUCED_SLOTS:
            masks, rank = [owners >= 0], 0
        else:
            masks = [owners == each for each in range(self.cluster.size)]
        self.finder.is_own = masks[rank].view(np.uint8)
        self.slots = [self.slots_of_panels(mask.view(np.uint8)) for mask in masks]

    cdef Sums sum_root(self, HistogramPool pool) except *:
        """The totals travel with the root's histogram, which saves an exchange."""
        cdef Sums totals = self.builder.quantizer.total
        pool.acquire(0)
        self.finder.searches[0].histogram = pool.find(0)
        with nogil:
            self.builder.request(0, pool.find(0))
            self.builder.build()
        self.merge_histograms([[slots] for slots in self.slots], &totals)
        return totals

    cdef list shares(self):
        cdef int place
        summed = [self.finder.searches[place].is_summed for place in range(self.finder.n_searches)]
        return [[slots if each else slots[:0] for each in summed] for slots in self.slots]

    cdef int find(self) except -1 nogil:
        cdef bint is_root = self.finder.searches[1].tag < 0
        if not is_root:
            self.build()
            with gil:
                self.merge_histograms(self.shares(), NULL)
        self.finder.find()
        with gil:
            if len(self.slots) > 1:
                self.agree_on_best_splits()
        return 0


cdef class ByFeatures(SharedSearch):
    """Feature-parallel: every worker has all rows, and sums only the blocks that it scans."""

    def __init__(self, cluster):
        self.cluster, self.n_block_sharers = cluster, cluster.size

    cdef divide_work(self):
        cdef Dataset dataset = self.finder.dataset
        cdef Py_ssize_t index, first_panel
        cdef const Block* block
        owners, ends = self.assign_panels(), []
        is_scanned = owners >= 0
        for index in range(dataset.n_blocks):
            block = &dataset.blocks[index]
            ends.append(block.first_slot + block.n_slots)
            if block.storage == BYTES:
                first_panel = block.panels - &dataset.panels[0]
                owners[first_panel:][:block.n_panels] = index % self.cluster.size
        self.finder.is_own = (is_scanned & (owners == self.cluster.rank)).view(np.uint8)
        slots = self.slots_of_panels(self.finder.is_own)
        self.builder.restrict_to(np.flatnonzero(np.bincount(np.searchsorted(ends, slots, "right"))))

    cdef int find(self) except -1 nogil:
        self.build()
        self.finder.find()
        with gil:
            self.agree_on_best_splits()
        return 0
