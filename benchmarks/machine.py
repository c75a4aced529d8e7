"""The page cache and this process's memory, for the benchmarks."""

import os
from pathlib import Path


def files_of(path):
    inside = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    return sorted(inside) or [path]


def drop_from_page_cache(path):
    os.sync()  # only clean pages can be dropped
    for name in files_of(path):
        with open(name, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def resident_bytes(field="VmHWM:"):
    """The peak, or with "VmRSS:" the present size."""
    return int(Path("/proc/self/status").read_text().partition(field)[2].split()[0]) << 10
