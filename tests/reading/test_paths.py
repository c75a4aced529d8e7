"""Paths as users type them work, or say why not."""

import os
import shutil

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.layouts import write_steps

VALUES = np.arange(6.0)
FORMATS = {"bp3": ".bp", "bp4": ".bp", "bp5": ".bp", "hdf5": ".h5", "npy": ".npy", "npz": ".npz"}


def write(folder, format):
    folder.mkdir(exist_ok=True)
    path = folder / f"a{FORMATS[format]}"
    if format == "hdf5":
        with h5py.File(path, "w") as f:
            f["data"] = VALUES
    elif format == "npy":
        np.save(path, VALUES)
    elif format == "npz":
        np.savez(path, data=VALUES)
    else:
        write_steps(path, [{"data": VALUES}], format.upper())
    return path


def check(path, format):
    assert hs.is_hdf5(path)
    with hs.File(path) as f:
        assert (f.format, f.filename) == (format, os.fsdecode(path))
        np.testing.assert_array_equal(f["data"], VALUES)


@pytest.mark.parametrize("format", FORMATS)
def test_ways_to_spell_a_path(tmp_path, monkeypatch, format):
    path = write(tmp_path / "run 7 – größe", format)  # noqa: RUF001
    (tmp_path / "link").symlink_to(path)
    monkeypatch.setenv("HOME", str(path.parent))
    monkeypatch.chdir(path.parent)
    for spelling in (path, bytes(path), path.name, f"~/{path.name}", f"{path}/", "../link"):
        check(spelling, format)


@pytest.mark.parametrize("format", FORMATS)
def test_a_relative_path_survives_a_change_of_folder(tmp_path, monkeypatch, format):
    path = write(tmp_path / "run", format)
    monkeypatch.chdir(path.parent)
    with hs.File(path.name) as f:
        monkeypatch.chdir(tmp_path)
        np.testing.assert_array_equal(f["data"], VALUES)


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "bp3"])
@pytest.mark.parametrize("name", ["A.BP", "a.H5", "b.npy", "bare", os.fsdecode(b"\xff.bp")])
def test_content_decides_not_the_suffix(tmp_path, format, name):
    check(write(tmp_path, format).rename(tmp_path / name), format)


@pytest.mark.parametrize(
    ("format", "part"),
    [
        *(("bp5", f"a.bp/{part}") for part in ("md.idx", "md.0", "mmd.0", "data.0")),
        ("bp4", "a.bp/md.idx"),
        ("bp3", "a.bp.dir"),
        ("bp3", "a.bp.dir/a.bp.0"),
    ],
)
def test_a_part_of_a_bp_dataset_opens_the_whole(tmp_path, format, part):
    write(tmp_path, format)
    check(tmp_path / part, format)


@pytest.mark.parametrize("format", FORMATS)
def test_reading_changes_nothing_so_folders_may_be_read_only(tmp_path, format):
    path = write(tmp_path / "run", format)
    everything = [path.parent, *path.parent.rglob("*")]
    for entry in everything:
        entry.chmod(0o555)
    before = {entry: entry.stat().st_mtime_ns for entry in everything}
    check(path, format)
    assert {entry: entry.stat().st_mtime_ns for entry in everything} == before
    for entry in everything:
        entry.chmod(0o755)


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda path: None, FileNotFoundError, "No such file"),
        (lambda path: path.symlink_to("nowhere"), FileNotFoundError, "No such file"),
        (lambda path: path.mkdir(), IsADirectoryError, "no md.idx"),
        (lambda path: path.touch(), hs.CorruptFileError, "empty"),
        (lambda path: path.write_text("x,y\n" * 500), hs.CorruptFileError, "not a BP, HDF5"),
        (lambda path: path.write_bytes(b"CDF\x01" + bytes(40)), hs.UnsupportedError, "classic"),
        (os.mkfifo, hs.CorruptFileError, "not a regular file"),
    ],
)
def test_what_cannot_be_opened_says_why(tmp_path, make, error, cause):
    make(tmp_path / "thing")
    with pytest.raises(error, match=cause) as raised:
        hs.File(tmp_path / "thing")
    assert "thing" in str(raised.value)
    assert not hs.is_hdf5(tmp_path / "thing")


def test_a_subfile_that_is_a_pipe_does_not_hang(tmp_path):
    path = write(tmp_path, "bp5")
    shutil.move(path / "data.0", tmp_path)
    os.mkfifo(path / "data.0")
    with hs.File(path) as f, pytest.raises(hs.CorruptFileError, match="data.0"):
        f["data"][...]
