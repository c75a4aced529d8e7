"""What all commands share."""

import subprocess
import sys

import numpy as np
import pytest

from hyperslab._base.index_text import as_index, basic_axes, parse_index
from support.processes import run_python

COMMANDS = ["ls", "check", "stats", "dump", "plot", "view", "convert", "run", "demo"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(cli, command):
    assert f"\n    {command} " in cli("--help").out
    status, out, _ = cli(command, "--help")
    assert status == 0
    assert f"examples:\n  hyperslab {command}" in out


def test_help_and_plain_commands_load_nothing_heavy(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(3))
    script = """
        import contextlib, sys
        from hyperslab._cli import main
        for words in ["--help"], ["ls", "a.npy"], ["check", "a.npy"], ["dump", "a.npy"]:
            with contextlib.suppress(SystemExit):
                main(words)
        heavy = {"adios2", "flask", "h5py", "matplotlib", "mpi4py", "tqdm", "xarray"}
        print("loaded:", sorted(heavy & set(sys.modules)))
    """
    assert run_python(script, tmp_path).endswith("loaded: []\n")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "COMMAND"),
        ("frobnicate", "invalid choice"),
        ("ls", "FILE"),
        ("ls absent.bp", "absent.bp: No such file"),
        ("ls .", "no BP dataset"),
        ("ls SIM feilds", "fields"),
        ("ls SIM --step 3", "no step 3"),
        ("dump SIM", "name one of /fields/E"),
        ("dump SIM fields/E 6", "6"),
        ("dump SIM fields/E 0,0,0,0", "ind"),
        ("dump SIM fields/E ::0", "zero"),
        ("dump SIM fields/E 0 -s 1", "one selection"),
        ("dump SIM fields/E --step 2", "--on-gap mask"),
        ("dump SIM fields/E --step 2 --fill-value much", "much"),
        ("dump SIM parts", "--block"),
        ("dump SIM parts --block 2", "2 blocks"),
        ("dump SIM time --step 0 -o absent/t.csv", "absent/t.csv: No such file"),
        ("stats SIM fields/E --step 2 --on-gap raise", "60 of 480"),
        ("plot SIM time -o t.png", "no axes"),
        ("plot SIM fields/E 1,1,1 -o t.png", "no line or plane"),
        ("plot SIM fields/E -o t.h5", ".png"),
        ("plot SIM fields/E -o t.png --cmap pretty", "pretty"),
        ("check SIM -d absent", "absent"),
    ],
)
def test_a_wrong_call_gets_one_line(cli, sim, tmp_path, words, cause):
    outcome = cli(*(sim if word == "SIM" else word for word in words.split()))
    assert outcome.is_refusal(cause), outcome
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_named(cli, sim, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    monkeypatch.setitem(sys.modules, "flask", None)
    assert cli("plot", sim, "fields/E", "-o", "E.png").is_refusal("hyperslab[plot]")
    assert cli("view", sim).is_refusal("hyperslab[view]")


def with_closed_pipe(*words):
    command = [sys.executable, "-m", "hyperslab", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        return process.stderr.read(), process.wait()


def test_a_closed_pipe_is_quiet_and_keeps_the_verdict(sim, tmp_path):
    np.lib.format.open_memmap(tmp_path / "long.npy", "w+", "u1", (1 << 32,))
    assert with_closed_pipe("dump", tmp_path / "long.npy") == (b"", 0)
    assert with_closed_pipe("check", tmp_path / "long.npy", sim) == (b"", 1)


def test_run_passes_every_argument_on(tmp_path):
    (tmp_path / "echo.py").write_text("import sys; print(sys.argv[1:]); sys.exit(3)")
    words = ["-m", "--", "--help", "-1:"]
    command = [sys.executable, "-m", "hyperslab", "run", "echo.py", *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, f"{words}\n")


@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("", np.s_[...]),
        ("[0, :, ::2]", np.s_[0, :, ::2]),
        (" -1, 2:-1 ,...", np.s_[-1, 2:-1, ...]),
        ("::-2, 5::-1", np.s_[::-2, 5::-1]),
        ("..., 3:3", np.s_[..., 3:3]),
        ("[1, 0], None:4", np.s_[[1, 0], :4]),
        ("[[1, 0]]", np.s_[[1, 0]]),
        ("None, [1], [2]", np.s_[None, [1], [2]]),
        ("[()]", ()),
    ],
)
def test_selections_mean_what_they_do_in_numpy(cube, text, index):
    parsed = parse_index(text)
    np.testing.assert_array_equal(cube[parsed], cube[index], strict=True)
    if (axes := basic_axes(parsed, cube.shape)) is not None:
        np.testing.assert_array_equal(cube[as_index(axes)], cube[index], strict=True)


@pytest.mark.parametrize(
    "text", ["open('ran', 'w')", "1+1", "n", "1.5", "0][1", "[0].real", "[" * 500, "-" * 9999 + "1"]
)
def test_selections_are_never_evaluated(cli, sim, tmp_path, text):
    assert cli("dump", sim, "fields/E", f"--select={text}").is_refusal("not a selection")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "words", ["ls -ab", "ls -a --json", "check -v", "stats", "dump", "dump words", "dump x\x1b[2J"]
)
def test_no_control_code_reaches_the_terminal(cli, hostile, words):
    command, *rest = words.split()
    _, out, err = cli(command, hostile, *rest)
    assert (out + err).replace("\n", "").isprintable()
    assert "\\x1b" in out + err or "\\u001b" in out
