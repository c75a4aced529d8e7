"""Arrays that no file holds as such, but that the engine reads like any other."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._base.policy import Policy
from hyperslab._base.selection import coordinates, select
from hyperslab._engine.nodes import DatasetNode
from hyperslab._engine.reading import read_node

if TYPE_CHECKING:
    from numpy.typing import NDArray

_JUDGED = Policy("fill", "last", None, 0)


class _ComposedNode(DatasetNode):
    shape: tuple[int, ...]

    def __init__(self, model: DatasetNode, table: _core.Table) -> None:
        self.store = model.store
        self.shape, self.dtype = table.shape, model.dtype
        self.core_reads = model.core_reads and not table.is_outline
        self._model = model
        self._table = table

    def table(self) -> _core.Table:
        return self._table

    def default_on_gap(self) -> str:
        return self._model.default_on_gap()


class JoinedNode(_ComposedNode):
    """The blocks of a local array, one after the other."""

    def __init__(self, local: DatasetNode) -> None:
        super().__init__(local, _core.join_blocks(local.table()))
        self.step = local.step
        self.is_flattened = len(self.shape) < len(local.table().shape)


class StackedNode(_ComposedNode):
    """Steps of a dataset along a first axis. `tables` are by place on it; the rest are gaps.

    `model` is the dataset in a step that has a table.
    """

    def __init__(
        self,
        dataset: DatasetNode,
        steps: Sequence[int],
        model: DatasetNode,
        tables: Mapping[int, _core.Table],
        shape: tuple[int, ...],
        name: str,
    ) -> None:
        self._dataset = dataset
        self._steps = steps
        places = sorted(tables)
        layers = [tables[place] for place in places]
        super().__init__(model, _core.stack_steps(layers, places, shape, name))

    def read_fallback(self, key: Any) -> Any:
        """Step by step, with every selected cell named by its coordinates."""
        selection = select(key, self.shape)
        result: NDArray[Any] = np.empty(selection.shape, self.dtype)
        if result.size:
            values = selection.view(result)
            unpaired = [a for a in range(len(selection.axes)) if a not in selection.paired]
            grids = []
            for axis, picks in enumerate(selection.axes):
                along = [1] * values.ndim
                along[unpaired.index(axis) - len(unpaired) if axis in unpaired else 0] = -1
                grids.append(np.broadcast_to(coordinates(picks).reshape(along), values.shape))
            for place in np.unique(grids[0]):
                here = grids[0] == place
                node = self._dataset.at_step(self._steps[place])
                values[here] = read_node(
                    node, (*(grid[here] for grid in grids[1:]), ...), None, _JUDGED
                )
        return selection.finish(result)
