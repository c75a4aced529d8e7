"""Readers: operators that deliver an endless, sharded stream of samples from files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from hyperslab._core import pipeline as core
from hyperslab._pipeline.arguments import Argument, AxisNumbers, RegionArguments, whole_number
from hyperslab._pipeline.compiler import derive_seed
from hyperslab._pipeline.datasets import Division, Selection
from hyperslab._pipeline.file_names import Path, find_files
from hyperslab._pipeline.hints import READER_HINTS, ignoring
from hyperslab._pipeline.identity import identify
from hyperslab._pipeline.node import DataNode, Operation, as_arguments, placed
from hyperslab._pipeline.stream import Contents, ReaderStream, Sharding
from hyperslab._pipeline.times import Times

if TYPE_CHECKING:
    from collections.abc import Callable

    from hyperslab import Group
    from hyperslab._pipeline.compiler import Compiler

__all__ = ["dataset", "numpy"]


def _reader(
    kind: str,
    arrays: int,
    make: Callable[[core.Region, int], tuple[Contents, list[core.Operator]]],
    given: dict[str, Any],
    more_outputs: int = 0,
) -> list[DataNode]:
    """`given` has the reader's arguments. `make(region, seed)` finds and reads its samples."""
    region = RegionArguments(
        {key: given[key] for key in ("roi_start", "rel_roi_start")},
        {key: given[key] for key in ("roi_end", "rel_roi_end", "roi_shape", "rel_roi_shape")},
        given["roi_axes"],
        given["out_of_bounds_policy"],
    )
    sharding = Sharding(**{key: given[key] for key in Sharding.__dataclass_fields__})
    name, seed = given["name"], given["seed"]

    def build(compiler: Compiler, values: list[int | None]) -> list[int]:
        # Readers share their default seed, so that inputs and labels shuffle alike.
        own_seed = compiler.seeds.take(seed, "readers")
        contents, operators = make(region.compile(), own_seed)
        stream = ReaderStream(name, contents, sharding, compiler.batch_size, own_seed)
        draws = compiler.add_feeds(stream, 1)
        return [compiler.add(kind, operator, [*draws, *values]) for operator in operators]

    inputs = as_arguments(*region.inputs(), given["fill_value"])
    operation = Operation(kind, [None if n is None else n.cpu() for n in inputs], build, name)
    return [
        placed(DataNode(operation, output), given["device"] if output < arrays else "cpu")
        for output in range(arrays + more_outputs)
    ]


@ignoring(*READER_HINTS)
def numpy(
    *,
    file_root: Path | None = None,
    files: Path | Iterable[Path] | None = None,
    file_list: Path | None = None,
    file_filter: str | Sequence[str] = "*.npy",
    shard_id: int = 0,
    num_shards: int = 1,
    comm: Any = None,
    stick_to_shard: bool = False,
    pad_last_batch: bool = False,
    random_shuffle: bool = False,
    initial_fill: int | None = None,
    shuffle_after_epoch: bool = False,
    shuffle_after_epoch_seed: int = 0,
    seed: int | None = None,
    roi_start: Argument | None = None,
    rel_roi_start: Argument | None = None,
    roi_end: Argument | None = None,
    rel_roi_end: Argument | None = None,
    roi_shape: Argument | None = None,
    rel_roi_shape: Argument | None = None,
    roi_axes: AxisNumbers | None = None,
    out_of_bounds_policy: str = "error",
    fill_value: Argument | None = None,
    output_layout: str | None = None,
    last_batch_policy: Any = None,
    shard_size: int = -1,
    name: str | None = None,
    device: str = "cpu",
) -> DataNode:
    """Read one .npy file per sample: any that NumPy writes without pickling.

    Args:
        file_root: Alone, all files below it that match `file_filter`: a folder's own in bytewise
            order, then each subfolder's. Else the folder that relative names lie in.
        files: The names, in their order.
        file_list: A text file with one name per line, by default relative to its own folder.
        file_filter: One or more case-sensitive patterns for a file's name without its folder.
        shard_id, num_shards: Read one of several equal parts. Each pass moves on to the next.
        comm: An MPI communicator, whose rank and size take their place.
        stick_to_shard: Stay with the same part.
        pad_last_batch: For `Pipeline.run`, repeat the last sample until the passes of all shards
            have the same number of full batches. `BatchIterator` has its own policy.
        random_shuffle: Deal the samples to the shards once, and reorder a shard in every pass.
        initial_fill: Reorder it only within runs of this many samples.
        shuffle_after_epoch: Deal the samples to the shards anew in every pass.
        shuffle_after_epoch_seed: Fixes the dealing. All shards must have the same.
        seed: Fixes the order within a shard. By default, one derived from the pipeline's.
        roi_start, rel_roi_start: Read only a region, which starts here: in cells, or as fractions
            of the extent. Negative values lie outside the array.
        roi_end, rel_roi_end, roi_shape, rel_roi_shape: At most one, for where it ends.
        roi_axes: The axes that those values belong to. By default all.
        out_of_bounds_policy: ``"error"``, ``"pad"`` with `fill_value`, or ``"trim_to_shape"``.
        output_layout: Names the axes, as `fn.set_layout` does.
        last_batch_policy, shard_size: For rocAL's programs. `ROCALNumpyIterator` takes the policy,
            and the size must be -1.
        device: ``"gpu"`` reads into pinned memory, and delivers on the GPU.

    >>> x = fn.readers.numpy(file_root="train", random_shuffle=True, name="r")
    """
    given = dict(locals())
    if shard_size != -1:
        raise ValueError("shard_size must be -1: BatchIterator(size=...) sets an epoch's length")

    def make(region: core.Region, seed: int) -> tuple[Contents, list[core.Operator]]:
        root, names = find_files(file_root, files, file_list, file_filter)

        def identity() -> dict[str, Any]:
            return identify(os.fsdecode(os.path.join(root, name)) for name in names)

        contents = Contents(len(names), identity, last_batch_policy=last_batch_policy)
        return contents, [core.npy_reader(root, names, region, output_layout or "")]

    return _reader("fn.readers.numpy", 1, make, given)[0]


@ignoring(*READER_HINTS)
def dataset(
    files: Path | Group | Iterable[Path | Group],
    datasets: str | Sequence[str],
    *,
    sample: str | None = None,
    steps: AxisNumbers | slice | None = None,
    window: int | None = None,
    window_stride: int = 1,
    time_axis: int | None = None,
    constant: str | Sequence[str] | None = None,
    return_location: bool = False,
    patch_shape: AxisNumbers | None = None,
    patch_axes: AxisNumbers | None = None,
    patch_stride: AxisNumbers | None = None,
    patch_edges: str = "drop",
    random_patches: int | None = None,
    written_only: bool = False,
    on_gap: str | None = None,
    on_overlap: str | None = None,
    shard_id: int = 0,
    num_shards: int = 1,
    comm: Any = None,
    stick_to_shard: bool = False,
    pad_last_batch: bool = False,
    random_shuffle: bool = False,
    initial_fill: int | None = None,
    shuffle_after_epoch: bool = False,
    shuffle_after_epoch_seed: int = 0,
    seed: int | None = None,
    roi_start: Argument | None = None,
    rel_roi_start: Argument | None = None,
    roi_end: Argument | None = None,
    rel_roi_end: Argument | None = None,
    roi_shape: Argument | None = None,
    rel_roi_shape: Argument | None = None,
    roi_axes: AxisNumbers | None = None,
    out_of_bounds_policy: str = "error",
    fill_value: float | None = None,
    name: str | None = None,
    device: str = "cpu",
) -> Any:
    """Read samples straight from BP, HDF5 or NumPy files: a node, or a list for a list of datasets.

    A *run* is a file, a series, or what a name pattern finds in one. Samples are ordered by run,
    time and place. Sharding, shuffling, regions and `device` are as for `numpy`. A region is
    relative to the sample. The axes of patches and regions are counted without time.

    Args:
        files: One or more paths, globs or series, or open files or groups.
        datasets: One name, or several that stay aligned, such as an input and its label. A pattern
            such as ``"runs/*/density"`` makes each dataset that it finds a run.
        sample: ``"row"`` (the default) is one index of the first axis, ``"step"`` (the default with
            `window` or `time_axis`) the whole array at one time, and ``"patch"`` (the default with
            `patch_shape`) a box. With ``"member"`` each name is a group or a pattern, and a sample
            is one dataset at or below it.
        steps: The times to read: numbers, negative ones from the run's end, or a slice. By default
            all steps that hold the datasets, or an open file's `step`.
        window: Give each sample a leading axis of so many times. A window starts at every time at
            which it fits, and never spans two runs.
        window_stride: Between the times within a window.
        time_axis: Time is this axis of the arrays, instead of the file's steps.
        constant: The names among `datasets` that have no time, and so no axis for the window. They
            are cut like the others if they have the same extents, and else given whole.
        return_location: Add three nodes of int64 to the list: the run, as numbered in
            `Pipeline.reader_runs`; the first time; and the index of the sample's first cell.
        patch_shape, patch_axes: A patch's extents, and their axes, by default the leading ones.
            The other axes are read whole, and so is a single number beside larger datasets.
        patch_stride: Between the starts of patches. By default they tile, or start anywhere if they
            are random.
        patch_edges: Where the tiles fall short of an edge, ``"drop"`` leaves the rest out, and
            ``"shift"`` adds a tile that ends at the edge and overlaps its neighbour.
        random_patches: An epoch is this many patches, at new random places each time.
        written_only: Leave out every sample with a cell that nobody wrote, in any of the datasets
            and at any time of its window.
        on_gap, on_overlap: As for `Dataset.read`, but without ``"mask"``.
        fill_value: For gaps, and for padding a region.

    >>> x, y = fn.readers.dataset("train.h5", ["images", "labels"], random_shuffle=True)
    >>> e = fn.readers.dataset("sim.bp", "E", patch_shape=(32, 32, 32), random_patches=4096)
    >>> u, mask = fn.readers.dataset("runs/*.bp", ["u", "mask"], constant="mask", window=5)
    """
    given = dict(locals())
    names = [datasets] if isinstance(datasets, str) else list(datasets)
    if not names:
        raise ValueError("the list of datasets is empty")
    division = Division(sample, patch_shape, patch_axes, patch_stride, patch_edges, random_patches)
    options = {"on_gap": on_gap, "on_overlap": on_overlap, "fill_value": fill_value}
    times = _times(steps, window, window_stride, time_axis, written_only)
    selection = Selection(files, names, _are_constant(names, constant), times, division, options)
    located = list(core.Location) if return_location else []

    def make(region: core.Region, seed: int) -> tuple[Contents, list[core.Operator]]:
        if random_patches is not None:
            whole_number("random_patches", random_patches, 1)
        shuffled = random_shuffle or shuffle_after_epoch
        sampling, contents = selection.divide(derive_seed(seed, "patches"), shuffled=shuffled)
        return contents, [
            *(core.dataset_reader(sampling, place, region) for place in range(len(names))),
            *(core.dataset_locator(sampling, what, region) for what in located),
        ]

    nodes = _reader("fn.readers.dataset", len(names), make, given, len(located))
    return nodes[0] if isinstance(datasets, str) and not located else nodes


def _times(
    steps: Any, window: int | None, stride: int, axis: int | None, written_only: bool
) -> Times:
    length = 0 if window is None else whole_number("window", window, 1)
    stride = whole_number("window_stride", stride, 1)
    if window is None and stride != 1:
        raise ValueError("window_stride needs a window")
    whole_number("window times window_stride", length * stride, 0)
    axis = None if axis is None else whole_number("time_axis", axis, -64)
    return Times(steps, length, stride, axis, bool(written_only))


def _are_constant(names: Sequence[str], constant: str | Sequence[str] | None) -> list[bool]:
    listed = [constant] if isinstance(constant, str) else list(constant or ())
    if unknown := [name for name in listed if name not in names]:
        raise ValueError(f"constant has {unknown[0]!r}, which is not among the datasets {names}")
    if set(listed) == set(names):
        raise ValueError("all datasets are constant, but samples come from one that has time")
    return [name in listed for name in names]
