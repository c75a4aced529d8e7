"""Keeping a bounded number of batches under way, and handing them out in order."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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
class Epoch:
    """How batches are cut into epochs, and how far the present one has come."""

    #: The place of the reader whose passes are the epochs, and the iterator's policy.
    lead: int | None = None
    policy: str | None = None
    #: Batches were taken without a lead, so that one begins its epoch anew.
    unaligned: bool = False
    #: An iterator's `size`, and how many of those samples it has delivered.
    size: int | None = None
    delivered: int = 0
    #: Its end was reached, and the next one has not begun.
    ended: bool = False
    #: In a checkpoint: a source has ended, and no batch is left before that.
    stopped: bool = False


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
    #: For each output.
    kinds: Sequence[type[Batch]] = ()

    def batches(self, limit: int | None = None) -> tuple[Batch, ...]:
        """Raises what went wrong with this batch."""
        if self.job is None:
            raise self.error or StopIteration
        outputs = self.job.outputs()
        for message in self.job.warnings()[:_WARNINGS_PER_BATCH]:
            warn(message)
        size = self.size if limit is None else min(self.size, limit)
        return tuple(kind(output, size) for kind, output in zip(self.kinds, outputs, strict=True))


def _batch_type(on_gpu: bool) -> type[Batch]:
    if not on_gpu:
        return Batch
    from hyperslab._pipeline.device.batch import DeviceBatch

    return DeviceBatch


def _check_unchanged(name: str, then: Any, now: Any) -> None:
    if then != now:
        warn(
            f"the checkpoint is from the middle of an epoch with {name}={then!r}, which ends "
            f"differently with {now!r}",
            UserWarning,
        )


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
        self.epoch = Epoch()
        #: Where a checkpoint was, until an iterator has taken up its epoch.
        self._resumed: Progress | None = None
        self._kinds = [_batch_type(on_gpu) for on_gpu in compiled.on_gpu]

    @property
    def _lead(self) -> ReaderStream | None:
        return None if self.epoch.lead is None else self.readers[self.epoch.lead]

    @property
    def _stopped(self) -> bool:
        return bool(self._tickets) and self._tickets[0].stop

    def progress(self) -> Progress:
        """As it was before the first batch that is not handed out yet."""
        return self._tickets[0].before if self._tickets else self._present()

    def _present(self) -> Progress:
        return Progress(
            self._iteration,
            [reader.position for reader in self.readers],
            [source.next_position() for source in self.sources],
        )

    def saved_epoch(self) -> Epoch:
        return replace(self.epoch, stopped=self._stopped)

    def resume(self, progress: Progress, epoch: Epoch) -> None:
        """Become what a checkpoint describes."""
        self._restore(progress)
        self.epoch, self._resumed = replace(epoch, stopped=False), progress
        if self._lead is not None and epoch.policy is not None:
            self._align_readers(self._lead, epoch.policy, None)
        if epoch.stopped:
            self._tickets.append(Ticket(progress, stop=True))

    def _restore(self, progress: Progress) -> None:
        self._rewind_readers(progress)
        for source, position in zip(self.sources, progress.sources, strict=True):
            source.go_to(position)

    def _rewind_readers(self, progress: Progress) -> None:
        self._iteration = progress.iteration
        for reader, position in zip(self.readers, progress.readers, strict=True):
            reader.position = position

    def _running(self) -> Workers:
        if self._closed:
            raise RuntimeError("the pipeline is closed")
        if self._workers is None or self._workers.process != os.getpid():
            self._workers = Workers(self.compiled, self._threads)
            # A forked child has its parent's tickets, but not the threads that work on them.
            self._rewind_readers(self.progress())
            self._submit_again(self._workers)
        return self._workers

    def close(self) -> None:
        self._closed = True
        self._restore(self.progress())
        if self._workers is not None:
            self._workers.close()
        if not self._stopped:
            self._tickets.clear()

    def align(self, lead: ReaderStream, policy: str) -> None:
        """Make epochs of the passes of `lead`, and of all readers that go in step with it."""
        lead.steps(policy)
        workers = self._running()
        with workers.lock:
            now, resumed, epoch = self.progress(), self._resumed, self.epoch
            if resumed is not None and epoch.lead is not None:
                # As in a new pipeline, a look at the first batches costs the epoch nothing.
                if not self.sources and now.iteration - resumed.iteration <= lead.steps(policy):
                    now = resumed
                if now.readers[epoch.lead][1] > 0:
                    _check_unchanged("last_batch_policy", epoch.policy, policy)
            self._rewind_readers(now)
            before = lead.position
            self._align_readers(lead, policy, self._iteration if epoch.unaligned else None)
            is_unpaired = epoch.unaligned and lead.position != before and self.sources
            epoch.lead, epoch.policy, epoch.unaligned = self.readers.index(lead), policy, False
            self._submit_again(workers)
        if is_unpaired:
            warn(
                "batches were taken before this iterator, so the readers begin their epoch anew. "
                f"{self.sources[0].label} cannot go back, and is no longer in step with them",
                UserWarning,
            )

    def _align_readers(self, lead: ReaderStream, policy: str, restart_at: int | None) -> None:
        for reader in self.readers:
            if (reader.samples, reader.shards) == (lead.samples, lead.shards):
                reader.align(policy, restart_at)

    def begin_iterating(self, size: int | None) -> None:
        """A new iterator counts its samples from 0, unless it goes on from a checkpoint."""
        epoch, resumed, self._resumed = self.epoch, self._resumed, None
        if epoch.ended:
            self.reset()
        if resumed is not None and epoch.delivered > 0:
            _check_unchanged("size", epoch.size, size)
        if resumed is None or epoch.size != size:
            epoch.delivered = 0
        epoch.size = size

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
        self.epoch.ended = False
        if self._stopped:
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
            self.epoch.ended = ticket.stop
            if ticket.stop:
                return ticket
            if ticket.job is not None:
                workers.executor.wait(ticket.job)
            # A user's source is called once per run, and never ahead of the depth.
            if not any(isinstance(source, ProducingSource) for source in self.sources):
                self._fill(workers, self._depth + 1)
            self.epoch.unaligned = self._lead is None
            return self._tickets.popleft()

    def _fill(self, workers: Workers, count: int) -> None:
        tickets = self._tickets
        while len(tickets) < count and not (tickets and tickets[-1].stop):
            if not all(source.ready() for source in self.sources):
                return
            ticket = Ticket(self._present(), kinds=self._kinds)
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
