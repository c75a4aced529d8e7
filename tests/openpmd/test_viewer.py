"""openPMD-viewer through hyperslab, against the viewer on h5py."""

import os

import numpy as np
import pytest

from hyperslab.openpmd import time_series

viewer = pytest.importorskip("openpmd_viewer")


def test_fields_and_particles(series_path, written_series):
    ours = time_series(os.path.dirname(series_path))
    theirs = viewer.OpenPMDTimeSeries(written_series("group", "h5"), backend="h5py")
    assert isinstance(ours, viewer.OpenPMDTimeSeries)
    assert ours.iterations.tolist() == theirs.iterations.tolist()
    assert ours.t.tolist() == theirs.t.tolist()
    assert ours.avail_record_components == theirs.avail_record_components
    for number in theirs.iterations:
        for request in (("E", "x"), ("E", "z"), ("rho",)):
            for across in (None, "y"):
                (got, grid), (expected, expected_grid) = (
                    series.get_field(*request, iteration=number, slice_across=across)
                    for series in (ours, theirs)
                )
                np.testing.assert_array_equal(got, expected, strict=True)
                np.testing.assert_array_equal(grid.z, expected_grid.z)
        request = {
            "var_list": ["x", "w", "charge"],
            "iteration": number,
            "select": {"x": [122.3, 999]},
        }
        got = ours.get_particle(**request)
        assert len(got[0]) > 0
        np.testing.assert_array_equal(got, theirs.get_particle(**request))


def test_a_folder_must_hold_one_series(tmp_path):
    with pytest.raises(FileNotFoundError):
        time_series(tmp_path)
    for name in ("a_1.h5", "b_1.h5"):
        (tmp_path / name).touch()
    with pytest.raises(ValueError, match="a_%T.h5.*b_%T.h5"):
        time_series(tmp_path)
