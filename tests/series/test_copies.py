"""A copy of an openPMD series is one that openPMD-api reads as it does the source."""

import itertools
import sys

import h5py
import numpy as np
import pytest

import hyperslab as hs
from hyperslab._cli import main
from support.mpi import mpirun
from support.openpmd_series import add_mesh, create, write_numbers, write_series

io = pytest.importorskip("openpmd_api")

#: By name: the encoding, and how an output is asked for.
KINDS = {
    "file.h5": ("file_based", ["out_%04T.h5"]),
    "file.bp5": ("file_based", ["out_%T.bp5"]),
    "file.bp4": ("file_based", ["out_%T.bp4"]),
    "group.h5": ("group_based", ["out.h5"]),
    "group.bp5": ("group_based", ["out.bp5", "--encoding", "group"]),
    "group.bp4": ("group_based", ["out.bp4", "--encoding", "group"]),
    "variable.bp5": ("variable_based", ["out.bp5", "--encoding", "variable"]),
    # openPMD-api mixes up the steps of such a series in variable-based BP4, even of its own.
    "any.bp4": ("group_based", ["out.bp4"]),
}


def write_changing(path, encoding):
    """Its particles are none in two iterations, and one mesh is there only once."""
    series = create(path, encoding)
    series.set_attribute("restarted", True)
    for number, count in zip((0, 5, 20, 100), (0, 3, 0, 4), strict=True):
        iteration = series.write_iterations()[number]
        iteration.time = number / 4
        add_mesh(iteration, "rho", np.full((2, 3), number, "f4"), position=[0.5, 0.25])
        if number == 5:
            add_mesh(iteration, "once", np.arange(4))
        species = iteration.particles["e"]
        for component in (species["position"]["x"], species["weighting"]):
            component.reset_dataset(io.Dataset(np.dtype("f8"), [count]))
            if count:
                component.store_chunk(np.arange(count) + float(number))
        species["positionOffset"]["x"].reset_dataset(io.Dataset(np.dtype("f8"), [count]))
        if count:
            species["positionOffset"]["x"].make_constant(2.0 + number)
        iteration.close()
    series.close()
    return str(path)


def attributes(item, without=("value", "shape", "snapshot")):
    names = set(item.attributes) - set(without)
    return {name: np.ravel(item.get_attribute(name)).tolist() for name in names}


def seen(path, access):
    series = io.Series(str(path), access)
    found = {}
    for number, iteration in series.snapshots().items():
        iteration.open()
        own = found[number] = {"": attributes(iteration)}
        records = dict(iteration.meshes.items())
        for name, species in iteration.particles.items():
            records |= {f"{name}/{key}": record for key, record in species.items()}
        for name, record in records.items():
            own[name] = attributes(record)
            for axis, component in record.items():
                cells = np.empty(0) if component.empty else component.load_chunk()
                series.flush()
                own[name, axis] = component.shape, cells.tolist(), attributes(component)
        iteration.close()
    kept = attributes(series, ("iterationEncoding", "iterationFormat", "basePath", "date"))
    encoding = series.iteration_encoding.name
    series.close()
    return found, kept, encoding


def convert(*words):
    return main(["convert", *map(str, words)])


@pytest.fixture(scope="module", params=[kind for kind in KINDS if kind != "any.bp4"])
def source(request, tmp_path_factory):
    encoding, suffix = request.param.split(".")
    name = f"in_%T.{suffix}" if encoding == "file" else f"in.{suffix}"
    path = write_changing(tmp_path_factory.mktemp("source") / name, encoding)
    return path, seen(path, io.Access.read_linear)[:2]


@pytest.mark.parametrize("kind", KINDS)
def test_between_all_encodings_and_back_ends(source, kind, tmp_path):
    encoding, (name, *flags) = KINDS[kind]
    assert convert(source[0], tmp_path / name, *flags) == 0
    assert list(source[1][0]) == [0, 5, 20, 100]
    for access in (io.Access.read_linear, io.Access.read_only):
        assert seen(tmp_path / name, access) == (*source[1], encoding)
    with hs.File(tmp_path / name, series=True) as copy:
        assert copy.iterations == (0, 5, 20, 100)
        assert copy["data/meshes/once"].steps == (1,)
        assert copy["data/particles/e/weighting"].steps == (1, 3)
        assert ["once" in step["data/meshes"] for step in copy.steps] == [False, True, False, False]


@pytest.mark.parametrize("name", ["out.bp", "out.bp4"])
@pytest.mark.parametrize(("encoding", "kept"), [("variable", "variable"), ("file", "group")])
def test_the_encoding_that_is_not_asked_for(tmp_path, encoding, kept, name):
    path = write_series(tmp_path / "in", encoding, "bp5")
    assert convert(path, tmp_path / name) == 0
    expected = seen(path, io.Access.read_linear)[:2]
    for access in (io.Access.read_linear, io.Access.read_only):
        assert seen(tmp_path / name, access) == (*expected, f"{kept}_based")


def test_files_converted_one_by_one_are_a_series(tmp_path):
    pattern = write_numbers(tmp_path / "s_%T.h5", [0, 7])
    for number in (0, 7):
        assert convert(tmp_path / f"s_{number}.h5", tmp_path / f"s_{number}.bp") == 0
    for access in (io.Access.read_linear, io.Access.read_only):
        assert seen(tmp_path / "s_%T.bp", access) == seen(pattern, access)


def test_an_archive_and_back(source, tmp_path):
    assert (
        convert(source[0], tmp_path / "a.npz")
        == convert(tmp_path / "a.npz", tmp_path / "b.bp")
        == 0
    )
    assert seen(tmp_path / "b.bp", io.Access.read_linear)[:2] == source[1]


@pytest.mark.parametrize("flags", [["--iteration", 5], ["--step", 1], ["-d", "data/5"]])
def test_a_part_of_a_series_is_a_series(tmp_path, flags):
    path = write_changing(tmp_path / "in.bp5", "group")
    assert convert(path, tmp_path / "out.bp", *flags) == 0
    for access in (io.Access.read_linear, io.Access.read_only):
        assert seen(tmp_path / "out.bp", access)[0] == {5: seen(path, access)[0][5]}


@pytest.mark.parametrize(("before", "after"), itertools.permutations(["h5", "bp5"]))
def test_group_copy_of_a_group_based_series(tmp_path, before, after):
    path = write_changing(tmp_path / f"in.{before}", "group")
    with hs.File(path) as old, hs.File(tmp_path / f"out.{after}", "w") as new:
        new.attrs.update(old.attrs)
        old.copy("data", new)
    for access in (io.Access.read_linear, io.Access.read_only):
        assert seen(tmp_path / f"out.{after}", access) == seen(path, access)


def test_group_copy_of_a_variable_based_series(tmp_path):
    path = write_changing(tmp_path / "in.bp5", "variable")
    for mode, steps in (("w", [0, 1]), ("a", [2, 3])):
        with hs.File(path) as old, hs.File(tmp_path / "out.bp5", mode) as new:
            new.attrs.update(old.attrs)
            for step in steps:
                old.steps[step].copy("data", new)
                new.end_step()
    for access in (io.Access.read_linear, io.Access.read_only):
        assert seen(tmp_path / "out.bp5", access) == seen(path, access)


def test_what_one_root_cannot_hold_is_refused(tmp_path, capsys):
    pattern = write_numbers(tmp_path / "s_%T.h5", [0, 7])
    for number in (0, 7):
        with h5py.File(tmp_path / f"s_{number}.h5", "r+") as file:
            file.attrs["job"], file["log"], file.attrs[f"only{number}"] = number, [number], 1
    assert convert(pattern, tmp_path / "all.h5") == 2
    assert {"/job", "/log"} <= set(capsys.readouterr().err.split())
    assert convert(pattern, tmp_path / "all.h5", "-x", "job", "-x", "log") == 0
    assert {"only0", "only7"} <= set(h5py.File(tmp_path / "all.h5").attrs)


def test_an_attribute_that_would_outlast_its_iteration_is_refused(tmp_path, capsys):
    path = write_numbers(tmp_path / "s.h5", [0, 7])
    with h5py.File(path, "r+") as file:
        file["data/0"].attrs["first"] = 1
    assert convert(path, tmp_path / "v.bp", "--encoding", "variable") == 2
    assert "/data/first" in capsys.readouterr().err


@pytest.mark.mpi
@pytest.mark.parametrize("kind", ["variable.bp5", "group.h5", "file.bp5"])
def test_on_ranks(tmp_path, kind):
    path = write_changing(tmp_path / "in_%T.h5", "file")
    encoding, (name, *flags) = KINDS[kind]
    mpirun(3, sys.executable, "-m", "hyperslab", "convert", path, str(tmp_path / name), *flags)
    expected = seen(path, io.Access.read_linear)[:2]
    assert seen(tmp_path / name, io.Access.read_linear) == (*expected, encoding)
