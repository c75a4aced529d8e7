"""The split among ranks, simulated for any number of them without MPI or files."""

import math

import numpy as np
import pytest

import hyperslab as hs
from hyperslab import _core


def grid_table(blocks, block_shape):
    starts = np.indices(blocks).reshape(len(blocks), -1).T * block_shape
    counts = np.broadcast_to(block_shape, starts.shape)
    rows = np.column_stack([starts, counts, np.zeros(len(starts), int)])
    return _core.Table.from_outline("model", "/E", np.multiply(blocks, block_shape).tolist(), rows)


def split(table, ranks, grid=(), halo=()):
    region = hs.Box([0] * len(table.shape), table.shape)
    decomposition = _core.ranks.Decomposition(table, region, ranks, grid, halo, ())
    return [decomposition.picks_of(rank) for rank in range(ranks)]


def blocks_touched(table, box):
    return len(table.find([(start, count, 1) for start, count in zip(*box, strict=True)]))


@pytest.mark.parametrize(
    ("blocks", "block_shape"), [((100, 100, 100), (32, 32, 32)), ((10**6,), (1000,))]
)
def test_4096_ranks_share_a_million_blocks_evenly(blocks, block_shape):
    table = grid_table(blocks, block_shape)
    boxes = split(table, 4096)
    sizes = np.array([box.size for box in boxes])
    assert sizes.sum() == math.prod(table.shape)
    assert np.all(abs(sizes / sizes.mean() - 1) <= 0.1)
    assert max(blocks_touched(table, box) for box in boxes) < 4 * len(table) / 4096


@pytest.mark.parametrize(
    ("blocks", "block_shape", "ranks"),
    [
        ((8, 8, 8), (48, 48, 48), 2),
        ((8, 8, 8), (48, 48, 48), 64),
        ((1, 4), (1000, 10), 2),
        ((2, 3), (7, 5), 3),
        ((31, 1), (10, 500), 3),
        ((3, 1, 5), (4, 4, 4), 5),
    ],
)
@pytest.mark.parametrize("halo", [0, 1])
def test_parts_are_whole_blocks_where_that_balances(blocks, block_shape, ranks, halo):
    table = grid_table(blocks, block_shape)
    boxes = split(table, ranks, halo=[halo] * len(blocks))
    assert sum(blocks_touched(table, box) for box in boxes) == len(table)


def test_blocks_are_cut_where_whole_ones_would_not_balance():
    assert [box.size for box in split(grid_table((4,), (30,)), 3)] == [40, 40, 40]


def test_any_split_is_about_as_even_as_its_shape_allows():
    rng = np.random.default_rng(5)
    for _ in range(200):
        axes = rng.integers(1, 7)
        table = grid_table(rng.integers(1, 4, axes), rng.integers(1, 300, axes))
        ranks = int(rng.integers(1, 50))
        sizes = [box.size for box in split(table, ranks)]
        assert sum(sizes) == math.prod(table.shape)
        along_longest = math.ceil(max(table.shape) / ranks) * sum(sizes) / max(table.shape)
        assert max(sizes) <= 1.25 * along_longest


@pytest.mark.parametrize("grid", [(2, 2), (4, 0), (6,), (-1, 6)])
def test_a_grid_must_fit(grid):
    with pytest.raises(ValueError, match="grid"):
        split(grid_table((2, 2), (5, 5)), 6, grid)


@pytest.mark.parametrize("sel", [np.s_[::-1], [3, 1]])
@pytest.mark.parametrize("method", ["distribute", "pieces", "parts"])
def test_only_boxes_can_be_split(stored, method, sel):
    with pytest.raises(ValueError, match="only a box"):
        getattr(hs.File(stored["npy"][0])["data"], method)(sel)
