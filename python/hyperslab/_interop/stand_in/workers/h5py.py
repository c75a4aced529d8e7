"""What ``import h5py`` finds in a worker of a script under ``hyperslab run``.

It imports the real h5py, and then has the stand-in take its place.
"""

import os
import sys
from importlib import import_module


def _replace() -> None:
    folder, path = os.path.dirname(__file__), sys.path
    del sys.modules["h5py"]
    sys.path = [entry for entry in path if entry != folder]
    try:
        import_module("h5py")
    finally:
        sys.path = path
    import_module("hyperslab._interop.stand_in.install").install()


_replace()
