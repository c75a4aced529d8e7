"""Species and meshes as tables, beside openPMD-api and WarpX's own histogram."""

import numpy as np
import pytest

import hyperslab.openpmd as io
from support.corpus import CORPUS, needs_corpus
from support.openpmd_series import field, positions

ELECTRON_MOMENTUM = 9.1093837015e-31 * 299792458


def test_columns_of_every_encoding(series_path):
    iteration = io.Series(series_path).iterations[50]
    rows = iteration.particles["e"].columns().read()
    assert sorted(rows) == ["charge", "position_x", "position_y", "position_z", "weighting"]
    np.testing.assert_array_equal(rows["position_y"], positions(50, "y") + 2)
    assert rows["charge"].tolist() == [-1] * 8
    stored = iteration.particles["e"].columns(si=False).read(["position_y", "positionOffset_y"])
    np.testing.assert_array_equal(stored["position_y"], positions(50, "y"))
    meshes = iteration.columns().assign(sum=lambda c: c["E_x"] + c["E_z"] + c["rho"])
    expected = 3 * field(50, "x") + 51.5 + field(50, "r")
    np.testing.assert_allclose(meshes.reduce("mean", "sum", axis=(1, 2)), expected.mean((1, 2)))


def test_frames_and_arrays_equal_openpmd_api_s(written_series):
    api, pandas = pytest.importorskip("openpmd_api"), pytest.importorskip("pandas")
    pytest.importorskip("dask.dataframe")
    path = written_series("file", "bp5")
    theirs, ours = api.Series(path, api.Access.read_only), io.Series(path)

    def answers(series):
        species = series.iterations[100].particles["e"]
        frames = [species.to_df(), species.to_df(slice=np.s_[2:5])]
        frames.append(species.to_dask().compute(scheduler="synchronous").reset_index(drop=True))
        array = series.iterations[100].meshes["E"]["x"].to_dask_array()
        return array.compute(scheduler="synchronous"), [*frames, series.to_df("e")]

    (array, frames), (expected_array, expected_frames) = answers(ours), answers(theirs)
    np.testing.assert_array_equal(array, expected_array, strict=True)
    for frame, expected in zip(frames, expected_frames, strict=True):
        pandas.testing.assert_frame_equal(frame, expected, check_like=True)
    theirs.close()


@pytest.mark.parametrize("suffix", ["h5", "bp5"])
def test_units_weights_and_tracking(tmp_path, suffix):
    api = pytest.importorskip("openpmd_api")
    series = api.Series(path := str(tmp_path / f"s_%T.{suffix}"), api.Access.create)
    for number, ids in enumerate(([], [7, 8, 9], [9, 7])):
        ids = np.array(ids, "u8")
        species = series.iterations[number].particles["e"]
        for record, key, values, unit in [
            ("id", api.Record_Component.SCALAR, ids + np.uint64(2**63), 1.0),
            ("weighting", api.Record_Component.SCALAR, np.full(len(ids), 4.0), 1.0),
            ("position", "x", ids.astype("f4") / 16, 1e-6),
            ("positionOffset", "x", np.full(len(ids), 10**6 * number, "i4"), 2e-6),
            ("momentum", "x", ids * 8.0, 10.0),
        ]:
            component = species[record][key]
            component.reset_dataset(api.Dataset(values.dtype, values.shape))
            component.unit_SI = unit
            if len(ids):
                component.store_chunk(values)
        species["momentum"].set_attribute("macroWeighted", np.uint32(1))
        species["momentum"].set_attribute("weightingPower", 1.5)
        series.flush()
    series.close()

    tables = [step.particles["e"].columns() for step in io.Series(path).iterations.values()]
    track = [table.where(id=(2**63 + 9, 2**63 + 10)).read() for table in tables]
    assert [rows["momentum_x"].tolist() for rows in track] == [[], [90], [90]]
    assert track[2]["position_x"][0] == pytest.approx(4 + 9e-6 / 16, rel=1e-15)
    counts, _ = tables[0].histogram("momentum_x", 3, (0, 1), weights="weighting")
    assert (counts.tolist(), tables[0].count(), len(tables[0].to_pandas())) == ([0] * 3, 0, 0)


@needs_corpus
def test_the_histogram_equals_warpx_s_own():
    run = io.Series(CORPUS / "warpx/wakefield/openpmd_%T.bp5")
    own = io.Series(CORPUS / "warpx/phase-space/openpmd_%T.bp5")
    for number in own.iterations:
        beam = run.iterations[number].particles["beam"].columns()
        beam = beam.assign(uz=lambda c: c["momentum_z"] / ELECTRON_MOMENTUM)
        ranges = [(300, 700), (-3e-6, 3e-6)]
        counts, _ = beam.histogram(["uz", "position_x"], 20, ranges, weights="weighting")
        assert counts.any()
        np.testing.assert_allclose(counts, own.iterations[number].meshes["data"][...], rtol=1e-12)
    assert run.iterations[0].particles["electrons"].columns().stats("position_z").count == 0
