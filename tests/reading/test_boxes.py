"""The core's slabs and its growing index, against models that go cell by cell and box by box."""

import numpy as np
import pytest

from hyperslab import _core
from hyperslab._base.slabs import slabs, slabs_of


@pytest.mark.parametrize("seed", range(40))
def test_slabs_hold_each_cell_once_in_row_major_order(seed):
    rng = np.random.default_rng(seed)
    shape, max_cells = rng.integers(0, 7, seed % 5).tolist(), int(rng.integers(0, 60))
    cells = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    parts = [cells[box.slices].ravel().tolist() for box in slabs_of(shape, max_cells)]
    assert [cell for part in parts for cell in part] == list(range(cells.size))
    assert all(0 < len(part) <= max(max_cells, 1) for part in parts)
    assert len(parts) <= 3 * cells.size / max(max_cells, 1) + 1


def test_slabs_of_a_vast_box_come_one_at_a_time():
    found = slabs((5, 0, 0), (2**40, 2**40, 3), 10)
    assert [next(found), next(found)] == [((5, 0, 0), (1, 3, 3)), ((5, 3, 0), (1, 3, 3))]


@pytest.mark.parametrize("ndim", [0, 1, 3])
def test_a_growing_index_finds_the_boxes_that_meet(ndim):
    rng = np.random.default_rng(ndim)
    starts, counts = rng.integers(0, 60, (1500, ndim)), rng.integers(1, 9, (1500, ndim))
    index, stops = _core.BoxIndex(ndim), starts + counts
    for n, (start, count) in enumerate(zip(starts.tolist(), counts.tolist(), strict=True)):
        meets = ((starts[:n] < stops[n]) & (stops[:n] > starts[n])).all(axis=1)
        assert index.find(start, count) == np.flatnonzero(meets).tolist()
        index.add(start, count)
