"""What every collective call on a dataset starts and ends with."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from hyperslab._base.box import Box
from hyperslab._base.errors import warn
from hyperslab._base.selection import select
from hyperslab._ranks.agreement import connect, together

if TYPE_CHECKING:
    from hyperslab import _core
    from hyperslab._objects.dataset import Dataset


class Call:
    """One collective call. `policy`, `options` and `table` are there once `start` has ended."""

    def __init__(
        self,
        dataset: Dataset,
        on_gap: str | None,
        on_overlap: str | None,
        fill_value: Any,
        *,
        alone: bool = False,
    ) -> None:
        self.dataset = dataset
        self.comm = None if alone else dataset.file.comm
        self.transport = connect(self.comm)
        self.rank = 0 if self.transport is None else self.transport.rank
        self.size = 1 if self.transport is None else self.transport.size
        self._choices = on_gap, on_overlap, fill_value

    @contextlib.contextmanager
    def start(self, name: str) -> Iterator[dict[str, Any]]:
        """The block in which to check arguments, as in `together`."""
        dataset = self.dataset
        node = dataset._node
        with together(self.comm) as same:
            self.policy = policy = dataset._policy(*self._choices)
            self.options = policy.options(dataset.dtype)
            same.update(call=name, dataset=dataset.name, step=node.step, shape=node.shape)
            same.update(on_gap=policy.on_gap, on_overlap=policy.on_overlap)
            if policy.fill_value is not None:
                same.update(fill_value=policy.fill_cell(dataset.dtype))
            yield same
        with together(self.comm):
            self.table: _core.Table = node.shared_table(self.comm)

    @property
    def masks(self) -> bool:
        return self.policy.on_gap == "mask"

    def mark_judged(self) -> None:
        """Gaps and overlaps have been dealt with, so later reads need not do it again."""
        on_gap = "mask" if self.masks else "fill"
        self.policy = dataclasses.replace(self.policy, on_gap=on_gap, on_overlap="last")
        self.options = self.policy.options(self.dataset.dtype)

    def read(self, sel: Any) -> Any:
        """An ordinary read by this rank alone, under the call's policy."""
        choices: dict[str, Any] = {
            name: getattr(self.policy, name) for name in ("on_gap", "on_overlap", "fill_value")
        }
        return self.dataset.read(sel, **choices)

    def warn(self, messages: Sequence[str]) -> None:
        """Issue on rank 0 what all ranks pass. A filter may turn that into an exception."""
        if messages:
            with together(self.comm):
                for message in messages if self.rank == 0 else ():
                    warn(message)


def region_of(dataset: Dataset, sel: Any) -> Box:
    """The box that an index of integers and plain slices stands for."""
    selection = select(sel, dataset._require_shape())
    ranges = [axis for axis in selection.axes if isinstance(axis, tuple) and axis[2] == 1]
    if len(ranges) < len(selection.axes) or selection.reversed:
        raise ValueError(
            f"{dataset._label}: only a box can be split among ranks, so the selection cannot have "
            "steps, lists or masks. read_collective takes any index"
        )
    return Box((axis[0] for axis in ranges), (axis[1] for axis in ranges))
