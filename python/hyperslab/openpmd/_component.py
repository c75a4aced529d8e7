"""One array of a record, stored or constant."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hyperslab._base.axis_order import may_differ
from hyperslab._base.errors import CorruptFileError
from hyperslab._base.extras import require
from hyperslab._base.masks import plain_array
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group import Group
from hyperslab._objects.records import constant_shape, is_constant
from hyperslab.openpmd._attributable import Attributable, StandardAttribute

if TYPE_CHECKING:
    from numpy.typing import NDArray

# openPMD-api's default extent: all the rest of each axis.
_TO_THE_END = (-1, 2**32 - 1, 2**64 - 1)


class WrittenChunkInfo(NamedTuple):
    """A box that one writer stored."""

    offset: list[int]
    extent: list[int]
    source_id: int


class Record_Component(Attributable):
    """An array, such as ``meshes["E"]["x"]``, with NumPy's indexing.

    A constant component is expanded to its shape. Values are as stored, not scaled by `unit_SI`::

        x = iteration.particles["e"]["position"]["x"]
        metres = x[:1000] * x.unit_SI
    """

    #: The key of a scalar record's only component.
    SCALAR = "\vScalar"

    unit_SI = StandardAttribute("unitSI", default=1.0)
    position = StandardAttribute("position", is_list=True)

    def __init__(self, stored: Group | Dataset) -> None:
        self._stored = stored

    @property
    def _attrs(self) -> Mapping[str, Any]:
        return self._stored.attrs

    @property
    def dataset(self) -> Dataset | None:
        """The `hyperslab.Dataset`, for coverage and for ranks. None for a constant."""
        if isinstance(self._stored, Dataset):
            return self._stored
        if self.constant:
            return None
        place = f"{self._stored.file.filename}: {self._stored.name}"
        if names := list(self._stored):
            raise TypeError(f"{place} is not one array: choose one of its components {names}")
        raise CorruptFileError(f"{place} was declared, but its writer stored no data for it")

    @property
    def constant(self) -> bool:
        """Whether the file holds one value and a shape instead of an array."""
        return is_constant(self._stored)

    @property
    def shape(self) -> list[int]:
        dataset = self.dataset
        extents = self._constant_shape if dataset is None else dataset.shape
        return [int(extent) for extent in np.atleast_1d(np.asarray(extents))]

    @cached_property
    def _constant_shape(self) -> tuple[int, ...]:
        return constant_shape(self._stored)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        dataset = self.dataset
        return self._value().dtype if dataset is None else dataset.dtype

    @property
    def empty(self) -> bool:
        """Whether the component has no cells."""
        return 0 in self.shape

    def _value(self) -> NDArray[Any]:
        return np.asarray(self._stored.attrs["value"]).reshape(())

    def __getitem__(self, key: Any) -> Any:
        dataset = self.dataset
        if dataset is None:
            return np.broadcast_to(self._value(), self.shape)[key].copy()
        # Indexing is quicker, but would warn of h5py's order of axes, which is not meant here.
        return dataset.read(key) if may_differ(key) else dataset[key]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        dataset = self.dataset
        if dataset is None:
            return plain_array(lambda on_gap: self[...], "raise", dtype, None)
        return dataset.__array__(dtype)

    def load_chunk(
        self, offset: Sequence[int] | None = None, extent: Sequence[int] | None = None
    ) -> NDArray[Any]:
        """The cells of a box, by default from the origin and to the end of each axis.

        Unlike a slice, a box that reaches past the shape raises IndexError::

            corner = iteration.meshes["E"]["x"].load_chunk([0, 0, 0], [4, 4, 4])
        """
        shape = self.shape
        starts = [0] * len(shape) if offset is None or list(offset) == [0] else list(offset)
        if extent is None or (len(extent) == 1 and extent[0] in _TO_THE_END):
            extent = [size - start for size, start in zip(shape, starts, strict=False)]
        if not len(starts) == len(extent) == len(shape) or any(
            not 0 <= start <= start + count <= size
            for start, count, size in zip(starts, extent, shape, strict=True)
        ):
            raise IndexError(
                f"{self._stored.name}: the chunk with offset {starts} and extent {list(extent)} "
                f"does not lie within the shape {shape}"
            )
        box = tuple(slice(start, start + n) for start, n in zip(starts, extent, strict=True))
        cells: NDArray[Any] = np.asanyarray(self[box or ...])
        return cells

    def load(self) -> NDArray[Any]:
        """All cells."""
        return self.load_chunk()

    def available_chunks(self) -> list[WrittenChunkInfo]:
        """The boxes that were written, each with its writer's rank, or 0 where that is unknown."""
        dataset = self.dataset
        if dataset is None:
            return [WrittenChunkInfo([0] * self.ndim, self.shape, 0)]
        return [
            WrittenChunkInfo(list(block.box.start), list(block.box.count), block.writer or 0)
            for block in dataset.blocks
        ]

    def to_dask_array(self, chunks: Any = None) -> Any:
        """A Dask array, scaled by `unit_SI`. By default its `chunks` follow the stored blocks.

        Needs the extra ``dask``.
        """
        dataset = self.dataset
        if dataset is None:
            full = require("dask.array", "dask", "to_dask_array").full
            array = full(tuple(self.shape), self._value(), dtype=self.dtype)
        else:
            array = dataset.to_dask()
        if chunks is not None:
            array = array.rechunk(chunks)
        return array if self.unit_SI == 1 else array * self.unit_SI

    def __repr__(self) -> str:
        return f"<openPMD {type(self).__name__} {self._stored.name!r}>"
