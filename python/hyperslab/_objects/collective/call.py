"""What every collective call starts and ends with."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from hyperslab._base.box import Box, strided_box
from hyperslab._base.errors import warn
from hyperslab._base.selection import select
from hyperslab._engine.reading import judge_gaps
from hyperslab._ranks.agreement import connect, first_messages, on_root, together

if TYPE_CHECKING:
    from hyperslab import _core
    from hyperslab._objects.array import Array
    from hyperslab._objects.dataset import Dataset

_BASIC = (int, slice, type(...), Box)


class Ranks:
    """The ranks of one collective call."""

    def __init__(self, comm: Any) -> None:
        self.comm = comm
        self.transport = connect(comm)
        self.rank = 0 if self.transport is None else self.transport.rank
        self.size = 1 if self.transport is None else self.transport.size

    def warn(self, messages: Sequence[str]) -> None:
        """Issue on rank 0 what all ranks pass. A filter may turn that into an exception."""
        if messages:
            with together(self.comm):
                for message in messages if self.rank == 0 else ():
                    warn(message)

    def warn_of_own(self, messages: list[str]) -> None:
        """The same for the messages of the lowest rank that has some. Collective."""
        self.warn(messages if self.transport is None else first_messages(self.transport, messages))


class Call(Ranks):
    """One on an array. `dataset`, `policy` and `options` are there within `start`, and `table`
    after it."""

    def __init__(
        self,
        array: Array,
        on_gap: str | None,
        on_overlap: str | None,
        fill_value: Any,
        *,
        alone: bool = False,
    ) -> None:
        super().__init__(None if alone else array._file.comm)
        self._array = array
        self._choices = on_gap, on_overlap, fill_value

    @contextlib.contextmanager
    def start(self, name: str, sel: Any, *, joins: bool = False) -> Iterator[dict[str, Any]]:
        """The block in which to check arguments, as in `together`. The call may take all of a
        local array, if it `joins` the blocks."""
        with together(self.comm) as same:
            dataset = self._array._as_dataset(sel)
            self.dataset = dataset = dataset._joined() if joins and sel is ... else dataset
            node = dataset._node
            self.policy = policy = dataset._policy(*self._choices)
            self.options = policy.options(dataset.dtype)
            same.update(call=name, dataset=dataset._name, step=node.step, shape=node.shape)
            same.update(on_gap=policy.on_gap, on_overlap=policy.on_overlap)
            if policy.fill_value is not None:
                same.update(fill_value=policy.fill_cell(dataset.dtype))
            yield same
        with together(self.comm):
            self.table: _core.Table = self._table_for(sel)

    def _table_for(self, sel: Any) -> _core.Table:
        """Ranks name blocks to each other by their number, so they need all."""
        node = self.dataset._node
        items = sel if type(sel) is tuple else (sel,)
        if self.comm is None and node.shape and all(type(i) in _BASIC for i in items):
            return node.readable_table().narrowed(select(sel, node.shape).axes)
        return node.shared_table(self.comm)

    @property
    def masks(self) -> bool:
        return self.policy.on_gap == "mask" or self.dataset._masks_values

    def mark_judged(self, *, overlaps: bool = True) -> None:
        """Gaps and overlaps have been dealt with, so later reads need not do it again."""
        self.policy = self.policy.judged(overlaps=overlaps)
        self.options = self.policy.options(self.dataset.dtype)

    def judge_gaps(self, sel: Any) -> None:
        """On rank 0 for all, where no read of the core does it. Collective."""
        if self.options.on_gap != "fill":
            on_root(self.comm, lambda: judge_gaps(self.table, self.dataset, sel, self.options))
        self.mark_judged(overlaps=False)

    def read(self, sel: Any, threads: int | None = None) -> Any:
        """An ordinary read by this rank alone, under the call's policy."""
        self.dataset.file._check_open()
        policy = self.policy if threads is None else replace(self.policy, threads=threads)
        return self.dataset._read(sel, None, policy)


def region_of(dataset: Dataset, sel: Any) -> Box:
    """The box that an index of integers and rising slices stands for."""
    selection = select(sel, dataset._require_shape())
    ranges = [axis for axis in selection.axes if isinstance(axis, tuple)]
    if len(ranges) < len(selection.axes) or selection.reversed:
        raise ValueError(
            f"{dataset._label}: only a box can be split among ranks, so the selection cannot have "
            "lists, masks or falling slices. read_collective takes any index"
        )
    start, count, step = (tuple(axis[i] for axis in ranges) for i in range(3))
    return strided_box(start, count, step)
