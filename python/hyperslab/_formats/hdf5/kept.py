"""Keeping what is costly to build, for loops that look a dataset up again and again."""

from __future__ import annotations

from typing import Generic, TypeVar

T = TypeVar("T")

#: A table of fewer blocks is built in less time than finding its dataset takes.
FEW_BLOCKS = 8
_MAX_DATASETS = 256
_MAX_BLOCKS = 1 << 21


class Kept(Generic[T]):
    """By a dataset's path. Once it is full, it starts over. Threads may share it."""

    def __init__(self) -> None:
        self._values: dict[str, T] = {}
        self._blocks = 0

    def get(self, path: str) -> T | None:
        return self._values.get(path)

    def put(self, path: str, value: T, blocks: int) -> None:
        if len(self._values) >= _MAX_DATASETS or self._blocks + blocks > _MAX_BLOCKS:
            self.clear()
        self._values[path] = value
        self._blocks += blocks

    def clear(self) -> None:
        self._values = {}
        self._blocks = 0
