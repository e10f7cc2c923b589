"""Decides how trees see each categorical column that has small levels, or many."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from ..._core.categorical_split import LevelRule
from ..._core.common.cluster import Cluster
from ..._core.common.exact_sums import exact_sum
from ..._core.common.threads import Team, row_slices
from ..._input.table import FEW_LEVELS, LARGE_LEVEL_ROWS
from ..rows import Rows
from .copies import row_keys
from .earlier_levels import EarlierLevels
from .ordered_statistics import N_POSITIONS, DerivedColumn, LevelBlocks
from .slices import LEVELS_PER_CALL

# With this many rows a level, Fisher splits hardly overfit, and statistics would only cost time.
_AMPLE_ROWS_PER_LEVEL = 1000
# Small levels with fewer rows than this between them could not fill a leaf of the default size.
_MIN_SMALL_ROWS = 20
# Up to this many small levels with an effect all take part in Fisher splits. More cost time.
_MAX_SMALL_LEVELS = 255
# A statistic takes 3 bytes a row, so beyond this many outputs they are those of groups of outputs.
_MAX_UNGROUPED_OUTPUTS = 32
# From this many levels on, a column has work for several threads.
_MIN_SHARED_LEVELS = 2 * LEVELS_PER_CALL
# Gradients are rounded to whole numbers whose sizes add up to this. Below 2**53, such sums are
# exact in any order.
_QUANTIZED_TOTAL = 2.0**51

#: Each output's gradients and hessians at the base score.
BaseGradients = Iterable[tuple[np.ndarray, np.ndarray]]


@dataclass
class Encoding:
    """How trees see the categorical columns, where that differs from plain Fisher splits."""

    #: The target statistics, as columns to append to the table.
    derived: list[DerivedColumn] = field(default_factory=list)
    #: By column, the rule of its Fisher splits. None means that it gets no Fisher splits.
    rules: dict[int, LevelRule | None] = field(default_factory=dict)
    #: By column of many levels, the codes that Fisher splits read.
    codes: dict[int, np.ndarray] = field(default_factory=dict)
    #: Per output, the square root of what a Fisher split gains from each level by chance alone.
    level_noise: list[float] = field(default_factory=list)
    #: By column, in a warm start.
    earlier: dict[int, EarlierLevels] = field(default_factory=dict)


def encode_levels(
    rows: Rows, base_gradients: BaseGradients, n_outputs: int, team: Team, held: np.ndarray | None
) -> Encoding:
    """Test the columns of many or small levels, and compute the statistics of those that pass.

    `held` marks validation rows. No training row's statistic depends on their targets.
    """
    n_levels = rows.table.n_levels
    has_many = n_levels > max(FEW_LEVELS, rows.n_all / _AMPLE_ROWS_PER_LEVEL)
    columns = np.flatnonzero(has_many).tolist()
    for column, counts in rows.level_counts.items():
        if not has_many[column] and counts[counts < LARGE_LEVEL_ROWS].sum() >= _MIN_SMALL_ROWS:
            columns.append(column)
    encoding = Encoding()
    for column, is_earlier in (rows.table.earlier_levels or {}).items():
        encoding.earlier[column] = EarlierLevels(is_earlier, rows.level_counts[column])
    if not columns:
        return encoding
    all_blocks = _assign_blocks(rows, columns, team, held)

    def sums(values: np.ndarray | None) -> list[np.ndarray]:
        """For each column, the sums over all workers' rows, as blocks by levels."""
        own = team.map(lambda blocks: blocks.sums(values), all_blocks)
        return [rows.cluster.sum(each) for each in own]

    def each_column(function: Callable[..., Any], *totals: list[np.ndarray]) -> list[Any]:
        """A column that dominates the work gets all threads. The others get one each."""
        calls = list(zip(all_blocks, *totals, strict=True))
        limit = max(_MIN_SHARED_LEVELS, 2 * n_levels[columns].sum() // team.size)
        narrow = [call for call in calls if n_levels[call[0].column] < limit]
        results = dict(team.map(lambda call: (call[0], function(*call, team.solo())), narrow))
        return [results[call[0]] if call[0] in results else function(*call, team) for call in calls]

    def test_column(
        blocks: LevelBlocks, gradients: np.ndarray, hessians: np.ndarray, own_team: Team
    ) -> DerivedColumn | None:
        if has_many[blocks.column]:
            return blocks.derive(gradients, hessians, row_hessian, own_team)
        if blocks.column not in encoding.rules and blocks.small_levels_matter(
            gradients, hessians, own_team
        ):
            encoding.rules[blocks.column] = LevelRule.SMALL
        return None

    def with_noise_recorded() -> BaseGradients:
        for gradient, hessian in base_gradients:
            encoding.level_noise.append(_level_noise(gradient, hessian, rows.cluster))
            yield gradient, hessian

    each_column(LevelBlocks.set_counts, sums(None))
    groups, pairs = [[output] for output in range(n_outputs)], with_noise_recorded()
    if n_outputs > _MAX_UNGROUPED_OUTPUTS:
        groups = _group_outputs(n_outputs)
        pairs = _sum_by_group(pairs, groups, rows)
    for outputs, pair in zip(groups, pairs, strict=True):
        gradient, hessian = (_quantize(each, rows.cluster, team) for each in pair)
        # The quantized hessian of a row of median weight, which is 1. A huge one does not sway it.
        weight = rows.total(np.sign(pair[1])) if rows.has_missing_targets else rows.total_weight
        row_hessian = _QUANTIZED_TOTAL / (weight or 1.0)
        found = each_column(test_column, sums(gradient), sums(hessian))
        encoding.derived += [each._replace(outputs=outputs) for each in found if each]
    for blocks in all_blocks[: has_many.sum()]:
        _plan_fisher_splits(blocks, rows, encoding, team)
    # Only the noise within levels gains by chance. All columns share the highest charge.
    shares = [blocks.noise_shares for blocks in all_blocks if encoding.rules.get(blocks.column)]
    if shares and all(len(own) == n_outputs for own in shares):
        encoding.level_noise = (np.sqrt(np.max(shares, axis=0)) * encoding.level_noise).tolist()
    return encoding


def _plan_fisher_splits(blocks: LevelBlocks, rows: Rows, encoding: Encoding, team: Team) -> None:
    """Record whether a column of many levels gets Fisher splits, and which codes they read."""
    column, unseen = blocks.column, rows.table.n_levels.item(blocks.column)
    if blocks.suits_fisher_splits:
        rule = LevelRule.MANY if blocks.has_effect else LevelRule.UNPROVEN
    elif blocks.has_effect and unseen <= _MAX_SMALL_LEVELS:
        rule, earlier = LevelRule.SMALL, encoding.earlier.get(column)
        # These splits may list the unseen level, so it must have the code that it has in the model.
        if not (rows.level_counts[column][0] or (earlier and earlier.is_earlier[0])):
            unseen = -1
    else:
        rule = None
    encoding.rules[column] = rule
    if rule is not None and blocks.has_effect:
        encoding.codes[column] = blocks.codes_with_first_rows_as(unseen, team)


def _assign_blocks(
    rows: Rows, columns: list[int], team: Team, held: np.ndarray | None
) -> list[LevelBlocks]:
    """A row's position in the random order is a hash of its key. Validation rows come last."""
    first_held = N_POSITIONS
    if held is not None:
        first_held -= N_POSITIONS * rows.cluster.sum(int(held.sum())) // rows.n_all + 1

    def positions_of(keys: np.ndarray, own: slice) -> np.ndarray:
        positions = keys[own]
        # The constants are those of MurmurHash3's finalizer.
        for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
            positions = (positions ^ positions >> shift) * np.uint32(factor)
        positions >>= 16
        if held is None:
            return positions
        late = first_held + positions * (N_POSITIONS - first_held) // N_POSITIONS
        return np.where(held[own], late, positions * first_held // N_POSITIONS)

    all_keys = row_keys(rows, columns, team)
    all_blocks = [LevelBlocks(rows.table, column, first_held) for column in columns]

    def place(task: tuple[tuple[LevelBlocks, np.ndarray], slice]) -> None:
        (blocks, keys), own = task
        blocks.place_rows(own, positions_of(keys, own))

    team.map(place, product(zip(all_blocks, all_keys, strict=True), row_slices(len(rows))))
    return all_blocks


def _group_outputs(n_outputs: int) -> list[list[int]]:
    """The columns and rows of a square of the outputs. Two of these groups identify an output."""
    outputs, width = list(range(n_outputs)), math.ceil(math.sqrt(n_outputs))
    columns = [outputs[first::width] for first in range(width)]
    return columns + [outputs[first:][:width] for first in range(0, n_outputs, width)]


def _sum_by_group(
    base_gradients: BaseGradients, groups: list[list[int]], rows: Rows
) -> BaseGradients:
    sums = np.zeros((len(groups), 2, len(rows)))
    for output, (gradient, hessian) in enumerate(base_gradients):
        # Targets may have any units.
        unit = exact_sum(np.abs(gradient), rows.cluster) or 1.0
        for group, own in zip(groups, sums, strict=True):
            if output in group:
                own[0] += gradient / unit
                own[1] += hessian
    return map(tuple, sums)


def _quantize(values: np.ndarray, cluster: Cluster, team: Team) -> np.ndarray:
    out = np.empty(len(values))
    team.map_rows(lambda rows: np.abs(values[rows], out[rows]), len(out))
    total = exact_sum(out, cluster) or 1.0
    team.map_rows(
        lambda rows: np.rint(values[rows] / total * _QUANTIZED_TOTAL, out[rows]), len(out)
    )
    return out


def _level_noise(gradient: np.ndarray, hessian: np.ndarray, cluster: Cluster) -> float:
    """See `Encoding.level_noise`. The sign of normal errors explains 2 / pi of their variance."""
    size = exact_sum(np.abs(gradient), cluster) or 1.0
    variance = exact_sum(np.square(gradient / size), cluster) / (exact_sum(hessian, cluster) or 1.0)
    return size * math.sqrt(2 / math.pi * variance)
