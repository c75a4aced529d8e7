"""Datasets."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.axis_order import differs_in_h5py, for_numpy, may_differ
from hyperslab._base.box import Box
from hyperslab._base.casts import cast_clipped, fill_cell
from hyperslab._base.errors import AxisOrderWarning, CoverageError, warn
from hyperslab._base.masks import keeping_mask, plain_array, warn_if_masked, without_mask
from hyperslab._base.policy import OnGap, OnOverlap, Policy, check_choices, core_options
from hyperslab._base.real_h5py import h5py
from hyperslab._base.selection import box_slices, select, split_fields
from hyperslab._engine.composed import JoinedNode
from hyperslab._engine.coverage import Coverage, find_coverage
from hyperslab._engine.nodes import DatasetNode
from hyperslab._engine.reading import explain, read_node
from hyperslab._objects.array import Array
from hyperslab._objects.blocks import Blocks
from hyperslab._objects.dataset_views import FieldsView, StringView, TypeView
from hyperslab._objects.history import History
from hyperslab._objects.iteration import chunk_slices, rows_read_ahead
from hyperslab._objects.object import Object, from_h5py

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    PlainRequest = tuple[_core.Table, np.dtype[Any], _core.ReadOptions]


def _storage_property(name: str, doc: str) -> Any:
    def get(self: Dataset) -> Any:
        self._file._check_open()
        return self._node.storage_property(name)

    return property(get, doc=doc)


class Dataset(Object[DatasetNode], Array):
    """An array in a file, as in h5py. Indexing is NumPy's, and checks that the cells were written.

    >>> E = f["fields/E"]
    >>> E[0, :, ::2]                   # slices, steps, lists and masks
    >>> E.read(..., on_gap="mask")     # the long form
    >>> E.history[:, 10, 20, 30]       # over all steps
    >>> print(E.coverage())

    In a collective call all ranks of the file's `comm` take part, and an exception on one is raised
    on all. Without `comm` there is one rank.

    ``Dataset(dataset.id)`` is that dataset again. h5py's `readonly` has no effect.
    """

    __module__ = "hyperslab"
    _plain: PlainRequest | None = None
    #: `_read` masks cells by their value, so nothing may go round it.
    _masks_values = False

    def __init__(self, bind: Any, *, readonly: bool = False) -> None:
        self._bind(bind, DatasetNode, "dataset")

    @property
    def shape(self) -> Any:
        """A tuple. None for a BP local array, which has only `blocks`, and for an empty dataset."""
        return self._node.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        self.resize(shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the cells."""
        return self._node.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape or ())

    @property
    def size(self) -> Any:
        """The number of cells; None without a shape."""
        return None if self.shape is None else math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size of the whole array in memory."""
        return (self.size or 0) * self.dtype.itemsize

    chunks = _storage_property("chunks", "The shape of the blocks if they form a grid, else None.")
    compression = _storage_property("compression", "The compressor's name, or None.")
    compression_opts = _storage_property("compression_opts", "The compressor's settings in HDF5.")
    shuffle = _storage_property("shuffle", "Whether HDF5's shuffle filter is on.")
    fletcher32 = _storage_property("fletcher32", "Whether HDF5's checksums are on.")
    scaleoffset = _storage_property("scaleoffset", "The setting of HDF5's scale-offset filter.")
    maxshape = _storage_property("maxshape", "How far it can be resized; None is unlimited.")
    fillvalue = _storage_property("fillvalue", "What gaps read as, unless a read says otherwise.")
    external = _storage_property("external", "HDF5's external files, or None.")
    is_virtual = _storage_property("is_virtual", "Whether it is an HDF5 virtual dataset.")
    dims = from_h5py("dims")
    filter_ids = from_h5py("filter_ids")
    filter_names = from_h5py("filter_names")
    is_scale = from_h5py("is_scale")
    make_scale = from_h5py("make_scale")
    refresh = from_h5py("refresh")
    virtual_sources = from_h5py("virtual_sources")

    @property
    def collective(self) -> AbstractContextManager[None]:
        """For h5py's ``with dataset.collective:``. Ranks' writes are merged with or without it."""
        return nullcontext()

    @property
    def steps(self) -> tuple[int, ...]:
        """The steps of the file that hold this dataset."""
        self._file._check_open()
        return tuple(self._node.steps())

    @property
    def history(self) -> History:
        """The dataset with a leading axis over `steps`: ``dataset.history[t, ...]``."""
        return History(self)

    @property
    def blocks(self) -> Blocks:
        """The stored blocks, as a lazy sequence of `Block`."""
        self._file._check_open()
        return Blocks(self)

    @property
    def on_gap(self) -> str:
        """What a read does about gaps unless told otherwise: the file's choice, or the format's."""
        file = self._file
        if file._fill_value is None or file._on_gap in ("raise", "mask"):
            return file._on_gap or self._node.default_on_gap()
        return "raise" if self._default_fill() is None else file._on_gap or "fill"

    def _default_fill(self) -> Any:
        """The file's, if the type holds it."""
        if (value := self._file._fill_value) is not None:
            with suppress(ValueError, TypeError, OverflowError):
                fill_cell(value, self.dtype)
                return value
        return None

    def _shown_step(self) -> int | None:
        return self._node.step or 0

    def _at_step(self, step: int) -> Dataset:
        return Dataset._of(self._file, step, self._name, self._node.at_step(step))

    def _with_node(self, node: DatasetNode) -> Dataset:
        return Dataset._of(self._file, self._step, self._name, node)

    def _as_dataset(self, sel: Any) -> Dataset:
        return self

    def _joined(self) -> Dataset:
        """For a local array, its blocks as one array."""
        self._file._check_open()
        node = self._node
        return self._with_node(JoinedNode(node)) if node.is_local and node.core_reads else self

    def _require_shape(self) -> tuple[int, ...]:
        if self._node.shape is None:
            raise TypeError(
                f"{self._label} has no shape. Read a local array through its blocks: "
                "dataset.blocks[i].read()"
            )
        return self._node.shape

    def _policy(self, on_gap: str | None, on_overlap: str | None, fill_value: Any) -> Policy:
        file = self._file
        file._check_open()
        check_choices(on_gap, on_overlap)
        on_overlap = on_overlap or file._on_overlap
        fill_value = self._default_fill() if fill_value is None else fill_value
        label = "" if fill_value is None else self._label
        return Policy(on_gap or self.on_gap, on_overlap, fill_value, file._threads, label)

    def _options(
        self, on_gap: str | None = None, on_overlap: str | None = None, fill_value: Any = None
    ) -> _core.ReadOptions:
        return self._policy(on_gap, on_overlap, fill_value).options(self.dtype)

    def _plain_request(
        self, on_gap: str | None = None, on_overlap: str | None = None, fill_value: Any = None
    ) -> PlainRequest | None:
        """What the core needs to finish a read on its own, if it can."""
        node, file = self._node, self._file
        if file._closed:
            file._check_open()
        if not node.core_reads or node.shape is None:
            return None
        if on_gap is on_overlap is fill_value is file._fill_value is None:
            gap = file._on_gap or node.default_on_gap()
            options = core_options(gap, file._on_overlap, b"", file._threads)
        else:
            gap, options = on_gap or self.on_gap, self._options(on_gap, on_overlap, fill_value)
        return None if gap == "mask" else (node.lazy_table(), node.dtype, options)

    def __getitem__(self, sel: Any) -> Any:
        request = self._plain
        if request is None:
            request = self._plain_request()
            if self._node.immutable:
                self._plain = request
        if request is not None:
            try:
                result = _core.read_basic(*request, sel)
            except CoverageError as error:
                explain(error, self, sel)
                raise
            if result is not None:
                return result
        return self.read(self._ordered(sel))

    def _ordered(self, sel: Any, shape: tuple[int, ...] | None = None) -> Any:
        """The index to use in a call that h5py has too. `shape` is that of an array in memory."""
        if may_differ(sel) and differs_in_h5py(sel, shape or self.shape or ()):
            warn(
                f"{self._label}: as in NumPy, the axis of the list comes first here, where h5py "
                "leaves it in its place. `import hyperslab.h5py as h5py` gives h5py's order; "
                "Dataset.read gives NumPy's without this warning",
                AxisOrderWarning,
            )
        return sel

    def read(
        self,
        sel: Any = ...,
        *,
        out: NDArray[Any] | None = None,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
    ) -> Any:
        """Read any NumPy index, or a `Box`.

        Args:
            out: An array of the result's shape to read into, and to return. Values are clipped to
                its type. Under ``"mask"`` a gap raises unless it is a masked array.
            on_gap: For selected cells that nobody wrote: ``"raise"`` a `CoverageError`, ``"warn"``
                and fill, ``"fill"`` silently, or ``"mask"`` them. By default as the file says.
            on_overlap: Where blocks disagree: ``"warn"``, ``"raise"``, or ``"last"``, which does
                not compare. The later block always wins.
            fill_value: For the gaps. By default the dataset's own, else 0. The result's type must
                hold it.

        >>> dataset.read(np.s_[0, ::2], on_gap="fill", fill_value=np.nan)
        """
        policy = self._policy(on_gap, on_overlap, fill_value)
        if policy.on_gap != "mask" or out is None or isinstance(out, np.ma.MaskedArray):
            return self._read(sel, out, policy)
        with without_mask(policy.on_gap) as choice:
            values = self._read(sel, out, replace(policy, on_gap=choice))
        return np.ma.MaskedArray(values, False, shrink=False)

    def _read(self, sel: Any, out: NDArray[Any] | None, policy: Policy) -> Any:
        if self.shape is None:
            if self._node.is_local:
                self._require_shape()
            items = sel if isinstance(sel, tuple) else (sel,)
            if len(items) > 1 or any(item is not ... for item in items):
                raise ValueError(f"{self._label} is empty, and cannot be sliced")
            return h5py().Empty(self.dtype)
        sel, fields = split_fields(sel, self.dtype)
        if fields:
            view = FieldsView(self, fields[0] if len(fields) == 1 else fields)
            return view.convert(self._read(sel, None, policy), out)
        if (index := self._node.plain_index(sel)) is NotImplemented:
            return self._node.h5py_object()[sel]
        try:
            return read_node(self._node, index, out, policy)
        except CoverageError as error:
            explain(error, self, index)
            raise

    def read_direct(self, dest: NDArray[Any], source_sel: Any = None, dest_sel: Any = None) -> None:
        """``dest[dest_sel] = self[source_sel]``, without a copy if shapes and types agree.

        Values are clipped to the type of `dest`, and gaps are treated as for `out` in `read`.
        """
        source_sel = ... if source_sel is None else self._ordered(source_sel)
        dest, dest_sel = self._in_memory(dest, dest_sel)
        source, target = select(source_sel, self._require_shape()), select(dest_sel, dest.shape)
        if isinstance(dest, np.ma.MaskedArray):
            values = self.read(source_sel)
        elif source.shape == target.shape and not target.has_lists and not target.scalar:
            self.read(source_sel, out=dest[dest_sel])
            return
        else:
            with without_mask(self.on_gap) as choice:
                values = self.read(source_sel, on_gap=choice)
        converted = keeping_mask(lambda cells: cast_clipped(cells, dest.dtype), values)
        try:
            dest[dest_sel] = converted
        except ValueError as error:
            raise TypeError(f"cannot broadcast {source.shape} to {target.shape}") from error

    def _in_memory(self, array: NDArray[Any], sel: Any) -> tuple[NDArray[Any], Any]:
        return (array, ...) if sel is None else for_numpy(array, self._ordered(sel, array.shape))

    def coverage(self, sel: Any = ...) -> Coverage:
        """Which cells of an index or a `Box` were written how often, from metadata alone.

        >>> dataset.coverage(np.s_[:, 100:200]).complete
        True
        """
        self._file._check_open()
        return find_coverage(self._node.lazy_table(), select(sel, self._require_shape()), self)

    def __dask_tokenize__(self) -> tuple[Any, ...]:
        from hyperslab._interop.dask_arrays import token

        return token(self)

    def astype(self, dtype: DTypeLike) -> TypeView:
        """A view whose reads have another type: ``dataset.astype("f8")[:10]``."""
        return TypeView(self, np.dtype(dtype))

    def asstr(self, encoding: str | None = None, errors: str = "strict") -> StringView:
        """A view that reads strings as `str` instead of `bytes`: ``dataset.asstr()[()]``."""
        return StringView(self, encoding, errors)

    def fields(self, names: str | Sequence[str]) -> FieldsView:
        """A view of some fields of a record type: ``dataset.fields("x")[:10]``."""
        return FieldsView(self, names)

    def iter_chunks(self, sel: Any = None) -> Iterator[tuple[slice, ...]]:
        """The slices of each chunk or BP block, cut to the slices `sel` if they are given."""
        return chunk_slices(self, ... if sel is None else sel)

    def len(self) -> int:
        """The length of the first axis."""
        if not self.shape:
            raise TypeError(f"{self._label} has no length, since it has no axes")
        length: int = self.shape[0]
        return length

    __len__ = len

    def __iter__(self) -> Iterator[Any]:
        return rows_read_ahead(self, self.len())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        self._require_shape()
        return plain_array(self.read, self.on_gap, dtype, copy)

    def __setitem__(self, sel: Any, values: Any) -> None:
        self._file._check_open()
        if isinstance(sel, Box):
            sel = box_slices(sel, self._require_shape())[:-1]
        if type(values) is not np.ndarray:
            warn_if_masked(values, lambda: self._label)
        self._node.write(self._ordered(sel), values)

    def write_direct(
        self, source: NDArray[Any], source_sel: Any = None, dest_sel: Any = None
    ) -> None:
        """``self[dest_sel] = source[source_sel]``."""
        self._require_shape()
        if source_sel is not None:
            source, source_sel = self._in_memory(source, source_sel)
            source = source[source_sel]
        self[... if dest_sel is None else dest_sel] = source

    def resize(self, size: Any, axis: int | None = None) -> None:
        """Change the shape, or with `axis` the length of one axis, within `maxshape`."""
        self._file._check_open()
        if axis is not None:
            if not 0 <= axis < self.ndim:
                raise ValueError(f"{self._label} has no axis {axis}")
            size = (*self.shape[:axis], int(size), *self.shape[axis + 1 :])
        self._node.resize(tuple(size))

    def flush(self) -> None:
        """Flush the file."""
        self._file.flush()

    def __repr__(self) -> str:
        if not self:
            return "<closed hyperslab.Dataset>"
        shape = "no shape" if self.shape is None else f"shape {self.shape}"
        step = ""
        if self._node.step is not None and self._file._store.step_count > 1:
            step = f", step {self._node.step}"
            if self._step is None:
                step += f" (first of {len(self.steps)})"
        return f"<hyperslab.Dataset {self._name!r}: {shape}, type {self.dtype}{step}>"

    def _repr_html_(self) -> str:
        from hyperslab._display.html import dataset_html

        return dataset_html(self)
