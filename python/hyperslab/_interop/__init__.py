"""xarray, Dask, and standing in for h5py."""
