"""Statistics over all ranks."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from hyperslab import _core
from hyperslab._objects.collective.call import Call
from hyperslab._objects.collective.stream import Run, Stream, require_numbers


@dataclasses.dataclass(frozen=True)
class Stats:
    """A summary of a dataset's cells. `Dataset.stats` makes it.

    NaNs count in `nans` and nowhere else, and masked gaps nowhere at all. For integers and booleans
    `min`, `max` and `sum` are exact. If `count` is 0, `min`, `max`, `mean` and `std` are NaN.
    """

    count: int
    nans: int
    min: float
    max: float
    sum: float
    mean: float
    #: Of the population, as NumPy's default.
    std: float


Stats.__module__ = "hyperslab"


def summarize(dtypes: Sequence[np.dtype[Any]], run: Run) -> list[Stats]:
    summarizer = _core.reduce.Summarizer(dtypes)
    run(summarizer)
    summaries = []
    for column, dtype in enumerate(dtypes):
        found = Stats(*summarizer.stats(column))
        if dtype.kind != "f":
            lowest, highest, total = summarizer.exact(column)
            extremes = {"min": lowest, "max": highest} if found.count else {}
            found = dataclasses.replace(found, sum=total, **extremes)
        summaries.append(found)
    return summaries


def stats(call: Call, sel: Any, progress: bool | None) -> Stats:
    with call.start("stats", sel, joins=True) as same:
        require_numbers(call.dataset._label, call.dataset.dtype, "stats")
        stream = Stream(call, same, sel, progress)
    return summarize([stream.fed_dtype], stream.run)[0]
