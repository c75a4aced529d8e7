"""Operators against NumPy, in the core and as PyTorch's operations."""

import itertools
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import hyperslab as hs
from hyperslab import fn
from support.pipelines import assert_same, pipeline_of

NUMBERS = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
CUBE = np.arange(4 * 5 * 6, dtype="i4").reshape(4, 5, 6)


def rounded_and_clamped(value, dtype):
    limits = np.iinfo(dtype)
    if isinstance(value, float):
        if value != value:
            return 0
        value = min(max(value, -1e30), 1e30)
        value = int(value) + int(2 * (value - int(value)))
    return min(max(int(value), limits.min), limits.max)


@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize("source", NUMBERS)
def test_cast(on, source):
    edges = [
        s * (2**bits + d)
        for bits in (0, 7, 8, 15, 16, 23, 24, 31, 32, 52, 63, 64)
        for d in (-1, 0, 1)
        for s in (1, -1)
    ]
    if source[0] == "f":
        edges += [
            0.5,
            -0.5,
            2.5,
            0.49999997,
            0.49999999999999994,
            65519.9,
            65520,
            3e-8,
            1e-5,
            np.nan,
            np.inf,
            -np.inf,
        ]
        values = np.array(edges, "f8").astype(source)
    else:
        values = np.array(
            [rounded_and_clamped(v, source.replace("?", "u1")) for v in edges], source
        )
    outputs = on.run([fn.cast(on.node(values), dtype=target) for target in NUMBERS], 1)
    for target, batch in zip(NUMBERS, outputs, strict=True):
        if target[0] in "iu":
            expected = np.array([rounded_and_clamped(v, target) for v in values.tolist()], target)
        else:
            expected = values.astype(target)
        assert_same(batch[0], expected)


@pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")
@pytest.mark.parametrize("wide", ["f4", "f8"])
def test_every_half_and_every_tie_between_two(on, wide):
    halves = np.arange(1 << 16, dtype="u2").view("f2")
    values = halves.astype(wide)
    assert_same(on.apply(lambda x: fn.cast(x, wide), halves)[0], values)
    ties = (values[1:] + values[:-1]) / 2
    values = np.concatenate([values, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    assert_same(on.apply(lambda x: fn.cast(x, "f2"), values)[0], values.astype("f2"))


BINARY = ["add", "sub", "mul", "floordiv", "mod", "pow", "eq", "ne", "lt", "le", "gt", "ge"]


@pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")
@pytest.mark.parametrize("dtype", NUMBERS[1:])
def test_arithmetic_within_one_type(on, dtype):
    rng = np.random.default_rng(0)
    a = rng.integers(-100, 100, (3, 700)).astype(dtype)
    for name in BINARY + (["truediv"] if dtype[0] == "f" else ["and_", "or_", "xor"]):
        b = rng.choice([0, 1, 2, 3] if name == "pow" else [-7, -1, 1, 2, 100], 700).astype(dtype)
        function = getattr(operator, name)
        assert_same(on.apply(lambda x, f=function, b=b: f(x, b), a)[0], function(a, b))
    for function in [operator.neg, abs, operator.pos] + [operator.invert] * (dtype[0] != "f"):
        assert_same(on.apply(function, a)[0], function(a))


@pytest.mark.parametrize(
    ("dtype", "function", "expected"),
    [
        ("u1", lambda x: x * 200, np.array([0, 400], "i4")),
        ("u1", lambda x: x + np.int8(-1), np.array([-1, 1], "i2")),
        ("i8", lambda x: x / 4, np.array([0, 0.5], "f4")),
        ("i4", lambda x: x + 2**40, np.array([0, 2]) + 2**40),
        ("i2", lambda x: 1 - x * 0.25, np.array([1, 0.5], "f4")),
        ("f8", lambda x: x * 0.1, np.array([0, 0.2])),
        ("f4", lambda x: np.array([[1], [2]], "u1") ** x, np.array([[1, 1], [1, 4]], "f4")),
        ("?", lambda x: ~x | (x & False), np.array([True, False])),
        ("i4", lambda x: x + (2**24 - 1) > 2.0**24, np.array([False, True])),
        ("?", lambda x: x + x, np.array([0, 2], "i4")),
    ],
)
def test_promotion(on, dtype, function, expected):
    assert_same(on.apply(function, np.array([0, 2], dtype))[0], expected)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.data(), npst.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5))
def test_indexing(on, data, shape):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    key = data.draw(npst.basic_indices(shape, allow_newaxis=True))
    assert_same(on.apply(lambda x: x[key], array)[0], np.asarray(array[key]))


def test_indices_and_arguments_may_be_nodes(on):
    i, cube = on.node(fn.external_source([[1, 3]])), on.node(CUBE)
    outputs = [fn.set_layout(cube, "DHW")[i, :, : i + 1], fn.slice(cube, start=[0, i], axes=(0, 2))]
    picked, sliced = on.run(outputs)
    assert picked.layout() == "HW"
    for place, index in enumerate([1, 3]):
        assert_same(picked[place], CUBE[index, :, : index + 1])
        assert_same(sliced[place], CUBE[:, :, index:])


@pytest.mark.parametrize(
    ("function", "layout", "expected", "new_layout"),
    [
        (lambda x: fn.flip(x, axis=0), None, CUBE[::-1], ""),
        (lambda x: fn.flip(x, axis=(0, -1), when=[0, 1]), None, CUBE[:, :, ::-1], ""),
        (lambda x: fn.flip(x, axis="CW"), "CHW", CUBE[::-1, :, ::-1], "CHW"),
        (fn.flip, None, CUBE[:, ::-1], ""),
        (lambda x: fn.flip(x, horizontal=0, vertical=1), "CHW", CUBE[:, ::-1], "CHW"),
        (fn.transpose, "HWC", CUBE.T, "CWH"),
        (lambda x: fn.transpose(x, perm=(2, 0, 1)), "HWC", CUBE.transpose(2, 0, 1), "CHW"),
        (lambda x: fn.transpose(x, transpose_layout=False), "HWC", CUBE.T, "HWC"),
        (lambda x: fn.reshape(x, shape=(-1, 3)), "HWC", CUBE.reshape(-1, 3), ""),
        (lambda x: fn.reshape(x, rel_shape=(0.5, -1, 1)), "HWC", CUBE.reshape(2, 10, 6), "HWC"),
        (lambda x: fn.set_layout(x, layout="XYZ"), "HWC", CUBE, "XYZ"),
        (lambda x: fn.crop(x, crop=(2, 2)), None, CUBE[1:3, 2:4], ""),
        (lambda x: fn.crop(x, crop=2, rounding="truncate"), None, CUBE[1:3, 1:3], ""),
        (lambda x: fn.crop(x, crop_h=3, crop_w=2, crop_pos_x=1), "CHW", CUBE[:, 1:4, 4:], "CHW"),
        (lambda x: fn.crop(x, crop=(1, 1, 2), crop_pos_z=0), None, CUBE[:1, 2:3, 2:4], ""),
        (
            lambda x: fn.crop(x, crop=(6, 5), out_of_bounds_policy="pad", fill_values=9),
            None,
            np.pad(CUBE, [(1, 1), (0, 0), (0, 0)], constant_values=9),
            "",
        ),
        (
            lambda x: fn.crop(x, crop=4, dtype="f2")[hs.newaxis],
            None,
            CUBE[None, :, 1:].astype("f2"),
            "",
        ),
        (lambda x: fn.slice(x, start=0, dtype="u1"), None, CUBE.astype("u1"), ""),
        (lambda x: fn.slice(x, start=1, end=3), None, CUBE[1:3, 1:3, 1:3], ""),
        (lambda x: fn.slice(x, [0.5], [2], axis_names="W"), "CHW", CUBE[..., 3:5], "CHW"),
        (lambda x: fn.slice(x, rel_end=[0.5], axes=[0]), None, CUBE[:2], ""),
        (
            lambda x: fn.pad(x, axes=(0, 2), shape=(2, 7), align=(3, 1), fill_value=-1),
            "HWC",
            np.pad(CUBE, [(0, 2), (0, 0), (0, 1)], constant_values=-1),
            "HWC",
        ),
    ],
)
def test_geometry(on, function, layout, expected, new_layout):
    batch = on.apply(function, CUBE, layout=layout)
    assert_same(batch[0], expected)
    assert batch.layout() == new_layout


def test_pad_reaches_the_largest_of_the_batch(on):
    batch = on.apply(lambda x: fn.pad(x, axes=1), np.ones((1, 2)), np.ones((2, 3)))
    assert [sample.tolist() for sample in batch] == [[[1, 1, 0]], [[1, 1, 1]] * 2]
    assert batch.extents().tolist() == [[1, 2], [2, 3]]


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize(
    "axes", [axes for n in (1, 2, 3, 4) for axes in itertools.combinations(range(4), n)], ids=str
)
def test_normalize(on, axes, batch):
    samples = np.random.default_rng(0).normal(1e6, 3, (2, 3, 5, 37, 11))
    options = {"axes": axes, "batch": batch, "ddof": 1, "epsilon": 0.5, "scale": 2, "shift": -1}
    over = (0,) * batch + tuple(axis + 1 for axis in axes)
    variance = samples.var(over, ddof=1, keepdims=True)
    expected = 2 * (samples - samples.mean(over, keepdims=True)) / np.sqrt(variance + 0.5) - 1
    result = on.apply(lambda x: fn.normalize(x, **options), *samples).as_array()
    np.testing.assert_allclose(result, expected.astype("f4"), atol=1e-5, strict=True)


def test_normalize_with_given_statistics(on):
    mean, stddev = np.arange(6), np.arange(1, 7)
    result = on.apply(lambda x: fn.normalize(x, mean=mean, stddev=stddev, dtype="f8"), CUBE)
    np.testing.assert_allclose(result[0], (CUBE - mean) / stddev)
    result = on.apply(lambda x: fn.normalize(x, mean=0), CUBE)
    np.testing.assert_allclose(result[0], CUBE / np.sqrt((CUBE**2).mean()), rtol=1e-6)


@pytest.mark.parametrize("value", [7.0, 0.1, 1e30 / 3])
def test_a_constant_sample_normalizes_to_the_shift(on, value):
    result = on.apply(lambda x: fn.normalize(x, shift=128, dtype="u1"), np.full(3001, value))
    assert_same(result[0], np.full(3001, 128, "u1"))


def test_random_numbers_have_their_distributions():
    outputs = [
        fn.random.uniform(range=(2, 6), shape=50),
        fn.random.uniform(range=(-1, 3), shape=50, dtype="i2"),
        fn.random.uniform(values=[5, 8], shape=50),
        fn.random.coin_flip(np.zeros(50), probability=0.25),
        fn.random.coin_flip(),
        fn.random.coin_flip(),
    ]
    reals, whole, chosen, coins, a, b = map(np.asarray, pipeline_of(outputs, 200, seed=3).run())
    assert (reals.dtype, reals.shape, a.dtype, a.shape) == ("f4", (200, 50), "i4", (200,))
    np.testing.assert_allclose(np.histogram(reals, 4, (2, 6))[0], 2500, rtol=0.08)
    np.testing.assert_allclose(np.bincount(whole.ravel() + 1), [2500] * 4, rtol=0.08)
    assert set(chosen.ravel()) == {5, 8}
    assert coins.mean() == pytest.approx(0.25, abs=0.02)
    assert 0.35 < (a == b).mean() < 0.65


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_uniform_never_rounds_up_to_its_end(dtype):
    end = 1 + 4 * float(np.finfo(dtype).eps)
    (batch,) = pipeline_of(fn.random.uniform(range=(1, end), shape=500, dtype=dtype)).run()
    assert 1 == batch.as_array().min() < batch.as_array().max() < end


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x + np.zeros(4), r"\(4, 5, 6\) and \(4,\) do not broadcast"),
        (lambda x: x // 0, "division by zero"),
        (lambda x: x**-1, "negative powers"),
        (lambda x: x * 0.5 & 1, "not defined for float32"),
        (lambda x: x + 1j, "not complex128"),
        (lambda x: x[4], "index 4 is out of bounds"),
        (lambda x: x[0, 0, 0, 0], "too many indices"),
        (lambda x: x[::0], "step cannot be zero"),
        (lambda x: fn.flip(x, axis=3), "no axis 3"),
        (lambda x: fn.flip(x, when=1), "when needs an axis"),
        (lambda x: fn.flip(x, axis="W"), "no axis 'W'"),
        (lambda x: fn.transpose(x, perm=(0, 0, 1)), "named twice"),
        (lambda x: fn.transpose(x, perm=(1, 0)), "perm has 2 axes"),
        (lambda x: fn.reshape(x, shape=(7, -1)), "cannot reshape"),
        (lambda x: fn.reshape(x, shape=(2**40,) * 3), "cannot have the shape"),
        (lambda x: fn.set_layout(x, "HW"), "one letter per axis"),
        (lambda x: fn.crop(x, crop=(9, 9)), "out of bounds"),
        (lambda x: fn.crop(x, crop=(1, 1), crop_pos_x=2), "from 0 to 1"),
        (lambda x: fn.slice(x, start=[1, 2]), "2 values for 3 axes"),
        (lambda x: fn.slice(x, start=np.nan), "cannot have the coordinate"),
        (lambda x: fn.pad(x, align=0), "align must be positive"),
        (lambda x: fn.normalize(x, mean=[1, 2]), "does not broadcast"),
        (lambda x: fn.stack(x, x[0]), r"\(4, 5, 6\) and \(5, 6\) cannot be joined"),
        (lambda x: fn.stack(x, x[1:]), "cannot be joined"),
        (lambda x: fn.stack(x, x, axis=4), "no axis 4"),
        (lambda x: fn.stack(), "at least one"),
        (lambda x: fn.cat(x, x[:, 1:]), "cannot be joined along axis 0"),
        (lambda x: fn.cat(x[0, 0, 0], 1), "no axis 0"),
        (lambda x: fn.cat(x, axis_name="HW"), "one letter"),
        (lambda x: fn.expand_dims(x, (0, 0)), "named twice"),
        (lambda x: fn.expand_dims(x, 0, new_axis_names="AB"), "one letter for each"),
        (lambda x: fn.squeeze(x, 1), "no extent of 1"),
        (lambda x: fn.reductions.max(x[:0]), "has no max"),
        (lambda x: fn.reductions.std_dev(x, [1, 2], axes=0), "neither one value nor"),
        (lambda x: fn.random.normal(x, stddev=-1), "at least 0"),
        (lambda x: fn.random.coin_flip(probability=2), "from 0 to 1"),
        (lambda x: fn.random.uniform(range=(1, 0)), "lower one first"),
    ],
)
def test_wrong_arguments(on, function, message):
    with pytest.raises(ValueError, match=message):
        on.apply(function, CUBE)
