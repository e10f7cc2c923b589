from collections.abc import Callable, Iterable
from typing import Self, TypeVar

from .cluster import Cluster

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

class Team:
    size: int
    n_barriers: int
    cluster: Cluster
    def __init__(self, size: int, cluster: Cluster = ...) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *_: object) -> None: ...
    def map(
        self, function: Callable[[_Item], _Result], items: Iterable[_Item]
    ) -> list[_Result]: ...
    def map_rows(self, function: Callable[[slice], _Result], n_rows: int) -> list[_Result]: ...
    def solo(self) -> Team: ...
