"""Grows one tree leaf-wise: it always makes the split with the largest gain next.

    build the root's histogram, find its best split, and queue it
    while the queue is not empty and the tree has fewer than max_leaves:
        node = the queued leaf with the largest gain
        if node has no children yet, take a step:
            batch = node, and other nodes that are likely to be split later (speculation.pyx)
            partition their rows
            build each smaller child's histogram, and subtract it from the parent's for the larger
            find all children's best splits
        write the split into the tree, and queue its children

node.pxd says what a node holds. Sums, gains and penalties are in quantized units until they are
written into the tree.
"""

import numpy as np

from ..partition.row_lists import RowLists
from ..partition.row_tags import MAX_TAGGED_LEAVES, RowTags

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

from ..categorical_split cimport CategoricalParams, LevelRule, keeps_unseen_right
from ..common.gain cimport (
    Candidate, Criterion, LeafRules, leaf_value, make_criterion, smooth_towards,
)
from ..common.heap cimport Entry, Heap, pop, push
from ..common.maths cimport random_bits
from ..common.missing cimport unseen_missing_goes_left
from ..common.packed_sums cimport QuantizationScale, Sums
from ..common.threads cimport Team
from ..common.tree cimport Split
from ..common.tree_view cimport TreeView, view_of
from ..data.column_subset cimport ColumnSubset
from ..data.dataset cimport Dataset, Feature
from .histogram_builder cimport HistogramBuilder
from ..objective.gradients cimport Gradients
from ..objective.quantize cimport Quantizer
from ..partition.partition cimport LeafSplit, Listed, Partition
from ..partition.split_predicate cimport PredicateBuilder
from .column_sampler cimport ColumnSampler
from .exchange cimport Exchange
from .histogram_pool cimport HistogramPool
from .node cimport (
    COLUMN_SEED, LEFT_SEED, THRESHOLD_SEED, Node, make_children, sibling_of, smaller_child,
)
from .speculation cimport Speculation
from .split_finder cimport Search, SplitFinder
from .tree_writer cimport TreeWriter

cdef enum:
    # A gain must exceed this many times `rounding_gain`, so that rounding error makes no split.
    ROUNDING_MARGIN = 8
    # The most splits in a step. Each takes two histograms.
    MAX_BATCH = 64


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
    cdef Speculation speculation
    cdef TreeWriter writer
    cdef Py_ssize_t max_leaves, max_depth
    cdef bint monotone
    cdef double path_smooth
    # The state of one tree.
    cdef QuantizationScale scale
    cdef double min_gain, categorical_l2
    cdef Node* nodes
    cdef Py_ssize_t n_nodes
    cdef Heap queue  # of the tree's leaves
    cdef int32_t[::1] node_of_leaf, leaf_of_tag, path
    cdef double[:, ::1] value_bounds
    cdef int32_t[:, ::1] left_bins  # by node
    cdef uint8_t[::1] goes_left
    # The state of one step.
    cdef LeafSplit[MAX_BATCH] splits
    cdef (Node*)[2 * MAX_BATCH] searched
    cdef Candidate no_split  # for the root's blank sibling

    def __cinit__(self, Dataset dataset, settings, Py_ssize_t max_planes, Exchange exchange,
                  Team team):
        cdef Py_ssize_t n_rows = dataset.n_all_rows, n_columns = dataset.layout.n_columns
        features = dataset.layout.features
        monotone_signs = settings.monotone_signs
        if monotone_signs is None:
            monotone_signs = np.zeros(n_columns)
        hides = settings.hidden_by_output is not None
        if settings.max_features_per_tree < 1 or hides:
            self.subset = ColumnSubset(dataset, exchange.n_block_sharers, team)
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
        pool_bytes = self.plan_steps(max_planes, exchange, team)
        cdef Py_ssize_t max_searches = 2 * self.speculation.max_batch
        if self.max_leaves <= MAX_TAGGED_LEAVES:
            self.partition = RowTags(dataset.n_rows, team)
        else:
            self.partition = RowLists(dataset.n_rows, self.leaf_of_tag.shape[0], team)
        self.leaf_of_row = self.partition.leaf_of_row
        self.predicates = PredicateBuilder(dataset, self.speculation.max_batch)
        self.builder = HistogramBuilder(dataset, self.partition, max_planes, max_searches, team)
        level_rules = np.zeros(n_columns, np.uint8)
        level_rules[list(settings.level_rules)] = list(settings.level_rules.values())
        self.finder = SplitFinder(
            dataset, monotone_signs, level_rules, settings.max_cat_threshold, max_searches, team
        )
        self.finder.random_thresholds = settings.random_thresholds
        self.exchange = exchange
        exchange.attach(self.builder, self.finder, pool_bytes)
        exchange.divide_work()
        self.sampler = ColumnSampler(
            n_columns, settings.derived_from, features["source"], settings.interaction_groups,
            settings.max_features, settings.max_features_per_tree, hides, max_searches,
        )
        self.allocate_tree(features["n_bins"].max(initial=1))

    cdef Py_ssize_t plan_steps(self, Py_ssize_t max_planes, Exchange exchange, Team team) except -1:
        """Size the batches and the pool. Returns the pool's bytes for steps of one split."""
        cdef Py_ssize_t n_words = max(max_planes * self.dataset.n_slots, 1)
        cdef Py_ssize_t n_affordable = max(2, self.settings.histogram_bytes // (8 * n_words))
        # At most half the leaves both exist and are still to be split.
        cdef Py_ssize_t n_kept = self.max_leaves // 2
        max_slots, max_adds = exchange.step_limits(team.size)
        max_batch = min(MAX_BATCH, n_kept, n_affordable // 2, max_slots // self.dataset.n_slots)
        max_batch = max(max_batch, 1)
        self.speculation = Speculation(self.max_leaves, max_batch, max_adds)
        max_tags = self.max_leaves + self.speculation.max_speculative
        self.pool = HistogramPool(max_tags, min(n_kept + 2 * max_batch, n_affordable), n_words)
        self.leaf_of_tag = np.empty(max_tags, np.int32)
        return 8 * n_words * min(n_kept + 2, n_affordable)

    cdef allocate_tree(self, Py_ssize_t most_bins):
        cdef Py_ssize_t max_nodes = 2 * self.leaf_of_tag.shape[0]
        self.writer = TreeWriter(self.dataset, self.max_leaves, self.finder.max_left_bins)
        self.node_of_leaf, self.path = np.empty((2, self.leaf_of_tag.shape[0]), np.int32)
        self.left_bins = np.empty((max_nodes, self.finder.max_left_bins), np.int32)
        # It has no bins, but memcpy must not be given NULL even to copy nothing.
        self.no_split.left_bins = &self.left_bins[0, 0]
        self.goes_left = np.empty(most_bins, np.uint8)
        self.nodes = <Node*>PyMem_Calloc(max_nodes, sizeof(Node))
        self.queue.entries = <Entry*>PyMem_Calloc(self.max_leaves, sizeof(Entry))
        if self.nodes == NULL or self.queue.entries == NULL:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.nodes)
        PyMem_Free(self.queue.entries)

    def grow(self, Quantizer quantizer, uint32_t seed):
        """A tree for the quantized gradients. Its values, counts and weights are still 0."""
        cdef Gradients gradients = quantizer.gradients
        self.draw_columns(seed)
        with nogil:
            self.partition.reset(&gradients.factors[0] if gradients.sampled else NULL)
        self.start(quantizer, seed)
        with nogil:
            if self.max_leaves > 1 and self.can_split(self.nodes):
                self.prepare_searches(self.nodes, NULL, False)
                self.search()
            self.enqueue(self.nodes, 0)
            while self.queue.size and self.writer.n_leaves < self.max_leaves:
                self.split(pop(&self.queue).index)
            self.number_rows()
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
            self.subset.select(&self.sampler.in_tree[0])
            self.exchange.divide_work()
            self.finder.plan_tasks()
            with nogil:
                self.subset.copy_codes(self.builder.blocks)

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
        self.writer.start_tree()
        self.speculation.start_tree()
        self.n_nodes, self.queue.size, self.finder.n_searches = 1, 0, 0
        cdef Node* root = self.nodes
        memset(root, 0, sizeof(Node))
        root.sums = self.exchange.sum_root(self.pool)
        root.priority, root.best.feature = INFINITY, -1
        max_value = settings.max_value / gradient_scale * hessian_scale
        root.rules = LeafRules(
            l1=settings.l1 / gradient_scale,
            l2=self.l2 / hessian_scale,
            min_count=settings.min_samples_leaf,
            min_hessian=max(settings.min_hessian / hessian_scale, 1),
            lower=-max_value,
            upper=max_value,
        )
        root.value = leaf_value(&root.rules, root.sums.gradient, root.sums.hessian)
        root.seed = random_bits(seed, LEFT_SEED)

    cdef finish(self):
        cdef double value_scale = self.scale.gradient / self.scale.hessian
        cdef const LeafRules* rules
        cdef Py_ssize_t leaf
        for leaf in range(self.writer.n_leaves):
            rules = &self.nodes[self.node_of_leaf[leaf]].rules
            self.value_bounds[leaf, 0] = rules.lower * value_scale
            self.value_bounds[leaf, 1] = rules.upper * value_scale
        return self.writer.finish()

    cdef int number_rows(self) except -1 nogil:
        """Give each row its leaf. Rows under a split that was dropped go back to the leaf above."""
        cdef Node* node
        cdef Py_ssize_t index
        for index in range(self.n_nodes):
            node = &self.nodes[index]
            if node.leaf < 0:
                node.leaf = node.parent.leaf
            self.leaf_of_tag[node.tag] = node.leaf
        return self.partition.write_leaf_indices(&self.leaf_of_tag[0], (self.n_nodes + 1) // 2)

    cdef void enqueue(self, Node* node, Py_ssize_t leaf) noexcept nogil:
        """Make the node a leaf of the tree."""
        node.leaf, self.node_of_leaf[leaf] = leaf, node - self.nodes
        if node.best.feature >= 0:
            push(&self.queue, Entry(node.best.gain, leaf))

    cdef int split(self, Py_ssize_t leaf) except -1 nogil:
        """Write a leaf's best split into the tree, after a step if its children are not known."""
        cdef Node* node = &self.nodes[self.node_of_leaf[leaf]]
        cdef Py_ssize_t n_remaining = self.max_leaves - self.writer.n_leaves
        cdef Py_ssize_t[MAX_BATCH] batch
        cdef Py_ssize_t n_splits = self.speculation.choose_batch(
            node - self.nodes, node.priority, n_remaining, batch
        )
        if n_splits:
            self.step(batch, n_splits, n_remaining == 1)
        self.writer.split(leaf, &node.best, self.real_gain(node))
        self.enqueue(&node.children[0], leaf)
        self.enqueue(&node.children[1], self.writer.n_leaves - 1)
        return 0

    cdef double real_gain(self, const Node* node) noexcept nogil:
        return node.best.gain * self.scale.gradient / self.scale.hessian * self.scale.gradient

    cdef int step(self, const Py_ssize_t* batch, Py_ssize_t n_splits, bint is_last) except -1 nogil:
        """Split a batch of nodes, and find the best splits of their children."""
        cdef Py_ssize_t place
        cdef Node* smaller
        for place in range(n_splits):
            self.plan_split(place, &self.nodes[batch[place]], is_last)
        self.partition.split(self.splits, n_splits)
        # Only now that all parents' histograms are handed over may others be evicted.
        for place in range(n_splits):
            if self.splits[place].listed[0].tag >= 0:
                smaller = smaller_child(&self.nodes[batch[place]])
                self.prepare_searches(
                    smaller, sibling_of(smaller), self.splits[place].listed[1].tag < 0
                )
        return self.search() if self.finder.n_searches else 0

    cdef void plan_split(self, Py_ssize_t place, Node* node, bint is_last) noexcept nogil:
        """Make the node's children, and tell the partition whose rows it must list."""
        cdef const Feature* feature = &self.dataset.features[node.best.feature]
        cdef LeafSplit* split = &self.splits[place]
        cdef Criterion criterion = self.criterion(node, 0, False)
        make_children(
            node, &self.nodes[self.n_nodes], self.n_nodes // 2 + 1, &criterion,
            self.finder.monotone_signs[node.best.feature],
        )
        self.n_nodes += 2
        cdef const Node* smaller = smaller_child(node)
        cdef const Node* larger = sibling_of(smaller)
        cdef bint will_search = not is_last and (self.can_split(smaller) or self.can_split(larger))
        cdef bint subtract = will_search and self.pool.find(node.tag) != NULL
        self.mark_left_bins(feature, &node.best)
        split.tag, split.new_tag = node.tag, node.children[1].tag
        split.predicate = self.predicates.build(place, feature, &self.goes_left[0])
        split.listed[0] = self.listed(smaller, will_search)
        split.listed[1] = self.listed(larger, will_search and not subtract)
        if subtract:
            self.pool.hand_over(node.tag, larger.tag)
        else:
            self.pool.release(node.tag)

    cdef Listed listed(self, const Node* node, bint wanted) noexcept nogil:
        return Listed(node.tag if wanted else -1, node.sums.count / self.dataset.n_all_rows)

    cdef void mark_left_bins(self, const Feature* feature, const Candidate* best) noexcept nogil:
        cdef Py_ssize_t i
        memset(&self.goes_left[0], False, feature.n_bins)
        if not feature.categorical:
            memset(&self.goes_left[0], True, best.last_left_bin + 1)
        for i in range(best.n_left_bins):
            self.goes_left[best.left_bins[i]] = True
        self.goes_left[0] = best.missing_left

    cdef Criterion criterion(self, const Node* node, double extra_l2, bint monotone) noexcept nogil:
        cdef Criterion criterion = make_criterion(node.rules, node.sums, monotone, extra_l2)
        if self.path_smooth:
            smooth_towards(&criterion, self.path_smooth, node.value, node.rules.l2)
        return criterion

    cdef bint can_split(self, const Node* node) noexcept nogil:
        return (
            node.depth < self.max_depth
            and node.sums.count >= 2 * node.rules.min_count
            and node.sums.hessian >= 2 * node.rules.min_hessian
        )

    cdef void prepare_searches(self, Node* first, Node* second, bint subtract) noexcept nogil:
        """Add the searches of the root alone, or of two siblings, to the finder's batch.

        The second is the larger. With `subtract`, it holds its parent's histogram.
        """
        if subtract or self.is_worth_keeping(second if second else first):
            if self.pool.find(first.tag) == NULL:  # The root may have one from `sum_root`.
                self.pool.acquire(first.tag)
            if second and not subtract:
                self.pool.acquire(second.tag)
        self.prepare_search(first, False)
        self.prepare_search(second, subtract)

    cdef int search(self) except -1 nogil:
        """Run the batch of searches, and keep the histograms of the nodes that have a split."""
        cdef Py_ssize_t place
        cdef Node* node
        self.exchange.find()
        for place in range(self.finder.n_searches):
            node = self.searched[place]
            if node == NULL:
                continue
            if node.best.feature >= 0:
                node.priority = min(node.priority, self.real_gain(node))
                self.speculation.add_candidate(node - self.nodes, node.priority, self.work_of(node))
            if node.best.feature >= 0 and self.is_worth_keeping(node):
                self.pool.keep(node.tag, node.priority)
            else:
                self.pool.release(node.tag)
        self.finder.n_searches = 0
        return 0

    cdef double work_of(self, const Node* node) noexcept nogil:
        """The row updates that the node's split takes."""
        cdef double n_left = node.best.left.count
        return min(n_left, node.sums.count - n_left) * self.dataset.codes_per_row

    cdef bint is_worth_keeping(self, const Node* node) noexcept nogil:
        return node.sums.count >= self.exchange.min_kept_rows

    cdef double rounding_gain(self, Sums sums) noexcept nogil:
        """The gain that an error of one unit in each row's gradient and hessian could fake."""
        cdef double value = sums.gradient / sums.hessian if self.finder.format.hessian.stored else 0
        return (1 + value * value) * sums.count / sums.hessian

    cdef void prepare_search(self, Node* node, bint subtracts) noexcept nogil:
        cdef int place = self.finder.n_searches
        cdef Search* search = &self.finder.searches[place]
        cdef const Node* above = node
        cdef Py_ssize_t depth
        self.searched[place] = node
        self.finder.n_searches += 1
        if node == NULL:
            memset(search, 0, sizeof(Search))
            search.tag, search.best, self.no_split.feature = -1, &self.no_split, -1
            return
        node.best.left_bins = &self.left_bins[node - self.nodes, 0]
        node.best.gain = self.min_gain
        if not self.scale.stochastic:
            node.best.gain += ROUNDING_MARGIN * self.rounding_gain(node.sums)
        search.tag, search.histogram, search.allowed = node.tag, self.pool.find(node.tag), NULL
        search.subtracts, search.is_summed = subtracts, search.histogram != NULL and not subtracts
        search.can_split = self.can_split(node)
        search.best = &node.best
        search.numeric = self.criterion(node, 0, self.monotone)
        search.categorical = self.criterion(node, 0, False)
        search.with_cat_l2 = self.criterion(node, self.categorical_l2, False)
        search.seed = random_bits(node.seed, THRESHOLD_SEED)
        if self.sampler.active and search.can_split:
            for depth in range(node.depth):
                above = above.parent
                self.path[depth] = self.dataset.features[above.best.feature].source
            search.allowed = self.sampler.choose(
                place, &self.path[0], node.depth, random_bits(node.seed, COLUMN_SEED)
            )
