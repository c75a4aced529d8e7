"""rocAL's iterator for NumPy."""

from hyperslab.plugin.base_iterator import _RocalIterator

__all__ = ["ROCALNumpyIterator"]


class ROCALNumpyIterator(_RocalIterator):
    """As the one for PyTorch, but with NumPy's arrays on the CPU."""

    _output = "numpy"
