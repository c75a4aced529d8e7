"""The methods of `Dataset` that share work among ranks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

from hyperslab._formats.base import DatasetNode
from hyperslab._object import Object
from hyperslab._ranks import parts, pieces, reductions
from hyperslab._ranks.call import Call

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

    from hyperslab._box import Box
    from hyperslab._dataset import Dataset
    from hyperslab._policy import OnGap, OnOverlap


class RankMethods(Object[DatasetNode]):
    """In a collective call all ranks of the file's `comm` take part, and an exception on one is
    raised on all. Without `comm` there is one rank."""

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
    ) -> parts.Part:
        """Split the dataset among the ranks, and read this rank's `Part`. Collective.

        Args:
            sel: A `Box`, or slices without steps, to split instead of the whole. Halos stop or
                wrap at its edges. An integer keeps its axis, with length 1.
            grid: The number of parts along each axis, or along the first. By default, and on axes
                given as None or 0, it is chosen to follow the stored blocks where that balances.
            halo: How many cells to read beyond the part on each side, on all axes or on each.
            periodic: Whether the halo wraps around at the edges, on all axes or on each.
            on_gap, on_overlap, fill_value: As for `read`.

        >>> part = f["E"].distribute(halo=1, periodic=True)
        >>> slope = (part.data[2:, 1:-1] - part.data[:-2, 1:-1]) / 2   # for the cells of part.box
        """
        call = Call(self._as_dataset(), on_gap, on_overlap, fill_value)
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
        return parts.read_collective(Call(self._as_dataset(), on_gap, on_overlap, fill_value), sel)

    def pieces(
        self,
        sel: Any = ...,
        *,
        max_bytes: int = pieces.DEFAULT_PIECE_BYTES,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
    ) -> Iterator[tuple[Box, NDArray[Any]]]:
        """This rank's share as ``(box, array)`` pairs of at most `max_bytes` (or one cell).

        The call is collective, and checks gaps, overlaps and the sizes of files. The loop is not:
        ranks get different numbers of pieces. `sel` is as for `distribute`.

        >>> energy = sum(np.square(array, dtype=float).sum() for _, array in f["E"].pieces())
        >>> energy = comm.allreduce(energy)
        """
        call = Call(self._as_dataset(), on_gap, on_overlap, fill_value)
        return pieces.pieces(call, sel, max_bytes)

    def stats(
        self,
        sel: Any = ...,
        *,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap | None = None,
        fill_value: Any = None,
        progress: bool | None = None,
    ) -> reductions.Stats:
        """The `Stats` of any index, in bounded memory. Collective, and the same on all ranks.

        Gaps count as the fill value, or under ``on_gap="mask"`` not at all. By default rank 0 shows
        a `progress` bar if the work is long and there is a terminal.

        >>> f["E"].stats().mean
        """
        call = Call(self._as_dataset(), on_gap, on_overlap, fill_value)
        return reductions.stats(call, sel, progress)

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
        call = Call(self._as_dataset(), on_gap, on_overlap, fill_value)
        return reductions.histogram(call, bins, range, sel, progress)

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
        from hyperslab._ranks.dask_arrays import to_dask

        choices = {"on_gap": on_gap, "on_overlap": on_overlap, "fill_value": fill_value}
        return to_dask(self._as_dataset(), chunk_bytes, choices)

    def __dask_tokenize__(self) -> tuple[Any, ...]:
        from hyperslab._ranks.dask_arrays import token

        return token(self._as_dataset())

    def _as_dataset(self) -> Dataset:
        return cast("Dataset", self)
