import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

import hyperslab as hs
from hyperslab._objects.copying import copier
from support.layouts import tiled, write_steps
from support.mpi import mpirun
from support.processes import run_python

ARRAYS = {
    "g/field": np.random.default_rng(0).normal(size=(30, 40, 5)).astype("f4"),
    "g/h/flags": np.array([True, False]),
    "big_endian": np.arange(7, dtype=">i2"),
    "complex": np.array([1 + 2j]),
    "none": np.empty((0, 3)),
    "scalar": np.uint64(2**64 - 1),
    "word": np.bytes_("café".encode()),
}
ATTRIBUTES = {
    "/": {"title": "π", "blank": "", "flag": True},
    "g": {"names": ["x", "yy"], "matrix": np.eye(2, dtype="f4"), "one": np.array([7], "i1")},
    "g/field": {"unit": 1e-9},
    "empty": {},
}


@pytest.fixture(params=["whole", "in pieces"])
def piece_size(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(copier, "_SMALL_BYTES", 0)
        monkeypatch.setattr(copier, "_PIECE_BYTES", 2000)


def write_sample(path):
    with h5py.File(path, "w") as file:
        file.update(ARRAYS)
        file.create_group("empty")
        for name, values in ATTRIBUTES.items():
            file[name].attrs.update(values)


def normal(value):
    """What no format changes: the values, the shape and the kind of number."""
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        return array.shape, [c.decode() if isinstance(c, bytes) else c for c in array.flat]
    return array.shape, array.dtype.name, array.tolist()


def content(group):
    found = {}

    def note(path, item):
        cells = normal(item[()]) if hasattr(item, "shape") else None
        found[path] = cells, {name: normal(value) for name, value in item.attrs.items()}

    note("/", group)
    group.visititems(note)
    return found


@pytest.mark.parametrize("route", ["bp", "bp4", "npz", "h5", "npz bp", "bp npz"])
def test_round_trips_keep_values_and_attributes(cli, piece_size, route):
    write_sample(last := "start.h5")
    for name in [*(f"via.{suffix}" for suffix in route.split()), "end.h5"]:
        assert cli("convert", last, last := name) == (0, "", "")
    with h5py.File("start.h5") as start, h5py.File("end.h5") as end:
        assert content(end) == content(start)


def test_each_format_s_own_library_reads_the_output(cli, piece_size):
    adios2 = pytest.importorskip("adios2")
    write_sample("a.h5")
    cli("convert", "a.h5", "a.bp")
    cli("convert", "a.h5", "a.npz", "--compression", "gzip")
    assert ".npy has no attributes" in cli("convert", "a.h5", "a.npy", "-d", "g/field").err
    with np.load("a.npz") as archive, adios2.FileReader("a.bp") as reader:
        assert {name: normal(archive[name]) for name in archive} == {
            name: normal(array) for name, array in ARRAYS.items()
        }
        np.testing.assert_array_equal(reader.read("g/field"), ARRAYS["g/field"], strict=True)
    np.testing.assert_array_equal(np.load("a.npy"), ARRAYS["g/field"], strict=True)


def test_large_attributes_fit_everywhere(cli):
    noise = np.random.default_rng(0).random(20_000)
    with hs.File("a.bp", "w") as file:
        file.attrs["noise"] = noise
    assert cli("convert", "a.bp", "a.npz") == cli("convert", "a.npz", "a.h5") == (0, "", "")
    with h5py.File("a.h5") as file:
        assert list(file) == []
        np.testing.assert_array_equal(file.attrs["noise"], noise)


@pytest.mark.parametrize("via", ["h5", "npz", "bp4"])
def test_steps_survive_a_round_trip(cli, piece_size, via):
    with hs.File("a.bp", "w") as file:
        for step in range(11):
            file["grows"] = np.arange(step + 1)
            file.attrs["time"] = step // 2
            if step == 2:
                file["once"] = 1.5
            file.end_step()
    assert cli("convert", "a.bp", f"b.{via}").status == 0
    assert cli("convert", f"b.{via}", "c.bp").status == 0
    assert cli("convert", f"b.{via}", "last.h5", "--step", -1).status == 0
    with hs.File("a.bp") as a, hs.File("c.bp") as c, h5py.File("last.h5") as last:
        assert list(map(content, c.steps)) == list(map(content, a.steps))
        assert content(last) == content(a.steps[10])


def test_steps_become_groups_or_an_axis(cli, sim, cube):
    assert "step0 to step2" in cli("convert", sim, "a.h5", "--fill-value", "nan").err
    assert "along the first axis" in cli("convert", sim, "t.npy", "-d", "time").err
    with h5py.File("a.h5") as file:
        np.testing.assert_array_equal(file["step1/fields/E"], cube + 1)
        assert np.isnan(file["step2/fields/E"][3:, 4:, :5]).all()
        assert file["step2/parts/0"][:].tolist() == [2, 3, 4]
    assert np.load("t.npy").tolist() == [0, 0.5, 1]


def test_openpmd_iterations_keep_their_own_groups(cli):
    steps = [{f"data/{n}/rho": np.full(3, n)} for n in (0, 10)]
    write_steps("a.bp", steps, attributes={"iterationEncoding": "groupBased"})
    assert cli("convert", "a.bp", "a.h5") == (0, "", "")
    with h5py.File("a.h5") as file:
        assert file["data/10/rho"][0] == 10


def test_gaps_are_never_hidden_unasked(cli, sim, hostile):
    assert cli("convert", sim, "a.h5").is_refusal("60 of 480 cells")
    assert cli("convert", hostile, "a.npz").is_refusal("--fill-value")
    assert cli("convert", sim, "a.h5", "--on-gap", "keep").is_refusal("BP output")
    assert os.listdir() == []
    assert cli("convert", sim, "a.bp", "--on-gap", "keep").status == 0
    with hs.File(sim, step=2, on_gap="mask") as old, hs.File("a.bp", step=2, on_gap="mask") as new:
        assert new["fields/E"][...].tolist() == old["fields/E"][...].tolist()


def test_hdf5_keeps_sparse_chunks_and_links(cli):
    with h5py.File("a.h5", "w") as file:
        options = {"chunks": (10, 10), "fillvalue": -1, "compression": "gzip"}
        file.create_dataset("u", (10**6, 10**6), "i4", **options)[15, 15] = 3
        file["soft"] = h5py.SoftLink("/u")
        file["null"] = h5py.Empty("f4")
        file["text"] = ["a", "π"]
        file.attrs["ref"] = file["u"].ref
    assert cli("convert", "a.h5", "b.h5").err == ""
    with h5py.File("b.h5") as file:
        assert file[file.attrs["ref"]].name == "/u"
        assert (file["soft"][15, 14:16].tolist(), file["u"][0, 0]) == ([-1, 3], -1)
        assert (file["u"].compression, file["u"].id.get_num_chunks()) == ("gzip", 1)
        assert (file["null"].shape, file["text"].asstr()[1]) == (None, "π")


def test_numpy_s_own_types(cli):
    np.savez("a.npz", text=np.array(["π", "ab"]), when=np.array(["2020-01-01"], "M8[D]"))
    assert cli("convert", "a.npz", "a.h5").is_refusal("/when cannot be converted")
    assert cli("convert", "a.npz", "a.h5", "-x", "when").status == 0
    assert cli("convert", "a.npz", "b.npz").status == 0
    with h5py.File("a.h5") as file, np.load("b.npz") as archive:
        assert file["text"].asstr()[:].tolist() == ["π", "ab"]
        assert str(archive["when"][0]) == "2020-01-01"


def test_nothing_is_replaced_unasked(cli, sim):
    np.save("a.npy", [1])
    shutil.copytree(sim, "old.bp")
    Path("mine.bp").mkdir()
    Path("mine.bp/thesis.tex").touch()
    assert cli("convert", "a.npy", "old.bp").is_refusal("--force")
    assert cli("convert", "a.npy", "mine.bp", "--force").is_refusal("neither a file nor a BP")
    assert cli("convert", "a.npy", "./a.npy", "--force").is_refusal("is the input")
    assert cli("convert", "old.bp/md.idx", "old.bp", "--force").is_refusal("is the input")
    assert "fields" in hs.File("old.bp")
    assert cli("convert", "a.npy", "old.bp", "--force").status == 0
    assert list(hs.File("old.bp")) == ["data"]
    assert sorted(os.listdir()) == ["a.npy", "mine.bp", "old.bp"]


@pytest.mark.parametrize("suffix", ["bp", "h5", "npy", "npz"])
def test_a_failure_halfway_leaves_the_old_output(cli, piece_size, suffix):
    with h5py.File("in.h5", "w") as file:
        dataset = file.create_dataset("u", data=np.arange(900), chunks=(300,), compression="gzip")
        dataset.id.write_direct_chunk((600,), b"not deflated")
    Path(f"out.{suffix}").write_text("old")
    assert cli("convert", "in.h5", f"out.{suffix}", "--force").is_refusal("in.h5: /u")
    assert sorted(os.listdir()) == ["in.h5", f"out.{suffix}"]
    assert Path(f"out.{suffix}").read_text() == "old"


def test_a_terminated_job_leaves_nothing(tmp_path):
    np.lib.format.open_memmap(tmp_path / "in.npy", "w+", "u1", (1 << 32,))
    command = [sys.executable, "-m", "hyperslab", "convert", "in.npy", "out.h5"]
    with subprocess.Popen([*command, "--compression", "gzip"], cwd=tmp_path) as process:
        while process.poll() is None and not list(tmp_path.glob(".*/out.h5")):
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert os.listdir(tmp_path) == ["in.npy"]


@pytest.mark.mpi
@pytest.mark.parametrize("suffix", ["bp", "h5", "npy", "npz"])
def test_ranks_write_what_one_would(cli, suffix):
    field = np.random.default_rng(1).random((600, 400))
    steps = [
        {"g/u": tiled(field + step, (100, 150)), "g/a": np.arange(3), "b": float(step)}
        for step in range(2)
    ]
    write_steps("in.bp", steps, attributes={"g/a/unit": "m", "g/u/unit": "s"})
    only = ["-d", "g/u"] * (suffix == "npy")
    assert cli("convert", "in.bp", f"one.{suffix}", *only).status == 0
    mpirun(3, sys.executable, "-m", "hyperslab", "convert", "in.bp", f"three.{suffix}", *only)
    with hs.File(f"one.{suffix}") as one, hs.File(f"three.{suffix}") as three:
        assert list(map(content, three.steps)) == list(map(content, one.steps))
        if suffix == "bp":
            assert {block.writer for block in three["g/u"].blocks} == {0, 1, 2}


@pytest.mark.mpi
def test_ranks_fail_as_one(cli):
    with h5py.File("in.h5", "w") as file:
        options = {"chunks": (50_000,), "compression": "gzip"}
        dataset = file.create_dataset("u", data=np.arange(200_000), **options)
        dataset.id.write_direct_chunk((150_000,), b"not deflated")
    done = mpirun(2, sys.executable, "-m", "hyperslab", "convert", "in.h5", "out.bp", check=False)
    assert (done.returncode, done.stderr.count("hyperslab: error")) == (2, 1)
    assert os.listdir() == ["in.h5"]


@pytest.mark.large
@pytest.mark.parametrize("suffix", ["bp", "h5", "npz"])
def test_two_gibibytes_take_under_half_of_one(tmp_path, suffix):
    np.lib.format.open_memmap(tmp_path / "in.npy", "w+", "f4", (512, 1024, 1024))[-1, -1, -1] = 7
    script = f"""
        from support.processes import peak_bytes
        from hyperslab._cli import main
        print(main(["convert", "in.npy", "out.{suffix}"]), peak_bytes())
    """
    try:
        status, peak_bytes = map(int, run_python(script, tmp_path).split())
        with hs.File(tmp_path / f"out.{suffix}") as file:
            assert (status, file["data"][-1, -1, -1]) == (0, 7)
        assert peak_bytes < 512 << 20
    finally:
        shutil.rmtree(tmp_path)
