"""Batches as users see them, and as the core takes them."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.casts import fill_cell
from hyperslab._core import pipeline as core

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


class Batch:
    """The samples of one output of `Pipeline.run`. Only their shapes can differ.

    Samples and `as_array` are writable views of the batch's own memory, which stays valid for as
    long as the batch or any view of it is held. On the GPU they are PyTorch's tensors, and complete
    on every stream. Other libraries take a batch by DLPack, as in ``cupy.from_dlpack(batch)``.

    >>> (batch,) = pipe.run()
    >>> len(batch), batch[0].shape, batch.as_array().shape
    (8, (28, 28), (8, 28, 28))
    """

    __module__ = "hyperslab"
    __slots__ = ("_dtype", "_samples", "_size")

    def __init__(self, samples: core.Batch, size: int) -> None:
        self._samples = samples
        self._size = size
        self._dtype = samples.dtype()

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> NDArray[Any]:
        return self._samples.sample(self._place(index), self._dtype)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self._samples.sample(place, self._dtype) for place in range(self._size))

    def __repr__(self) -> str:
        shapes = set(self.shape())
        shape = f"shape {shapes.pop()}" if len(shapes) == 1 else f"{len(shapes)} shapes"
        where = ", on the GPU" if self.device == "gpu" else ""
        return f"<hyperslab.Batch: {self._size} samples, {self._dtype}, {shape}{where}>"

    def _place(self, index: int) -> int:
        index = operator.index(index)
        if not -self._size <= index < self._size:
            raise IndexError(f"there is no sample {index} in a batch of {self._size}")
        return index % self._size

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of all samples."""
        return self._dtype

    @property
    def device(self) -> str:
        """``"cpu"`` or ``"gpu"``."""
        return "cpu"

    def as_cpu(self) -> Batch:
        """The batch itself, or a copy of one on the GPU in the host's memory."""
        return self

    def as_tensor(self) -> Any:
        """DALI's name for `as_array`."""
        return self.as_array()

    def is_dense_tensor(self) -> bool:
        """Whether all samples have one shape."""
        return len(set(self.shape())) <= 1

    def at(self, index: int) -> NDArray[Any]:
        """DALI's name for ``batch[index]``."""
        return self[index]

    def shape(self) -> list[tuple[int, ...]]:
        """The shape of each sample."""
        return [tuple(row) for row in self._samples.shapes(False)[: self._size].tolist()]

    def extents(self) -> NDArray[np.int64]:
        """One row per sample: its shape before any `fn.pad`."""
        return self._samples.shapes(True)[: self._size]

    def layout(self) -> str:
        """One letter per axis of a sample, or an empty string."""
        return self._samples.layout()

    def source_info(self, index: int) -> str:
        """The file, or the dataset and the place in it, that a sample came from."""
        return self._samples.source(self._place(index))

    def as_array(self, *, pad_value: Any = None) -> NDArray[Any]:
        """All samples along a new first axis, without a copy.

        Samples of different shapes raise ValueError, unless there is a `pad_value` to extend each
        to the largest with.
        """
        dense = self._dense()
        if dense is not None:
            return dense if len(dense) == self._size else dense[: self._size]
        shapes = self._samples.shapes(False)[: max(self._size, 1)]
        if pad_value is None and (shapes != shapes[0]).any():
            other = int((shapes != shapes[0]).any(axis=1).argmax())
            raise ValueError(
                f"the samples differ in shape: {self._describe(0)} and {self._describe(other)}. "
                "Take them one by one, or use fn.pad or as_array(pad_value=0)"
            )
        cell = np.zeros((), self._dtype)
        if pad_value is not None:
            cell[...] = fill_cell(pad_value, self._dtype, "pad_value")
        padded = self._filled((self._size, *shapes.max(axis=0).tolist()), cell)
        for place, sample in enumerate(self):
            padded[place, ...][tuple(map(slice, sample.shape))] = sample
        return padded

    def _dense(self) -> NDArray[Any] | None:
        return self._samples.dense(self._dtype)

    def _filled(self, shape: tuple[int, ...], cell: NDArray[Any]) -> NDArray[Any]:
        return np.full(shape, cell)

    def _describe(self, place: int) -> str:
        return f"{self.source_info(place) or f'sample {place}'} has {self.shape()[place]}"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.as_array(), dtype=dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self.as_array().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0)  # the CPU


def as_sample(value: Any, *, copy: bool | None = None) -> NDArray[Any]:
    """An array in C order and in this machine's byte order."""
    if not hasattr(value, "__array__") and hasattr(value, "__dlpack__"):
        value = np.from_dlpack(value)
    array = np.asarray(value)
    if array.dtype.hasobject:
        raise TypeError(f"a sample must be an array or a number, not {type(value).__name__}")
    native = array.dtype.newbyteorder("=") if array.dtype.kind in "iufc" else None
    return np.array(array, dtype=None if array.dtype.isnative else native, order="C", copy=copy)


def as_samples(batch: Any) -> list[NDArray[Any]]:
    """The samples of a list, or of one array that is split along its first axis."""
    if isinstance(batch, list | tuple | Batch):
        return [as_sample(sample) for sample in batch]
    array = as_sample(batch)
    if array.ndim == 0:
        raise TypeError(f"a batch must be a list of samples or an array of them, not {batch!r}")
    return [array[place, ...] for place in range(len(array))]


def split_outputs(result: Any, count: int) -> list[Any]:
    """The first `count` items of what a function with several outputs returned."""
    if not hasattr(result, "__len__") or len(result) < count:
        found = len(result) if hasattr(result, "__len__") else type(result).__name__
        raise ValueError(f"expected a sequence of {count} outputs, but got {found}")
    return [result[i] for i in range(count)]
