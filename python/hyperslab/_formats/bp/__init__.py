"""ADIOS BP3, BP4 and BP5."""

from __future__ import annotations

from typing import Any

from hyperslab._engine.format import Format
from hyperslab._engine.nodes import OpenRequest, Store
from hyperslab._formats.bp.store import BpStore


def _open_writer(request: OpenRequest) -> Store:
    from hyperslab._formats.bp.write.target import BpTarget
    from hyperslab._writing.draft_store import DraftStore

    return DraftStore(request, BpTarget)


def _claim_folder(name: str, path: str) -> Any:
    from hyperslab._formats.bp.write.folder import BpFolder

    return BpFolder(name, path)


FORMAT = Format(
    has_soft_links=True,
    blurs_strings=True,
    gap_unit="cell",
    index_name="md.idx",
    open_reader=BpStore,
    written_as=("bp", "bp4", "bp5"),
    open_writer=_open_writer,
    claim_folder=_claim_folder,
    miscounts_steps=("bp4",),
)
