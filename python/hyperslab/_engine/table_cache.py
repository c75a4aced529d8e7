"""Keeping tables, for loops that look a dataset up again and again."""

from __future__ import annotations

from collections.abc import Hashable

from hyperslab import _core

_MAX_TABLES = 8192


class TableCache:
    """Once it is full, it starts over. Threads may share it."""

    _values: dict[Hashable, _core.Table]
    _last: _core.Table | None
    _blocks: int

    def __init__(self, max_blocks: int) -> None:
        self._max_blocks = max_blocks
        self.clear()

    def get(self, key: Hashable) -> _core.Table | None:
        return self._values.get(key)

    def put(self, key: Hashable, table: _core.Table) -> None:
        # A lazy table gets its blocks later, most likely before the next one is asked for.
        last, self._last = self._last, table
        self._blocks += len(last.whole()) if last is not None and last.has_whole else 0
        if len(self._values) >= _MAX_TABLES or self._blocks > self._max_blocks:
            self._values, self._blocks = {}, 0
        self._values[key] = table

    def clear(self) -> None:
        self._values, self._last, self._blocks = {}, None, 0
