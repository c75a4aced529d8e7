"""Programs that h5py runs give the same results with the stand-in, and with hyperslab itself."""

import gc
import io
import pickle
import warnings

import h5py
import numpy as np
import pytest

import hyperslab as hs
import hyperslab.h5py as stand_in
from hyperslab._cli import main
from support.mpi import run_function


def plain(value):
    if isinstance(value, np.ndarray | np.generic):
        return type(value).__name__, str(value.dtype), value.shape, value.tolist()
    return [*map(plain, value)] if isinstance(value, list | tuple) else value


def failure(call, *kinds):
    with pytest.raises(kinds):
        call()


def identifiers(module, path):
    with module.File(path, "w") as f:
        made = f.create_dataset("g/x", data=np.arange(6, dtype="i2").reshape(2, 3))
        seen = [module.Dataset(made.id) == made, module.Dataset(made.id).name]
        module.Group(f["g"].id)["y"] = 1
    with module.File(path) as f:
        x, g = f["g/x"], f["g"]
        seen += [x.id.shape, x.id.rank, x.id.dtype, x.id.get_storage_size(), x.id.valid]
        seen += [x.id.get_type().get_class(), x.id.get_space().shape, list(g.id), len(g.id)]
        seen += [
            x.id == g["x"].id,
            x.id == g.id,
            len({x.id, g["x"].id, g.id}),
            x.id.fileno == g.id.fileno,
        ]
        seen += [module.Dataset(x.id)[1], list(module.Group(g.id)), list(module.Group(f.id))]
        seen += [f.driver, f.swmr_mode, f.userblock_size]
        failure(lambda: module.Dataset(g.id), ValueError)
        failure(lambda: module.Group("g"), ValueError)
        held, again = x.id, module.File(x.id)
        seen += [again == f, again.mode, again["g/y"][()]]
        again.close()
        seen += [bool(f), bool(x), bool(held), f.id.valid, bool(x.id)]
    return seen


def anonymous(module, path):
    with module.File(path, "w") as f:
        x, g = f.create_dataset(None, data=[1, 2]), f.create_group(None)
        inner = g.create_dataset("inner", data=3)
        f.create_dataset(None, (5,), "f4")
        x.attrs["a"] = 1
        seen = [x.name, g.name, inner.name, list(f), x[:]]
        failure(lambda: x.parent, ValueError)
        f["x"], f["a/g"] = x, g
        x[0] = 7
        seen += [x.name, g.name, x.parent.name]
    with module.File(path) as f:
        return [*seen, list(f), f["x"][:], f["x"].attrs["a"], f["a/g/inner"][()]]


def modified_attributes(module, path):
    kind = h5py.enum_dtype({"a": 1, "b": 2}, "i1")
    with module.File(path, "w") as f:
        f.attrs.create("enum", 1, dtype=kind)
        f.attrs.create("fixed", b"ab", dtype="S4")
        f.attrs.update(small=np.float32(1), pair=np.ones(2, "u1"), text="a", on=True)
        changes = {"enum": 2, "fixed": b"abcdef", "small": 2, "pair": [3, 4], "text": "longer"}
        for name, value in (changes | {"on": False, "new": 5}).items():
            f.attrs.modify(name, value)
        failure(lambda: f.attrs.modify("pair", [1, 2, 3]), TypeError)
        failure(lambda: f.attrs.get_id("absent"), KeyError)
    with module.File(path) as f:
        ids = [f.attrs.get_id(name) for name in f.attrs]
        seen = [(each.name, each.shape, each.dtype, each.dtype.metadata) for each in ids]
        return [seen, [f.attrs[name] for name in f.attrs if name != "text"]]


def soft_links(module, path):
    def look(f):
        names = []
        f.visit(names.append)
        f.visititems_links(lambda name, link: names.append((name, getattr(link, "path", None))))
        failure(lambda: f["nowhere"], KeyError)
        failure(lambda: f["circle"], KeyError, RuntimeError)
        return [
            *(names, list(f), f["far/near"][:], f["far/near"].name, f["far/near"].attrs["a"]),
            *(f["far"] == f["g"], f["only/top/g/x"] == f["g/x"], "nowhere" in f, "far/y" in f),
            *(f.get("nowhere"), f.get("far/near", getlink=True).path, f["far/x"].dtype),
        ]

    with module.File(path, "w") as f:
        f["far"], f["nowhere"] = h5py.SoftLink("/g"), h5py.SoftLink("/absent")
        f["g/x"] = [True, False]
        f["far/near"], f["circle"] = h5py.SoftLink("./x"), h5py.SoftLink("circle")
        f["only/top"] = h5py.SoftLink("/")
        f["far/near"].attrs["a"] = 1
        failure(lambda: f.create_group("far"), ValueError)
        seen = look(f)
    with module.File(path) as f:
        return [seen, look(f)]


def arguments(module, path):
    with module.File(path, "w", None, "latest", None, False) as f:
        x = f.require_dataset("x", 2, "i4", maxshape=(4,), data=[1, 2])
        x.shape = (1,)
    failure(lambda: module.File(path, "r", locking="maybe"), ValueError)
    failure(lambda: module.File(path, "r", None, driver="sec2"), TypeError)
    with module.File(path, "r", "core") as f:
        found = f.get("x", elink_mode="r", elink_locking=False)
        failure(lambda: f.__delitem__("x"), KeyError)
        return [found[:], f.require_dataset("x", 1, "i2", rdcc_nbytes=1 << 20)[:]]


def strings(module, path):
    values = {
        "str": "é",
        "bytes": b"b",
        "fixed": np.bytes_("f"),
        "blank": "",
        "list": ["a", "bc"],
        "array": np.array([["a"], ["bc"]], "S5"),
        "one": ["x"],
        "null": h5py.Empty("S1"),
    }
    with module.File(path, "w") as f:
        f.attrs.update(values)
        f["text"] = "é"
        seen = [*f.attrs.items(), f.attrs.get("str")]
    with module.File(path) as f:
        return [seen, *f.attrs.items(), h5py.check_string_dtype(f["text"].dtype).encoding]


def empty_datasets(module, path):
    def look(f):
        failure(lambda: f["a"][0], ValueError)
        return [(item.shape, item.dtype, item.size, item[()]) for item in f.values()]

    with module.File(path, "w") as f:
        f["a"] = h5py.Empty("f4")
        f.create_dataset("b", dtype=bool).attrs["x"] = 1
        f["c"] = np.zeros(0)
        seen = look(f)
    with module.File(path) as f:
        return [seen, look(f)]


def small_results(module, path):
    with module.File(path, "w") as f:
        x = f.create_dataset("g/x", data=np.arange(3), compression="lzf")
        seen = [x[1, ...], x[True], x.astype(x.dtype) is x, repr(x), repr(f["g"]), repr(f.keys())]
        del f["g/x"]
        seen.append(x.name)
    return [*seen, repr(f), repr(x)]


BOTH = [identifiers, anonymous, modified_attributes, soft_links, arguments]
CASES = [(program, hs) for program in BOTH]
CASES += [(program, stand_in) for program in (*BOTH, strings, empty_datasets, small_results)]


@pytest.mark.parametrize("suffix", ["h5", "bp"])
@pytest.mark.parametrize(("program", "module"), CASES, ids=lambda thing: thing.__name__)
def test_the_results_are_h5pys(tmp_path, program, module, suffix):
    expected = program(h5py, tmp_path / "real.h5")
    assert plain(program(module, tmp_path / f"ours.{suffix}")) == plain(expected)


def test_the_whole_namespace_is_there():
    from hyperslab.h5py.h5t import STD_I8LE

    assert set(dir(h5py)) <= set(dir(stand_in))
    assert STD_I8LE is h5py.h5t.STD_I8LE
    assert stand_in._hl.files.File is stand_in.File is pickle.loads(pickle.dumps(stand_in.File))


def random_key(rng, shape):
    def picks(n):
        mask = rng.random(n) < 0.6
        return [mask, np.flatnonzero(mask), list(np.flatnonzero(mask) - n)][rng.integers(3)]

    key = [int(rng.integers(-n, n)) if rng.random() < 0.5 else slice(0, n, 2) for n in shape]
    axis = rng.integers(len(shape))
    key[axis] = picks(shape[axis])
    if rng.random() < 0.4:
        start = rng.integers(len(shape) + 1)
        key[start : start + rng.integers(3)] = [...]
    return tuple(key)


@pytest.mark.parametrize("suffix", ["h5", "bp"])
def test_the_order_of_axes(tmp_path, suffix):
    """The stand-in has h5py's. hyperslab has NumPy's, and warns wherever they differ."""
    rng, shape = np.random.default_rng(0), (3, 5, 7, 4)
    cells = rng.random(shape)
    with h5py.File(io.BytesIO(), "w") as real, stand_in.File(tmp_path / f"a.{suffix}", "w") as f:
        real["x"] = f["x"] = cells
        for _ in range(150):
            key = random_key(rng, shape)
            assert plain(f["x"][key]) == plain(real["x"][key]), key
            real["x"][key] = f["x"][key] = rng.random(real["x"][key].shape)
        cells = real["x"][...]
        f.close()
        differing = 0
        with stand_in.File(f.filename) as ours, hs.File(f.filename) as own:
            assert plain(ours["x"][...]) == plain(cells)
            for _ in range(300):
                key = random_key(rng, shape)
                expected = real["x"][key]
                assert plain(ours["x"].astype("f4")[key]) == plain(expected.astype("f4")), key
                direct = np.zeros(shape)
                ours["x"].read_direct(direct, key, key)
                assert np.sort(direct[key], None).tolist() == np.sort(expected, None).tolist()
                with warnings.catch_warnings(record=True, action="always") as said:
                    assert plain(own["x"][key]) == plain(cells[key]) == plain(own["x"].read(key))
                if cells[key].shape != expected.shape:
                    differing += 1
                    assert [warning.category for warning in said] == [hs.AxisOrderWarning], key
                elif len(set(expected.shape)) == expected.ndim:
                    assert not said, key
    assert differing > 20


def test_no_warning_where_h5py_has_no_answer(tmp_path):
    with hs.File(tmp_path / "a.h5", "w") as f, warnings.catch_warnings(action="error"):
        x = f.create_dataset("x", data=np.zeros((2, 3, 4)))
        assert x[0, :, [2, 1]].shape == x[0, ::-1, [1, 2]].shape == (2, 3)
        with pytest.raises(hs.AxisOrderWarning):
            x[0, :, [1, 2]] = 1


def test_coverage_is_checked_on_every_way_to_a_dataset(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as f:
        gappy = f.create_dataset("scale", (4,), "f4", chunks=(2,))
        gappy[:2] = 1
        f.create_dataset("x", data=np.arange(4)).dims[0].attach_scale(gappy)
    with h5py.File(tmp_path / "b.h5", "w") as f:
        f["far"] = h5py.ExternalLink("a.h5", "scale")
    with (
        stand_in.File(tmp_path / "a.h5") as f,
        stand_in.File(tmp_path / "b.h5") as linking,
        h5py.File(tmp_path / "a.h5") as real,
    ):
        for scale in (
            *(f["x"].dims[0][0], f["x"].dims[0].values()[0], stand_in.Dataset(real["scale"].id)),
            *(f.require_dataset("scale", 4, "f4", rdcc_w0=0.5), linking.get("far", elink_mode="r")),
        ):
            assert type(scale) is stand_in.Dataset
            with pytest.warns(hs.CoverageWarning, match="2 of 4"):
                scale[:]
        del scale
        gc.collect()
        assert real["x"][3] == 3


@pytest.mark.parametrize("suffix", ["h5", "bp"])
def test_names_follow_a_move(tmp_path, suffix):
    """h5py is no oracle here: HDF5 loses track of some names."""
    with hs.File(tmp_path / f"a.{suffix}", "w") as f:
        g, other = f.create_group("a/b"), f.create_group("ab")
        x = g.create_dataset("x", data=[1])
        f.move("a", "c/d")
        assert (g.name, x.name, x.parent, other.name) == ("/c/d/b", "/c/d/b/x", g, "/ab")
        g.move("x", "y")
        assert (x.name, g.create_group("z").name, g["y"]) == ("/c/d/b/y", "/c/d/b/z", x)


@pytest.mark.parametrize("suffix", ["h5", "bp"])
def test_gaps_are_reported_under_the_last_name(tmp_path, suffix):
    f = hs.File(tmp_path / f"a.{suffix}", "w")
    g = f.create_group("old/g")
    f.move("old", "far/new")
    g.create_dataset("x", (2,), "f4")[0] = 1
    f["named"] = f.create_dataset(None, (3,), "f4")
    with pytest.warns(hs.CoverageWarning, match="(?s)/far/new/g/x.*1 of 2.*/named.*3 of 3"):
        f.close()


def test_netcdfs_bare_dimensions_close_without_a_warning(tmp_path):
    with hs.File(tmp_path / "a.nc", "w", on_gap="raise") as f:
        f.create_dataset("y", (6,), ">f4").make_scale(
            "This is a netCDF dimension but not a netCDF variable."
        )
    assert not f


def test_an_anonymous_dataset_ends_with_its_step(tmp_path):
    with hs.File(tmp_path / "a.bp", "w") as f:
        x = f.create_dataset(None, data=[1])
        f.end_step()
        with pytest.raises(ValueError, match="no name"):
            f["x"] = x


@pytest.mark.parametrize("module", [hs, stand_in])
def test_virtual_sources_and_prefixes(tmp_path, module):
    (tmp_path / "parts").mkdir()
    with (
        module.File(tmp_path / "parts/a.h5", "w") as part,
        module.File(tmp_path / "b.h5", "w") as f,
    ):
        layout = module.VirtualLayout((2, 3), "i8")
        layout[0] = module.VirtualSource(part.create_dataset("x", data=[1, 2, 3]))
        layout[1] = module.VirtualSource("a.h5", "x", 3)
        f.create_virtual_dataset("v", layout)
        options = {"external": [("raw", 0, 16)], "efile_prefix": str(tmp_path / "parts")}
        f.create_dataset("e", data=[4, 5], **options)
    with module.File(tmp_path / "b.h5") as f:
        found = f.require_dataset("v", (2, 3), "i8", virtual_prefix="${ORIGIN}/parts")
        assert found[:].tolist() == [[1, 2, 3]] * 2
        assert f.require_dataset("e", 2, "i8", **options)[:].tolist() == [4, 5]
    with module.File(tmp_path / "b.h5") as f, pytest.raises(hs.CorruptFileError, match="a.h5"):
        f.require_dataset("v", (2, 3), "i8", virtual_prefix=str(tmp_path / "absent"))[:]
    with module.File(tmp_path / "c.bp", "w") as f, pytest.raises(hs.UnsupportedError):
        module.VirtualSource(f.create_dataset("x", data=[1]))


@pytest.mark.parametrize("module", [hs, stand_in])
def test_files_in_memory(module):
    with module.File.in_memory() as f:
        f.create_dataset("x", (4,), "i4", chunks=(2,), fillvalue=7)[:2] = 1
        f.flush()
        image = f.id.get_file_image()
    with module.File.in_memory(image) as f, module.File(io.BytesIO(image), driver_kwds={}) as g:
        assert type(f) is module.File
        assert f["x"][:].tolist() == g["x"][:].tolist() == [1, 1, 7, 7]
        assert f["x"].coverage().missing_cells == 2


def test_a_dataset_that_grows_twice_is_read_whole(tmp_path):
    with hs.File(tmp_path / "a.h5", "w") as f:
        x = f.create_dataset("x", data=[1], maxshape=(None,))
        assert x[:].tolist() == [1]
        x.resize((2,))
        x[1] = 2
        assert x[:].tolist() == [1, 2]


@pytest.mark.parametrize("version", ["bp4", "bp5"])
def test_links_and_strings_through_steps_and_copies(tmp_path, monkeypatch, version):
    monkeypatch.chdir(tmp_path)
    with hs.File("a.bp", "w", format=version) as f:
        f.attrs.update(text="t", fixed=np.bytes_("f"))
        for step in range(2):
            f[f"runs/{step}"], f["latest"] = [step], hs.SoftLink(f"runs/{step}")
            f.end_step()
    with stand_in.File("a.bp", "a") as f:
        assert f["latest"][0] == 1
        f["null"] = h5py.Empty("f4")
        f.attrs.modify("fixed", b"gh")
    with hs.File("a.bp") as f, hs.File("copy.bp", "w") as copy:
        assert type(f.attrs["text"]) is np.bytes_
        f.copy(f.steps[0], copy, "first")
    assert main(["convert", "a.bp", "b.bp"]) == main(["check", "b.bp"]) == 0
    with stand_in.File("b.bp") as f, stand_in.File("copy.bp") as copy:
        assert [step["latest"][0] for step in f.steps[:2]] == [0, 1]
        assert f.steps[2].get("latest", getlink=True).path == "runs/1"
        assert plain([*f.steps[2].attrs.values()]) == plain([np.bytes_("g"), "t"])
        assert f["null"][()] == h5py.Empty("f4")
        assert copy["first"].get("latest", getlink=True).path == "runs/0"
        assert plain([*copy["first"].attrs.values()]) == plain([np.bytes_("f"), "t"])
        assert pickle.loads(pickle.dumps(f)).attrs["text"] == "t"


def test_an_attribute_that_is_younger_than_its_datasets_last_step(tmp_path):
    with stand_in.File(tmp_path / "a.bp", "w") as f:
        x = f.create_dataset("x", data=[1])
        f.end_step()
        x.attrs["unit"] = "m"
        f.end_step()
        assert x.attrs["unit"] == "m"


def write_together(comm, path):
    with stand_in.File(path, "w", driver="mpio", comm=comm) as f:
        x = f.create_dataset("x", (comm.size, 3, 2), "i4")
        f["link"], f.attrs["text"] = h5py.SoftLink("x"), "t"
        f.attrs.create("fixed", b"a", dtype="S2")
        f.attrs.modify("fixed", b"bcd")
        with x.collective:
            x[comm.rank, :, [0, 1]] = np.arange(6).reshape(3, 2) + comm.rank
        assert f.driver == "mpio"
        assert f.id.valid
        assert x.id.shape == x.shape


@pytest.mark.mpi
@pytest.mark.parametrize("suffix", ["h5", "bp"])
def test_ranks(tmp_path, suffix):
    run_function(2, write_together, tmp_path / f"a.{suffix}")
    with stand_in.File(tmp_path / f"a.{suffix}") as f:
        assert f["link"][:, :, 1].tolist() == [[1, 3, 5], [2, 4, 6]]
        assert dict(f.attrs) == {"fixed": b"bc", "text": "t"}
