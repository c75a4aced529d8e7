"""Telling formats apart by content."""

from __future__ import annotations

import errno
import io
import os
import re
import stat
from collections.abc import Callable
from functools import partial
from typing import Any

from hyperslab._base.errors import CorruptFileError, FolderError, UnsupportedError

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_BP_FOLDER_PART = re.compile(r"md\.idx|m?md\.\d+|data\.\d+|profiling\.json")
_BP3_FOOTER_BYTES = 28
SUFFIXES = {
    **dict.fromkeys([".h5", ".hdf5", ".hdf", ".he5", ".nc", ".nc4"], "hdf5"),
    ".bp": "bp",
    ".bp3": "bp3",
    ".bp4": "bp4",
    ".bp5": "bp5",
    ".npy": "npy",
    ".npz": "npz",
}


def is_bp_folder(path: str) -> bool:
    return any(os.path.lexists(f"{path}/{part}") for part in ("md.idx", "md.0", "mmd.0", "data.0"))


def detect(name: str, path: str, hint: str | None = None) -> tuple[str, str]:
    """The real path of the dataset that an absolute path names or is part of, and its format.

    "bp" stands for all its versions. Where the content says nothing, as in a file that was cut
    short, `hint` or the suffix decides, so that the format's reader can say what is wrong.
    """
    path = path.rstrip("/") or "/"
    try:
        mode = os.stat(path if name else "").st_mode
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from None
    folder, base = os.path.split(path)

    if stat.S_ISDIR(mode):
        if is_bp_folder(path):
            return os.path.realpath(path), "bp"
        if base.endswith(".dir") and os.path.isfile(path[:-4]):
            return detect(name, path[:-4])
        if not os.access(path, os.X_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), name)
        raise FolderError(f"{name} is a folder, but no BP dataset: it has no md.idx or md.0")
    if not stat.S_ISREG(mode):
        raise CorruptFileError(f"{name} is not a regular file")
    if _BP_FOLDER_PART.fullmatch(base) and any(
        os.path.lexists(f"{folder}/{part}") for part in ("md.idx", "md.0")
    ):
        return os.path.realpath(folder), "bp"
    if folder.endswith(".dir") and base.rpartition(".")[0] == os.path.basename(folder)[:-4]:
        return detect(name, folder[:-4]) if os.path.isfile(folder[:-4]) else (path, "bp")

    descriptor = os.open(path, os.O_RDONLY)
    try:
        size, head = os.fstat(descriptor).st_size, os.pread(descriptor, 8, 0)
        format = _by_content(partial(os.pread, descriptor), size)
    finally:
        os.close(descriptor)
    if head.startswith(b"CDF") and format is None:
        raise CorruptFileError(f"{name} is classic netCDF; only netCDF-4, which is HDF5, is read")
    format = format or hint or SUFFIXES.get(os.path.splitext(base)[1].lower())
    if format is None:
        cause = "has the signature of none of them" if size else "is empty"
        raise CorruptFileError(f"{name} is not a BP, HDF5 or NumPy file: it {cause}")
    if format.startswith("bp"):
        # A link to a BP3 file may have its own link to the subfiles beside it.
        return path if os.path.isdir(f"{path}.dir") else os.path.realpath(path), "bp"
    return os.path.realpath(path), format


def detect_file_object(name: str, stream: Any, mode: str, wanted: str | None) -> str:
    """The format in which to open it. Only HDF5 can be written to one, and BP has several files."""

    def read(count: int, offset: int) -> bytes:
        stream.seek(offset)
        return bytes(stream.read(count))

    found = None
    if mode not in ("w", "x"):
        if isinstance(stream, io.TextIOBase):
            raise ValueError(f"{name} gives text: open it in binary mode")
        position = stream.tell()
        stream.seek(0, os.SEEK_END)
        found = _by_content(read, size := stream.tell())
        stream.seek(position)
        if found is None and mode == "r" and wanted is None:
            cause = "has the signature of none of them" if size else "is empty"
            raise CorruptFileError(f"{name} is not a BP, HDF5 or NumPy file: it {cause}")
    if found is not None and wanted is not None and not wanted.startswith(found):
        raise CorruptFileError(f"{name} is a {found} file, not {wanted}")
    format = found or wanted or "hdf5"
    if format.startswith("bp"):
        raise UnsupportedError(f"{name}: BP needs a path, since a dataset has several files")
    if format != "hdf5" and mode != "r":
        raise UnsupportedError(f"{name}: {format} is only read; bp5, bp4 and hdf5 can be written")
    return format


def _by_content(read: Callable[[int, int], bytes], size: int) -> str | None:
    """``read(count, offset)`` gives bytes of the file."""
    head = read(8, 0)
    if head == _HDF5_SIGNATURE:
        return "hdf5"
    if head.startswith(b"\x93NUMPY"):
        return "npy"
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "npz"
    if size >= _BP3_FOOTER_BYTES and _is_bp3_footer(
        read(_BP3_FOOTER_BYTES, size - _BP3_FOOTER_BYTES), size
    ):
        return "bp"
    user_block_bytes = 512
    while user_block_bytes < size:
        if read(8, user_block_bytes) == _HDF5_SIGNATURE:
            return "hdf5"
        user_block_bytes *= 2
    return None


def _is_bp3_footer(footer: bytes, size: int) -> bool:
    """BP3 has no signature. It ends in the rising offsets of three indexes, and a version."""
    if len(footer) < _BP3_FOOTER_BYTES or footer[-1] not in (1, 2, 3):
        return False
    return any(
        int.from_bytes(footer[:8], order)
        < int.from_bytes(footer[8:16], order)
        < int.from_bytes(footer[16:24], order)
        < size
        for order in ("little", "big")
    )


_FolderError = FolderError  # Pickles name it.
