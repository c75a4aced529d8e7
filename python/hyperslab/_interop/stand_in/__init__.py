"""Standing in for h5py."""

from hyperslab._base.real_h5py import h5py

# First of all, since in a worker importing h5py imports this package's modules in turn.
h5py()
