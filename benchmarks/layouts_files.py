"""The files of the layout benchmark, written by h5py and adios2."""

from __future__ import annotations

import functools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

#: The second is written with ``libver="latest"``.
FORMATS = ("hdf5", "hdf5-latest", "bp")
#: Two big datasets; a dataset per sample; a group per sample.
LAYOUTS = ("arrays", "datasets", "groups")
CODECS = ("none", "gzip", "lzf", "bzip2", "blosc")
PARTS = ("input", "label")
CHUNK_ROWS = 32

Samples = dict[str, NDArray[Any]]


class Unavailable(Exception):
    """The installed writer cannot make this file."""


def make_samples(count: int) -> Samples:
    """Like scanned digits: 784 pixels, a fifth of them inked, and a label."""
    rng = np.random.default_rng(1)
    ink = rng.random((count, 784), dtype="f4") < 0.2
    pixels = (rng.integers(0, 256, (count, 784), dtype="u1") * ink).astype("f4") / 255
    return {"input": pixels, "label": rng.integers(0, 10, (count, 1))}


def member(layout: str, number: int) -> str:
    """A sample's path below its part's group. Listings come in the samples' order."""
    return f"sample{number:08}" + ("/values" if layout == "groups" else "")


def _arrays(layout: str, samples: Samples) -> Iterator[tuple[str, NDArray[Any]]]:
    for part, rows in samples.items():
        if layout == "arrays":
            yield f"raw/{part}", rows
        else:
            yield from ((f"raw/{part}/{member(layout, i)}", row) for i, row in enumerate(rows))


def _chunk_shape(array: NDArray[Any]) -> tuple[int, ...]:
    return array.shape if array.ndim == 1 else (min(CHUNK_ROWS, len(array)), *array.shape[1:])


@functools.cache
def hdf5_filter(codec: str) -> dict[str, Any]:
    """The arguments of `create_dataset`. The call also lets h5py read the codec."""
    if codec in ("none", "gzip", "lzf"):
        return {} if codec == "none" else {"compression": codec}
    try:
        import hdf5plugin
    except ImportError:
        raise Unavailable("h5py needs hdf5plugin") from None
    # HDF5_PLUGIN_PATH may offer the same filter, built for another HDF5 library than h5py's.
    hdf5plugin.register(codec, force=True)
    return dict(hdf5plugin.BZip2() if codec == "bzip2" else hdf5plugin.Blosc())


def _write_hdf5(path: Path, layout: str, codec: str, samples: Samples, libver: str | None) -> None:
    options = hdf5_filter(codec)
    with h5py.File(path, "w", libver=libver) as file:
        for name, array in _arrays(layout, samples):
            chunks = _chunk_shape(array) if options else None
            file.create_dataset(name, data=array, chunks=chunks, **options)


def _write_bp(path: Path, layout: str, codec: str, samples: Samples) -> None:
    try:
        import adios2
    except ImportError:
        raise Unavailable("adios2 is not installed") from None
    library = adios2.Adios()
    try:
        operator = None if codec == "none" else library.define_operator(codec, codec)
    except (ValueError, RuntimeError):
        raise Unavailable("this adios2 lacks the codec") from None
    io = library.declare_io("samples")
    with io.open(str(path), adios2.bindings.Mode.Write) as engine:
        for name, array in _arrays(layout, samples):
            origin = [0] * array.ndim
            variable = io.define_variable(name, array, array.shape, origin, array.shape)
            # ADIOS2's bzip2 crashes on a single label.
            if operator is not None and array.size > 1:
                variable.add_operation(operator)
            rows = len(array) if operator is None else _chunk_shape(array)[0]
            for first in range(0, len(array), rows):
                block = array[first : first + rows]
                variable.set_selection(([first, *origin[1:]], block.shape))
                engine.put(variable, block, adios2.bindings.Mode.Sync)


def ensure_file(folder: Path, format: str, layout: str, codec: str, samples: Samples) -> Path:
    """The file, which is written unless an earlier run finished it."""
    ending = {"hdf5": ".h5", "hdf5-latest": "-latest.h5", "bp": ".bp"}[format]
    path = folder / f"{layout}-{codec}{ending}"
    if not path.exists():
        unfinished = path.with_name(f"unfinished{path.suffix}")
        shutil.rmtree(unfinished, ignore_errors=True)
        if format == "bp":
            _write_bp(unfinished, layout, codec, samples)
        else:
            _write_hdf5(unfinished, layout, codec, samples, format.partition("-")[2] or None)
        os.replace(unfinished, path)
    return path
