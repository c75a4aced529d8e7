"""Runs the high-level tests that ship with h5py, and records which of them fail.

    python -m support.h5py_suite KIND FOLDER

KIND is "h5py" for the real one, "hdf5" for the stand-in, or "bp" for the stand-in with every new
file in BP. FOLDER/KIND.json gets, by test, why it failed or null, and whether it opened a file.
"""

import functools
import importlib
import json
import os
import sys
import types

import pytest

#: Left out are those of the low-level interface, and of the network.
MODULES = """attribute_create attrs attrs_data base big_endian_file completions dataset
dataset_getitem dataset_swmr datatype dimension_scales dims_dimensionproxy dtype errors file file2
file_alignment file_image filters group native_complex npystrings slicing vds"""
SWAPPED = ("File", "Group", "Dataset", "AttributeManager", "is_hdf5")


class Recorder:
    def __init__(self):
        self.results = {}

    def pytest_runtest_logstart(self):
        self.why, self.opened = None, False

    def pytest_runtest_makereport(self, call):
        if call.excinfo is not None:
            self.why = self.why or call.excinfo.exconly()[:300]

    def pytest_runtest_logreport(self, report):
        if not report.passed:
            self.why = self.why or report.outcome
        self.results[report.nodeid] = self.why, self.opened


def main(kind, folder):
    import h5py

    if kind != "h5py":
        # Only these, since the tests also reach for h5py's private modules.
        ours, real, h5py = importlib.import_module("hyperslab.h5py"), h5py, types.ModuleType("h5py")
        vars(h5py).update(vars(real), **{name: getattr(ours, name) for name in SWAPPED})
        sys.modules["h5py"] = h5py
    recorder, open_file = Recorder(), h5py.File.__init__

    @functools.wraps(open_file)
    def recorded(self, name, *args, **options):
        recorder.opened = True
        if kind == "bp" and (args[0] if args else options.get("mode")) in ("w", "w-", "x", "a"):
            options.setdefault("format", "bp")
        open_file(self, name, *args, **options)

    h5py.File.__init__ = recorded
    # Its second check of each slice goes through h5py's private reader.
    case = importlib.import_module("h5py.tests.common").TestCase
    check = case.assertNumpyBehavior
    case.assertNumpyBehavior = lambda self, ds, array, key, **_: check(self, ds, array, key, True)

    tests = os.path.join(os.path.dirname(h5py.__file__), "tests")
    paths = [f"{tests}/test_{name}" + ("" if name == "vds" else ".py") for name in MODULES.split()]
    options = [
        *("-q", "--tb=no", "--assert=plain", "-p", "no:cacheprovider", "-c", os.devnull),
        *(f"--rootdir={tests}", f"--basetemp={folder}/{kind}", "-W", "ignore", "--no-network"),
        # Tests in subprocesses would run on the real h5py.
        *("-m", "not network and not mpi", "-k", "not TestROS3 and not multiprocess"),
    ]
    pytest.main([*options, *filter(os.path.exists, paths)], plugins=[recorder])
    with open(f"{folder}/{kind}.json", "w") as out:
        json.dump(recorder.results, out)


if __name__ == "__main__":
    main(*sys.argv[1:])
