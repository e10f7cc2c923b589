"""Tests whether a column's calendar parts or words show any effect on the target.

Without one they would only cost time and fit noise. Each value of a part, and each word, marks some
rows, and a score test compares those rows' gradients with the others'. One effect keeps all the
column's features, so that the trees can find their interactions.

The gradients are first those of the base score. There a strong column can hide a weak one, so the
next are those of a short pilot fit, alone and in interaction with each of the user's columns.
The effect of a date's part must also show in what the date's trend leaves of them.
"""

import copy
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._core.common.threads import Team
from .._core.data.reader import Reader
from .._core.objective.losses import logarithm
from .._input.derived import Values
from .._input.large_columns import map_columns
from .boosting import Booster, Settings
from .losses import Loss
from .objective import Objective
from .rows import Rows
from .trend import Trend

#: Rows that are tested. They show an effect that explains a thousandth of the variance.
SCREENED_ROWS = 50_000
# The pilot leaves 0.5**10 of any effect that its trees can isolate.
_PILOT_ROUNDS, _PILOT_RATE, _PILOT_LEAVES = 10, 0.5, 16
# Columns, and outputs, whose interactions are tested. Each pair costs a pass over the words.
_MAX_PARTNERS, _MAX_PARTNERED_OUTPUTS = 16, 2
# The largest of k squared scores of pure noise is about 2 log(k). An effect must pass it by this.
_SINGLE_MARGIN = 4.0
# Standard errors by which the sum of all squared scores shows many small effects.
_SUM_EVIDENCE = 5.0
# Gradients are rounded to whole numbers up to this size, so that sums of squares are exact.
_MAX_GRADIENT = 2**20
# No part has a larger value. Longer texts count as this many words.
_MAX_VALUE = 366


def columns_with_effect(
    candidates: Mapping[int, Values],
    dates: Collection[int],
    rows: Rows,
    loss: Loss,
    settings: Settings,
    team: Team,
) -> set[int]:
    """The columns whose derived values pass the test. `rows` has only the user's columns."""
    loss = copy.copy(loss)
    rows = loss.clip_outliers(rows)
    loss.adapt(rows)
    marks = map_columns(lambda _, values: _mark_rows(values, rows), candidates.items(), team)
    gradients = loss.initial_gradients(rows, loss.base_score(rows, team), team)
    dated = np.array([column for column in candidates if column in dates], np.int32)
    trends = {
        column: Trend(seconds, rows.cluster)
        for column, seconds in zip(dated.tolist(), Reader(rows.table, dated).read(), strict=True)
    }
    probes = (_probe(gradient, rows) for gradient, _ in gradients)
    marks = _without_effect(marks, trends, probes, rows)
    if marks:
        marks = _without_effect(marks, trends, _pilot_probes(rows, loss, settings, team), rows)
    return candidates.keys() - marks.keys()


def _mark_rows(values: Values, rows: Rows) -> sparse.csr_array:
    """Marks by rows: 1 where a row has the word, or the value of a part. Missing is a value too."""
    stored = slice(None) if rows.table.rows is None else rows.table.rows
    blocks = [] if values.counts is None else [values.counts[stored] > 0]
    for own in values.dense.values():
        codes = np.nan_to_num(own[stored] + 1).clip(0, _MAX_VALUE + 1).astype(np.int32)
        arrays = np.ones(len(codes), bool), codes, np.arange(len(codes) + 1, dtype=np.int32)
        blocks.append(sparse.csr_array(arrays, (len(codes), _MAX_VALUE + 2)))
    return sparse.hstack(blocks, "csr").astype(np.int64).T


def _probe(gradient: np.ndarray, rows: Rows) -> np.ndarray:
    """The gradient as whole numbers, in one column."""
    size = rows.greatest(np.abs(gradient)) or 1.0
    return np.rint(gradient / size * _MAX_GRADIENT).astype(np.int64)[:, None]


def _pilot_probes(rows: Rows, loss: Loss, settings: Settings, team: Team) -> Iterator[np.ndarray]:
    """By output, rows by probes: the pilot's gradient, then times the sign of each partner."""
    rows = replace(rows, table=rows.table.loaded(np.arange(rows.table.n_features)))
    # Anything random would slow so short a fit.
    tree = replace(settings.tree, max_features=1.0, max_features_per_tree=1.0, sampling=None)
    tree = replace(tree, max_leaves=_PILOT_LEAVES, random_thresholds=False)
    pilot = Booster(rows, loss, replace(settings, learning_rate=_PILOT_RATE, tree=tree), team)
    for _ in range(_PILOT_ROUNDS):
        pilot.add_round()
    n_columns = rows.table.n_features
    partners = np.arange(0, n_columns, -(-n_columns // _MAX_PARTNERS), dtype=np.int32)
    values = np.nan_to_num(Reader(rows.table, partners).read())
    medians = np.array([[rows.quantile(own, 0.5)] for own in values])
    signs = np.vstack([np.ones(len(rows), np.int8), 1 * (values > medians) - (values < medians)]).T
    objective = Objective(rows, loss, loss.derivatives(rows, pilot.scores), pilot.scores)
    for output, gradients in enumerate(objective.gradients_by_output(team)):
        probe = _probe(gradients.arrays()[0], rows)
        yield probe * signs if output < _MAX_PARTNERED_OUTPUTS else probe


def _without_effect(
    marks: dict[int, sparse.csr_array],
    trends: Mapping[int, Trend],
    all_probes: Iterable[np.ndarray],
    rows: Rows,
) -> dict[int, sparse.csr_array]:
    """The marks that no probe shows an effect of."""
    n_tests = dict.fromkeys(marks, 0)
    for probes in all_probes:
        probes = probes - rows.cluster.sum(probes.sum(axis=0)) // rows.n_all
        for column in list(marks):
            scores = _squared_scores(marks[column], probes, rows)
            if column in trends:
                left_over = trends[column].remove(probes)
                scores = np.minimum(scores, _squared_scores(marks[column], left_over, rows))
            n_tests[column] += scores.size
            if scores.size and _shows_effect(scores, n_tests[column]):
                del marks[column]
        if not marks:
            break
    return marks


def _squared_scores(marks: sparse.csr_array, probes: np.ndarray, rows: Rows) -> np.ndarray:
    """Marks that divide the rows, by probes. Each is about chi-squared if there is no effect."""
    counts = rows.cluster.sum(marks @ np.ones((len(rows), 1), np.int64))
    squares = np.square(probes)
    sums, own = rows.cluster.sum(marks @ probes), rows.cluster.sum(marks @ squares)
    expected = counts * (rows.cluster.sum(squares.sum(axis=0)) / rows.n_all)
    # With a third of the rows' own squares, a few extreme gradients prove nothing (Delyon, 2009).
    variances = (2 * expected + own) / 3 * (1 - counts / rows.n_all)
    divides = ((counts > 0) & (counts < rows.n_all)).ravel()
    return np.square(sums[divides].astype(np.float64)) / variances[divides].clip(1)


def _shows_effect(scores: np.ndarray, n_tests: int) -> bool:
    n_marks = len(scores)
    is_single = scores.max() > 2 * logarithm(n_tests) + _SINGLE_MARGIN
    excess = scores.sum(axis=0).max() - n_marks
    return bool(is_single or excess > _SUM_EVIDENCE * math.sqrt(2 * n_marks))
