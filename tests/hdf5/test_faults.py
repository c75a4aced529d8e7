"""Files that are damaged, unfinished or changing, and handles across threads and forks."""

import os
import re
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.hdf5 import write
from support.processes import TESTS

VALUES = np.arange(12, dtype="i4")
LIBVERS = ["earliest", "latest"]


def read_all(path):
    with hs.File(path, on_gap="raise") as file:
        return [file[name][()] for name in ["plain", "g/zipped"]]


def small_file(path, libver):
    with h5py.File(path, "w", libver=libver) as file:
        file["plain"] = VALUES
        file.create_dataset("g/zipped", data=VALUES, chunks=(5,), compression=4, fletcher32=True)
    return path


@pytest.mark.parametrize("libver", LIBVERS)
def test_a_file_cut_at_any_length_is_refused(tmp_path, libver):
    path = small_file(tmp_path / "a.h5", libver)
    np.testing.assert_array_equal(read_all(path), [VALUES] * 2)
    for length in reversed(range(path.stat().st_size)):
        os.truncate(path, length)
        with pytest.raises(hs.Error, match=r"a\.h5" + ".*truncated" * (length >= 8)):
            read_all(path)


def test_a_cut_that_the_superblock_hides(tmp_path):
    """With the recorded size mended, each structure's own bounds must catch the cut."""
    path = small_file(tmp_path / "a.h5", "earliest")
    refused = 0
    with open(path, "r+b", buffering=0) as file:
        for length in reversed(range(96, path.stat().st_size)):
            file.truncate(length)
            os.pwrite(file.fileno(), struct.pack("<Q", length), 40)
            try:
                np.testing.assert_array_equal(read_all(path), [VALUES] * 2)
            except hs.CorruptFileError:
                refused += 1
    assert refused > 1000


def patch(path, old, new, occurrence=0):
    content = path.read_bytes()
    place = -1
    for _ in range(occurrence + 1):
        place = content.index(old, place + 1)
    path.write_bytes(content[:place] + new + content[place + len(new) :])


@pytest.mark.parametrize(
    ("libver", "signature", "occurrence"),
    [
        ("earliest", b"SNOD", 1),
        ("earliest", b"HEAP", 1),
        ("earliest", b"TREE\1", 0),
        ("latest", b"OHDR", 0),
        ("latest", b"OHDR", 3),
        ("latest", b"FAHD", 0),
    ],
)
def test_damaged_metadata_is_not_taken_for_absence(tmp_path, libver, signature, occurrence):
    path = small_file(tmp_path / "a.h5", libver)
    patch(path, signature, b"JUNK", occurrence)
    with pytest.raises(hs.CorruptFileError, match=r"a\.h5"):
        read_all(path)


def everything_in(path):
    found = []
    with hs.File(path, on_gap="fill") as file:

        def note(name, item):
            cells = item[()] if isinstance(item, hs.Dataset) else None
            found.append(repr((name, dict(item.attrs), np.ravel(cells).tolist())))

        try:
            file.visititems(note)
        finally:
            assert not file._store._opened
    return found


@pytest.mark.parametrize(
    "seed", ["dense-latest", "arrays-latest", "growing-latest", "virtual-latest"]
)
def test_checksums_catch_damage_to_any_structure(tmp_path, seed):
    content = (TESTS / "fuzz/inputs/hdf5" / f"{seed}.h5").read_bytes()
    (path := tmp_path / "a.h5").write_bytes(content)
    if seed == "virtual-latest":
        with h5py.File(path, "r+") as file:  # They have a source that is missing.
            del file["v"], file["w"]
        content = path.read_bytes()
    sound, refused = everything_in(path), set()
    for found in re.finditer(b"OHDR|OCHK|FRHP|FH[ID]B|BT(HD|IN|LF)|[FE]A(HD|[IDS]B)", content):
        for place in found.start() + np.array([1, 7, 13, 17]):
            path.write_bytes(content[:place] + bytes([content[place] ^ 16]) + content[place + 1 :])
            try:
                assert everything_in(path) == sound  # It is in free space, or in another order.
            except hs.CorruptFileError as error:
                assert re.search(r"a\.h5: .* at byte \d+", str(error))  # noqa: PT017
                refused.add(found[0])
    assert len(refused) >= 3


@pytest.mark.parametrize("libver", LIBVERS)
def test_a_damaged_string_spoils_no_other_attribute(tmp_path, libver):
    with h5py.File(tmp_path / "a.h5", "w", libver=libver) as file:
        file.attrs.update(number=1, text="abc")
    patch(tmp_path / "a.h5", b"GCOL", b"JUNK")
    with hs.File(tmp_path / "a.h5") as file:
        assert ("text" in file.attrs, list(file.attrs)) == (True, ["number", "text"])
        assert file.attrs["number"] == 1
        with pytest.raises(hs.CorruptFileError, match=r"a\.h5.*global heap at byte \d+"):
            file.attrs["text"]
        assert not file._store._opened


@pytest.mark.parametrize("libver", LIBVERS)
def test_a_wrong_checksum(tmp_path, libver):
    path = write(tmp_path / "a.h5", libver, data=VALUES, fletcher32=True)
    patch(path, VALUES.tobytes(), b"\1")
    with hs.File(path) as file, pytest.raises(hs.CorruptFileError, match="(?i)fletcher|checksum"):
        file["x"][()]


def test_a_chunk_that_lies_about_its_size_is_refused(tmp_path):
    path = write(tmp_path / "a.h5", data=VALUES, chunks=(12,), compression="gzip")
    patch(path, struct.pack("<II", 12, 4), struct.pack("<I", 2**32 - 1))
    with hs.File(path) as file, pytest.raises(hs.CorruptFileError):
        file["x"][0]


@pytest.mark.parametrize("libver", LIBVERS)
@pytest.mark.parametrize("data", [VALUES, ["a", "b"]], ids=["numbers", "text"])
@pytest.mark.parametrize("change", ["replaced", "shrunk"])
def test_a_file_that_changes_while_open(tmp_path, libver, data, change):
    path = write(tmp_path / "a.h5", libver, data=data)
    other = write(tmp_path / "b.h5", libver, data=data[::-1])
    with hs.File(path) as file:
        dataset = file["x"]
        dataset[0]
        subprocess.run(
            ["mv", other, path] if change == "replaced" else ["truncate", "-s-4", path], check=True
        )
        with pytest.raises(hs.CorruptFileError, match="while it was open"):
            dataset[0]


WRITER = """
import sys, h5py
with h5py.File(sys.argv[1], "w", libver="earliest" if sys.argv[2] == "old" else "latest") as file:
    x = file.create_dataset("x", data=[1, 2], chunks=(3,), maxshape=(None,))
    x.attrs["unit"] = "m"
    if sys.argv[2] == "swmr":
        file.swmr_mode = True
    file.flush()
    print(flush=True)
    for line in sys.stdin:
        x.resize((len(x) + 1,))
        x[-1] = int(line)
        file.flush()
        print(flush=True)
"""


@pytest.fixture
def writer(request, tmp_path):
    """A function that makes another process append a value to `x` in a.h5."""
    command = [sys.executable, "-c", WRITER, tmp_path / "a.h5", request.param]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()

        def append(value):
            process.stdin.write(b"%d\n" % value)
            process.stdin.flush()
            process.stdout.readline()

        yield append


@pytest.mark.parametrize("writer", ["old"], indirect=True)
def test_beside_a_writer_until_it_writes(tmp_path, writer):
    with hs.File(tmp_path / "a.h5") as file:
        assert (file["x"][()].tolist(), file["x"].attrs["unit"]) == ([1, 2], "m")
        writer(3)
        writer(4)
        with pytest.raises(hs.CorruptFileError, match="while it was open"):
            file["x"][()]


@pytest.mark.parametrize("writer", ["new"], indirect=True)
def test_a_file_that_is_marked_as_open(tmp_path, writer):
    with pytest.raises(hs.CorruptFileError, match="open for writing"):
        hs.File(tmp_path / "a.h5")


@pytest.mark.parametrize("writer", ["swmr"], indirect=True)
def test_following_a_swmr_writer(tmp_path, writer):
    with hs.File(tmp_path / "a.h5") as file:
        dataset = file["x"]
        assert dataset[()].tolist() == [1, 2]
        writer(3)
        writer(4)
        file.refresh()
        assert dataset[()].tolist() == file["x"][()].tolist() == [1, 2, 3, 4]


@pytest.fixture(params=LIBVERS)
def mixed(request, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w", libver=request.param) as file:
        for i in range(20):
            file[f"n{i}"], file[f"t{i}"] = VALUES + i, f"text {i}"
            file.create_dataset(f"s{i}", data=VALUES + i, chunks=(2,), scaleoffset=0)
    with hs.File(tmp_path / "a.h5", threads=2) as file:
        yield file


def reads_right(file, i):
    i %= 20
    numbers = [file[f"{kind}{i}"][()].tolist() for kind in "ns"]
    return numbers == [(VALUES + i).tolist()] * 2 and file[f"t{i}"][()] == b"text %d" % i


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forks_share_a_file(mixed):
    with ThreadPoolExecutor(4) as pool:
        results = [pool.submit(reads_right, mixed, i) for i in range(200)]
        for i in range(5):
            if (child := os.fork()) == 0:
                try:
                    os._exit(0 if reads_right(mixed, i) else 1)
                finally:
                    os._exit(2)
            assert os.waitpid(child, 0)[1] == 0
        assert all(result.result() for result in results)


def test_closing_releases_the_file(mixed, tmp_path):
    text, numbers = mixed["t1"], mixed["n1"]
    mixed.close()
    for dataset in (text, numbers):
        with pytest.raises(ValueError):
            dataset[()]
    h5py.File(tmp_path / "a.h5", "w").close()


@pytest.mark.parametrize(("flags", "unfinished"), [(0, False), (1, True), (3, False)])
def test_the_flags_of_old_releases_do_not_mean_a_writer(tmp_path, flags, unfinished):
    path = write(tmp_path / "a.h5", data=VALUES)
    with open(path, "r+b") as file:
        os.pwrite(file.fileno(), bytes([flags]), 20)
    with hs.File(path) as file:
        assert file._store.writer_active == unfinished
