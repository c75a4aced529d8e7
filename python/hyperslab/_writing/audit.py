"""Checking what was written for gaps, and for cells on which ranks disagree."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from hyperslab import _core
from hyperslab._base.errors import CoverageError, warn
from hyperslab._base.selection import select
from hyperslab._engine.coverage import Coverage, find_coverage

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from hyperslab._base.box import Box
    from hyperslab._writing.values import Shape

    #: A message, and the coverage that it is about.
    Finding = tuple[str, Coverage | None]

_SHOWN = 6


def coverage_of(
    file: str, path: str, shape: Shape, rows: NDArray[np.int64], step: int = -1
) -> Coverage:
    table = _core.Table.from_outline(file, f"/{path}", shape, rows, step)
    return find_coverage(table, select(..., shape))


def gap_finding(incomplete: list[Coverage]) -> Finding | None:
    if not incomplete:
        return None
    lines = [str(coverage) for coverage in incomplete[:_SHOWN]]
    if len(incomplete) > _SHOWN:
        lines.append(f"... and {len(incomplete) - _SHOWN} more datasets have gaps")
    lines.append(
        "What was written is stored. If the gaps are meant, give the dataset a fillvalue or open "
        'the file with on_gap="fill"'
    )
    return "\n".join(lines), incomplete[0]


def overlap_finding(
    file: str, disputes: Mapping[str, list[tuple[Box, list[int]]]], coverage: Coverage
) -> Finding:
    """`disputes` has, by dataset, the boxes to which some ranks wrote different values."""
    lines = [
        f"{file}: /{path}: the overlap {box} has different values from "
        + " and ".join(f"rank {rank}" for rank in ranks)
        for path, boxes in disputes.items()
        for box, ranks in boxes
    ]
    if len(lines) > _SHOWN:
        lines[_SHOWN:] = [f"... and {len(lines) - _SHOWN} more overlaps"]
    lines.append('The highest rank wins. If that is meant, open the file with on_overlap="last"')
    return "\n".join(lines), coverage


def report(*findings: tuple[Finding | None, str | None], rank: int = 0) -> None:
    """Act on each finding's policy, by default "warn". Rank 0 warns for all, but all raise."""
    for wanted in ("warn", "raise") if rank == 0 else ("raise",):
        for finding, policy in findings:
            if finding is None or (policy or "warn") != wanted:
                continue
            if wanted == "raise":
                raise CoverageError(*finding)
            warn(finding[0])
