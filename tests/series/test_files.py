"""Series with a file for each step: finding them, opening few, and those that are not sound."""

import os
import shutil
import warnings

import h5py
import numpy as np
import pytest

import hyperslab as hs
from hyperslab import openpmd
from support.layouts import write_steps
from support.openpmd_series import create, write_numbers, write_refined
from support.processes import run_python

RHO = "data/meshes/rho"


def write_plain(path, value):
    """A file that is not openPMD, and the name of its array."""
    path.parent.mkdir(exist_ok=True)
    values = np.full(4, float(value))
    if path.suffix == ".npz":
        np.savez(path, u=values)
    elif path.suffix == ".npy":
        np.save(path, values)
    elif path.suffix == ".bp":
        write_steps(path, [{"u": values}])
    else:
        with h5py.File(path, "w") as file:
            file.create_dataset("u", data=values, scaleoffset=1)  # which only h5py decodes


def trace(file):
    (name,) = file
    return file[name].history[:, 0].tolist()


@pytest.mark.parametrize(
    "pattern", ["u_%T.h5", "u_%T.bp", "%T.npy", "u.%T.npz", "step%T/u.h5", "%T/u_%T.bp"]
)
def test_files_that_are_not_openpmd(tmp_path, pattern):
    for number in (10, 9, 100):
        write_plain(tmp_path / pattern.replace("%T", str(number)), number)
    with hs.File(tmp_path / pattern) as file:
        assert (file.iterations, trace(file)) == ((9, 10, 100), [9, 10, 100])


def test_padding_and_any_suffix(tmp_path):
    for name, value in {"a_001.h5": 1, "a_1000.h5": 2, "a_02.h5": 3, "a_x.h5": 4}.items():
        write_plain(tmp_path / name, value)
    assert trace(hs.File(tmp_path / "a_%03T.%E")) == [1, 2]
    assert trace(hs.File(tmp_path / "a_%T.h5")) == [1, 3, 2]
    write_plain(tmp_path / "a_1.h5", 5)
    with pytest.raises(ValueError, match="a_001.h5 and a_1.h5"):
        hs.File(tmp_path / "a_%T.h5")


def test_a_file_of_the_very_name_comes_first(tmp_path):
    write_plain(tmp_path / "a_%T.h5", 7)
    write_plain(tmp_path / "a_1.h5", 1)
    assert hs.File(tmp_path / "a_%T.h5")["u"][0] == 7


def test_what_is_no_series_says_why(tmp_path):
    with pytest.raises(FileNotFoundError, match="No file matches.*a_%T.h5"):
        hs.File(tmp_path / "a_%T.h5")
    for name in ("a_1.h5", "a_2.h5", "b_1.h5"):
        write_plain(tmp_path / name, 0)
    with pytest.raises(ValueError, match="a_%T.h5.*b_%T.h5"):
        hs.File(tmp_path)
    with pytest.raises(FileNotFoundError):
        hs.File(tmp_path / "a_%T.h5", series=False)
    (tmp_path / "run.pmd").write_text("\n")
    with pytest.raises(hs.CorruptFileError, match="run.pmd has no name"):
        hs.File(tmp_path / "run.pmd")


def test_a_name_that_only_some_steps_have(tmp_path):
    for number in range(4):
        with h5py.File(tmp_path / f"{number}.h5", "w") as file:
            file["odd" if number % 2 else "even"] = [number]
    with hs.File(tmp_path) as file:
        assert (list(file), list(file.steps[1]), file["odd"].steps) == (
            ["even", "odd"],
            ["odd"],
            (1, 3),
        )
        assert file["odd"].history[:, 0].tolist() == [1, 3]
        assert "other" not in file


def test_a_gap_in_one_file_is_a_gap_of_the_history(tmp_path):
    for number, length in enumerate([4, 3, 4]):
        write_steps(tmp_path / f"{number}.bp", [{"u": ((4,), [((0,), np.ones(length))])}])
    with pytest.raises(hs.CoverageError):
        hs.File(tmp_path)["u"].history[:, 3]
    assert hs.File(tmp_path, on_gap="mask")["u"].history[:, 3].tolist() == [1, None, 1]
    assert hs.File(tmp_path, fill_value=-1)["u"].history[:, 3].tolist() == [1, -1, 1]


@pytest.mark.parametrize("suffix", ["h5", "bp5"])
@pytest.mark.parametrize("broken", [0, 1])
def test_a_loop_goes_past_a_damaged_file_and_a_history_does_not(tmp_path, suffix, broken):
    pattern = write_numbers(tmp_path / f"s_%T.{suffix}", range(3))
    path = tmp_path / f"s_{broken}.{suffix}"
    os.truncate(path if suffix == "h5" else path / "md.0", 60)
    sound = [number for number in range(3) if number != broken]
    with hs.File(pattern) as file:
        for steps in (file.steps, file.follow(until=2)):
            with pytest.warns(RuntimeWarning, match=f"iteration {broken} is skipped.*{path.name}"):
                assert [step[RHO][0] for step in steps] == sound
        assert file.attrs["openPMD"]
        with pytest.raises(hs.CorruptFileError, match=path.name):
            file[RHO].history[:, 0]
        with pytest.raises(hs.CorruptFileError, match=path.name):
            file.steps[broken][RHO]


@pytest.mark.parametrize("suffix", ["h5", "npy", "bp"])
def test_a_last_file_that_is_only_begun_is_no_step_yet(tmp_path, suffix):
    write_plain(tmp_path / f"u_0.{suffix}", 0)
    last = tmp_path / f"u_1.{suffix}"
    last.mkdir() if suffix == "bp" else last.touch()
    with pytest.raises(hs.UnfinishedError, match=last.name):
        hs.File(last)
    with hs.File(tmp_path) as file:
        assert (file.iterations, file.writer_active) == ((0,), True)
        write_plain(last, 1)
        file.refresh()
        assert (trace(file), file.writer_active) == ([0, 1], False)


@pytest.mark.parametrize(
    ("encoding", "suffix"), [("variable", "bp5"), ("variable", "bp4"), ("group", "bp5")]
)
def test_a_restart_s_iterations_replace_the_earlier_ones(tmp_path, encoding, suffix):
    path = write_numbers(tmp_path / f"a.{suffix}", [0, 1, 2], encoding)
    write_numbers(path, [1, 2, 3], encoding, "append", plus=100)
    with pytest.warns(RuntimeWarning, match="iterations 1.* 2 were written again"):
        file = hs.File(path, series=True)
    assert (file.iterations, file[RHO].history[:, 0].tolist()) == ((0, 1, 2, 3), [0, 101, 102, 103])
    with pytest.warns(RuntimeWarning, match="written again"):
        assert openpmd.Series(path).iterations[1].meshes["rho"][0] == 101


def test_refresh_takes_up_files_that_a_restart_wrote_again(tmp_path):
    pattern = write_numbers(tmp_path / "s_%T.bp5", [0, 1])
    with hs.File(pattern) as file:
        assert file[RHO].history[:, 0].tolist() == [0, 1]
        write_numbers(pattern, [1, 2], plus=100)
        file.refresh()
        assert file[RHO].history[:, 0].tolist() == [0, 101, 102]


def test_formats_that_are_sound_but_not_ours(tmp_path):
    for path in (tmp_path / "a.json", tmp_path / "b_%T.json"):
        with pytest.raises(hs.UnsupportedError, match="JSON"):
            hs.File(write_numbers(path, [0]))


def test_a_refined_level_takes_a_fill_value(tmp_path):
    pattern = write_refined(tmp_path / "s_%T.bp5")
    with pytest.raises(hs.CoverageError):
        openpmd.Series(pattern).iterations[1].meshes["rho_lvl1"][...]
    level = openpmd.Series(pattern, fill_value=np.nan).iterations[1].meshes["rho_lvl1"][...]
    assert (np.isnan(level).sum(), level[4:8, 6:10].sum()) == (256 - 16, 32)
    pytest.importorskip("openpmd_viewer")
    shown, _ = openpmd.time_series(tmp_path).get_field("rho_lvl1", iteration=1)
    np.testing.assert_array_equal(shown, level)


def test_an_iteration_without_records_is_a_step(tmp_path):
    series = create(tmp_path / "s_%T.bp5")
    series.write_iterations()[5].close()
    series.close()
    with warnings.catch_warnings(action="error"), hs.File(tmp_path) as file:
        assert [step.iteration for step in file.steps] == [5]


@pytest.mark.parametrize("suffix", ["h5", "bp"])
def test_ten_thousand_files(tmp_path, suffix):
    for number in range(10_000):
        path, model = tmp_path / f"u_{number}.{suffix}", tmp_path / f"u_{number % 7}.{suffix}"
        if number >= 7:
            link = (
                os.link if suffix == "h5" else lambda *p: shutil.copytree(*p, copy_function=os.link)
            )
            link(model, path)
        elif suffix == "bp":
            write_plain(path, number)
        else:
            with h5py.File(path, "w") as file:
                file["u"] = np.full(4, float(number))
    with hs.File(tmp_path / f"u_0.{suffix}") as file:
        file["u"][0]
        one_file = file.counters["metadata_bytes"]
    with hs.File(tmp_path / f"u_%T.{suffix}") as file:
        assert file.steps[5000]["u"][0] == 5000 % 7
        assert 0 < file.counters["metadata_bytes"] <= 3 * one_file
    run_python(f"""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
        import hyperslab as hs
        with hs.File({str(tmp_path)!r}) as file:
            assert file["u"].history[:, 2].tolist() == [n % 7 for n in range(10_000)]
    """)


def test_files_that_h5py_decodes_do_not_use_up_descriptors(tmp_path):
    for number in range(150):
        write_plain(tmp_path / f"{number}.h5", number)
    run_python(f"""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
        import hyperslab as hs
        with hs.File({str(tmp_path)!r}) as file:
            assert file["u"].history[:, 2].tolist() == list(range(150))
            assert len([step["u"] for step in file.steps if not step["u"].attrs]) == 150
    """)


@pytest.mark.parametrize("suffix", ["h5", "bp"])
def test_numbered_groups_of_other_codes_are_no_iterations(tmp_path, suffix):
    for number in (0, 1, 2):
        with hs.File(tmp_path / f"u_{number}.{suffix}", "w") as file:
            for patch in (0, 1):
                file[f"data/{patch}/u"] = [10 * number + patch]
    with hs.File(tmp_path) as file:
        assert file["data/1/u"].history[:, 0].tolist() == [1, 11, 21]
