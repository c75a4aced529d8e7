"""Files with gaps, overlaps, killed writers and lost parts get their recorded outcomes."""

import hashlib
import warnings

import numpy as np
import pytest

import hyperslab as hs
from support.corpus import CORPUS, corpus_params, load_json, needs_corpus

CASES = load_json("mishaps/cases.json", [])


def sha256(array):
    array = np.array(array, array.dtype.newbyteorder("<"), order="C")
    if array.dtype.char in "gG":  # x86's 80 bits, of which the padding is not data
        array.reshape(-1).view(np.uint8).reshape(-1, 16)[:, 10:] = 0
    return hashlib.sha256(array.tobytes()).hexdigest()


def check_readable(f, case):
    dataset = f[case["dataset"] or "data"]
    window = case["selection"]
    sel = ... if window is None else hs.Box(window["start"], window["count"])
    assert list(dataset.shape) == case["shape"]
    dtype = case["dtype"] if isinstance(case["dtype"], str) else list(map(tuple, case["dtype"]))
    assert dataset.dtype.newbyteorder("<") == np.dtype(dtype)
    assert case["steps"] in (None, len(f.steps))

    coverage = dataset.coverage(sel)
    for count in ("missing_cells", "overlap_cells", "outside_cells"):
        assert case[count] in (None, getattr(coverage, count)), count
    assert case["conflict_cells"] in (None, coverage.conflicts())
    assert sum(gap.size for gap in coverage.gaps) == coverage.missing_cells
    assert not (case["unrecorded_cells"] and coverage.exact)
    if case["coverage_sha256"]:
        assert sha256(coverage.mask()) == case["coverage_sha256"]

    if case["missing_cells"]:
        with pytest.raises(hs.CoverageError, match=f"{case['missing_cells']} of"):
            dataset.read(sel, on_gap="raise")
    if case["sha256"]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            values = dataset.read(sel, on_gap="fill", fill_value=np.zeros((), dataset.dtype))
        assert sha256(values) == case["sha256"]
        assert bool(caught) == bool(case["conflict_cells"])


@pytest.mark.parametrize("case", corpus_params(CASES, ids=lambda case: case["id"]))
def test_outcome(case):
    path = CORPUS / "mishaps" / case["path"]
    # HDF5 itself refuses a file that is still marked as open.
    if case["outcome"] != "error" and case["path"] != "killed_open_flag.h5":
        with hs.File(path, step=case["step"]) as f:
            check_readable(f, case)
        return

    try:
        with hs.File(path, step=case["step"]) as f:
            values = f[case["dataset"] or "data"][...]
    except (hs.Error, KeyError) as error:
        message = str(error)
    else:
        assert case["also_accepted"] == "values"
        assert sha256(values) == case["sha256"]
        return
    assert case["path"] in message
    cause = message.replace(str(path), "").lower()
    assert any(word.lower() in cause or word in message for word in case["error_names"])


@needs_corpus
@pytest.mark.parametrize("name", ["slice_gaps.bp4", "slice_gaps_overlaps.bp5"])
def test_the_message_names_the_writers_beside_each_gap(name):
    case = next(case for case in CASES if case["path"] == name)
    with hs.File(CORPUS / "mishaps" / name) as f:
        dataset = f[case["dataset"]]
        with pytest.raises(hs.CoverageError) as raised:
            dataset[...]
        coverage = raised.value.coverage
        block = dataset.blocks[coverage.blocks_beside(coverage.gaps[0])[0]]
        assert f"gap {coverage.gaps[0]}" in str(raised.value)
        assert f"block {block.number} (writer rank {block.writer}) at {block.box}" in str(
            raised.value
        )


@needs_corpus
def test_a_name_is_missing_because_no_step_was_finished():
    with (
        hs.File(CORPUS / "mishaps" / "killed_in_first_step.bp5") as f,
        pytest.raises(KeyError, match="finished no step"),
    ):
        f["u"]
