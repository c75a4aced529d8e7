"""Small series written by openPMD-api."""

import json

import numpy as np
import pytest

NUMBERS = (0, 50, 100)
ENCODINGS = {"file": "file_based", "group": "group_based", "variable": "variable_based"}


def field(number, component):
    return np.arange(4 * 6 * 5, dtype="f4").reshape(4, 6, 5) + number + ord(component)


def positions(number, component):
    """The number of particles changes with the iteration."""
    return np.linspace(0, 1, 7 + number // 50) + ord(component)


def _store(io, component, values):
    component.reset_dataset(io.Dataset(values.dtype, values.shape))
    for part in np.array_split(np.arange(len(values)), 2):
        offset = [int(part[0])] + [0] * (values.ndim - 1)
        component.store_chunk(values[part], offset, values[part].shape)


def _constant(io, component, value, shape):
    component.reset_dataset(io.Dataset(np.dtype("f8"), shape))
    component.make_constant(value)


def _write_meshes(io, meshes, number):
    for name in ("E", "rho"):
        mesh = meshes[name]
        mesh.axis_labels = ["x", "y", "z"]
        mesh.grid_spacing = [0.5, 0.25, 2.0]
        mesh.grid_global_offset = [0.0, 1.0, -1.0]
        mesh.grid_unit_SI = 1e-6
    for axis in "xy":
        _store(io, meshes["E"][axis], field(number, axis))
        meshes["E"][axis].unit_SI = 3.0
    _constant(io, meshes["E"]["z"], 1.5 + number, [4, 6, 5])
    _store(io, meshes["rho"], field(number, "r"))
    for component in (*(meshes["E"][axis] for axis in "xyz"), meshes["rho"]):
        component.position = [0.0, 0.5, 0.0]


def _write_particles(io, species, number):
    count = len(positions(number, "x"))
    for axis in "xyz":
        _store(io, species["position"][axis], positions(number, axis))
        _constant(io, species["positionOffset"][axis], 2.0, [count])
    _store(io, species["weighting"], np.full(count, 4.0))
    _constant(io, species["charge"], -1.0, [count])
    for record in ("position", "positionOffset", "weighting", "charge"):
        species[record].set_attribute("macroWeighted", np.uint32(0))
        species[record].set_attribute("weightingPower", 0.0)


def write_series(folder, encoding, suffix):
    """Returns the path to open, which is a pattern for the encoding "file"."""
    io = pytest.importorskip("openpmd_api")
    folder.mkdir(exist_ok=True)
    path = str(folder / (f"sim_%T.{suffix}" if encoding == "file" else f"sim.{suffix}"))
    options = json.dumps({"iteration_encoding": ENCODINGS[encoding]})
    series = io.Series(path, io.Access.create, options)
    series.author = "Zoë"
    series.date = "2024-01-01 00:00:00 +0000"
    series.set_attribute("restarted", True)
    for number in NUMBERS:
        iteration = series.write_iterations()[number]
        iteration.time, iteration.dt, iteration.time_unit_SI = number / 4, 0.25, 1e-15
        iteration.set_attribute("converged", number == 50)
        _write_meshes(io, iteration.meshes, number)
        _write_particles(io, iteration.particles["e"], number)
        iteration.close()
    series.close()
    return path


def create(path, encoding=None, access="create"):
    """A series of openPMD-api's that is open for writing."""
    io = pytest.importorskip("openpmd_api")
    options = {} if encoding is None else {"iteration_encoding": ENCODINGS[encoding]}
    return io.Series(str(path), getattr(io.Access, access), json.dumps(options))


def add_mesh(iteration, name, values, *, start=None, shape=None, **attributes):
    """A scalar mesh, of which `values` are a block if the whole has another `shape`."""
    io = pytest.importorskip("openpmd_api")
    mesh, ndim = iteration.meshes[name], values.ndim
    usual = {
        "axis_labels": ["y", "x", "z"][-ndim:],
        "grid_spacing": [1.0] * ndim,
        "grid_global_offset": [0.0] * ndim,
        "position": [0.0] * ndim,
    }
    mesh.reset_dataset(io.Dataset(values.dtype, shape or values.shape))
    for key, value in (usual | attributes).items():
        setattr(mesh, key, value)
    mesh.store_chunk(values, start or [0] * ndim, values.shape)
    return mesh


def write_numbers(path, numbers, encoding=None, access="create", plus=0):
    """Each iteration has ``rho``, which is four times its number `plus` this."""
    series = create(path, encoding, access)
    for number in numbers:
        iteration = series.write_iterations()[number]
        add_mesh(iteration, "rho", np.full(4, float(number + plus)))
        iteration.close()
    series.close()
    return str(path)


def write_refined(path):
    """Two iterations of ``rho``, and of ``rho_lvl1``, which has only [4:8, 6:10]."""
    series = create(path)
    for number in (0, 1):
        iteration = series.write_iterations()[number]
        add_mesh(iteration, "rho", np.ones((8, 8)))
        patch = {"start": [4, 6], "shape": [16, 16], "grid_spacing": [0.5, 0.5]}
        add_mesh(iteration, "rho_lvl1", np.full((4, 4), 2.0), **patch)
        iteration.close()
    series.close()
    return str(path)
