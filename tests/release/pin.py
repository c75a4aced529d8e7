"""Record the installed hyperslab as a release: python tests/release/pin.py COMMIT

It needs the test environment, and makes tests/data/releases/COMMIT. Never make a folder anew.
"""

import contextlib
import io
import json
import pickle
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS))

import hyperslab as hs  # noqa: E402
from hyperslab import openpmd  # noqa: E402
from hyperslab._cli import main  # noqa: E402
from support import mpi, release  # noqa: E402
from support.layouts import write_steps  # noqa: E402

FIELD = np.arange(24.0).reshape(6, 4)


def write_bp(path, comm=None):
    rank, size = (comm.rank, comm.size) if comm else (0, 1)
    with hs.File(path, "w", comm=comm) as f:
        f.create_group("empty/inner")
        f.attrs.update(flag=True, matrix=np.eye(2, dtype="f4"), none=np.empty(0, "i2"), one=[7])
        f.attrs.update(title="π", names=["x", "yy"])
        for step in range(2):
            field = f.create_dataset("field", FIELD.shape, "f8")
            field[rank::size] = FIELD[rank::size] + step
            field.attrs["time"] = step / 2
            f["flags"], f["word"], f["count"] = [True, not step], "café", np.uint64(2**64 - 1)
            f.end_step()


def write_hdf5(path, comm=None):
    with hs.File(path, "w", comm=comm) as f:
        f.create_dataset("chunked", data=FIELD, chunks=(2, 4), compression="gzip")
        f.create_dataset("sparse", (4,), "i2", chunks=(2,), fillvalue=-1)[:2] = 5
        f["records"] = np.array([(1, 2.5), (3, 4.5)], [("x", "i4"), ("y", "f8")])
        f["words"] = np.array([b"a", b"bc"])
        f["group/link"] = hs.SoftLink("/chunked")
        f["group"].attrs.update(flag=True, title="π")


def write_on_ranks(comm, folder):
    write_bp(folder / "ranks.bp", comm)
    write_hdf5(folder / "ranks.h5", comm)


def write_series(path):
    with hs.File(path, "w") as f:
        f.attrs.update(openPMD=np.bytes_("1.1.0"), meshesPath=np.bytes_("meshes/"))
        f.create_group("data/5").attrs["time"] = 0.5
        f.create_dataset("data/5/meshes/E/x", data=FIELD).attrs["unitSI"] = 3.0


def write_files(folder):
    write_bp(folder / "notes.bp")
    write_bp(folder / "notes.bp4")
    write_hdf5(folder / "tree.h5")
    write_series(folder / "series.h5")
    mpi.run_function(2, write_on_ranks, folder)
    blocks = [((top,), np.full(3, top)) for top in (0, 2)]
    write_steps(folder / "faulty.bp", [{"u": ((8,), blocks)}])
    for name in ("steps.h5", "steps.npz"):
        assert main(["convert", str(folder / "notes.bp"), str(folder / name)]) == 0
    for timings in folder.glob("*/profiling.json"):
        timings.unlink()
    return sorted(path.name for path in folder.iterdir())


def raised(work):
    try:
        work()
    except Exception as error:
        return error
    raise AssertionError(f"{work} did not fail")


def public_objects(folder):
    bp, tree, faulty = (hs.File(folder / name) for name in ("notes.bp", "tree.h5", "faulty.bp"))
    field, u = bp["field"], faulty["u"]
    series = openpmd.Series(folder / "series.h5")
    mesh = series.iterations[5].meshes["E"]
    objects = {
        "file": bp,
        "file with options": hs.File(folder / "notes.bp", step=1, on_gap="mask", threads=1),
        "hdf5 file": tree,
        "npz file": hs.File(folder / "steps.npz"),
        "group": tree["group"],
        "steps": bp.steps,
        "step": bp.steps[1],
        "dataset": field,
        "dataset in a step": bp.steps[1]["field"],
        "attributes": bp.attrs,
        "history": field.history,
        "blocks": u.blocks,
        "block": u.blocks[1],
        "type view": field.astype("i2"),
        "string view": tree["words"].asstr(),
        "fields view": tree["records"].fields("y"),
        "box": hs.Box((1, 2), (3, 4)),
        "coverage": u.coverage(),
        "coverage of a list": u.coverage([7, 2, 0]),
        "coverage of points": field.coverage(([0, 5], [1, 3])),
        "overlap": u.coverage().overlaps[0],
        "part": field.distribute(halo=1),
        "stats": field.stats(),
        "sample info": hs.SampleInfo(1, 2, 3, 4),
        "series": series,
        "iterations": series.iterations,
        "iteration": series.iterations[5],
        "meshes": series.iterations[5].meshes,
        "mesh": mesh,
        "component": mesh["x"],
        "chunk info": mesh["x"].available_chunks()[0],
        "access": openpmd.Access.read_linear,
        "error": hs.Error("text"),
        "corrupt file error": hs.CorruptFileError("text"),
        "unsupported error": hs.UnsupportedError("text"),
        "coverage warning": hs.CoverageWarning("text"),
        "coverage error": raised(lambda: u[...]),
        "no such step": raised(lambda: bp.steps[9]),
        "folder error": raised(lambda: hs.File(folder)),
        "too many indices": raised(lambda: u[0, 0]),
        "wrong index": raised(lambda: u[0.5]),
    }
    with hs.File(folder / "scratch.bp", "w") as f:
        made = f.create_dataset("d", data=[1, 2], maxshape=(2,))
        objects["name taken"] = raised(lambda: f.create_group("d"))
        objects["no such name"] = raised(lambda: f.move("e", "f"))
        objects["too large"] = raised(lambda: made.resize((3,)))
        objects["no text"] = raised(lambda: f.create_dataset("s", data="\0"))
        objects["no broadcast"] = raised(lambda: made.write_direct(np.ones(3)))
    shutil.rmtree(folder / "scratch.bp")
    yield from objects.items()

    # These come last, since importing them changes how exceptions are pickled.
    import xarray

    yield "dask source", our_part_of(field.to_dask(on_gap="fill"))
    opened = xarray.open_dataset(folder / "notes.bp", engine="hyperslab")
    yield "xarray source", our_part_of(opened["field"])


def our_part_of(theirs):
    """Another library's own part of a pickle may not outlive its release."""
    found = []

    class Spy(pickle.Pickler):
        def persistent_id(self, value):
            if type(value).__module__.startswith("hyperslab"):
                found.append(value)

    Spy(io.BytesIO()).dump(theirs)
    return found[0]


def save_pickles(folder):
    (folder / "pickles").mkdir()
    described = {}
    for name, value in public_objects(folder):
        stream = io.BytesIO()
        release.Pickler(stream, folder).dump(value)
        (folder / "pickles" / f"{name.replace(' ', '-')}.pickle").write_bytes(stream.getvalue())
        described[name.replace(" ", "-")] = release.describe(value)
    return described


def save_checkpoint(folder):
    pipe, _ = release.resumed_batches(folder, None, 3)
    (folder / "checkpoint.json").write_bytes(checkpoint := pipe.checkpoint())
    return release.resumed_batches(folder, checkpoint, 4)[1]


def check_report(folder):
    command = [sys.executable, "-m", "hyperslab", "check", "--json", "faulty.bp", "tree.h5"]
    return json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)


def save(path, sections):
    """An entry to a line."""
    parts = [
        f"{json.dumps(section)}: {{\n"
        + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        + "\n}"
        for section, entries in sections.items()
    ]
    path.write_text("{\n" + ",\n".join(parts) + "\n}\n")


def pin(folder):
    folder.mkdir(parents=True)
    files = write_files(folder)
    stored = {
        "files": {name: release.content(folder / name) for name in files},
        "pickles": save_pickles(folder),
        "checkpoints": {"checkpoint.json": save_checkpoint(folder)},
        "check": check_report(folder),
    }
    save(folder / "stored.json", stored)
    offered = {"names": release.names(folder), "flags": release.flags()}
    save(folder / "interface.json", offered | {"routes": release.routes(folder)})


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"), contextlib.chdir(TESTS):
        pin(TESTS / "data" / "releases" / sys.argv[1])
