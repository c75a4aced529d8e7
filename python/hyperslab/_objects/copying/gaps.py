"""What becomes of a dataset's gaps in a copy. Once filled, they show as data for ever after."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hyperslab._base.errors import CorruptFileError, CoverageError, warn
from hyperslab._base.netcdf import is_netcdf_dimension

if TYPE_CHECKING:
    from hyperslab._engine.format import Format
    from hyperslab._objects.dataset import Dataset

Treatment = Literal["none", "keep", "fill", "warn", "raise"]


@dataclass(frozen=True)
class GapRule:
    #: Of the copy.
    format: Format
    #: "keep", "fill", "warn" or "raise". By default as the source was opened.
    on_gap: str | None = None
    #: Gives a dataset's fill value, if the user chose one.
    fill_value: Callable[[Dataset], Any] | None = None
    #: Gaps stay gaps wherever the format allows it, unless reading them would raise.
    tries_to_keep: bool = False
    advice: str = (
        'A copy would show them as data. Open the source with on_gap="mask" to keep them where the '
        'format can, or with "fill" to fill them'
    )

    def treatment(self, dataset: Dataset) -> Treatment:
        if dataset.shape is None or dataset.coverage().complete:
            return "none"
        if is_netcdf_dimension(dataset.attrs) and not dataset.blocks:
            return "keep"
        chosen = self.on_gap or dataset.file._given_on_gap
        if declares_fill(dataset) and chosen in (None, "fill") and self.fill_value is None:
            # They are meant, and such a copy declares the same value for them.
            return "keep" if self.format.has_storage_options and self._can_keep(dataset) else "fill"
        may_keep = chosen == "keep" or (self.tries_to_keep and dataset.on_gap != "raise")
        if may_keep and self._can_keep(dataset):
            return "keep"
        return "fill" if chosen == "fill" else "warn" if chosen == "warn" else "raise"

    def fills(self, dataset: Dataset) -> bool:
        """Whether its gaps must be written, in a copy that has its storage options."""
        is_meant = declares_fill(dataset) and self.fill_value is None and not dataset.is_virtual
        return self.treatment(dataset) in ("fill", "warn") and not is_meant

    def _can_keep(self, dataset: Dataset) -> bool:
        if self.format.gap_unit == "cell":
            return bool(dataset.shape)
        if self.format.gap_unit is None or dataset.dtype.hasobject:
            return False
        starts, counts, _ = dataset.blocks.layout()
        if dataset.chunks is None:
            return not counts.all(axis=1).any()
        stops = starts + counts
        edges = np.concatenate([starts, np.where(stops < dataset.shape, stops, 0)])
        return not (edges % dataset.chunks).any()

    def judge(self, dataset: Dataset) -> None:
        """Refuse what the metadata shows to be wrong, and warn of what will be lost."""
        if lost := dataset.blocks.lost():
            source = min(lost)
            cause = f"{source} is missing or truncated" if os.path.isabs(source) else source
            raise CorruptFileError(f"{dataset._label} cannot be read: {cause}")
        if dataset.shape is None:
            return
        coverage, treatment = dataset.coverage(), self.treatment(dataset)
        if treatment in ("raise", "warn") or coverage.outside_cells:
            headline = str(coverage).partition("\n")[0]
            if treatment == "raise":
                raise CoverageError(f"{headline}. {self.advice}", coverage)
            comm = dataset.file.comm
            if comm is None or comm.rank == 0:
                warn(headline)


def declares_fill(dataset: Dataset) -> bool:
    return dataset._node.default_on_gap() == "fill"
