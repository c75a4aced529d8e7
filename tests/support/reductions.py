"""What reductions should give, worked out group by group."""

import numpy as np

OPS = "sum", "mean", "min", "max", "var", "std", "count"


def _of_group(values, op):
    if op == "count":
        return len(values)
    if not len(values):
        return 0 if op == "sum" else np.nan
    return getattr(np, op)(values.astype(np.result_type(values, "f8")))


def coarsened(cells, factors, op, skipna=False, masks=True):
    """If it `masks`, it does so where a group has no cells."""
    cells = np.ma.asarray(cells)
    shape = [-(-n // factor) for n, factor in zip(cells.shape, factors, strict=True)]
    dtype = "i8" if op == "count" else getattr(np, op)(np.ones(1, cells.dtype)).dtype
    result = np.ma.MaskedArray(np.zeros(shape, dtype), np.zeros(shape, bool))
    for place in np.ndindex(*shape):
        box = [slice(i * n, (i + 1) * n) for i, n in zip(place, factors, strict=True)]
        group = cells[(*box, ...)].compressed()
        group = group[~np.isnan(group)] if skipna else group
        is_empty = masks and op != "count" and not len(group)
        result[place] = np.ma.masked if is_empty else _of_group(group, op)
    return result


def reduced(cells, axis, keepdims, op, **options):
    axes = range(cells.ndim) if axis is None else [a % cells.ndim for a in np.atleast_1d(axis)]
    result = coarsened(
        cells, [n if a in axes else 1 for a, n in enumerate(cells.shape)], op, **options
    )
    return result if keepdims else result.squeeze(tuple(axes))


def assert_close(actual, expected, note=""):
    """In shape, type, mask and values."""
    assert np.shape(actual) == expected.shape, note
    np.testing.assert_array_equal(np.ma.getmaskarray(actual), expected.mask, str(note))
    if actual is not np.ma.masked:
        assert actual.dtype == expected.dtype, note
        error = 4 * max(np.finfo(actual.dtype).eps, 1e-14) if actual.dtype.kind in "fc" else 0
        filled = [np.ma.filled(array, 0).astype("c16") for array in (actual, expected)]
        np.testing.assert_allclose(*filled, rtol=error, atol=error, err_msg=str(note))
