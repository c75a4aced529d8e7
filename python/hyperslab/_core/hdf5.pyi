from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperslab._core import Storage, Table

FALLBACK_CHUNK: int

def new_table(
    storage: Storage, name: str, dtype: np.dtype[Any], shape: Sequence[int], fill: bytes, /
) -> Table: ...
def add_contiguous(table: Table, path: str, offset: int, /) -> None: ...
def add_external(table: Table, segments: list[tuple[str, int, int]], /) -> None: ...
def add_chunks(
    table: Table,
    path: str,
    chunk_shape: Sequence[int],
    filters: list[tuple[int, tuple[int, ...], str]],
    index: NDArray[np.uint64],
    /,
) -> None: ...
def add_fallback(
    table: Table, start: Sequence[int], count: Sequence[int], kind: str, /
) -> None: ...
def add_lost(table: Table, start: Sequence[int], count: Sequence[int], why: str, /) -> None: ...
