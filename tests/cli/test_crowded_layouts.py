"""Blocks that overlap or cross by the thousand, and rows too long to hold."""

import numpy as np
import pytest

import hyperslab as hs
from support.layouts import Model, write_steps
from support.processes import run_python

#: Pairs of so many blocks would take several times the bound.
BLOCKS = 3000
MOST_MIB = 100


def ones(*shape):
    return np.ones(shape, "u1")


def window(n):
    return (2 * n - 1,), [((i,), ones(n)) for i in range(n)]


def pile(n):
    return (8, 9), [((0, 0), ones(8, 8))] * n


def lattice(n):
    rows = [((i, 0), ones(1, n)) for i in range(0, n, 2)]
    return (n, n), rows + [((0, i), ones(n, 1)) for i in range(0, n, 2)]


def stairs(n):
    return (n + 40, n + 40), [((i, i), ones(40, 40)) for i in range(n)]


LAYOUTS = [window, pile, lattice, stairs]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("on_overlap", ["last", "warn"])
def test_cells_and_counts_match_a_model(tmp_path, layout, on_overlap):
    shape, blocks = layout(300)
    if on_overlap == "last":
        blocks = [(start, cells * (n % 250 + 1)) for n, (start, cells) in enumerate(blocks)]
    model = Model(shape, blocks)
    filled = np.where(model.writes > 0, model.values, 255)
    path = write_steps(tmp_path / "a.bp", [{"u": (shape, blocks)}])
    u = hs.File(path, on_gap="fill", on_overlap=on_overlap)["u"]
    for index in (np.s_[...], np.s_[1::3]):
        np.testing.assert_array_equal(u.read(index, fill_value=255), filled[index])
        coverage = u.coverage(index)
        assert coverage.missing_cells == (model.writes[index] == 0).sum()
        assert coverage.overlap_cells == (model.writes[index] > 1).sum()
    assert u.stats(on_gap="mask").sum == model.values[model.writes > 0].sum()


def added_mib(folder, commands):
    """By how much the commands raise the peak memory of a process that has loaded them."""
    script = f"""
        import contextlib, os
        from hyperslab._cli import main
        from support.processes import peak_bytes
        import h5py, hyperslab._cli.check, matplotlib.pyplot
        before = peak_bytes()
        with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
            for command in {commands!r}:
                assert main(command.split()) in (0, 1), command
        print((peak_bytes() - before) >> 20)
    """
    pytest.importorskip("matplotlib")
    return int(run_python(script, cwd=folder))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_commands_need_no_memory_for_pairs_of_blocks(tmp_path, layout):
    write_steps(tmp_path / "a.bp", [{"u": layout(BLOCKS)}])
    commands = [
        "check a.bp",
        "check --json a.bp",
        "check --deep a.bp",
        "stats a.bp",
        "dump a.bp --on-gap fill -o a.npy",
        "convert a.bp a.h5 --on-gap fill",
    ]
    assert added_mib(tmp_path, commands) < MOST_MIB


def test_one_long_row_is_never_held_whole(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "f8", (1, 1, 40_000_000))
    commands = ["check --deep a.npy", "stats a.npy", "dump a.npy -o b.npy", "convert a.npy b.h5"]
    assert added_mib(tmp_path, commands) < 1.5 * MOST_MIB
    for file in tmp_path.iterdir():
        file.unlink()
