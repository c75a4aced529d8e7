"""Reports as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from hyperslab._base.text import counted, listed, steps_text
from hyperslab._cli.check.findings import BlockName, Finding, Place, Report

_VERDICTS = "ok", "faulty", "unreadable"
_SEVERITIES = "fault", "unchecked", "note"
_FINDINGS_SHOWN = 20
_PLACES_SHOWN = 6
_NAMES_SHOWN = 4


def report_lines(report: Report, *, deep: bool, verbose: bool) -> Iterator[str]:
    if report.error is not None:
        yield f"{report.path}: UNREADABLE: {report.error.removeprefix(f'{report.path}: ')}"
        return
    faults = report.count("fault")
    verdict = ("OK", counted(faults, "FAULT").upper(), "NOT FULLY CHECKED")[report.status]
    extent = [counted(report.datasets, "dataset"), counted(report.blocks, "block")]
    if report.followed is not None:
        extent.insert(0, report.followed)
    elif report.steps != 1:
        extent.insert(0, counted(report.steps, "step"))
    depth = "metadata and data" if deep else "metadata only"
    yield f"{report.path}: {verdict} ({report.format}, {', '.join(extent)}; {depth})"

    findings = _by_severity(report)
    shown = findings[: None if verbose else _FINDINGS_SHOWN]
    for finding in shown:
        yield f"  {finding.severity}: {finding.message}"
        if where := _where(report, finding, None if verbose else _NAMES_SHOWN):
            yield f"    in {where}"
        # Ghost cells are normal. Beside a fault, overlaps are often where the missing cells went.
        if verbose or faults or finding.severity != "note":
            yield from (f"      {line}" for line in _place_lines(finding, verbose))
    if len(shown) < len(findings):
        yield f"  ... and {len(findings) - len(shown)} more findings (--verbose shows all)"


def total_line(reports: Sequence[Report], noun: str) -> str:
    statuses = [report.status for report in reports]
    counts = [f"{statuses.count(s)} {word}" for s, word in enumerate(_VERDICTS) if s in statuses]
    return f"{counted(len(reports), noun)}: {', '.join(counts)}"


def _by_severity(report: Report) -> list[Finding]:
    return sorted(report.findings, key=lambda finding: _SEVERITIES.index(finding.severity))


def _where(report: Report, finding: Finding, limit: int | None) -> str:
    names = []
    for dataset, steps in report.findings[finding].items():
        if dataset is not None:
            when = (
                f" at {steps_text(steps, limit and 8)}"
                if steps and report.steps > 1 and not report.followed
                else ""
            )
            names.append(dataset + when)
    return listed(names, limit)


def _place_lines(finding: Finding, verbose: bool) -> Iterator[str]:
    shown = finding.places[: None if verbose else _PLACES_SHOWN]
    for place in shown:
        yield _place_text(finding.kind, place, None if verbose else _NAMES_SHOWN)
    rest = len(finding.places) - len(shown)
    if rest or finding.shortened:
        yield f"... and {'over ' if finding.shortened else ''}{rest} more (--verbose shows all)"


def _place_text(kind: str, place: Place, limit: int | None) -> str:
    blocks = listed([_block_text(block) for block in place.blocks], limit)
    if kind == "gap":
        return f"gap {place.box}" + (f" beside {blocks}" if blocks else "")
    if kind in ("overlap", "conflict"):
        return f"overlap {place.box} of {blocks}"
    return f"{blocks} at {place.box}" + (f": {place.remark}" if place.remark else "")


def _block_text(block: BlockName) -> str:
    return f"block {block.number}" + ("" if block.writer is None else f" (writer {block.writer})")


def as_json(reports: Sequence[Report], *, deep: bool) -> dict[str, Any]:
    status = max((report.status for report in reports), default=0)
    files = [_report_json(report) for report in reports]
    return {"version": 1, "ok": status == 0, "status": status, "deep": deep, "files": files}


def _report_json(report: Report) -> dict[str, Any]:
    names = "error", "format", "steps", "datasets", "blocks", "exact"
    return {
        "path": report.path,
        "verdict": _VERDICTS[report.status],
        **{name: getattr(report, name) for name in names},
        **({} if report.followed is None else {"followed": report.followed}),
        "findings": [_finding_json(f, report.findings[f]) for f in _by_severity(report)],
    }


def _finding_json(finding: Finding, where: dict[str | None, list[int]]) -> dict[str, Any]:
    return {
        "severity": finding.severity,
        "kind": finding.kind,
        "message": finding.message,
        "datasets": {name: steps for name, steps in where.items() if name is not None},
        "cells": finding.cells,
        "boxes": [_place_json(place) for place in finding.places],
        "more_boxes": finding.shortened,
    }


def _place_json(place: Place) -> dict[str, Any]:
    blocks = [
        {"number": number, "writer": writer, "start": box.start, "count": box.count}
        for number, writer, box in place.blocks
    ]
    entry = {"start": place.box.start, "count": place.box.count, "blocks": blocks}
    return entry | {"remark": place.remark} if place.remark else entry
