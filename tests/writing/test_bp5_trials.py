"""Seeded random runs from 1, 2 and 3 ranks, read, appended to and restarted by ADIOS2."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import hyperslab as hs
from support.indices import assert_same
from support.mpi import run_function

#: adios2's Python interface does not read complex64.
TYPES = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c16"]
SEEDS = range(12)


class Block(NamedTuple):
    rank: int
    where: tuple
    cells: np.ndarray


def cells_of(rng, shape, dtype):
    return rng.integers(1, 100, shape).astype(dtype)


def plan(seed, ranks):
    """For each step, by name: the kind, the whole value and the blocks."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(["array", "array", "local", "value", "text"], 9)
    declared = [
        (f"g/{kind}{i}", kind, rng.choice(TYPES), rng.integers(1, 4))
        for i, kind in enumerate(kinds)
    ]
    steps = []
    for _ in range(6):
        steps.append(step := {})
        for name, kind, dtype, ndim in declared:
            if rng.random() < 0.3:
                continue
            if kind == "array":
                whole = cells_of(rng, rng.integers(1, 9, ndim), dtype)
                axis = rng.integers(ndim)
                cuts = np.unique([0, whole.shape[axis], *rng.integers(0, whole.shape[axis], 2)])
                parts = [
                    (*[slice(None)] * axis, slice(*map(int, cuts[i : i + 2])))
                    for i in range(len(cuts) - 1)
                ]
                blocks = [Block(rng.integers(ranks), part, whole[part]) for part in parts]
            elif kind == "local":
                writers = np.sort(rng.integers(0, ranks, rng.integers(1, 4)))
                whole = [cells_of(rng, rng.integers(1, 5, ndim), dtype) for _ in writers]
                blocks = [
                    Block(rank, (), cells) for rank, cells in zip(writers, whole, strict=True)
                ]
            else:
                whole = cells_of(rng, (), dtype)[()] if kind == "value" else f"é{rng.integers(99)}"
                blocks = [Block(rng.integers(ranks), (), whole)]
            step[name] = kind, whole, blocks
    return steps


def write_run(comm, path, seed):
    """In two parts, with other subfiles in each."""
    rank, ranks = (0, 1) if comm is None else (comm.rank, comm.size)
    steps = list(enumerate(plan(seed, ranks)))
    # The adios2 wheel has only this operator.
    options = {"compression": "null"} if seed % 2 else {}
    for part, subfiles in ((steps[:4], seed % 3 + 1), (steps[4:], None)):
        with hs.File(path, "a", comm=comm, subfiles=subfiles, on_gap="raise") as f:
            for number, step in part:
                f.attrs["number"], f.attrs["words"] = number, ["a", "", str(number)]
                for name, (kind, whole, blocks) in step.items():
                    own = [block for block in blocks if block.rank == rank]
                    if kind == "array" and own:
                        dataset = f.create_dataset(name, whole.shape, whole.dtype, **options)
                    for block in own:
                        if kind == "array":
                            dataset[block.where] = block.cells
                        elif kind == "local":
                            f.append_block(name, block.cells, **options)
                        else:
                            f[name] = block.cells
                f.end_step()


def write_runs(comm, folder):
    for seed in SEEDS:
        write_run(comm, Path(folder, f"{seed}.bp"), seed)


@pytest.fixture(
    scope="module", params=[1, *(pytest.param(n, marks=pytest.mark.mpi) for n in (2, 3))]
)
def runs(request, tmp_path_factory):
    folder, ranks = tmp_path_factory.mktemp("runs"), request.param
    write_runs(None, folder) if ranks == 1 else run_function(ranks, write_runs, folder)
    return [(str(folder / f"{seed}.bp"), plan(seed, ranks)) for seed in SEEDS]


def check_with_hyperslab(path, steps):
    with hs.File(path) as f:
        assert (len(f.steps), f.writer_active, f.damage) == (len(steps), False, None)
        for root, step in zip(f.steps, steps, strict=True):
            assert {f"g/{name}" for name in root.get("g", ())} == set(step)
            for name, (kind, whole, blocks) in step.items():
                dataset = root[name]
                if kind == "local":
                    for block, cells in zip(dataset.blocks, whole, strict=True):
                        assert_same(block.read(), cells)
                elif kind == "text":
                    assert dataset.asstr()[()] == whole
                else:
                    assert_same(dataset[()], whole)
                if kind in ("array", "local") and dataset.dtype.kind != "c":
                    found = sorted((b.writer, b.min, b.max) for b in dataset.blocks)
                    assert found == sorted((b.rank, b.cells.min(), b.cells.max()) for b in blocks)


def check_step(read, step):
    for name, (kind, whole, _) in step.items():
        if kind == "local":
            for number, cells in enumerate(whole):
                assert_same(read(name, block_id=number), cells)
        else:
            np.testing.assert_array_equal(read(name), whole)


def check_with_adios2(adios2, path, steps):
    with adios2.Stream(path, "r") as stream:
        for _, step in zip(stream.steps(), steps, strict=True):
            variables = stream.available_variables()
            assert set(variables) == set(step)
            check_step(stream.read, step)
            for name, (kind, whole, _) in step.items():
                if kind == "array" and whole.dtype.kind != "c":
                    extremes = [float(variables[name][end]) for end in ("Min", "Max")]
                    assert extremes == [whole.min(), whole.max()]


def test_hyperslab_reads_them(runs):
    for path, steps in runs:
        check_with_hyperslab(path, steps)


def test_adios2_reads_them_step_by_step(runs, adios2):
    for path, steps in runs:
        check_with_adios2(adios2, path, steps)
        with adios2.Stream(path, "r") as stream:
            for number, _ in enumerate(stream.steps()):
                assert stream.read_attribute("number") == number
                assert stream.read_attribute("words") == ["a", "", str(number)]


def test_adios2_reads_them_in_any_order(runs, adios2):
    for path, steps in runs:
        with adios2.FileReader(path) as reader:
            for number, step in reversed(list(enumerate(steps))):

                def read(name, block_id=None, earlier=steps[:number], step=step):
                    place = [sum(name in other for other in earlier), 1]
                    kind, whole, _ = step[name]
                    box = ([0] * whole.ndim, list(whole.shape)) if kind == "array" else ()
                    return reader.read(name, *box, block_id=block_id, step_selection=place)

                check_step(read, step)


@pytest.mark.parametrize("kept", [6, 4, 2, 0])
def test_each_library_restarts_what_the_other_wrote(runs, adios2, tmp_path, kept):
    added = {"g/added": ("array", np.arange(5.0), [Block(0, (), np.arange(5.0))])}
    for source, steps in runs:
        path = str(shutil.copytree(source, tmp_path / os.path.basename(source)))
        io = adios2.Adios().declare_io("restart")
        io.set_parameter("AppendAfterSteps", str(kept))
        with adios2.Stream(io, path, "a") as stream:
            for _ in stream.steps(2):
                stream.write("g/added", np.arange(5.0), [5], [0], [5])
        check_with_hyperslab(path, [*steps[:kept], added, added])
        with hs.File(path, "a", keep_steps=kept + 1) as f:
            f["g/added"] = np.arange(5.0)
        check_with_adios2(adios2, path, [*steps[:kept], added, added])


@pytest.mark.parametrize("kept", [5, 3, 0])
def test_cutting_steps_off_keeps_the_rest(runs, tmp_path, kept):
    for source, steps in runs:
        path = shutil.copytree(source, tmp_path / os.path.basename(source))
        hs.File(path, "a", keep_steps=kept).close()
        check_with_hyperslab(path, steps[:kept] or [{}])
