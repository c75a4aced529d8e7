"""Checking each call against what BP can hold, so that nothing is refused only at the end."""

from __future__ import annotations

import math
import shutil
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.real_h5py import is_empty
from hyperslab._base.slabs import slab_cells, slabs
from hyperslab._base.text_cells import STRING, text_fields
from hyperslab._engine.nodes import dtype_of
from hyperslab._formats.bp import notes
from hyperslab._formats.bp.write.operators import choose_operator
from hyperslab._formats.bp.write.types import (
    MAX_BP4_TEXT_BYTES,
    bp_cells,
    bp_dtype,
    check_text,
    is_fixed,
    is_native,
    is_string_attribute,
    no_shape,
    stored_kind,
    with_fixed_length,
)
from hyperslab._writing.target import DatasetSpec, Target
from hyperslab._writing.values import Shape, as_cells, as_shape

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_MAX_AXES = 32
# h5py's options that tune HDF5 without changing any value, and those that ask for what BP lacks.
_HINTS = frozenset(
    {"track_times", "track_order", "fill_time", "rdcc_nslots", "rdcc_nbytes", "rdcc_w0"}
    | {"allow_unknown_filter", "virtual_prefix"}
)
_REFUSED = frozenset({"fletcher32", "scaleoffset", "external", "dcpl", "dapl", "efile_prefix"})
_USED = frozenset({"chunks", "maxshape", "fillvalue", "compression", "compression_opts", "shuffle"})


class BpRules(Target):
    def check_name(self, label: str, path: str) -> None:
        check_text(label, f"{notes.ATTRIBUTES}/{path}", self.format)
        if path.partition("/")[0] == notes.ROOT:
            raise UnsupportedError(f"{label}: the name {notes.ROOT} is hyperslab's own")

    def check_link(self, label: str, link: Any) -> None:
        if type(link).__name__ != "SoftLink":
            raise UnsupportedError(
                f"{label}: BP has no hard or external links and no named types. Use a SoftLink, "
                "or store a copy with Group.copy"
            )
        if not link.path:
            raise ValueError(f"{label}: a link needs a path to lead to")
        check_text(label, link.path, self.format)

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
            raise no_shape(label)
        shape = as_shape(shape)
        dtype = bp_dtype(label, np.dtype("f4" if dtype is None else dtype), has_axes=bool(shape))
        if len(shape) + (not is_native(dtype)) > _MAX_AXES or math.prod(shape) >> 63:
            raise ValueError(f"{label}: the shape {shape} has too many axes or cells")

        spec = DatasetSpec(shape, dtype, *self._settings(label, shape, dtype, options))
        self.check_cells(label, spec, spec.blank(()))
        return self._following(label, earlier, spec), cells

    def new_empty(
        self, label: str, dtype: np.dtype[Any], earlier: DatasetSpec | None
    ) -> DatasetSpec:
        spec = replace(self.new_dataset(label, (0,), dtype, None, {}, None)[0], is_empty=True)
        return self._following(label, earlier, spec)

    def new_block(
        self, label: str, data: Any, options: dict[str, Any], earlier: DatasetSpec | None
    ) -> tuple[DatasetSpec, NDArray[Any]]:
        dtype = options.pop("dtype", None)
        if unknown := options.keys() - {"compression", "compression_opts", "shuffle"}:
            raise TypeError(f"append_block() got an unexpected keyword argument {min(unknown)!r}")
        spec, cells = self.new_dataset(label, None, dtype, np.atleast_1d(data), options, None)
        assert cells is not None
        self.check_cells(label, spec, cells)
        properties = {name: spec.properties[name] for name in {"compression"} & {*spec.properties}}
        spec = replace(spec, shape=(0,) * cells.ndim, properties=properties, is_local=True)
        return self._following(label, earlier, spec), cells

    def _following(self, label: str, earlier: DatasetSpec | None, spec: DatasetSpec) -> DatasetSpec:
        """In BP5, ADIOS2 takes a variable to have an operator in all steps or in none."""
        if earlier is None:
            return spec
        if _lasting(earlier) != _lasting(spec):
            raise UnsupportedError(
                f"{label} is {_kind(earlier)} already, and BP cannot change that to {_kind(spec)}"
            )
        if "operator" in spec.options:
            if self.format == "bp5" and "operator" not in earlier.options:
                raise UnsupportedError(
                    f"{label} was begun without compression, and BP5 cannot change that"
                )
            return spec
        if "operator" not in earlier.options:
            return spec
        properties = {**spec.properties, "compression": earlier.properties["compression"]}
        return replace(spec, properties=properties, options=earlier.options)

    def _settings(
        self, label: str, shape: Shape, dtype: np.dtype[Any], options: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """A spec's properties and options."""
        properties: dict[str, Any] = {}
        own: dict[str, Any] = {}
        if not shape and any(map(options.get, ("chunks", "maxshape", "compression"))):
            raise TypeError(f"{label} is a scalar, which has no chunks, maxshape or compression")
        if options.get("compression", False) is not False:
            settings = options.get("compression_opts")
            own["operator"] = choose_operator(
                label, options["compression"], settings, options.get("shuffle"), dtype, self.format
            )
            properties["compression"] = own["operator"][0]
        if any(map(options.get, ("chunks", "maxshape", "compression"))):
            limits = options.get("maxshape", shape)
            limits = properties["maxshape"] = tuple(limits) if np.iterable(limits) else (limits,)
            if len(limits) != len(shape) or any(
                most is not None and most < n for n, most in zip(shape, limits, strict=True)
            ):
                raise ValueError(f"{label}: maxshape {limits} does not hold the shape {shape}")
            properties["chunks"] = _chunk_shape(label, options.get("chunks", True), shape, dtype)
            if own and not isinstance(options.get("chunks", True), bool):
                own["chunks"] = properties["chunks"]
        if "fillvalue" in options:
            properties["fillvalue"] = as_cells(options["fillvalue"], dtype).reshape(())[()]
            if math.prod(shape) * dtype.itemsize > shutil.disk_usage(self.request.path).free:
                raise UnsupportedError(
                    f"{label}: BP has no fill value, so it is written into all gaps, and the disk "
                    f"has no room for the shape {shape}. Leave out fillvalue to store it sparsely"
                )
        return properties, own

    def check_cells(self, label: str, spec: DatasetSpec, cells: NDArray[Any]) -> None:
        dtype = spec.dtype
        if dtype.char == "g" and self.format == "bp4":
            raise UnsupportedError(f"{label}: adios2 writes no long doubles in BP4; use BP5")
        if dtype.kind not in "biufc":
            bp_dtype(label, dtype, has_axes=True)  # Another program may have written any type.
        for texts in text_fields(cells):
            for text in texts.flat:
                check_text(label, text, self.format if dtype == STRING and not spec.shape else None)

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
        if is_empty(value):
            cells = type(value)(value.dtype)
            bp_dtype(label, cells.dtype, has_axes=True)
        else:
            given = dtype_of(value) if dtype is None else np.dtype(dtype)
            cells = self._attribute_cells(label, bp_cells(label, value, shape, dtype))
            if given.kind == "S" and (dtype is not None or hasattr(value, "dtype")):
                cells = with_fixed_length(cells, given)
        if earlier is not None and stored_kind(earlier) != stored_kind(cells):
            raise UnsupportedError(
                f"{label} is {stored_kind(earlier)} in a finished step, and BP cannot change that "
                f"to {stored_kind(cells)}"
            )
        return cells

    def shown_attribute(self, value: Any) -> Any:
        if is_fixed(value):
            value = np.array(value.tolist(), "S").reshape(value.shape)
        return super().shown_attribute(value)

    def attribute_dtype(self, value: Any, root: Mapping[str, Any]) -> np.dtype[Any]:
        if is_empty(value) or not is_string_attribute(value):
            return dtype_of(value)
        return np.dtype("S") if "openPMD" in root else value.dtype if is_fixed(value) else STRING

    def _attribute_cells(self, label: str, cells: NDArray[Any]) -> Any:
        for texts in text_fields(cells):
            for text in texts.flat:
                check_text(label, text, None)
        if cells.dtype.kind in "OS":
            cells = np.array(cells.tolist(), "S").reshape(cells.shape)
            if self.format == "bp4" and cells.itemsize > MAX_BP4_TEXT_BYTES:
                check_text(label, max(cells.flat, key=len), self.format)
        # A scalar would lose the names of an enum.
        return cells.copy() if cells.dtype.metadata else cells.copy()[()]


def _chunk_shape(label: str, chunks: Any, shape: Shape, dtype: np.dtype[Any]) -> Shape:
    """Without compression it only guides `Dataset.iter_chunks`."""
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


def _lasting(spec: DatasetSpec) -> tuple[Any, ...]:
    """What a name keeps in all steps. Each step notes the width of its own strings."""
    has_width = spec.dtype.kind == "S" and not spec.is_local
    return spec.is_local, spec.is_empty, len(spec.shape), has_width, has_width or spec.dtype


def _kind(spec: DatasetSpec) -> str:
    if spec.is_empty:
        return f"an empty dataset of {spec.dtype}"
    kind = "a local array" if spec.is_local else "an array"
    cells = "strings" if spec.dtype == STRING else spec.dtype
    return f"{kind} of {cells} with {len(spec.shape)} axes"
