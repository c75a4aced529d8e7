"""One dataset over its steps."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.masks import masked_cells, plain_array
from hyperslab._base.policy import OnGap, OnOverlap, Policy
from hyperslab._base.selection import Selection, coordinates, select
from hyperslab._engine.reading import deliver, read_node

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._engine.nodes import DatasetNode
    from hyperslab._objects.dataset import Dataset


class History:
    """A dataset with a leading axis over its `steps`. `Dataset.history` makes it.

    >>> dataset.history[:, 10, 20]  # one cell in every step
    >>> dataset.history[-1]         # the whole array in the last step that holds it

    Where the shape changes between steps, an index must pick the same cells in all that it reads.
    Those steps must share a type, which is the result's.
    """

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return len(self._dataset.steps)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of steps, then the dataset's own shape."""
        return (len(self), *self._dataset._require_shape())

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dataset.dtype

    def __getitem__(self, sel: Any) -> Any:
        return self.read(sel)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return plain_array(self.read, self._dataset.on_gap, dtype, copy)

    def read(
        self,
        sel: Any = ...,
        *,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
    ) -> Any:
        """The long form of indexing, with the options of `Dataset.read`."""
        dataset = self._dataset
        policy = dataset._policy(on_gap, on_overlap, fill_value)
        dataset._require_shape()
        steps = np.array(dataset.steps)
        named = list(dict.fromkeys(steps[_step_index(sel)].ravel().tolist()))
        tables = dict(zip(named, dataset._node.tables(named), strict=True))
        selection = self._select(sel, len(steps), tables)
        picked = steps[coordinates(selection.axes[0])].tolist()
        nodes = self._kinds({step: tables[step] for step in picked or named[:1]})
        dtype = nodes[0].dtype if nodes else self.dtype
        for node in nodes:
            if node.dtype != dtype:
                raise ValueError(
                    f"{dataset._label} is {dtype} at step {nodes[0].step} but {node.dtype} at step "
                    f"{node.step}: pick steps of one type, or read each through File.steps"
                )
        if selection.paired or not all(node.core_reads for node in nodes or [dataset._node]):
            return self._read_step_by_step(selection, steps, dtype, policy)
        stacked = [tables[step] for step in picked]
        read = _core.StackedRead(stacked, selection.axes[1:], policy.options(dtype))
        return deliver(read, dtype, selection, None, policy, stacked=True)

    def _kinds(self, tables: dict[int, _core.Table]) -> list[DatasetNode]:
        """The dataset in each step whose shape or type is not that of the one before."""
        steps = list(tables)
        changes = _core.changes_of_kind(list(tables.values()))
        return [self._dataset._node.at_step(steps[place]) for place in changes]

    def _select(self, sel: Any, step_count: int, tables: dict[int, _core.Table]) -> Selection:
        listed = list(tables.values())
        shapes = {listed[i].shape: listed[i].step for i in _core.changes_of_kind(listed)}
        if not shapes:
            return select(sel, self.shape)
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
        return selection

    def _read_step_by_step(
        self, selection: Selection, steps: NDArray[Any], dtype: np.dtype[Any], policy: Policy
    ) -> Any:
        """For points and for strings: every selected cell is named by its coordinates."""
        result = np.empty(selection.shape, dtype)
        missing = np.zeros(selection.shape, bool)
        if result.size:
            values, masked = selection.view(result), selection.view(missing)
            unpaired = [a for a in range(len(selection.axes)) if a not in selection.paired]
            grids = []
            for axis, picks in enumerate(selection.axes):
                along = [1] * values.ndim
                along[unpaired.index(axis) - len(unpaired) if axis in unpaired else 0] = -1
                grids.append(np.broadcast_to(coordinates(picks).reshape(along), values.shape))
            for place in np.unique(grids[0]):
                here = grids[0] == place
                node = self._dataset._node.at_step(int(steps[place]))
                cells = read_node(node, (*(grid[here] for grid in grids[1:]), ...), None, policy)
                values[here], masked[here] = np.ma.getdata(cells), masked_cells(cells)
        if policy.on_gap == "mask":
            return selection.finish(np.ma.MaskedArray(result, missing, shrink=False))
        return selection.finish(result)

    def __repr__(self) -> str:
        return f"<history of {self._dataset.name!r} over {len(self)} steps>"


def _step_index(sel: Any) -> Any:
    """An index of at least the steps that `sel` picks, found before their shapes are known."""
    first = sel[0] if isinstance(sel, tuple) and sel else sel
    if isinstance(first, slice):
        return first
    picks = np.asarray(first)
    if picks.dtype.kind in "iu" or (picks.dtype == bool and picks.ndim == 1):
        return picks[None] if picks.ndim == 0 else picks
    return slice(None)
