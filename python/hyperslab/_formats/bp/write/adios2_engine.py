"""One serial adios2 writer, for BP4 and for the operators that the core lacks."""

from __future__ import annotations

import bz2
import errno
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.leaking import abandon
from hyperslab._formats.bp.operators import plain_message
from hyperslab._formats.bp.write.types import is_native

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._formats.bp.write.variables import Variable
    from hyperslab._writing.scratch import Scratch
    from hyperslab._writing.values import Shape

_PARAMETERS = {"Profile": "Off", "AsyncOpen": "false"}
_BATCH_BYTES = 64 << 20
_MIN_CODED_BYTES = 1024


def bindings() -> Any:
    try:
        return import_module("adios2.bindings")
    except ImportError as error:
        raise _NoAdiosError(
            f"Writing BP4 needs the package adios2 ({error}). PyPI has it for x86-64, and "
            "conda-forge for other machines too. BP5 is written without it",
            name="adios2",
        ) from error


class _NoAdiosError(ImportError, UnsupportedError):
    pass


def _for_adios(cells: NDArray[Any]) -> NDArray[Any]:
    """In the type that the core's writer would store."""
    contiguous = cells if cells.flags.c_contiguous else cells.copy()
    if not is_native(cells.dtype):
        return contiguous[..., None].view(np.uint8)
    return contiguous.view({"?": "u1", "e": "u2"}.get(cells.dtype.char, cells.dtype.str))


def _as_text(value: Any) -> Any:
    if isinstance(value, list):
        return [text.decode() for text in value]
    return value.decode() if isinstance(value, bytes) else value


def _can_code(operator: str, cells: NDArray[Any]) -> bool:
    """ZFP and BZip2 fail or crash on a few cells, and BZip2 on whatever it cannot shrink."""
    if cells.nbytes < _MIN_CODED_BYTES:
        return operator == "blosc"
    return operator != "bzip2" or len(bz2.compress(cells.data, 1)) < 0.95 * cells.nbytes


class Engine:
    def __init__(self, name: str, path: str, format: str) -> None:
        self._name = name
        #: There, all blocks of a variable have an operator or none.
        self._is_bp5 = format == "bp5"
        self._api = bindings()
        self._adios = self._api.ADIOS()
        self._io = self._adios.DeclareIO("hyperslab")
        self._io.SetEngine(format.upper())
        self._io.SetParameters(_PARAMETERS)
        self._variables: dict[str, Any] = {}
        self._operators: dict[str, Any] = {}
        # adios2 reads the arrays only when it writes, so they must live until then.
        self._pending: list[NDArray[Any]] = []
        # Closing after an operator has failed crashes ADIOS2.
        self._closable = True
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
            raise OSError(
                code, f"adios2 could not write: {plain_message(error)}", self._name
            ) from None

    def write_step(
        self, variables: Iterable[Variable], attributes: Mapping[str, Any], scratch: Scratch
    ) -> None:
        """An attribute is `bytes`, a list of them, or an array with at most one axis."""
        with self._translating():
            self._engine.BeginStep()
            for name, value in attributes.items():
                if name in self.attribute_names:
                    self._io.RemoveAttribute(name)
                self._io.DefineAttribute(name, _as_text(value))
                self.attribute_names.add(name)

            pending_bytes = 0
            for variable in variables:
                for start, cells in variable.blocks():
                    self._put(variable, start, cells)
                    pending_bytes += cells.nbytes
                    if scratch.has_spilled and pending_bytes > _BATCH_BYTES:
                        self._engine.PerformPuts()
                        self._pending.clear()
                        scratch.drop_pages()
                        pending_bytes = 0
            self._engine.EndStep()
            self._pending.clear()

    def _put(self, variable: Variable, start: Shape, cells: NDArray[Any]) -> None:
        handle, shape = self._variables.get(variable.name), variable.spec.shape
        if cells.dtype.hasobject:
            if handle is None:
                handle = self._variables[variable.name] = self._io.DefineVariable(variable.name)
            self._engine.Put(handle, cells.item().decode())
            return
        cells = _for_adios(cells)
        if cells.ndim > len(shape):
            shape, start = (*shape, cells.shape[-1]), (*start, 0)
        if variable.spec.is_local:
            shape = start = ()
        if handle is None:
            handle = self._io.DefineVariable(variable.name, cells, shape, start, cells.shape, False)
            self._variables[variable.name] = handle
        elif cells.ndim:
            if shape:
                handle.SetShape(shape)
            handle.SetSelection((start, cells.shape))
        if operator := variable.spec.options.get("operator"):
            self._put_coded(handle, cells, operator)
        else:
            self._engine.Put(handle, cells, self._api.Mode.Deferred)
            self._pending.append(cells)

    def _put_coded(self, handle: Any, cells: NDArray[Any], operator: tuple[str, Any]) -> None:
        name, parameters = operator if _can_code(operator[0], cells) else ("null", ())
        handle.RemoveOperations()
        if name != "null" or self._is_bp5:
            if name not in self._operators:
                self._operators[name] = self._adios.DefineOperator(name, name, {})
            handle.AddOperation(self._operators[name], dict(parameters))
            if not handle.Operations():  # ADIOS2 only prints a warning.
                raise ValueError(f"the operator {name} does not take {cells.dtype}")
        self._closable = False
        self._engine.Put(handle, cells, self._api.Mode.Sync)
        self._closable = True

    def close(self) -> None:
        closed = False
        try:
            with self._translating():
                if self._closable:
                    self._engine.Close()
                    closed = True
        finally:
            if not closed:
                self._pending.clear()
                abandon(self)
