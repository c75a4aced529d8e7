"""Datasets from many writer versions, against what their writers held."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import hyperslab as hs
from support.corpus import CORPUS, needs_corpus
from support.walk import datasets_of

OWN = Path(__file__).parents[1] / "data" / "bp-versions"
# Operators that neither hyperslab nor the adios2 wheel decodes.
REFUSED = {"bp3-1.13.1-lz4.bp": "lz4", "bp5-2.12.1-png.bp": "png"}
DTYPES = {"string": "O", "char": "i1", "longdouble": "g"}


def cases():
    folders = [CORPUS / "bp-versions", CORPUS / "adios2-public"] if CORPUS else [OWN]
    for folder in folders:
        for name, expected in json.loads((folder / "expected.json").read_text()).items():
            marks = [pytest.mark.large] if "over-2gib" in name else []
            yield pytest.param(folder / name, expected, id=name, marks=marks)
    if not CORPUS:
        yield pytest.param(None, None, id="corpus", marks=needs_corpus)


def digest(arrays):
    hashed = hashlib.sha256()
    for array in arrays:
        if array.dtype == object:
            hashed.update(b"".join(text + b"\0" for text in array.ravel()))
        else:
            hashed.update(array.reshape(-1).view(np.uint8))
    return hashed.hexdigest()


def check_dataset(dataset, variable, expected):
    if variable["dtype"] == "struct":
        assert dataset.dtype == np.dtype([("a", "i4"), ("b", "f4", 2)])
    else:
        assert dataset.dtype == np.dtype(DTYPES.get(variable["dtype"], variable["dtype"]))
    assert dataset.shape == (None if expected["shape"] is None else tuple(expected["shape"]))
    assert len(dataset.blocks) == expected["blocks"]
    if variable["kind"] == "local":
        assert [list(block.box.count) for block in dataset.blocks] == expected["counts"]
        arrays = [block.read() for block in dataset.blocks]
    else:
        arrays = [dataset.read(on_gap="fill", on_overlap="last")]
    assert digest(arrays) == expected["sha256"]


@pytest.mark.parametrize(("path", "expected"), list(cases()))
def test_variables(path, expected):
    variables = {name.strip("/"): variable for name, variable in expected["variables"].items()}
    refusals = []
    with hs.File(path) as f:
        assert f.format == expected["format"].lower()
        assert len(f.steps) == expected["steps"]
        assert f.damage is None
        if expected["writer_active"] is not None:
            assert f.writer_active == expected["writer_active"]
        assert {name: dataset.steps for name, dataset in datasets_of(f).items()} == {
            name: tuple(sorted(map(int, variable["steps"]))) for name, variable in variables.items()
        }
        for step, root in enumerate(f.steps):
            found = datasets_of(root)
            assert set(found) == {n for n, v in variables.items() if str(step) in v["steps"]}
            for name, dataset in found.items():
                try:
                    check_dataset(dataset, variables[name], variables[name]["steps"][str(step)])
                except hs.UnsupportedError as error:
                    refusals.append(str(error).replace(str(path), "").lower())
    assert all(REFUSED[path.name] in message for message in refusals)


@pytest.mark.parametrize(("path", "expected"), list(cases()))
def test_attributes(path, expected):
    with hs.File(path) as f:
        catalog = f._store.catalog
        for name, attribute in expected["attributes"].items():
            owner, _, own_name = name.strip("/").rpartition("/")
            values = None
            for step in range(len(f.steps)):
                values = attribute["values"].get(str(step), values)
                value = catalog.attribute(owner, own_name, step)
                if values is None:
                    assert value is None, name
                    continue
                assert (value.ndim == 1) == attribute["is_array"], name
                if attribute["dtype"] == "string":
                    assert np.ravel(value).tolist() == [text.encode() for text in values], name
                    continue
                assert value.dtype == DTYPES.get(attribute["dtype"], attribute["dtype"]), name
                wanted = [complex(*v) for v in values] if value.dtype.kind == "c" else values
                np.testing.assert_array_equal(np.ravel(value), np.array(wanted, value.dtype), name)


@pytest.mark.parametrize(("path", "expected"), [c for c in cases() if "over-2gib" not in c.id])
def test_recorded_extremes_are_the_blocks_own(path, expected):
    with hs.File(path) as f:
        for root in f.steps:
            for dataset in datasets_of(root).values():
                for block in dataset.blocks:
                    if block.min is not None and block.codec in (None, "blosc", "bzip2", "zlib"):
                        cells = block.read()
                        assert (block.min, block.max) == (cells.min(), cells.max()), block
