"""What a check finds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from hyperslab._base.box import Box
from hyperslab._base.errors import UnsupportedError
from hyperslab._base.text import error_text
from hyperslab._objects.blocks import Block

Severity = Literal["fault", "unchecked", "note"]


class BlockName(NamedTuple):
    number: int
    writer: int | None
    box: Box

    @classmethod
    def of(cls, block: Block) -> BlockName:
        return cls(block.number, block.writer, block.box)


class Place(NamedTuple):
    """A box, and the blocks that hold it or, for a gap, border on it."""

    box: Box
    blocks: tuple[BlockName, ...]
    remark: str = ""

    @classmethod
    def of(cls, block: Block, remark: str = "") -> Place:
        return cls(block.box, (BlockName.of(block),), remark)


class Finding(NamedTuple):
    """It names neither dataset nor step, so that repeats are equal."""

    severity: Severity
    kind: str
    message: str
    cells: int | None = None
    places: tuple[Place, ...] = ()
    #: There are more places than those listed.
    shortened: bool = False

    @classmethod
    def of_error(cls, error: Exception) -> Finding:
        if isinstance(error, UnsupportedError | PermissionError):
            return cls("unchecked", "unsupported", error_text(error))
        return cls("fault", "damage", error_text(error))


class Sighting(NamedTuple):
    #: Sorts as the walk through the file goes, whichever rank saw it.
    order: int
    dataset: str | None
    step: int | None
    finding: Finding


@dataclass
class Report:
    """The outcome for one file."""

    path: str
    #: Why it cannot be opened.
    error: str | None = None
    format: str | None = None
    steps: int = 0
    #: With ``--follow``, the one step that this is about.
    followed: str | None = None
    datasets: int = 0
    blocks: int = 0
    #: Every dataset's format records each unwritten cell.
    exact: bool = True
    #: For each finding, the datasets that have it (None: the file itself), and in which steps.
    findings: dict[Finding, dict[str | None, list[int]]] = field(default_factory=dict)

    _first_seen: dict[object, Finding] = field(default_factory=dict)

    def add(self, sighting: Sighting) -> None:
        # The order of the blocks, and so their numbers, may change from step to step.
        finding = sighting.finding
        places = frozenset(
            (box, remark, frozenset((block.writer, block.box) for block in blocks))
            for box, blocks, remark in finding.places
        )
        finding = self._first_seen.setdefault((finding._replace(places=()), places), finding)
        steps = self.findings.setdefault(finding, {}).setdefault(sighting.dataset, [])
        if sighting.step is not None:
            steps.append(sighting.step)

    def count(self, severity: Severity) -> int:
        return sum(finding.severity == severity for finding in self.findings)

    @property
    def status(self) -> int:
        if self.count("fault"):
            return 1
        return 2 if self.error or self.count("unchecked") else 0
