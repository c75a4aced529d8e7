"""The core reads a file object as it does a path."""

import io

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.corpus import corpus_files
from support.processes import TESTS, run_python
from support.walk import datasets_of

CELLS = np.arange(600_000, dtype="f8").reshape(600, 1000)


class Trickle:
    """Has nothing but the methods that it must have, and gives few bytes at a time."""

    def __init__(self, content):
        self._stream = io.BytesIO(content)
        self.seek, self.tell = self._stream.seek, self._stream.tell
        self.given_bytes, self.fault = 0, None

    def read(self, count):
        data = self._stream.read(min(count, 5000))
        self.given_bytes += len(data)
        return self.fault(data) if self.fault else data

    def __repr__(self):
        return "trickle"


def content_of(format):
    stream = io.BytesIO()
    if format == "hdf5":
        with h5py.File(stream, "w") as file:
            file.create_dataset("data", data=CELLS, chunks=(10, 1000), compression="gzip")
    elif format == "npy":
        np.save(stream, CELLS)
    else:
        np.savez(stream, data=CELLS, other=np.zeros(2_000_000))
    return stream.getvalue()


formats = pytest.mark.parametrize("format", ["hdf5", "npy", "npz"])


@formats
@pytest.mark.parametrize("kind", ["memory", "buffered", "raw", "trickle"])
def test_the_core_reads_it(format, kind, tmp_path):
    (tmp_path / "file").write_bytes(content := content_of(format))
    with open(tmp_path / "file", "rb", buffering=-1 if kind == "buffered" else 0) as on_disk:
        stream = {"memory": io.BytesIO(content), "trickle": Trickle(content)}.get(kind, on_disk)
        with hs.File(stream) as file:
            np.testing.assert_array_equal(file["data"][::-7, 3:], CELLS[::-7, 3:])
            assert file.counters["bytes_read"] > 0
        assert stream.seek(0) == 0


@formats
def test_a_row_does_not_cost_the_file(format):
    with hs.File(stream := Trickle(content := content_of(format))) as file:
        np.testing.assert_array_equal(file["data"][77], CELLS[77])
    assert stream.given_bytes < len(content) / 4


@formats
@pytest.mark.parametrize(
    ("fault", "cause"), [(lambda data: 1 / 0, "ZeroDivisionError"), (lambda data: b"", "truncated")]
)
def test_a_failing_or_short_one_is_named(format, fault, cause):
    with hs.File(stream := Trickle(content_of(format))) as file:
        dataset, stream.fault = file["data"], fault
        with pytest.raises(OSError, match=f"trickle.*{cause}"):
            dataset[...]


@pytest.mark.parametrize("path", corpus_files("**/bp3-*-single-file.bp", "**/twostream-f-p2_0.bp"))
def test_a_bp3_file_that_holds_its_own_cells(path):
    with hs.File(io.BytesIO(path.read_bytes())) as file, hs.File(path) as expected:
        for name, dataset in datasets_of(expected).items():
            np.testing.assert_array_equal(file[name].blocks[0].read(), dataset.blocks[0].read())


def test_a_bp3_file_with_subfiles():
    content = (TESTS / "data" / "bp-versions" / "bp3-1.13.1-ref.bp").read_bytes()
    with hs.File(io.BytesIO(content)) as file:
        array = next(dataset for dataset in datasets_of(file).values() if dataset.shape)
        with pytest.raises(hs.UnsupportedError, match="other files: open it by path"):
            array[...]


def test_an_external_link_leads_to_the_local_disk(tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["u"] = 1
    with h5py.File(stream := io.BytesIO(), "w") as file:
        file["u"], file["link"] = 2, h5py.ExternalLink(tmp_path / "other.h5", "u")
    with hs.File(stream) as file:
        assert file["link"][()] == 1


def test_it_may_be_left_open_beside_a_daemon_thread():
    script = """
        import io, threading, time, hyperslab as hs
        with hs.File(stream := io.BytesIO(), "w") as file:
            file.attrs["a"] = 1
        kept = hs.File(stream)
        threading.Thread(target=lambda: time.sleep(100), daemon=True).start()
        print(kept.attrs["a"])
    """
    assert run_python(script) == "1\n"
