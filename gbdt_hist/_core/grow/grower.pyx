"""Grows one tree leaf-wise: it always makes the split with the largest gain next.

    build the root's histogram, find its best split, and queue it
    while the queue is not empty and the tree has fewer than max_leaves:
        leaf = the queued leaf with the largest gain
        partition its rows into two children
        build the smaller child's histogram, and subtract it from the parent's for the larger's
        find both children's best splits, and queue them

The left child keeps its parent's leaf number, and the right child takes the next one. Sums, gains
and penalties are in quantized units until they are written into the tree.
"""

import numpy as np

from ..partition.row_lists import RowLists
from ..partition.row_tags import MAX_TAGGED_LEAVES, RowTags
from ..common.tree import LEAF, SPLIT, Tree

from cpython.bytearray cimport PyByteArray_FromStringAndSize
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

from ..categorical_split cimport CategoricalParams, LevelRule, keeps_unseen_right
from ..common.packed_sums cimport QuantizationScale, Sums, minus
from ..data.column_subset cimport ColumnSubset
from ..data.dataset cimport Dataset, Feature
from .exchange cimport Exchange
from .column_sampler cimport ColumnSampler
from ..common.gain cimport (
    Candidate, Criterion, LeafRules, child_value, leaf_value, make_criterion, smooth_towards,
)
from ..objective.gradients cimport Gradients
from ..common.heap cimport Entry, Heap, pop, push
from ..histogram cimport HistogramBuilder
from ..common.maths cimport random_bits
from ..common.missing cimport unseen_missing_goes_left
from ..common.monotone cimport bound_children
from ..partition.partition cimport Listed, Partition
from .histogram_pool cimport HistogramPool
from ..objective.quantize cimport Quantizer
from ..partition.split_predicate cimport PredicateBuilder
from .split_finder cimport Search, SplitFinder
from ..common.threads cimport Team
from ..common.tree cimport Split
from ..common.tree_view cimport TreeView, view_of

cdef enum:
    # A gain must exceed this many times `rounding_gain`, so that rounding error makes no split.
    ROUNDING_MARGIN = 8

cdef enum:
    # What a leaf's seed is hashed with to give four independent seeds.
    LEFT_SEED = -4, RIGHT_SEED, COLUMN_SEED, THRESHOLD_SEED

cdef object LEVEL = np.dtype(np.int32)


cdef struct OpenLeaf:
    Sums sums
    LeafRules rules
    double value  # with path smoothing
    uint32_t seed  # a hash of the tree's seed and the path to the leaf
    Py_ssize_t depth
    Py_ssize_t parent  # a split, or -1
    Candidate best


cdef class Grower:
    """After `grow`, `leaf_of_row` has each row's leaf and `bounds` each leaf's allowed values."""

    cdef readonly object leaf_of_row, bounds
    # These may change from tree to tree. `level_noise` is the square root of `level_cost`.
    cdef public double l2, level_noise
    # None, or a flag for each column: whether the next tree must leave it out.
    cdef public uint8_t[::1] hidden
    cdef object settings
    cdef Dataset dataset
    cdef Partition partition
    cdef PredicateBuilder predicates
    cdef HistogramBuilder builder
    cdef HistogramPool pool
    cdef SplitFinder finder
    cdef Exchange exchange
    cdef ColumnSampler sampler
    cdef ColumnSubset subset  # None if every tree reads the whole dataset
    cdef Py_ssize_t max_leaves, max_depth
    cdef bint monotone
    cdef double path_smooth
    # The state of one tree.
    cdef QuantizationScale scale
    cdef double min_gain, categorical_l2
    cdef OpenLeaf* leaves
    cdef Py_ssize_t n_leaves, n_levels
    cdef Heap queue
    cdef Split[::1] splits
    cdef double[:, ::1] value_bounds
    cdef int32_t[::1] parents, levels, path
    cdef int32_t[:, ::1] left_bins
    cdef uint8_t[::1] goes_left

    def __cinit__(self, Dataset dataset, settings, Py_ssize_t max_planes, Exchange exchange,
                  Team team):
        cdef Py_ssize_t n_rows = dataset.n_all_rows, n_columns = dataset.layout.n_columns
        features = dataset.layout.features
        monotone_signs = settings.monotone_signs
        if monotone_signs is None:
            monotone_signs = np.zeros(n_columns)
        hides = settings.hidden_by_output is not None
        if exchange.allows_subsets and (settings.max_features_per_tree < 1 or hides):
            self.subset = ColumnSubset(dataset, team)
            dataset = self.subset.dataset
        self.dataset, self.hidden = dataset, None
        self.settings, self.l2 = settings, settings.l2
        self.monotone, self.path_smooth = monotone_signs.any(), settings.path_smooth
        self.max_depth = min(settings.max_depth or n_rows, n_rows)
        self.max_leaves = min(
            settings.max_leaves or n_rows,
            max(1, n_rows // settings.min_samples_leaf if len(features) else 1),
            1LL << min(self.max_depth, 32),
        )
        self.value_bounds = self.bounds = np.empty((self.max_leaves, 2))
        if self.max_leaves <= MAX_TAGGED_LEAVES:
            self.partition = RowTags(dataset.n_rows, team)
        else:
            self.partition = RowLists(dataset.n_rows, self.max_leaves, team)
        self.leaf_of_row = self.partition.leaf_of_row
        self.predicates = PredicateBuilder(dataset, team)
        self.builder = HistogramBuilder(dataset, self.partition, max_planes, team)
        self.pool = HistogramPool(
            self.max_leaves, max_planes * dataset.n_slots, settings.histogram_bytes
        )
        level_rules = np.zeros(n_columns, np.uint8)
        level_rules[list(settings.level_rules)] = list(settings.level_rules.values())
        self.finder = SplitFinder(
            dataset, monotone_signs, level_rules, settings.max_cat_threshold, team
        )
        self.finder.random_thresholds = settings.random_thresholds
        self.exchange = exchange
        exchange.attach(self.builder, self.finder, self.pool.words.nbytes)
        self.sampler = ColumnSampler(
            n_columns, settings.derived_from, features["source"], settings.interaction_groups,
            settings.max_features, settings.max_features_per_tree, hides,
        )
        self.allocate_tree(features["n_bins"].max(initial=1))

    cdef allocate_tree(self, Py_ssize_t most_bins):
        self.splits = np.zeros(self.max_leaves, SPLIT)
        self.parents, self.path = np.empty((2, self.max_leaves), np.int32)
        self.left_bins = np.empty((self.max_leaves, self.finder.max_left_bins), np.int32)
        self.levels = np.empty(self.left_bins.size, np.int32)
        self.goes_left = np.empty(most_bins, np.uint8)
        self.leaves = <OpenLeaf*>PyMem_Calloc(self.max_leaves, sizeof(OpenLeaf))
        self.queue.entries = <Entry*>PyMem_Calloc(self.max_leaves, sizeof(Entry))
        if self.leaves == NULL or self.queue.entries == NULL:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.leaves)
        PyMem_Free(self.queue.entries)

    def grow(self, Quantizer quantizer, uint32_t seed):
        """A tree for the quantized gradients. Its values, counts and weights are still 0."""
        cdef Gradients gradients = quantizer.gradients
        self.draw_columns(seed)
        self.start(quantizer, seed)
        with nogil:
            self.partition.reset(&gradients.factors[0] if gradients.sampled else NULL)
            if self.can_split(0):
                self.search(0, -1, False)
            while self.queue.size and self.n_leaves < self.max_leaves:
                self.split(pop(&self.queue).index)
            self.partition.write_leaf_indices(self.n_leaves)
        return self.finish()

    def redirect_unseen_missing(self, tree, const uint8_t[::1] has_missing):
        """Choose the side of missing values again, in the columns that have none in training.

        `grow` counts only sampled rows. Call this once the tree has the counts of all rows.
        """
        cdef TreeView nodes = view_of(tree)
        cdef Py_ssize_t index, left, n_left
        cdef Split* split
        cdef LevelRule rule
        for index in range(nodes.n_leaves - 1):
            split = &nodes.splits[index]
            left, rule = split.left, <LevelRule>self.finder.level_rules[split.feature]
            if not has_missing[split.feature] and not keeps_unseen_right(rule):
                n_left = nodes.splits[left].count if left >= 0 else nodes.leaves[~left].count
                split.missing_left = unseen_missing_goes_left(n_left, split.count)

    cdef draw_columns(self, uint32_t seed):
        if self.sampler.active:
            self.sampler.start_tree(seed, NULL if self.hidden is None else &self.hidden[0])
        if self.subset is not None:
            with nogil:
                self.subset.select(&self.sampler.in_tree[0])
            self.builder.restrict_to(np.arange(self.dataset.n_blocks))
            self.finder.plan_tasks()

    cdef start(self, Quantizer quantizer, uint32_t seed):
        """Begin a tree of one leaf, with the settings converted to quantized units."""
        cdef double gradient_scale = quantizer.scale.gradient
        cdef double hessian_scale = quantizer.scale.hessian
        settings = self.settings
        self.scale = quantizer.scale
        self.builder.quantizer = quantizer
        self.finder.format = quantizer.packing.sums
        self.finder.cat_params = CategoricalParams(
            min_level_count=max(settings.cat_smooth, 1),
            smoothing=settings.cat_smooth / hessian_scale,
            level_cost=(self.level_noise / gradient_scale) ** 2 * hessian_scale,
            max_left_levels=self.finder.max_left_bins,
            max_one_against_rest=settings.max_cat_to_onehot,
        )
        self.categorical_l2 = settings.cat_l2 / hessian_scale
        self.min_gain = settings.min_gain / gradient_scale * hessian_scale / gradient_scale
        self.pool.reset(self.finder.format.n_planes * self.dataset.n_slots)
        self.n_leaves, self.n_levels, self.queue.size = 1, 0, 0
        cdef OpenLeaf* root = &self.leaves[0]
        root.sums, root.depth, root.parent = quantizer.total, 0, -1
        root.rules = LeafRules(
            l1=settings.l1 / gradient_scale,
            l2=self.l2 / hessian_scale,
            min_count=settings.min_samples_leaf,
            min_hessian=max(settings.min_hessian / hessian_scale, 1),
            lower=-INFINITY,
            upper=INFINITY,
        )
        root.value = leaf_value(&root.rules, root.sums.gradient, root.sums.hessian)
        root.seed = random_bits(seed, LEFT_SEED)

    cdef finish(self):
        cdef double value_scale = self.scale.gradient / self.scale.hessian
        cdef Py_ssize_t leaf
        for leaf in range(self.n_leaves):
            self.value_bounds[leaf, 0] = self.leaves[leaf].rules.lower * value_scale
            self.value_bounds[leaf, 1] = self.leaves[leaf].rules.upper * value_scale
        return Tree(
            copied(&self.splits[0], (self.n_leaves - 1) * sizeof(Split), SPLIT),
            np.zeros(self.n_leaves, LEAF),
            copied(&self.levels[0], self.n_levels * sizeof(int32_t), LEVEL),
        )

    cdef int split(self, Py_ssize_t left) except -1 nogil:
        """Apply a leaf's best split, and find the best splits of its two children."""
        cdef Py_ssize_t right = self.n_leaves, smaller = left, larger = right
        cdef const Feature* feature = &self.dataset.features[self.leaves[left].best.feature]
        self.mark_left_bins(feature, &self.leaves[left].best)
        self.record(left, feature)
        self.open_children(left, right)
        if self.leaves[right].sums.count < self.leaves[left].sums.count:
            smaller, larger = right, left
        cdef bint will_search = self.can_split(left) or self.can_split(right)
        cdef bint subtract = will_search and self.pool.find(left) != NULL
        cdef Listed[2] summed
        summed[0] = self.listed(smaller, will_search)
        summed[1] = self.listed(larger, will_search and not subtract)
        self.predicates.open(feature, &self.goes_left[0])
        self.partition.split(left, right, &self.predicates.predicate, summed)
        self.predicates.close(feature)
        if subtract:
            self.pool.hand_over(left, larger)
        else:
            self.pool.release(left)
        return self.search(smaller, larger, subtract) if will_search else 0

    cdef Listed listed(self, Py_ssize_t leaf, bint wanted) noexcept nogil:
        cdef double share = self.leaves[leaf].sums.count / self.dataset.n_all_rows
        return Listed(leaf if wanted else -1, share)

    cdef void mark_left_bins(self, const Feature* feature, const Candidate* best) noexcept nogil:
        cdef Py_ssize_t i
        memset(&self.goes_left[0], False, feature.n_bins)
        if not feature.categorical:
            memset(&self.goes_left[0], True, best.last_left_bin + 1)
        for i in range(best.n_left_bins):
            self.goes_left[best.left_bins[i]] = True
        self.goes_left[0] = best.missing_left

    cdef void record(self, Py_ssize_t leaf, const Feature* feature) noexcept nogil:
        """Write a leaf's best split into the tree, with the user's column and raw threshold."""
        cdef const Candidate* best = &self.leaves[leaf].best
        cdef Py_ssize_t i, index = self.n_leaves - 1, parent = self.leaves[leaf].parent
        cdef Split* split = &self.splits[index]
        memset(split, 0, sizeof(Split))
        split.feature, split.categorical = feature.source, feature.categorical
        split.gain = best.gain * self.scale.gradient / self.scale.hessian * self.scale.gradient
        split.missing_left = best.missing_left
        split.left, split.right = ~leaf, ~self.n_leaves
        if feature.categorical:
            split.first_level = self.n_levels
            for i in range(best.left_bins[0] == 0, best.n_left_bins):
                self.levels[self.n_levels] = best.left_bins[i] - 1
                self.n_levels += 1
            split.n_levels = self.n_levels - split.first_level
        else:
            split.threshold = self.dataset.thresholds[feature.first_bin + best.last_left_bin]
        self.parents[index] = parent
        if parent >= 0 and self.splits[parent].left == ~leaf:
            self.splits[parent].left = index
        elif parent >= 0:
            self.splits[parent].right = index

    cdef void open_children(self, Py_ssize_t left_index, Py_ssize_t right_index) noexcept nogil:
        cdef OpenLeaf* left = &self.leaves[left_index]
        cdef OpenLeaf* right = &self.leaves[right_index]
        cdef double monotone_sign = self.finder.monotone_signs[left.best.feature]
        cdef Criterion criterion = self.criterion(left, 0, False)
        left.depth += 1
        left.parent = self.n_leaves - 1
        self.n_leaves += 1
        right[0] = left[0]
        right.sums, left.sums = minus(left.sums, left.best.left), left.best.left
        left.value = child_value(&criterion, left.sums)
        right.value = child_value(&criterion, right.sums)
        left.seed = random_bits(left.seed, LEFT_SEED)
        right.seed = random_bits(right.seed, RIGHT_SEED)
        if monotone_sign:
            bound_children(
                0.5 * (left.value + right.value), monotone_sign, &left.rules, &right.rules
            )

    cdef Criterion criterion(
        self, const OpenLeaf* leaf, double extra_l2, bint monotone
    ) noexcept nogil:
        cdef Criterion criterion = make_criterion(leaf.rules, leaf.sums, monotone, extra_l2)
        if self.path_smooth:
            smooth_towards(&criterion, self.path_smooth, leaf.value, leaf.rules.l2)
        return criterion

    cdef bint can_split(self, Py_ssize_t index) noexcept nogil:
        cdef const OpenLeaf* leaf = &self.leaves[index]
        return (
            self.n_leaves < self.max_leaves
            and leaf.depth < self.max_depth
            and leaf.sums.count >= 2 * leaf.rules.min_count
            and leaf.sums.hessian >= 2 * leaf.rules.min_hessian
        )

    cdef int search(self, Py_ssize_t first, Py_ssize_t second, bint subtract) except -1 nogil:
        """Find the best splits of one or two leaves, and queue those that have one.

        The second, if any, is the larger. With `subtract`, it holds its parent's histogram.
        """
        cdef Py_ssize_t[2] pair = [first, second]
        cdef Py_ssize_t side, leaf, n_searches = 1 + (second >= 0)
        if subtract or self.is_worth_keeping(pair[n_searches - 1]):
            for side in range(n_searches - subtract):
                self.pool.acquire(pair[side])
        for side in range(n_searches):
            self.prepare_search(side, pair[side])
        self.exchange.find(n_searches, subtract)
        for side in range(n_searches):
            leaf = pair[side]
            if self.leaves[leaf].best.feature >= 0:
                push(&self.queue, Entry(self.leaves[leaf].best.gain, leaf))
            if self.leaves[leaf].best.feature >= 0 and self.is_worth_keeping(leaf):
                self.pool.keep(leaf, self.leaves[leaf].best.gain)
            else:
                self.pool.release(leaf)
        return 0

    cdef bint is_worth_keeping(self, Py_ssize_t leaf) noexcept nogil:
        return self.leaves[leaf].sums.count >= self.exchange.min_kept_rows

    cdef double rounding_gain(self, Sums sums) noexcept nogil:
        """The gain that an error of one unit in each row's gradient and hessian could fake."""
        cdef double value = sums.gradient / sums.hessian if self.finder.format.hessian.stored else 0
        return (1 + value * value) * sums.count / sums.hessian

    cdef void prepare_search(self, int side, Py_ssize_t index) noexcept nogil:
        cdef Search* search = &self.finder.searches[side]
        cdef OpenLeaf* leaf = &self.leaves[index]
        cdef Py_ssize_t depth, parent = leaf.parent
        leaf.best.feature = -1
        leaf.best.left_bins = &self.left_bins[index, 0]
        leaf.best.gain = self.min_gain
        if not self.scale.stochastic:
            leaf.best.gain += ROUNDING_MARGIN * self.rounding_gain(leaf.sums)
        search.leaf, search.histogram, search.allowed = index, self.pool.find(index), NULL
        search.can_split = self.can_split(index)
        search.best = &leaf.best
        search.numeric = self.criterion(leaf, 0, self.monotone)
        search.categorical = self.criterion(leaf, 0, False)
        search.with_cat_l2 = self.criterion(leaf, self.categorical_l2, False)
        search.seed = random_bits(leaf.seed, THRESHOLD_SEED)
        if self.sampler.active and search.can_split:
            for depth in range(leaf.depth):
                self.path[depth] = self.splits[parent].feature
                parent = self.parents[parent]
            search.allowed = self.sampler.choose(
                side, &self.path[0], leaf.depth, random_bits(leaf.seed, COLUMN_SEED)
            )


cdef copied(const void* start, Py_ssize_t n_bytes, dtype):
    # NumPy copies records field by field, which takes as long as growing a small tree.
    return np.frombuffer(PyByteArray_FromStringAndSize(<char*>start, n_bytes), dtype)
