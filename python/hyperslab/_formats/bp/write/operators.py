"""h5py's compression options as operators of ADIOS2."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.errors import UnsupportedError
from hyperslab._formats.bp.operators import operator_advice, plain_message
from hyperslab._formats.bp.write.adios2_engine import Engine, bindings
from hyperslab._formats.bp.write.variables import Variable
from hyperslab._writing.boxes import outline_rows
from hyperslab._writing.scratch import Scratch
from hyperslab._writing.target import DatasetSpec

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: A name, and pairs of a parameter and its value.
Operator = tuple[str, tuple[tuple[str, str], ...]]
_GZIP = {"compressor": "zlib"}
#: h5py's and Blosc's names for compressors, as an operator of ADIOS2 and its parameters.
_OPERATORS = {
    "gzip": ("blosc", _GZIP),
    "zlib": ("blosc", _GZIP),
    "lz4": ("blosc", {"compressor": "lz4"}),
    "zstd": ("blosc", {"compressor": "zstd"}),
}
_LEVELS = {"blosc": "clevel", "bzip2": "blockSize100k"}


def choose_operator(
    label: str, compression: Any, settings: Any, shuffle: Any, dtype: np.dtype[Any], format: str
) -> Operator:
    """The operator and its parameters for h5py's options. Raises unless it works."""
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
    elif operator in _LEVELS and isinstance(settings, int | np.integer):
        parameters[_LEVELS[operator]] = str(settings)
    elif settings is not None:
        raise TypeError(f"{label}: compression_opts must be a dict of the operator's parameters")
    chosen = operator, tuple(sorted(parameters.items()))
    try:
        is_ours = _core_encoder(chosen, dtype) is not None
    except (UnsupportedError, ValueError) as error:
        raise type(error)(f"{label}: {error}") from None
    if format == "bp4" or not is_ours:
        _check_with_adios2(f"{label}: compression={compression!r}", chosen, dtype, format)
    return chosen


def _core_encoder(operator: Operator, dtype: np.dtype[Any]) -> _core.bp.Encoder | None:
    cell = np.dtype("V1") if dtype.hasobject else dtype
    return _core.bp.encoder(operator[0], dict(operator[1]), cell)


def _check_with_adios2(label: str, operator: Operator, dtype: np.dtype[Any], format: str) -> None:
    name, parameters = operator
    try:
        bindings().ADIOS().DefineOperator("probe", name, {})
    except (ValueError, RuntimeError, ImportError) as error:
        cause = "it is missing" if isinstance(error, ImportError) else plain_message(error)
        raise UnsupportedError(
            f"{label} needs the operator {name!r} of adios2 ({cause}). hyperslab itself writes "
            f"blosc, zstd, lz4, gzip, bzip2 and zfp{', in BP5' if format == 'bp4' else ''}. "
            f"{operator_advice(name)}"
        ) from None
    if fault := _try_out(operator, np.dtype("V8") if dtype.hasobject else dtype):
        raise UnsupportedError(f"{label} fails on {dtype} with {dict(parameters)}: {fault}")


@cache
def _try_out(operator: Operator, dtype: np.dtype[Any]) -> str | None:
    """ADIOS2 looks at the parameters only when it compresses, which would be at the step's end."""
    try:
        _payload_by_adios2(operator, np.zeros((64, 64), dtype))
    except OSError as error:
        return error.strerror
    return None


def encoder_of(operator: Operator, dtype: np.dtype[Any]) -> _core.bp.Encoder:
    return _core_encoder(operator, dtype) or _core.bp.Encoder(partial(_payload_by_adios2, operator))


def _payload_by_adios2(operator: Operator, cells: NDArray[Any]) -> bytes:
    """adios2 shows its operators' output only in a file."""
    spec = DatasetSpec(cells.shape, cells.dtype, options={"operator": operator})
    rows = outline_rows([((0,) * cells.ndim, cells.shape)], cells.ndim, 0)
    with tempfile.TemporaryDirectory() as folder:
        engine = Engine("a trial", folder, "bp5")
        try:
            engine.write_step([Variable("block", spec, rows, [cells])], {}, Scratch(folder, 0))
        finally:
            with suppress(OSError):
                engine.close()
        catalog = _core.Catalog(_core.Storage(folder, None), "bp", folder, 1, False)
        catalog.refresh(catalog.load(False))
        size = catalog.table(0, 0, "block", b"").stored_bytes(0)
        return Path(folder, "data.0").read_bytes()[:size]
