"""The mean and the deviation of a field in each plane across one axis.

mpirun -n 4 python examples/planar_profile.py sim.bp fields/rho --axis 2
"""

import argparse

from mpi4py import MPI

import hyperslab as hs

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("file")
parser.add_argument("dataset")
parser.add_argument("--axis", type=int, default=0, help="along which the profile runs")
arguments = parser.parse_args()

with hs.File(arguments.file, comm=MPI.COMM_WORLD) as f:
    field = f[arguments.dataset]
    others = [axis for axis in range(field.ndim) if axis != arguments.axis % field.ndim]
    means, deviations = field.reduce("mean", others), field.reduce("std", others)

if MPI.COMM_WORLD.rank == 0:
    for plane, (mean, deviation) in enumerate(zip(means, deviations, strict=True)):
        print(f"{plane} {mean:.9g} {deviation:.9g}")
