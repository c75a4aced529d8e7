"""One serial adios2 writer."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._errors import UnsupportedError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._writing.scratch import Scratch
    from hyperslab._writing.target import Layout
    from hyperslab._writing.values import Shape

# With MinDeferredSize, BP5 writes blocks from where they are instead of copying them first.
_PARAMETERS = {
    "bp5": {"Profile": "Off", "AsyncOpen": "false", "MinDeferredSize": "512"},
    "bp4": {"Profile": "Off", "AsyncOpen": "false"},
}
_BATCH_BYTES = 64 << 20
_GZIP = {"compressor": "zlib"}
#: h5py's and Blosc's names for compressors, as an operator of ADIOS2 and its parameters.
_OPERATORS = {
    "gzip": ("blosc", _GZIP),
    "zlib": ("blosc", _GZIP),
    "lz4": ("blosc", {"compressor": "lz4"}),
    "zstd": ("blosc", {"compressor": "zstd"}),
}


def bindings() -> Any:
    try:
        return import_module("adios2.bindings")
    except ImportError as error:
        raise _NoAdiosError(
            f"Writing BP needs the package adios2 ({error}). PyPI has it for x86-64, and "
            "conda-forge for other machines too. HDF5 can be written without it",
            name="adios2",
        ) from error


class _NoAdiosError(ImportError, UnsupportedError):
    pass


def _plain(error: Exception) -> str:
    """ADIOS2's message without its colours, time and place."""
    return re.sub(r"\x1b\[[\d;]*m", "", str(error)).rpartition("> : ")[2].strip()


def choose_operator(
    label: str, compression: Any, settings: Any, shuffle: Any
) -> tuple[str, dict[str, str]]:
    """The operator and its parameters for h5py's options. Raises if this adios2 lacks it."""
    if compression is True:
        compression = "gzip"
    elif isinstance(compression, int) and 0 <= compression <= 9:
        compression, settings = "gzip", compression
    if not isinstance(compression, str):
        raise UnsupportedError(f"{label}: BP has no HDF5 filters; name an ADIOS2 operator instead")
    operator, preset = _OPERATORS.get(compression, (compression, {}))
    parameters = dict(preset)
    if operator == "blosc" and shuffle is not None:
        parameters["doshuffle"] = "BLOSC_SHUFFLE" if shuffle else "BLOSC_NOSHUFFLE"
    if isinstance(settings, Mapping):
        parameters.update({str(key): str(value) for key, value in settings.items()})
    elif operator == "blosc" and isinstance(settings, int):
        parameters["clevel"] = str(settings)
    elif settings is not None:
        raise TypeError(f"{label}: compression_opts must be a dict of the operator's parameters")
    try:
        bindings().ADIOS().DefineOperator("probe", operator, parameters)
    except (ValueError, RuntimeError) as error:
        raise UnsupportedError(
            f"{label}: compression={compression!r} needs the operator {operator!r}, which this "
            f"build of adios2 lacks ({_plain(error)}). Use a build that has it, such as "
            "conda-forge's, leave out the compression, or write HDF5"
        ) from None
    return operator, parameters


@dataclass
class Variable:
    name: str
    layout: Layout
    #: The start and the cells of each.
    blocks: Iterable[tuple[Shape, NDArray[Any]]]


def _for_adios(cells: NDArray[Any]) -> NDArray[Any]:
    contiguous = cells if cells.flags.c_contiguous else cells.copy()
    return contiguous.view(np.uint8) if cells.dtype.kind == "b" else contiguous


class Engine:
    def __init__(self, name: str, path: str, format: str) -> None:
        self._name = name
        self._format = format
        self._api = bindings()
        self._adios = self._api.ADIOS()
        self._io = self._adios.DeclareIO("hyperslab")
        self._io.SetEngine(format.upper())
        self._io.SetParameters(_PARAMETERS[format])
        self._variables: dict[str, Any] = {}
        self.attribute_names: set[str] = set()
        with self._translating():
            # Mode.Write would empty the folder, even of files that are not ADIOS2's.
            self._engine = self._io.Open(path, self._api.Mode.Append)

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, ValueError) as error:
            text = str(error)
            causes = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)
            code = next((code for code in causes if os.strerror(code) in text), errno.EIO)
            raise OSError(code, f"adios2 could not write: {_plain(error)}", self._name) from None

    def write_step(
        self, variables: Iterable[Variable], attributes: Mapping[str, Any], scratch: Scratch
    ) -> None:
        """An attribute is a `str`, a list of them, or an array with at most one axis."""
        with self._translating():
            self._engine.BeginStep()
            for name, value in attributes.items():
                if name in self.attribute_names:
                    self._io.RemoveAttribute(name)
                self._io.DefineAttribute(name, value)
                self.attribute_names.add(name)

            # adios2 reads the arrays only when it writes, so they must live until then.
            self._pending: list[NDArray[Any]] = []
            pending_bytes = 0
            for variable in variables:
                for start, cells in variable.blocks:
                    self._put(variable, start, cells)
                    pending_bytes += cells.nbytes
                    if scratch.has_spilled and pending_bytes > _BATCH_BYTES:
                        self._write_pending()
                        scratch.drop_pages()
                        pending_bytes = 0
            self._engine.EndStep()
            self._pending.clear()

    def _write_pending(self) -> None:
        if self._format == "bp5":
            self._engine.PerformDataWrite()
        else:
            self._engine.PerformPuts()
        self._pending.clear()

    def _put(self, variable: Variable, start: Shape, cells: NDArray[Any]) -> None:
        handle, shape = self._variables.get(variable.name), variable.layout.shape
        if cells.dtype.hasobject:
            if handle is None:
                handle = self._variables[variable.name] = self._io.DefineVariable(variable.name)
            self._engine.Put(handle, cells.item().decode())
            return
        cells = _for_adios(cells)
        if handle is None:
            handle = self._io.DefineVariable(variable.name, cells, shape, start, cells.shape, False)
            self._variables[variable.name] = handle
            if operator := variable.layout.options.get("operator"):
                defined = self._adios.DefineOperator(variable.name, operator[0], {})
                handle.AddOperation(defined, operator[1])
        elif shape:
            handle.SetShape(shape)
            handle.SetSelection((start, cells.shape))
        self._engine.Put(handle, cells, self._api.Mode.Deferred)
        self._pending.append(cells)

    def close(self) -> None:
        with self._translating():
            self._engine.Close()
