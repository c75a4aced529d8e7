"""Where a periodic field is steepest. Each rank reads its part with a halo, and sends no cells.

mpirun -n 4 python examples/gradient.py sim.bp fields/phi
"""

import argparse

import numpy as np
from mpi4py import MPI

import hyperslab as hs

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("file")
parser.add_argument("dataset")
arguments = parser.parse_args()

comm = MPI.COMM_WORLD
with hs.File(arguments.file, comm=comm) as f:
    part = f[arguments.dataset].distribute(halo=1, periodic=True)

steepest = (0.0, ())
if part.box.size:  # with more ranks than cells, some get none
    # Thanks to the halo, every owned cell gets a central difference.
    slopes = [np.gradient(part.data, axis=a)[part.interior_slices] for a in range(part.data.ndim)]
    magnitude = np.linalg.norm(slopes, axis=0)
    local = np.unravel_index(magnitude.argmax(), magnitude.shape)
    steepest = (magnitude[local], tuple(np.add(part.box.start, local).tolist()))

slope, cell = max(comm.allgather(steepest))
if comm.rank == 0:
    print(f"steepest slope {slope:.6g} per cell at {cell}")
