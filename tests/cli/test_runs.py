"""The commands on whole runs."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support.corpus import CORPUS, needs_corpus
from support.layouts import write_steps
from support.openpmd_series import (
    NUMBERS,
    field,
    positions,
    write_numbers,
    write_refined,
)

E_Y = "data/meshes/E/y"


@pytest.fixture
def folder(series_path):
    return os.path.dirname(series_path)


def rows(text, separator=None):
    return [line.split(separator) for line in text.splitlines()]


def test_ls_sums_up_a_series(cli, folder):
    status, out, err = cli("ls", folder)
    assert (status, err) == (0, "")
    assert "3 steps" in out.splitlines()[0]
    assert "0, 50, 100" in out
    assert "(9,)" in cli("ls", folder, "--iteration", 100).out


def test_stats_gives_a_row_for_each_step(cli, folder):
    head, *table = rows(cli("stats", folder, E_Y, "--step", "all").out)
    columns = dict(zip(head, zip(*table, strict=True), strict=True))
    assert list(map(int, columns["iteration"])) == list(NUMBERS)
    assert list(map(float, columns["max"])) == [field(n, "y").max() for n in NUMBERS]
    assert len(rows(cli("stats", folder, E_Y, "--step", "1:").out)) == 3
    assert len(rows(cli("stats", folder, E_Y, "-i", "0:101:100").out)) == 3


def test_dump_gives_a_probe_s_trace(cli, folder):
    probe, values = f"{E_Y}[3, 5, 1]", [field(n, "y")[3, 5, 1] for n in NUMBERS]
    head, *table = rows(cli("dump", folder, probe, "--step", "all", "--format", "csv").out, ",")
    assert head[:3] == ["step", "iteration", "time"]
    expected = [(k, n, n / 4 * 1e-15, values[k]) for k, n in enumerate(NUMBERS)]
    np.testing.assert_allclose(np.array(table, float), expected)
    assert cli("dump", folder, probe, "--step", "::2", "-o", "probe.npy").status == 0
    assert np.load("probe.npy").tolist() == values[::2]


def test_hist_adds_up_a_range(cli, folder):
    words = "data/particles/e/position/x", "--bins", 1, "--range", "0:999", "--json"
    counts = cli("hist", folder, *words, "--step", "all").json["counts"]
    assert counts == [sum(len(positions(n, "x")) for n in NUMBERS)]


@pytest.mark.parametrize("command", ["stats", "dump", "hist"])
def test_the_first_of_several_steps_is_not_shown_silently(cli, written_series, command):
    path = written_series("file", "h5")
    assert "the first of 3 steps" in cli(command, path, E_Y).err
    assert cli(command, path, E_Y, "--step", 0).err == ""


def test_a_step_that_is_not_there(cli, written_series):
    path = written_series("file", "bp5")
    assert cli("stats", path, "--step", "7:9").is_refusal("3 steps")
    assert cli("stats", path, "-i", 7).is_refusal("0, 50, 100")
    assert cli("stats", path, "-i", 0, "--step", 0).is_refusal("not both")
    assert cli("stats", path, "--step", "::0").status == 2


def test_a_sound_series_passes_and_converts(cli, folder):
    assert cli("check", "--deep", folder).status == 0
    assert cli("convert", folder, "all.bp").status == 0
    with hs.File("all.bp", series=True) as copy:
        assert copy.iterations == NUMBERS
        np.testing.assert_array_equal(copy[E_Y].history[...], [field(n, "y") for n in NUMBERS])


def test_a_damaged_file_is_named(cli):
    pattern = write_numbers("s_%T.h5", range(3))
    os.truncate("s_1.h5", 900)
    table = cli("stats", pattern, "--step", "all")
    assert (len(rows(table.out)), "s_1.h5" in table.err) == (3, True)
    assert cli("dump", pattern, "data/meshes/rho[0]", "--step", "all").is_refusal("s_1.h5")
    assert cli("check", pattern).status != 0


def findings(outcome):
    return {(f["severity"], f["kind"]) for file in outcome.json["files"] for f in file["findings"]}


def test_gaps_that_are_meant(cli):
    pattern = write_refined("s_%T.bp5")
    noted, strict = cli("check", "--json", pattern), cli("check", "--json", "--strict", pattern)
    assert (noted.status, findings(noted)) == (0, {("note", "gap")})
    assert (strict.status, findings(strict)) == (1, {("fault", "gap")})

    patch = (8,), [((2,), np.ones(3))]
    write_steps("amr.bp", [{"level1/u": patch, "u_lvl1": patch}])
    assert cli("check", "amr.bp", "--allow-gaps", "level*").status == 1  # u_lvl1 is not openPMD's
    assert cli("check", "amr.bp", "--allow-gaps", "level*", "--allow-gaps", "*_lvl?").status == 0


def test_a_restart_is_a_note(cli):
    write_numbers("a.bp5", [0, 1], "variable")
    write_numbers("a.bp5", [1, 2], "variable", "append")
    outcome = cli("check", "--json", "a.bp5")
    assert (outcome.status, findings(outcome)) == (0, {("note", "rewritten")})


def test_records_of_unequal_length_are_a_fault(cli):
    with h5py.File("a.h5", "w") as file:
        file.attrs.update(openPMD="1.1.0", basePath="/data/%T/", particlesPath="particles/")
        for name, length in {"position/x": 5, "position/y": 5, "weighting": 4}.items():
            file[f"data/0/particles/e/{name}"] = np.ones(length)
    status, out, _ = cli("check", "a.h5")
    assert (status, "weighting has 4, and the others 5" in out) == (1, True)


def test_check_follows_a_finished_run_to_its_end(cli, sim, written_series):
    assert cli("check", "--follow", written_series("variable", "bp5")).status == 0
    assert cli("check", "--follow", "--until", 100, written_series("file", "h5")).status == 0
    assert cli("check", "--follow", "--timeout", 0, written_series("file", "h5")).status == 0
    outcome = cli("check", "--follow", "--json", sim)
    assert [file["verdict"] for file in outcome.json["files"]] == ["ok", "ok", "faulty"]
    assert outcome.status == 1


@needs_corpus
@pytest.mark.parametrize("run", ["wakefield", "refined", "cylindrical", "phase-space"])
def test_warpx(cli, run):
    assert cli("check", "--deep", CORPUS / "warpx" / run).status == 0
    assert cli("ls", CORPUS / "warpx" / run).status == 0
    assert cli("stats", "--step", "all", CORPUS / "warpx" / run).status == 0


@pytest.mark.parametrize("source", ["run", "run/a_%T.h5", "run/a.pmd"])
def test_output_may_lie_beside_a_series_but_never_in_it(cli, source):
    write_numbers("run/a_%T.h5", [0, 1])
    Path("run/a.pmd").write_text("a_%T.h5\n")
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    for name in ("run/a_1.h5", "run/a_7.h5", "run"):
        outcome = cli("convert", "--force", "--format", "hdf5", source, name)
        assert outcome.is_refusal("is the input")
    assert cli("dump", source, "data/meshes/rho", "--step", 1, "-o", "run/rho.npy").status == 0
    assert np.load("run/rho.npy").tolist() == [1] * 4
    assert {path: path.read_bytes() for path in before} == before
