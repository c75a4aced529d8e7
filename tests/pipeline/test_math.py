"""Joining, reducing and functions of cells against NumPy, in the core and with PyTorch."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import hyperslab as hs
from hyperslab import fn
from support.pipelines import assert_same, pipeline_of

NUMBERS = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
SHAPES = npst.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)
quick = settings(max_examples=60, deadline=None, derandomize=True)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def numbers(shape, dtype, seed=0):
    """Over the whole range of an integer type."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = np.asarray(rng.normal(0, 9, shape))
    return np.asarray(values > 0 if dtype.kind == "b" else values.astype(dtype))


def assert_close(actual, expected):
    expected = np.asarray(expected)
    if expected.dtype.kind != "f":
        return assert_same(actual, expected)
    error = 4 * np.finfo(expected.dtype).eps
    return np.testing.assert_allclose(actual, expected, rtol=error, atol=error, strict=True)


@quick
@given(st.data(), SHAPES, st.sampled_from([*NUMBERS, "c8"]), st.integers(1, 3))
def test_stack_and_cat(on, data, shape, dtype, count):
    axis = data.draw(st.integers(-len(shape) - 1, len(shape)))
    arrays = [numbers(shape, dtype, seed) for seed in range(count)]
    (batch,) = on.run(fn.stack(*map(on.node, arrays), axis=axis))
    assert_same(batch[1], np.stack(arrays, axis))
    parts = [np.expand_dims(array, axis).repeat(n, axis) for n, array in enumerate(arrays)]
    (batch,) = on.run(fn.cat([on.node(parts[0]), *parts[1:]], axis=axis))
    assert_same(batch[1], np.concatenate(parts, axis))


def test_joining_promotes_and_names_axes(on):
    field, mask = np.full((2, 3), 0.5, "f4"), np.ones((2, 3), "u1")
    stacked = on.apply(lambda x: fn.stack(x, mask, axis=-1, axis_name="C"), field, layout="HW")
    assert_same(stacked[0], np.stack([field, mask], -1))
    joined = on.apply(lambda x: fn.cat(x, field, axis_name="W"), mask, layout="HW")
    assert_same(joined[0], np.hstack([mask, field]))
    unnamed = on.apply(lambda x: fn.stack(x, x), field, layout="HW")
    assert (stacked.layout(), joined.layout(), unnamed.layout()) == ("HWC", "HW", "")


def test_text_is_joined_too():
    (batch,) = pipeline_of(fn.stack(np.array(["ab", "c"]), np.array(["d", "ef"]), axis=1)).run()
    assert batch[0].tolist() == [["ab", "d"], ["c", "ef"]]


@quick
@given(st.data(), SHAPES, st.integers(0, 3))
def test_expand_dims_and_squeeze(on, data, shape, count):
    array, ndim = numbers(shape, "i2"), len(shape) + count
    axes = data.draw(npst.valid_tuple_axes(ndim, min_size=count, max_size=count))
    expanded = fn.expand_dims(on.node(array), axes=axes)
    larger, same, least = on.run([expanded, fn.squeeze(expanded, axes=axes), fn.squeeze(expanded)])
    assert_same(larger[0], np.expand_dims(array, axes))
    assert_same(same[0], array)
    assert_same(least[0], array.squeeze())


def test_new_axes_keep_layouts_and_extents(on):
    def change(x):
        longer = fn.expand_dims(fn.pad(x), axes=(3, 0), new_axis_names="CF")
        return fn.stack(*[fn.squeeze(longer, axis_names="C")] * 2, axis_name="S")

    batch = on.apply(change, np.ones((1, 3)), np.ones((2, 2)), layout="HW")
    assert (batch.layout(), batch.shape()) == ("SFHW", [(2, 1, 2, 3)] * 2)
    assert batch.extents().tolist() == [[2, 1, 1, 3], [2, 1, 2, 2]]


@settings(quick, max_examples=150)
@given(st.data(), SHAPES, st.sampled_from(NUMBERS), st.booleans(), st.integers(0, 1))
def test_reductions(on, data, shape, dtype, keep, ddof):
    axes = data.draw(st.none() | npst.valid_tuple_axes(len(shape)))
    samples = [numbers(shape, dtype, seed) for seed in range(2)]
    real = dtype if dtype[0] == "f" else "f4"
    wide = {"axis": axes, "keepdims": keep, "dtype": "f8"}
    expected = {
        "sum": lambda a: (
            a.sum(**wide).astype(real) if real == dtype else a.sum(axes, keepdims=keep)
        ),
        "mean": lambda a: a.astype("f8").mean(**wide).astype(real),
        "std_dev": lambda a: a.astype("f8").std(**wide, ddof=ddof).astype(real),
    }
    if all(shape[axis] for axis in (range(len(shape)) if axes is None else axes)):
        expected["min"] = lambda a: a.min(axes, keepdims=keep)
        expected["max"] = lambda a: a.max(axes, keepdims=keep)
    x = on.node(fn.external_source([samples]))
    outputs = [
        getattr(fn.reductions, name)(
            x, axes=axes, keep_dims=keep, **{"ddof": ddof} if name == "std_dev" else {}
        )
        for name in expected
    ]
    for batch, function in zip(on.run(outputs), expected.values(), strict=True):
        for result, sample in zip(batch, samples, strict=True):
            assert_close(result, function(np.asarray(sample)))


@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 2), (1, 2), (0, 1, 2)], ids=str)
def test_reductions_of_a_large_sample_with_a_nan(on, axes):
    array = np.random.default_rng(0).normal(1e4, 1, (37, 90, 61)).astype("f4")
    array[3, 4, 5] = np.nan
    for name in ("sum", "mean", "min", "max", "std_dev"):
        operator = getattr(fn.reductions, name)
        (result,) = on.apply(lambda x, f=operator: f(x, axes=axes), array)
        assert_close(result, getattr(array.astype("f8"), name[:4].rstrip("_"))(axes).astype("f4"))


def test_the_options_of_reductions(on):
    array = numbers((3, 4), "u1")
    x, reductions = fn.set_layout(on.node(array), "HW"), fn.reductions
    outputs = [
        reductions.sum(x, axis_names="H", dtype="f8"),
        reductions.sum(x, dtype="i4"),
        reductions.mean(x, axes=1, dtype="u1"),
        reductions.std_dev(x, reductions.mean(x, axes=1), axes=1),
        reductions.std_dev(x, reductions.mean(x, axes=1, keep_dims=True), axes=1),
        reductions.std_dev(x, mean=0, axes=0),
    ]
    expected = [
        array.sum(0, "f8"),
        array.sum(dtype="i4"),
        (array.mean(1) + 0.5).astype("u1"),
        *[array.std(1).astype("f4")] * 2,
        np.sqrt((array.astype("f4") ** 2).mean(0)),
    ]
    batches = on.run(outputs)
    for batch, value in zip(batches, expected, strict=True):
        assert_close(batch[0], value)
    assert [batch.layout() for batch in batches[:3]] == ["W", "", "H"]


@pytest.mark.parametrize("name", ["log", "exp", "sqrt"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_functions_are_right_to_the_last_bits(on, name, dtype):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    edge = np.log(np.array([limits.max, limits.tiny, limits.smallest_subnormal], np.longdouble))
    special = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, limits.max, limits.smallest_subnormal]
    values = np.concatenate(
        [
            rng.integers(0, 256, 80_000 * limits.dtype.itemsize, "u1").view(dtype),
            rng.uniform(edge[2] - 2, edge[0] + 2, 40_000),
            rng.uniform(0.5, 2, 40_000),
            *(float(x) + np.linspace(-1, 1, 99) for x in edge),
            special,
        ]
    ).astype(dtype)
    (result,) = on.apply(getattr(hs.math, name), values)
    expected = getattr(np, name)(values.astype(np.longdouble)).astype(dtype)
    finite = np.isfinite(expected)
    assert_same(result[~finite], expected[~finite])
    # CUDA promises no more than that.
    np.testing.assert_array_max_ulp(result[finite], expected[finite], 2 if on.device_id else 1)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_functions_of_every_type(on, dtype):
    a, b = numbers((5, 300), dtype), numbers(300, dtype, 1)
    if dtype[0] == "f":
        a[0, :3] = b[2:5] = np.nan
    x, math = on.node(a), hs.math
    low, high = np.sort(b[5:7])
    outputs = [math.min(x, b), math.max(b, x), math.clamp(x, low, high), math.clamp(x, None, b)]
    expected = [np.minimum(a, b), np.maximum(a, b), a.clip(low, high), np.minimum(a, b)]
    real = a if dtype[0] == "f" else a.astype("f4")
    outputs += [math.sqrt(x), math.log(x), math.pow(x, real.dtype.type(0.5))]
    expected += [np.sqrt(real), np.log(real), (real.astype("f8") ** 0.5).astype(real.dtype)]
    if dtype != "?":
        outputs, expected = [*outputs, math.abs(x)], [*expected, np.abs(a)]
    for batch, value in zip(on.run(outputs), expected, strict=True):
        assert_close(batch[0], value)


@pytest.mark.parametrize("dtype", NUMBERS[1:9])
def test_integers_at_their_limits(on, dtype):
    limits = np.iinfo(dtype)
    edges = {limits.min, limits.min + 1, 1, 2, 3, limits.max // 2 + 1, limits.max - 1, limits.max}
    edges |= {-1, -2} if limits.min else set()
    a, b = np.array(list(itertools.product(edges, edges - {0})), dtype).T.copy()
    x, power = on.node(a), np.maximum(b, 0)
    outputs = [x // b, x % b, x**power, x * b, x - b, x < b, x >= b, -x, ~x]
    expected = [a // b, a % b, None, a * b, a - b, a < b, a >= b, -a, ~a]
    powers = [pow(int(p), int(q), 1 << 64) for p, q in zip(a, power, strict=True)]
    expected[2] = np.array(powers, "u8").astype(dtype)
    for batch, value in zip(on.run(outputs), expected, strict=True):
        assert_same(batch[0], value)


def test_normal_numbers_have_their_distribution():
    outputs = [
        fn.random.normal(mean=3, stddev=2, shape=2001, dtype="f8"),
        fn.random.normal(),
        fn.random.normal(np.zeros(5), stddev=fn.external_source([np.arange(100.0)]), dtype="i4"),
    ]
    many, single, whole = map(np.asarray, pipeline_of(outputs, 100, seed=1).run())
    assert (single.dtype, single.shape, whole[0].tolist()) == ("f4", (100,), [0] * 5)
    assert whole[50:].std() == pytest.approx(76, rel=0.15)
    z = (many - 3) / 2
    reference = np.random.default_rng(0).normal(size=10**6)
    edges = np.quantile(reference, [0, 0.001, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.999, 1])
    shares = [0.001, 0.019, 0.08, 0.2, 0.2, 0.2, 0.2, 0.08, 0.019, 0.001]
    np.testing.assert_allclose(np.histogram(z, edges)[0] / z.size, shares, rtol=0.03, atol=2e-4)
    assert len(np.unique(z)) == z.size
    # The two numbers of a pair lie half a chunk apart.
    for lag, power in itertools.product((1, 512), (1, 2)):
        assert (
            abs(
                np.corrcoef(z[:, :512].ravel() ** power, z[:, lag : lag + 512].ravel() ** power)[
                    0, 1
                ]
            )
            < 0.02
        )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_powers(on, dtype):
    rng = np.random.default_rng(0)
    special = [0, -0.0, 1, -1, 2, -2, 3, 0.5, -0.5, 1e-44, 3e38, np.inf, -np.inf, np.nan]
    usual = np.exp(rng.normal(0, 9, 9000)), rng.normal(0, 3, 9000)
    a, b = np.hstack([usual, np.transpose([*itertools.product(special, special)])]).astype(dtype)
    expected = (a.astype(np.longdouble) ** b).astype(dtype)
    (result,) = on.apply(lambda x: hs.math.pow(x, b), a)
    np.testing.assert_allclose(result, expected, rtol=4 * np.finfo(dtype).eps, atol=3e-45)
