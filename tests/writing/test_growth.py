"""Loops whose work must not grow faster than their length. It is counted in calls."""

import sys

import numpy as np
import pytest

import hyperslab as hs
from hyperslab._cli import main
from support import openpmd_series


def calls_in(work):
    """Until a generator ends, or yields again."""
    count = 0

    def note(frame, event, value):
        nonlocal count
        count += 1

    sys.setprofile(note)
    try:
        next(work, None)
    finally:
        sys.setprofile(None)
    return count


def reading_back(path, n):
    with hs.File(path, "w", on_gap="raise") as f:
        rows = f.create_dataset("rows", (n, 4), "f8")
        yield
        for i in range(n):
            rows[i] = i
            assert rows[i // 2, 1] == i // 2


def counting_members(path, n):
    with hs.File(path, "w") as f:
        yield
        for i in range(n):
            f[str(len(f))] = f.attrs[f"a{len(f.attrs)}"] = i
    with hs.File(path) as f:
        assert [(len(f), f.attrs[f"a{i}"]) for i in range(n)] == [(n, i) for i in range(n)]


def updating_steps(path, n):
    with hs.File(path, "w") as f:
        f["u"] = np.zeros(4)
        yield
        for i in range(n):
            f["u"][...] += 1
            f.end_step()
            assert f["u"].history[i, 0] == i + 1


def write_a_group_per_step(path, n):
    with hs.File(path, "w") as f:
        for i in range(n):
            f[f"data/{i}/u"], f["time"] = np.full(3, i), 0.5 * i
            f[f"data/{i}"].attrs["done"] = True
            f.create_group(f"empty/{i}")
            f["data/0"].attrs["last"] = i // 7
            f.end_step()


def picking_steps(path, n):
    write_a_group_per_step(path, n)
    with hs.File(path) as f:
        yield
        assert [f["time"].history[i] for i in range(n)] == [0.5 * i for i in range(n)]


def converting_steps(path, n):
    write_a_group_per_step(path, n)
    yield
    assert main(["convert", str(path), str(path.with_stem("copy" + path.stem))]) == 0


def converting_iterations(path, n):
    openpmd_series.write_numbers(path, range(n), "group")
    yield
    assert main(["convert", str(path), f"{path}.bp"]) == 0


@pytest.mark.parametrize(
    ("loop", "suffix"),
    [
        *((loop, suffix) for loop in (reading_back, counting_members) for suffix in ("bp", "h5")),
        (updating_steps, "bp"),
        (picking_steps, "bp"),
        (converting_steps, "bp"),
        (converting_iterations, "h5"),
    ],
)
def test_four_times_the_loop_is_four_times_the_work(tmp_path, loop, suffix):
    counts = []
    for n in (2, 20, 80):  # The first imports what is needed.
        next(work := loop(tmp_path / f"{n}.{suffix}", n))
        counts.append(calls_in(work))
    assert counts[2] < 4.4 * counts[1]


def contents(group):
    found = {"": repr(dict(group.attrs))}
    group.visititems(lambda path, item: found.update({path: repr(dict(item.attrs))}))
    return found


def test_a_copy_has_what_earlier_steps_left_behind(tmp_path):
    write_a_group_per_step(tmp_path / "a.bp", 16)
    assert main(["convert", str(tmp_path / "a.bp"), str(tmp_path / "b.bp")]) == 0
    with hs.File(tmp_path / "a.bp") as source, hs.File(tmp_path / "b.bp") as copy:
        assert [*map(contents, copy.steps)] == [*map(contents, source.steps)]
        assert copy.steps[15]["data/0"].attrs["last"] == 2
