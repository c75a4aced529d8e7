"""`Group.copy` and ``convert`` leave nothing out without saying so."""

import h5py
import numpy as np
import pytest

import hyperslab as hs
from hyperslab._cli import main


@pytest.fixture
def source(tmp_path):
    with h5py.File(tmp_path / "source.h5", "w") as file:
        file["g/x"] = np.arange(3)
        file["g/x"].attrs["unit"] = 2.5
        file["g/same"] = file["g/x"]
        file["g/soft"] = h5py.SoftLink("/g/x")
        file.create_group("g/empty").attrs["n"] = 1
    return tmp_path / "source.h5"


def test_members_and_attributes_arrive(source, path):
    with hs.File(source) as original, hs.File(path, "w") as file:
        file.copy(original["g"], "copy", expand_soft=True)
    with hs.File(path) as file:
        assert sorted(file["copy"]) == ["empty", "same", "soft", "x"]
        assert file["copy/empty"].attrs["n"] == 1
        for name in ("same", "soft", "x"):
            dataset = file["copy"][name]
            assert (dataset[:].tolist(), dataset.attrs["unit"]) == ([0, 1, 2], 2.5)


@pytest.mark.parametrize("member", [np.dtype("f4"), h5py.SoftLink("/none"), h5py.SoftLink("/g")])
def test_a_member_without_a_counterpart_is_named(source, bp, member, capsys):
    with h5py.File(source, "r+") as file:
        file["g/odd"] = member
    with hs.File(bp, "w") as file:
        with pytest.raises(hs.UnsupportedError, match="cannot hold /copy/odd"):
            file.copy(hs.File(source)["g"], "copy")
        file.copy(hs.File(source)["g"], "copy", exclude=["odd"])
        assert list(file["copy"]) == ["empty", "same", "soft", "x"]
    convert = ["convert", "-f", str(source), str(bp)]
    assert main(convert) != 0
    assert "cannot hold /g/odd" in capsys.readouterr().err
    assert (main([*convert, "-x", "g/odd"]), capsys.readouterr().err) == (0, "")
    assert main([*convert, "--lossy"]) == 0
    assert "left out: /g/odd" in capsys.readouterr().err


def test_a_copy_that_fails_leaves_no_half(source, bp):
    with h5py.File(source, "r+") as file:
        file["g/x"].attrs["origin"] = file["g"].ref
    with hs.File(source) as original, hs.File(bp, "w") as file:
        with pytest.raises(hs.UnsupportedError, match="origin"):
            file.copy(original["g"], "copy")
        assert not list(file)


def test_what_lies_beside_step_groups_is_kept(tmp_path, bp):
    with hs.File(bp, "w") as file:
        for step in range(2):
            file["u"] = [step]
            file.end_step()
    assert main(["convert", str(bp), str(tmp_path / "steps.h5")]) == 0
    with h5py.File(tmp_path / "steps.h5", "r+") as file:
        file["notes/mesh"] = [7]
        file.attrs["added"] = 8
    for name in ("back.bp", "again.h5"):
        assert main(["convert", str(tmp_path / "steps.h5"), str(tmp_path / name)]) == 0
        with hs.File(tmp_path / name) as file:
            assert (file["notes/mesh"][0], file.attrs["added"]) == (7, 8)
    assert hs.File(tmp_path / "back.bp")["u"].history[:, 0].tolist() == [0, 1]


def test_replacing_a_dataset_keeps_the_users_files(source, bp):
    assert main(["convert", str(source), str(bp)]) == 0
    own = [bp / "notes.txt", bp / "data.2024", bp / "plots" / "a.png"]
    for file in own:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    assert main(["convert", "-f", str(source), str(bp)]) == 0
    assert main(["convert", "-f", "--format", "hdf5", str(source), str(bp)]) == 2
    assert hs.File(bp)["g/x"][2] == 2
    hs.File(bp, "w").close()
    assert [file.read_text() for file in own] == ["mine"] * 3
