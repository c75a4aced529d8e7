"""Datasets that change while they are open."""

import os
import time

import numpy as np
import pytest

import hyperslab as hs
from support.layouts import write_steps

adios2 = pytest.importorskip("adios2")
engines = pytest.mark.parametrize("engine", ["BP3", "BP4", "BP5"])
folder_engines = pytest.mark.parametrize("engine", ["BP4", "BP5"])


class Writer:
    def __init__(self, path, engine, mode="w", **parameters):
        self.adios = adios2.Adios()
        self.io = self.adios.declare_io("live")
        self.io.set_engine(engine)
        self.io.set_parameters(parameters)
        self.stream = adios2.Stream(self.io, str(path), mode)

    def step(self, number):
        self.stream.begin_step()
        self.stream.write("u", np.full(4, number), [4], [0], [4])
        self.stream.write(f"new/in{number}", np.array(number))
        self.stream.write_attribute(f"since{number}", number)
        self.stream.end_step()


@engines
def test_following_a_writer(tmp_path, engine):
    writer = Writer(tmp_path / "a.bp", engine)
    writer.step(0)
    with hs.File(tmp_path / "a.bp") as f:
        first = f["u"]
        for number in range(1, 4):
            writer.step(number)
            assert len(f.steps) == number
            assert first[0] == 0
            f.refresh()
            assert f.writer_active == (engine != "BP3")
            assert first.history[:, 0].tolist() == list(range(number + 1))
            assert f[f"new/in{number}"][()] == f.attrs[f"since{number}"] == number
        writer.stream.close()
        assert first[0] == 0
        f.refresh()
        assert (len(f.steps), f.writer_active, f.damage) == (4, False, None)


@folder_engines
def test_opening_before_the_first_step(tmp_path, engine):
    writer = Writer(tmp_path / "a.bp", engine, AsyncOpen="false")
    with hs.File(tmp_path / "a.bp") as f:
        assert (f.format, len(f.steps), list(f), f.writer_active) == (engine.lower(), 0, [], True)
        writer.step(7)
        f.refresh()
        assert f["u"][0] == 7
    writer.stream.close()


@folder_engines
def test_metadata_that_arrives_after_its_index(tmp_path, engine):
    writer = Writer(tmp_path / "a.bp", engine)
    writer.step(0)
    writer.step(1)
    records = tmp_path / "a.bp" / "md.0"
    whole = records.read_bytes()
    os.truncate(records, len(whole) - 9)
    with hs.File(tmp_path / "a.bp") as f:
        assert (len(f.steps), f.damage, list(f["new"])) == (1, None, ["in0"])
        with records.open("ab") as file:
            file.write(whole[-9:])
        f.refresh()
        assert f["u"].history[:, 0].tolist() == [0, 1]
        assert len(f.steps[1]["u"].blocks) == 1
    writer.stream.close()


def write(path, engine, numbers, mode="w", **parameters):
    writer = Writer(path, engine, mode, **parameters)
    for number in numbers:
        writer.step(number)
    writer.stream.close()


@folder_engines
def test_an_append_is_followed_and_a_cut_is_not(tmp_path, engine):
    path = tmp_path / "a.bp"
    write(path, engine, [0, 1])
    with hs.File(path) as f:
        write(path, engine, [2], "a")
        assert f["u"][0] == 0
        f.refresh()
        assert f["u"].history[:, 0].tolist() == [0, 1, 2]
        if engine == "BP5":
            write(path, engine, [5, 6, 7], "a", AppendAfterSteps="1")
            with pytest.raises(hs.CorruptFileError, match="open it again"):
                f.steps[2]["u"][0]


@engines
@pytest.mark.parametrize("step_count", [1, 2, 3])
def test_a_rerun_is_noticed(tmp_path, engine, step_count):
    path = write_steps(tmp_path / "a.bp", [{"u": np.zeros(4)}] * 2, engine)
    with hs.File(path) as f:
        dataset = f["u"]
        assert dataset[0] == 0
        time.sleep(0.02)  # File times tick every few milliseconds.
        write_steps(path, [{"u": np.ones(4)}] * step_count, engine)
        with pytest.raises(hs.CorruptFileError, match="open it again"):
            dataset[1]
        with pytest.raises(hs.CorruptFileError, match="open it again"):
            f.refresh()
