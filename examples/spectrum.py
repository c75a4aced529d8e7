"""The energy spectrum of the particles near the axis, from any amount of openPMD output.

    mpirun -n 4 python examples/spectrum.py 'diags/sim_%T.bp' beam --radius 2e-6

It takes the last iteration, and prints each bin's edges in MeV and its charge in pC.
"""

import argparse

import numpy as np
from mpi4py import MPI

import hyperslab.openpmd as io

SPEED_OF_LIGHT = 299792458.0
JOULES_PER_MEV = 1.602176634e-13

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("series")
parser.add_argument("species")
parser.add_argument("--radius", type=float, default=np.inf, help="of the cut, in metres")
parser.add_argument("--bins", type=int, default=20)
arguments = parser.parse_args()


def kinetic_energy(c):
    rest = c["mass"] * SPEED_OF_LIGHT
    squared = c["momentum_x"] ** 2 + c["momentum_y"] ** 2 + c["momentum_z"] ** 2
    return squared / (np.sqrt(squared + rest**2) + rest) * SPEED_OF_LIGHT / JOULES_PER_MEV


with io.Series(arguments.series, comm=MPI.COMM_WORLD) as series:
    table = series.iterations[max(series.iterations)].particles[arguments.species].columns()
    table = table.where(lambda c: np.hypot(c["position_x"], c["position_y"]) < arguments.radius)
    table = table.assign(MeV=kinetic_energy, pC=lambda c: 1e12 * c["charge"] * c["weighting"])
    charges, edges = table.histogram("MeV", arguments.bins, weights="pC")

if MPI.COMM_WORLD.rank == 0:
    for low, high, charge in zip(edges, edges[1:], charges, strict=False):
        print(f"{low:.9g} {high:.9g} {charge:.9g}")
