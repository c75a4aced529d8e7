"""Datasets with a file that is cut short or missing give the right values or an error."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import hyperslab as hs
from support.layouts import tiled, write_steps
from support.walk import datasets_of

engines = pytest.mark.parametrize("engine", ["BP3", "BP4", "BP5"])
OLD = Path(__file__).parents[1] / "data" / "bp-versions"
STEPS = [np.arange(6, dtype="i2") + 10 * step for step in range(2)]


def write(folder, engine):
    steps = [{"u": tiled(u, (3,)), "label": f"step {n}"} for n, u in enumerate(STEPS)]
    path = write_steps(folder / "a.bp", steps, engine, {"u/unit": "m"})
    for profile in folder.rglob("profiling.json"):
        profile.unlink()
    return path


def reads(path):
    """How many steps read right, and the messages of what went wrong."""
    right, problems = 0, []
    try:
        with hs.File(path) as f:
            problems += [f.damage] if f.damage else []
            for number, step in enumerate(f.steps):
                assert step["label"][()] == b"step %d" % number
                assert step["u"].attrs["unit"] == b"m"
                assert step["u"][...].tolist() == STEPS[number].tolist()
                right += 1
    except hs.Error as error:
        problems.append(str(error))
    return right, problems


@engines
@pytest.mark.filterwarnings("ignore:.*cannot be read")
def test_every_file_cut_at_every_length(tmp_path, engine):
    path = write(tmp_path, engine)
    assert reads(path) == (2, [])
    for part in [part for part in tmp_path.rglob("*") if part.is_file()]:
        whole = part.read_bytes()
        outcomes = set()
        for length in reversed(range(len(whole))):
            os.truncate(part, length)
            right, problems = reads(path)
            outcomes.add(right)
            no_header_yet = part.name == "md.idx" and length == 0
            if right < 2 and not no_header_yet:
                assert part.name in "".join(problems), (part, length)
        assert outcomes >= ({0} if part.name in ("a.bp", "mmd.0") else {0, 1}), part
        part.write_bytes(whole)


@pytest.mark.parametrize("name", ["md.0", "mmd.0", "data.0"])
def test_a_missing_file_is_named(tmp_path, name):
    path = write(tmp_path, "BP5")
    (path / name).unlink()
    right, (problem,) = reads(path)
    assert right == 0
    assert f" {name}" in problem or f"/{name}" in problem


def test_a_pipe_in_place_of_the_metadata_does_not_hang(tmp_path):
    path = write(tmp_path, "BP5")
    (path / "md.0").unlink()
    os.mkfifo(path / "md.0")
    with pytest.raises(hs.CorruptFileError, match="md.0 is not a regular file"):
        hs.File(path)


@pytest.mark.parametrize(("offset", "byte", "message"), [(37, 6, "version 6"), (38, 3, "5.3")])
def test_a_later_format_is_refused(tmp_path, offset, byte, message):
    index = write(tmp_path, "BP5") / "md.idx"
    content = bytearray(index.read_bytes())
    content[offset] = byte
    index.write_bytes(content)
    with pytest.raises(hs.UnsupportedError, match=message):
        hs.File(index.parent)


@pytest.mark.parametrize("engine", ["BP4", "BP5"])
@pytest.mark.parametrize("claim", [2**40, 2**61, 2**64 - 5])
def test_a_block_that_lies_about_its_size(tmp_path, engine, claim):
    path = write_steps(tmp_path / "a.bp", [{"u": (None, [((), np.ones(777))])}], engine)
    records = path / "md.0"
    records.write_bytes(
        records.read_bytes().replace(np.uint64(777).tobytes(), np.uint64(claim).tobytes())
    )
    with (
        hs.File(path) as f,
        pytest.raises(hs.CorruptFileError, match="a.bp: /u at step 0") as caught,
    ):
        f["u"].blocks[0].read()
    assert str(caught.value).count("at step") == 1


def test_an_operator_that_nobody_has_is_named(tmp_path):
    path = shutil.copytree(OLD / "bp5-2.12.1-null-operator.bp", tmp_path / "a.bp")
    data = path / "data.0"
    data.write_bytes(data.read_bytes().replace(b"\x7f\x01\0\0", b"\x2d\x01\0\0"))
    with hs.File(path) as f:
        refused = [dataset for dataset in f.values() if dataset.compression == "caesar"]
        assert refused
        with pytest.raises(hs.UnsupportedError, match="(?i)caesar"):
            refused[0][...]


@pytest.mark.parametrize(
    "name", ["bp3-1.13.1-ref", "bp4-2.12.1-column-major", "bp5-2.12.1-column-major"]
)
@pytest.mark.filterwarnings("ignore:.*cannot be read")
def test_changed_bytes_give_values_or_an_error(tmp_path, name):
    """The fuzzers stay in C++; this goes on through Python, with the real data files."""
    path = shutil.copytree(OLD, tmp_path / "old") / f"{name}.bp"
    parts = [path] if path.is_file() else sorted(path.glob("*md.*"))
    rng = np.random.default_rng(0)

    def check(dataset):
        """What can be read agrees with what the file now says of itself."""
        blocks = [(block.box, block.read()) for block in dataset.blocks]
        assert all(np.shape(cells) == box.count for box, cells in blocks)
        if not dataset.shape or max(dataset.size, *dataset.shape) > 100_000:
            return 0
        expected = np.ma.masked_all(dataset.shape, dataset.dtype)
        for box, cells in blocks:
            inside = tuple(map(slice, expected[box.slices].shape))
            expected[box.slices] = cells[inside]
        found = dataset.read(on_gap="mask", on_overlap="last")
        np.testing.assert_array_equal(found.mask, expected.mask)
        assert repr(found.tolist()) == repr(expected.tolist())
        return 1

    refused = compared = 0
    for _ in range(150):
        part = parts[rng.integers(len(parts))]
        whole = part.read_bytes()
        changed = np.frombuffer(whole, np.uint8).copy()
        changed[rng.integers(len(whole), size=3)] = rng.choice([0, 1, 8, 47, 128, 255], 3)
        part.write_bytes(changed)
        message = path.name
        try:
            with hs.File(path) as f:
                f.visititems(lambda _, item: dict(item.attrs).clear())
                compared += sum(map(check, datasets_of(f).values()))
        except (hs.CorruptFileError, hs.UnsupportedError) as error:
            refused, message = refused + 1, str(error)
        assert path.name in message
        part.write_bytes(whole)
    assert refused > 0
    assert compared > 0
