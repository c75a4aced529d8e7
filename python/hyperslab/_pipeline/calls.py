"""The executor, with the thread that runs `fn.python_function` and the GPU's work for it."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from hyperslab._core import pipeline as core
from hyperslab._pipeline.batch import Batch, as_sample, as_samples, split_outputs
from hyperslab._pipeline.compiler import Compiler


class Answerer(Protocol):
    """What gives the results of one of the graph's calls."""

    @property
    def label(self) -> str: ...

    def run(
        self, call: core.Call, executor: core.Executor, closed: threading.Event
    ) -> list[core.Batch]: ...


@dataclass(frozen=True)
class PythonFunction:
    label: str
    function: Callable[..., Any]
    #: One for each output.
    layouts: list[str]
    batch_processing: bool

    def run(
        self, call: core.Call, executor: core.Executor, closed: threading.Event
    ) -> list[core.Batch]:
        batches = [self._open(batch) for batch in call.inputs]
        # The function gets copies, since other operators may share its inputs.
        if self.batch_processing:
            results = self._call([[*map(self._copy, batch)] for batch in batches], "")
            outputs = [self._split(result) for result in results]
        else:
            outputs = [[] for _ in self.layouts]
            for place in range(call.size):
                if closed.is_set():
                    return []
                source = batches[0].source_info(place) if batches else ""
                results = self._call([self._copy(batch[place]) for batch in batches], source)
                for samples, result in zip(outputs, results, strict=True):
                    samples.append(self._copy(result))
        return [
            self._pack(samples, layout, executor)
            for samples, layout in zip(outputs, self.layouts, strict=True)
        ]

    def _open(self, batch: core.Batch) -> Batch:
        return Batch(batch, len(batch))

    def _copy(self, sample: Any) -> Any:
        return as_sample(sample, copy=True)

    def _split(self, batch: Any) -> list[Any]:
        return as_samples(batch)

    def _pack(self, samples: list[Any], layout: str, executor: core.Executor) -> core.Batch:
        return core.Batch(samples, layout, executor)

    def _call(self, arguments: list[Any], source: str) -> list[Any]:
        try:
            result = self.function(*arguments)
        except StopIteration as error:
            raise RuntimeError("the function raised StopIteration") from error
        except Exception as error:
            if source:
                error.add_note(f"The sample came from {source}.")
            raise
        return [result] if len(self.layouts) == 1 else split_outputs(result, len(self.layouts))


class Workers:
    """The threads of one pipeline in one process. They end when this object does, or at exit."""

    def __init__(self, compiled: Compiler, threads: int) -> None:
        self.process = os.getpid()
        host_memory = None if compiled.program is None else compiled.program.stream.host_memory
        self.executor = core.Executor(compiled.graph, threads, host_memory)
        #: Held by the thread that takes batches.
        self.lock = threading.RLock()
        self.calls = compiled.calls
        closed = threading.Event()
        thread = None
        if self.calls:
            # A weak reference, since a function may be a method of the pipeline that owns this.
            arguments = (self.executor, weakref.ref(self), closed)
            thread = threading.Thread(
                target=_serve, args=arguments, name="hyperslab python_function", daemon=True
            )
            thread.start()
        # A user's function that hangs must not hold up the interpreter's exit.
        may_hang = any(isinstance(call, PythonFunction) for call in self.calls.values())
        patience = 0.5 if may_hang else None
        self.close = weakref.finalize(self, _close, self.executor, thread, closed, patience)


def _serve(executor: core.Executor, owner: weakref.ref[Workers], closed: threading.Event) -> None:
    def answer(call: core.Call | None) -> bool:
        workers = owner()
        if call is None or workers is None:
            return False
        function = workers.calls[call.stage]
        del workers
        try:
            executor.answer(call, function.run(call, executor, closed))
        except BaseException as error:
            error.add_note(f"Raised in {function.label}.")
            executor.fail(call, error)
        return True

    while answer(executor.next_call()):
        pass


def _close(
    executor: core.Executor,
    thread: threading.Thread | None,
    closed: threading.Event,
    patience_s: float | None,
) -> None:
    closed.set()
    executor.close()
    if thread is not None and thread is not threading.current_thread():
        thread.join(patience_s)
