"""A dataset as thousands of ranks leave it, joined in one process."""

import os

import numpy as np
import pytest

from hyperslab._formats.bp.write.engine import Variable
from hyperslab._formats.bp.write.folder import BpFolder
from hyperslab._formats.bp.write.join import Joiner, RankWriter
from hyperslab._writing.scratch import Scratch
from hyperslab._writing.target import DatasetSpec
from support.processes import run_python

RANKS, CELLS = 5000, 4


def write_as_ranks(path):
    """Each step of one writer stands for a rank, whose subfile is a link to that writer's."""
    writer = RankWriter(path, path, rank=0, subfile=0)
    layout = DatasetSpec((RANKS * CELLS,), np.dtype("i8"))
    ranks = []
    for rank, cells in enumerate(np.arange(RANKS * CELLS).reshape(RANKS, CELLS)):
        variable = Variable("x", layout, [((rank * CELLS,), cells)])
        writer.engine.write_step([variable], {}, Scratch(path, 0))
        ranks.append(writer.last_step())
        if rank:
            os.link(f"{path}/data.0", f"{path}/data.{rank}")
    writer.engine.close()
    writer.remove_folder()
    return ranks


@pytest.mark.large
def test_more_subfiles_than_descriptors(tmp_path, adios2):
    path = str(tmp_path / "many.bp")
    folder = BpFolder.for_writing(path, path, "w")
    Joiner(folder, 0).append_step(write_as_ranks(path))
    folder.set_active("bp5", False)
    folder.release()
    run_python(f"""
        import resource, numpy as np, hyperslab as hs
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        with hs.File({path!r}, threads=4) as f:
            assert len(f["x"].blocks.files()) == {RANKS}
            assert np.array_equal(f["x"][...], np.arange({RANKS * CELLS}))
            assert np.array_equal(f["x"][::-3], np.arange({RANKS * CELLS})[::-3])
    """)
