"""fsspec file systems that hold a copy of a local folder."""

import shutil
import threading
import time
import uuid

import pytest

fsspec = pytest.importorskip("fsspec")

KINDS = ["memory", "tar", "gztar", "zip", "stored-zip", "wrapped-tar", "distant"]


class Distant(fsspec.AbstractFileSystem):
    """The local disk, 20 ms away. Requests that wait at the same time are one round trip."""

    cachable = False

    def __init__(self, delay=0.02):
        super().__init__()
        self.disk = fsspec.filesystem("file")
        self.delay = delay
        self.round_trips = self.requests = 0
        self._waiting = threading.Condition()
        self._last_arrival = 0

    def _travel(self):
        with self._waiting:
            self.requests += 1
            self._last_arrival, own = time.monotonic(), self.round_trips
            # A round trip ends once no more requests join it, so a busy machine adds none.
            while self.round_trips == own:
                if (left := self._last_arrival + self.delay - time.monotonic()) > 0:
                    self._waiting.wait(left)
                else:
                    self.round_trips += 1
                    self._waiting.notify_all()

    def info(self, path, **options):
        self._travel()
        return self.disk.info(path)

    def ls(self, path, detail=True, **options):
        self._travel()
        return self.disk.ls(path, detail)

    def cat_file(self, path, start=None, end=None, **options):
        self._travel()
        return self.disk.cat_file(path, start, end)


def copy_of(folder, kind, scratch):
    """A file system, and the folder's path in it."""
    if kind == "distant":
        return Distant(0), str(folder)
    if kind == "memory":
        memory, top = fsspec.filesystem("memory"), f"/{uuid.uuid4().hex}"
        memory.put(str(folder), top, recursive=True)
        return memory, top
    if kind == "stored-zip":
        writer = fsspec.filesystem("zip", fo=(archive := str(scratch / "all.zip")), mode="w")
        for path in filter(lambda path: path.is_file(), folder.rglob("*")):
            writer.pipe_file(str(path.relative_to(folder.parent)), path.read_bytes())
        writer.close()
        return fsspec.filesystem("zip", fo=archive), folder.name
    packing = kind.removeprefix("wrapped-")
    archive = shutil.make_archive(scratch / "all", packing, folder.parent, folder.name)
    filesystem = fsspec.filesystem(packing.removeprefix("gz"), fo=archive)
    if packing != kind:
        return fsspec.filesystem("dir", path=folder.name, fs=filesystem), ""
    return filesystem, folder.name
