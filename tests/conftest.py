import functools
import os
import signal

import pytest

# Before NumPy loads: its idle threads would compete with the ranks and readers under test.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Else importing netCDF4 sets it, and h5py then loads plugins that belong to another HDF5 library.
os.environ.setdefault("HDF5_PLUGIN_PATH", os.path.dirname(__file__))
# A shell starts background jobs with Ctrl-C ignored, which the tests' children would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def written_series(tmp_path_factory):
    """From an encoding and a suffix to the path of such a series, written once."""
    from support.openpmd_series import write_series

    @functools.cache
    def written(encoding, suffix):
        return write_series(tmp_path_factory.mktemp("series"), encoding, suffix)

    return written


@pytest.fixture(
    params=[
        *[(encoding, suffix) for encoding in ("file", "group") for suffix in ("h5", "bp4", "bp5")],
        ("variable", "bp4"),
        ("variable", "bp5"),
    ],
    ids="-".join,
)
def series_path(request, written_series):
    return written_series(*request.param)
