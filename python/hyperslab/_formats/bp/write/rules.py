"""Checking each call against what BP can hold, so that nothing is refused only at the end."""

from __future__ import annotations

import math
import shutil
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.slabs import slab_cells, slabs
from hyperslab._formats.bp import notes
from hyperslab._formats.bp.write.operators import choose_operator
from hyperslab._formats.bp.write.types import STRING, bp_cells, bp_dtype, check_text, stored_kind
from hyperslab._writing.target import DatasetSpec, Target
from hyperslab._writing.values import Shape, as_cells, as_shape

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_MAX_AXES = 32
# h5py's options that tune HDF5 without changing any value, and those that ask for what BP lacks.
_HINTS = frozenset(
    {"track_times", "track_order", "fill_time", "rdcc_nslots", "rdcc_nbytes", "rdcc_w0"}
)
_REFUSED = frozenset({"fletcher32", "scaleoffset", "external", "dcpl", "dapl", "efile_prefix"})
_USED = frozenset({"chunks", "maxshape", "fillvalue", "compression", "compression_opts", "shuffle"})


class BpRules(Target):
    def check_name(self, label: str, path: str) -> None:
        check_text(label, f"{notes.ATTRIBUTES}/{path}", self.format)
        if path.partition("/")[0] == notes.ROOT:
            raise UnsupportedError(f"{label}: the name {notes.ROOT} is hyperslab's own")

    def check_link(self, label: str, link: Any) -> None:
        raise UnsupportedError(
            f"{label}: BP has no links and no named types. Group.copy stores a copy instead"
        )

    def new_dataset(
        self,
        label: str,
        shape: Any,
        dtype: DTypeLike | None,
        data: Any,
        options: dict[str, Any],
        earlier: DatasetSpec | None,
    ) -> tuple[DatasetSpec, NDArray[Any] | None]:
        if unknown := options.keys() - _USED - _HINTS - _REFUSED:
            raise TypeError(f"create_dataset() got an unexpected keyword argument {min(unknown)!r}")
        options = {name: value for name, value in options.items() if value is not None}
        if refused := [name for name in _REFUSED if options.get(name, False) is not False]:
            raise UnsupportedError(f"{label}: BP has nothing like HDF5's {min(refused)}")

        cells = None
        if data is not None:
            if dtype is None and earlier is not None and _widens(data, earlier.dtype):
                dtype = earlier.dtype
            cells = bp_cells(label, data, shape, dtype)
            shape, dtype = cells.shape, cells.dtype
        elif shape is None and dtype is None:
            raise TypeError(f"{label} needs data, or a shape")
        elif shape is None:
            raise UnsupportedError(f"{label} has no shape, which BP cannot hold")
        shape = as_shape(shape)
        dtype = bp_dtype(label, np.dtype("f4" if dtype is None else dtype))
        if len(shape) > _MAX_AXES or math.prod(shape) >> 63:
            raise ValueError(f"{label}: the shape {shape} has too many axes or cells")

        spec = DatasetSpec(shape, dtype, *self._settings(label, shape, dtype, options))
        self.check_cells(label, spec, spec.blank(()))
        if earlier is not None:
            _check_same_kind(label, earlier, spec)
        return spec, cells

    def _settings(
        self, label: str, shape: Shape, dtype: np.dtype[Any], options: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """A spec's properties and options."""
        properties: dict[str, Any] = {}
        operator = None
        if not shape and any(map(options.get, ("chunks", "maxshape", "compression"))):
            raise TypeError(f"{label} is a scalar, which has no chunks, maxshape or compression")
        if options.get("compression", False) is not False:
            settings = options.get("compression_opts")
            operator = choose_operator(
                label, options["compression"], settings, options.get("shuffle"), dtype
            )
            properties["compression"] = operator[0]
        if any(map(options.get, ("chunks", "maxshape", "compression"))):
            limits = options.get("maxshape", shape)
            limits = properties["maxshape"] = tuple(limits) if np.iterable(limits) else (limits,)
            if len(limits) != len(shape) or any(
                most is not None and most < n for n, most in zip(shape, limits, strict=True)
            ):
                raise ValueError(f"{label}: maxshape {limits} does not hold the shape {shape}")
            properties["chunks"] = _chunk_shape(label, options.get("chunks", True), shape, dtype)
        if "fillvalue" in options:
            properties["fillvalue"] = as_cells(options["fillvalue"], dtype).reshape(())[()]
            if math.prod(shape) * dtype.itemsize > shutil.disk_usage(self.request.path).free:
                raise UnsupportedError(
                    f"{label}: BP has no fill value, so it is written into all gaps, and the disk "
                    f"has no room for the shape {shape}. Leave out fillvalue to store it sparsely"
                )
        return properties, {"operator": operator}

    def check_cells(self, label: str, spec: DatasetSpec, cells: NDArray[Any]) -> None:
        if spec.dtype.kind not in "biu":
            bp_dtype(label, spec.dtype)  # Another program may have written any type.
        if spec.dtype == STRING:
            if spec.shape:
                raise UnsupportedError(
                    f"{label}: BP holds single strings, but no arrays of them. An attribute can "
                    "hold a list of strings, and HDF5 can hold both"
                )
            for text in cells.flat:
                check_text(label, text, self.format)

    def new_attribute(
        self, label: str, name: str, value: Any, shape: Any, dtype: DTypeLike | None, earlier: Any
    ) -> Any:
        if not name:
            raise ValueError(f"{label} needs a name")
        if "/" in name or name == ".":
            raise UnsupportedError(f"{label}: in BP such a name would be a path")
        self.check_name(label, name)
        if dtype is None and earlier is not None and _widens(value, earlier.dtype):
            dtype = earlier.dtype
        cells = bp_cells(label, value, shape, dtype)
        if cells.dtype == STRING:
            for text in cells.flat:
                check_text(label, text, self.format)
            cells = np.array(cells.tolist(), "S").reshape(cells.shape)
        if earlier is not None and stored_kind(earlier.dtype) != stored_kind(cells.dtype):
            raise UnsupportedError(
                f"{label} is {stored_kind(earlier.dtype)} in a finished step, and BP cannot "
                f"change that to {stored_kind(cells.dtype)}"
            )
        return cells.copy()[()]


def _chunk_shape(label: str, chunks: Any, shape: Shape, dtype: np.dtype[Any]) -> Shape:
    """It only guides `Dataset.iter_chunks`: a block is whatever one call writes."""
    if isinstance(chunks, bool):
        return next(slabs((0,) * len(shape), tuple(n or 1024 for n in shape), slab_cells(dtype)))[1]
    counts = as_shape(chunks)
    if len(counts) != len(shape) or 0 in counts:
        raise ValueError(f"{label}: chunks {counts} do not suit the shape {shape}")
    return counts


def _widens(value: Any, dtype: np.dtype[Any]) -> bool:
    """Whether a Python number, as in ``time = 1`` after ``time = 0.5``, fits an earlier type."""
    if type(value) not in (int, float) or dtype.kind not in "iufc":
        return False
    try:
        with np.errstate(all="ignore"):
            return bool(np.array(value, dtype).item() == value)
    except (OverflowError, ValueError):
        return False


def _check_same_kind(label: str, earlier: DatasetSpec, spec: DatasetSpec) -> None:
    def kind(of: DatasetSpec) -> str:
        return f"{'string' if of.dtype.hasobject else of.dtype.name} with {len(of.shape)} axes"

    if kind(earlier) != kind(spec):
        raise UnsupportedError(
            f"{label} is {kind(earlier)} in a finished step, and BP cannot change that to "
            f"{kind(spec)}"
        )
    if earlier.options and earlier.options != spec.options:
        raise UnsupportedError(f"{label} must keep the compression of its earlier steps")
