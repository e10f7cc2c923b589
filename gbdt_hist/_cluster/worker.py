"""One worker's part in a fit, from the partitions that it holds."""

import inspect
from numbers import Real
from typing import Any

import joblib
import numpy as np

from .._core.common.cluster import Cluster
from .._estimators.arguments import Given, Placement
from .._estimators.base import BaseHistGB
from .._estimators.parameters import integers, words
from .._estimators.score_names import scorings_by_name
from .._input import ragged
from .._input.shard import WHOLE, Shard
from .._input.source import MAX_ROWS
from .._model.state import model_to_state
from .._training.parallel_mode import MODES, ParallelMode
from .._version import __version__
from .containers import concatenate, cut, length, width

#: A worker's partitions, each by its index among those of all workers.
Parts = dict[int, Given]

TREE_LEARNER = words(*MODES)
TOP_K = integers(1)
# These may differ from worker to worker. All workers use the first worker's seed.
_OWN_PARAMETERS = ("n_jobs", "random_state", "verbose")


def split_arguments(estimator: Any, arguments: dict[str, Any]) -> tuple[Given, Given]:
    """The arguments of `fit` by name, as training and validation data."""
    inspect.signature(estimator.fit).bind(**arguments)
    return (
        Given(*(arguments.get(name) for name in Given._fields)),
        Given(*(arguments.get(f"{name}_val") for name in Given._fields)),
    )


def take_part(
    estimator: BaseHistGB,
    parallel_mode: ParallelMode,
    training: Parts,
    validation: Parts,
    watched: dict[str, Parts] | None = None,
) -> None:
    """Fit the estimator, together with the other workers."""
    watched = watched or {}
    _check_agreement(estimator, parallel_mode)
    given, shard = _assemble(training, parallel_mode, "")
    if given.X is None:
        raise no_rows("X")
    given_validation, validation_shard = _assemble(validation, parallel_mode, "_val")
    is_passed = any(part.X is not None for part in validation.values())
    if given_validation.X is None and parallel_mode.workers.max(is_passed):
        raise no_rows("X_val")
    given_watched, shards = {}, {}
    for name, parts in watched.items():
        given_watched[name], shards[name] = _assemble(parts, parallel_mode, watched_suffix(name))
        if given_watched[name].X is None:
            raise no_rows(f"X{watched_suffix(name)}")
    placement = Placement(parallel_mode, shard, validation_shard, shards)
    estimator._fit(given, given_validation, placement, given_watched)


def watched_suffix(name: str) -> str:
    """What follows X or y in an error about one of `eval_sets`."""
    return f" of eval_sets[{name!r}]"


def no_rows(name: str) -> ValueError:
    return ValueError(
        f"{name} has no rows on any worker, while a minimum of 1 is required. "
        "Check the filters that made it."
    )


def check_length(name: str, suffix: str, n_values: int, n_rows: int) -> None:
    if n_values != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: {name}{suffix} has "
            f"{n_values} rows where X{suffix} has {n_rows}. "
            f"Give it one value for each row of X{suffix}."
        )


def _check_agreement(estimator: BaseHistGB, parallel_mode: ParallelMode) -> None:
    for name, allowed, value in (
        ("tree_learner", TREE_LEARNER, parallel_mode.mode),
        ("top_k", TOP_K, parallel_mode.top_k),
    ):
        if not allowed.holds(value):
            raise ValueError(f"{name} must be {allowed.text}. Got {value!r} instead.")
    settings = {
        "the version of gbdt_hist": __version__,  # First, since it may cause other differences.
        "the estimator's class": type(estimator).__name__,
        "tree_learner": parallel_mode.mode,
        "top_k": parallel_mode.top_k,
        "the model to carry on": estimator._resumes() and model_to_state(estimator._model),
        **estimator.get_params(),
        "scoring": [
            (name, callable(each) or each)
            for name, each in scorings_by_name(estimator.scoring).items()
        ],
    }
    digests = {
        name: joblib.hash(callable(value) or value)
        for name, value in settings.items()
        if name not in _OWN_PARAMETERS
    }
    first = parallel_mode.workers.gather(digests)[0]
    for name, digest in digests.items():
        if first[name] != digest:
            raise ValueError(
                f"All workers must fit the same model, but they differ in {name}. "
                "Give it the same value on every worker."
            )


def _assemble(parts: Parts, parallel_mode: ParallelMode, suffix: str) -> tuple[Given, Shard]:
    """One set of containers for this worker, and which of all rows they hold."""
    parts = {index: _checked(part, suffix) for index, part in parts.items()}
    parts = {index: part for index, part in parts.items() if part.X is not None and length(part.X)}
    _check_alike(parts, parallel_mode.workers, suffix)
    if parallel_mode.mode == "feature":
        parts = {
            index: part
            for each in parallel_mode.workers.gather(parts)
            for index, part in each.items()
        }
    cluster = parallel_mode.holders
    by_worker = cluster.gather({index: length(part.X) for index, part in parts.items()})
    sizes = dict(sorted(item for each in by_worker for item in each.items()))
    if not sizes:
        return Given(None, None), WHOLE
    if (n_rows := sum(sizes.values())) > MAX_ROWS:
        raise ValueError(f"X{suffix} has {n_rows:,} rows, but the limit is {MAX_ROWS:,}.")
    own = [parts[index] for index in sorted(parts)]
    if not all(by_worker):
        own = _with_placeholder_row(
            own, lender=list(map(bool, by_worker)).index(True), cluster=cluster
        )
    given = Given(
        *(None if each[0] is None else concatenate(each) for each in zip(*own, strict=True))
    )
    if cluster.size == 1:
        return given, WHOLE
    lengths, is_own = np.array([*sizes.values()]), np.isin([*sizes], [*parts])
    return given, Shard.of_runs(cluster, ragged.starts(lengths)[is_own], lengths[is_own])


def _checked(part: Given, suffix: str) -> Given:
    n_rows = 0 if part.X is None else length(part.X)
    if isinstance(part.sample_weight, Real):
        part = part._replace(sample_weight=np.full(n_rows, part.sample_weight))
    for name, values in part._asdict().items():
        if values is not None:
            check_length(name, suffix, length(values), n_rows)
    return part


def _check_alike(parts: Parts, workers: Cluster, suffix: str) -> None:
    """Workers with different arguments would not reach the same collective calls."""
    own = {
        tuple(0 if each is None else width(each) for each in part[1:]) for part in parts.values()
    }
    everyones = set().union(*workers.gather(own))
    for name, widths in zip(Given._fields[1:], zip(*everyones, strict=True), strict=False):
        if min(widths) != max(widths):
            raise ValueError(
                f"{name}{suffix} has {max(widths)} column(s) on one worker, "
                f"and {min(widths) or 'is not given'} on another. "
                "Pass it in the same form on every worker."
            )


def _with_placeholder_row(own: list[Given], lender: int, cluster: Cluster) -> list[Given]:
    """A worker without rows gets one from `lender`, only to learn the columns and their types."""
    row = None
    if cluster.rank == lender:
        row = Given(*(None if each is None else cut(each, 0, 1) for each in own[0]))
    row = cluster.gather(row)[lender]
    return own or [row]
