from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import h5py
import pytest

import hyperslab as hs


@dataclass
class Library:
    """A module with h5py's interface, and the file to try it on."""

    io: ModuleType
    path: Path

    def open(self, mode="r"):
        # h5py fills gaps silently, and these tests leave some on purpose.
        options = {"on_gap": "fill"} if self.io is hs else {}
        return self.io.File(self.path, mode, **options)

    @property
    def is_bp(self):
        return self.path.suffix != ".h5"


@pytest.fixture(params=["h5py", "h5", "bp5", "bp4"])
def library(request, tmp_path):
    if request.param == "h5py":
        return Library(h5py, tmp_path / "file.h5")
    if request.param == "bp4":
        pytest.importorskip("adios2")
    return Library(hs, tmp_path / f"file.{request.param}")


@pytest.fixture
def adios2():
    return pytest.importorskip("adios2")


@pytest.fixture(params=["bp5", "bp4"])
def bp(request, tmp_path):
    """The path for a new BP dataset of each version."""
    if request.param == "bp4":
        pytest.importorskip("adios2")
    return tmp_path / f"file.{request.param}"


@pytest.fixture(params=["h5", "bp5", "bp4"])
def path(request, tmp_path):
    """The path for a new file of each format."""
    if request.param == "bp4":
        pytest.importorskip("adios2")
    return tmp_path / f"file.{request.param}"
