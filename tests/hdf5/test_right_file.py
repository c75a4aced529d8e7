"""Links, second handles and file objects lead to the file that h5py would read."""

import io
import os
import pickle

import h5py
import numpy as np
import pytest

import hyperslab as hs


@pytest.fixture(params=["earliest", "latest"])
def linked(request, tmp_path, monkeypatch):
    """Each of three files has /dt, and links on to the next."""
    monkeypatch.chdir(tmp_path)
    for dt, (name, following) in enumerate([("a", "b"), ("b", "c"), ("c", "a")]):
        with h5py.File(f"{name}.h5", "w", libver=request.param) as file:
            file["dt"] = [dt]
            file["g/x"] = [10 + dt]
            file["g"].attrs["ref"] = file["dt"].ref
            file["g/soft"] = h5py.SoftLink("/dt")
            file["g/next"] = h5py.ExternalLink(f"{following}.h5", "/g")
            file["array"] = h5py.ExternalLink(f"{following}.h5", "/g/x")
            file["detour"] = h5py.SoftLink("/g/next")


@pytest.mark.usefixtures("linked")
@pytest.mark.parametrize("mode", ["r", "r+"])
@pytest.mark.parametrize("path", ["g/next", "g/next/next", "g/next/next/next", "detour"])
def test_below_an_external_link_all_belongs_to_the_linked_file(mode, path):
    def seen(library, path):
        with library.File("a.h5", mode) as file:
            group, array = file[path], file["array"]
            datasets = [group["/dt"], group[group.attrs["ref"]], group["soft"], group["x"]]
            datasets += [group.parent["dt"], group.file["dt"], array.parent["x"], array.file["dt"]]
            datasets.append(file[f"{path}/x"].parent["/dt"])
            return [(ds[0], os.path.basename(ds.file.filename)) for ds in datasets]

    # After a soft link, h5py looks for the parent under a path of the wrong file.
    assert seen(hs, path) == seen(h5py, path.replace("detour", "g/next"))


@pytest.mark.usefixtures("linked")
def test_a_linked_dataset_pickles_and_closes_with_its_file():
    with hs.File("a.h5") as file:
        dataset = file["g/next"]["/dt"]
        pickled = pickle.dumps(dataset)
    assert pickle.loads(pickled)[0] == 1
    with pytest.raises(ValueError, match="closed"):
        dataset[0]


@pytest.mark.usefixtures("linked")
def test_writes_below_a_link_go_to_the_linked_file():
    with hs.File("a.h5", "r+") as file:
        group = file["g/next"]
        group["/dt"][0] = 7
        group["/new"] = [8]
    with h5py.File("a.h5") as first, h5py.File("b.h5") as second:
        assert (first["dt"][0], "new" in first) == (0, False)
        assert (second["dt"][0], second["new"][0]) == (7, 8)


@pytest.mark.parametrize("library", [hs, h5py])
@pytest.mark.parametrize("chunks", [None, (2,)])
def test_a_reader_sees_a_writer_of_the_same_process(tmp_path, library, chunks):
    with library.File(tmp_path / "a.h5", "w") as writer:
        writer.create_dataset("u", data=np.zeros(4), chunks=chunks)
        reader = hs.File(tmp_path / "a.h5")
        u = reader["u"]
        assert u[:].sum() == 0
        writer["u"][:] = 1
        writer["v"] = [2]
        assert (u[:].sum(), reader["v"][0], reader.mode) == (4, 2, "r")
        with pytest.raises(OSError, match="a.h5"):
            u[0] = 3
    with reader:
        assert u[:].sum() == 4


def test_an_earlier_reader_gives_no_stale_cells(tmp_path):
    with hs.File(tmp_path / "a.h5", "w") as writer:
        writer["u"] = np.zeros(4)
    u = hs.File(tmp_path / "a.h5")["u"]
    assert u[:].sum() == 0
    with hs.File(tmp_path / "a.h5", "r+") as writer:
        writer["u"][:] = 1
        with pytest.raises(hs.CorruptFileError, match="a.h5"):
            u[:]


def saved(format):
    stream = io.BytesIO()
    if format == "hdf5":
        with h5py.File(stream, "w", userblock_size=512) as file:
            file["data"] = np.arange(3)
    elif format == "npy":
        np.save(stream, np.arange(3))
    else:
        np.savez_compressed(stream, data=np.arange(3))
    return stream


@pytest.mark.parametrize("format", ["hdf5", "npy", "npz"])
def test_file_objects_are_told_apart_by_content(format):
    for given in (None, format):
        with hs.File(saved(format), format=given) as file:
            assert (file.format, file["data"][:].tolist()) == (format, [0, 1, 2])
    for other in {"hdf5", "npy", "npz", "bp"} - {format}:
        with pytest.raises(hs.CorruptFileError, match=f"{format} file, not {other}"):
            hs.File(saved(format), format=other)


@pytest.mark.parametrize("format", ["bp", "bp5", "npy"])
def test_only_hdf5_is_written_to_a_file_object(tmp_path, format):
    with pytest.raises(hs.UnsupportedError):
        hs.File(tmp_path / "a", "x", format=format, driver="fileobj")
    with pytest.raises(hs.UnsupportedError):
        hs.File(stream := io.BytesIO(), "w", format=format)
    assert not stream.getvalue()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_region_references_select_what_they_do_in_h5py(tmp_path, mode):
    cells = np.arange(48).reshape(6, 8)
    regions = [np.s_[:], np.s_[:0], np.s_[1], np.s_[1:5:2, ::3], np.s_[[0, 1, 4], 2:4], cells > 40]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["u"], file["scalar"] = cells, 1.5
        references = [("u", file["u"].regionref[region]) for region in regions]
        space = h5py.h5s.create(h5py.h5s.SCALAR)
        for choose in (space.select_none, space.select_all):
            choose()
            made = h5py.h5r.create(file["scalar"].id, b".", h5py.h5r.DATASET_REGION, space)
            references.append(("scalar", made))
        expected = [repr(file[name][reference]) for name, reference in references]
    with hs.File(tmp_path / "a.h5", mode) as file:
        assert [repr(file[name][reference]) for name, reference in references] == expected
