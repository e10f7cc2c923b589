"""The arguments of `fit`, and the rows that are read from them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from .._binning.edges import sample_size
from .._core.common.threads import Team
from .._input.declared import declared_features
from .._input.frames import collect_arguments, warn_of_other_order
from .._input.large_columns import map_columns
from .._input.new_levels import with_new_levels, with_unseen_apart
from .._input.reading import open_matched, read_for_fit, read_validation
from .._input.schema import Schema
from .._input.schema_inference import learn_source
from .._input.shard import WHOLE, Shard
from .._input.source import Source, count_rows, open_source
from .._input.targets import read_group_codes, read_offset, read_queries, read_weights
from .._model.model import Model
from .._training.outliers import check_weights
from .._training.parallel_mode import SERIAL, ParallelMode
from .._training.rows import Rows, check_every_target_is_known, weighted_rows
from .._training.stopping import TRAIN, VALIDATION
from .._training.validation_split import Split
from .deriving import Deriver
from .streaming import is_stream, open_stream, read_arguments
from .task import TaskEstimator
from .threads import reading_team
from .warm_start import check_resumable

#: The most classes, targets or quantiles. Each costs a tree a round and a score for every row.
MAX_OUTPUTS = 4096
# Rows at the start of a stream that its sample includes. They hold all but very rare classes.
_FIRST_ROWS = 1000


class Given(NamedTuple):
    """Training or validation data as the user gave it."""

    X: Any
    y: Any
    sample_weight: Any = None
    offset: Any = None
    qid: Any = None
    groups: Any = None


class Placement(NamedTuple):
    """The workers of a fit, and which of all rows this one was given."""

    parallel_mode: ParallelMode = SERIAL
    training: Shard = WHOLE
    validation: Shard = WHOLE
    #: For each of `eval_sets`.
    watched: Mapping[str, Shard] = MappingProxyType({})


ONE_MACHINE = Placement()


class Arguments:
    """Reads and checks the arguments into `training`, `validation` and `watched` rows.

    `start` is the model that a warm start resumes. If `streams`, the numeric columns of a dataset
    or a lazy frame stay in their files.
    """

    def __init__(
        self,
        estimator: TaskEstimator,
        given: Given,
        validation: Given,
        placement: Placement,
        start: Model | None,
        watched: Mapping[str, Given],
        streams: bool = False,
    ) -> None:
        self._estimator, self._start, self._streams = estimator, start, streams
        self.workers = placement.parallel_mode.workers
        self.given, X = self._open(given, "", start.schema if start else None, is_learnt=True)
        self.given_shard = placement.training
        with reading_team(estimator.n_jobs, count_rows(X)) as team:
            self.training = self._read_training(
                X, placement.training, placement.parallel_mode, team
            )
        check_pairs(given, validation)
        self.given_validation, X = self._open(validation, "_val", self.schema)
        self.validation = None
        if X is not None:
            own = self.given_validation._replace(X=X)
            self.validation = self._read_scored(own, placement.validation, "_val")
        self.given_watched, self.watched = {}, {}
        for name, each in watched.items():
            prefix = f"In eval_sets[{name!r}]: "
            try:
                self.given_watched[name], X = self._open(each, "", self.schema, prefix=prefix)
                own = self.given_watched[name]._replace(X=X)
                self.watched[name] = self._read_scored(own, placement.watched.get(name, WHOLE), "")
            except (ValueError, TypeError) as error:
                kind = ValueError if isinstance(error, ValueError) else TypeError
                raise kind(f"{prefix}{error}") from error

    def split_off(self, split: Split) -> None:
        """Turn one side of the training rows into the validation rows, and keep the other."""
        self.training, self.validation = split.parts(self.training)

    def target_label(self, target: int) -> Any:
        """For errors: the name of one of several columns of y, or else its position."""
        labels = open_source(self.given.y, "y").labels
        return labels[target] if labels else target

    def _open(
        self,
        given: Given,
        suffix: str,
        schema: Schema | None,
        is_learnt: bool = False,
        prefix: str = "",
    ) -> tuple[Given, Any]:
        """The arguments with values in place of the names of columns, and what to read X from."""
        estimator = self._estimator
        if not is_stream(given.X):
            given = Given(**collect_arguments(given._asdict(), suffix))
            if self.workers.size == 1:  # A cluster's fit checks the order itself.
                warn_of_other_order(given._asdict(), suffix, prefix)
            return given, given.X
        if estimator.linear_leaves and self._streams:
            raise ValueError(
                f"linear_leaves=True needs all values in memory for each tree, but X{suffix} is "
                "read in batches. Set linear_leaves=False, or pass its to_table() or collect()."
            )

        def choose_kept(names: list[str]) -> Collection[int]:
            if not self._streams:
                return range(len(names))
            if schema:
                return schema.special
            return declared_features(estimator.categorical_features, Source((0, len(names))), names)

        stream, sample = open_stream(given.X, estimator, schema, f"X{suffix}"), None
        if is_learnt:
            # Binning's sample has the smaller ones, except for the first row of each class.
            sample = WHOLE.sample(stream.n_rows, sample_size(int(estimator.max_bins)))
            sample = np.r_[: min(_FIRST_ROWS, stream.n_rows), sample[sample >= _FIRST_ROWS]]
        arguments, source = read_arguments(stream, given._asdict(), suffix, choose_kept, sample)
        return Given(**arguments), source

    def _read_training(
        self, X: Any, shard: Shard, parallel_mode: ParallelMode, team: Team | None
    ) -> Rows:
        estimator, (_, y, sample_weight, offset, qid, groups) = self._estimator, self.given
        n_rows, cluster = count_rows(X), shard.cluster
        weights = read_weights(sample_weight, n_rows, cluster)
        task = estimator._read_task(y, n_rows, weights, shard)
        n_outputs = task.loss.n_outputs(task.y)
        check_outputs(n_outputs)
        weights = task.weigh(task.y, weights, cluster)
        kept = weighted_rows(weights)
        if self._start is None:
            source = open_source(X, team=team)
            schema, table = learn_source(
                source, estimator.categorical_features, kept, cluster, team
            )
        else:
            check_resumable(self._start, estimator, task.loss.link, n_outputs)
            source = open_matched(self._start.schema, X, type(estimator).__name__)
            schema = with_new_levels(self._start.schema, source, kept, cluster)
            table = schema.table(source, team)
        offset, queries = read_offset(offset, n_rows, n_outputs), read_queries(qid, n_rows, cluster)
        groups = read_group_codes(groups, n_rows, cluster)
        if estimator.cv is not None:
            codes = queries if groups is None else groups
            #: What a splitter reads, for all rows of X: the targets, and the groups or queries.
            self.given_targets = task.y[:, shard.own]
            self.given_codes = None if codes is None else codes[shard.own]
        rows = Rows(
            table=table, y=task.y, weights=weights, offset=offset, queries=queries, shard=shard
        ).for_training()
        #: The code of each training row's group.
        self.groups = None if groups is None else of_rows(groups, rows)
        task.loss.check_targets(rows.y, "y")
        check_weights(rows)
        check_every_target_is_known(rows, self.target_label)
        counts = map_columns(lambda j, _: rows.table.count_levels(j), schema.levels.items(), team)
        rows = replace(rows, level_counts={j: cluster.sum(own) for j, own in counts.items()})
        if estimator.derived_features:
            start = self._start.schema if self._start else None
            schema, rows = Deriver(estimator, source, schema, rows, start, team or Team(1)).run(
                task.loss, parallel_mode
            )
        self.schema = with_unseen_apart(schema, rows.level_counts)
        self.task = replace(task, y=task.y[:, :0].copy())  # Only the rows keep their targets.
        return rows

    def _read_scored(self, given: Given, shard: Shard, suffix: str) -> Rows:
        """Rows that are only scored. `suffix` follows the name of an argument in an error."""
        X, y, sample_weight, offset, qid, _ = given
        read = read_validation if suffix else read_for_fit
        task, table = self.task, read(self.schema, X, type(self._estimator).__name__)
        n_rows = table.n_rows
        y = self._estimator._encode_targets(y, n_rows, task, f"y{suffix}")
        if len(y) != len(task.y):
            raise ValueError(
                f"y{suffix} has {len(y)} columns, but y has {len(task.y)}. "
                "Give both the same targets."
            )
        weights = read_weights(sample_weight, n_rows, shard.cluster, name=f"sample_weight{suffix}")
        rows = Rows(
            table=table,
            y=y,
            weights=task.weigh(y, weights, shard.cluster),
            offset=read_offset(offset, n_rows, task.loss.n_outputs(y), name=f"offset{suffix}"),
            queries=read_queries(qid, n_rows, shard.cluster, name=f"qid{suffix}"),
            shard=shard,
        ).for_training()
        task.loss.check_targets(rows.y, f"y{suffix}")
        if rows.has_missing_targets and not rows.target_weights().any():
            raise ValueError(f"Every value of y{suffix} is missing, so there is nothing to score.")
        return rows


def of_rows(values: np.ndarray, rows: Rows) -> np.ndarray:
    """From a value for each row of X, one for each of the rows that were taken from it."""
    return values if rows.table.rows is None else values[rows.table.rows]


def check_outputs(n_outputs: int) -> None:
    if n_outputs > MAX_OUTPUTS:
        raise ValueError(
            f"The model would have {n_outputs} classes, targets or quantiles, "
            f"but the limit is {MAX_OUTPUTS}. "
            "Merge rare classes, or divide the targets among several models."
        )


def read_eval_sets(eval_sets: Any, given: Given) -> dict[str, Given]:
    """Each set is (X, y), then optional weights, and then the offset or qid if the fit has one."""
    if eval_sets is None:
        return {}
    extra = [name for name in ("offset", "qid") if getattr(given, name) is not None]
    fields = ["X", "y", "sample_weight", *extra]
    form = f"({', '.join(fields)})" if extra else "(X, y) or (X, y, sample_weight)"
    if not isinstance(eval_sets, Mapping):
        raise ValueError(
            f"eval_sets must be a dict from a name to {form}. Its sets are only watched. "
            "To stop early on a set, pass it as X_val and y_val."
        )
    watched = {}
    for name, items in eval_sets.items():
        if not isinstance(name, str) or name in (TRAIN, VALIDATION):
            raise ValueError(
                f"The names in eval_sets must be text other than {TRAIN!r} and {VALIDATION!r}, "
                f"which are the fit's own. Got {name!r}."
            )
        is_whole = isinstance(items, tuple | list) and len(items) in ((4,) if extra else (2, 3))
        if not is_whole or (extra and items[3] is None and items[0] is not None):
            raise ValueError(f"eval_sets[{name!r}] must be {form}. sample_weight may be None.")
        watched[name] = Given(**dict(zip(fields, items, strict=False)))
    return watched


def check_pairs(given: Given, validation: Given) -> None:
    names = [f"{name}_val" for name, value in validation._asdict().items() if value is not None]
    if not names:
        return
    for needed in ("X_val", "y_val"):
        if needed not in names:
            raise ValueError(f"{names[0]} is provided, but {needed} was not provided. Pass it too.")
    for name in ("offset", "qid"):
        if (getattr(given, name) is None) != (getattr(validation, name) is None):
            has, lacks = (f"{name}_val", name) if f"{name}_val" in names else (name, f"{name}_val")
            raise ValueError(
                f"With X_val, {name} and {name}_val go together, but only {has} was provided. "
                f"Pass {lacks} too."
            )
