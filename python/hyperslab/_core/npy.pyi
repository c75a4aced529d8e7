from typing import Any, TypeAlias

import numpy as np

from hyperslab._core import Storage, Table

# Offset, stored bytes, file bytes, and the CRC-32 of a deflated or a stored zip member.
_Location: TypeAlias = tuple[int, int, int, int | None, int | None]

def watch(storage: Storage, path: str, /) -> int:
    """Make reads fail once the file changes. Returns its size."""

def zip_member_offset(storage: Storage, path: str, header_offset: int, /) -> int: ...
def read_header(
    storage: Storage, path: str, location: _Location, /
) -> tuple[int, tuple[int, ...], bool, str, int, bool]:
    """The cells' offset, shape, Fortran order, `descr`, size, and whether they are pickled."""

def make_table(
    storage: Storage,
    path: str,
    location: _Location,
    name: str,
    data_offset: int,
    shape: tuple[int, ...],
    fortran_order: bool,
    dtype: np.dtype[Any],
    /,
) -> Table: ...
