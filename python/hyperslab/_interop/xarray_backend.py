"""``xarray.open_dataset(path, engine="hyperslab")``."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from hyperslab._base.errors import UnsupportedError, warn
from hyperslab._base.masks import without_mask
from hyperslab._base.netcdf import is_netcdf_dimension
from hyperslab._base.paths import relative
from hyperslab._base.policy import OnGap, OnOverlap
from hyperslab._base.text import decoded
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._objects.group import Group
from hyperslab._objects.mesh import MeshAxis, is_mesh, mesh_axes
from hyperslab._objects.tree import (
    attributes_of,
    member_at,
    member_of,
    names_in,
    walk,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Those of HDF5's dimension scales and of netCDF-4, which the dimensions replace.
_BOOKKEEPING = frozenset(
    {
        "DIMENSION_LABELS",
        "DIMENSION_LIST",
        "REFERENCE_LIST",
        "_NCProperties",
        "_Netcdf4Coordinates",
        "_Netcdf4Dimid",
        "_nc3_strict",
    }
)


class HyperslabBackend(BackendEntrypoint):  # type: ignore[misc]
    """Opens one group lazily. Reads check coverage, as everywhere in hyperslab.

    Args:
        group: Its path in the file.
        step: Show this step alone. By default, datasets in several steps get a dimension ``step``.
        on_gap: As in `Dataset.read`, except that ``"mask"`` gives NaN, and so floats. 64-bit
            integers without gaps keep their type.
        on_overlap, fill_value: As in `Dataset.read`.
        threads, filesystem: As in `File`.

    >>> fields = xarray.open_dataset("sim.bp", engine="hyperslab", group="data/0/fields")
    >>> fields["E_y"].sel(z=0, method="nearest").plot()
    """

    description = "Open ADIOS2 BP, HDF5 and NumPy files lazily, with coverage checks"
    supports_groups = True

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        """Only BP, since other back ends are the usual choice for the rest."""
        if not isinstance(filename_or_obj, str | os.PathLike):
            return False
        return os.fsdecode(filename_or_obj).rstrip("/").endswith((".bp", ".bp3", ".bp4", ".bp5"))

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        group: str | None = None,
        step: int | None = None,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap = "warn",
        fill_value: Any = None,
        threads: int | None = None,
        filesystem: Any = None,
        mask_and_scale: Any = True,
        decode_times: Any = True,
        decode_timedelta: Any = None,
        decode_coords: Any = True,
        concat_characters: Any = True,
        use_cftime: Any = None,
    ) -> Any:
        return _open_group(
            filename_or_obj,
            {},
            drop_variables=drop_variables,
            group=group,
            step=step,
            on_gap=on_gap,
            on_overlap=on_overlap,
            fill_value=fill_value,
            threads=threads,
            filesystem=filesystem,
            mask_and_scale=mask_and_scale,
            decode_times=decode_times,
            decode_timedelta=decode_timedelta,
            decode_coords=decode_coords,
            concat_characters=concat_characters,
            use_cftime=use_cftime,
        )

    def open_groups_as_dict(
        self, filename_or_obj: Any, *, group: str | None = None, **options: Any
    ) -> dict[str, Any]:
        with File(
            filename_or_obj, step=options.get("step"), filesystem=options.get("filesystem")
        ) as file:
            top = member_at(file, group or "/")
            paths = {
                "/" + member.path.removeprefix(top.path).lstrip("/"): member.path
                for depth, member in walk(top)
                if depth == 0 or _is_node(member.item, member.link)
            }
        # In a tree, a dimension's name must mean what it does in the groups above.
        dimensions: dict[str, dict[_Axis, str]] = {}
        groups = {}
        for name, path in paths.items():
            dimensions[name] = dict(dimensions.get(posixpath.dirname(name), {}))
            groups[name] = _open_group(filename_or_obj, dimensions[name], group=path, **options)
        return groups

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> Any:
        groups = self.open_groups_as_dict(filename_or_obj, **options)
        tree = xarray.DataTree.from_dict(groups)
        for path, dataset in groups.items():
            tree[path].set_close(dataset.close)
        return tree


def _open_group(
    path: Any,
    dimensions: dict[_Axis, str],
    *,
    drop_variables: str | Iterable[str] | None = None,
    group: str | None = None,
    step: int | None = None,
    on_gap: OnGap | None = None,
    on_overlap: OnOverlap = "warn",
    fill_value: Any = None,
    threads: int | None = None,
    filesystem: Any = None,
    **decoders: Any,
) -> Any:
    """`dimensions` has the names that are given already, and gets the new ones."""
    dropped = {drop_variables} if isinstance(drop_variables, str) else set(drop_variables or ())
    file = File(
        path,
        step=step,
        on_gap=on_gap,
        on_overlap=on_overlap,
        threads=threads,
        filesystem=filesystem,
    )
    try:
        top, top_name = file[group or "/"], posixpath.basename(relative(group or ""))
        if not isinstance(top, Group):
            raise TypeError(f"{file.filename}: group={group!r} must name a group")
        arrays = [(name, item) for name, item in _arrays_in(top, top_name) if name not in dropped]
        # The plain name "step" goes to the datasets with the most steps.
        arrays.sort(key=lambda pair: -len(pair[1].steps) if isinstance(pair[1], Dataset) else -1)
        builder = _Builder(dimensions, fill_value, has_steps=step is None)
        for name, item in arrays:
            builder.add(name, item)
        stored = builder.finish(_attributes(top))
        result = xarray.decode_cf(stored, drop_variables=dropped, **decoders)
    except BaseException:
        file.close()
        raise
    result.set_close(file.close)
    return result


def _is_node(item: Any, link: Any) -> bool:
    """Mesh records and constants are variables of the group above."""
    return isinstance(item, Group) and not (link or is_mesh(item) or _is_constant(item))


def _is_constant(item: Any) -> bool:
    """openPMD stores a component that has one value everywhere as an empty group."""
    return isinstance(item, Group) and {"value", "shape"} <= item.attrs.keys() and not len(item)


def _arrays_in(group: Group, group_name: str) -> Iterator[tuple[str, Dataset | Group]]:
    # A bare component name, such as x, would clash with the axis.
    prefix = f"{group_name}_" if is_mesh(group) else ""
    for name in names_in(group):
        _, _, item, _, error = member_of(group, name)
        if error is not None:
            _leave_out(group, name, str(error))
        elif isinstance(item, Dataset) or _is_constant(item):
            yield prefix + name, item
        elif isinstance(item, Group) and is_mesh(item) and not prefix:
            yield from _arrays_in(item, name)


def _leave_out(item: Group | Dataset, name: str, reason: str) -> None:
    warn(f"{item.file.filename}: {name} is left out: {reason}", UserWarning)


def _attributes(item: Group | Dataset) -> dict[str, Any]:
    values = attributes_of(item)
    is_scale = decoded(values.get("CLASS")) == "DIMENSION_SCALE"
    hidden = _BOOKKEEPING | {"CLASS", "NAME"} if is_scale else _BOOKKEEPING
    return {
        name: _attribute(value, is_netcdf=_is_netcdf(item))
        for name, value in values.items()
        if name not in hidden and not isinstance(value, Exception)
    }


def _is_netcdf(item: Group | Dataset) -> bool:
    return "_NCProperties" in item.file.attrs or "DIMENSION_LIST" in item.attrs


def _attribute(value: Any, *, is_netcdf: bool) -> Any:
    if is_netcdf and np.shape(value) == (1,):
        value = value[0]  # netCDF has no scalar attributes.
    if isinstance(value, bytes):
        return decoded(value)
    if isinstance(value, np.ndarray) and value.dtype.kind == "S" and value.ndim == 1:
        return [decoded(text) for text in value]
    return value


class _LazyArray(BackendArray):  # type: ignore[misc]
    def __init__(self, dataset: Dataset, fill_value: Any, *, over_steps: bool) -> None:
        self._dataset = dataset
        self._over_steps = over_steps
        self._fill_value = fill_value
        self.shape = dataset.history.shape if over_steps else dataset.shape
        self.dtype = dataset.dtype
        if dataset.on_gap == "mask" and self.dtype.kind in "biu" and self._may_be_floats():
            self.dtype = np.result_type(self.dtype, np.float32)

    def _may_be_floats(self) -> bool:
        """No float holds every 64-bit integer, so those make way for NaN only if they have gaps."""
        dataset = self._dataset
        if dataset.dtype.itemsize < 8:
            return True
        steps = dataset.steps if self._over_steps else ()
        each = [dataset._at_step(step) for step in steps] or [dataset]
        return not all(one.coverage().complete for one in each)

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._read
        )

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        """Each list in `key` applies to its own axis, where NumPy would pair them."""
        source = self._dataset.history if self._over_steps else self._dataset
        kept = [i for i, item in enumerate(key) if isinstance(item, slice | np.ndarray)]
        lists = [i for i in kept if isinstance(key[i], np.ndarray)]
        index = [item if i in kept else slice(item, item + 1 or None) for i, item in enumerate(key)]
        if len(lists) > 1:
            crossed = np.ix_(*(key[i] for i in lists))
            for i, picks in zip(lists, crossed, strict=True):
                index[i] = picks
        gap: Any = {"f": np.nan, "c": np.nan, "M": "NaT", "m": "NaT"}.get(self.dtype.kind)
        if gap is not None and self._dataset.on_gap == "mask":
            values = self._with_gaps_as(gap, source.read((*index, ...)))
        else:
            with without_mask(self._dataset.on_gap) as choice:
                values = source.read((*index, ...), on_gap=choice, fill_value=self._fill_value)
        if lists and lists[-1] - lists[0] >= len(lists):
            values = np.moveaxis(values, range(len(lists)), lists)
        return np.asarray(values).reshape([values.shape[i] for i in kept])

    def _with_gaps_as(self, gap: Any, masked: Any) -> NDArray[Any]:
        stored = masked.data
        cells: NDArray[Any] = stored.astype(self.dtype)
        if stored.dtype != self.dtype and stored.dtype.itemsize == 8:
            rounded = (cells.astype(np.longdouble) != stored.astype(np.longdouble)) & ~masked.mask
            if rounded.any():
                raise UnsupportedError(
                    f'{self._dataset._label} has gaps, which on_gap="mask" shows as NaN, but no '
                    f'float holds its value {stored[rounded][0]}. Use on_gap="fill"'
                )
        cells[masked.mask] = gap
        return cells


class _Axis(NamedTuple):
    """Variables share a dimension where this is equal."""

    name: str | None
    size: int
    meaning: Hashable = None


class _Builder:
    def __init__(self, dimensions: dict[_Axis, str], fill_value: Any, *, has_steps: bool) -> None:
        self._fill_value = fill_value
        self._has_steps = has_steps
        self._dimensions = dimensions
        self._variables: dict[str, Any] = {}
        self._coordinates: dict[str, Any] = {}
        #: For each dimension of a mesh, where each variable's points lie on it.
        self._grids: dict[str, dict[str, MeshAxis]] = {}

    def add(self, name: str, item: Dataset | Group) -> None:
        attributes = _attributes(item)
        if not is_mesh(item) and is_mesh(item.parent):
            attributes = _attributes(item.parent) | attributes
        steps = item.steps if isinstance(item, Dataset) and self._has_steps else ()
        encoding: dict[str, Any] = {}
        if isinstance(item, Group):
            shape = tuple(np.atleast_1d(attributes.pop("shape")).tolist())
            data = np.broadcast_to(attributes.pop("value"), shape)
        elif is_netcdf_dimension(item.attrs):
            return
        elif reason := _obstacle(item, steps):
            _leave_out(item, item.name, reason)
            return
        else:
            shape = item.shape
            lazy = _LazyArray(item, self._fill_value, over_steps=len(steps) > 1)
            data = indexing.LazilyIndexedArray(lazy)

        dimensions = self._array_dimensions(name, item, shape)
        if isinstance(item, Dataset) and item.chunks:
            encoding["preferred_chunks"] = dict(zip(dimensions, item.chunks, strict=True))
        if len(steps) > 1:
            dimensions.insert(0, self._dimension(_Axis("step", len(steps), steps), dimensions))
            self._coordinates[dimensions[0]] = np.array(steps)
            encoding.setdefault("preferred_chunks", {})[dimensions[0]] = 1
        self._variables[name] = xarray.Variable(dimensions, data, attributes, encoding)

    def _array_dimensions(
        self, name: str, item: Dataset | Group, shape: tuple[int, ...]
    ) -> list[str]:
        mesh = mesh_axes(item, len(shape))
        names: list[str] = []
        for place, size in enumerate(shape):
            if mesh is None:
                axis = _Axis(_scale_name(item, place), size)
            else:
                axis = _Axis(mesh[place].label, size, mesh[place]._replace(position=0))
            names.append(self._dimension(axis, names))
            if mesh is not None and mesh[place].spacing is not None:
                self._grids.setdefault(names[-1], {})[name] = mesh[place]
        return names

    def _dimension(self, axis: _Axis, taken: list[str]) -> str:
        # A variable cannot have one dimension twice.
        while self._dimensions.get(axis) in taken:
            axis = axis._replace(meaning=(axis.meaning,))
        if axis not in self._dimensions:
            used, number = set(self._dimensions.values()), int(axis.name is not None)
            name = axis.name
            while name is None or name in used:
                name, number = f"{axis.name or 'dim'}_{number}", number + 1
            self._dimensions[axis] = name
        return self._dimensions[axis]

    def finish(self, attributes: dict[str, Any]) -> Any:
        sizes = {name: axis.size for axis, name in self._dimensions.items()}
        for dimension, axes in self._grids.items():
            shared = next(iter(axes.values()))
            if len(set(axes.values())) > 1:  # a staggered grid
                shared = shared._replace(position=0)
            named = {f"{dimension}_{name}": axis for name, axis in axes.items() if axis != shared}
            for name, axis in ({dimension: shared} | named).items():
                assert axis.spacing is not None
                points = axis.offset + (np.arange(sizes[dimension]) + axis.position) * axis.spacing
                self._coordinates[name] = dimension, points, {"units": "m"}
        # A dataset that is named like a coordinate, such as "step", must not hide it.
        variables = {
            f"{name}_values" if name in self._coordinates else name: variable
            for name, variable in self._variables.items()
        }
        return xarray.Dataset(variables, self._coordinates, attributes)


def _obstacle(dataset: Dataset, steps: tuple[int, ...]) -> str | None:
    if dataset.shape is None or dataset.dtype.subdtype:
        return "it is no plain array with a shape; read it with hyperslab.File"
    for step in steps[1:]:
        later = dataset._at_step(step)
        if (later.shape, later.dtype) != (dataset.shape, dataset.dtype):
            return "its shape or type changes between steps; open one step with step="
    return None


def _scale_name(item: Dataset | Group, place: int) -> str | None:
    """What HDF5's dimension scales or labels call an axis."""
    if not item._format.has_dimension_scales or not isinstance(item, Dataset):
        return None
    if place == 0 and decoded(item.attrs.get("CLASS")) == "DIMENSION_SCALE":
        return item.name.rpartition("/")[2]
    if item.attrs.keys().isdisjoint({"DIMENSION_LIST", "DIMENSION_LABELS"}):
        return None
    dimension = item.dims[place]
    name: str = dimension[0].name.rpartition("/")[2] if len(dimension) else dimension.label
    return name or None
