"""Arrays as xarray's variables, with their dimensions and coordinates."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray
from xarray.core import indexing

from hyperslab._interop.xarray_arrays import JoinedSteps, LazyArray, Padded, Reopener, Texts
from hyperslab._interop.xarray_attributes import DECODING, is_same, split_by_change
from hyperslab._interop.xarray_netcdf import is_text
from hyperslab._interop.xarray_steps import State, Survey, leave_out
from hyperslab._objects.mesh import MeshAxis

#: The coordinates tell how these change.
_GRID = frozenset({"gridGlobalOffset", "gridSpacing", "gridUnitSI", "position"})
# Each of Dask's chunks is a task, which costs more than reading a small block.
_FEW_CHUNKS = 64
_SMALL_CHUNK_BYTES = 4 << 20


class Axis(NamedTuple):
    """Variables share a dimension where this is equal."""

    name: str | None
    size: int
    meaning: Hashable = None


class _Grid(NamedTuple):
    """Where a variable's points lie on a dimension: once, or for each place on `steps`."""

    axes: tuple[MeshAxis, ...]
    steps: str | None

    def unstaggered(self) -> _Grid:
        return self._replace(axes=tuple(axis._replace(position=0) for axis in self.axes))


class Builder:
    """`dimensions` has the names that are given already, and gets the new ones."""

    def __init__(
        self,
        file: Reopener,
        survey: Survey,
        dimensions: dict[Axis, str],
        fill_value: Any,
        decoders: dict[str, Any],
    ) -> None:
        self._file, self._survey, self._dimensions = file, survey, dimensions
        self._fill_value, self._decoders = fill_value, decoders
        self._is_series = file.get()._store.is_series
        self._has_steps = file.get()._step is None
        self._variables: dict[str, Any] = {}
        self._coordinates: dict[str, Any] = {}
        #: Coordinates that give way to a variable of their name.
        self._extras: dict[str, Any] = {}
        self._grids: dict[str, dict[str, _Grid]] = {}
        self._unlimited: set[str] = set()

    def build(self, attributes: dict[str, Any]) -> Any:
        """`attributes` are the group's, for want of any step."""
        survey = self._survey
        # The plain name "step" goes to the datasets with the most steps.
        for name, (path, states) in sorted(
            survey.arrays.items(), key=lambda pair: self._rank(pair[1][1])
        ):
            if reason := _obstacle(states):
                leave_out(self._file.get(), path, reason)
            elif states:
                self._add(name, path, states)
        if survey.group_attributes:
            attributes, varying = split_by_change(list(survey.group_attributes.values()))
            if varying:
                self._add_columns("", varying, self._step_dimension(list(survey.group_attributes)))
        if self._is_series and not self._has_steps:
            self._add_clock(list(survey.clocks), None)
        self._add_grids()
        # A dataset that is named like a coordinate, such as "step", must not hide it.
        variables = {
            f"{name}_values" if name in self._coordinates else name: variable
            for name, variable in self._variables.items()
        }
        extras = {name: extra for name, extra in self._extras.items() if name not in variables}
        result = xarray.Dataset(variables, extras | self._coordinates, attributes)
        if survey.dimensions is not None:
            result.encoding["unlimited_dims"] = self._unlimited
        return result

    def _rank(self, states: list[State]) -> int:
        return -len(states) if self._is_over_steps(states) else -1

    def _is_over_steps(self, states: list[State]) -> bool:
        if self._is_series:
            return self._has_steps
        if len(states) < 2 or any(state.dataset is not None for state in states):
            return len(states) > 1
        return len(_runs(states)) > 1 or bool(split_by_change([s.attributes for s in states])[1])

    def _add(self, name: str, path: str, states: list[State]) -> None:
        steps = None
        if self._is_over_steps(states):
            steps = self._step_dimension([state.step for state in states])
        else:
            states = states[:1]
        dimensions = self._array_dimensions(name, states, steps)
        runs = _runs(states)
        parts = [self._variable(path, run, dimensions, steps is not None) for run in runs]
        each = [state.attributes for state in states]
        if any(_decodes_otherwise(run[0], states[0]) for run in runs):
            parts = [self._decoded(name, part) for part in parts]
            each = [
                {key: value for key, value in state.attributes.items() if key not in part.encoding}
                for run, part in zip(runs, parts, strict=True)
                for state in run
            ]
        variable = parts[0]
        if len(parts) > 1:
            try:
                variable = xarray.Variable(
                    dimensions, indexing.LazilyIndexedArray(JoinedSteps(parts))
                )
            except TypeError:
                leave_out(self._file.get(), path, _CHANGES)
                return
        variable.attrs, varying = split_by_change(each)
        if steps is not None:
            shown = varying.keys() - _GRID if states[0].axes else varying.keys()
            self._add_columns(f"{name}_", {key: varying[key] for key in sorted(shown)}, steps)
        if states[0].dimensions is not None and "least_significant_digit" in variable.attrs:
            key = "least_significant_digit"  # how it was rounded, as xarray's own engines have it
            variable.encoding[key] = variable.attrs.pop(key)
        stored = next((state.dataset for state in states if state.dataset is not None), None)
        if stored is not None and (stored.chunks or steps):
            chunk = (*[1] * (steps is not None), *(stored.chunks or stored.shape))
            merged = _merged(chunk, variable.shape, stored.dtype.itemsize)
            named = dimensions if stored.chunks else dimensions[:1]
            variable.encoding["preferred_chunks"] = dict(zip(named, merged, strict=False))
        self._variables[name] = variable

    def _variable(
        self, path: str, run: list[State], dimensions: list[str], over_steps: bool
    ) -> Any:
        first, steps = run[0], [state.step for state in run] if over_steps else None
        encoding = {}
        if first.dataset is None:
            data = np.broadcast_to(first.value, (*[len(run)] * over_steps, *(first.shape or ())))
        else:
            lazy: Any = LazyArray(self._file, path, first.dataset, steps, self._fill_value)
            if first.shape is not None and first.shape != first.dataset.shape:
                lazy = Padded(lazy, first.shape)
            if first.dimensions is not None and is_text(first.dtype):
                lazy, encoding = Texts(lazy, first.attributes.get("_Encoding")), {"dtype": str}
            data = indexing.LazilyIndexedArray(lazy)
        decoding = {key: value for key, value in first.attributes.items() if key in DECODING}
        return xarray.Variable(dimensions, data, decoding, encoding)

    def _decoded(self, name: str, part: Any) -> Any:
        """The attributes that decoding has used are then in its `encoding`."""
        decoders = self._decoders | {"concat_characters": False}
        return xarray.decode_cf(xarray.Dataset({name: part}), **decoders).variables[name]

    def _step_dimension(self, steps: list[int]) -> str:
        name = self._dimension(Axis("step", len(steps), tuple(steps)), [])
        if name not in self._coordinates:
            self._coordinates[name] = np.array(steps)
            self._add_clock(steps, name)
        return name

    def _add_clock(self, steps: list[int], dimension: str | None) -> None:
        """The coordinates ``iteration`` and ``time``, numbered as their dimension is."""
        clocks, number = self._survey.clocks, (dimension or "").removeprefix("step")
        for name, attributes in (("iteration", {}), ("time", {"units": "s"})):
            values = [getattr(clocks.get(step), name, None) for step in steps]
            if any(value is not None for value in values):
                column = np.array([np.nan if value is None else value for value in values])
                self._extras[name + number] = (
                    (dimension, column, attributes) if dimension else ((), column[0], attributes)
                )

    def _add_columns(self, prefix: str, columns: dict[str, Any], steps: str) -> None:
        for key, column in columns.items():
            dimensions = [steps]
            if column.ndim > 1:
                dimensions.append(self._dimension(Axis(f"{key}_item", column.shape[1]), []))
            self._extras.setdefault(prefix + key, (dimensions, column))

    def _array_dimensions(self, name: str, states: list[State], steps: str | None) -> list[str]:
        first = states[0]
        names = [] if steps is None else [steps]
        for place, size in enumerate(first.shape or ()):
            if first.axes is None:
                own, _, is_unlimited = first.dimensions[place] if first.dimensions else (None, 0, 0)
                # netCDF lets a variable have one dimension twice.
                names.append(self._dimension(Axis(own, size), [] if own else names))
                self._unlimited.update(names[-1:] if is_unlimited else ())
                continue
            axes = tuple(state.axes[place] for state in states if state.axes)
            grid = _Grid(axes, steps) if len(set(axes)) > 1 else _Grid(axes[:1], None)
            names.append(self._dimension(Axis(axes[0].label, size, grid.unstaggered()), names))
            if all(axis.spacing is not None for axis in axes):
                self._grids.setdefault(names[-1], {})[name] = grid
        return names

    def _dimension(self, axis: Axis, taken: list[str]) -> str:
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

    def _add_grids(self) -> None:
        sizes = {name: axis.size for axis, name in self._dimensions.items()}
        for dimension, grids in self._grids.items():
            shared = next(iter(grids.values()))
            if len(set(grids.values())) > 1:
                shared = shared.unstaggered()
            named = {f"{dimension}_{name}": grid for name, grid in grids.items() if grid != shared}
            for name, (axes, steps) in ({dimension: shared} | named).items():
                rows = [axis.points(np.arange(sizes[dimension])) for axis in axes]
                units = {"units": axes[0].unit or "1"}
                self._coordinates[name] = (
                    ((steps, dimension), np.array(rows), units)
                    if steps
                    else (dimension, rows[0], units)
                )


_CHANGES = "its shape or type changes between steps; open one step with step="


def _obstacle(states: list[State]) -> str | None:
    if any(state.shape is None or state.dtype.subdtype for state in states):
        return "it is no plain array with a shape; read it with hyperslab.File"
    forms = {(s.shape, tuple((axis.label, axis.unit) for axis in s.axes or ())) for s in states}
    types = {state.dtype for state in states if state.dataset is not None}
    return _CHANGES if len(forms) > 1 or len(types) > 1 else None


def _decodes_otherwise(a: State, b: State) -> bool:
    keys = DECODING & {*a.attributes, *b.attributes}
    return not all(is_same(a.attributes.get(key), b.attributes.get(key)) for key in keys)


def _runs(states: list[State]) -> list[list[State]]:
    """Steps in a row that can be read and decoded as one array."""
    runs = [states[:1]]
    for state in states[1:]:
        last = runs[-1][-1]
        is_alike = state.value is last.value or is_same(state.value, last.value)
        if is_alike and not _decodes_otherwise(state, last):
            runs[-1].append(state)
        else:
            runs.append([state])
    return runs


def _merged(chunk: Sequence[int], shape: Sequence[int], cell_bytes: int) -> list[int]:
    """Whole blocks, doubled along the last axes first, for as long as they are many and small."""
    merged = [max(length, 1) for length in chunk]
    for axis in reversed(range(len(shape))):
        while (
            merged[axis] < shape[axis]
            and math.prod(merged) * cell_bytes < _SMALL_CHUNK_BYTES
            and math.prod(-(-n // m) for n, m in zip(shape, merged, strict=True)) > _FEW_CHUNKS
        ):
            merged[axis] = min(2 * merged[axis], shape[axis])
    return merged
