"""What a dataset and its history have in common: the calls that share work among ranks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.box import Box
from hyperslab._base.policy import OnGap, OnOverlap
from hyperslab._objects.collective import axes, histograms, parts, pieces, summaries
from hyperslab._objects.collective.call import Call
from hyperslab._objects.collective.parts import Part
from hyperslab._objects.collective.pieces import DEFAULT_PIECE_BYTES

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from hyperslab._objects.dataset import Dataset
    from hyperslab._objects.file import File


class Array:
    _file: File

    def _as_dataset(self, sel: Any) -> Dataset:
        """One dataset from which this index reads the same cells, for the engine to work on."""
        raise NotImplementedError

    def _whole(self) -> Dataset:
        """All its cells as one dataset with a shape, if it can have one."""
        return self._as_dataset(...)._joined()

    def distribute(
        self,
        sel: Any = ...,
        *,
        grid: int | Sequence[int | None] | None = None,
        halo: int | Sequence[int] = 0,
        periodic: bool | Sequence[bool] = False,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
    ) -> Part:
        """Split the dataset among the ranks, and read this rank's `Part`. Collective.

        Args:
            sel: A `Box` or rising slices, to split instead of the whole. Halos stop or wrap at its
                edges, and boxes and halos have its steps. An integer keeps its axis, with length 1.
            grid: The number of parts along each axis, or along the first. By default, and on axes
                given as None or 0, it is chosen to follow the stored blocks where that balances.
            halo: How many cells to read beyond the part on each side, on all axes or on each.
            periodic: Whether the halo wraps around at the edges, on all axes or on each.
            on_gap, on_overlap, fill_value: As for `read`.

        >>> part = f["E"].distribute(halo=1, periodic=True)
        >>> slope = (part.data[2:, 1:-1] - part.data[:-2, 1:-1]) / 2   # for the cells of part.box
        """
        call = Call(self, on_gap, on_overlap, fill_value)
        return parts.distribute(call, sel, grid, halo, periodic)

    def read_collective(
        self,
        sel: Any = ...,
        *,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
    ) -> Any:
        """`read`, with each rank's own index. Collective.

        A compressed block that several ranks need is read and decoded by only one of them.

        >>> rows = f["E"].read_collective(np.s_[comm.rank :: comm.size])
        """
        return parts.read_collective(Call(self, on_gap, on_overlap, fill_value), sel)

    def pieces(
        self,
        sel: Any = ...,
        *,
        max_bytes: int = DEFAULT_PIECE_BYTES,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
        progress: bool | None = None,
    ) -> Iterator[tuple[Box, NDArray[Any]]]:
        """This rank's share as ``(box, array)`` pairs of at most `max_bytes` (or one cell).

        The call is collective, and checks gaps, overlaps and the sizes of files. The loop is not:
        ranks get different numbers of pieces. `sel` is as for `distribute`. The blocks of a local
        array count as joined along their first axis.

        >>> energy = sum(np.square(array, dtype=float).sum() for _, array in f["E"].pieces())
        >>> energy = comm.allreduce(energy)
        """
        call = Call(self, on_gap, on_overlap, fill_value)
        return pieces.pieces(call, sel, max_bytes, progress)

    def parts(
        self,
        sel: Any = ...,
        *,
        halo: int | Sequence[int] = 0,
        periodic: bool | Sequence[bool] = False,
        max_bytes: int = DEFAULT_PIECE_BYTES,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
        progress: bool | None = None,
    ) -> Iterator[Part]:
        """This rank's share as `Part`s, for stencils on arrays beyond memory.

        Each has at most `max_bytes` with its halo, or one cell of its own. The call is collective
        and the loop is not, as for `pieces`. The other arguments are those of `distribute`.

        >>> for part in f["E"].parts(halo=1, periodic=True):
        ...     slope = (part.data[2:, 1:-1] - part.data[:-2, 1:-1]) / 2
        """
        call = Call(self, on_gap, on_overlap, fill_value)
        return parts.stream_parts(call, sel, halo, periodic, max_bytes, progress)

    def reduce(
        self,
        op: str,
        axis: int | Sequence[int] | None = None,
        *,
        sel: Any = ...,
        skipna: bool = False,
        keepdims: bool = False,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
        progress: bool | None = None,
    ) -> Any:
        """``np.sum(dataset[sel], axis)`` and its kin, in the result's memory and a bounded amount.

        Collective, and the same on all ranks. Shapes and types are NumPy's, but sums of integers
        that overflow those are Python's integers.

        Args:
            op: ``"sum"``, ``"mean"``, ``"min"``, ``"max"``, ``"var"``, ``"std"`` or ``"count"``.
            axis: Of ``dataset[sel]``. By default all.
            skipna: Leave NaNs out, where by default one makes its result NaN.
            on_gap: Under ``"mask"`` gaps are left out, and results without data are masked,
                except for counts.
            on_overlap, fill_value, progress: As for `stats`.

        >>> profile = f["E"].reduce("mean", axis=(1, 2))
        """
        call = Call(self, on_gap, on_overlap, fill_value)
        return axes.reduce(call, op, axis, sel, skipna, keepdims, progress)

    def coarsen(
        self,
        factor: int | Sequence[int],
        op: str = "mean",
        *,
        sel: Any = ...,
        skipna: bool = False,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
        progress: bool | None = None,
    ) -> Any:
        """One value for each run of `factor` cells on all axes, or on each. Otherwise as `reduce`.

        The last run of an axis may be short.

        >>> preview = f["E"].coarsen(4, "max")
        """
        call = Call(self, on_gap, on_overlap, fill_value)
        return axes.coarsen(call, factor, op, sel, skipna, progress)

    def stats(
        self,
        sel: Any = ...,
        *,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
        progress: bool | None = None,
    ) -> summaries.Stats:
        """The `Stats` of any index, in bounded memory. Collective, and the same on all ranks.

        Gaps count as the fill value, or under ``on_gap="mask"`` not at all. By default rank 0 shows
        a `progress` bar if the work is long and there is a terminal.

        >>> f["E"].stats().mean
        """
        call = Call(self, on_gap, on_overlap, fill_value)
        return summaries.stats(call, sel, progress)

    def histogram(
        self,
        bins: int | ArrayLike = 10,
        range: tuple[float, float] | None = None,
        *,
        sel: Any = ...,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
        progress: bool | None = None,
    ) -> tuple[NDArray[np.int64], NDArray[Any]]:
        """NumPy's ``(counts, edges)``, in bounded memory. Collective, and the same on all ranks.

        NaNs are left out. Without a `range` or edges, the data is read twice. The other arguments
        are those of `stats`.

        >>> counts, edges = f["E"].histogram(100, range=(-1, 1))
        """
        call = Call(self, on_gap, on_overlap, fill_value)
        return histograms.histogram(call, bins, range, sel, progress)

    def to_dask(
        self,
        *,
        chunk_bytes: int | None = None,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
    ) -> Any:
        """A Dask array whose chunks follow the stored blocks. Needs the extra ``dask``.

        By default a chunk is a block. Over a thousand blocks are merged, and large uncompressed
        ones split, within Dask's ``array.chunk-size``. With `chunk_bytes`, chunks are made as
        large as that allows.

        >>> f["E"].to_dask().std(axis=0).compute()
        """
        from hyperslab._interop.dask_arrays import to_dask

        choices = {"on_gap": on_gap, "on_overlap": on_overlap, "fill_value": fill_value}
        return to_dask(self, chunk_bytes, choices)
