"""The client's side of a fit on Dask: which worker reads which partition, and the wait for them."""

import copy
import pkgutil
import secrets
import sys
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import dask
import distributed
import numpy as np
from distributed import Client, Future

from .._estimators.arguments import Given
from .._estimators.base import BaseHistGB
from .._input.frames import index_of
from .._input.source import refuse_path
from .._training.parallel_mode import ParallelMode
from .._version import __version__
from .containers import concatenate, cut, length
from .dask_link import DaskLink, install_handler
from .dask_rows import blocks_in_step, check_order
from .worker import Parts, check_length, no_rows, take_part, watched_suffix

# How soon the client notices a lost worker. Each check is a request to the scheduler.
_SECONDS_BETWEEN_CHECKS = 1

#: Rows from a start to a stop of a container, or of a future for one.
Slice = tuple[Any, int, int]


class DaskPartition(NamedTuple):
    """A partition of X, with the same rows of every argument as a list of slices, or None."""

    X: Future
    n_rows: int
    arguments: list[list[Slice] | None]


def fit_on_workers(
    client: Client,
    estimator: BaseHistGB,
    mode: str,
    top_k: int,
    training: Given,
    validation: Given,
    watched: Mapping[str, Given],
) -> Any:
    start = time.perf_counter()
    given = dict(zip(_suffixes(watched), (training, validation, *watched.values()), strict=True))
    _check_lazy(given)
    _check_versions(client)
    sets = [
        _partitions(client, each, blocks, suffix)
        for (suffix, each), blocks in zip(
            given.items(), _compute_blocks(client, given), strict=True
        )
    ]
    by_worker = _assign_to_workers(client, sets)
    if mode == "feature":
        by_worker = {
            address: by_worker.get(address, [{} for _ in sets]) for address in client.nthreads()
        }
    addresses, name = sorted(by_worker), f"gbdt_hist-fit-{secrets.token_hex(8)}"
    client.run(install_handler, workers=addresses)
    if estimator.time_budget is not None:
        left = estimator.time_budget - (time.perf_counter() - start)
        estimator = copy.copy(estimator).set_params(time_budget=max(left, sys.float_info.min))
    secret, tasks = secrets.token_hex(16), []
    try:
        for rank, address in enumerate(addresses):
            key = f"{name}-{rank}"
            task = _WorkerTask(estimator, mode, top_k, list(watched), secret, addresses, rank, key)
            tasks.append(client.submit(task, *by_worker[address], key=key, workers=[address]))
        _wait_for_tasks(client, tasks, addresses)
        return tasks[0].result()
    finally:
        # Running tasks notice this, and end. After a success it only frees the results.
        client.cancel(tasks)


def _suffixes(watched: Iterable[str]) -> list[str]:
    """What follows the names of the arguments of each set of data, in an error."""
    return ["", "_val", *map(watched_suffix, watched)]


def _check_versions(client: Client) -> None:
    """Ask by a function of the standard library, which a worker without gbdt_hist can unpickle."""
    question = "gbdt_hist._version:__version__"
    for address, answer in client.run(pkgutil.resolve_name, question, on_error="return").items():
        if isinstance(answer, OSError):
            raise ConnectionError(
                f"The fit lost the worker {address}. Check its log and memory, and fit again."
            ) from answer
        if answer != __version__:
            theirs = f"has {answer}" if isinstance(answer, str) else f"cannot import it ({answer})"
            raise ValueError(
                f"The client has gbdt_hist {__version__}, but the worker {address} {theirs}. "
                "Install the same version on the client, the scheduler and every worker."
            )


def _check_lazy(given: dict[str, Given]) -> None:
    for suffix, (X, *_) in given.items():
        if not dask.is_dask_collection(X) and not (X is None and suffix == "_val"):
            raise TypeError(
                f"X{suffix} must be a Dask array or frame, not {type(X).__name__}. Wrap it with "
                "dask.array.from_array or dask.dataframe.from_pandas, or use the plain estimator."
            )


def _partitions(
    client: Client, given: Given, blocks: dict[str, list[Future]], suffix: str
) -> list[DaskPartition]:
    if given.X is None:
        return []
    lengths = client.gather(
        {name: client.map(length, each, pure=False) for name, each in blocks.items()}
    )
    ends = {name: np.cumsum([0, *each]) for name, each in lengths.items()}
    n_rows, spans = int(ends["X"][-1]), list(pairwise(ends["X"].tolist()))
    if not n_rows:
        raise no_rows(f"X{suffix}")
    arguments: list[list[Any]] = []
    for name, values in given._asdict().items():
        refuse_path(values, name + suffix, "Pass the values themselves, such as frame[column].")
        if isinstance(values, Real):
            values = np.broadcast_to(float(values), n_rows)
        if values is None:
            arguments.append([None] * len(spans))
        elif name in blocks:
            check_length(name, suffix, ends[name][-1], n_rows)
            arguments.append([_slices(blocks[name], ends[name], *span) for span in spans])
        else:
            check_length(name, suffix, length(values), n_rows)
            arguments.append([[(cut(values, a, b), 0, b - a)] for a, b in spans])
    return [
        DaskPartition(X, stop - start, own)
        for X, (start, stop), *own in zip(blocks["X"], spans, *arguments, strict=True)
        if start < stop
    ]


def _compute_blocks(client: Client, given: dict[str, Given]) -> list[dict[str, list[Future]]]:
    """For each set of data, the blocks of each lazy argument by name."""
    lazy = [blocks_in_step(each._asdict(), suffix) for suffix, each in given.items()]
    # One graph, so that all that is taken from one frame comes from one reading of it.
    futures = iter(
        client.compute([block for data in lazy for each in data.values() for block in each])
    )
    return [{name: [next(futures) for _ in each] for name, each in data.items()} for data in lazy]


def _slices(blocks: list[Future], ends: np.ndarray, start: int, stop: int) -> list[Slice]:
    """The rows from `start` to `stop`, however the blocks are cut."""
    first, last = ends.searchsorted(start, "right") - 1, ends.searchsorted(stop)
    return [
        (blocks[i], int(max(start - ends[i], 0)), int(min(stop, ends[i + 1]) - ends[i]))
        for i in range(first, last)
        if ends[i] < ends[i + 1]
    ]


def _assign_to_workers(
    client: Client, sets: list[list[DaskPartition]]
) -> dict[str, list[dict[int, Any]]]:
    """Rows stay where they are. Of several copies, that of the least loaded worker is used."""
    holders = client.who_has([partition.X for each in sets for partition in each])
    by_worker: dict[str, list[dict[int, Any]]] = {}
    loads: dict[str, int] = {}
    for kind, partitions in enumerate(sets):
        for index, (X, n_rows, arguments) in enumerate(partitions):
            if not holders.get(X.key):
                raise ConnectionError(
                    "The fit lost a worker, and with it a partition of X. "
                    "Check the workers' logs and memory, and fit again."
                )
            address = min(sorted(holders[X.key]), key=lambda each: loads.get(each, 0))
            loads[address] = loads.get(address, 0) + n_rows
            by_worker.setdefault(address, [{} for _ in sets])[kind][index] = arguments
    return by_worker


def _wait_for_tasks(client: Client, tasks: list[Future], addresses: list[str]) -> None:
    """Raise if a worker is lost. Dask would wait for ever for it to come back."""
    waiting = set(tasks)
    while waiting:
        with suppress(TimeoutError, CancelledError):
            # The tasks end together. `distributed.wait` would need a default client.
            next(iter(waiting)).exception(_SECONDS_BETWEEN_CHECKS)
        done = [task for task in waiting if task.done()]
        if lost := set(addresses) - client.nthreads().keys():
            raise ConnectionError(
                f"The fit lost the worker {min(lost)}. Check its log and memory, and fit again."
            )
        client.gather(done)  # It raises the error of a task that failed or was cancelled.
        waiting.difference_update(done)


class _WorkerTask:
    """The task of one worker. Its fields, the secret among them, show in no log."""

    def __init__(
        self, estimator: BaseHistGB, mode: str, top_k: int, watched: list[str], *link: Any
    ) -> None:
        self._watched = watched
        self._estimator, self._mode, self._top_k, self._link = estimator, mode, top_k, link

    def __call__(self, *sets: dict) -> BaseHistGB | None:
        # Two fits that each held some workers' only thread would wait for each other.
        distributed.secede()
        estimator = copy.copy(self._estimator)
        if estimator.n_jobs is None:
            estimator.n_jobs = distributed.get_worker().state.nthreads
        with DaskLink(*self._link) as link:
            parallel_mode = ParallelMode(link, self._mode, self._top_k)
            training, validation, *others = map(_resolve, sets, _suffixes(self._watched))
            watched = dict(zip(self._watched, others, strict=True))
            take_part(estimator, parallel_mode, training, validation, watched)
        return estimator if link.rank == 0 else None


def _resolve(partitions: dict[int, list[list[Slice] | None]], suffix: str) -> Parts:
    def whole(slices: list[Slice] | None) -> Any:
        return None if slices is None else concatenate([cut(*each) for each in slices])

    parts = {index: Given(*map(whole, arguments)) for index, arguments in partitions.items()}
    for part in parts.values():
        for name, values in part._asdict().items():
            check_order(index_of(part.X), values, name + suffix)
    return parts
