"""Finds the arrays in a file and reads their headers. What comes out can be pickled."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import CorruptFileError, UnsupportedError

_STORED, _DEFLATED = 0, 8
_ENCRYPTED_FLAG = 1
_MAX_FOLDER_DEPTH = 256


class Member(NamedTuple):
    """An entry of a zip archive's directory."""

    file_name: str
    header_offset: int
    stored_bytes: int
    file_bytes: int
    crc: int
    method: int
    flags: int


class Location(NamedTuple):
    """Where the bytes of a .npy file lie."""

    offset: int
    stored_bytes: int
    file_bytes: int
    deflated_crc: int | None = None
    stored_crc: int | None = None


class Array(NamedTuple):
    location: Location
    data_offset: int
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]


@contextmanager
def errors_naming(label: str) -> Iterator[None]:
    try:
        yield
    except (CorruptFileError, UnsupportedError) as error:
        raise type(error)(f"{label}: {error}") from None


def list_members(path: str, size_bytes: int) -> list[Member]:
    """The files of an archive, in its own order."""
    import zipfile  # slow to import, and needed by nothing else

    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise CorruptFileError(
            f"the archive is truncated or damaged: its directory cannot be read ({error})"
        ) from None
    members = [
        Member(
            e.filename,
            e.header_offset,
            e.compress_size,
            e.file_size,
            e.CRC,
            e.compress_type,
            e.flag_bits,
        )
        for e in entries
        if not e.filename.endswith("/")
    ]
    for member in members:
        if not 0 <= member.header_offset <= size_bytes - member.stored_bytes:
            raise CorruptFileError(
                f"the archive is truncated or damaged: {member.file_name} lies outside it"
            )
        if member.file_name.count("/") > _MAX_FOLDER_DEPTH:
            raise UnsupportedError(f"folders are nested more than {_MAX_FOLDER_DEPTH} deep")
    if members and not any(member.file_name.endswith(".npy") for member in members):
        raise UnsupportedError("this zip archive is no .npz file: it holds no .npy file")
    return members


def read_member(storage: _core.Storage, path: str, member: Member) -> Array:
    if member.flags & _ENCRYPTED_FLAG:
        raise UnsupportedError("encrypted zip members are not supported")
    if member.method not in (_STORED, _DEFLATED):
        raise UnsupportedError(
            f"zip compression method {member.method} is not supported, only stored and deflated"
        )
    deflated = member.method == _DEFLATED
    if not deflated and member.stored_bytes != member.file_bytes:
        raise CorruptFileError("the archive's directory is damaged: it gives two sizes")
    location = Location(
        _core.npy.zip_member_offset(storage, path, member.header_offset),
        member.stored_bytes,
        member.file_bytes,
        deflated_crc=member.crc if deflated else None,
        stored_crc=None if deflated else member.crc,
    )
    if member.file_name.endswith(".npy"):
        return read_array(storage, path, location)
    return Array(location, 0, (member.file_bytes,), False, np.dtype(np.uint8))


def read_array(storage: _core.Storage, path: str, location: Location) -> Array:
    data_offset, shape, fortran_order, descr, cell_bytes, pickled = _core.npy.read_header(
        storage, path, location
    )
    dtype = np.dtype(object) if pickled else _to_dtype(descr, cell_bytes)
    return Array(location, data_offset, shape, fortran_order, dtype)


def _to_dtype(descr: str, cell_bytes: int) -> np.dtype[Any]:
    try:
        dtype = np.lib.format.descr_to_dtype(_parse_literal(descr))
    except (
        SyntaxError,
        TypeError,
        ValueError,
        OverflowError,
        RecursionError,
        MemoryError,
    ) as error:
        raise CorruptFileError(f"the .npy header has no valid dtype ({error})") from None
    if dtype.itemsize != cell_bytes:
        raise CorruptFileError(f"the .npy header's dtype does not have {cell_bytes} bytes")
    return dtype


@functools.lru_cache(maxsize=16)
def _parse_literal(text: str) -> Any:
    """The members of an archive mostly share a few types."""
    return ast.literal_eval(text)
