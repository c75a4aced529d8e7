"""What a read does about gaps and overlaps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np

from hyperslab import _core
from hyperslab._base.casts import fill_cell

if TYPE_CHECKING:
    from numpy.typing import NDArray

OnGap: TypeAlias = Literal["raise", "warn", "fill", "mask"]
OnOverlap: TypeAlias = Literal["warn", "raise", "last"]
_GAPS, _OVERLAPS = get_args(OnGap), get_args(OnOverlap)


def check_choices(on_gap: object, on_overlap: object) -> None:
    for name, value, choices in (("on_gap", on_gap, _GAPS), ("on_overlap", on_overlap, _OVERLAPS)):
        if value is not None and value not in choices:
            raise ValueError(
                f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}"
            )


@lru_cache(maxsize=64)
def core_options(on_gap: str, on_overlap: str, fill: bytes, threads: int) -> _core.ReadOptions:
    return _core.ReadOptions(on_gap, on_overlap, fill, threads)


@dataclass(frozen=True, slots=True)
class Policy:
    """The options of one read, with every default resolved."""

    on_gap: str
    on_overlap: str
    #: None: the dataset's own.
    fill_value: Any
    threads: int
    #: The file and the dataset, for messages about `fill_value`.
    label: str = ""

    def options(self, dtype: np.dtype[Any]) -> _core.ReadOptions:
        """For the core, to which "mask" is "fill"."""
        fill = b""
        if self.fill_value is not None and not dtype.hasobject:
            fill = self.fill_cell(dtype).tobytes()
        return core_options(self.on_gap, self.on_overlap, fill, self.threads)

    def judged(self, *, overlaps: bool) -> Policy:
        """For reads whose gaps, and perhaps overlaps, have been dealt with."""
        on_gap = "mask" if self.on_gap == "mask" else "fill"
        return replace(self, on_gap=on_gap, on_overlap="last" if overlaps else self.on_overlap)

    def fill_cell(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        """`fill_value` in the type of the result, which must hold it."""
        return fill_cell(self.fill_value, dtype, f"{self.label}: fill_value")
