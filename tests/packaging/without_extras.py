"""Run by ci/package where only hyperslab's required dependencies are installed."""

import tempfile
from importlib.resources import files

import numpy as np

import hyperslab as hs

package = files("hyperslab")
assert (package / "py.typed").is_file()
assert (package / "_core" / "__init__.pyi").is_file()

with tempfile.TemporaryDirectory() as folder:
    with hs.File(f"{folder}/a.h5", "w") as f:
        f["x"] = np.arange(5)
    with hs.File(f"{folder}/a.h5") as f:
        assert f["x"].distribute().data.sum() == f["x"].stats().sum == 10
        needs = {
            "dask": f["x"].to_dask,
            "plot": f["x"].coverage().plot,
            "mpich": lambda: hs.File(f.filename, driver="mpio"),
        }
        for extra, use in needs.items():
            try:
                use()
            except ImportError as error:
                message = str(error)
            else:
                message = "no error"
            assert f"hyperslab[{extra}]" in message, message
