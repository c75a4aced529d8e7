import h5py
import numpy as np
import pytest

from support.collective import write_with_operator
from support.layouts import tiled, write_steps

SHAPE = (12, 10, 9)
TILE = (4, 5, 3)


@pytest.fixture(scope="session")
def field():
    return np.random.default_rng(3).normal(5, 2, SHAPE).astype("f4")


@pytest.fixture(scope="session")
def stored(field, tmp_path_factory):
    """`field` in every format and layout, as pairs of a path and a name."""
    folder = tmp_path_factory.mktemp("stored")
    np.save(folder / "c.npy", field)
    np.save(folder / "fortran.npy", np.asfortranarray(field).astype(">f4"))
    np.savez_compressed(folder / "zip.npz", E=np.asfortranarray(field))
    with h5py.File(folder / "all.h5", "w") as file:
        file["contiguous"] = field
        file.create_dataset("gzip", data=field, chunks=TILE, compression="gzip")
        file.create_dataset("edges", data=field, chunks=(5, 4, 4), compression="lzf")
        # Only h5py reads this one.
        layout = h5py.VirtualLayout(SHAPE, "f4")
        layout[:7] = h5py.VirtualSource(file["contiguous"])[:7]
        layout[7:] = h5py.VirtualSource(file["gzip"])[7:]
        file.create_virtual_dataset("virtual", layout)
    return {
        "bp4": (write_steps(folder / "4.bp", [{"E": tiled(field, TILE)}], "BP4"), "E"),
        "bp5": (write_steps(folder / "5.bp", [{"E": tiled(field, (5, 10, 2))}]), "E"),
        "bp-operator": (write_with_operator(folder / "o.bp", {"E": tiled(field, TILE)}), "E"),
        "npy": (folder / "c.npy", "data"),
        "npy-fortran": (folder / "fortran.npy", "data"),
        "npz": (folder / "zip.npz", "E"),
        **{
            f"hdf5-{name}": (folder / "all.h5", name)
            for name in ("contiguous", "gzip", "edges", "virtual")
        },
    }
