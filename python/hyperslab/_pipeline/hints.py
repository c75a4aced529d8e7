"""DALI's and rocAL's tuning hints. None of them changes a result, so all are ignored."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Operator = TypeVar("_Operator", bound=Callable[..., Any])

PIPELINE_HINTS = frozenset(
    (
        *("bytes_per_sample", "set_affinity", "max_streams", "default_cuda_stream_priority"),
        *("enable_memory_stats", "py_num_workers", "py_start_method", "py_callback_pickler"),
        *("exec_dynamic", "experimental_exec_dynamic", "stream_policy", "concurrency"),
        *("output_dtype", "output_ndim", "output_layout"),
        *("output_memory_type", "tensor_layout", "tensor_dtype"),
    )
)
READER_HINTS = (
    *("read_ahead", "dont_use_mmap", "use_o_direct", "cache_header_information", "lazy_init"),
    *("prefetch_queue_depth", "register_buffers", "skip_cached_images", "tensor_init_bytes"),
)
SOURCE_HINTS = (
    *("no_copy", "parallel", "prefetch_queue_depth", "blocking"),
    *("cuda_stream", "use_copy_kernel"),
)


def ignoring(*hints: str) -> Callable[[_Operator], _Operator]:
    """Let an operator take these keywords, and those that DALI gives to all."""
    ignored = {*hints, "bytes_per_sample_hint", "preserve"}

    def decorate(operator: _Operator) -> _Operator:
        @functools.wraps(operator)
        def without_hints(*arguments: Any, **keywords: Any) -> Any:
            return operator(*arguments, **{k: v for k, v in keywords.items() if k not in ignored})

        return cast(_Operator, without_hints)

    return decorate


ignoring_hints = ignoring()
