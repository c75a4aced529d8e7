import json
import os
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import hyperslab as hs
from support import corpus
from support.layouts import random_model, shorten_listings, tiled, write_steps
from support.mpi import mpirun
from support.processes import run_python

CASES = corpus.load_json("mishaps/cases.json", [])
# No case reads the step that these never finished.
UNCLOSED = {"killed_openpmd.bp5", "killed_openpmd_steps.bp5"}


def findings(outcome, kind=None):
    return [f for f in outcome.json["files"][0]["findings"] if kind in (None, f["kind"])]


def painted(shape, finding):
    cells = np.zeros(shape, int)
    for box in finding["boxes"]:
        cells[hs.Box(box["start"], box["count"]).slices] += 1
    return cells


@pytest.mark.parametrize("deep", [False, True])
@pytest.mark.parametrize("path", corpus.corpus_params(sorted({case["path"] for case in CASES})))
def test_the_verdict_on_each_mishap(cli, path, deep):
    full_path = corpus.CORPUS / "mishaps" / path
    outcome = cli("check", "--json", full_path, *["--deep"] * deep)
    report = outcome.json["files"][0]
    cases = [case for case in CASES if case["path"] == path and not case["selection"]]
    # Asking for a variable in a step that lacks it is the reader's mistake, not the file's.
    errors = [c for c in cases if c["outcome"] == "error" and c["error_names"] != ["odd_steps"]]
    said = json.dumps(report).replace(str(full_path), "").lower()
    for case in errors:
        assert any(name.lower() in said for name in case["error_names"]), case["id"]
    if report["verdict"] == "unreadable":
        assert outcome.status == 2
        assert errors or all(case["also_accepted"] == "error" for case in cases)
        return

    is_faulty = bool(errors) or path in UNCLOSED
    for case in (case for case in cases if case["outcome"] != "error"):
        name = "/" + (case["dataset"] or "data").strip("/")
        here = [f for f in report["findings"] if (case["step"] or 0) in f["datasets"].get(name, [])]
        cells = {f["kind"]: f["cells"] for f in here if not f["kind"].endswith("-file")}
        compared = {"conflict": "conflict_cells"} if deep else {"overlap": "overlap_cells"}
        keys = {"gap": "missing_cells", "outside": "outside_cells"} | compared
        assert cells == {kind: case[key] for kind, key in keys.items() if case[key]}, case["id"]
        harmless = {"overlap", "gap"} if case["fill_value"] is not None else {"overlap"}
        is_faulty |= bool(cells.keys() - harmless)
    assert outcome.status == is_faulty


@pytest.mark.parametrize("seed", range(12))
def test_boxes_agree_with_a_model_however_the_array_is_divided(cli, monkeypatch, seed):
    if seed % 2:
        shorten_listings(monkeypatch, 2)
    model = random_model(np.random.default_rng(seed), (7, 9, 5)[: 1 + seed % 3], faults=0.4)
    write_steps("a.bp", [{"u": (model.shape, model.blocks)}])
    plain, deep = (cli("check", "-v", "--json", "a.bp", *more) for more in ([], ["--deep"]))
    for outcome, kind, truth in [
        (plain, "gap", model.writes == 0),
        (plain, "overlap", model.writes > 1),
    ]:
        boxes = sum(painted(model.shape, finding) for finding in findings(outcome, kind))
        np.testing.assert_array_equal(boxes, truth)
    conflicts = findings(deep, "conflict")
    assert sum(finding["cells"] for finding in conflicts) == model.conflicts.sum()
    assert np.all(sum(painted(model.shape, f) for f in conflicts) >= model.conflicts)
    assert plain.status == (model.writes == 0).any()
    assert deep.status == (plain.status or model.conflicts.any())


def test_repeats_are_folded(cli):
    shape, blocks = tiled(np.ones((6, 4)), (2, 4))
    steps = [{"u": (shape, blocks if step == 3 else blocks[::2])} for step in range(6)]
    steps[5]["u"] = shape, blocks[::-2]
    steps[0]["v"] = steps[0]["u"]
    status, out, _ = cli("check", write_steps("a.bp", steps))
    assert status == 1
    assert out.splitlines() == [
        "a.bp: 1 FAULT (bp5, 6 steps, 2 datasets, 15 blocks; metadata only)",
        "  fault: 8 of 24 cells never written (33.3%)",
        "    in /u at steps 0-2, 4-5, /v at step 0",
        "      gap [2:4, 0:4] beside block 0 (writer 0), block 1 (writer 0)",
    ]
    assert cli("check", "a.bp", "--step", 3).status == 0
    assert list(findings(cli("check", "a.bp", "-d", "/v*", "--json"))[0]["datasets"]) == ["/v"]


def test_equal_ghost_cells_are_no_fault(cli):
    field = np.array([1, 2, np.nan, 4, 5])
    write_steps("a.bp", [{"u": ((5,), [((0,), field[:4]), ((1,), field[1:])])}])
    assert cli("check", "a.bp").status == cli("check", "--deep", "a.bp").status == 0
    assert "--deep compares them" in cli("check", "a.bp").out


@pytest.mark.parametrize("engine", ["BP4", "BP5"])
def test_lost_subfiles_are_named_with_their_blocks(cli, engine):
    write_steps("a.bp", [{"u": tiled(np.ones(4000), (1000,))}] * 2, engine)
    os.truncate("a.bp/data.0", 5 * 8000 + 4000)
    (short,) = findings(cli("check", "a.bp", "--json"))
    assert (short["kind"], short["datasets"]) == ("short-file", {"/u": [1]})
    assert [box["start"] for box in short["boxes"]] == [[1000], [2000], [3000]]
    os.remove("a.bp/data.0")
    status, out, _ = cli("check", "a.bp", "--deep")
    assert status == 1
    assert "4 blocks lost: a.bp/data.0 is missing" in out


def test_an_unfinished_writer_is_a_fault(cli):
    with hs.File("a.bp", "w") as file:
        file["u"] = [1, 2]
        file.end_step()
        assert [f["kind"] for f in findings(cli("check", "a.bp", "--json"))] == ["unfinished"]
    assert cli("check", "a.bp").status == 0


@pytest.mark.parametrize("byte", [0, 0x7F, 0xFF], ids=["zeros", "huge", "nans"])
def test_deep_finds_overwritten_values(cli, byte):
    field = np.arange(100.0, 400.0)
    write_steps("a.bp", [{"u": tiled(field, (100,))}])
    assert cli("check", "--deep", "a.bp").status == 0
    data = Path("a.bp/data.0")
    data.write_bytes(data.read_bytes().replace(field[190:200].tobytes(), bytes([byte]) * 80))
    assert cli("check", "a.bp").status == 0
    (finding,) = findings(cli("check", "--deep", "--json", "a.bp"))
    assert (finding["kind"], [box["start"] for box in finding["boxes"]]) == ("min-max", [[100]])


def test_deep_finds_a_damaged_chunk(cli):
    with h5py.File("a.h5", "w") as file:
        dataset = file.create_dataset("u", data=np.arange(300), chunks=(100,), compression="gzip")
        dataset.id.write_direct_chunk((200,), b"not deflated")
    assert cli("check", "a.h5").status == 0
    status, out, err = cli("check", "--deep", "--progress", "a.h5")
    assert status == 1
    assert "1 block cannot be decoded" in out
    assert "block 2 at [200:300]" in out
    assert "a.h5: " in err
    assert "%|" in err


def test_what_cannot_be_read_is_not_called_sound(cli):
    np.savez("a.npz", fine=[1], pickled=np.array([{}]))
    status, out, _ = cli("check", "a.npz")
    assert status == 2
    assert "NOT FULLY CHECKED" in out


def test_netcdf_dimensions_and_fill_values_pass(cli):
    netcdf = pytest.importorskip("netCDF4")
    with netcdf.Dataset("a.nc", "w") as file:
        file.createDimension("time", None)
        file.createDimension("x", 5)
        file.createVariable("u", "f4", ("time", "x"))[:2] = 1
    assert findings(cli("check", "--strict", "--deep", "--json", "a.nc")) == []
    with netcdf.Dataset("a.nc", "a") as file:
        file["u"][4] = 1
    assert cli("check", "a.nc").status == 0
    assert cli("check", "--strict", "a.nc").status == 1


def test_globs_and_iteration_patterns(cli):
    for name in "s_100", "s_20", "s_3", "s_3old", "t[1]":
        np.save(name, [1])

    def paths(*patterns):
        return [file["path"] for file in cli("check", "--json", *patterns).json["files"]]

    assert paths("s_%T.npy") == paths("./s_%06T.np?") == ["s_3.npy", "s_20.npy", "s_100.npy"]
    assert paths("s_3*", "t[1].npy", "s_3.npy") == ["s_3.npy", "s_3old.npy", "t[1].npy"]
    status, out, _ = cli("check", "s_%T.npy", "u_%T.npy")
    assert status == 2
    assert out.endswith("4 files: 3 ok, 1 unreadable\n")


def test_two_stars_stay_within_one_folder(cli):
    os.makedirs("a/b")
    for name in "12", "a/12", "a/b/12":
        np.save(name, [1])
    for pattern in "**/*.npy", "**/?%T.npy":
        files = cli("check", "--json", pattern).json["files"]
        assert [file["path"] for file in files] == ["a/12.npy"]


@pytest.mark.mpi
def test_ranks_give_the_serial_report(cli, sim):
    model = random_model(np.random.default_rng(5), (20, 30), faults=0.5, stale=0.8)
    write_steps("a.bp", [{"u": (model.shape, model.blocks), "n": 1}] * 2)
    words = "check", "--deep", "--json", "a.bp", sim, "absent.bp"
    expected = cli(*words).json
    assert "conflict" in [finding["kind"] for finding in expected["files"][0]["findings"]]
    done = mpirun(3, sys.executable, "-m", "hyperslab", *words, check=False)
    assert done.returncode == 2
    assert json.loads(done.stdout.replace("rank 0: ", "")) == expected


@pytest.mark.large
def test_a_million_blocks_take_under_a_gibibyte(tmp_path):
    adios2 = pytest.importorskip("adios2").bindings
    adios = adios2.ADIOS()
    io, block = adios.DeclareIO("many"), np.ones((3, 3, 3), "u1")
    variable = io.DefineVariable("u", block, [201] * 3, [0] * 3, [3] * 3)
    engine = io.Open(str(tmp_path / "many.bp"), adios2.Mode.Write)
    for place in np.ndindex(100, 100, 100):
        if place != (70, 80, 90):  # Each block shares its skin with its neighbours.
            variable.SetSelection([[2 * i for i in place], [3] * 3])
            engine.Put(variable, block, adios2.Mode.Sync)
    engine.Close()
    script = """
        from support.processes import peak_bytes
        from hyperslab._cli import main
        print(main(["check", "many.bp"]), peak_bytes())
    """
    out = run_python(script, tmp_path)
    status, peak_bytes = map(int, out.split()[-2:])
    assert "gap [141:142, 161:162, 181:182]" in out
    assert status == 1
    assert peak_bytes < 1 << 30
