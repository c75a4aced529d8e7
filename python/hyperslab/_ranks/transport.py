"""The core's `Communicator`, on mpi4py.

Only collective operations are used, so nothing can be mistaken for a message of the user's.
"""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from hyperslab._ranks.launch import mpi

#: Before MPI 4, a message's length is a 32-bit integer.
MAX_MESSAGE_BYTES = 1 << 30


class Transport:
    def __init__(self, comm: Any) -> None:
        self._comm = comm
        self._mpi = mpi()
        self.rank: int = comm.Get_rank()
        self.size: int = comm.Get_size()

    def broadcast(self, data: memoryview, root: int) -> None:
        for first in range(0, len(data), MAX_MESSAGE_BYTES):
            self._comm.Bcast([data[first : first + MAX_MESSAGE_BYTES], self._mpi.BYTE], root)

    def minimum(self, numbers: memoryview) -> None:
        self._comm.Allreduce(self._mpi.IN_PLACE, [numbers, self._mpi.INT64_T], self._mpi.MIN)

    def sum(self, numbers: memoryview) -> None:
        self._comm.Allreduce(self._mpi.IN_PLACE, [numbers, self._mpi.INT64_T], self._mpi.SUM)

    def all_gather(self, own: memoryview, gathered: memoryview) -> None:
        self._comm.Allgather([own, self._mpi.BYTE], [gathered, self._mpi.BYTE])

    def all_to_all(
        self,
        sent: memoryview,
        sent_bytes: Sequence[int],
        received: memoryview,
        received_bytes: Sequence[int],
    ) -> None:
        byte = self._mpi.BYTE
        self._comm.Alltoallv([sent, sent_bytes, byte], [received, received_bytes, byte])

    def broadcast_object(self, pickled: bytes, root: int) -> Any:
        """Unpickle what `root` passes. That rank has the original, and gets None."""
        length = np.array([len(pickled)], np.int64)
        self.broadcast(length.view(np.uint8).data, root)
        data = memoryview(pickled) if self.rank == root else np.empty(length[0], np.uint8).data
        self.broadcast(data, root)
        return None if self.rank == root else pickle.loads(data)
