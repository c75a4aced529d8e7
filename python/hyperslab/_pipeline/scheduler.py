"""Keeping a bounded number of batches under way, and handing them out in order."""

from __future__ import annotations

import os
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from hyperslab._base.errors import warn
from hyperslab._core import pipeline as core
from hyperslab._pipeline.batch import Batch, as_samples
from hyperslab._pipeline.calls import Workers
from hyperslab._pipeline.compiler import Compiler
from hyperslab._pipeline.sources import ProducingSource, Source
from hyperslab._pipeline.stream import ReaderStream

#: One fault tends to repeat in every sample.
_WARNINGS_PER_BATCH = 4


@dataclass
class Progress:
    """All that changes from batch to batch."""

    iteration: int
    readers: list[tuple[int, int]]
    sources: list[tuple[int, int, int]]


@dataclass
class Ticket:
    """One batch that was asked for, and is not handed out yet."""

    before: Progress
    fed: dict[Source, list[core.Batch]] = field(default_factory=dict)
    #: A source's error, which takes the place of the batch.
    error: Exception | None = None
    #: A source has ended. Nothing follows this ticket until a reset.
    stop: bool = False
    job: core.Job | None = None
    size: int = 0
    ends_epoch: bool = False

    def batches(self, limit: int | None = None) -> tuple[Batch, ...]:
        """Raises what went wrong with this batch."""
        if self.job is None:
            raise self.error or StopIteration
        outputs = self.job.outputs()
        for message in self.job.warnings()[:_WARNINGS_PER_BATCH]:
            warn(message)
        size = self.size if limit is None else min(self.size, limit)
        return tuple(Batch(output, size) for output in outputs)


class Scheduler:
    def __init__(self, compiled: Compiler, threads: int, depth: int) -> None:
        self.readers = [s for s in compiled.suppliers if isinstance(s, ReaderStream)]
        self.sources = [s for s in compiled.suppliers if isinstance(s, Source)]
        self.compiled = compiled
        self._threads = threads
        self._depth = depth
        self._workers: Workers | None = None
        self._closed = False
        self._tickets: deque[Ticket] = deque()
        self._iteration = 0
        #: The reader whose passes are an iterator's epochs.
        self._lead: ReaderStream | None = None
        self._took_unaligned = False

    def progress(self) -> Progress:
        """As it was before the first batch that is not handed out yet."""
        return self._tickets[0].before if self._tickets else self._present()

    def _present(self) -> Progress:
        return Progress(
            self._iteration,
            [reader.position for reader in self.readers],
            [source.position for source in self.sources],
        )

    def restore(self, progress: Progress) -> None:
        self._rewind_readers(progress)
        for source, position in zip(self.sources, progress.sources, strict=True):
            source.position = position

    def _rewind_readers(self, progress: Progress) -> None:
        self._iteration = progress.iteration
        for reader, position in zip(self.readers, progress.readers, strict=True):
            reader.position = position

    def _running(self) -> Workers:
        if self._closed:
            raise RuntimeError("the pipeline is closed")
        if self._workers is None or self._workers.process != os.getpid():
            self._workers = Workers(self.compiled.graph, self._threads, self.compiled.functions)
            # A forked child has its parent's tickets, but not the threads that work on them.
            self._rewind_readers(self.progress())
            self._submit_again(self._workers)
        return self._workers

    def close(self) -> None:
        self._closed = True
        self.restore(self.progress())
        if self._workers is not None:
            self._workers.close()
        self._tickets.clear()

    def align(self, lead: ReaderStream, policy: str) -> None:
        """Make epochs of the passes of `lead`, and of all readers that go in step with it."""
        lead.steps(policy)
        workers = self._running()
        with workers.lock:
            self._rewind_readers(self.progress())
            for reader in self.readers:
                if (reader.samples, reader.shards) == (lead.samples, lead.shards):
                    reader.align(policy, self._iteration if self._took_unaligned else None)
            self._lead, self._took_unaligned = lead, False
            self._submit_again(workers)

    def feed(self, name: str, data: Any, layout: str | None) -> None:
        source = next((source for source in self.sources if source.name == name), None)
        if source is None:
            raise ValueError(f"the outputs depend on no fn.external_source named {name!r}")
        if isinstance(source, ProducingSource):
            raise ValueError(f"{source.label} has a source, so it cannot be fed")
        outputs = [as_samples(batch) for batch in source.split(data)]
        executor = self._running().executor
        source.queue.append(source.pack(outputs, self.compiled.batch_size, executor, layout))

    def reset(self) -> None:
        if self._tickets and self._tickets[0].stop:
            self._tickets.clear()
            for source in self.sources:
                source.reset()

    def take(self) -> Ticket:
        """The next batch, finished. After Ctrl-C, the same batch is still the next."""
        workers = self._running()
        with workers.lock:
            self._fill(workers, self._depth)
            if not self._tickets:
                hungry = next(source for source in self.sources if not source.ready())
                raise RuntimeError(f"{hungry.label} has no data: call feed_input before run")
            ticket = self._tickets[0]
            if ticket.stop:
                return ticket
            if ticket.job is not None:
                workers.executor.wait(ticket.job)
            # A user's source is called once per run, and never ahead of the depth.
            if not any(isinstance(source, ProducingSource) for source in self.sources):
                self._fill(workers, self._depth + 1)
            self._took_unaligned = self._lead is None
            return self._tickets.popleft()

    def _fill(self, workers: Workers, count: int) -> None:
        tickets = self._tickets
        while len(tickets) < count and not (tickets and tickets[-1].stop):
            if not all(source.ready() for source in self.sources):
                return
            ticket = Ticket(self._present())
            try:
                self._fetch(ticket, workers.executor)
                self._submit(ticket, workers.executor)
            except BaseException:
                self._rewind_readers(ticket.before)
                self._give_back(ticket)
                raise
            tickets.append(ticket)

    def _fetch(self, ticket: Ticket, executor: core.Executor) -> None:
        """Ask every source, even after one has failed, so that they stay in step."""
        for source in self.sources:
            try:
                ticket.fed[source] = source.fetch(self.compiled.batch_size, executor)
            except StopIteration:
                ticket.stop = ticket.error is None
            except Exception as error:
                ticket.error, ticket.stop = ticket.error or error, False
        if ticket.stop:
            self._give_back(ticket)

    def _give_back(self, ticket: Ticket) -> None:
        while ticket.fed:
            source, batches = ticket.fed.popitem()
            source.queue.appendleft(batches)

    def _submit_again(self, workers: Workers) -> None:
        for ticket in self._tickets:
            ticket.before = Progress(
                self._iteration, self._present().readers, ticket.before.sources
            )
            self._submit(ticket, workers.executor)

    def _submit(self, ticket: Ticket, executor: core.Executor) -> None:
        if ticket.stop:
            return
        batch_size = self.compiled.batch_size
        ticket.size = batch_size if self._lead is None else self._lead.wanted()
        # Even an empty batch has a type and a shape, which only a sample can tell.
        count = max(ticket.size, 1)
        if ticket.fed and ticket.error is None:
            lengths = {len(batches[0]) for batches in ticket.fed.values()}
            if len(lengths) > 1 or (self.readers and not lengths <= {batch_size, ticket.size}):
                found = [f"{source.label} gave {len(fed[0])}" for source, fed in ticket.fed.items()]
                found += [f"the readers give {ticket.size}"] if self.readers else []
                ticket.error = ValueError(
                    f"sources and readers must agree on a batch's length: {', '.join(found)}"
                )
            else:
                count = lengths.pop()
                ticket.size = min(ticket.size, count)

        feeds: list[core.Batch] = []
        for supplier in self.compiled.suppliers:
            if isinstance(supplier, ReaderStream):
                feeds.append(supplier.take(count))
            else:
                feeds += ticket.fed.get(supplier, [])
        ticket.ends_epoch = self._lead is not None and self._lead.position[1] == 0
        if ticket.error is None:
            ticket.job = executor.submit(self._iteration, count, feeds)
        self._iteration += 1
