"""Decides how trees see each categorical column that has small levels, or many."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._core.categorical_split import LevelRule
from ..._core.common.cluster import Cluster
from ..._core.common.exact_sums import exact_sum
from ..._core.common.threads import Team
from ..._input.table import FEW_LEVELS, LARGE_LEVEL_ROWS
from ..rows import Rows
from .copies import row_keys
from .earlier_levels import EarlierLevels
from .ordered_statistics import N_PLACES, Derived, LevelBlocks

# With this many rows a level, Fisher splits hardly overfit, and statistics would only cost time.
_AMPLE_ROWS = 1000
# Small levels with fewer rows than this between them could not fill a leaf of the default size.
_MIN_SMALL_ROWS = 20
# Up to this many small levels with an effect all take part in Fisher splits. More cost time.
_MAX_SMALL_LEVELS = 255
# Every tree scans all statistics, so beyond this many outputs they are those of groups of outputs.
_MAX_OUTPUTS = 32
# Whole numbers add exactly in doubles, in any order, while they stay well below 2**53.
_GRID_STEPS = 2.0**51

#: Each output's gradients and hessians at the base score.
FirstGradients = Iterable[tuple[np.ndarray, np.ndarray]]


@dataclass
class Encoding:
    #: The target statistics, as columns to append to the table.
    derived: list[Derived] = field(default_factory=list)
    #: By column, where Fisher splits differ from the plain ones. None makes none.
    rules: dict[int, LevelRule | None] = field(default_factory=dict)
    #: By column of many levels, the codes that Fisher splits read.
    codes: dict[int, np.ndarray] = field(default_factory=dict)
    #: Per output, the root of what a Fisher split gains from each level by chance alone.
    level_noise: list[float] = field(default_factory=list)
    #: By column, in a warm start.
    earlier: dict[int, EarlierLevels] = field(default_factory=dict)


def encode_levels(
    rows: Rows, slopes: FirstGradients, n_outputs: int, team: Team, held: np.ndarray | None
) -> Encoding:
    """No other row's statistic depends on the target of a row that is `held`."""
    n_levels = rows.table.n_levels
    has_many = n_levels > max(FEW_LEVELS, rows.n_all / _AMPLE_ROWS)
    columns = np.flatnonzero(has_many).tolist()
    for column, counts in rows.level_counts.items():
        if not has_many[column] and counts[counts < LARGE_LEVEL_ROWS].sum() >= _MIN_SMALL_ROWS:
            columns.append(column)
    encoding = Encoding()
    for column, is_earlier in (rows.table.earlier_levels or {}).items():
        encoding.earlier[column] = EarlierLevels(is_earlier, rows.level_counts[column])
    if not columns:
        return encoding
    all_blocks = _deal_rows(rows, columns, team, held)

    def sums(values: np.ndarray | None) -> list[np.ndarray]:
        own = team.map(lambda blocks: blocks.sums(values), all_blocks)
        return [rows.cluster.sum(each) for each in own]

    def each_column(function: Callable[..., Any], *totals: list[np.ndarray]) -> list[Any]:
        return team.map(lambda given: function(*given), zip(all_blocks, *totals, strict=True))

    def judge(blocks: LevelBlocks, gradients: np.ndarray, hessians: np.ndarray) -> Derived | None:
        if has_many[blocks.column]:
            return blocks.derive(gradients, hessians, row_hessian)
        if blocks.column not in encoding.rules and blocks.small_levels_matter(gradients, hessians):
            encoding.rules[blocks.column] = LevelRule.SMALL
        return None

    def noted() -> FirstGradients:
        for gradient, hessian in slopes:
            encoding.level_noise.append(_level_noise(gradient, hessian, rows.cluster))
            yield gradient, hessian

    each_column(LevelBlocks.set_counts, sums(None))
    # Unit weights have a median of 1, so one huge weight does not swell the prior.
    row_hessian = _GRID_STEPS / rows.total_weight
    for pair in noted() if n_outputs <= _MAX_OUTPUTS else _grouped(noted(), n_outputs, rows):
        gradient, hessian = (_on_grid(each, rows.cluster) for each in pair)
        encoding.derived += filter(None, each_column(judge, sums(gradient), sums(hessian)))
    for blocks in all_blocks[: has_many.sum()]:
        _plan_fisher_splits(blocks, rows, encoding)
    # Only the noise within levels gains by chance. All columns share one charge, so the highest.
    shares = [blocks.noise_shares for blocks in all_blocks if encoding.rules.get(blocks.column)]
    if shares and all(len(own) == n_outputs for own in shares):
        encoding.level_noise = (np.sqrt(np.max(shares, axis=0)) * encoding.level_noise).tolist()
    return encoding


def _plan_fisher_splits(blocks: LevelBlocks, rows: Rows, encoding: Encoding) -> None:
    """For a column of many levels."""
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
        encoding.codes[column] = blocks.codes_with_first_rows_as(unseen)


def _deal_rows(
    rows: Rows, columns: list[int], team: Team, held: np.ndarray | None
) -> list[LevelBlocks]:
    """A row's place in the order is a hash of its key. Held rows come last."""
    first_held = N_PLACES
    if held is not None:
        first_held -= N_PLACES * rows.cluster.sum(int(held.sum())) // rows.n_all + 1

    def blocks_of(given: tuple[int, np.ndarray]) -> LevelBlocks:
        column, places = given
        for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
            places = (places ^ places >> shift) * np.uint32(factor)
        places >>= 16
        if held is not None:
            late = first_held + places * (N_PLACES - first_held) // N_PLACES
            places = np.where(held, late, places * first_held // N_PLACES)
        return LevelBlocks(rows.table, column, places, first_held)

    return team.map(blocks_of, zip(columns, row_keys(rows, columns, team), strict=True))


def _grouped(slopes: FirstGradients, n_outputs: int, rows: Rows) -> FirstGradients:
    """The outputs stand in a square. Its rows and columns are the groups, so two name an output."""
    width = math.ceil(math.sqrt(n_outputs))
    groups = np.zeros((width + math.ceil(n_outputs / width), 2, len(rows)))
    for output, (gradient, hessian) in enumerate(slopes):
        # Targets may have any units.
        unit = exact_sum(np.abs(gradient), rows.cluster) or 1.0
        for group in output % width, width + output // width:
            groups[group, 0] += gradient / unit
            groups[group, 1] += hessian
    return map(tuple, groups)


def _on_grid(values: np.ndarray, cluster: Cluster) -> np.ndarray:
    return np.rint(values / (exact_sum(np.abs(values), cluster) or 1.0) * _GRID_STEPS)


def _level_noise(gradient: np.ndarray, hessian: np.ndarray, cluster: Cluster) -> float:
    """Parting normal errors by their sign explains 2 / pi of their variance."""
    size = exact_sum(np.abs(gradient), cluster) or 1.0
    variance = exact_sum(np.square(gradient / size), cluster) / (exact_sum(hessian, cluster) or 1.0)
    return size * math.sqrt(2 / math.pi * variance)
