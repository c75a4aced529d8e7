from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperslab._core import Storage, Table

FALLBACK_CHUNK: int

class Walker:
    def __init__(self, storage: Storage, path: str, pages: dict[int, bytes], /) -> None: ...
    def superblock(self) -> tuple[int | None, bool, bool]:
        """The root's address if it can be walked, and the flags for writing and for SWMR."""
    def read_ahead(self, page_limit: int, /) -> dict[int, bytes]: ...
    def find(self, start: int, path: str, /) -> tuple[Any, ...] | None:
        """None if absent, and empty if declined. A group is (address, has attributes); a dataset
        adds (shape, dtype, chunk shape, has storage, declares a fill value). For all but
        integers and floats, the datatype's message stands in place of the dtype."""
    def names(self, group: int, /) -> list[str]: ...
    def chunk_index(self, dataset: int, /) -> NDArray[np.uint64]: ...
    def table(
        self, dataset: int, name: str, dtype: np.dtype[Any], index: NDArray[np.uint64] | None, /
    ) -> Table: ...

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
