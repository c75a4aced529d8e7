"""The one right to write a file or a folder, taken before any byte of it changes.

HDF5 locks a file with flock, but only after it has truncated it, only while it has it open, and not
at all if told so. So a writer also marks its file with a record lock, which HDF5 does not look at.
Where the file system has no locks, nothing is refused.
"""

from __future__ import annotations

import errno
import fcntl
import os
import stat
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Self

#: Far beyond the end of any file.
_MARKED_BYTE = 1 << 62
_claims: set[Claim] = set()


class Claim:
    """Raises BlockingIOError if another writer has the path, which must exist.

    Args:
        readers: Whether those who hold HDF5's lock for reading may stay. They can if the file is
            replaced by renaming another, but not if it is truncated. None leaves that lock to HDF5.
    """

    def __init__(self, name: str, path: str, *, readers: bool | None = True) -> None:
        self._name = name
        #: HDF5 shares a file among the handles of one process, so those can share its claim.
        self.is_shareable = False
        self._holders = 1
        self._excludes_flock = False
        can_mark = os.access(path, os.W_OK) and not os.path.isdir(path)
        try:
            self._descriptor = os.open(path, os.O_RDWR if can_mark else os.O_RDONLY)
        except OSError as error:
            raise OSError(error.errno, error.strerror, name) from None
        self.status = os.fstat(self._descriptor)
        _claims.add(self)
        try:
            self._take(readers, can_mark)
        except BaseException:
            self.release()
            raise

    def _take(self, readers: bool | None, can_mark: bool) -> None:
        if stat.S_ISDIR(self.status.st_mode):
            if not self._flock(fcntl.LOCK_EX):
                raise self._refusal()
            return
        is_unused = self._could_flock(fcntl.LOCK_EX)
        if can_mark and not self._mark(fcntl.F_WRLCK):
            raise self._refusal()
        self._mark(fcntl.F_RDLCK)
        if not is_unused and readers is not None:
            if not self._could_flock(fcntl.LOCK_SH):
                raise self._refusal()
            if not readers:
                raise self._refusal("It cannot be truncated, since a reader has it open")
        self._excludes_flock = is_unused and not self._could_flock(fcntl.LOCK_EX)

    def _refusal(
        self, cause: str = "Another writer has it open (ranks must pass comm=)"
    ) -> OSError:
        return BlockingIOError(errno.EAGAIN, cause, self._name)

    def _flock(self, kind: int) -> bool:
        return _is_granted(fcntl.flock, self._descriptor, kind | fcntl.LOCK_NB)

    def _could_flock(self, kind: int) -> bool:
        is_free = self._flock(kind)
        self._flock(fcntl.LOCK_UN)
        return is_free

    def _mark(self, kind: int) -> bool:
        """This kind of lock belongs to the descriptor, so closing another one does not end it."""
        request = struct.pack("hhqqi4x", kind, os.SEEK_SET, _MARKED_BYTE, 1, 0)
        return _is_granted(fcntl.fcntl, self._descriptor, fcntl.F_OFD_SETLK, request)

    @contextmanager
    def lent_to_hdf5(self) -> Iterator[None]:
        """On NFS and the like, flock is a record lock too. There HDF5's stands in for the mark."""
        if self._excludes_flock:
            self._mark(fcntl.F_UNLCK)
        try:
            yield
        finally:
            if self._excludes_flock:
                self._mark(fcntl.F_RDLCK)

    def release(self) -> None:
        self._holders -= 1
        if self._holders == 0 and self in _claims:
            _claims.remove(self)
            # A child that is about to run another program may still share the descriptor.
            self._mark(fcntl.F_UNLCK)
            self._flock(fcntl.LOCK_UN)
            os.close(self._descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()


def _is_granted(lock: Callable[..., object], *arguments: object) -> bool:
    try:
        lock(*arguments)
    except OSError as error:
        return error.errno not in (errno.EAGAIN, errno.EACCES)  # Any other: there are no locks.
    return True


def shared_claim(path: str) -> Claim | None:
    """This process's claim on a file, if it is shareable. Each holder releases it."""
    with suppress(OSError):
        status = os.stat(path)
        for claim in list(_claims):
            if claim.is_shareable and os.path.samestat(claim.status, status):
                claim._holders += 1
                return claim
    return None


def _leave_to_parent() -> None:
    """Else a child that outlives a killed writer would keep its files locked."""
    while _claims:
        os.close(_claims.pop()._descriptor)


os.register_at_fork(after_in_child=_leave_to_parent)
