"""The energy in an electric field, which may be larger than the memory of all ranks together.

    mpirun -n 4 python examples/field_energy.py sim.bp fields/E/x fields/E/y fields/E/z

The components are in V/m, in any format. Each rank streams its own share of them.
"""

import argparse

import numpy as np
from mpi4py import MPI

import hyperslab as hs

VACUUM_PERMITTIVITY = 8.8541878e-12

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("file")
parser.add_argument("components", nargs="+")
parser.add_argument("--cell-volume", type=float, default=1.0, help="in cubic metres")
arguments = parser.parse_args()

comm = MPI.COMM_WORLD
squares = 0.0
with hs.File(arguments.file, comm=comm) as f:
    for name in arguments.components:
        for _, cells in f[name].pieces():
            squares += np.square(cells, dtype=float).sum()

energy = VACUUM_PERMITTIVITY / 2 * arguments.cell_volume * comm.allreduce(squares)
if comm.rank == 0:
    print(f"energy {energy:.9e} J")
