from collections.abc import Callable, Iterable
from typing import Self, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

class Team:
    size: int
    def __init__(self, size: int) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *_: object) -> None: ...
    def map(
        self, function: Callable[[_Item], _Result], items: Iterable[_Item]
    ) -> list[_Result]: ...
