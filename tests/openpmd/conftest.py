import functools

import pytest

from support.openpmd_series import write_series


@pytest.fixture(scope="session")
def written_series(tmp_path_factory):
    """From an encoding and a suffix to the path of such a series, written once."""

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
