"""Random decompositions with gaps and overlaps, against a model that goes cell by cell."""

import numpy as np
import pytest

import hyperslab as hs
from support.collective import RANK_COUNTS, Case, run_cases, values_of, write_with_operator
from support.layouts import random_model, write_steps

FILL = -7


@pytest.fixture(scope="module")
def arrays(tmp_path_factory):
    """Triples of a path, a name and its model."""
    rng, folder = np.random.default_rng(11), tmp_path_factory.mktemp("faults")
    models = {}
    for i in range(14):
        shape = [(40,), (13, 11), (7, 6, 8)][i % 3]
        model = random_model(rng, shape, faults=0.4, stale=[0, 0.15][i % 2], depth=4)
        model.blocks = [(start, block) for start, block in model.blocks if block.size]
        models[f"v{i}"] = model
    content = {name: (model.shape, model.blocks) for name, model in models.items()}
    plain = write_steps(folder / "plain.bp", [content])
    coded = write_with_operator(folder / "coded.bp", content)
    assert sum(model.conflicts.any() for model in models.values()) >= 2
    assert sum(not model.writes.all() for model in models.values()) >= 2
    return [(coded if i % 4 else plain, *item) for i, item in enumerate(models.items())]


@pytest.fixture(scope="module", params=RANK_COUNTS)
def results(request, arrays):
    calls = [("distribute", {"halo": 2, "periodic": True}), ("pieces", {}), ("stats", {})]
    calls.append(("read_collective", {"sel": np.s_[::-1]}))
    policies = [
        {"on_gap": "warn", "on_overlap": "warn", "fill_value": FILL},
        {"on_gap": "mask", "on_overlap": "last"},
        {"on_gap": "raise", "on_overlap": "raise"},
    ]
    cases = [
        Case(path, name, method, options | policy, note=model)
        for path, name, model in arrays
        for method, options in calls
        for policy in policies
    ]
    outcomes = run_cases(request.param, cases)
    return lambda on_gap: [pair for pair in outcomes if pair[0].options["on_gap"] == on_gap]


def assert_equal(actual, expected):
    assert np.ma.isMaskedArray(actual) == np.ma.isMaskedArray(expected)
    assert np.array_equal(np.ma.filled(actual, -99), np.ma.filled(expected, -99))


def check_values(case, values, expected):
    for value in values:
        if case.method == "read_collective":
            assert_equal(value, expected[::-1])
        elif case.method == "pieces":
            for box, array in value:
                assert_equal(array, expected[box.slices])
        elif case.method == "stats":
            cells = np.ma.compressed(expected)
            assert (value.count, value.sum, value.min) == (cells.size, cells.sum(), cells.min())
            assert value.std == pytest.approx(cells.std())
        elif value.box.size:
            bounds = zip(value.box.start, value.box.stop, expected.shape, strict=True)
            picks = np.ix_(*(np.arange(start - 2, stop + 2) % n for start, stop, n in bounds))
            assert_equal(value.data, expected[picks])


def test_the_later_block_wins_and_gaps_are_filled(results):
    for case, outcomes in results("warn"):
        model = case.note
        check_values(case, values_of(outcomes), np.where(model.writes, model.values, FILL))


def test_gaps_are_masked(results):
    for case, outcomes in results("mask"):
        model = case.note
        check_values(case, values_of(outcomes), np.ma.array(model.values, mask=model.writes == 0))
        assert not any(outcome.warnings for outcome in outcomes)


def test_each_warning_is_issued_once(results):
    for case, (first, *others) in results("warn"):
        assert sum("never written" in text for text in first.warnings) == (0 in case.note.writes)
        assert sum("disagree" in text for text in first.warnings) == case.note.conflicts.any()
        assert not any(outcome.warnings for outcome in others)


def test_all_ranks_raise_the_same_error(results):
    for case, outcomes in results("raise"):
        model = case.note
        if model.writes.all() and not model.conflicts.any():
            check_values(case, values_of(outcomes), model.values)
            continue
        errors = [outcome.error for outcome in outcomes]
        assert {type(error) for error in errors} == {hs.CoverageError}, case
        assert len(set(map(str, errors))) == 1
        assert str(errors[0]).startswith("rank ") == (len(errors) > 1)
        for error in errors:
            assert error.coverage.missing_cells == np.sum(model.writes == 0)


def test_overlapping_blocks_are_decoded_once(results):
    for case, outcomes in results("warn"):
        if case.path.name == "coded.bp" and case.method in ("distribute", "read_collective"):
            decoded = sum(outcome.counters["blocks_decoded"] for outcome in outcomes)
            assert decoded == len(case.note.blocks)
