"""One dataset over its steps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hyperslab import _core
from hyperslab._base.box import Box
from hyperslab._base.masks import plain_array
from hyperslab._base.policy import OnGap, OnOverlap
from hyperslab._base.selection import Selection, coordinates, select
from hyperslab._engine.composed import StackedNode
from hyperslab._engine.reading import deliver
from hyperslab._objects.array import Array

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from hyperslab._engine.coverage import Coverage
    from hyperslab._engine.nodes import DatasetNode
    from hyperslab._objects.dataset import Dataset
    from hyperslab._objects.dataset_views import TypeView
    from hyperslab._objects.file import File


class _Picked(NamedTuple):
    selection: Selection
    #: One in which the index means that selection.
    shape: tuple[int, ...]
    #: For each pick of the first axis.
    steps: list[int]
    tables: dict[int, _core.Table]
    #: The dataset in one of those steps.
    model: DatasetNode
    core_reads: bool


class History(Array):
    """A dataset with a leading axis over its `steps`. `Dataset.history` makes it.

    >>> dataset.history[:, 10, 20]  # one cell in every step
    >>> dataset.history[-1]         # the whole array in the last step that holds it
    >>> dataset.history.reduce("mean", axis=0)

    Where the shape changes between steps, an index must pick the same cells in all that it reads.
    Those steps must share a type, which is the result's.
    """

    #: Some of the dataset's steps, if it is not over all.
    _only: Sequence[int] | None = None

    def __init__(self, dataset: Dataset, only: Sequence[int] | None = None) -> None:
        self._dataset, self._only = dataset, only

    @property
    def _steps(self) -> Sequence[int]:
        self._dataset.file._check_open()
        return self._dataset._node.steps() if self._only is None else self._only

    def __len__(self) -> int:
        return len(self._steps)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of steps, then the dataset's own shape."""
        return (len(self), *self._dataset._require_shape())

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dataset.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def _file(self) -> File:  # type: ignore[override]
        return self._dataset.file

    def __getitem__(self, sel: Any) -> Any:
        return self.read(sel)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return plain_array(self.read, self._dataset.on_gap, dtype, copy)

    def __dask_tokenize__(self) -> tuple[Any, ...]:
        return "history", self._dataset.__dask_tokenize__(), self._only

    def read(
        self,
        sel: Any = ...,
        *,
        out: NDArray[Any] | None = None,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
    ) -> Any:
        """The long form of indexing, with the options of `Dataset.read`."""
        policy = self._dataset._policy(on_gap, on_overlap, fill_value)
        picked = self._pick(sel)
        model, selection = picked.model, picked.selection
        if selection.paired or not picked.core_reads or out is not None:
            choices: Any = {"on_gap": on_gap, "on_overlap": on_overlap, "fill_value": fill_value}
            return self._stack(picked).read(sel, out=out, **choices)
        # Step by step, an error names its step, and no table of all blocks is made.
        tables = [picked.tables[step] for step in picked.steps]
        read = _core.StackedRead(tables, selection.axes[1:], policy.options(model.dtype))
        return deliver(read, model.dtype, selection, None, policy, stacked=True)

    def coverage(self, sel: Any = ...) -> Coverage:
        """As `Dataset.coverage`. The first axis of its boxes counts in `steps`."""
        return self._as_dataset(sel).coverage(sel)

    def astype(self, dtype: DTypeLike) -> TypeView:
        """As `Dataset.astype`."""
        return self._as_dataset(...).astype(dtype)

    def _as_dataset(self, sel: Any) -> Dataset:
        return self._stack(self._pick(sel))

    def _stack(self, picked: _Picked) -> Dataset:
        dataset = self._dataset
        places = coordinates(picked.selection.axes[0]).tolist()
        tables = dict(zip(places, map(picked.tables.__getitem__, picked.steps), strict=True))
        tables = tables or {0: picked.model.table()}
        return dataset._with_node(
            StackedNode(
                dataset._node, self._steps, picked.model, tables, picked.shape, dataset._name
            )
        )

    def _pick(self, sel: Any) -> _Picked:
        dataset = self._dataset
        dataset._require_shape()
        steps = self._steps
        named = list(dict.fromkeys(_named_steps(steps, sel)))
        tables = dict(zip(named, dataset._node.tables(named), strict=True))
        selection, shape = self._select(sel, len(steps), tables)
        picked = [steps[place] for place in coordinates(selection.axes[0]).tolist()]
        model, *others = self._kinds({step: tables[step] for step in picked or named[:1]}) or [
            dataset._node
        ]
        for node in others:
            if node.dtype != model.dtype:
                raise ValueError(
                    f"{dataset._label} is {model.dtype} at step {model.step} but {node.dtype} at "
                    f"step {node.step}: pick steps of one type, or read each through File.steps"
                )
        return _Picked(
            selection,
            shape,
            picked,
            tables,
            model,
            all(node.core_reads for node in (model, *others)),
        )

    def _kinds(self, tables: dict[int, _core.Table]) -> list[DatasetNode]:
        """The dataset in each step whose shape or type is not that of the one before."""
        steps = list(tables)
        changes = _core.changes_of_kind(list(tables.values()))
        return [self._dataset._node.at_step(steps[place]) for place in changes]

    def _select(
        self, sel: Any, step_count: int, tables: dict[int, _core.Table]
    ) -> tuple[Selection, tuple[int, ...]]:
        steps, listed = list(tables), list(tables.values())
        shapes = {listed[i].shape: steps[i] for i in _core.changes_of_kind(listed)}
        if not shapes:
            return select(sel, self.shape), self.shape
        shape, step = shapes.popitem()
        selection = select(sel, (step_count, *shape))
        for other_shape, other_step in shapes.items():
            other = select(sel, (step_count, *other_shape))
            if other.shape != selection.shape or not all(
                map(np.array_equal, other.axes, selection.axes)
            ):
                raise ValueError(
                    f"{self._dataset._label} has the shape {other_shape} at step {other_step} but "
                    f"{shape} at step {step}: pick cells that all steps have, or read each step "
                    "through File.steps"
                )
        return selection, (step_count, *shape)

    def __repr__(self) -> str:
        return f"<history of {self._dataset._name!r} over {len(self)} steps>"


def _named_steps(steps: Sequence[int], sel: Any) -> Sequence[int]:
    """At least the steps that `sel` picks, found before their shapes are known."""
    if isinstance(sel, Box):
        sel = sel.slices
    first = sel[0] if isinstance(sel, tuple) and sel else sel
    if isinstance(first, slice):
        return steps[first]
    picks = np.asarray(first)
    if picks.dtype.kind not in "iu" and (picks.dtype != bool or picks.ndim != 1):
        return steps
    places = select(picks.ravel() if picks.ndim else first, (len(steps),)).axes[0]
    return [steps[place] for place in coordinates(places).tolist()]
