import os

import numpy as np
import pytest

import hyperslab as hs
from hyperslab import fn
from support.pipelines import assert_same, ids, numbered_files, pipeline_of, reading
from support.processes import run_python

TYPES = [
    *["?", "i1", "u2", ">i4", "i8", "f2", ">f8", "g", "c8", ">c16", "S3", "U2", ">U2", "M8[s]"],
    *["m8[ns]", "V3", [("a", "<i2"), ("é", ">f4", (2,))], np.dtype("u1,f8", align=True)],
]


def filled(shape, dtype):
    dtype = np.dtype(dtype)
    values = np.random.default_rng(0).integers(0, 100, shape)
    return values.astype("S3").view(dtype) if dtype == "V3" else values.astype(dtype)


def as_delivered(array):
    return array.astype(array.dtype.newbyteorder("=")) if array.dtype.kind in "iufc" else array


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 4, 5), (70, 64, 61)], ids=str)
def test_every_type_order_and_version(tmp_path, dtype, shape):
    array = filled(shape, dtype)
    for order, version in [("C", None), ("F", (2, 0)), ("C", (3, 0))]:
        with open(tmp_path / f"{order}{version}.npy", "wb") as file:
            np.lib.format.write_array(file, np.asarray(array, order=order), version)
    (batch,) = pipeline_of(fn.readers.numpy(file_root=tmp_path), 3).run()
    assert_same(batch.as_array(), as_delivered(np.array([array] * 3, array.dtype)))


@pytest.mark.parametrize("dtype", ["<f4", ">i2", ">c8"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("edge", [6, 50])
def test_regions_per_sample_match_a_padded_array(tmp_path, dtype, order, edge):
    array = filled((edge,) * 3, dtype)
    np.save(tmp_path / "a.npy", np.asarray(array, order=order))
    start = fn.random.uniform(range=(-edge, edge), shape=3, dtype="i4")
    shape = fn.random.uniform(range=(0, edge), shape=3, dtype="u1")
    options = {"roi_start": start, "roi_shape": shape, "out_of_bounds_policy": "pad"}
    x = fn.readers.numpy(file_root=tmp_path, fill_value=-3, **options)
    padded = as_delivered(np.pad(array, edge, constant_values=-3))
    for sample, first, count in zip(*pipeline_of([x, start, shape], 40, seed=1).run(), strict=True):
        assert_same(sample, padded[tuple(map(slice, first + edge, first + edge + count))])


def bytes_read():
    with open("/proc/self/io") as counters:
        return int(counters.readline().split()[1])


def test_a_region_reads_little_else(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((1000, 4000), "f4"))
    pipe = reading(tmp_path / "a.npy", 1, roi_start=[500, 100], roi_shape=[10, 10])
    pipe.build()
    before = bytes_read()
    pipe.run()
    assert bytes_read() - before < 100_000


def test_samples_may_differ_in_shape_but_not_in_type(tmp_path):
    arrays = [np.arange(n, dtype="f4") for n in (5, 100_000, 0, 5, 7)]
    for i, array in enumerate(arrays):
        np.save(tmp_path / f"{i}.npy", array)
    np.save(tmp_path / "5.npy", np.arange(3))
    pipe = pipeline_of(fn.readers.numpy(file_root=tmp_path), 5)
    (batch,) = pipe.run()
    for sample, array in zip(batch, arrays, strict=True):
        assert_same(sample, array)
    with pytest.raises(ValueError, match=r"0.npy has \(5,\) and 1.npy has \(100000,\)"):
        batch.as_array()
    with pytest.raises(ValueError, match="5.npy is int64 .* 0.npy is float32"):
        pipe.run()


def lie_about_size(path):
    path.write_bytes(path.read_bytes().replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }"))


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        (os.remove, FileNotFoundError),
        (lambda path: os.truncate(path, 130), hs.CorruptFileError),
        (lambda path: os.truncate(path, 0), hs.CorruptFileError),
        (lambda path: path.write_text("not an array at all"), hs.CorruptFileError),
        (lie_about_size, hs.CorruptFileError),
        (lambda path: np.save(path, np.array([None])), hs.UnsupportedError),
        (lambda path: (os.remove(path), os.mkfifo(path)), hs.CorruptFileError),
        (lambda path: (os.remove(path), os.mkdir(path)), hs.CorruptFileError),
    ],
)
def test_a_bad_file_fails_its_own_batch_alone(tmp_path, damage, error):
    paths = numbered_files(tmp_path, 8)
    damage(paths[5])
    pipe = reading(paths, pipeline={"prefetch_queue_depth": 4})
    assert [ids(pipe.run()[0]), ids(pipe.run()[0])] == [[0, 1], [2, 3]]
    with pytest.raises(error, match="0005.npy"):
        pipe.run()
    assert ids(pipe.run()[0]) == [6, 7]


LIST = "b c.npy\né.npy\nb c.npy\n"


@pytest.mark.parametrize(
    "content",
    [
        LIST.encode(),
        LIST.rstrip().encode(),
        LIST.replace("\n", "\r\n").encode(),
        LIST.replace("\n", "\r").encode(),
        LIST.replace("\n", " \t\r\n\r\n  \n").encode("utf-8-sig"),
        LIST.encode("utf-16"),
    ],
)
def test_a_file_list_as_editors_save_it(tmp_path, content):
    np.save(tmp_path / "b c.npy", 1)
    np.save(tmp_path / "é.npy", 2)
    (tmp_path / "list.txt").write_bytes(content)
    pipe = pipeline_of(fn.readers.numpy(file_list=tmp_path / "list.txt", name="r"), 3)
    assert (pipe.epoch_size("r"), ids(pipe.run()[0])) == (3, [1, 2, 1])


def test_paths_as_users_type_them(tmp_path, monkeypatch):
    folder = tmp_path / "my dätä"
    numbered_files(folder, 2)
    os.rename(folder / "0001.npy", os.fsencode(folder) + b"/\xff.npy")
    (folder / "loop").symlink_to(folder)
    (tmp_path / "list").write_text("0000.npy\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    for options, expected in [
        ({"file_root": "~/my dätä/"}, [0, 1, 0]),
        ({"file_root": "my dätä", "file_filter": ["*0.npy", "x"]}, [0, 0, 0]),
        ({"file_root": "my dätä", "files": ["\udcff.npy", folder / "0000.npy"]}, [1, 0, 1]),
        ({"files": "my dätä/0000.npy"}, [0, 0, 0]),
        ({"file_root": folder, "file_list": "list"}, [0, 0, 0]),
    ]:
        monkeypatch.chdir(tmp_path)
        pipe = pipeline_of(fn.readers.numpy(**options), 3)
        pipe.build()
        monkeypatch.chdir("/")
        assert ids(pipe.run()[0]) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"files": []}, "files is empty"),
        ({"files": None}, "needs file_root, files or file_list"),
        ({"file_list": "list"}, "files and file_list cannot"),
        ({"num_shards": 61}, "only 60 samples"),
        ({"num_shards": 2, "shard_id": 2}, "shard_id must be below"),
        ({"shuffle_after_epoch": True, "stick_to_shard": True}, "cannot be used together"),
        ({"roi_start": 0, "rel_roi_start": 0}, "roi_start and rel_roi_start"),
        ({"out_of_bounds_policy": "wrap"}, "'error', 'pad', 'trim_to_shape'"),
    ],
)
def test_wrong_arguments_fail_at_build(files, options, message):
    pipe = reading(**{"files": files, **options})
    with pytest.raises(ValueError, match=f"fn.readers.numpy 'r': .*{message}"):
        pipe.build()


def test_a_batch_may_outnumber_the_descriptors(files):
    script = f"""
import resource, hyperslab as hs
resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
with hs.Pipeline(600, 4) as pipe:
    pipe.set_outputs(hs.fn.readers.numpy(file_root={str(files[0].parent)!r}))
print(pipe.run()[0].as_array().sum())
"""
    assert int(run_python(script)) == 10 * sum(range(60))
