"""Keeping tables, for loops that look a dataset up again and again."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

#: Without steps, a table of so few blocks is built in less time than finding its dataset takes.
FEW_BLOCKS = 8
_MAX_TABLES = 8192


class TableCache:
    """Once it is full, it starts over. Threads may share it."""

    def __init__(self, max_blocks: int) -> None:
        self._max_blocks = max_blocks
        self.clear()

    def get(self, key: Hashable) -> Any:
        return self._values.get(key)

    def put(self, key: Hashable, value: Any, blocks: int) -> None:
        if len(self._values) >= _MAX_TABLES or self._blocks > self._max_blocks:
            self.clear()
        self._values[key] = value
        self._blocks += blocks

    def clear(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._blocks = 0
