"""Every format reads from an fsspec file system as it does from the local disk."""

import multiprocessing
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from posixpath import join

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.filesystems import KINDS, Distant, copy_of, fsspec
from support.layouts import tiled, write_steps
from support.mpi import run_function
from support.processes import TESTS
from support.release import describe
from support.walk import datasets_of

CUBE = np.arange(64**3, dtype="f4").reshape(64, 64, 64)
OLD = ["bp3-1.13.1-zlib.bp", "bp4-2.5.0-blosc.bp", "bp5-2.8.3-blosc.bp", "bp5-2.12.1-struct.bp"]
FILES = ["a.bp", "a.bp4", "a.bp3", "a.h5", "latest.h5", "a.npy", "a.npz", *OLD]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = shutil.copytree(TESTS / "data" / "bp-versions", tmp_path_factory.mktemp("f") / "run")
    steps = [{"data": tiled(CUBE + step, (16, 32, 32)), "label": "é"} for step in range(2)]
    for name, engine in [("a.bp", "BP5"), ("a.bp4", "BP4"), ("a.bp3", "BP3")]:
        write_steps(
            folder / "new.bp" if engine == "BP3" else folder / name,
            steps,
            engine,
            {"data/unit": "m"},
        )
    (folder / "a.bp3").hardlink_to(folder / "new.bp")
    shutil.copytree(folder / "new.bp.dir", folder / "a.bp3.dir")
    (folder / "a.bp3.dir" / "new.bp.0").rename(folder / "a.bp3.dir" / "a.bp3.0")
    for name, libver in [("a.h5", "earliest"), ("latest.h5", "latest")]:
        with h5py.File(folder / name, "w", libver=libver) as file:
            file.create_dataset("data", data=CUBE, chunks=(16, 32, 32), compression="gzip")
            file.create_dataset("g/scaled", data=CUBE[0], chunks=(8, 8), scaleoffset=0)
            file["g/text"], file["g/soft"], file.attrs["unit"] = (
                ["a", "é"],
                h5py.SoftLink("/data"),
                "m",
            )
    np.save(folder / "a.npy", CUBE)
    np.savez_compressed(folder / "a.npz", data=CUBE, **{"g/small": np.arange(3)})
    return folder


@pytest.fixture(scope="module", params=KINDS)
def copy(request, folder, tmp_path_factory):
    filesystem, top = copy_of(folder, request.param, tmp_path_factory.mktemp("archive"))
    return lambda name, **options: hs.File(join(top, name), filesystem=filesystem, **options)


@pytest.mark.parametrize("name", FILES)
def test_all_is_as_on_the_disk(folder, copy, name):
    with copy(name) as ours, hs.File(folder / name) as local:
        assert (ours.format, len(ours.steps)) == (local.format, len(local.steps))
        for step, expected in zip(ours.steps, local.steps, strict=True):
            assert list(datasets_of(step)) == list(datasets_of(expected))
            assert describe(dict(step.attrs)) == describe(dict(expected.attrs))
            for path, dataset in datasets_of(expected).items():
                assert describe(dict(step[path].attrs)) == describe(dict(dataset.attrs))
                for block, same in zip(step[path].blocks, dataset.blocks, strict=True):
                    np.testing.assert_array_equal(block.read(), same.read(), strict=True)


@pytest.mark.parametrize("name", FILES[:7])
def test_threads_read_any_index(copy, name):
    keys = [..., np.s_[::-3, 5], np.s_[:, :, 7], ([3, 60, 3],), np.s_[40:, 1:50:2]] * 3
    with copy(name) as file, copy(name) as other, ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda n: (file, other)[n % 2]["data"][keys[n]], range(len(keys)))
        for key, cells in zip(keys, found, strict=True):
            np.testing.assert_array_equal(cells, CUBE[key])
        assert file["data"].stats().sum == CUBE.sum(dtype=float)


@pytest.mark.parametrize("name", ["a.bp/", "a.bp/md.idx", "a.bp/data.0", "a.bp3.dir"])
def test_any_part_names_the_dataset(copy, name):
    with copy(name) as file:
        assert file["data"].history[:, 0, 0, 1].tolist() == [1, 2]


def test_what_is_no_dataset(copy):
    with pytest.raises(FileNotFoundError, match="nothing.bp"):
        copy("nothing.bp")
    with pytest.raises(hs.CorruptFileError, match="README.md is not a BP"):
        copy("README.md")
    with pytest.raises(hs.UnsupportedError, match="only for reading"):
        copy("a.h5", mode="r+")


def total_of(dataset):
    return float(dataset[...].sum(dtype=float))


def test_pickles_forks_and_dask(copy):
    pytest.importorskip("dask")
    with copy("a.bp") as file:
        expected = total_of(dataset := file["data"])
        assert total_of(pickle.loads(pickle.dumps(dataset))) == expected
        assert dataset.to_dask().sum(dtype=float).compute() == expected
        context = multiprocessing.get_context("fork")
        check = lambda: os._exit({total_of(dataset) for _ in range(20)} != {expected})  # noqa: E731
        children = [context.Process(target=check) for _ in range(2)]
        for child in children:
            child.start()
        for child in children:
            child.join()
        assert [child.exitcode for child in children] == [0, 0]


def test_an_archive_of_the_dataset_itself(folder, tmp_path):
    archive = shutil.make_archive(tmp_path / "a", "zip", folder / "a.bp")
    with hs.File("/", filesystem=fsspec.filesystem("zip", fo=archive)) as file:
        np.testing.assert_array_equal(file["data"][...], CUBE)


def test_xarray(folder):
    xarray = pytest.importorskip("xarray")
    options = {"engine": "hyperslab", "filesystem": Distant(0), "step": 1}
    with xarray.open_dataset(str(folder / "a.bp"), **options) as found:
        assert found["data"][0, 0, 2] == 3


def read_part(comm, archive):
    with hs.File("run/a.bp", filesystem=fsspec.filesystem("tar", fo=archive), comm=comm) as file:
        part = file["data"].distribute()
        return np.array_equal(part.data, CUBE[part.box.slices]), file.counters["metadata_bytes"] > 0


@pytest.mark.mpi
def test_ranks(folder, tmp_path):
    archive = shutil.make_archive(tmp_path / "all", "tar", folder.parent, "run")
    assert run_function(2, read_part, archive) == [(True, True), (True, False)]


@pytest.mark.parametrize(("edge", "ghosts"), [(8, 0), (48, 0), (8, 1)])
def test_512_blocks_take_ten_round_trips_at_most(tmp_path, edge, ghosts):
    cube = np.random.default_rng(0).integers(9, size=(8 * edge,) * 3, dtype="i4")
    starts = [start for start, _ in tiled(cube, (edge,) * 3)[1]]
    blocks = [(s, cube[tuple(slice(at, at + edge + ghosts) for at in s)]) for s in starts]
    path = write_steps(tmp_path / "a.bp", [{"u": (cube.shape, blocks)}])
    with hs.File(path, filesystem=(distant := Distant())) as file:
        np.testing.assert_array_equal(file["u"][...], cube)
        assert len(file["u"].blocks) == 512
    assert distant.round_trips <= 10


def test_steps_and_small_datasets_share_round_trips(tmp_path):
    path = write_steps(tmp_path / "a.bp", [{"u": np.full(4, step)} for step in range(100)])
    with hs.File(path, filesystem=(distant := Distant())) as file:
        assert file["u"].history[:, 1].tolist() == list(range(100))
    assert distant.round_trips <= 10
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for number in range(100):
            file.create_dataset(f"g/{number}", data=[number]).attrs["number"] = number
    with hs.File(tmp_path / "a.h5", filesystem=(distant := Distant())) as file:
        assert [file[f"g/{n}"].attrs["number"] for n in range(100)] == list(range(100))
        assert np.ravel(file["g"].read_many(map(str, range(100)))).tolist() == list(range(100))
    assert distant.round_trips <= 10


def test_a_loop_of_small_reads_shares_requests_and_sees_new_steps(tmp_path):
    rows = np.arange(2000.0).reshape(200, 10)
    with hs.File(tmp_path / "a.bp", "w") as writer:
        writer["u"] = rows
        writer.end_step()
        file = hs.File(tmp_path / "a.bp", filesystem=(distant := Distant(0)))
        np.testing.assert_array_equal([file["u"][n] for n in range(200)], rows)
        assert file.counters["requests"] == 1
        assert distant.requests < 100
        writer["u"] = -rows
    file.refresh()
    assert file.steps[1]["u"][0, 1] == -1


def test_one_thread_makes_one_request_at_a_time(folder):
    with hs.File(folder / "a.h5", filesystem=(distant := Distant(0.001)), threads=1) as file:
        np.testing.assert_array_equal(file["data"][...], CUBE)
    assert distant.round_trips == distant.requests


class Faulty(Distant):
    fault = None

    def cat_file(self, path, start=None, end=None, **options):
        data = super().cat_file(path, start, end)
        return data if self.fault is None else self.fault(data)


def fail(kind):
    def fault(data):
        raise kind("the line is down")

    return fault


@pytest.mark.parametrize("name", ["a.bp", "a.h5", "latest.h5", "a.npy", "a.npz"])
@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        (fail(ConnectionError), OSError, "the line is down"),
        (fail(KeyError), OSError, "the line is down"),
        (lambda data: data[:-1], hs.CorruptFileError, "truncated"),
        (lambda data: data + b"x", OSError, "bytes came"),
    ],
    ids=["failing", "buggy", "short", "long"],
)
def test_a_faulty_source_raises_and_may_recover(folder, name, fault, error, cause):
    source = Faulty(0)
    with hs.File(folder / name, filesystem=source) as file:
        dataset, source.fault = file["data"], fault
        with pytest.raises(error, match=f"{name}.*{cause}"):
            dataset[...]
        with pytest.raises(error, match=f"{name}.*{cause}"):
            hs.File(folder / name, filesystem=source)
        source.fault = None
        np.testing.assert_array_equal(dataset[...], CUBE)


def test_a_lost_subfile_and_a_growing_or_replaced_dataset(tmp_path):
    with hs.File(tmp_path / "a.bp", "w") as writer:
        writer["u"] = [1, 2]
        writer.end_step()
        file = hs.File(tmp_path / "a.bp", filesystem=Distant(0))
        writer["u"] = [3, 4]
    file.refresh()
    assert file["u"].history[...].tolist() == [[1, 2], [3, 4]]
    (tmp_path / "a.bp" / "data.0").unlink()
    with pytest.raises(hs.CorruptFileError, match="data.0 is missing"):
        hs.File(tmp_path / "a.bp", filesystem=Distant(0))["u"][...]

    np.save(tmp_path / "a.npy", np.arange(4))
    file = hs.File(tmp_path / "a.npy", filesystem=Distant(0))
    np.save(tmp_path / "a.npy", np.arange(5.0))
    with pytest.raises(hs.CorruptFileError, match="while it was open"):
        file["data"][...]


def test_files_that_an_hdf5_file_names_are_never_taken_from_the_local_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("run")
    for value, folder in [(1, "run"), (2, ".")]:
        np.full(4, value).tofile(f"{folder}/raw")
        with h5py.File(f"{folder}/other.h5", "w") as file:
            file["u"] = np.full(4, value)
    with h5py.File("run/a.h5", "w") as file:
        file["u"], file["link"] = np.full(4, 3), h5py.ExternalLink("other.h5", "u")
        file["soft"], file["lost"] = h5py.SoftLink("link"), h5py.ExternalLink("../none.h5", "u")
        file["back"], file["loop"] = h5py.ExternalLink("a.h5", "/"), h5py.SoftLink("loop")
        file.create_dataset("external", (4,), "i8", external=[("raw", 0, 32)])
        for name, source in [("virtual", "other.h5"), ("own", ".")]:
            layout = h5py.VirtualLayout((4,), "i8")
            layout[:] = h5py.VirtualSource(source, "u", (4,))
            file.create_virtual_dataset(name, layout)
        layout = h5py.VirtualLayout((1,), h5py.string_dtype())
        layout[:] = h5py.VirtualSource("other.h5", "words", (1,))
        file.create_virtual_dataset("words", layout)
    filesystem, top = copy_of(tmp_path / "run", "memory", None)
    with hs.File(f"{top}/a.h5", filesystem=filesystem) as file:
        assert (file["external"][0], file["own"][0], file["link"][0]) == (1, 3, 1)
        assert (file["back/soft"][0], file["back/u"][0], file.get("loop")) == (1, 3, None)
        assert pickle.loads(pickle.dumps(file["link"]))[0] == 1
        with pytest.raises(hs.CorruptFileError, match="none.h5"):
            file["lost"]
        assert file["virtual"][0] == 1
        with pytest.raises(hs.UnsupportedError, match="other files.*local path"):
            file["words"][0]


def test_opening_asks_for_each_metadata_file_once(tmp_path):
    path = write_steps(tmp_path / "a.bp", [{"u": np.ones(4)}])
    hs.File(path, filesystem=(distant := Distant(0))).close()
    assert distant.requests == 5  # the folder, its listing, md.idx, md.0 and mmd.0
