"""What is particular to BP: steps, blocks, its limits, and hyperslab's notes."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.indices import assert_same

VERSION_1 = Path(__file__).parents[1] / "data" / "written-v1.bp"


def test_each_way_to_write_steps(bp):
    with hs.File(bp, "w") as f:
        kept = f.create_dataset("kept", (2,), "i4")
        for step in range(3):
            kept[...] = step
            f.create_group("again")["growing"] = np.full(step + 1, step)
            f.require_dataset("required", (2,), "i4")[...] = step
            f["total"] = step + (f["total"][()] if step else 0)
            f["time"] = f.attrs["time"] = 0.5 if step == 0 else step
            if step != 1:
                f["sometimes"] = step
            f.end_step()
            assert len(f.steps) == step + 1
            assert kept[0] == f.steps[step]["kept"][0] == step
        assert kept.history[:, 0].tolist() == [0, 1, 2]
        kept[0] = 7
        assert kept.steps == (0, 1, 2, 3)
        assert kept.history[2:].tolist() == [[2, 2], [7, 2]]
        kept[1] = 7

    with hs.File(bp) as f:
        assert (len(f.steps), f.writer_active, f.format) == (4, False, bp.suffix[1:])
        assert f["kept"].history[:, 1].tolist() == [0, 1, 2, 7]
        assert f["required"].history[:, 1].tolist() == [0, 1, 2]
        assert f["total"].history[:].tolist() == [0, 1, 3]
        assert f["time"].history[:].tolist() == [0.5, 1, 2]
        assert f["sometimes"].steps == (0, 2)
        assert [step["again/growing"].shape for step in f.steps[:3]] == [(1,), (2,), (3,)]
        assert [step.attrs["time"] for step in f.steps] == [0.5, 1, 2, 2]


def test_closing_and_appending_add_no_empty_step(bp):
    for step in range(3):
        with hs.File(bp, "a") as f:
            assert len(f.steps) == step
            f["x"] = [step]
            f.attrs["changing"] = np.ones((2, 1), bool) if step == 0 else np.uint8(step)
            if step == 1:
                f.end_step()
        hs.File(bp, "a").close()
    with hs.File(bp) as f:
        assert len(f.steps) == 3
        assert f["x"].history[:, 0].tolist() == [0, 1, 2]
        assert_same(f.steps[0].attrs["changing"], np.ones((2, 1), bool))
        assert_same(f.steps[2].attrs["changing"], np.uint8(2))


def test_each_step_has_its_own_members_and_attributes(bp):
    with hs.File(bp, "w") as f:
        f["first"], f.attrs["a"] = [1], np.arange(4)
        f["first"].attrs["unit"] = True
        f.end_step()
        f["second"], f.attrs["a"] = [2], np.ones((2, 2), int)
    with hs.File(bp) as f:
        assert [list(step) for step in f.steps] == [["first"], ["second"]]
        assert [view.attrs["a"].shape for view in (f, *f.steps)] == [(4,), (4,), (2, 2)]


def test_empty_steps_keep_their_numbers(bp):
    with hs.File(bp, "w") as f:
        f.end_step()
        f["x"] = 1
        f.end_step()
        f.end_step()
    with hs.File(bp, "a") as f:
        f["x"] = 2
        f.end_step()
        f.attrs["finished"] = 1
    with hs.File(bp) as f:
        assert (len(f.steps), f.attrs["finished"]) == (5, 1)
        assert f["x"].steps == (1, 3)


def test_appending_to_adios2s_file_keeps_its_spelling(bp, adios2):
    io = adios2.Adios().declare_io("test")
    io.set_engine(bp.suffix[1:])
    with adios2.Stream(io, str(bp), "w") as stream:
        stream.write("/g/x", np.arange(3.0), [3], [0], [3])
        stream.write("local", np.arange(2.0), [], [], [2])
        stream.write_attribute("/g/unit", "m")
    with hs.File(bp, "a") as f:
        assert f["local"].blocks[0].read().tolist() == [0, 1]
        f["g/x"][...] *= 2
        f["g"].attrs["unit"] = "km"
    with adios2.FileReader(str(bp)) as reader:
        assert sorted(reader.available_variables()) == ["/g/x", "local"]
        assert list(reader.available_attributes()) == ["/g/unit"]
        assert reader.read("/g/x", step_selection=[1, 1]).tolist() == [0, 2, 4]


def test_each_write_is_a_block_and_rewriting_leaves_no_overlap(bp):
    with hs.File(bp, "w") as f:
        tiles = f.create_dataset("tiles", (4, 4), "i4")
        tiles[:2], tiles[2:] = 1, 2
        tiles[1:3, 1:3] = 3
        combed = f.create_dataset("combed", (1001,), "i4")
        combed[::2], combed[1::2] = 1, 2
    with hs.File(bp) as f:
        assert [(str(b.box), b.min, b.max) for b in f["tiles"].blocks] == [
            ("[0:2, 0:4]", 1, 3),
            ("[2:4, 0:4]", 2, 3),
        ]
        assert len(f["combed"].blocks) == 1


def test_a_huge_sparse_dataset(bp):
    with hs.File(bp, "w", on_gap="fill") as f:
        dataset = f.create_dataset("d", (10**9, 10**9), "f8")
        dataset[[0, 10**9 - 1], [5, 7]] = 1, 2
        assert dataset[[-1, 0, 1], 7].tolist() == [2, 0, 0]
        with pytest.raises(hs.UnsupportedError, match="no room"):
            f.create_dataset("filled", (10**9, 10**9), "f8", fillvalue=1)
    with hs.File(bp) as f:
        assert (f["d"][-1, 7], f["d"].coverage().missing_cells) == (2, 10**18 - 2)


def test_threads_share_a_file(path):
    with hs.File(path, "w") as f, ThreadPoolExecutor(4) as pool:
        dataset = f.create_dataset("d", (200, 50), "i4")
        list(pool.map(lambda row: dataset.__setitem__(row, row), range(200)))
    with hs.File(path) as f:
        assert f["d"][:, -1].tolist() == list(range(200))


@pytest.mark.parametrize(
    "call",
    [
        lambda f: f.create_dataset("new", (2,), "M8[s]"),
        lambda f: f.create_dataset("new", (2,), h5py.vlen_dtype("i4")),
        lambda f: f.create_dataset("new", (), h5py.ref_dtype),
        lambda f: f.create_dataset("new", data=b"\xff"),
        lambda f: f.create_dataset("new", data="a\0"),
        lambda f: f.create_dataset("new", data=h5py.Empty("f4")),
        lambda f: f.create_dataset("new", data=[1], fletcher32=True),
        lambda f: f.create_dataset("new", data=[1], scaleoffset=0),
        lambda f: f.create_dataset("new", data=[1], compression="lzf"),
        lambda f: f.create_dataset("new", data=[1], compression=32001),
        lambda f: f.create_virtual_dataset("new", hs.VirtualLayout((1,), "f4")),
        lambda f: f.create_group("__hyperslab__/new"),
        lambda f: f.create_group(b"\xff"),
        lambda f: f.__setitem__("new", f["d"]),
        lambda f: f.__setitem__("new", hs.ExternalLink("other.h5", "/d")),
        lambda f: f.__setitem__("d", [1.5]),
        lambda f: f.__setitem__("d", [[1]]),
        lambda f: f.__delitem__("d"),
        lambda f: f.move("d", "new"),
        lambda f: f.attrs.__setitem__("new", np.zeros(1, "M8[s]")),
        lambda f: f.attrs.__setitem__("a", "text"),
        lambda f: f.attrs.__delitem__("a"),
        lambda f: f["d"].attrs.__setitem__("x/y", 1),
    ],
)
def test_what_bp_cannot_hold_is_refused_at_the_call(tmp_path, adios2, call):
    with hs.File(tmp_path / "file.bp", "w") as f:
        f["d"], f.attrs["a"] = [1], 1
        f.end_step()
        with pytest.raises(hs.UnsupportedError, match="file.bp"):
            call(f)
    with hs.File(tmp_path / "file.bp") as f:
        assert (len(f.steps), list(f), list(f.attrs)) == (1, ["d"], ["a"])


@pytest.mark.parametrize("compression", ["null", "blosc", "gzip", "bzip2"])
def test_compression_is_applied_or_refused(bp, adios2, compression):
    operator = "blosc" if compression == "gzip" else compression
    data = np.arange(4000.0).reshape(40, 100)
    with hs.File(bp, "w") as f:
        try:
            if bp.suffix == ".bp4":
                adios2.Adios().define_operator("probe", operator)
        except ValueError:
            with pytest.raises(hs.UnsupportedError, match=operator):
                f.create_dataset("d", data=data, compression=compression)
            return
        f.create_dataset("d", data=data, compression=compression)
        noise = np.random.default_rng(0).integers(0, 256, 5000, "u1")
        f.create_dataset("noise", data=noise, compression=compression)
        f.create_dataset("tiny", data=[1.5], compression=compression)
        f.create_dataset("empty", (0, 3), "f8", compression=compression)
    with hs.File(bp) as f:
        if operator != "null":
            assert f["d"].compression == operator
            assert f["d"].blocks[0].stored_bytes < data.nbytes / 2
        assert_same(f["d"][...], data)
        assert_same(f["noise"][...], noise)
        assert (f["tiny"][0], f["empty"].shape) == (1.5, (0, 3))


def test_without_adios2_bp4_is_not_touched(tmp_path, adios2, monkeypatch):
    hs.File(tmp_path / "a.bp4", "w")["d"] = 1
    monkeypatch.setitem(sys.modules, "adios2.bindings", None)
    with pytest.raises(ImportError, match="BP4.* needs? the package adios2"):
        hs.File(tmp_path / "a.bp4", "w")
    assert hs.File(tmp_path / "a.bp4")["d"][()] == 1


def test_notes_of_version_1_are_understood():
    with hs.File(VERSION_1) as f:
        assert (list(f), list(f["empty"]), list(f["empty/inner"])) == (
            ["empty", "mask"],
            ["inner"],
            [],
        )
        assert_same(f["mask"][...], np.array([True, False]))
        assert list(f.attrs) == ["flag", "matrix", "none"]
        assert_same(f.attrs["flag"], np.True_)
        assert_same(f.attrs["matrix"], np.arange(6, dtype="i2").reshape(2, 3))
        assert_same(f.attrs["none"], np.empty(0, "f4"))
        assert_same(f.steps[1]["mask"].attrs["changed"], np.uint8(2))


def test_notes_of_a_later_version_are_refused(tmp_path, adios2):
    shutil.copytree(VERSION_1, tmp_path / "later.bp")
    with adios2.Stream(str(tmp_path / "later.bp"), "a") as stream:
        stream.write("x", 1)
        stream.write_attribute("__hyperslab__/version", np.array(3, np.uint32))
    with pytest.raises(hs.UnsupportedError, match="version 3"):
        hs.File(tmp_path / "later.bp")


@pytest.mark.parametrize("reopens", [False, True])
def test_cells_not_yet_rewritten_read_as_in_the_latest_step(bp, reopens):
    f = hs.File(bp, "w", on_gap="raise")
    f["u"] = [10.0, 20, 30, 40]
    f.end_step()
    if reopens:
        f.close()
        f = hs.File(bp, "a", on_gap="raise")
    u = f["u"]
    u[:2] += 1
    assert u[:].tolist() == [11, 21, 30, 40]
    u[2:] += 1
    f.end_step()
    u[[0, 3]] += 1
    with pytest.raises(hs.CoverageError, match="2 of 4"):
        f.close()
    history = hs.File(bp, on_gap="mask")["u"].history
    assert history[1:].tolist() == [[11, 21, 31, 41], [12, None, None, 42]]
