"""NDCG, and LambdaMART's derivatives for it (Burges, 2010).

A query's rows are adjacent, and `starts` has where each query starts and the last one ends.
"""

import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from .maths cimport exp, log, nearest, random_bits
from .platform cimport doubles_out, hot_void
from .threads cimport Job, Team

cdef enum:
    # The lambdas are those of NDCG at this rank, so a query costs no more than this times its rows.
    TOP = 32
    ROWS_PER_TASK = 1024

# A pair's weight is divided by this plus the gap of its scores: near ties are the cheapest to mend.
cdef double LEAST_GAP = 0.01
cdef double LOG_2 = 0.6931471805599453


cdef class QueryJob(Job):
    """`gains` are in units of the best DCG that a query's first `depth` ranks can reach."""

    cdef const int64_t[::1] starts
    cdef const double[::1] scores
    cdef double[::1] gains
    cdef double[TOP] discounts
    cdef Py_ssize_t depth

    def __init__(self, relevance, scores, starts, Py_ssize_t depth):
        cdef const double[::1] grades = relevance
        cdef Py_ssize_t rank, query
        self.scores, self.starts, self.depth = scores, starts, depth
        self.gains = np.empty(len(grades))
        for rank in range(TOP):
            self.discounts[rank] = LOG_2 / log(rank + 2)
        with nogil:
            for query in range(self.starts.shape[0] - 1):
                self.find_gains(&grades[0], self.starts[query], self.starts[query + 1])

    cdef void find_gains(
        self, const double* grades, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        cdef int32_t[TOP + 1] top
        cdef Py_ssize_t i
        cdef double best = 0
        for i in range(start, stop):
            self.gains[i] = exp(grades[i] * LOG_2) - 1
        for i in range(rank_top(&self.gains[start], stop - start, self.depth, top)):
            best += self.gains[start + top[i]] * self.discounts[i]
        if best > 0:
            for i in range(start, stop):
                self.gains[i] /= best

    cdef int run_all(self, Team team) except -1:
        cdef Py_ssize_t n_queries = self.starts.shape[0] - 1
        with nogil:
            team.run(self, n_queries, 1 + ROWS_PER_TASK * n_queries // self.gains.shape[0])
        return 0


cdef Py_ssize_t rank_top(
    const double* scores, Py_ssize_t n_rows, Py_ssize_t depth, int32_t* top
) noexcept nogil:
    """Write the best rows to `top`, which has room for `depth` + 1, and return their number."""
    cdef Py_ssize_t row, rank
    for row in range(n_rows):
        rank = min(row, depth)
        while rank and is_ahead(scores, row, top[rank - 1], n_rows):
            top[rank] = top[rank - 1]
            rank -= 1
        top[rank] = row
    return min(n_rows, depth)


cdef inline bint is_ahead(
    const double* scores, int32_t row, int32_t other, int32_t seed
) noexcept nogil:
    # The order of the rows often gives their relevance away, so it must not break ties.
    if scores[row] == scores[other]:
        return random_bits(seed, row) > random_bits(seed, other)
    return scores[row] > scores[other]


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
            self.results[query] = self.measure(self.starts[query], self.starts[query + 1])

    cdef double measure(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef const double* scores = &self.scores[start]
        cdef const double* gains = &self.gains[start]
        cdef int32_t[TOP + 1] top
        cdef Py_ssize_t row, rank, n_rows = stop - start
        cdef double total = 0, most = 0, gain = 0
        for rank in range(rank_top(scores, n_rows, self.depth, top)):
            if rank == 0 or scores[top[rank]] != scores[top[rank - 1]]:
                gain = mean_gain_at(scores[top[rank]], scores, gains, n_rows)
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

    def __init__(self, relevance, scores, starts):
        super().__init__(relevance, scores, starts, TOP)
        self.gradient, self.hessian = np.empty((2, len(scores)))

    def compute(self, Team team):
        """The gradients and hessians at the scores as they stand."""
        room = np.diff(self.starts).max() + TOP
        self.columns = np.empty((team.size, 6, room))
        self.orders = np.empty((team.size, room), np.int32)
        self.run_all(team)
        return self.gradient.base, self.hessian.base

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t query
        for query in range(start, stop):
            self.derive(self.starts[query], self.starts[query + 1] - self.starts[query], thread)

    cdef void derive(self, Py_ssize_t start, Py_ssize_t n_rows, int thread) noexcept nogil:
        cdef int32_t* order = &self.orders[thread, 0]
        cdef double* gradient = &self.columns[thread, 4, 0]
        cdef double* hessian = &self.columns[thread, 5, 0]
        cdef Ranking ranking = Ranking(
            n_rows, &self.columns[thread, 0, 0], &self.columns[thread, 1, 0],
            &self.columns[thread, 2, 0], &self.columns[thread, 3, 0],
        )
        cdef Py_ssize_t rank
        cdef double pull
        self.put_in_order(start, n_rows, order)
        for rank in range(n_rows):
            ranking.scores[rank] = self.scores[start + order[rank]]
            ranking.gains[rank] = self.gains[start + order[rank]]
            ranking.discounts[rank] = self.discounts[rank] if rank < TOP else 0
        sum_pairs(ranking, gradient, hessian, &pull)
        # Else a few queries with many wrong pairs would outweigh the rest.
        cdef double damping = log(1 + pull) / (LOG_2 * pull) if pull > 0 else 0
        for rank in range(n_rows):
            self.gradient[start + order[rank]] = damping * gradient[rank]
            self.hessian[start + order[rank]] = damping * hessian[rank]

    cdef void put_in_order(
        self, Py_ssize_t start, Py_ssize_t n_rows, int32_t* order
    ) noexcept nogil:
        cdef const double* scores = &self.scores[start]
        cdef Py_ssize_t row, n_placed = rank_top(scores, n_rows, TOP, order)
        cdef int32_t last = order[n_placed - 1]
        for row in range(n_rows):
            order[n_placed] = row
            n_placed += is_ahead(scores, last, row, n_rows)


cdef hot_void sum_pairs(
    Ranking ranking, doubles_out gradient, doubles_out hessian, double* pull
) noexcept nogil:
    """Over the pairs that have a top row. `pull` is the sum of their gradients' sizes."""
    cdef Py_ssize_t i, j, n_rows = ranking.n_rows
    # A top row's sums are integers, which the compiler may add in any order, and so in vectors.
    cdef double scale = 2.0**44 / n_rows, step = 1 / scale
    cdef double lead, odds, gain, discount, gap, both, share, wrong, size, slope, curve
    cdef int64_t slopes, curves, sizes = 0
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
        slopes = curves = 0
        for j in range(i + 1, n_rows):
            gap, both = least_gap + (lead - ranking.scores[j]), odds + ranking.odds[j]
            share = 1 / (gap * both * both)
            # What a swap of the two would change in NDCG, over the gap and `both` squared.
            size = (ranking.gains[j] - gain) * (discount - ranking.discounts[j]) * share
            wrong = odds if size > 0 else ranking.odds[j]
            slope = size * wrong * both
            curve = fabs(size) * odds * ranking.odds[j]
            gradient[j] -= slope
            hessian[j] += curve
            slopes += nearest(slope * scale)
            curves += nearest(curve * scale)
            sizes += nearest(fabs(slope) * scale)
        gradient[i] += slopes * step
        hessian[i] += curves * step
    pull[0] = 2 * sizes * step
