"""Windows of time from many runs, against a model that lists every window."""

import collections
import itertools
import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hyperslab as hs
from hyperslab import BatchIterator, fn
from support.pipelines import assert_same, pipeline_of
from support.processes import run_python

SHAPE = (4, 6)
quick = settings(max_examples=40, deadline=None, derandomize=True)


def field(run, times):
    """Each cell tells its run, its time and its place."""
    cells = np.arange(np.prod(SHAPE)).reshape(SHAPE)
    return (10_000 * run + 100 * np.arange(times)[:, None, None] + cells).astype("f4")


def mask_of(run):
    return field(run, 1)[0].astype("i4")


def write_steps(path, run, times, written=None, absent=()):
    """`written[time]` says which of the 2 by 2 blocks `u` has."""
    with hs.File(path, "w", on_gap="fill") as f:
        for time, u in enumerate(field(run, times)):
            if time == 0:
                f["mask"], f["viscosity"] = mask_of(run), np.array([run, 0.5])
            f["p"] = -u
            if time not in absent:
                write_blocks(f.create_dataset("u", SHAPE, "f4"), u, (), written and written[time])
            f.end_step()


def write_blocks(dataset, u, time, written):
    for number, (i, j) in enumerate(itertools.product((0, 2), (0, 3))):
        if written is None or written[number]:
            dataset[*time, i : i + 2, j : j + 3] = u[i : i + 2, j : j + 3]


def write_axis(group, run, times, written=None, **storage):
    group["mask"], group["viscosity"] = mask_of(run), np.array([run, 0.5])
    group["p"] = -field(run, times)
    dataset = group.create_dataset("u", (times, *SHAPE), "f4", chunks=(1, 2, 3), **storage)
    for time, u in enumerate(field(run, times)):
        write_blocks(dataset, u, (time,), written and written[time])


def write_runs(folder, kind, lengths, written=None):
    """The reader's files, a prefix for its names, and its time axis."""
    for run, times in enumerate(lengths):
        own = written and written[run]
        if kind == "steps":
            write_steps(folder / f"run{run}.bp", run, times, own)
        elif kind == "series":
            (folder / f"run{run}").mkdir()
            for time, u in enumerate(field(run, times)):
                with h5py.File(folder / f"run{run}" / f"out_{5 * time}.h5", "w") as f:
                    f["mask"], f["viscosity"], f["p"] = mask_of(run), np.array([run, 0.5]), -u
                    dataset = f.create_dataset("u", SHAPE, "f4", chunks=(2, 3))
                    write_blocks(dataset, u, (), own and own[time])
        else:
            with h5py.File(folder / ("all.h5" if kind == "members" else f"run{run}.h5"), "a") as f:
                group = f.create_group(f"runs/{run}") if kind == "members" else f
                write_axis(group, run, times, own, **{"scaleoffset": 0} if run == 1 else {})
    files = {"steps": "*.bp", "series": "run*/out_%T.h5", "axis": "run?.h5", "members": "all.h5"}
    return (
        folder / files[kind],
        "runs/*/" * (kind == "members"),
        {"axis": 0, "members": 0}.get(kind),
    )


def samples(files, names, batch_size=3, **options):
    """One epoch, as a tuple of outputs for each sample."""
    nodes = fn.readers.dataset(files, list(names), name="r", **options)
    keys = [str(i) for i in range(len(nodes))]
    steps = BatchIterator(pipeline_of(nodes, batch_size), keys, reader_name="r", pad_value=None)
    return [row for step in steps for row in zip(*step.values(), strict=True)]


KINDS = st.sampled_from(["steps", "series", "axis", "members"])
PICKS = st.sampled_from([None, np.s_[1:], np.s_[:-2], np.s_[::2], np.s_[::-1], np.s_[-4:]])


@quick
@given(
    KINDS,
    st.lists(st.integers(1, 9), min_size=1, max_size=3),
    st.tuples(st.integers(1, 4), st.integers(1, 3)),
    PICKS,
    st.sampled_from([SHAPE, (2, 3), (3, 2), (1, 4)]),
    st.integers(1, 4),
    st.sampled_from([{}, {"random_shuffle": True}, {"shuffle_after_epoch": True}]),
    st.none() | st.integers(0, 999),
)
def test_every_window_arrives_once_an_epoch(
    tmp_path_factory, kind, lengths, timing, steps, patch, shards, order, holes
):
    (window, stride), rng = timing, np.random.default_rng(holes)
    written = [(rng.random((n, 4)) < (1 if holes is None else 0.85)).tolist() for n in lengths]
    files, prefix, axis = write_runs(tmp_path_factory.mktemp("runs"), kind, lengths, written)

    expected = {}
    for run, length in enumerate(lengths):
        times = range(length)[steps or np.s_[:]]
        known = np.reshape(written[run], (-1, 2, 2)).repeat(2, 1).repeat(3, 2)
        corners = [range(0, n - size + 1, size) for n, size in zip(SHAPE, patch, strict=True)]
        for start, y, x in itertools.product(range(len(times)), *corners):
            box = (
                list(times[start::stride][:window]),
                slice(y, y + patch[0]),
                slice(x, x + patch[1]),
            )
            if len(box[0]) == window and known[box].all():
                expected[run, times[start], y, x] = field(run, length)[box], mask_of(run)[box[1:]]

    def epochs(shard):
        names = [prefix + name for name in ("mask", "u", "p", "viscosity")]
        nodes = fn.readers.dataset(
            files,
            names,
            constant=names[::3],
            window=window,
            window_stride=stride,
            time_axis=axis,
            steps=steps,
            patch_shape=None if patch == SHAPE else patch,
            written_only=holes is not None,
            return_location=True,
            shard_id=shard,
            num_shards=shards,
            name="r",
            **order,
        )
        return BatchIterator(pipeline_of(nodes, 3, seed=shard), list("mupvrto"), reader_name="r")

    if len(expected) < shards:
        with pytest.raises(
            ValueError, match="there are only" if expected else "there is no sample"
        ):
            epochs(0)
        return
    iterators = [epochs(shard) for shard in range(shards)]
    for _ in range(2):
        seen = collections.Counter()
        for step in itertools.chain(*iterators):
            for mask, u, p, viscosity, run, time, origin in zip(*step.values(), strict=True):
                seen[key := (run, time, *origin)] += 1
                assert_same(u, expected[key][0])
                assert_same(p, -expected[key][0])
                assert_same(mask, expected[key][1])
                assert viscosity.tolist() == [run, 0.5]
        assert seen == dict.fromkeys(expected, 1)


@pytest.mark.parametrize("kind", ["steps", "axis"])
def test_a_gap_at_any_time_of_a_window_counts(tmp_path, kind):
    written = [[time != 2, True, True, True] for time in range(4)]
    files, _, axis = write_runs(tmp_path, kind, [4], [written])
    options = {"window": 2, "time_axis": axis}
    pipe = pipeline_of(fn.readers.dataset(files, "u", on_gap="raise", **options), 1)
    assert_same(pipe.run()[0][0], field(0, 2))
    for _ in range(2):
        with pytest.raises(hs.CoverageError, match="run0"):
            pipe.run()
    with pytest.warns(hs.CoverageWarning):
        samples(files, "u", on_gap="warn", **options)
    filled = field(0, 4)
    filled[2, :2, :3] = -1
    assert_same(samples(files, "u", on_gap="fill", fill_value=-1, **options)[1][0], filled[1:3])


def test_a_gap_in_a_constant_counts(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as f:
        f["u"] = field(0, 3)
        f.create_dataset("mask", SHAPE, "u1", chunks=(2, 3))[:2] = 1
        f.create_dataset("other", (9,), "u1", chunks=(2,))[:2] = 1
    options = {"window": 2, "time_axis": 0, "patch_shape": (2, 6), "written_only": True}
    found = samples(tmp_path / "a.h5", ["u", "mask"], constant="mask", **options)
    assert [u[0, 0, 0] for u, _ in found] == [0, 100]
    with pytest.raises(ValueError, match="no sample that is fully written"):
        samples(tmp_path / "a.h5", ["u", "other"], constant="other", **options)


def first_times(found):
    return [(row[0][:, 0, 0] // 100).tolist() for row in found]


def test_a_missing_step_makes_no_neighbours_of_the_others(tmp_path):
    write_steps(path := tmp_path / "a.bp", 0, 7, absent=[3])
    with pytest.raises(ValueError, match=r"a.bp: /u is at uneven steps \(0, 1, 2, 4, 5, 6\)"):
        samples(path, "u", window=2)
    for names in ("u", "up"):
        found = samples(path, names, window=2, written_only=True)
        assert first_times(found) == [[0, 1], [1, 2], [4, 5], [5, 6]]
    found = samples(path, "u", window=2, window_stride=2, written_only=True)
    assert first_times(found) == [[0, 2], [2, 4], [4, 6]]
    assert first_times(samples(path, "u", window=2, steps=[2, 4, -1])) == [[2, 4], [4, 6]]

    write_steps(path := tmp_path / "b.bp", 0, 7, absent=[1, 3, 5])
    assert first_times(samples(path, "u", window=3)) == [[0, 2, 4], [2, 4, 6]]


def test_a_series_that_lacks_a_file_warns(tmp_path):
    files, _, _ = write_runs(tmp_path, "series", [4])
    (tmp_path / "run0" / "out_10.h5").unlink()
    with pytest.warns(UserWarning, match=r"uneven iterations \(0, 5, 15\)"):
        assert first_times(samples(files, "u", window=2)) == [[0, 1], [1, 3]]


@pytest.mark.parametrize("kind", ["steps", "axis"])
def test_negative_steps_count_from_each_runs_end(tmp_path, kind):
    files, _, axis = write_runs(tmp_path, kind, [3, 5])
    found = samples(files, "u", sample="step", time_axis=axis, steps=[-1, 0])
    assert [u[0, 0] for (u,) in found] == [200, 0, 10_400, 10_000]
    with pytest.raises(ValueError, match="run0.* no (step )?-4"):
        samples(files, "u", time_axis=axis, steps=-4)


def test_a_region_cuts_each_time_and_the_constants(tmp_path):
    files, _, _ = write_runs(tmp_path, "steps", [3])
    region = {"roi_start": (-1, 4), "roi_shape": 2, "out_of_bounds_policy": "pad", "fill_value": 7}
    names = ["u", "mask", "viscosity"]
    found = samples(files, names, constant=names[1:], window=2, return_location=True, **region)
    u, mask, viscosity, _, time, origin = found[1]
    assert_same(u, np.pad(field(0, 3)[1:, :1, 4:], [(0, 0), (1, 0), (0, 0)], constant_values=7))
    assert (mask.tolist(), viscosity.tolist()) == ([[7, 7], [4, 5]], [0, 0.5])
    assert (time, origin.tolist()) == (1, [-1, 4])


@pytest.mark.parametrize("storage", [{}, {"dtype": ">f4"}, {"scaleoffset": 0}], ids=str)
def test_time_along_a_later_axis(tmp_path, storage):
    runs = np.stack([field(run, 5) for run in range(2)])
    with h5py.File(path := tmp_path / "a.h5", "w") as f:
        f.create_dataset("u", data=runs, **storage)
        f.create_dataset("last", data=np.moveaxis(runs[0], 0, -1), **storage)
        f["viscosity"] = [0.25, 0.5]
    options = {"window": 2, "window_stride": 3, "time_axis": 1, "sample": "row"}
    found = samples(path, ["u", "viscosity"], constant="viscosity", **options)
    pairs = list(itertools.product(range(2), range(2)))
    assert_same(np.array([u for u, _ in found]), np.array([runs[r, t::3] for t, r in pairs]))
    assert [viscosity for _, viscosity in found] == [0.25, 0.5] * 2
    found = samples(path, ["last"], window=2, time_axis=-1, steps=[4, 0, 0], patch_shape=4)
    assert_same(np.array(found)[:, 0], runs[0][[[4, 0], [0, 0]]])


def test_a_number_for_each_time_comes_whole(tmp_path):
    with hs.File(tmp_path / "a.bp", "w") as f:
        for time, u in enumerate(field(0, 3)):
            f["t"], f["u"] = time / 2, u
            f.end_step()
    with h5py.File(tmp_path / "a.h5", "w") as f:
        f["u"] = field(0, 3)
        f.create_dataset("t", (3,), "f8", chunks=(1,))[1:] = [0.5, 1]
    options = {"window": 2, "patch_shape": (4, 3), "roi_shape": (1, 2), "return_location": True}
    t, u, *_, origin = samples(tmp_path / "a.bp", "tu", **options)[-1]
    assert (t.tolist(), u.tolist(), origin.tolist()) == (
        [0.5, 1],
        [[[103, 104]], [[203, 204]]],
        [0, 3],
    )
    found = samples(tmp_path / "a.h5", "tu", time_axis=0, written_only=True, **options)
    assert [row[0].tolist() for row in found] == [[0.5, 1]] * 2


def test_a_range_of_times_is_never_listed(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as f:
        f.create_dataset("u", (10**12,), "f4", chunks=(4,))[-8:] = range(8)
    options = {"window": 2, "time_axis": 0, "steps": np.s_[1:-2:2], "written_only": True}
    pipe = pipeline_of(fn.readers.dataset(tmp_path / "a.h5", "u", **options))
    assert pipe.run()[0].as_array().tolist() == [[1, 3], [3, 5]]
    assert len(pipe.checkpoint()) < 1000


def test_random_patches_reach_every_window(tmp_path):
    files, _, _ = write_runs(tmp_path, "steps", [3, 1, 4])
    found = samples(files, "u", 64, window=3, patch_shape=(3, 6), random_patches=300)
    assert {u[0, 0, 0] for (u,) in found} == {t + y for t in (0, 20_000, 20_100) for y in (0, 6)}


def test_globs(tmp_path):
    for run in (2, 10):
        for time, u in enumerate(field(run, 12)):
            np.save(tmp_path / f"run{run}_{time}.npy", u)
    np.save(tmp_path / "[a].npy", field(0, 2))
    for pattern in ("run*_%T.npy", "**/run*%T.npy"):
        pipe = pipeline_of(fn.readers.dataset(tmp_path / pattern, "data", window=12, name="r"))
        assert pipe.reader_runs("r") == [str(tmp_path / f"run{run}_%T.npy") for run in (2, 10)]
        assert_same(pipe.run()[0].as_array(), np.stack([field(2, 12), field(10, 12)]))
    assert len(samples(tmp_path / "[a].npy", ["data"])) == 2
    with pytest.raises(FileNotFoundError, match=r"No file matches.*\*\.bp"):
        samples(tmp_path / "*.bp", "u")
    with pytest.raises(ValueError, match="in 1 step.*put %T"):
        samples(tmp_path / "run2_*.npy", ["data"], window=2)


def test_members_share_the_constants_above_them(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as f:
        f["grid"] = mask_of(9)
        for run, (case, start) in enumerate(itertools.product("ab", "xy")):
            f[f"{case}/{start}/u"] = field(run, 2)
        f["a/mask"], f["b/mask"] = mask_of(0), mask_of(1)
    names = ["*/*/u", "*/mask", "grid"]
    found = samples(path, names, constant=names[1:], time_axis=0, window=2, patch_shape=(4, 4))
    corners = [[array.flat[0] // 10_000 for array in row] for row in found]
    assert corners == [[0, 0, 9], [1, 0, 9], [2, 1, 9], [3, 1, 9]]
    assert len(samples(path, ["a/x"], sample="member", patch_shape=(1, 2))) == 4


def test_a_window_reads_no_more_than_its_cells(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as f:
        f["u"] = np.zeros((200, 128, 128), "f4")
    with hs.File(tmp_path / "a.h5") as f:
        node = fn.readers.dataset(f, "u", window=3, window_stride=50, time_axis=0)
        pipe = pipeline_of(node, 1, prefetch_queue_depth=1)
        assert pipe.run()[0].source_info(0).endswith("a.h5: /u at time 0 and 2 later")
        pipe.close()
        assert f.counters["bytes_read"] <= 2 * 3 * 128 * 128 * 4


@pytest.mark.parametrize("shuffle", [False, True])
def test_overlapping_windows_decode_a_block_once(tmp_path, shuffle):
    with h5py.File(tmp_path / "a.h5", "w") as f:
        f.create_dataset("u", data=field(0, 20), chunks=(1, *SHAPE), compression="gzip")
    with hs.File(tmp_path / "a.h5") as f:
        node = fn.readers.dataset(f, "u", window=5, time_axis=0, random_shuffle=shuffle)
        (batch,) = pipeline_of(node, 16, num_threads=1).run()
        assert sorted(batch.as_array()[:, -1, 0, 0]) == list(range(400, 2000, 100))
        assert f.counters["blocks_decoded"] == 20


def test_many_compressed_runs_share_a_bounded_cache(tmp_path):
    with h5py.File(tmp_path / "0.h5", "w") as f:
        f.create_dataset(
            "u", data=np.ones((4, 1024, 1024), "f4"), chunks=(1, 1024, 1024), compression="gzip"
        )
    for run in range(1, 50):
        shutil.copy(tmp_path / "0.h5", tmp_path / f"{run}.h5")
    script = """
        import hyperslab as hs
        from support.processes import peak_bytes
        with hs.Pipeline(10, 2) as pipe:
            options = {"window": 4, "time_axis": 0, "roi_shape": 1}
            pipe.set_outputs(hs.fn.readers.dataset("*.h5", "u", **options))
        pipe.build()
        before = peak_bytes()
        assert sum(pipe.run()[0].as_array().sum() for _ in range(5)) == 200
        print((peak_bytes() - before) >> 20)
        """
    # All of them decode to 800 MiB.
    assert int(run_python(script, tmp_path)) < 400


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["u"], {"window": 0}, "window must be at least 1"),
        (["u"], {"window_stride": 2}, "needs a window"),
        (["u"], {"window": 2**40, "window_stride": 2**40}, "below 2"),
        (["u"], {"window": 2**40}, "there is no sample"),
        (["u"], {"window": 2**40, "time_axis": 0, "written_only": True}, "there is no sample"),
        (["u"], {"steps": np.s_[9:]}, r"no sample.*steps=slice\(9"),
        (["u"], {"constant": "mask"}, "not among the datasets"),
        (["u"], {"constant": "u"}, "all datasets are constant"),
        (["u", "once"], {"window": 2}, "only one of .* constant="),
        (["u", "once"], {"time_axis": 0, "steps": 0}, "only one of"),
        (["u", "grows"], {"time_axis": 0}, "agree on the time axis"),
        (["u"], {"time_axis": 2}, "no time_axis 2"),
        (["u"], {"time_axis": 0, "patch_shape": (2, 2)}, "do not count time"),
        (["grows"], {"window": 2}, r"stored alike.*step 0 .*\(1,\).*step 1 .*\(2,\)"),
    ],
)
def test_wrong_arguments(tmp_path, names, options, message):
    with hs.File(tmp_path / "a.bp", "w") as f:
        f["once"] = 1
        for time, u in enumerate(field(0, 3)):
            f["u"], f["grows"] = u, np.zeros(time + 1)
            f.end_step()
    with pytest.raises(ValueError, match=message):
        samples(tmp_path / "a.bp", names, **options)
