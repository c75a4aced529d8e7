"""DALI's iterator for JAX."""

from __future__ import annotations

from typing import Any

from hyperslab._pipeline import LastBatchPolicy
from hyperslab.plugin.base_iterator import _DaliIterator

__all__ = ["DALIGenericIterator", "LastBatchPolicy"]


class DALIGenericIterator(_DaliIterator):
    """As the one for PyTorch, but for one pipeline, and each step is a dict of JAX's arrays."""

    _output = "jax"

    def __init__(
        self,
        pipelines: Any,
        output_map: Any,
        size: int = -1,
        reader_name: str | None = None,
        auto_reset: bool | str | None = False,
        last_batch_padded: bool = False,
        last_batch_policy: str | LastBatchPolicy = "fill",
        prepare_first_batch: bool = True,
    ) -> None:
        if isinstance(pipelines, list | tuple) and len(pipelines) != 1:
            raise ValueError("the iterator for JAX takes one pipeline; give each process its own")
        policy = last_batch_policy
        super().__init__(
            pipelines, output_map, size, reader_name, auto_reset, last_batch_policy=policy
        )
        self._single = True
