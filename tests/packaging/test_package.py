"""What importing the package costs and offers."""

import inspect
import re
import tomllib

import pytest

import hyperslab as hs
from support.mpi import mpirun
from support.processes import TESTS, run_python

HEAVY = {"adios2", "h5py", "mpi4py", "matplotlib", "torch", "dask", "flask", "xarray", "tqdm"}


def test_importing_and_the_demo_load_nothing_heavy():
    script = """
        import sys, hyperslab, hyperslab._cli
        hyperslab.Pipeline, hyperslab.fn, hyperslab.openpmd
        hyperslab._cli.main(["demo"])
        print(*sys.modules)
    """
    assert not HEAVY & set(run_python(script).splitlines()[-1].split())


@pytest.mark.mpi
def test_the_demo_gives_the_same_totals_on_any_number_of_ranks():
    serial = run_python("import hyperslab._cli; hyperslab._cli.main(['demo'])")
    assert "gap [24:28, 48:96]" in serial
    assert "(writer rank 2)" in serial
    parallel = mpirun(3, "hyperslab", "demo").stdout
    assert parallel.count("never written") == 1
    assert "rank 2: [" in parallel
    assert parallel.splitlines()[-1] == serial.splitlines()[-1]


def test_the_version_is_the_same_everywhere():
    project = tomllib.loads((TESTS.parent / "pyproject.toml").read_text())["project"]
    cmake = re.search(
        r"project\(hyperslab VERSION (\S+)", (TESTS.parent / "CMakeLists.txt").read_text()
    )
    assert hs.__version__ == project["version"] == cmake[1]


@pytest.mark.parametrize("name", hs.__all__)
def test_public_names_are_documented(name):
    assert inspect.getdoc(getattr(hs, name))
