"""Batches on a device, and the copies to it and back."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import torch

from hyperslab._core import pipeline as core
from hyperslab._pipeline.batch import Batch
from hyperslab._pipeline.device.numbers import fill
from hyperslab._pipeline.device.recipes import Cells, joined, sample
from hyperslab._pipeline.device.streams import export, lend

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _host_tensors(batch: core.Batch) -> list[torch.Tensor]:
    """Views of a batch in the host's memory, each with a first axis over samples."""
    dtype = batch.dtype()
    dense = batch.dense(dtype)
    if dense is not None:
        return [torch.from_numpy(dense)]
    return [torch.from_numpy(batch.sample(place, dtype)[None]) for place in range(len(batch))]


def upload(batch: core.Batch, device: torch.device, *, wait: bool = False) -> Cells:
    """Without `wait`, the caller holds `batch` until the current stream has caught up."""
    return joined([x.to(device, non_blocking=not wait, copy=True) for x in _host_tensors(batch)])


def download(batch: core.Batch, executor: core.Executor | None) -> core.Batch:
    cells, host = core.device_cells(batch), core.empty_like(batch, executor)
    targets = _host_tensors(host)
    for place, target in enumerate(targets):
        target.copy_(cells[0] if len(targets) == 1 else sample(cells, place))
    return host


class DeviceBatch(Batch):
    """Its samples are tensors."""

    __slots__ = ()

    @property
    def _cells(self) -> Cells:
        return core.device_cells(self._samples)  # type: ignore[no-any-return]

    @property
    def device(self) -> str:
        return "gpu"

    def __getitem__(self, index: int) -> Any:
        return lend(sample(self._cells, self._place(index))[0])

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(self._size))

    def as_cpu(self) -> Batch:
        return Batch(download(self._samples, None), self._size)

    def _dense(self) -> Any:
        return lend(self._cells[0]) if len(self._cells) == 1 else None

    def _filled(self, shape: tuple[int, ...], cell: NDArray[Any]) -> Any:
        return fill(self._cells[0].new_empty(shape), cell.tobytes())

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError("this batch is on the GPU: take as_cpu() for NumPy, or as_tensor()")

    def __dlpack__(self, **options: Any) -> Any:
        return export(self.as_array(), **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._cells[0].__dlpack_device__()  # type: ignore[no-any-return]
