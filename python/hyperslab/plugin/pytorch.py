"""DALI's and rocAL's iterators for PyTorch. Each is a `BatchIterator`, whose epochs it keeps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hyperslab._pipeline import LastBatchPolicy, Pipeline
from hyperslab.plugin.base_iterator import _DaliIterator, _RocalIterator

__all__ = [
    "DALIClassificationIterator",
    "DALIGenericIterator",
    "LastBatchPolicy",
    "ROCALNumpyIterator",
]


class DALIGenericIterator(_DaliIterator):
    """Each step is a list with a dict of tensors for each pipeline, and the last batch is filled.

    `size` counts the samples of all pipelines together. `dynamic_shape`, `last_batch_padded` and
    `prepare_first_batch` have no effect.

    >>> for (batch,) in DALIGenericIterator([pipe], ["x"], reader_name="r"): ...
    """

    _output = "torch"


class DALIClassificationIterator(DALIGenericIterator):
    """A `DALIGenericIterator` whose outputs are called ``data`` and ``label``."""

    def __init__(
        self, pipelines: Pipeline | Sequence[Pipeline], *arguments: Any, **options: Any
    ) -> None:
        super().__init__(pipelines, ["data", "label"], *arguments, **options)


class ROCALNumpyIterator(_RocalIterator):
    """Each step is a list with a tensor for each output, padded with zeros where shapes differ.

    An epoch is a shard of the first reader, and ends by that reader's ``last_batch_policy``. The
    list's attribute ``roi`` has, for each output, one row per sample: its shape without padding.

    Args:
        tensor_dtype: Has no effect, as in rocAL.
        device, device_id: Where the tensors are: ``"cpu"``, or ``"gpu"`` and its number.
        return_roi, return_max_roi: Cut off the padding of `fn.pad` that all samples have.

    >>> for data, label in ROCALNumpyIterator(pipe, return_roi=True): ...
    """

    _output = "torch"
