from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hyperslab._ranks.transport import Transport

#: An array has at most one axis, and is contiguous.
_Value: TypeAlias = bytes | list[bytes] | NDArray[Any]

class Folder:
    def __init__(self, name: str, path: str, /) -> None: ...
    def is_dataset(self) -> bool: ...
    def parts(self) -> list[str]: ...
    def stored_version(self) -> int: ...
    def clear(self) -> None: ...
    def settle(self, steps: int | None, /) -> None: ...
    def resume(self, steps: int, damage: str, kept: int | None, /) -> bool: ...
    def set_active(self, active: bool, /) -> None: ...
    def sync(self) -> None: ...

class Encoder:
    def __init__(self, payload_of: Callable[[NDArray[Any]], bytes], /) -> None: ...

def encoder(name: str, parameters: Mapping[str, str], dtype: np.dtype[Any], /) -> Encoder | None:
    """None if the core lacks the operator."""

class Step:
    def add_array(
        self,
        name: str,
        dtype: np.dtype[Any],
        shape: Sequence[int],
        is_local: bool,
        encoder: Encoder | None,
        chunks: Sequence[int],
        rows: NDArray[np.int64],
        cells: list[NDArray[Any]],
        /,
    ) -> None: ...
    def add_value(self, name: str, value: _Value, /) -> None: ...
    def add_attribute(self, name: str, value: _Value, /) -> None: ...

class StepWriter:
    def __init__(
        self,
        transport: Transport | None,
        folder: Folder,
        subfiles: int,
        sync: bool,
        threads: int,
        /,
    ) -> None: ...
    def has_operator(self, name: str, /) -> bool:
        """Whether the dataset had such a variable with an operator when this was made."""
    def write(
        self, transport: Transport | None, step: Step, after_batch: Callable[[], object], /
    ) -> None: ...
    def close(self) -> None: ...
