"""Many collective calls in one MPI job, whose outcomes come back to be checked."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytest

import hyperslab as hs
from support.mpi import run_function

#: None is a file without `comm`.
RANK_COUNTS = [None, *(pytest.param(n, marks=pytest.mark.mpi) for n in (1, 2, 3, 5))]


@dataclass
class Case:
    """``getattr(File(path)[name], method)(**options)``."""

    path: Any
    name: str
    method: str
    options: dict = field(default_factory=dict)
    #: Per rank, options that replace the common ones. "method" and "name" may be among them.
    changes: dict = field(default_factory=dict)
    threads: int = 2
    #: Whatever the test needs to check the outcome.
    note: Any = None


@dataclass
class Outcome:
    value: Any = None
    error: Exception | None = None
    warnings: list = field(default_factory=list)
    counters: dict = field(default_factory=dict)


def attempt(comm, case):
    options = case.options | case.changes.get(0 if comm is None else comm.rank, {})
    method, name = options.pop("method", case.method), options.pop("name", case.name)
    outcome = Outcome()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter(options.pop("filter", "always"))
        try:
            with hs.File(case.path, comm=comm, threads=case.threads) as file:
                value = getattr(file[name], method)(**options)
                outcome.value = list(value) if method == "pieces" else value
                outcome.counters = file.counters
        except Exception as error:
            outcome.error = error
    outcome.warnings = [str(w.message) for w in caught if w.category is hs.CoverageWarning]
    return outcome


def attempt_all(comm, cases):
    return [attempt(comm, case) for case in cases]


def run_cases(ranks, cases):
    """Pairs of each case and its outcome on every rank."""
    by_rank = (
        [attempt_all(None, cases)] if ranks is None else run_function(ranks, attempt_all, cases)
    )
    return list(zip(cases, zip(*by_rank, strict=True), strict=True))


def values_of(outcomes):
    for outcome in outcomes:
        if outcome.error is not None:
            raise outcome.error
    return [outcome.value for outcome in outcomes]


def write_with_operator(path, arrays):
    """As one step of `write_steps`, through ADIOS2's null operator: each block needs decoding."""
    adios2 = pytest.importorskip("adios2")
    adios = adios2.Adios()
    io = adios.declare_io("test")
    with adios2.Stream(io, str(path), "w") as stream:
        for name, (shape, blocks) in arrays.items():
            zeros = [0] * len(shape)
            variable = io.define_variable(name, blocks[0][1], list(shape), zeros, list(shape))
            variable.add_operation(adios.define_operator(name, "null"))
            for start, block in blocks:
                variable.set_selection([list(start), list(block.shape)])
                stream.write(variable, np.ascontiguousarray(block))
    return path
