"""A gap is sent through every public way of getting cells, under each `on_gap`."""

import pickle
import warnings
from collections.abc import Callable
from typing import NamedTuple

import h5py
import numpy as np
import pytest

import hyperslab as hs
from hyperslab import fn
from hyperslab._cli import main
from support.layouts import write_steps
from support.pipelines import pipeline_of
from support.release import PROTOCOLS

NAME = "data/0/meshes/u"
CELLS = np.arange(1.0, 25).reshape(6, 4)
MODEL = np.ma.MaskedArray(CELLS, np.isin(np.indices(CELLS.shape)[0], (2, 3)))
ROWS = np.s_[0:2], np.s_[4:6]
ATTRIBUTES = {
    "openPMD": "1.1.0",
    "basePath": "/data/%T/",
    "meshesPath": "meshes/",
    "iterationEncoding": "groupBased",
    "iterationFormat": "/data/%T/",
}
POINTS = np.nonzero(CELLS)
RECORD = np.dtype([("x", "f8"), ("y", "i4")])


class Source:
    """The file with the gap, as it was opened."""

    def __init__(self, path, on_gap, folder):
        self.path, self.on_gap, self.folder = path, on_gap, folder
        self.file = hs.File(path, on_gap=on_gap)
        self.u = self.file[NAME]

    def hdf5(self, name):
        if self.file.format != "hdf5":
            pytest.skip("only HDF5 has this")
        return self.file[name]

    @property
    def component(self):
        self.series = hs.openpmd.Series(self.path, on_gap=self.on_gap)
        return self.series.iterations[0].meshes["u"]

    @property
    def table(self):
        return hs.Columns({"u": self.u})

    def xarray(self, **options):
        xarray = pytest.importorskip("xarray")
        options |= {"engine": "hyperslab", "group": "data/0/meshes", "on_gap": self.on_gap}
        with xarray.open_dataset(self.path, **options) as opened:
            return nan_as_mask(opened["u"].values)

    def command(self, name, *words, on_gap=None):
        words = [name, self.path, *words, "--on-gap", on_gap or self.on_gap]
        if main([str(word) for word in words]):
            raise hs.CoverageError("the command failed")


def nan_as_mask(values):
    return np.ma.masked_invalid(values) if np.isnan(values).any() else values


def stack(rows):
    rows = list(rows)
    return np.ma.stack(rows) if any(map(np.ma.isMaskedArray, rows)) else np.stack(rows)


def filled(fill, buffer):
    fill(buffer)
    return buffer


def plain(dtype="f8"):
    return np.full(CELLS.shape, 99, dtype)


def masked(dtype="f8"):
    return np.ma.MaskedArray(plain(dtype), False)


def texts_as_numbers(texts):
    numbers = np.array([[float(text or 0) for text in row] for row in np.ma.getdata(texts)])
    return np.ma.MaskedArray(numbers, texts.mask) if np.ma.isMaskedArray(texts) else numbers


def dask():
    return pytest.importorskip("dask.array")


def compute(array):
    return array.compute(scheduler="synchronous")


def copied(source, suffix, copy):
    """What a later reader of the copy finds. It must be able to tell a gap that was not filled."""
    if suffix == "bp":
        pytest.importorskip("adios2")
    with hs.File(source.folder / f"copy.{suffix}", "w", on_gap="fill") as target:
        copy(target)
    with hs.File(source.folder / f"copy.{suffix}", on_gap="mask") as target:
        values = target["copy"][...]
    return values if values.mask.any() else values.data


def converted(source, suffix):
    if suffix == "bp":
        pytest.importorskip("adios2")
    target, on_gap = source.folder / f"out.{suffix}", source.on_gap.replace("mask", "keep")
    source.command("convert", target, "-d", NAME, on_gap=on_gap)
    with hs.File(target, on_gap="mask") as file:
        values = file[NAME if suffix != "npy" else next(iter(file))][...]
    return values if values.mask.any() else values.data


def dumped(source, suffix):
    source.command("dump", NAME, "-o", target := source.folder / f"out.{suffix}")
    return nan_as_mask(np.load(target) if suffix == "npy" else np.genfromtxt(target, delimiter=","))


def through_pipeline(source):
    node = fn.readers.dataset(source.file, NAME, sample="step")
    try:
        return np.asarray(pipeline_of(node, 1).run()[0])[0]
    except ValueError as error:
        if source.on_gap == "mask" and "mask" in str(error):
            raise hs.CoverageError("it is refused from the start") from error
        raise


def histogram_of(values):
    return np.histogram(np.ma.compressed(values), 5, (0, 25))[0]


class Way(NamedTuple):
    #: The public name that it goes through.
    name: str
    read: Callable
    #: Whether the result can show a mask. If it cannot, a masked gap must raise.
    has_mask: bool = True
    #: Gives what `read` should, from the cells that a plain read returns.
    expect: Callable = lambda cells: cells
    #: A copy may keep the gap under any choice.
    is_copy: bool = False


def bare(name, read, **options):
    return Way(name, read, has_mask=False, **options)


def copy(name, read, **options):
    return Way(name, read, is_copy=True, **options)


# fmt: off
WAYS = [
    Way("Dataset.__getitem__", lambda s: s.u[...]),
    Way("Dataset.__getitem__", lambda s: s.u[()]),
    Way("Dataset.__getitem__", lambda s: s.u[::-1][::-1]),
    Way("Dataset.__getitem__", lambda s: s.u[list(range(6))]),
    Way("Dataset.__getitem__", lambda s: s.u[POINTS].reshape(6, 4)),
    Way("Dataset.__getitem__", lambda s: s.u[CELLS > 0].reshape(6, 4)),
    Way("Dataset.__getitem__", lambda s: s.u[hs.Box((0, 0), (6, 4))]),
    Way("Dataset.__getitem__", lambda s: stack(s.u[row, 1] for row in range(6)),
        expect=lambda cells: cells[:, 1]),
    Way("Dataset.__getitem__", lambda s: s.hdf5("records")["x"]),
    Way("Dataset.__getitem__", lambda s: s.hdf5("records")[...]["y"]),
    Way("Dataset.__getitem__", lambda s: texts_as_numbers(s.hdf5("ragged")[...])),
    Way("Dataset.__getitem__", lambda s: s.hdf5("virtual")[...]),
    Way("Dataset.__getitem__", lambda s: s.hdf5("linked")[...]),
    Way("Dataset.__getitem__", lambda s: pickle.loads(pickle.dumps(s.u))[...]),
    Way("Dataset.__getitem__", lambda s: s.file.steps[0][NAME][...]),
    Way("Dataset.regionref", lambda s: s.u[s.hdf5("region")[()]]),
    Way("Dataset.__iter__", lambda s: stack(s.u)),
    Way("Dataset.iter_chunks", lambda s: stack(s.u[box] for box in s.hdf5(NAME).iter_chunks()),
        expect=lambda cells: cells.reshape(3, 2, 4)),
    bare("Dataset.__array__", lambda s: np.asarray(s.u)),
    bare("Dataset.__array__", lambda s: np.array(s.u, "i2")),
    bare("Dataset.__array__", lambda s: np.add(s.u, 0)),
    Way("Dataset.read", lambda s: s.u.read()),
    Way("Dataset.read", lambda s: hs.File(s.path)[NAME].read(on_gap=s.on_gap)),
    Way("Dataset.read", lambda s: filled(lambda out: s.u.read(out=out), masked())),
    Way("Dataset.read", lambda s: filled(lambda out: s.u.read(out=out), masked("i2"))),
    bare("Dataset.read", lambda s: filled(lambda out: s.u.read(out=out), plain())),
    bare("Dataset.read", lambda s: filled(lambda out: s.u.read(out=out), plain("i2"))),
    bare("Dataset.read",
         lambda s: filled(lambda out: s.hdf5("records").read("x", out=out), plain())),
    bare("Dataset.read_direct", lambda s: filled(s.u.read_direct, plain())),
    bare("Dataset.read_direct", lambda s: filled(s.u.read_direct, plain("i2"))),
    bare("Dataset.read_direct",
         lambda s: filled(lambda out: s.u.read_direct(out, None, list(range(6))), plain())),
    Way("Dataset.read_direct", lambda s: filled(s.u.read_direct, masked())),
    Way("Dataset.read_collective", lambda s: s.u.read_collective()),
    Way("Dataset.distribute", lambda s: s.u.distribute().data),
    Way("Dataset.distribute", lambda s: s.u.distribute(halo=1, periodic=True).interior),
    Way("Dataset.pieces", lambda s: stack(cells[0] for _, cells in sorted(
        s.u.pieces(max_bytes=32), key=lambda piece: piece[0].start))),
    Way("Dataset.stats", lambda s: np.array(s.u.stats().count), expect=np.ma.count),
    Way("Dataset.histogram", lambda s: s.u.histogram(5, (0, 25))[0], expect=histogram_of),
    Way("Dataset.parts", lambda s: next(s.u.parts(halo=1, periodic=True)).interior),
    Way("Dataset.reduce", lambda s: s.u.reduce("sum", 1), expect=lambda cells: cells.sum(1)),
    Way("Dataset.reduce", lambda s: s.u.reduce("max", (), sel=POINTS).reshape(6, 4)),
    Way("Dataset.reduce", lambda s: s.u.reduce("count", sel=CELLS > 0), expect=np.ma.count),
    Way("Dataset.coarsen", lambda s: s.u.coarsen(1)),
    Way("Columns.read", lambda s: s.table.read()["u"], expect=np.ma.compressed),
    Way("Columns.read", lambda s: s.table.where(u=(-1, 99)).read()["u"], expect=np.ma.compressed),
    Way("Columns.pieces", lambda s: next(s.table.pieces())["u"], expect=np.ma.compressed),
    Way("Columns.to_pandas", lambda s: dask() and s.table.to_pandas()["u"].to_numpy(),
        expect=np.ma.compressed),
    Way("Columns.to_dask", lambda s: dask() and compute(s.table.to_dask())["u"].to_numpy(),
        expect=np.ma.compressed),
    Way("Columns.count", lambda s: np.array(s.table.where(u=(-1, 99)).count()), expect=np.ma.count),
    Way("Columns.stats", lambda s: np.array(s.table.stats("u").count), expect=np.ma.count),
    Way("Columns.histogram", lambda s: s.table.histogram("u", 5, (0, 25))[0], expect=histogram_of),
    Way("Columns.reduce", lambda s: s.table.reduce("sum", "u", ())),
    Way("Dataset.to_dask", lambda s: dask() and compute(s.u.to_dask())),
    Way("Dataset.__dask_tokenize__", lambda s: compute(dask().from_array(s.u, 2))),
    Way("Group.read_many", lambda s: s.file.read_many([NAME, NAME])[1]),
    Way("History.__getitem__", lambda s: s.u.history[:][0]),
    Way("History.__getitem__", lambda s: s.u.history[0]),
    Way("History.__getitem__", lambda s: s.u.history[(0 * POINTS[0], *POINTS)].reshape(6, 4)),
    Way("History.__getitem__", lambda s: stack(s.u.history)[0]),
    Way("History.read", lambda s: s.u.history.read()[0]),
    Way("History.astype", lambda s: s.u.history.astype("i2")[0]),
    Way("History.reduce", lambda s: s.u.history.reduce("mean", 0)),
    Way("History.coarsen", lambda s: s.u.history.coarsen(1)[0]),
    Way("History.stats", lambda s: np.array(s.u.history.stats().count), expect=np.ma.count),
    Way("History.histogram", lambda s: s.u.history.histogram(5, (0, 25))[0], expect=histogram_of),
    Way("History.pieces", lambda s: next(s.u.history.pieces())[1][0]),
    Way("History.parts", lambda s: next(s.u.history.parts()).data[0]),
    Way("History.distribute", lambda s: s.u.history.distribute().data[0]),
    Way("History.read_collective", lambda s: s.u.history.read_collective(0)),
    Way("History.to_dask", lambda s: dask() and compute(s.u.history.to_dask())[0]),
    Way("History.__dask_tokenize__", lambda s: compute(dask().from_array(s.u.history))[0]),
    bare("History.__array__", lambda s: np.asarray(s.u.history)[0]),
    Way("View.__getitem__", lambda s: s.u.astype("i2")[...]),
    Way("View.__getitem__", lambda s: stack(s.u.astype("f4"))),
    Way("View.__getitem__", lambda s: s.hdf5("records").fields("x")[...]),
    Way("View.__getitem__", lambda s: s.hdf5("records").fields(["y"])[...]["y"]),
    Way("View.__getitem__", lambda s: texts_as_numbers(s.hdf5("words").asstr()[...])),
    Way("View.convert", lambda s: s.u.astype("i2").convert(s.u[...])),
    bare("View.convert", lambda s: s.u.astype("i2").convert(s.u[...], plain("i2"))),
    bare("View.__array__", lambda s: np.asarray(s.u.astype("i2"))),
    bare("View.__array__", lambda s: np.asarray(s.hdf5("records").fields("x"))),
    bare("View.__array__", lambda s: texts_as_numbers(np.asarray(s.hdf5("words").asstr()))),
    Way("Record_Component.__getitem__", lambda s: s.component[:, :]),
    Way("Record_Component.load", lambda s: s.component.load()),
    Way("Record_Component.load_chunk", lambda s: s.component.load_chunk([0, 0], [6, 4])),
    Way("Record_Component.to_dask_array",
        lambda s: dask() and compute(s.component.to_dask_array())),
    bare("Record_Component.__array__", lambda s: np.asarray(s.component)),
    copy("Group.copy", lambda s: copied(s, "bp", lambda f: f.copy(s.u, "copy"))),
    copy("Group.copy", lambda s: copied(s, "h5", lambda f: f.copy(s.u, "copy"))),
    bare("Group.__setitem__", lambda s: copied(s, "bp", lambda f: f.update(copy=s.u.astype("f4")))),
    bare("Group.create_dataset",
         lambda s: copied(s, "h5", lambda f: f.create_dataset("copy", data=s.u))),
    bare("Group.create_dataset",
         lambda s: copied(s, "bp", lambda f: f.create_dataset("copy", data=s.u))),
    bare("Group.require_dataset", lambda s: copied(
        s, "bp", lambda f: f.require_dataset("copy", (6, 4), "f8", data=s.u))),
    bare("Dataset.__setitem__", lambda s: copied(
        s, "h5", lambda f: f.create_dataset("copy", (6, 4), "f8").__setitem__(..., s.u))),
    bare("Dataset.write_direct", lambda s: copied(
        s, "bp", lambda f: f.create_dataset("copy", (6, 4), "f8").write_direct(s.u))),
    Way("xarray", lambda s: s.xarray()),
    Way("xarray", lambda s: dask() and s.xarray(chunks={})),
    bare("fn.readers.dataset", through_pipeline),
    Way("hyperslab convert", lambda s: converted(s, "bp")),
    bare("hyperslab convert", lambda s: converted(s, "h5")),
    bare("hyperslab convert", lambda s: converted(s, "npy")),
    bare("hyperslab convert", lambda s: converted(s, "npz")),
    Way("hyperslab dump", lambda s: dumped(s, "csv")),
    bare("hyperslab dump", lambda s: dumped(s, "npy")),
]
# fmt: on

#: Public members that give no cells, or only those of one block or through a member above.
NOT_WAYS = {
    "Dataset": """__bool__ __len__ asstr astype attrs blocks chunks compression compression_opts
        coverage dims dtype external fields file fillvalue filter_ids filter_names fletcher32 flush
        history id is_scale is_virtual iteration len make_scale maxshape name nbytes ndim on_gap
        collective
        parent ref refresh resize scaleoffset shape shuffle size steps virtual_sources""",
    "History": "__len__ coverage dtype nbytes ndim shape size",
    "Columns": "__contains__ __iter__ assign names shape where",
    "View": "__len__ dtype ndim shape size",
    "Record_Component": """SCALAR attributes available_chunks constant contains_attribute dataset
        dtype empty get_attribute ndim position series_flush shape unit_SI""",
    "Group": """__bool__ __contains__ __delitem__ __getitem__ __iter__ __len__ __reversed__ attrs
        append_block build_virtual_dataset clear create_dataset_like create_group
        create_virtual_dataset declare_group file get id items iteration keys move name parent pop
        popitem ref regionref require_group setdefault update values visit visit_links visititems
        visititems_links""",
}


@pytest.fixture(scope="module", params=["bp", "h5"])
def path(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("gap") / f"gap.{request.param}"
    if request.param == "bp":
        blocks = [((rows.start, 0), CELLS[rows]) for rows in ROWS]
        attributes = {f"/{name}": value for name, value in ATTRIBUTES.items()}
        return write_steps(path, [{f"/{NAME}": (CELLS.shape, blocks)}], attributes=attributes)
    records = np.rec.fromarrays([CELLS, CELLS], RECORD)
    texts = CELLS.astype("S4")
    with h5py.File(path, "w") as file:
        file.attrs.update(ATTRIBUTES)
        arrays = {NAME: CELLS, "records": records, "words": texts, "ragged": texts.astype(object)}
        for name, values in arrays.items():
            dtype = h5py.string_dtype() if name == "ragged" else values.dtype
            dataset = file.create_dataset(name, CELLS.shape, dtype, chunks=(2, 4))
            for rows in ROWS:
                dataset[rows] = values[rows]
        layout = h5py.VirtualLayout(CELLS.shape, "f8")
        for rows in ROWS:
            layout[rows] = h5py.VirtualSource(file[NAME])[rows]
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("region", (), h5py.regionref_dtype, file[NAME].regionref[:, :])
        file["linked"] = h5py.ExternalLink("other.h5", "u")
        with h5py.File(path.with_name("other.h5"), "w") as other:
            file.copy(NAME, other, "u")
    return path


@pytest.mark.parametrize("on_gap", ["raise", "warn", "fill", "mask"])
@pytest.mark.parametrize("way", WAYS, ids=lambda way: way.name)
def test_a_gap_never_turns_into_data(path, way, on_gap, tmp_path, capsys):
    source = Source(path, on_gap, tmp_path)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = way.read(source)
        except hs.CoverageError:
            assert on_gap == "raise" or (on_gap == "mask" and not way.has_mask)
            return
    is_kept = on_gap in ("raise", "mask") or (way.is_copy and np.ma.is_masked(result))
    assert on_gap != "raise" or way.is_copy
    expected = way.expect(MODEL if is_kept else MODEL.filled(0))
    np.testing.assert_array_equal(np.ma.getmaskarray(result), np.ma.getmaskarray(expected))
    np.testing.assert_array_equal(np.ma.filled(result, -1), np.ma.filled(expected, -1))
    has_warned = any(warning.category is hs.CoverageWarning for warning in caught)
    has_warned |= "never written" in capsys.readouterr().err
    assert has_warned == (on_gap == "warn" and not is_kept)


@pytest.mark.parametrize("write", ["assign", "create", "index", "direct"])
def test_writing_masked_cells_is_not_silent(path, tmp_path, write):
    u = hs.File(path, on_gap="mask")[NAME]
    with hs.File(tmp_path / "out.h5", "w") as file:
        dataset = file.create_dataset("d", data=CELLS[:2])
        call = {
            "assign": lambda values, name: file.__setitem__(name, values),
            "create": lambda values, name: file.create_dataset(name, data=values),
            "index": lambda values, name: dataset.__setitem__(..., values),
            "direct": lambda values, name: dataset.write_direct(values),
        }[write]
        call(u[:2], "sound")
        with pytest.warns(hs.CoverageWarning, match="out.h5.*beneath the mask"):
            call(u[1:3], "faulty")


def test_every_public_member_is_a_way_or_gives_no_cells(path):
    """Add a new member to one of the two tables."""
    dataset = hs.File(path)[NAME]
    views = [type(dataset.astype("f4")), *type(dataset.astype("f4")).__base__.__subclasses__()]
    classes = {
        "Dataset": [hs.Dataset],
        "History": [type(dataset.history)],
        "Columns": [hs.Columns],
        "View": views,
        "Record_Component": [hs.openpmd.Record_Component],
        "Group": [hs.Group],
    }
    members = {
        f"{owner}.{name}"
        for owner, kinds in classes.items()
        for kind in kinds
        for name in dir(kind)
        if name in PROTOCOLS or not name.startswith("_")
    }
    known = {f"{owner}.{name}" for owner, names in NOT_WAYS.items() for name in names.split()}
    assert sorted(members - known - {way.name for way in WAYS}) == []
