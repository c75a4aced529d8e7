"""The executor, with the thread that runs `fn.python_function` for it."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hyperslab._core import pipeline as core
from hyperslab._pipeline.batch import Batch, as_sample, as_samples, split_outputs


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
        batches = [Batch(batch, call.size) for batch in call.inputs]
        # The function gets copies, since other operators may share its inputs.
        if self.batch_processing:
            results = self._call([[sample.copy() for sample in batch] for batch in batches], "")
            outputs = [as_samples(result) for result in results]
        else:
            outputs = [[] for _ in self.layouts]
            for place in range(call.size):
                if closed.is_set():
                    return []
                source = batches[0].source_info(place) if batches else ""
                results = self._call([batch[place].copy() for batch in batches], source)
                for samples, result in zip(outputs, results, strict=True):
                    samples.append(as_sample(result, copy=True))
        return [
            core.Batch(samples, layout, executor)
            for samples, layout in zip(outputs, self.layouts, strict=True)
        ]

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

    def __init__(
        self, graph: core.Graph, threads: int, functions: dict[int, PythonFunction]
    ) -> None:
        self.process = os.getpid()
        self.executor = core.Executor(graph, threads)
        #: Held by the thread that takes batches.
        self.lock = threading.RLock()
        self.functions = functions
        closed = threading.Event()
        thread = None
        if functions:
            # A weak reference, since a function may be a method of the pipeline that owns this.
            arguments = (self.executor, weakref.ref(self), closed)
            thread = threading.Thread(
                target=_serve, args=arguments, name="hyperslab python_function", daemon=True
            )
            thread.start()
        self.close = weakref.finalize(self, _close, self.executor, thread, closed)


def _serve(executor: core.Executor, owner: weakref.ref[Workers], closed: threading.Event) -> None:
    def answer(call: core.Call | None) -> bool:
        workers = owner()
        if call is None or workers is None:
            return False
        function = workers.functions[call.value]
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
    executor: core.Executor, thread: threading.Thread | None, closed: threading.Event
) -> None:
    closed.set()
    executor.close()
    if thread is not None and thread is not threading.current_thread():
        thread.join(0.5)  # A function that hangs must not hold up the interpreter's exit.
