"""What the openPMD standard allows, but openPMD-api does not write by default."""

import h5py
import numpy as np
import pytest

import hyperslab as hs
from hyperslab import openpmd


def begin(path, **attributes):
    file = h5py.File(path, "w")
    usual = {"openPMD": "1.1.0", "basePath": "/data/%T/", "iterationEncoding": "groupBased"}
    file.attrs.update({name: np.bytes_(text) for name, text in (usual | attributes).items()})
    return file


def test_smilei_s_meshes_lie_in_the_iteration_s_own_group(tmp_path):
    with begin(tmp_path / "a.h5", meshesPath="") as file:
        for number in (10, 20):
            file[f"data/{number:010}/Ex"] = np.full(4, number)
            file[f"data/{number:010}/Ex"].attrs["axisLabels"] = [b"x"]
    meshes = openpmd.Series(tmp_path / "a.h5").iterations[20].meshes
    assert (list(meshes), meshes["Ex"][0]) == (["Ex"], 20)
    assert hs.File(tmp_path / "a.h5", series=True)["data/Ex"].history[:, 0].tolist() == [10, 20]


def test_a_constant_without_a_shape_has_that_of_its_neighbours(tmp_path):
    with begin(tmp_path / "a.h5", meshesPath="meshes/", particlesPath="particles/") as file:
        file["data/0/meshes/E/x"] = np.zeros((2, 3))
        file["data/0/meshes/E"].attrs["axisLabels"] = [b"x", b"z"]
        file["data/0/particles/e/position/x"] = np.arange(4.0)
        for path in ("meshes/E/y", "particles/e/mass", "particles/alone/mass"):
            constant = file.create_group(f"data/0/{path}")
            constant.attrs["value"] = 2.0
            if path.endswith("mass"):
                constant.attrs["unitDimension"] = [0.0, 1, 0, 0, 0, 0, 0]
    iteration = openpmd.Series(tmp_path / "a.h5").iterations[0]
    assert iteration.meshes["E"]["y"].load().tolist() == [[2] * 3] * 2
    assert iteration.particles["e"]["mass"].load().tolist() == [2] * 4
    with pytest.raises(hs.CorruptFileError, match="nothing gives its shape"):
        iteration.particles["alone"]["mass"].load()
