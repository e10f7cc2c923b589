"""Reads Dask collections so that the rows of X and of the other arguments stay aligned."""

import operator
import re
from collections import Counter
from typing import Any

import dask
import dask.array
import numpy as np
from dask.delayed import Delayed

from .._input.frames import index_of, is_reordered
from .containers import length

# The tasks that write a shuffle on disk have keys like ("shuffle-partition-1f0c", 3).
_DISK_WRITES = "shuffle-partition-"
# The names of the tasks that each give one partition of a shuffle, a merge or a sort.
_SHUFFLE = re.compile(r"((disk|task|simple|p2p)shuffle|hashjoinp2p|broadcastjoin)-")


def blocks_in_step(arguments: dict[str, Any], suffix: str = "") -> dict[str, list[Delayed]]:
    """By name, the blocks of the lazy arguments, X among them. Compute them in one graph."""
    lazy = {name: each for name, each in arguments.items() if dask.is_dask_collection(each)}
    blocks = {name: _blocks_of(each) for name, each in lazy.items()}
    if "X" not in lazy:
        return blocks
    of_x = _shuffles(blocks["X"])
    for name in (name for name in lazy if name != "X"):
        own = _shuffles(blocks[name])
        has_array = any(isinstance(lazy[each], dask.array.Array) for each in ("X", name))
        message = (
            f"X{suffix} and {name}{suffix} come from different shuffles, merges or sorts, so "
            "their rows may be in different orders. Call persist() on the whole frame, and "
            "take both from the result."
        )
        # A frame's features may take shuffles of their own, which its index then undoes.
        if own - of_x or (has_array and of_x - own):
            raise ValueError(message)
        # Two sorts by one key may cut their partitions elsewhere, and so order ties otherwise.
        if own and has_array and len(blocks[name]) == len(blocks["X"]):
            pairs = zip(blocks[name], blocks["X"], strict=True)
            blocks[name] = [dask.delayed(_of_equal_length)(*pair, message) for pair in pairs]
    return blocks


def _of_equal_length(block: Any, other: Any, message: str) -> Any:
    if length(block) != length(other):
        raise ValueError(message)
    return block


def _shuffles(blocks: list[Delayed]) -> set[tuple[str, int]]:
    """Each shuffle's method and number of partitions, which decide the order of its rows."""
    sizes = Counter(_task_name(key) for key in blocks[0].dask)
    return {(found[1], size) for name, size in sizes.items() if (found := _SHUFFLE.match(name))}


def _task_name(key: Any) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def _blocks_of(collection: Any) -> list[Delayed]:
    """A Dask array or frame as delayed blocks of whole rows.

    The graph is not optimized. That would give `frame[columns]` and `frame["y"]` each a merge or a
    sort of its own, whose rows may come in another order. It would also let go of the futures of
    persisted input, which Dask then forgets.
    """
    if getattr(collection, "numblocks", (1,))[1:] > (1,):
        collection = collection.rechunk({1: -1})
    blocks = collection.to_delayed(optimize_graph=False)
    return _with_ordered_writes(
        blocks.ravel().tolist() if isinstance(blocks, np.ndarray) else blocks
    )


def _with_ordered_writes(blocks: list[Delayed]) -> list[Delayed]:
    """Make each write of a shuffle on disk wait for the one before, so that every run is alike.

    Its rows come in the order of the writes. And Dask optimizes a frame when it makes an array of
    it, so two arrays from one frame never share their shuffle.
    """
    graph = blocks[0].dask
    writes = [key for key in graph if _task_name(key).startswith(_DISK_WRITES)]
    if not writes:
        return blocks
    ordered = dict(graph)
    for name, number in writes:
        if (name, number - 1) in ordered:
            ordered[name, number] = operator.getitem, [(name, number - 1), graph[name, number]], 1
    return [Delayed(block.key, ordered) for block in blocks]


def check_order(index: Any, values: Any, name: str) -> None:
    """Refuse values that have the rows of X's `index` in another order, as after two shuffles."""
    own = index_of(values)
    # Rising labels may be no more than a count of the rows.
    if is_reordered(index, own) and not (
        index.is_monotonic_increasing or own.is_monotonic_increasing
    ):
        raise ValueError(
            f"By its index, {name} has the rows of X in another order. That happens when the two "
            "are persisted or computed apart after a shuffle. Call persist() on the whole frame, "
            f"and take both from the result. To pair rows by position, reset the index of {name}."
        )
