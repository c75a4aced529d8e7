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
