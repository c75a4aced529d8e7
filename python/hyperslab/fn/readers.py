"""Readers: operators that deliver an endless, sharded stream of samples from files."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from hyperslab._core import pipeline as core
from hyperslab._pipeline.arguments import Argument, AxisNumbers, RegionArguments
from hyperslab._pipeline.compiler import derive_seed
from hyperslab._pipeline.datasets import Division, Selection
from hyperslab._pipeline.file_names import Path, find_files
from hyperslab._pipeline.node import DataNode, Operation, as_arguments
from hyperslab._pipeline.stream import ReaderStream, Sharding

if TYPE_CHECKING:
    from collections.abc import Callable

    from hyperslab import Group
    from hyperslab._pipeline.compiler import Compiler

__all__ = ["dataset", "numpy"]


def _reader(
    kind: str,
    outputs: int,
    make: Callable[[core.Region, int], tuple[int, list[core.Operator]]],
    given: dict[str, Any],
) -> list[DataNode]:
    """`given` has the reader's arguments. `make(region, seed)` counts and reads its samples."""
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
        own_seed = compiler.take_seed(seed, "readers")
        samples, operators = make(region.compile(), own_seed)
        stream = ReaderStream(name, samples, sharding, compiler.batch_size, own_seed)
        draws = compiler.add_feeds(stream, 1)
        return [compiler.graph.add(kind, operator, [*draws, *values]) for operator in operators]

    inputs = as_arguments(*region.inputs(), given["fill_value"])
    operation = Operation(kind, inputs, build, name, given["device"])
    return [DataNode(operation, output) for output in range(outputs)]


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

    >>> x = fn.readers.numpy(file_root="train", random_shuffle=True, name="r")
    """
    given = dict(locals())

    def make(region: core.Region, seed: int) -> tuple[int, list[core.Operator]]:
        root, names = find_files(file_root, files, file_list, file_filter)
        return len(names), [core.npy_reader(root, names, region)]

    return _reader("fn.readers.numpy", 1, make, given)[0]


def dataset(
    files: Path | Group | Iterable[Path | Group],
    datasets: str | Sequence[str],
    *,
    sample: str | None = None,
    steps: AxisNumbers | None = None,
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

    Samples are ordered by file, member, step and place. Sharding, shuffling and regions are as for
    `numpy`; a region is relative to the sample.

    Args:
        files: One or more paths, or open files or groups.
        datasets: One name, or several that stay aligned, such as an input and its label.
        sample: ``"row"`` (the default) is one index of the first axis, ``"step"`` the whole array
            in one step, and ``"patch"`` (the default with `patch_shape`) a box. With ``"member"``
            each name is a group or a pattern such as ``"runs/*/density"``, and a sample is one
            dataset at or below it.
        steps: The steps to read. By default all that hold the datasets, or an open file's `step`.
        patch_shape, patch_axes: A patch's extents, and their axes, by default the leading ones.
            The other axes are read whole.
        patch_stride: Between the starts of patches. By default they tile, or start anywhere if they
            are random.
        patch_edges: Where the tiles fall short of an edge, ``"drop"`` leaves the rest out, and
            ``"shift"`` adds a tile that ends at the edge and overlaps its neighbour.
        random_patches: An epoch is this many patches, at new random places each time.
        written_only: Leave out every sample with a cell that nobody wrote, in any of the datasets.
        on_gap, on_overlap: As for `Dataset.read`, but without ``"mask"``.
        fill_value: For gaps, and for padding a region.

    >>> x, y = fn.readers.dataset("train.h5", ["images", "labels"], random_shuffle=True)
    >>> e = fn.readers.dataset("sim.bp", "E", patch_shape=(32, 32, 32), random_patches=4096)
    """
    given = dict(locals())
    names = [datasets] if isinstance(datasets, str) else list(datasets)
    if not names:
        raise ValueError("the list of datasets is empty")
    division = Division(sample, patch_shape, patch_axes, patch_stride, patch_edges, random_patches)
    options = {"on_gap": on_gap, "on_overlap": on_overlap, "fill_value": fill_value}
    selection = Selection(files, names, steps, written_only, options)

    def make(region: core.Region, seed: int) -> tuple[int, list[core.Operator]]:
        sampling = division.compile(derive_seed(seed, "patches"))
        parts = selection.divide(sampling, members=division.kind() == "member")
        return division.count(sampling), [core.dataset_reader(sampling, p, region) for p in parts]

    nodes = _reader("fn.readers.dataset", len(names), make, given)
    return nodes[0] if isinstance(datasets, str) else nodes
