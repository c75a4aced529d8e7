"""Write a field from 4 ranks, one of which gets an offset wrong. Closing the file warns about it.

    mpirun -n 4 python examples/write_misplaced_block.py sample.bp

This is the dataset that `hyperslab demo` reads.
"""

import sys

import numpy as np
from mpi4py import MPI

import hyperslab as hs

ROWS, COLUMNS, BLOCK_ROWS = 48, 96, 12
comm = MPI.COMM_WORLD
if comm.size != 4:
    sys.exit("run this on 4 ranks")

y, x = np.ogrid[:ROWS, :COLUMNS]
wave = (1 + np.sin(x / 8) * np.cos(y / 6)).astype("f4")

with hs.File(sys.argv[1], "w", comm=comm) as f:
    field = f.create_dataset("fields/E", wave.shape, wave.dtype)
    top = comm.rank * BLOCK_ROWS
    for left in (0, COLUMNS // 2):
        values = wave[top : top + BLOCK_ROWS, left : left + COLUMNS // 2]
        slip = 4 if comm.rank == 2 and left > 0 else 0
        field[hs.Box((top + slip, left), values.shape)] = values
