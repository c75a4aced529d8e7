"""Blocks whose operator the core lacks, decoded by an adios2 that was built with it."""

from __future__ import annotations

import os
import threading
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._core import Table
    from hyperslab._core.bp import Reader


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

    def __init__(self, path: str, reader: Reader) -> None:
        self._path = path
        self._reader = reader
        self._lock = threading.Lock()
        self._stream: Any = None
        self._process = os.getpid()

    def decode(self, table: Table, block: int) -> NDArray[Any] | None:
        """The block's cells, or None if adios2 cannot decode them either.

        The core has read the block's bytes by now, so adios2 meets no short file to hang on.
        """
        adios2 = _adios2_with(table.codec(block))
        return None if adios2 is None else self.read_block(adios2, table, block)

    def read_block(self, adios2: Any, table: Table, block: int) -> NDArray[Any]:
        variable = self._reader.variable(table.name, table.step)
        assert variable is not None
        if self._process != os.getpid():  # A fork shares the lock's state and the files' offsets.
            self._process, self._lock, self._stream = os.getpid(), threading.Lock(), None
        with self._lock:
            if self._stream is None:
                self._stream = adios2.FileReader(self._path)
            cells = self._stream.read(
                self._reader.variable_name(variable),
                block_id=block if table.only_block < 0 else table.only_block,
                step_selection=[self._reader.steps(variable).index(table.step), 1],
            )
        return np.asarray(cells)

    def close(self) -> None:
        with self._lock:
            if self._stream is not None:
                self._stream.close()
                self._stream = None
