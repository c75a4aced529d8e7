"""Names, links, attributes and references, in the default and the latest format."""

import gc
import subprocess
import sys

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.hdf5 import assert_same, write


@pytest.fixture(scope="module", params=["earliest", "latest"])
def path(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    with h5py.File(folder / "other.h5", "w", userblock_size=512) as file:
        file.create_dataset("far/x", data=np.arange(9.0), chunks=(4,), compression="gzip")
    with h5py.File(folder / "a.h5", "w", libver=request.param) as file:
        file["g/x"] = np.arange(6)
        file["g/größe"] = 1
        file["g/" + "long" * 3000] = 2
        file["hard"] = file["g/x"]
        file["soft"] = h5py.SoftLink("/g")
        file["dangling"] = h5py.SoftLink("/nowhere")
        file["circle"] = h5py.SoftLink("/circle")
        file["type"] = np.dtype("i2")
        file.create_dataset("typed", data=[1, 2], dtype=file["type"])
        ordered = file.create_group("ordered", track_order=True)
        ordered["z"], ordered["a"] = 1, 2
        links = file.create_group("links")
        links["far"] = h5py.ExternalLink("other.h5", "/far")
        links["lost"] = h5py.ExternalLink("lost.h5", "/x")
        links["via"] = h5py.SoftLink("lost")
        file["g/x"].attrs.update(unit="m", scale=[1.5, 2], none=h5py.Empty("f4"))
        file.attrs["target"] = file["g/x"].ref
    return folder / "a.h5"


def test_listings_and_membership(path):
    with hs.File(path) as ours, h5py.File(path) as theirs:
        for group in ["/", "g", "soft", "ordered", "links", "links/far"]:
            assert list(ours[group]) == list(theirs[group])
        names = ["g/x", "g/./x", "g/y", "g/x/y", "soft/x", "soft/y", "dangling", "dangling/x", "zz"]
        for name in [*names, "links/lost", "links/far/x", "links/far/y", "0"]:
            assert (name in ours) == (name in theirs), name


def test_values_behind_every_kind_of_link(path):
    with hs.File(path) as ours, h5py.File(path) as theirs:
        for name in ["hard", "soft/x", "g/größe", "g/" + "long" * 3000, "typed", "links/far/x"]:
            assert_same(ours[name][()], theirs[name][()])
        assert ours["hard"] == ours["g/x"] == ours["soft/x"] != ours["typed"]
        assert ours["type"].dtype == "i2"
        assert ours.get("soft", getlink=True).path == "/g"
        assert ours.get("links/far", getlink=True).filename == "other.h5"


@pytest.mark.parametrize("name", ["nothing", "g/x/y", "dangling", "circle", "soft/y", "g\0"])
def test_absent_names(path, name):
    with hs.File(path) as file, pytest.raises(KeyError):
        file[name]


@pytest.mark.parametrize("name", ["links/lost", "links/lost/deeper", "links/via"])
def test_a_broken_external_link_names_its_file(path, name):
    with hs.File(path) as file:
        with pytest.raises(hs.CorruptFileError, match=r"lost\.h5") as caught:
            file[name]
        assert isinstance(caught.value, KeyError)
        assert file.get(name) is None


def test_attributes_and_references(path):
    with hs.File(path) as ours, h5py.File(path) as theirs:
        assert list(ours["hard"].attrs) == list(theirs["hard"].attrs)
        for name, value in theirs["hard"].attrs.items():
            assert_same(ours["hard"].attrs[name], value)
        assert dict(ours["g"].attrs) == {}
        assert "other" not in ours["hard"].attrs
        assert ours[ours.attrs["target"]] == ours["g/x"]
        assert ours[ours["g/x"].ref][2] == 2


def test_a_group_of_several_tree_levels(tmp_path):
    rng = np.random.default_rng(0)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for number in rng.permutation(1500):
            file[f"n{number}"] = number
        for number in range(0, 1500, 3):
            del file[f"n{number}"]
        names = list(file)
    with hs.File(tmp_path / "a.h5") as file:
        assert list(file) == names
        for number in range(1500):
            found = file.get(f"n{number}")
            assert found is None if number % 3 == 0 else found[()] == number


def test_default_files_are_read_without_h5py(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["g/x"] = np.arange(4)
        file["g/x"].attrs["unit"] = "m"
        file.create_dataset("z", data=np.arange(9), chunks=(2,), compression="gzip")
    script = """
import sys, hyperslab as hs
with hs.File("a.h5") as file:
    assert list(file) == ["g", "z"] and file["g/x"][3] == 3 and file["z"][()].sum() == 36
assert "h5py" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_a_big_chunk_index_is_read_once(tmp_path, libver):
    with hs.File(write(tmp_path / "a.h5", libver, data=np.arange(99), chunks=(2,))) as file:
        assert [file["x"][i] for i in range(5)] == list(range(5))
        assert file._store.storage.counters()["tables_built"] == 1


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_a_file_that_is_dropped_is_closed(tmp_path, libver):
    path = write(tmp_path / "a.h5", libver, data=np.arange(99), chunks=(2,), scaleoffset=0)
    gc.disable()
    try:
        assert hs.File(path)["x"][3] == 3
        h5py.File(path, "w").close()
    finally:
        gc.enable()


@pytest.mark.parametrize("mode", ["r", "r+"])
@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_many_references_take_few_searches(tmp_path, libver, mode, monkeypatch):
    with h5py.File(tmp_path / "a.h5", "w", libver=libver) as file:
        targets = [file.create_dataset(f"z/{i % 3}/d{i}", data=i) for i in range(60)]
        file["a"], file["z/0/again"], file["z/0/up"] = file["z/1"], targets[59], file["z"]
        file["refs"] = np.array([t.ref for t in [*targets, file, file["z/1"]]], h5py.ref_dtype)
        names = [file[reference].name for reference in file["refs"]]
    searches, search = [], h5py.h5i.get_name
    with hs.File(tmp_path / "a.h5", mode) as file:
        references = file["refs"][()]
        monkeypatch.setattr(h5py.h5i, "get_name", lambda id: searches.append(id) or search(id))
        found = [file[reference] for reference in references]
        assert len(searches) < 10
        assert [each.name for each in found] == names
        assert [each[()] for each in found[:60]] == list(range(60))
        with pytest.raises(ValueError, match="null reference"):
            file[h5py.Reference()]
        if mode == "r+":
            file.move("z/0/d30", "moved")
            file["z/0/d30"] = -1
            assert (file[references[30]].name, file[references[30]][()]) == ("/moved", 30)
