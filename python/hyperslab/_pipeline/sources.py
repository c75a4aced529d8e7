"""External sources. They run on the thread that calls `Pipeline.run`."""

from __future__ import annotations

import inspect
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._core import pipeline as core
from hyperslab._pipeline.arguments import one_of
from hyperslab._pipeline.batch import as_sample, as_samples, split_outputs

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class SampleInfo:
    """Which sample a callable source with ``batch=False`` is asked for.

    >>> fn.external_source(lambda info: data[info.idx_in_epoch], batch=False)
    """

    idx_in_epoch: int
    idx_in_batch: int
    iteration: int
    epoch_idx: int


@dataclass(frozen=True, slots=True)
class BatchInfo:
    """Which batch a callable source with ``batch_info=True`` is asked for."""

    iteration: int
    epoch_idx: int


@dataclass(frozen=True)
class Expected:
    """What one output of a source must be. None accepts anything."""

    dtype: np.dtype[Any] | None
    ndim: int | None
    layout: str


class Source:
    """Batches that `feed_input` queues. Subclasses produce their own."""

    #: Whether a checkpoint brings it back to where it was.
    resumable = True

    def __init__(self, name: str | None, outputs: list[Expected], *, several: bool) -> None:
        self.name = name
        self.label = "fn.external_source" + ("" if name is None else f" {name!r}")
        #: One batch for each output, in each entry.
        self.queue: deque[list[core.Batch]] = deque()
        #: The epoch, and the batches and samples that it has had.
        self.position = (0, 0, 0)
        self._outputs = list(outputs)
        self._several = several

    def ready(self) -> bool:
        return bool(self.queue)

    def fetch(self, batch_size: int, executor: core.Executor) -> list[core.Batch]:
        """The next batches. Raises StopIteration at the end of an epoch."""
        return self.queue.popleft()

    def reset(self) -> None:
        self.position = (self.position[0] + 1, 0, 0)

    def next_position(self) -> tuple[int, int, int]:
        """That of what `fetch` gives next."""
        return self.position

    def go_to(self, position: tuple[int, int, int]) -> None:
        self.position = position

    def split(self, item: Any) -> list[Any]:
        return split_outputs(item, len(self._outputs)) if self._several else [item]

    def pack(
        self,
        outputs: list[list[NDArray[Any]]],
        batch_size: int,
        executor: core.Executor,
        layout: str | None = None,
    ) -> list[core.Batch]:
        """Check and copy the samples of each output."""
        try:
            sizes = {len(samples) for samples in outputs}
            if len(sizes) > 1 or not 0 < min(sizes) <= batch_size:
                found = " and ".join(map(str, sorted(sizes)))
                raise ValueError(f"a batch must have 1 to {batch_size} samples, not {found}")
            return [self._pack(i, samples, executor, layout) for i, samples in enumerate(outputs)]
        except ValueError as error:
            raise ValueError(f"{self.label}: {error}") from None

    def _pack(
        self, output: int, samples: list[NDArray[Any]], executor: core.Executor, layout: str | None
    ) -> core.Batch:
        expected, first = self._outputs[output], samples[0]
        if expected.dtype is not None and first.dtype != expected.dtype:
            raise ValueError(f"expected samples of dtype {expected.dtype}, but got {first.dtype}")
        if expected.ndim is not None and first.ndim != expected.ndim:
            raise ValueError(
                f"expected samples with ndim {expected.ndim}, but got the shape {first.shape}"
            )
        if layout and expected.layout and layout != expected.layout:
            raise ValueError(f"expected the layout {expected.layout!r}, but got {layout!r}")
        batch = core.Batch(samples, layout or expected.layout, executor)
        self._outputs[output] = Expected(first.dtype, first.ndim, batch.layout())
        return batch


class ProducingSource(Source):
    """Calls the user's code for each batch, or for each sample."""

    def __init__(
        self, name: str | None, outputs: list[Expected], *, several: bool, batch: bool
    ) -> None:
        super().__init__(name, outputs, several=several)
        self._batch = batch
        self._ended = False

    def _next_item(self, place: int) -> Any:
        raise NotImplementedError

    def ready(self) -> bool:
        return True

    def reset(self) -> None:
        super().reset()
        self._ended = False

    def fetch(self, batch_size: int, executor: core.Executor) -> list[core.Batch]:
        if self.queue:
            return self.queue.popleft()
        if self._ended:
            raise StopIteration
        taken = batch_size
        try:
            if self._batch:
                outputs = [as_samples(batch) for batch in self.split(self._next_item(0))]
            else:
                outputs = self._next_samples(batch_size)
            taken = len(outputs[0])
        except StopIteration:
            raise
        except Exception:
            self._advance(taken)  # The next batch is the one after the failed one.
            raise
        self._advance(taken)
        return self.pack(outputs, batch_size, executor)

    def _advance(self, samples: int) -> None:
        epoch, iteration, index = self.position
        self.position = (epoch, iteration + 1, index + samples)

    def _next_samples(self, batch_size: int) -> list[list[NDArray[Any]]]:
        rows = []
        try:
            for place in range(batch_size):
                # Copied at once, since the source may fill the same array again.
                rows.append([as_sample(x, copy=True) for x in self.split(self._next_item(place))])
        except StopIteration:
            self._ended = True
            if not rows:
                raise
        return [list(samples) for samples in zip(*rows, strict=True)]


class CallableSource(ProducingSource):
    def __init__(
        self, function: Any, cycle: Any, *arguments: Any, batch_info: bool, **options: Any
    ) -> None:
        super().__init__(*arguments, **options)
        if cycle not in (None, False, "no"):
            raise ValueError("cycle is for iterables and generator functions, not for callables")
        self._function = function
        self._batch_info = batch_info
        self.resumable = self._takes_argument = _takes_argument(function)

    def _next_item(self, place: int) -> Any:
        if not self._takes_argument:
            return self._function()
        epoch, iteration, index = self.position
        if not self._batch:
            return self._function(SampleInfo(index + place, place, iteration, epoch))
        return self._function(BatchInfo(iteration, epoch) if self._batch_info else iteration)

    def reset(self) -> None:
        super().reset()
        self.queue.clear()

    def next_position(self) -> tuple[int, int, int]:
        # The queue has what was given back, as after Ctrl-C.
        epoch, iteration, index = self.position
        return epoch, iteration - len(self.queue), index - sum(len(b[0]) for b in self.queue)

    def go_to(self, position: tuple[int, int, int]) -> None:
        super().go_to(position)
        self.queue.clear()


def _takes_argument(function: Any) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Some built-in functions have no signature.
        return False
    positional = [p for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
    if len(positional) > 1:
        names = ", ".join(p.name for p in positional)
        raise TypeError(f"a callable source takes at most one argument, not ({names})")
    return bool(positional)


class IterableSource(ProducingSource):
    resumable = False

    def __init__(self, source: Any, cycle: Any, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if cycle in (None, False, True):
            cycle = "quiet" if cycle else "no"
        self._cycle = one_of("cycle", cycle, ("no", "quiet", "raise"))
        # Other iterators may start over in their own `__iter__`.
        single_use = type(source).__module__ in ("builtins", "itertools")
        if self._cycle != "no" and isinstance(source, Iterator) and single_use:
            raise TypeError(
                f"cannot cycle through a {type(source).__name__}, which can be used only once; "
                "pass a list, or the generator function itself"
            )
        self._source = source
        self._items: Iterator[Any] | None = None
        self._had_items = False

    def _next_item(self, place: int) -> Any:
        if self._items is not None:
            try:
                return next(self._items)
            except StopIteration:
                if self._cycle != "quiet":
                    self._ended = True
                    raise
        source = self._source
        self._items = iter(source() if inspect.isgeneratorfunction(source) else source)
        try:
            item = next(self._items)
        except StopIteration:
            if self._had_items:
                raise ValueError(
                    f"{self.label}: cannot cycle, since the source is empty when iterated again"
                ) from None
            raise
        self._had_items = True
        return item

    def reset(self) -> None:
        ended = self._ended
        super().reset()
        if self._cycle == "raise":
            self._items = None
            self.queue.clear()
        else:
            self._ended = ended


def make_source(
    source: Any,
    name: str | None,
    outputs: list[Expected],
    *,
    several: bool,
    cycle: Any,
    batch: bool,
    batch_info: bool,
) -> Source:
    """A source at its start. It does not touch the user's object yet."""
    if source is None:
        if name is None or cycle not in (None, False, "no"):
            raise ValueError("without a source, it needs a name for feed_input, and takes no cycle")
        return Source(name, outputs, several=several)
    options = {"several": several, "batch": batch}
    iterable = isinstance(source, Iterable) or hasattr(source, "__getitem__")
    if iterable or inspect.isgeneratorfunction(source):
        return IterableSource(source, cycle, name, outputs, **options)
    if callable(source):
        return CallableSource(source, cycle, name, outputs, batch_info=batch_info, **options)
    raise TypeError(
        f"a source must be a callable, an iterable or a generator function, not {source!r}"
    )
