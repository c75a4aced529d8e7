"""Blocks whose operator the core lacks, decoded by an adios2 that was built with it."""

from __future__ import annotations

import bisect
import itertools
import os
import re
import threading
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import CorruptFileError, UnsupportedError

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from hyperslab._core import Catalog, Table


#: Where to get an adios2 with an operator.
_BUILDS = {
    "blosc": "conda-forge's adios2 2.9.2 and 2.11.0 have it, but its 2.12.1 does not",
    **dict.fromkeys(["bzip2", "zfp", "png"], "conda-forge's adios2 has it"),
    "plugin": "it needs the writer's own plugin, in ADIOS2_PLUGIN_PATH, and that plugin's settings",
}


def operator_advice(operator: str) -> str:
    build = _BUILDS.get(operator, "it needs an ADIOS2 that was built from source with it")
    return build if operator == "plugin" else f"PyPI's adios2 has no operators; {build}"


def plain_message(error: Exception) -> str:
    """ADIOS2's message without its colours, time and place."""
    return re.sub(r"\x1b\[[\d;]*m", "", str(error)).rpartition("> : ")[2].strip()


def _adios2_with(operator: str) -> Any:
    """The adios2 module, if it is installed and has this operator."""
    try:
        import adios2

        adios2.Adios().define_operator("probe", operator)
    except (ImportError, ValueError, RuntimeError):
        return None
    return adios2


class Adios2Decoder:
    """Opens the dataset with adios2 when the first such block is read."""

    def __init__(self, path: str, catalog: Catalog) -> None:
        self._path = path
        self._catalog = catalog
        self._lock = threading.Lock()
        self._stream: Any = None
        self._close_stream: Callable[[], object] = lambda: None
        self._process = os.getpid()
        #: By operator, what `_adios2_with` gave.
        self._modules: dict[str, Any] = {}
        #: By variable, how many blocks the flattened steps hold up to the end of each.
        self._block_ends: dict[int, list[int]] = {}

    def decode(self, table: Table, block: int) -> NDArray[Any]:
        """The core has read the block's bytes by now, so adios2 meets no short file to hang on."""
        operator = table.codec(block)
        label = f"{table.label()}, block {block if table.only_block < 0 else table.only_block}"
        if operator not in self._modules:
            self._modules[operator] = _adios2_with(operator)
        adios2 = self._modules[operator]
        if adios2 is None:
            raise UnsupportedError(
                f"{label}: the ADIOS2 operator {operator!r} is not supported by hyperslab itself "
                f"or by the installed adios2 ({operator_advice(operator)})"
            )
        try:
            return self.read_block(adios2, table, block)
        except (RuntimeError, ValueError, IndexError, TypeError, OSError) as error:
            failure = f"{label}: adios2's operator {operator!r} failed: {plain_message(error)}"
            if operator == "plugin":
                raise UnsupportedError(f"{failure} ({operator_advice(operator)})") from None
            raise CorruptFileError(failure) from None

    def read_block(self, adios2: Any, table: Table, block: int) -> NDArray[Any]:
        entry = self._catalog.find(table.name[1:], table.step)
        assert entry is not None
        variable = entry[1]
        name = self._catalog.stored_name(variable)
        number = block if table.only_block < 0 else table.only_block
        if self._process != os.getpid():  # A fork shares the lock's state and the files' offsets.
            self._process, self._lock, self._stream = os.getpid(), threading.Lock(), None
        with self._lock:
            if self._stream is None:
                self._open(adios2)
            step = self._catalog.later_steps(variable, 0).index(table.step)
            step, number = self._stored_place(variable, number) or (step, number)
            cells = self._stream.read(name, block_id=number, step_selection=[step, 1])
        return np.asarray(cells)

    def _open(self, adios2: Any) -> None:
        adios = adios2.Adios()
        io = adios.declare_io("hyperslab")
        # With flattened steps, adios2 2.11 and 2.12 give the first block for any number.
        io.set_parameter("IgnoreFlattenSteps", "true")
        stream = self._stream = adios2.FileReader(io, self._path)
        # The process crashes if `adios` is freed while the stream is open.
        self._close_stream = weakref.finalize(self, lambda _: stream.close(), adios)

    def _stored_place(self, variable: int, number: int) -> tuple[int, int] | None:
        """If steps are flattened, which stored one holds a block, and its number there."""
        if variable not in self._block_ends:
            counts = self._catalog.blocks_per_stored_step(variable)
            self._block_ends[variable] = [0, *itertools.accumulate(counts)]
        step = bisect.bisect_right(ends := self._block_ends[variable], number) - 1
        return (step, number - ends[step]) if len(ends) > 1 else None

    def close(self) -> None:
        with self._lock:
            self._block_ends = {}
            self._stream = None
            self._close_stream()
