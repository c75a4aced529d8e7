"""Files and processes that change under a reader."""

import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.layouts import tiled, write_steps
from support.processes import finish, run_python, start_python

FIELD = np.arange(512 * 1024, dtype="f8").reshape(512, 1024)


def write(path, field=FIELD):
    """Returns the file that holds the cells."""
    if path.suffix == ".npy":
        np.save(path, field)
    elif path.suffix == ".h5":
        with h5py.File(path, "w", locking=False) as f:
            f.create_dataset("data", data=field, chunks=(64, 256), compression="lzf")
    else:
        write_steps(path, [{"data": tiled(field, (64, 256))}], path.stem)
        return path / "data.0"
    return path


@pytest.fixture(params=["BP4.bp", "BP5.bp", "a.h5", "a.npy"])
def path(request, tmp_path):
    write(tmp_path / request.param)
    return tmp_path / request.param


def right_or_refused(dataset):
    try:
        values = dataset[...]
    except hs.Error as error:
        return os.path.basename(dataset.file.filename) in str(error)
    return np.array_equal(values, FIELD)


@pytest.mark.parametrize("read_first", [False, True])
def test_a_file_that_shrinks(path, read_first):
    cells = write(path)
    with hs.File(path) as f:
        dataset = f["data"]
        if read_first:
            assert dataset[-1, -1] == FIELD[-1, -1]
        os.truncate(cells, cells.stat().st_size // 2)
        with pytest.raises(hs.CorruptFileError, match=f"{path.name}.* truncated"):
            dataset[...]


@pytest.mark.parametrize("read_first", [False, True])
@pytest.mark.parametrize("how", ["rewritten", "deleted and written", "renamed over", "deleted"])
def test_a_file_that_is_replaced(path, how, read_first):
    with hs.File(path) as f:
        dataset = f["data"]
        if read_first:
            assert dataset[0, 1] == 1
        if how != "rewritten" and path.is_dir():
            shutil.rmtree(path)
        elif how.startswith("deleted"):
            path.unlink()
        if how == "renamed over":
            (path.parent / "new").mkdir()
            write(path.parent / "new" / path.name, -FIELD)
            (path.parent / "new" / path.name).rename(path)
        elif how != "deleted":
            write(path, -FIELD)
        assert right_or_refused(dataset)


def test_threads_share_a_dataset(path):
    with hs.File(path, threads=3) as f, ThreadPoolExecutor(6) as pool:
        keys = [np.s_[start :: start % 5 + 1, start:] for start in range(60)]
        for key, values in zip(keys, pool.map(lambda key: f["data"][key], keys), strict=True):
            np.testing.assert_array_equal(values, FIELD[key])


def test_closing_during_threaded_reads(path):
    def read_until_closed(dataset, started):
        while True:
            assert np.array_equal(dataset[...], FIELD)
            started.set()

    for _ in range(5):
        f, started = hs.File(path, threads=3), threading.Event()
        with ThreadPoolExecutor(3) as pool:
            readers = [pool.submit(read_until_closed, f["data"], started) for _ in range(3)]
            started.wait(60)
            f.close()
        for reader in readers:
            with pytest.raises(ValueError, match="is closed"):
                reader.result()


def test_no_descriptor_outlives_its_file(path):
    hs.File(path)["data"][0]
    before = os.listdir("/proc/self/fd")
    with hs.File(path) as kept:
        dataset = kept["data"]
        assert dataset[0, 1] == 1
    assert os.listdir("/proc/self/fd") == before


def test_forking_beside_a_running_read(path):
    script = f"""
        import os, threading, hyperslab as hs
        dataset = hs.File({str(path)!r}, threads=3)["data"]
        total, stop = dataset[...].sum(), threading.Event()
        def keep_reading():
            while not stop.is_set():
                dataset[::2]
        thread = threading.Thread(target=keep_reading)
        thread.start()
        statuses = []
        for _ in range(10):
            if (child := os.fork()) == 0:
                os._exit(int(dataset[...].sum() != total))
            statuses.append(os.waitpid(child, 0)[1])
        stop.set()
        print(total, set(statuses))
    """
    assert run_python(script) == f"{FIELD.sum()} {{0}}\n"


def test_exit_while_a_daemon_thread_reads(path):
    script = f"""
        import threading, hyperslab as hs
        dataset, started = hs.File({str(path)!r}, threads=3)["data"], threading.Event()
        def keep_reading():
            while True:
                dataset[...]
                started.set()
        threading.Thread(target=keep_reading, daemon=True).start()
        print(started.wait())
    """
    assert run_python(script) == "True\n"


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_read(tmp_path, threads):
    with h5py.File(tmp_path / "a.h5", "w") as f:
        dataset = f.create_dataset("v", (4096, 2**22), "u1", chunks=(1, 2**22), compression="gzip")
        dataset[0] = 1
        chunk = dataset.id.read_direct_chunk((0, 0))[1]
        for row in range(1, 4096):
            dataset.id.write_direct_chunk((row, 0), chunk)
    script = f"""
        import threading, time, hyperslab as hs
        f = hs.File("a.h5", threads={threads})
        def announce():
            while f.counters["blocks_decoded"] == 0:
                time.sleep(0.001)
            print("reading", flush=True)
        threading.Thread(target=announce).start()
        try:
            f["v"][:, 0]
        except KeyboardInterrupt:
            print(f.counters["blocks_decoded"] < 4096, f["v"][7, 7])
    """
    process = start_python(script, cwd=tmp_path)
    assert process.stdout.readline() == "reading\n"
    process.send_signal(signal.SIGINT)
    assert finish(process) == "True 1\n"


@pytest.mark.large
@pytest.mark.parametrize("threads", [1, 2])
def test_one_read_of_over_2_gib(tmp_path, threads):
    size = 2**31 + 2**20
    marks = [0, 2**31 - 4096, 2**31 - 1, 2**31, size - 1]
    sparse = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "u1", (size,))
    sparse[marks] = 7
    del sparse
    with hs.File(tmp_path / "a.npy", threads=threads) as f:
        values = f["data"][...]
    assert values[marks].tolist() == [7] * len(marks)
    assert np.count_nonzero(values) == len(marks)
