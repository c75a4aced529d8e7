import itertools

import numpy as np
import pytest

import hyperslab as hs
from support.layouts import tiled, write_steps

da = pytest.importorskip("dask.array")


def opened(path, name):
    return hs.File(path)[name]


def test_every_format_computes_on_a_cluster_of_processes(stored, field):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(processes=True, **options) as cluster, cluster.get_client():
        for dataset in itertools.starmap(opened, stored.values()):
            assert np.array_equal(dataset.to_dask().max(axis=1).compute(), field.max(axis=1))
            assert np.array_equal(da.from_array(dataset)[2:, ::-2].compute(), field[2:, ::-2])


@pytest.mark.parametrize(
    ("layout", "chunk_bytes", "chunks"),
    [
        ("bp5", None, ((5, 5, 2), (10,), (2, 2, 2, 2, 1))),
        ("hdf5-edges", None, ((5, 5, 2), (4, 4, 2), (4, 4, 1))),
        ("hdf5-gzip", 1500, ((4, 4, 4), (10,), (9,))),
        ("hdf5-gzip", 8, ((4, 4, 4), (5, 5), (3, 3, 3))),
        ("npy", None, ((12,), (10,), (9,))),
        ("npy", 2000, ((5, 5, 2), (10,), (9,))),
        ("npy-fortran", 2000, ((12,), (10,), (4, 4, 1))),
    ],
)
def test_chunks_follow_the_blocks(stored, field, layout, chunk_bytes, chunks):
    array = opened(*stored[layout]).to_dask(chunk_bytes=chunk_bytes)
    assert array.chunks == chunks
    assert np.array_equal(array.compute(), field)


def test_very_many_blocks_are_merged(tmp_path):
    path = write_steps(tmp_path / "many.bp", [{"E": tiled(np.ones(9000), (3,))}])
    assert opened(path, "E").to_dask().chunks == ((12,) * 750,)


def test_gaps_follow_the_policy(tmp_path):
    shape, blocks = tiled(np.ones(8), (2,))
    dataset = opened(write_steps(tmp_path / "gap.bp", [{"E": (shape, blocks[1:])}]), "E")
    with pytest.raises(hs.CoverageError):
        dataset.to_dask().compute()
    assert dataset.to_dask(on_gap="fill", fill_value=5).sum().compute() == 16
    assert dataset.to_dask(on_gap="mask").compute().mask.tolist() == [True] * 2 + [False] * 6


def test_scalars_and_empty_arrays(tmp_path):
    np.savez(tmp_path / "odd.npz", scalar=np.int8(4), empty=np.ones((0, 3)))
    assert opened(tmp_path / "odd.npz", "scalar").to_dask().compute() == 4
    assert opened(tmp_path / "odd.npz", "empty").to_dask().compute().shape == (0, 3)


def test_tokens_tell_steps_and_rewritten_files_apart(tmp_path):
    path = write_steps(tmp_path / "steps.bp", [{"E": np.ones(3)}, {"E": np.zeros(3)}])

    def name(step):
        return da.from_array(hs.File(path, step=step)["E"]).name

    before = name(0)
    assert before == name(0) != name(1)
    write_steps(path, [{"E": np.full(3, 2.0)}])
    assert name(0) != before
