"""A field's average over the steps of a run, saved as .npy.

mpirun -n 4 python examples/time_average.py sim.bp fields/u mean.npy --skip 100
"""

import argparse

import numpy as np
from mpi4py import MPI

import hyperslab as hs

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("file")
parser.add_argument("dataset")
parser.add_argument("output")
parser.add_argument("--skip", type=int, default=0, help="the steps of the initial transient")
arguments = parser.parse_args()

with hs.File(arguments.file, comm=MPI.COMM_WORLD) as f:
    average = f[arguments.dataset].history.reduce("mean", axis=0, sel=np.s_[arguments.skip :])

if MPI.COMM_WORLD.rank == 0:
    np.save(arguments.output, average)
