"""A leaf or split of the tree that is being grown, whether or not it gets into the final tree.

The partition and the histogram pool know a node by its *tag*: a left child keeps its parent's, and
a right child takes the next. Sums, gains and penalties are in quantized units.
"""

from libc.stdint cimport int32_t, uint32_t

from ..common.gain cimport Candidate, Criterion, LeafRules, child_value
from ..common.maths cimport random_bits
from ..common.monotone cimport bound_children
from ..common.packed_sums cimport Sums, minus

cdef enum:
    # What a leaf's seed is hashed with to give four independent seeds.
    LEFT_SEED = -4, RIGHT_SEED, COLUMN_SEED, THRESHOLD_SEED


cdef struct Node:
    Sums sums
    LeafRules rules
    double value  # with path smoothing
    double priority  # the least gain from the root down to its own split, in real units
    uint32_t seed  # a hash of the tree's seed and the path to the node
    int32_t depth, tag
    int32_t leaf  # its number in the tree, or -1 until its parent's split is written there
    Node* parent
    Node* children  # the left and the right, or NULL
    Candidate best


cdef inline void make_children(
    Node* node, Node* children, int32_t new_tag, const Criterion* criterion, double monotone_sign
) noexcept nogil:
    """Fill in the two `children` of the node's best split. `criterion` is the node's own."""
    cdef Node* left = &children[0]
    cdef Node* right = &children[1]
    left[0] = node[0]
    left.depth, left.parent, left.leaf, left.best.feature = node.depth + 1, node, -1, -1
    right[0] = left[0]
    node.children, right.tag = children, new_tag
    left.sums, right.sums = node.best.left, minus(node.sums, node.best.left)
    left.value, right.value = child_value(criterion, left.sums), child_value(criterion, right.sums)
    left.seed, right.seed = random_bits(node.seed, LEFT_SEED), random_bits(node.seed, RIGHT_SEED)
    if monotone_sign:
        bound_children(0.5 * (left.value + right.value), monotone_sign, &left.rules, &right.rules)


cdef inline Node* smaller_child(const Node* node) noexcept nogil:
    return &node.children[node.children[1].sums.count < node.children[0].sums.count]


cdef inline Node* sibling_of(const Node* node) noexcept nogil:
    return &node.parent.children[node == node.parent.children]
