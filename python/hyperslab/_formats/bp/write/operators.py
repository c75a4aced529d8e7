"""h5py's compression options as operators of ADIOS2."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._formats.bp.operators import operator_advice, plain_message
from hyperslab._formats.bp.write.engine import Engine, Variable, bindings
from hyperslab._writing.scratch import Scratch
from hyperslab._writing.target import DatasetSpec

#: A name, and pairs of a parameter and its value.
Operator = tuple[str, tuple[tuple[str, str], ...]]
_ZFP_MODES = ("accuracy", "precision", "rate")
_GZIP = {"compressor": "zlib"}
#: h5py's and Blosc's names for compressors, as an operator of ADIOS2 and its parameters.
_OPERATORS = {
    "gzip": ("blosc", _GZIP),
    "zlib": ("blosc", _GZIP),
    "lz4": ("blosc", {"compressor": "lz4"}),
    "zstd": ("blosc", {"compressor": "zstd"}),
}


def choose_operator(
    label: str, compression: Any, settings: Any, shuffle: Any, dtype: np.dtype[Any]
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
    elif operator == "blosc" and isinstance(settings, int):
        parameters["clevel"] = str(settings)
    elif settings is not None:
        raise TypeError(f"{label}: compression_opts must be a dict of the operator's parameters")
    try:
        bindings().ADIOS().DefineOperator("probe", operator, {})
    except (ValueError, RuntimeError) as error:
        raise UnsupportedError(
            f"{label}: compression={compression!r} needs the operator {operator!r}, which this "
            f"build of adios2 lacks ({plain_message(error)}). Leave out the compression, write "
            f"HDF5, or use another build: {operator_advice(operator)}"
        ) from None
    if operator == "zfp" and len(parameters.keys() & _ZFP_MODES) != 1:
        # ADIOS2 would write blocks that nothing can decode.
        raise ValueError(f"{label}: zfp needs one of {', '.join(_ZFP_MODES)} in compression_opts")
    chosen = operator, tuple(sorted(parameters.items()))
    if fault := _try_out(chosen, dtype):
        raise UnsupportedError(f"{label}: {operator} fails on {dtype} with {parameters}: {fault}")
    return chosen


@cache
def _try_out(operator: Operator, dtype: np.dtype[Any]) -> str | None:
    """ADIOS2 looks at the parameters only when it compresses, which would be at the step's end."""
    spec = DatasetSpec((64, 64), dtype, options={"operator": operator})
    variable = Variable("trial", spec, [((0, 0), spec.blank(spec.shape))])
    with tempfile.TemporaryDirectory() as folder:
        engine = Engine("trial", folder, "bp5")
        try:
            engine.write_step([variable], {}, Scratch(folder, 0))
        except OSError as error:
            return error.strerror
        finally:
            with suppress(OSError):
                engine.close()
    return None
