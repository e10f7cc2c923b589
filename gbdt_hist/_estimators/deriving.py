"""Gives a fit the calendar parts and words of its columns, where they show an effect."""

from dataclasses import replace

import numpy as np

from .._core.common.threads import Team
from .._input.column import Dtype, Kind
from .._input.declared import declared_features
from .._input.derivable import (
    find_parts,
    find_words,
    find_zone,
    is_free_text,
    may_be_stored,
)
from .._input.derived import Derived, Feature, Values, with_values
from .._input.levels import LevelFlag
from .._input.schema import Schema
from .._input.source import Source
from .._input.spelling import spell_numbers
from .._training.losses import Loss
from .._training.parallel_mode import ParallelMode
from .._training.rows import Rows
from .._training.screening import SCREENED_ROWS, columns_with_effect
from .constraints import read_monotone_signs
from .scoring import rows_to_score
from .settings import SharedParameters
from .threads import count_threads


class Deriver:
    """`schema` and `rows` come without derived features, and `run` returns them with those.

    `start` is the schema that a warm start resumes.
    """

    def __init__(
        self,
        estimator: SharedParameters,
        source: Source,
        schema: Schema,
        rows: Rows,
        start: Schema | None,
        team: Team,
    ) -> None:
        self._estimator, self._source, self._team = estimator, source, team
        self._schema, self._rows = schema, rows
        self._known = start.derived if start else Derived()
        self._zones = dict(self._known.zones)
        self._stored = slice(None) if rows.table.rows is None else rows.table.rows

    def run(self, loss: Loss, parallel_mode: ParallelMode) -> tuple[Schema, Rows]:
        found = self._find_parts() | self._find_words()
        if not found:
            return self._schema, self._rows
        kept = self._screen(found, loss, parallel_mode).union(self._known.columns)
        all_values = [found[column] for column in sorted(kept)]
        features = [feature for each in all_values for feature in (*each.dense, *each.words)]
        schema = replace(self._schema, derived=Derived.of(features, self._zones))
        return schema, replace(self._rows, table=with_values(self._rows.table, all_values))

    def _find_parts(self) -> dict[int, Values]:
        schema, rows, found = self._schema, self._rows, {}
        dates, constraints = schema.dates, self._estimator.monotonic_cst
        # No function of a weekday or a month is monotone in the date.
        if dates and (signs := read_monotone_signs(constraints, schema)) is not None:
            dates = dates.difference(np.flatnonzero(signs).tolist())
        for column, given in self._source.pull(sorted(dates)):
            known, instants = self._known.parts.get(column, ()), rows.table.columns[column]
            zone = self._zones.setdefault(column, find_zone(given, instants, rows.cluster))
            found[column] = find_parts(
                column, instants, zone, self._stored, known, rows.cluster, self._team
            )
        return {column: values for column, values in sorted(found.items()) if values.dense}

    def _find_words(self) -> dict[int, Values]:
        schema, found = self._schema, {}
        texts = {
            column
            for column, levels in schema.levels.items()
            if schema.kinds[column] == Kind.TEXT
            and schema.dtypes[column] == Dtype.PLAIN
            and (schema.has_flag(column, LevelFlag.COMMON_ONLY) or is_free_text(levels))
        }
        choice = self._estimator.categorical_features
        if texts and not isinstance(choice, str):
            texts -= declared_features(choice, self._source, schema.names or None)
        min_rows, cluster = int(self._estimator.min_samples_leaf), self._rows.cluster
        for column, text in self._source.pull(sorted(texts.union(self._known.words))):
            known = list(filter(None, self._known.words.get(column, ())))
            found[column] = find_words(
                column, text, self._stored, known, min_rows, cluster, self._team
            )
        for column in sorted(found):
            self._drop_rare_texts(column, found[column].words)
        return found

    def _drop_rare_texts(self, column: int, words: list[Feature]) -> None:
        """Rare texts say nothing about new ones, and as levels the model might store them."""
        schema, rows, table = self._schema, self._rows, self._rows.table
        counts, levels = rows.level_counts[column][1:], schema.levels[column]
        is_kept, earlier = may_be_stored(levels, counts, words), schema.earlier_levels
        if not schema.has_flag(column, LevelFlag.COMMON_ONLY) and (earlier or is_kept.all()):
            return
        if earlier:
            is_kept |= earlier[column][1:]
            earlier = earlier | {column: earlier[column][np.append(True, is_kept)]}
        flags = schema.level_flags.get(column, LevelFlag(0)) | LevelFlag.COMMON_ONLY
        if spell_numbers(levels[~is_kept]):
            flags |= LevelFlag.PRUNED_NUMBERS
        self._schema = schema = replace(
            schema,
            levels=schema.levels | {column: levels[is_kept]},
            level_flags=schema.level_flags | {column: flags},
            earlier_levels=earlier,
        )
        codes = np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), -1)
        codes = codes.astype(schema.encoders[column].dtype)[table.columns[column]]
        columns = table.columns | {column: codes}
        table = replace(table, n_levels=schema.n_levels, columns=columns, earlier_levels=earlier)
        # No row counts as missing, or unseen texts would get a code that no rare one has.
        all_counts = rows.level_counts | {column: np.append(0, counts[is_kept])}
        self._rows = replace(rows, table=table, level_counts=all_counts)

    def _screen(self, found: dict[int, Values], loss: Loss, mode: ParallelMode) -> set[int]:
        rows = self._rows
        if rows.n_all > SCREENED_ROWS:
            rows = rows.take(rows_to_score(rows, SCREENED_ROWS))
        # The seed is fixed, so that all fits of the same rows have the same features.
        settings = self._estimator._settings(self._schema, 0, mode, rows.n_all)
        n_cells = len(rows) * rows.table.n_features * loss.n_outputs(rows.y)
        with Team(count_threads(self._estimator.n_jobs, n_cells), rows.cluster) as team:
            rows = rows.with_normalized_weights()
            return columns_with_effect(found, self._schema.dates, rows, loss, settings, team)
