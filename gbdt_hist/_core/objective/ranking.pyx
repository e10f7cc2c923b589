"""NDCG, and LambdaMART's derivatives for it (Burges, 2010).

    for query in queries:
        for i, j in pairs of its rows with i more relevant, and one of them in the top ranks:
            lambda = |change in NDCG if i and j swap| * sigmoid(score[j] - score[i])
            gradient[i] -= lambda; gradient[j] += lambda

A query's rows are adjacent, and `starts` has where each query starts and the last one ends.
`seeds` has a number for each query, by which its ties are broken.
"""

import numpy as np

from libc.math cimport fabs
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t

from ..common.maths cimport exp, log, magnitude_bits, nearest, random_bits
from ..common.platform cimport doubles_out, hot_void
from ..common.threads cimport Job, Team

cdef enum:
    # The lambdas are those of NDCG truncated at this rank, so a query of n rows has at most TOP * n
    # pairs.
    TOP = 32
    # Fewer than in other passes, since a row here takes part in up to TOP pairs.
    ROWS_PER_TASK = 1024

# In units of the score. A pair's weight is divided by this plus the gap between its scores, which
# favours near ties: a small change puts them in order.
cdef double LEAST_GAP = 0.01
cdef double LOG_2 = 0.6931471805599453


cdef class QueryJob(Job):
    """`gains` are in units of the best DCG that a query's first `depth` ranks can reach."""

    cdef const int64_t[::1] starts, seeds
    cdef const double[::1] scores
    cdef double[::1] gains
    cdef double[TOP] discounts
    cdef Py_ssize_t depth

    def __init__(self, relevance, scores, starts, seeds, Py_ssize_t depth):
        cdef const double[::1] grades = relevance
        cdef Py_ssize_t rank, query
        self.scores, self.starts, self.seeds, self.depth = scores, starts, seeds, depth
        self.gains = np.empty(len(grades))
        for rank in range(TOP):
            self.discounts[rank] = LOG_2 / log(rank + 2)
        with nogil:
            for query in range(self.starts.shape[0] - 1):
                self.find_gains(&grades[0], query)

    cdef void find_gains(self, const double* grades, Py_ssize_t query) noexcept nogil:
        cdef Order order
        cdef Py_ssize_t i, start = self.starts[query], stop = self.starts[query + 1]
        cdef double best = 0
        for i in range(start, stop):
            self.gains[i] = exp(grades[i] * LOG_2) - 1
        find_order(&self.gains[start], stop - start, self.seeds[query], &order)
        for i in range(min(order.n_rows, self.depth)):
            best += self.gains[start + row_at(&order, i)] * self.discounts[i]
        if best > 0:
            for i in range(start, stop):
                self.gains[i] /= best

    cdef int run_all(self, Team team) except -1:
        cdef Py_ssize_t n_queries = self.starts.shape[0] - 1
        with nogil:
            team.run(self, n_queries, 1 + ROWS_PER_TASK * n_queries // max(self.gains.shape[0], 1))
        return 0


cdef struct Order:
    # A row's key is its score as an integer, with the row's number in the bits of `mask`.
    const double* scores
    Py_ssize_t n_rows
    int64_t mask
    # XORed into the row's number to break ties at random, as row order often reveals relevance.
    int64_t shuffle
    int64_t[TOP] top  # the largest keys, falling


cdef hot_void find_order(
    const double* scores, Py_ssize_t n_rows, int64_t seed, Order* order
) noexcept nogil:
    cdef int64_t[TOP + 1] top
    cdef int64_t key, mask = 0
    cdef Py_ssize_t row, rank
    while mask < n_rows - 1:
        mask = 2 * mask + 1
    order.scores, order.n_rows = scores, n_rows
    order.mask, order.shuffle = mask, random_bits(1, seed) & mask
    top[0] = INT64_MAX
    for rank in range(TOP):
        top[rank + 1] = order.top[rank] = INT64_MIN
    for row in range(n_rows):
        # A branch-free insertion into the sorted keys, which vectorises.
        key = key_of(order, row)
        for rank in range(TOP):
            order.top[rank] = max(order.top[rank], min(top[rank], key))
        for rank in range(TOP):
            top[rank + 1] = order.top[rank]


cdef inline int64_t key_of(const Order* order, Py_ssize_t row) noexcept nogil:
    cdef int64_t size = magnitude_bits(order.scores[row])
    return ((-size if order.scores[row] < 0 else size) & ~order.mask) | (row ^ order.shuffle)


cdef inline Py_ssize_t row_at(const Order* order, Py_ssize_t rank) noexcept nogil:
    return (order.top[rank] & order.mask) ^ order.shuffle


cdef class Ndcg(QueryJob):
    cdef double[::1] results

    def by_query(self, Team team):
        """Rows of equal score share their ranks. A query with nothing relevant scores 1."""
        self.results = np.empty(self.starts.shape[0] - 1)
        self.run_all(team)
        return self.results.base

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t query
        for query in range(start, stop):
            self.results[query] = self.measure(query)

    cdef double measure(self, Py_ssize_t query) noexcept nogil:
        cdef Py_ssize_t start = self.starts[query], stop = self.starts[query + 1]
        cdef const double* scores = &self.scores[start]
        cdef const double* gains = &self.gains[start]
        cdef Order order
        cdef Py_ssize_t row, rank, n_rows = stop - start
        cdef double total = 0, most = 0, gain = 0
        find_order(scores, n_rows, self.seeds[query], &order)
        for rank in range(min(n_rows, self.depth)):
            row = row_at(&order, rank)
            if rank == 0 or scores[row] != scores[row_at(&order, rank - 1)]:
                gain = mean_gain_at(scores[row], scores, gains, n_rows)
            total += gain * self.discounts[rank]
        for row in range(n_rows):
            most = max(most, gains[row])
        return total if most > 0 else 1


cdef inline double mean_gain_at(
    double score, const double* scores, const double* gains, Py_ssize_t n_rows
) noexcept nogil:
    cdef Py_ssize_t row, n_tied = 0
    cdef double total = 0
    for row in range(n_rows):
        if scores[row] == score:
            total += gains[row]
            n_tied += 1
    return total / n_tied


cdef struct Ranking:
    # A query's rows, with the top ones first and in order.
    Py_ssize_t n_rows
    double* scores
    double* odds  # exp(score - the best score)
    double* gains
    double* discounts


cdef class Lambdas(QueryJob):
    cdef double[::1] gradient, hessian
    cdef double[:, :, ::1] columns
    cdef int32_t[:, ::1] orders

    def __init__(self, relevance, scores, starts, seeds):
        super().__init__(relevance, scores, starts, seeds, TOP)
        self.gradient, self.hessian = np.empty((2, len(scores)))

    def compute(self, Team team):
        """The gradients and hessians at the scores as they stand."""
        capacity = np.diff(self.starts).max(initial=0) + TOP
        self.columns = np.empty((team.size, 6, capacity))
        self.orders = np.empty((team.size, capacity), np.int32)
        self.run_all(team)
        return self.gradient.base, self.hessian.base

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t query
        for query in range(start, stop):
            self.derive(query, thread)

    cdef void derive(self, Py_ssize_t query, int thread) noexcept nogil:
        cdef Py_ssize_t start = self.starts[query], n_rows = self.starts[query + 1] - start
        cdef int32_t* order = &self.orders[thread, 0]
        cdef double* gradient = &self.columns[thread, 4, 0]
        cdef double* hessian = &self.columns[thread, 5, 0]
        cdef Ranking ranking = Ranking(
            n_rows, &self.columns[thread, 0, 0], &self.columns[thread, 1, 0],
            &self.columns[thread, 2, 0], &self.columns[thread, 3, 0],
        )
        cdef Py_ssize_t rank
        cdef double total_lambda
        put_top_first(&self.scores[start], n_rows, self.seeds[query], order)
        for rank in range(n_rows):
            ranking.scores[rank] = self.scores[start + order[rank]]
            ranking.gains[rank] = self.gains[start + order[rank]]
            ranking.discounts[rank] = self.discounts[rank] if rank < TOP else 0
        sum_pairs(ranking, gradient, hessian, &total_lambda)
        # Without damping, a few queries with many wrong pairs would outweigh the rest.
        cdef double damping = 0
        if total_lambda > 0:
            damping = log(1 + total_lambda) / (LOG_2 * total_lambda)
        for rank in range(n_rows):
            self.gradient[start + order[rank]] = damping * gradient[rank]
            self.hessian[start + order[rank]] = damping * hessian[rank]


cdef void put_top_first(
    const double* scores, Py_ssize_t n_rows, int64_t seed, int32_t* rows
) noexcept nogil:
    cdef Py_ssize_t row, rank, n_placed = min(n_rows, <Py_ssize_t>TOP)
    cdef Order order
    find_order(scores, n_rows, seed, &order)
    for rank in range(n_placed):
        rows[rank] = row_at(&order, rank)
    for row in range(n_rows):
        rows[n_placed] = row
        n_placed += key_of(&order, row) < order.top[TOP - 1]


cdef hot_void sum_pairs(
    Ranking ranking, doubles_out gradient, doubles_out hessian, double* total_lambda
) noexcept nogil:
    """Sum over the pairs with a top row. `total_lambda` sums their absolute gradients."""
    cdef Py_ssize_t i, j, n_rows = ranking.n_rows
    # A top row's sums are integers, which the compiler may add in any order, and so in vectors.
    cdef double scale = 2.0**44 / n_rows, unit = 1 / scale
    cdef double lead, odds, gain, discount, gap, both, share, wrong, size
    cdef double pair_gradient, pair_hessian
    cdef int64_t gradient_sum, hessian_sum, lambda_sum = 0
    cdef bint differ = False
    for j in range(n_rows):
        ranking.odds[j] = exp(ranking.scores[j] - ranking.scores[0])
        gradient[j] = hessian[j] = 0
    for j in range(n_rows):
        differ |= ranking.scores[j] != ranking.scores[0]
    cdef double least_gap = LEAST_GAP if differ else 1
    for i in range(min(n_rows, <Py_ssize_t>TOP)):
        # The floor keeps the product below from underflowing.
        odds = max(ranking.odds[i], 1e-100)
        lead, gain, discount = ranking.scores[i], ranking.gains[i], ranking.discounts[i]
        gradient_sum = hessian_sum = 0
        for j in range(i + 1, n_rows):
            gap, both = least_gap + (lead - ranking.scores[j]), odds + ranking.odds[j]
            share = 1 / (gap * both * both)
            # What a swap of the two would change in NDCG, over the gap and `both` squared.
            size = (ranking.gains[j] - gain) * (discount - ranking.discounts[j]) * share
            wrong = odds if size > 0 else ranking.odds[j]
            pair_gradient = size * wrong * both
            pair_hessian = fabs(size) * odds * ranking.odds[j]
            gradient[j] -= pair_gradient
            hessian[j] += pair_hessian
            gradient_sum += nearest(pair_gradient * scale)
            hessian_sum += nearest(pair_hessian * scale)
            lambda_sum += nearest(fabs(pair_gradient) * scale)
        gradient[i] += gradient_sum * unit
        hessian[i] += hessian_sum * unit
    total_lambda[0] = 2 * lambda_sum * unit
