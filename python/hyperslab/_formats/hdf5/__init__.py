"""HDF5, netCDF-4 included.

The core's walker finds what h5py writes by default (`walked`); h5py finds everything else (the
`h5py_*` modules). Either way a dataset becomes a block table, which the core reads if it can.
"""

from hyperslab._formats.hdf5.store import open_store

__all__ = ["open_store"]
