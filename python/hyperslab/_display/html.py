"""How groups, datasets and coverage look in a notebook. All that a file says is escaped."""

from __future__ import annotations

import html
from collections.abc import Iterable
from typing import Any

from hyperslab._base.errors import Error
from hyperslab._base.text import error_text, printable
from hyperslab._engine.coverage import Coverage
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group import Group
from hyperslab._objects.tree import (
    Member,
    attribute_text,
    attributes_of,
    member_of,
    names_in,
    summary,
)

_MEMBERS_PER_GROUP = 50
_MEMBERS_IN_ALL = 300
_ATTRIBUTES_SHOWN = 50
_OPEN_UP_TO_MEMBERS = 8
_CELL = "text-align:left;padding:1px 8px"


def _text(text: Any) -> str:
    return html.escape(printable(str(text)))


def _faint(text: Any) -> str:
    return f'<span style="opacity:.65">{_text(text)}</span>'


def _table(rows: Iterable[tuple[str, Any]]) -> str:
    lines = (
        f'<tr><th style="{_CELL}">{_text(name)}</th><td style="{_CELL}">{_text(value)}</td></tr>'
        for name, value in rows
    )
    return f"<table>{''.join(lines)}</table>"


def _details(heading: str, body: str, *, is_open: bool = False) -> str:
    return (
        f"<details{' open' if is_open else ''}>"
        f'<summary style="display:list-item;cursor:pointer">{heading}</summary>'
        f'<div style="margin-left:1.3em">{body}</div></details>'
    )


def _attributes(item: Group | Dataset) -> str:
    values = list(attributes_of(item).items())
    rows = [(name, attribute_text(value)) for name, value in values[:_ATTRIBUTES_SHOWN]]
    if len(rows) < len(values):
        rows.append(("...", f"{len(values) - len(rows)} more"))
    return _details(_faint(f"attributes ({len(values)})"), _table(rows)) if values else ""


def _headed(item: Any, body: str) -> str:
    return f"<div><code>{_text(repr(item))}</code>{body}</div>"


def group_html(group: Group) -> str:
    return _headed(group, _Tree().contents(group) if group else "")


class _Tree:
    """Opens a bounded number of members, however large the file."""

    def __init__(self) -> None:
        self._left = _MEMBERS_IN_ALL

    def contents(self, group: Group, depth: int = 0) -> str:
        names = names_in(group)
        shown = names[: min(_MEMBERS_PER_GROUP, self._left) if depth < 20 else 0]
        self._left -= len(shown)
        members = (member_of(group, name, open_links=False) for name in shown)
        is_open = len(names) <= _OPEN_UP_TO_MEMBERS
        lines = [self._line(member, depth, is_open=is_open) for member in members]
        if len(shown) < len(names):
            lines.append(f"<div>{_faint(f'... {len(names) - len(shown)} more')}</div>")
        return _attributes(group) + "".join(lines)

    def _line(self, member: Member, depth: int, *, is_open: bool) -> str:
        name, item = _text(member.name), member.item
        try:
            if member.error is not None:
                raise member.error
            if isinstance(item, Group):
                return _details(f"<b>{name}</b>/", self.contents(item, depth + 1), is_open=is_open)
            if isinstance(item, Dataset):
                about = ", ".join(filter(None, summary(item)))
            else:
                about = f"-> {member.target}" if member.link else "named type"
        except (Error, OSError, KeyError) as error:
            about = f"unreadable: {error_text(error)}"
        return f"<div><b>{name}</b> {_faint(about)}</div>"


def dataset_html(dataset: Dataset) -> str:
    if not dataset:
        return _headed(dataset, "")
    try:
        rows = [*zip(("type", "shape", "size", "held by", "codec"), summary(dataset), strict=True)]
        rows.append(("blocks", str(len(dataset.blocks))))
        if dataset.shape is not None:
            rows.append(("coverage", coverage_text(dataset.coverage())))
    except (Error, OSError) as error:
        rows = [("unreadable", error_text(error))]
    return _headed(dataset, _table(row for row in rows if row[1]) + _attributes(dataset))


def coverage_text(coverage: Coverage) -> str:
    """The verdict in a few words."""
    words = ["complete" if coverage.exact else "no recorded gaps"]
    if not coverage.complete:
        words = [f"{coverage.missing_cells:,} of {coverage.selected_cells:,} cells never written"]
    if coverage.overlap_cells:
        words.append(f"{coverage.overlap_cells:,} written more than once")
    if coverage.outside_cells:
        words.append(f"{coverage.outside_cells:,} written outside the shape")
    return ", ".join(words)


def coverage_html(coverage: Coverage) -> str:
    cells = max(coverage.selected_cells, 1)
    once = coverage.selected_cells - coverage.missing_cells - coverage.overlap_cells
    shares = (
        (once, "#BBBBBB", "written once"),
        (coverage.overlap_cells, "#56B4E9", "written more than once"),
        (coverage.missing_cells, "#D55E00", "never written"),
    )
    bar = "".join(
        f'<div style="flex:{100 * count / cells:.3f} 0 3px;background:{colour}"></div>'
        for count, colour, _ in shares
        if count
    )
    legend = " ".join(
        f'<span style="color:{colour}">&#9632;</span>&nbsp;{count:,} {meaning}'
        for count, colour, meaning in shares
        if count
    )
    headline, *lines = map(_text, str(coverage).split("\n"))
    listing = "\n".join(lines)
    return (
        f"<div><b>{headline}</b>"
        f'<div style="display:flex;height:12px;max-width:40em;margin:4px 0">{bar}</div>'
        f"<div>{legend}</div>{f'<pre>{listing}</pre>' if lines else ''}</div>"
    )
