import os
import signal

# Before NumPy loads: its idle threads would compete with the ranks and readers under test.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Else importing netCDF4 sets it, and h5py then loads plugins that belong to another HDF5 library.
os.environ.setdefault("HDF5_PLUGIN_PATH", os.path.dirname(__file__))
# A shell starts background jobs with Ctrl-C ignored, which the tests' children would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
