"""Decoders keep state per thread, and bzip2 calls into Python: fork and exit must survive that."""

import h5py
import numpy as np
import pytest

from support.chunks import LOSSLESS
from support.processes import run_python

NAMES = ["gzip", "zstd", "bzip2", "blosc-zstd", "blosc2-lz4"]
PRELUDE = """
import os, sys, threading, time
import numpy as np
import hyperslab as hs

def read(names):
    with hs.File("filters.h5", threads=3) as f:
        for name in names:
            assert np.array_equal(f[name][...], np.arange(600_000) // 100)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("codec") / "filters.h5"
    with h5py.File(path, "w") as f:
        for name in NAMES:
            cells = np.arange(600_000) // 100
            f.create_dataset(name, data=cells, chunks=(200_000,), **LOSSLESS[name])

    return lambda script: run_python(PRELUDE + script, cwd=path.parent)


def test_a_forked_child_decodes_even_if_blosc_is_told_to_use_threads(run, monkeypatch):
    monkeypatch.setenv("BLOSC_NTHREADS", "4")
    run("""
read(hs.File("filters.h5"))
if (child := os.fork()) == 0:
    read(hs.File("filters.h5"))
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
""")


@pytest.mark.parametrize("work", ['read(["bzip2"])', 'hs.File("filters.h5")["bzip2"].stats()'])
def test_exit_while_daemon_threads_call_back_into_python(run, work):
    run(f"""
class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)
sys.slow_exit = SlowExit()

def loop():
    while True:
        {work}
for _ in range(8):
    threading.Thread(target=loop, daemon=True).start()
time.sleep(0.2)
""")


def test_gzip_without_the_deflate_package(run):
    run("""
for name in [name for name in sys.modules if name.startswith("deflate")]:
    sys.modules[name] = None
assert not hs._core.codec.use_libdeflate(True)
read(["gzip"])
""")
