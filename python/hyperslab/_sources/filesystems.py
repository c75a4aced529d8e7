"""fsspec's file systems."""

from __future__ import annotations

import bz2
import gzip
import lzma
import os
import pickle
import shutil
import tempfile
import threading
import zipfile
import zlib
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import IO, Any

from hyperslab._base.extras import require
from hyperslab._sources.files import Files, Stamp, read_stream

fsspec = require("fsspec", "fsspec", "filesystem=")

_ARCHIVES = {"tar", "zip", "libarchive"}
#: These have one connection, position or cache, which threads cannot share.
_SERIAL = {*_ARCHIVES, "ftp", "sftp", "smb", "git", "blockcache", "filecache", "simplecache"}
_DECOMPRESSORS = (gzip.GzipFile, bz2.BZ2File, lzma.LZMAFile)
_ENCRYPTED_FLAG = 1
#: What an entry of a listing may call the sign of a change, the surest first.
_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "created")


def files_of(filesystem: Any, one_thread: bool) -> Files | None:
    """None for the local disk, which the core reads itself."""
    if not isinstance(filesystem, fsspec.AbstractFileSystem):
        raise TypeError(f"filesystem must be one of fsspec's, not {filesystem!r}")
    if type(filesystem) is fsspec.get_filesystem_class("file"):
        return None
    return (_Archive if _protocols(filesystem) & _ARCHIVES else _Remote)(filesystem, one_thread)


def _protocols(filesystem: Any) -> set[str]:
    protocol = type(filesystem).protocol
    return {protocol} if isinstance(protocol, str) else set(protocol)


def _lock_of(filesystem: Any, outer: tuple[int, ...] = ()) -> Any:
    """If it or one that it wraps is serial, the lock that all open files share for that one."""
    # The caching file systems answer `vars` with the attributes of the one that they wrap.
    own = object.__getattribute__(filesystem, "__dict__")
    for inner in list(own.values()):
        is_wrapped = isinstance(inner, fsspec.AbstractFileSystem) and id(inner) not in outer
        if is_wrapped and (lock := _lock_of(inner, (*outer, id(filesystem)))):
            return lock
    return (
        own.setdefault("_hyperslab_lock", threading.RLock())
        if _protocols(filesystem) & _SERIAL
        else None
    )


@dataclass
class _Connection:
    """What one process has open."""

    filesystem: Any
    lock: Any
    #: Of an archive, by path: a stream, and where in it the member starts.
    members: dict[str, tuple[Any, int]] = field(default_factory=dict)
    unpacked: IO[bytes] | None = None


class _Remote(Files):
    """Each request is taken to cost a round trip."""

    skip_bytes = 512 << 10
    request_bytes = 2 << 20

    def __init__(self, filesystem: Any, one_thread: bool) -> None:
        self.filesystem = filesystem
        lock = _lock_of(filesystem)
        self.concurrency = 1 if lock or one_thread else 128
        self._is_tied = lock is not None or filesystem.async_impl
        self._connections = {os.getpid(): _Connection(filesystem, lock or nullcontext())}
        self._infos: dict[str, dict[str, Any]] = {}
        #: The folders that were asked about. One listing tells the sizes of all their files.
        self._listings: dict[str, dict[str, dict[str, Any]] | None] = {}

    @property
    def _own(self) -> _Connection:
        """A forked child cannot use its parent's file positions, sockets or event loop."""
        if os.getpid() not in self._connections:
            anew = pickle.loads(pickle.dumps(self.filesystem)) if self._is_tied else self.filesystem
            self._connections.setdefault(
                os.getpid(), _Connection(anew, _lock_of(anew) or nullcontext())
            )
        return self._connections[os.getpid()]

    def forget_stamps(self) -> None:
        self._infos, self._listings = {}, dict.fromkeys(list(self._listings))

    def _stamp(self, path: str) -> Stamp | None:
        path = self.filesystem._strip_protocol(path)
        folder, _, name = path.rpartition("/")
        with self._own.lock:
            info = self._listing(folder).get(name) if path and folder in self._listings else {}
            if info is None:
                return None
            if info.get("type") not in ("file", "directory"):  # A listing may not follow links.
                info = self._info(path)
        if info["type"] == "directory":
            self._listings.setdefault(path, None)
            return 0, 0, True
        if info.get("size") is None:
            raise OSError("the file system does not tell its size")
        version = next((info[key] for key in _VERSION_KEYS if key in info), None)
        return int(info["size"]), zlib.crc32(repr(version).encode()), False

    def _info(self, path: str) -> dict[str, Any]:
        if (info := self._infos.get(path)) is None:
            self._own.filesystem.invalidate_cache(path)
            info = self._infos[path] = self._own.filesystem.info(path)
        return info

    def names_in(self, folder: str) -> list[str]:
        # If it were kept, each check of one file of a series would fetch all of it again.
        self.forget_stamps()
        self._listings.pop(folder, None)
        with self._own.lock:
            return list(self._list(folder))

    def _listing(self, folder: str) -> dict[str, dict[str, Any]]:
        if (listing := self._listings[folder]) is None:
            listing = self._listings[folder] = self._list(folder)
        return listing

    def _list(self, folder: str) -> dict[str, dict[str, Any]]:
        self._own.filesystem.invalidate_cache(folder)
        entries = self._own.filesystem.ls(folder, detail=True)
        return {entry["name"].rstrip("/").rpartition("/")[2]: entry for entry in entries}

    def _read_into(self, path: str, offset: int, room: memoryview) -> int:
        with self._own.lock:
            data = self._own.filesystem.cat_file(path, start=offset, end=offset + len(room))
        if len(data) > len(room):
            raise OSError(f"{len(data)} bytes came for a request of {len(room)}")
        room[: len(data)] = data
        return len(data)


class _Archive(_Remote):
    """Members stay open. A compressed one would be unpacked from its start for each step back, so
    it is unpacked once, into a file without a name."""

    skip_bytes, request_bytes = Files.skip_bytes, Files.request_bytes

    def __init__(self, filesystem: Any, one_thread: bool) -> None:
        super().__init__(filesystem, one_thread)
        self.concurrency = 0

    def forget_stamps(self) -> None:
        """The file system has read the archive's directory once and for all."""

    def _read_into(self, path: str, offset: int, room: memoryview) -> int:
        own = self._own
        with own.lock:
            if path not in own.members:
                own.members[path] = _open_member(own, path)
            stream, start = own.members[path]
            return read_stream(stream, start + offset, room)

    def close(self) -> None:
        if own := self._connections.get(os.getpid()):
            with own.lock:
                while own.members:
                    own.members.popitem()[1][0].close()
                own.unpacked = None


def _open_member(own: _Connection, path: str) -> tuple[Any, int]:
    member = own.filesystem.open(path, "rb")
    if isinstance(member, zipfile.ZipExtFile):
        info = own.filesystem.info(path)
        if info["compress_type"] == zipfile.ZIP_STORED and not info["flag_bits"] & _ENCRYPTED_FLAG:
            # zipfile seeks by reading. Beneath it is a view of the archive itself.
            beneath = member._fileobj  # type: ignore[attr-defined]
            member._close_fileobj = False  # type: ignore[attr-defined]
            return beneath, beneath.tell()
    elif not isinstance(getattr(own.filesystem, "fo", None), _DECOMPRESSORS):
        return member, 0
    own.unpacked = own.unpacked or tempfile.TemporaryFile()  # noqa: SIM115
    start = own.unpacked.seek(0, os.SEEK_END)
    with member:
        shutil.copyfileobj(member, own.unpacked, 1 << 20)
    own.unpacked.flush()
    return own.unpacked, start
