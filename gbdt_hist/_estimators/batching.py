"""A long batch is predicted in parts. One thread takes each part from input to result.

So only a few parts' raw scores are in memory at a time, and the link function runs on all threads.
"""

from collections.abc import Callable, Iterator

import numpy as np

from .._core.common.threads import Team
from .._input.slices import Slices, cut_rows
from .._input.table import Table
from .._model.forest import Forest

#: From raw scores, which are rows by outputs, to what a method returns. Each row is
#: treated by itself.
Finish = Callable[[np.ndarray], np.ndarray]

#: Raw scores in a part, at most. They take 512 kB, so the link function finds them in cache.
SCORES_AT_ONCE = 2**16
# The time that a part may take. Ctrl-C is seen by the calling thread, which waits for the others.
_MAX_PART_NANOSECONDS = 2e7
# A part's rows are a multiple of the kernels' block.
_MIN_PART_ROWS = 256
# Parts for each thread, so that a slow thread can leave some of its share to the others.
_PARTS_PER_THREAD = 4
# Staged prediction bins the rows once for a group of trees. A group has this many trees, or more
# while it has no more than this many raw scores (8 MB).
_STAGED_TREES, _STAGED_SCORES = 8, 2**20


def predict_in_parts(
    forest: Forest, slices: Slices, offset: np.ndarray | None, finish: Finish, n_threads: int
) -> np.ndarray:
    result = _blank_results(finish, forest.n_outputs, slices.n_rows)

    def predict(rows: slice, table: Table) -> None:
        own_offset = None if offset is None else offset[rows]
        result[rows] = finish(forest.raw_scores(table, Team(1), own_offset))

    _for_each_part(predict, forest, slices, n_threads)
    return result


def predict_stages(
    forest: Forest,
    slices: Slices,
    offset: np.ndarray | None,
    finish: Finish,
    count_threads: Callable[[Forest], int],
) -> Iterator[np.ndarray]:
    """The result after each round. No thread outlives a yield, so the generator may be dropped."""
    scores = np.empty((forest.n_outputs, slices.n_rows))

    def predict_rounds(first: int, stop: int) -> np.ndarray:
        results = _blank_results(finish, forest.n_outputs, stop - first, slices.n_rows)
        trees = forest.rounds(first, stop).as_one_round()

        def predict(rows: slice, table: Table) -> None:
            if first == 0:
                own_offset = None if offset is None else offset[rows]
                scores[:, rows] = forest.first_scores(table.n_rows, own_offset).T
            stages, own = _add_rounds(trees, table, scores[:, rows]), results[:, rows]
            own[...] = finish(stages.reshape(-1, forest.n_outputs)).reshape(own.shape)

        _for_each_part(predict, trees, slices, count_threads(trees))
        return results

    group_rounds = max(1, _STAGED_TREES // forest.n_outputs, _STAGED_SCORES // scores.size)
    for first in range(0, forest.n_rounds, group_rounds):
        yield from predict_rounds(first, min(first + group_rounds, forest.n_rounds))


def _add_rounds(trees: Forest, table: Table, scores: np.ndarray) -> np.ndarray:
    """Add to `scores`, which is outputs by rows. Returns rounds by rows by outputs."""
    values = np.full((trees.n_outputs, table.n_rows), -0.0)  # Adding to -0.0 keeps every bit.
    trees.add_scores(table, values.T, Team(1))
    stages, last = values.reshape(-1, *scores.shape), scores
    for stage in stages:
        last = np.add(last, stage, out=stage)
    scores[...] = last
    return stages.transpose(0, 2, 1)


def _blank_results(finish: Finish, n_outputs: int, *shape: int) -> np.ndarray:
    one_row = finish(np.zeros((1, n_outputs)))
    return np.empty((*shape, *one_row.shape[1:]), one_row.dtype)


def _for_each_part(
    work: Callable[[slice, Table], None], forest: Forest, slices: Slices, n_threads: int
) -> None:
    """Call `work` with each part's range of rows, and its table."""
    max_rows = min(
        SCORES_AT_ONCE // forest.n_outputs, int(_MAX_PART_NANOSECONDS / forest.row_nanoseconds)
    )
    share = slices.n_rows if n_threads == 1 else slices.n_rows // (_PARTS_PER_THREAD * n_threads)
    part_rows = (min(max_rows, share) // _MIN_PART_ROWS + 1) * _MIN_PART_ROWS

    def do(item: tuple[int, Table, slice]) -> None:
        start, table, part = item
        if part.stop - part.start < table.n_rows:
            table = table.take(np.arange(part.start, part.stop))
        work(slice(start + part.start, start + part.stop), table)

    with Team(n_threads) as team:
        for tables in slices.table_groups(team):
            parts = [
                (span.start, table, part)
                for span, table in tables
                for part in cut_rows(table.n_rows, part_rows)
            ]
            team.map(do, parts)
