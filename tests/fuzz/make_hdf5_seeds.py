"""Writes the small HDF5 files that hold the newer structures: make_hdf5_seeds.py FOLDER."""

import ctypes
import sys
from pathlib import Path

import h5py
import numpy as np

UNLIMITED = h5py.h5s.UNLIMITED


def dense(file):
    group = file.create_group("g", track_order=True)
    group["x"] = 1
    for i in range(50):
        group[f"n{i}"] = h5py.SoftLink("x")
    group["far"] = h5py.ExternalLink("input", "/g")
    group.attrs.update({f"a{i}": i for i in range(30)}, huge=np.zeros(4200, "u1"))


def types(file):
    text = h5py.string_dtype()
    file["t"] = np.dtype([("e", h5py.enum_dtype({"a": 0}, "i2")), ("s", text, (2,)), ("c", "c8")])
    file.create_dataset("records", (2,), file["t"])[0] = (0, ["a", "b"], 1j)
    file.create_dataset("ragged", (2,), h5py.vlen_dtype("i2"))[0] = [1, 2]
    file["x"], file["u"] = [True, False], np.array([b"ab", b"c"])
    file["x"].make_scale("x")
    file["u"].dims[0].attach_scale(file["x"])
    file["u"].attrs.update(unit="m", none=h5py.Empty("f4"))
    file.create_dataset("outside", (4,), "u1", external=[("input", 0, 2), ("input", 9, 2)])


def arrays(file):
    cells = np.arange(60, dtype="u1").reshape(20, 3)
    file.create_dataset("single", data=cells, chunks=cells.shape, compression="gzip")
    file.create_dataset("fixed", data=cells, chunks=(4, 2), fletcher32=True)
    file.create_dataset("paged", (1100,), "u1", chunks=(1,))[1050] = 1
    early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    file.create_dataset("implicit", data=cells, chunks=(2, 1), dcpl=early)


def growing(file):
    extensible = file.create_dataset("a", (2, 400), "u1", chunks=(1, 1), maxshape=(2, None))
    extensible[:, [0, 9, 300]] = np.ones((2, 3))
    file.create_dataset("b", data=np.ones((10, 10), "u1"), chunks=(1, 1), maxshape=(None, None))


def virtual(file):
    cells = np.arange(24, dtype="i2").reshape(4, 6)
    x = h5py.VirtualSource(file.create_dataset("x0", data=cells, chunks=(2, 4), compression="gzip"))
    layout = h5py.VirtualLayout((8, 12), "i2")
    layout[:4, ::2], layout[4], layout[[5, 7], :2] = x, x[:2], x[::2, 1:3]
    layout[6, :4] = h5py.VirtualSource("input", "missing", (4,))
    nested = h5py.VirtualLayout((3, 12), "f4")
    nested[:] = h5py.VirtualSource(file.create_virtual_dataset("v", layout, fillvalue=1))[3:6]
    file.create_virtual_dataset("w", nested)

    space = h5py.h5s.create_simple((0, 6), (UNLIMITED, 6))
    space.select_hyperslab((0, 0), (UNLIMITED, 1), (5, 1), (4, 6))
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_virtual(space, b".", b"x%b", h5py.h5s.create_simple((4, 6)))
    creation.set_virtual(space, b".", b"x0", space)
    h5py.h5d.create(file.id, b"open", h5py.h5t.STD_I16LE, space, dcpl=creation)


def shared(folder):
    creation, library = h5py.h5p.create(h5py.h5p.FILE_CREATE), ctypes.CDLL(h5py.h5p.__file__)
    creation.set_sizes(4, 4)
    library.H5Pset_shared_mesg_nindexes(ctypes.c_int64(creation.id), 1)
    library.H5Pset_shared_mesg_index(ctypes.c_int64(creation.id), 0, 0x182A, 1)
    with h5py.File(h5py.h5f.create(bytes(folder / "shared.h5"), fcpl=creation)) as file:
        for name in "ab":
            file.create_dataset(name, data=[1, 2], compression="gzip").attrs["n"] = 1


def main(folder):
    for write in (dense, types, arrays, growing, virtual):
        for libver in ("earliest", "latest") if write in (types, virtual) else ("latest",):
            with h5py.File(folder / f"{write.__name__}-{libver}.h5", "w", libver=libver) as file:
                write(file)
    shared(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
