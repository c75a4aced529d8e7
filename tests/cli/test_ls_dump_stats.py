import csv
import io
from pathlib import Path

import h5py
import numpy as np
import pytest

from hyperslab._base import slabs


def test_ls_shows_a_tree(cli, sim):
    assert cli("ls", sim).out.splitlines()[1:] == [
        "/",
        "  fields/",
        "    E    float32  (6, 8, 10)   1.9 KiB  steps 0-2",
        "  parts  float64  local array           steps 0-2",
        "  time   float64  scalar                steps 0-2",
    ]
    out = cli("ls", "-ab", "--step", -1, sim, "fields/E").out
    assert '@unit = "V/m"' in out
    assert "block 0  [0:3, 0:4, 0:5]  writer 0  240 B  min 2.0  max 196.0" in out
    assert out.count("  block ") == 7


def test_ls_as_json(cli, sim):
    listing = cli("ls", "--json", "-a", "-b", sim).json
    members = {member["path"]: member for member in listing["members"]}
    assert (listing["format"], listing["steps"]) == ("bp5", 3)
    assert members["/"] == {"path": "/", "kind": "group", "attrs": {"author": "nobody"}}
    assert members["/fields/E"]["shape"] == [6, 8, 10]
    assert [block["count"] for block in members["/parts"]["blocks"]] == [[3], [5]]


def test_ls_survives_links_and_odd_members(cli):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("g/10", data=np.arange(9), compression="gzip")
        file["g/9"] = h5py.Empty("f4")
        file["g/up"] = file["g"]
        file["lost"] = h5py.ExternalLink("absent.h5", "x")
        file["soft"] = h5py.SoftLink("/g")
        file["type"] = np.dtype("i2")
        file.attrs.update(nan=np.nan, z=1j, empty=h5py.Empty("i4"), ref=file["g"].ref)
    lines = [" ".join(line.split()) for line in cli("ls", "a.h5").out.splitlines()[2:]]
    assert lines == [
        "g/",
        "9 float32 no cells",
        "10 int64 (9,) 72 B gzip",
        "up/",
        "lost -> absent.h5:x (leads nowhere)",
        "soft -> /g",
        "type (named type)",
    ]
    attrs = cli("ls", "a.h5", "-a", "--json").json["members"][0]["attrs"]
    assert (attrs["nan"], attrs["z"]) == ("NaN", {"real": 0, "imag": 1})


@pytest.mark.parametrize("slab_bytes", [12, 100, 1 << 20])
@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("...", np.s_[...]),
        ("-1", np.s_[-1]),
        ("-3:,::-2,1:9:3", np.s_[-3:, ::-2, 1:9:3]),
        (":,2,3", np.s_[:, 2, 3]),
        ("1,2,3", np.s_[1, 2, 3]),
        ("[4,0],:,[1,2]", np.s_[[4, 0], :, [1, 2]]),
    ],
)
def test_dump_equals_numpy(cli, sim, cube, monkeypatch, slab_bytes, text, index):
    monkeypatch.setattr(slabs, "SLAB_BYTES", slab_bytes)
    expected, words = (cube + 1)[index], ["dump", sim, "fields/E", "--step", 1, text]
    rows = expected.reshape(-1, expected.shape[-1] if expected.ndim > 1 else 1)
    np.testing.assert_array_equal(np.loadtxt(io.StringIO(cli(*words).out), ndmin=2), rows)
    assert cli(*words, "-o", "a.csv") == cli(*words, "-o", "a.npy") == (0, "", "")
    np.testing.assert_array_equal(np.loadtxt("a.csv", delimiter=",", ndmin=2), rows)
    np.testing.assert_array_equal(np.load("a.npy"), expected, strict=True)


def test_dump_keeps_every_digit(cli):
    values = np.random.default_rng(0).normal(size=50) * 10.0 ** np.arange(-25, 25)
    np.save("a.npy", values)
    np.testing.assert_array_equal(np.loadtxt(io.StringIO(cli("dump", "a.npy").out)), values)


def test_dump_shows_gaps_only_as_asked(cli, sim):
    words = "dump", sim, "fields/E[3, 4:6, 4:6]", "--step", 2
    assert cli(*words, "--on-gap", "mask").out == "   -- 287.0\n   -- 297.0\n"
    assert cli(*words, "--on-gap", "mask", "--format", "csv").out == ",287.0\n,297.0\n"
    assert cli(*words, "--fill-value", "-inf").out == " -inf 287.0\n -inf 297.0\n"
    assert "2 of 4" in cli(*words, "--on-gap", "warn").err


def test_dump_of_blocks_and_of_the_first_step(cli, sim):
    _, out, err = cli("dump", sim, "parts", "--block", 1, "-2:")
    assert out == "3.0\n4.0\n"
    assert "first of 3 steps" in err


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_dump_of_text_and_records(cli, hostile):
    rows = csv.reader(io.StringIO(cli("dump", hostile, "words", "--format", "csv").out))
    assert list(rows) == [["'=1+1"], ["'@SUM(A1)"], ["'-2"], ["a,b"], ["<u>\\x1b[1m"]]
    cli("dump", hostile, "words", ":2", "-o", "words.npy")
    assert np.load("words.npy").tolist() == [b"=1+1", b"@SUM(A1)"]

    records = np.array([(-1, (2, 3)), (4, (5, 6))], [("=π", "i2"), ("v", "f4", 2)])
    np.savez("r.npz", **{"r[0]": records})
    assert cli("dump", "r.npz", "r[0]", "--format", "csv").out == "'=π,v\n-1,2.0 3.0\n4,5.0 6.0\n"
    assert cli("dump", "r.npz", "r[0]['=π', 1]").out == "4\n"
    cli("dump", "r.npz", "-o", "r.npy")
    np.testing.assert_array_equal(np.load("r.npy"), records, strict=True)


def test_dump_replaces_nothing_unasked(cli, sim):
    Path("t.txt").write_text("mine")
    words = "dump", sim, "time", "--step", 1, "-o", "t.txt"
    assert cli(*words).is_refusal("--force")
    assert Path("t.txt").read_text() == "mine"
    assert cli(*words, "--force").status == 0
    assert Path("t.txt").read_text() == "0.5\n"


def test_stats_leave_gaps_out(cli, sim, cube):
    written = np.ones(cube.shape, bool)
    written[3:6, 4:8, 0:5] = False
    values = (cube + 2).astype(float)[1:][written[1:]]
    stats = cli("stats", sim, "fields/E[1:]", "--step", 2, "--json").json
    assert (stats["count"], stats["missing"], stats["step"]) == (values.size, 60, 2)
    for name in "min", "max", "sum", "mean", "std":
        assert stats[name] == pytest.approx(getattr(values, name)())
    assert (
        cli("stats", sim, "fields/E", "--step", 2, "--fill-value", -5, "--json").json["min"] == -5
    )


def test_stats_of_a_whole_file(cli, sim):
    rows = [line.split()[:3] for line in cli("stats", sim).out.splitlines()]
    assert rows[1:] == [["/fields/E", "0", "480"], ["/parts", "0", "8"], ["/time", "0", "1"]]
