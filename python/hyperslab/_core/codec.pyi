from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

def use_libdeflate(wanted: bool, /) -> bool:
    """Choose between libdeflate and zlib-ng, while nothing is read. True if libdeflate is used."""

def decode_hdf5_chunk(
    filters: Sequence[tuple[int, Sequence[int]]], stored: bytes, out: NDArray[Any], /
) -> None:
    """Fill `out` with a chunk, given its filters' numbers and client data in the writer's order."""

def can_encode_hdf5(filters: Sequence[tuple[int, Sequence[int]]], /) -> bool: ...
def encode_hdf5_chunks(
    filters: Sequence[tuple[int, Sequence[int]]], chunks: Sequence[NDArray[Any]], threads: int, /
) -> tuple[NDArray[Any], list[int]]:
    """The stored bytes of all chunks back to back, and where each ends."""
