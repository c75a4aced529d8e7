"""Collective calls give NumPy's results, in every format and on any number of ranks."""

import math

import numpy as np
import pytest

import hyperslab as hs
from support.collective import RANK_COUNTS, Case, run_cases, values_of
from support.indices import random_index

REGION = np.s_[1:11, 3:, 2:8]


def cases_for(path, name, shape, ranks, rng):
    def case(method, changes=None, **options):
        return Case(path, name, method, options, changes or {})

    yield case("distribute")
    yield case("distribute", halo=1, periodic=True)
    yield case("distribute", sel=REGION, halo=(2, 0, 7), periodic=(False, True, True))
    yield case("distribute", grid=(1, None, 1), halo=(1, 23, 0), periodic=(False, True, False))
    yield case("distribute", sel=np.s_[5:7, 4], grid=(ranks, 1, 1), halo=3)
    yield case("distribute", sel=np.s_[4:4], halo=1, periodic=True)
    for _ in range(4):
        own = {rank: {"sel": random_index(rng, shape)} for rank in range(ranks)}
        yield case("read_collective", own)
    yield case("read_collective")
    yield case("pieces")
    yield case("pieces", sel=REGION, max_bytes=100)
    yield case("stats")
    yield case("stats", sel=random_index(rng, shape))
    yield case("histogram", bins=7)
    yield case("histogram", bins=[0, 4.5, 5, 9], sel=np.s_[::-2, [7, 1, 1]])


@pytest.fixture(scope="module", params=RANK_COUNTS)
def results(request, stored, field):
    rng, ranks = np.random.default_rng(request.param or 0), request.param or 1
    cases = [c for where in stored.values() for c in cases_for(*where, field.shape, ranks, rng)]
    outcomes = run_cases(request.param, cases)

    def of(method):
        found = [(case, values_of(outs), outs) for case, outs in outcomes if case.method == method]
        assert found
        return found

    return of


def box_of(sel, shape):
    inside = np.zeros(shape, int)
    inside[sel] = 1
    return inside


def test_parts_tile_the_selection(results, field):
    for case, parts, _ in results("distribute"):
        owners = sum(box_of(part.box.slices, field.shape) for part in parts)
        assert np.array_equal(owners, box_of(case.options.get("sel", ...), field.shape)), case
        for part in parts:
            assert math.prod(part.grid) == len(parts)
            assert np.array_equal(part.interior, field[part.box.slices]), case
            assert part.interior.size == 0 or np.shares_memory(part.interior, part.data)


def test_halos_stop_or_wrap_at_the_edges(results, field):
    for case, parts, _ in results("distribute"):
        inside = box_of(case.options.get("sel", ...), field.shape).nonzero()
        halos = np.broadcast_to(case.options.get("halo", 0), 3)
        wraps = np.broadcast_to(case.options.get("periodic", False), 3)
        for part in parts:
            if not part.box.size:
                assert part.data.shape == part.box.count
                continue
            picks = []
            for axis, (start, stop) in enumerate(zip(part.box.start, part.box.stop, strict=True)):
                low, high = inside[axis].min(), inside[axis].max() + 1
                wanted = np.arange(start - halos[axis], stop + halos[axis])
                wrapped = (wanted - low) % (high - low) + low
                picks.append(wrapped if wraps[axis] else wanted[wanted == wrapped])
            assert np.array_equal(part.data, field[np.ix_(*picks)]), case


def test_a_given_grid_is_cut_as_array_split_does(results):
    for case, parts, _ in results("distribute"):
        if case.options.get("grid") == (len(parts), 1, 1):
            rows = [len(rows) for rows in np.array_split(range(2), len(parts))]
            assert [part.box.count[0] for part in parts] == rows


def test_each_rank_gets_its_own_index(results, field):
    for case, values, _ in results("read_collective"):
        for rank, value in enumerate(values):
            expected = field[case.changes.get(rank, {}).get("sel", ...)]
            assert type(value) is type(expected)
            assert np.array_equal(value, expected), case


def test_pieces_are_disjoint_and_bounded(results, field):
    for case, shares, _ in results("pieces"):
        pieces = [piece for share in shares for piece in share]
        owners = sum(box_of(box.slices, field.shape) for box, _ in pieces)
        assert np.array_equal(owners, box_of(case.options.get("sel", ...), field.shape)), case
        for box, array in pieces:
            assert isinstance(box, hs.Box)
            assert np.array_equal(array, field[box.slices])
            assert array.nbytes <= case.options.get("max_bytes", field.nbytes)


def test_pieces_are_balanced_to_within_a_compressed_block(results):
    for case, shares, outcomes in results("pieces"):
        sizes = np.array([sum(box.size for box, _ in share) for share in shares])
        if case.path.suffix == ".npz" or case.name == "virtual":
            continue  # one or two blocks
        compressed = any(outcome.counters["blocks_decoded"] for outcome in outcomes)
        assert np.all(abs(sizes - sizes.mean()) <= (80 if compressed else sizes.mean() / 20)), case


def test_stats(results, field):
    for case, values, _ in results("stats"):
        cells = np.ravel(field[case.options.get("sel", ...)]).astype("f8")
        assert len(set(map(repr, values))) == 1
        found = values[0]
        assert (found.count, found.nans) == (cells.size, 0)
        if cells.size:
            assert (found.min, found.max) == (cells.min(), cells.max())
            expected = cells.sum(), cells.mean(), cells.std()
            assert (found.sum, found.mean, found.std) == pytest.approx(expected, rel=1e-13)


def test_histogram(results, field):
    for case, values, _ in results("histogram"):
        expected = np.histogram(field[case.options.get("sel", ...)], case.options["bins"])
        for counts, edges in values:
            assert np.array_equal(counts, expected[0]), case
            assert np.array_equal(edges, expected[1])


@pytest.mark.parametrize("method", ["distribute", "read_collective", "pieces", "stats"])
def test_each_compressed_block_is_decoded_once(results, method):
    checked = 0
    for case, _, outcomes in results(method):
        with hs.File(case.path) as file:
            dataset = file[case.name]
            if case.name == "virtual" or not outcomes or case.changes:
                continue
            if method == "stats" and case.options:
                continue
            wanted = box_of(case.options.get("sel", ...), dataset.shape)
            coded = [block for block in dataset.blocks if block.codec or case.path.name == "o.bp"]
            touched = sum(wanted[block.box.slices].any() for block in coded)
        assert sum(outcome.counters["blocks_decoded"] for outcome in outcomes) == touched, case
        checked += touched
    assert checked > 50


def test_only_rank_0_reads_metadata(results):
    for case, _, outcomes in results("distribute"):
        if case.name != "virtual":
            read_bytes = [outcome.counters["metadata_bytes"] for outcome in outcomes]
            assert read_bytes[0] > 0, case
            assert not any(read_bytes[1:]), case
