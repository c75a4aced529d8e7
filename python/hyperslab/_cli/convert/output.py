"""Writing the steps of a source into one output."""

from __future__ import annotations

import contextlib
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from hyperslab._base.errors import UnsupportedError
from hyperslab._cli.convert.source import Source
from hyperslab._engine.format import Format
from hyperslab._objects.copying.copier import Copier, uncopied_dataset
from hyperslab._objects.copying.entries import Entry
from hyperslab._objects.copying.gaps import GapRule
from hyperslab._objects.copying.tree_sink import CloneSink, TreeSink
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.file import File
from hyperslab._ranks import on_root, together
from hyperslab._writing.sink import Clone, CloneRequest, Sink, SinkRequest


def compression_options(text: str | None, format: Format) -> dict[str, Any] | None:
    """h5py's, from ``NAME``, ``NAME:LEVEL`` or ``NAME:KEY=VALUE,KEY=VALUE``."""
    if text is None:
        return None
    name, _, rest = text.partition(":")
    if name == "none":
        return {"compression": None, "compression_opts": None}
    pairs = [[word.strip() for word in pair.split("=")] for pair in rest.split(",")]
    if not rest or rest.isdecimal():
        return format.compression_options(name, int(rest) if rest else None)
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"--compression takes a level or KEY=VALUE after its name, not {rest!r}")
    return format.compression_options(name, {k: int(v) if v.isdecimal() else v for k, v in pairs})


@dataclass
class Conversion:
    source: Source
    format_name: str
    rule: GapRule
    compression: dict[str, Any] | None
    options: Namespace
    comm: Any
    advance: Callable[[int], Any]
    #: What was left out, as an ordered set.
    findings: dict[str, None] = field(default_factory=dict)

    def write(self, path: str, steps: list[int], arrays: list[Dataset]) -> None:
        """Collective. `arrays` are as the `steps` of a `SinkRequest`."""
        try:
            if self.source.clones:
                self._clone(path, steps)
                return
            with contextlib.closing(self._open_sink(path, arrays)) as sink:
                copier = self._copier(sink)
                for number, entries in enumerate(self._entries(steps)):
                    copier.copy(entries, "")
                    self._judge(copier, is_last=False)
                    if number:
                        sink.end_step()
                self._judge(copier, is_last=True)
        except (UnsupportedError, TypeError, ValueError) as error:
            if label := uncopied_dataset(error):
                cause = f"{label} cannot be converted (--exclude leaves it out): {error}"
                raise UnsupportedError(cause) from error
            raise

    def _entries(self, steps: list[int]) -> Iterator[list[Entry]]:
        """Those beside the steps, then those of each. Collective."""
        for step in [None, *steps]:
            with together(self.comm):
                entries = self.source.root_entries() if step is None else self.source.entries(step)
            yield entries

    def _open_sink(self, path: str, arrays: list[Dataset]) -> Sink:
        format, compression = self.rule.format, self.compression
        if format.open_sink is None:
            return TreeSink(self._open_file(path, "x"), self.comm, compression, spills=True)
        name = compression and compression["compression"]
        return format.open_sink(
            SinkRequest(path, self.comm, name or None, self.rule.fill_value, arrays)
        )

    def _open_file(self, path: str, mode: str) -> File:
        options = self.rule.format.copy_options
        return File(path, mode, format=self.format_name, comm=self.comm, on_gap="fill", **options)

    def _copier(self, sink: Sink) -> Copier:
        overlap = self.options.on_overlap
        return Copier(sink, self.rule, comm=self.comm, on_overlap=overlap, advance=self.advance)

    def _judge(self, copier: Copier, *, is_last: bool) -> None:
        """Collective. To ask for .npy is to ask for an array alone."""
        may_lose = self.options.lossy or self.rule.format.holds_one_array
        findings = copier.findings() if is_last or not may_lose else []
        if findings and not may_lose:
            raise UnsupportedError(
                f"{self.options.output} cannot hold {'; '.join(findings)}. --exclude leaves a name "
                "out, and --lossy all of these"
            )
        self.findings |= dict.fromkeys(findings)

    def _clone(self, path: str, steps: list[int]) -> None:
        """One rank makes the objects, and then all write the cells of the large ones."""
        entries = [entry for of_step in self._entries(steps) for entry in of_step]
        done = on_root(self.comm, lambda: self._make_objects(path, entries))
        rest = done.unwritten | done.unchecked
        with self._open_file(path, "r+") as file:
            copier = self._copier(CloneSink(file, self.comm, done.unwritten))
            for label, reason in done.left_out:
                copier.left_out[reason].append(label)
            self._judge(copier, is_last=True)
            if self.comm is None or self.comm.rank == 0:
                self.advance(
                    sum(e.dataset.nbytes for e in entries if e.dataset and e.path not in rest)
                )
            copier.copy([Entry(e.path, e.item, {}) for e in entries if e.path in rest], "")

    def _make_objects(self, path: str, entries: list[Entry]) -> Clone:
        assert self.rule.format.clone is not None
        datasets = {entry.path: entry.dataset for entry in entries if entry.dataset is not None}
        filled = {name for name, dataset in datasets.items() if self.rule.fills(dataset)}
        model = self.source.first_file()
        return self.rule.format.clone(CloneRequest(path, model, entries, self.compression, filled))
