"""Voting-parallel search (Meng et al., 2016): only the features that workers elect are merged.

    each worker scans its local histograms, and votes for its top_k features
    the 2 * top_k features with the most votes are elected
    their histograms are summed over the workers, and scanned
"""

from dataclasses import replace

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from ..common.packed_sums cimport Sums, minus
from ..data.dataset cimport LANES
from .exchange cimport SharedSearch
from ..common.gain cimport Candidate, Criterion, LeafRules, make_criterion
from .histogram_builder cimport HistogramBuilder
from .histogram_pool cimport HistogramPool
from .split_finder cimport Search, SplitFinder

cdef enum:
    # A ballot has the worker's gradient and hessian, then top_k features, then their gains.
    HEAD = 2


cdef class ByVote(SharedSearch):
    """The pool's histograms stay local. The elected features are merged in scratch space."""

    cdef Py_ssize_t top_k
    cdef object layout, sources
    cdef object in_tree  # the features that the tree may split on
    cdef dict own_sums  # by tag
    cdef uint64_t[:, ::1] merged
    cdef double[:, ::1] gains  # by side and feature
    cdef uint8_t[:, ::1] allowed
    cdef uint8_t[:, ::1] unused  # by search: a `Candidate` for its local scan
    cdef int32_t[::1] left_bins

    def __init__(self, cluster, Py_ssize_t top_k):
        self.cluster, self.top_k, self.own_sums = cluster, top_k, {}

    def attach(self, HistogramBuilder builder, SplitFinder finder, Py_ssize_t pool_bytes):
        SharedSearch.attach(self, builder, finder, pool_bytes)
        n_searches = finder.max_searches
        self.layout = replace(finder.dataset.layout, features=finder.dataset.features.base)
        self.sources = self.layout.features["source"]
        self.merged = np.zeros((n_searches, builder.merge.partials.shape[1]), np.uint64)
        self.gains = np.zeros((n_searches, len(self.sources)))
        self.allowed = np.zeros((n_searches, self.layout.n_columns), np.uint8)
        self.unused = np.empty((n_searches, sizeof(Candidate)), np.uint8)
        self.left_bins = np.empty(finder.max_left_bins + 1, np.int32)

    cdef divide_work(self):
        SharedSearch.divide_work(self)
        panels = self.finder.dataset.panels.base
        lanes = np.arange(LANES)
        is_feature = lanes < panels["n_features"][:, None]
        self.in_tree = (panels["first_feature"][:, None] + lanes)[is_feature]

    cdef Sums sum_root(self, HistogramPool pool) except *:
        cdef Sums own = self.builder.quantizer.total
        gradient, hessian, count = self.cluster.sum((own.gradient, own.hessian, own.count))
        return Sums(gradient, hessian, count)  # They are whole numbers, so they add exactly.

    cdef int find(self) except -1 nogil:
        self.build()
        with gil:
            searches = self.localise_searches()
        self.finder.complete = False
        self.finder.find()
        with gil:
            self.vote(searches)
        self.finder.complete = True
        self.finder.find()
        with gil:
            self.agree_on_best_splits()
        return 0

    cdef bytes localise_searches(self):
        """Limit the finder's searches to this worker's rows, and return them as they were."""
        cdef int side, n_searches = self.finder.n_searches
        searches = (<char*>self.finder.searches)[:n_searches * sizeof(Search)]
        for side in range(0, n_searches, 2):
            self.count_own_rows(&self.finder.searches[side])
        for side in range(n_searches):
            if self.finder.searches[side].tag >= 0:
                self.localise(side, <Candidate*>&self.unused[side, 0])
        return searches

    cdef vote(self, bytes searches):
        """Elect features, and restore `searches` in the finder, limited to those features."""
        cdef int side, n_searches = self.finder.n_searches
        ballots = self.cast_votes(n_searches)
        memcpy(self.finder.searches, <char*>searches, len(searches))
        self.merge_elected([self.elect(ballots[:, side], side) for side in range(n_searches)])

    cdef count_own_rows(self, const Search* siblings):
        cdef Py_ssize_t tag = siblings[0].tag, other = siblings[1].tag
        cdef Sums first = self.builder.sum_rows(tag)
        if other >= 0:
            # The left child has its parent's tag, which is the lower of the two.
            self.own_sums[other] = minus(self.own_sums[min(tag, other)], first)
        self.own_sums[tag] = first

    cdef localise(self, int side, Candidate* unused):
        """Limit a search to this worker's rows, and make it record each feature's best gain."""
        cdef Search* search = &self.finder.searches[side]
        cdef Sums own = self.own_sums[search.tag]
        search.can_split = search.can_split and own.count >= 2 and own.hessian >= 2
        search.numeric = local_criterion(&search.numeric, own)
        search.categorical = local_criterion(&search.categorical, own)
        search.with_cat_l2 = local_criterion(&search.with_cat_l2, own)
        unused.gain, unused.feature, unused.left_bins = 0, -1, &self.left_bins[0]
        search.best = unused
        self.gains[side, :] = 0
        search.gains = &self.gains[side, 0]

    cdef cast_votes(self, int n_searches):
        """The ballots of all, by worker and side."""
        cdef Py_ssize_t side, k = self.top_k
        ballot = np.empty((n_searches, HEAD + 2 * k))
        for side in range(n_searches):
            gains, own = self.gains.base[side], self.finder.searches[side].numeric.total
            # Stable, so that the choice among equal gains does not depend on the processor.
            rivals = np.flatnonzero(gains >= np.partition(gains, -k)[len(gains) - k])
            named = rivals[np.argsort(-gains[rivals], kind="stable")[:k]]
            ballot[side] = np.concatenate([(own.gradient, own.hessian), named, gains[named]])
        return np.array(self.cluster.gather(ballot))

    cdef elect(self, ballots, int side):
        """The features to merge for one leaf: those with most votes, and then most gain."""
        cdef const Search* search = &self.finder.searches[side]
        named, gains = np.split(ballots[:, HEAD:], 2, axis=1)
        if not search.can_split:
            return np.zeros(0, np.intp)
        if gain_between(ballots[:, 0], ballots[:, 1]) >= gains.max(axis=1).sum():
            # The workers differ more than any split of their own rows explains, as they do when
            # rows are sorted by label. No worker can see the feature that sets them apart.
            features = self.in_tree
        else:
            features, places, votes = np.unique(
                named[gains > 0].astype(np.intp), return_inverse=True, return_counts=True
            )
            order = np.lexsort([-np.bincount(places, gains[gains > 0]), -votes])
            features = features[order[:2 * self.top_k]]
        if search.allowed:
            allowed = np.asarray(<const uint8_t[:self.allowed.shape[1]]>search.allowed)
            features = features[allowed[self.sources[features]] > 0]
        return features

    cdef merge_elected(self, list elected):
        """Divide the elected features among the workers, and sum this worker's in `merged`."""
        cdef Py_ssize_t side, size = self.cluster.size, own = self.cluster.rank
        cdef Search* search
        shares = [[] for _ in range(size)]
        for side, features in enumerate(elected):
            search, slots = &self.finder.searches[side], self.layout.slots_of(features)
            self.copy_to_merged(search.histogram, slots, &self.merged[side, 0])
            cuts = np.arange(size + 1) * len(features) // size
            ends = np.append(0, self.layout.features["n_bins"][features].cumsum())[cuts].tolist()
            for rank, share in enumerate(shares):
                share.append(slots[ends[rank]:ends[rank + 1]])
            self.allowed[side, :] = False
            self.allowed.base[side, self.sources[features[cuts[own]:cuts[own + 1]]]] = True
            search.histogram, search.allowed = &self.merged[side, 0], &self.allowed[side, 0]
            search.subtracts = False
        self.merge_histograms(shares, NULL)

    cdef copy_to_merged(self, const uint64_t* local, const int64_t[::1] slots, uint64_t* merged):
        cdef Py_ssize_t plane, i, first
        for plane in range(self.finder.format.n_planes):
            first = plane * self.finder.dataset.n_slots
            for i in range(slots.shape[0]):
                merged[first + slots[i]] = local[first + slots[i]]


cdef Criterion local_criterion(const Criterion* whole, Sums own) noexcept:
    """Penalties and minimum sizes are scaled by this worker's share of the leaf's rows."""
    cdef LeafRules rules = whole.rules
    cdef double share = own.count / whole.total.count
    rules.l1, rules.l2 = rules.l1 * share, rules.l2 * share
    rules.min_count = max(rules.min_count * share, 1)
    rules.min_hessian = max(rules.min_hessian * share, 1)
    return make_criterion(rules, own, not whole.unconstrained, 0)


cdef double gain_between(gradients, hessians):
    """What a split of the leaf into its workers' parts would gain."""
    gradients, hessians = gradients[hessians > 0], hessians[hessians > 0]
    return (hessians * (gradients / hessians - gradients.sum() / hessians.sum()) ** 2).sum()
