"""Committing drafts as the steps of a BP dataset."""

from __future__ import annotations

import errno
import os
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.paths import join
from hyperslab._engine.catalog import DATASET, GROUP
from hyperslab._engine.nodes import DatasetNode
from hyperslab._formats.bp.openpmd import GROUP_TABLE
from hyperslab._formats.bp.write import openpmd
from hyperslab._formats.bp.write.adios2_engine import bindings
from hyperslab._formats.bp.write.attributes import AttributeWriter
from hyperslab._formats.bp.write.folder import BpFolder
from hyperslab._formats.bp.write.rules import BpRules
from hyperslab._formats.bp.write.steps import Bp4Steps, Bp5Steps
from hyperslab._formats.bp.write.variables import Variable, own_variable
from hyperslab._writing.target import DatasetSpec

if TYPE_CHECKING:
    from hyperslab._core import Catalog
    from hyperslab._engine.nodes import Node, OpenRequest, Store
    from hyperslab._formats.bp.store import BpStore
    from hyperslab._ranks.meeting import Ranks
    from hyperslab._writing.target import Commit

#: By a stored operator, the one that later steps get. BP does not record all of its parameters.
_CONTINUATIONS = {"blosc": ("blosc", (("compressor", "zstd"),)), "bzip2": ("bzip2", ())}


class BpTarget(BpRules):
    _steps: Bp4Steps | Bp5Steps | None = None

    def __init__(self, request: OpenRequest, ranks: Ranks) -> None:
        super().__init__(request, ranks)
        if request.mode == "r+":
            raise UnsupportedError(
                f'{request.name}: BP never changes a finished step; mode "a" adds new ones'
            )
        self.scratch_folder = request.path
        #: On rank 0.
        self._folder: BpFolder | None = None
        self._reader_is_stale = False
        self._has_changed = False
        #: The root's attributes that this writer has stored.
        self._root: dict[str, Any] = {}
        try:
            opened = ranks.on_root(self._claim_folder)
            self.format, self.step_count, self._prefix, self.lists_groups = opened
            if self._folder is not None and self.format == "bp4":
                self._steps = Bp4Steps(request, self._folder)
            else:
                self._steps = Bp5Steps(request, ranks)
        except BaseException:
            self.close(together=False, finished=True)
            raise
        self._first_step = self.step_count
        self.existed = self.step_count > 0
        self._attributes = AttributeWriter(self.format, self._stored_attribute)

    def _claim_folder(self) -> tuple[str, int, str | None, bool]:
        request, kept = self.request, self.request.write_options.keep_steps
        if request.format_name == "bp4":
            self._check_bp4()
        if kept and not os.path.lexists(request.path):
            raise FileNotFoundError(errno.ENOENT, "There are no steps to keep", request.name)
        folder = self._folder = BpFolder.for_writing(request.name, request.path, request.mode)
        version = folder.files.stored_version()
        format = (
            f"bp{version or 5}" if version or request.format_name == "bp" else request.format_name
        )
        if request.format_name not in ("bp", format):
            raise ValueError(
                f"{request.name} is {format}, so {request.format_name} cannot be added"
            )
        if format == "bp4":
            self._check_bp4()

        steps, damage = (self.reader().step_count, self.reader().damage) if version else (0, None)
        self.close_reader()
        self._has_changed = folder.resume(steps, damage or "", kept)
        if not steps or kept == 0:
            return format, 0, None, False
        found = self.reader().step_count, self._stored_prefix("")
        return format, *found, self._catalog().kind(GROUP_TABLE, None) == GROUP

    def _check_bp4(self) -> None:
        if self.ranks.size > 1:
            raise UnsupportedError(f"{self.request.name}: several ranks can write BP5, but not BP4")
        bindings()

    def _catalog(self) -> Catalog:
        """It may lack this writer's steps."""
        return cast("BpStore", super().reader()).catalog

    def _stored_prefix(self, group: str) -> str | None:
        """Whether the names that are stored begin with a slash, judging by the first variable."""
        catalog = self._catalog()
        if catalog.attribute("", "openPMD", None) is not None:
            return "/"
        for path in (join(group, name) for name in catalog.members(group, None)):
            if (name := _stored_name(catalog, path)) is not None:
                return "/" if name.startswith("/") else ""
            if (prefix := self._stored_prefix(path)) is not None:
                return prefix
        return None if group else ""

    def _stored_attribute(self, path: str) -> Any:
        owner, _, name = path.rpartition("/")
        return (
            self._catalog().attribute(owner, name, self._first_step - 1) if self.existed else None
        )

    def reader(self) -> Store:
        if self._reader is not None and self._reader_is_stale:
            self._reader.refresh()
        self._reader_is_stale = False
        return super().reader()

    def stored(self, path: str) -> Node | None:
        node, reader = super().stored(path), self.reader()
        if isinstance(node, DatasetNode):
            return node.at_step(node.steps()[-1])
        last = reader.root(reader.step_count - 1) if reader.step_count else None
        return (last.find(path) if path and last else last) or node

    def stored_spec(self, path: str, node: DatasetNode) -> DatasetSpec | None:
        if node.shape is None and not node.is_local:
            return DatasetSpec((0,), node.dtype, is_empty=True)
        shape = (0,) * len(node.table().shape) if node.shape is None else node.shape
        properties: dict[str, Any] = {} if node.is_local else {"maxshape": (None,) * len(shape)}
        options = {}
        if self._steps is not None and self._steps.has_operator(self._spell(path)):
            options["operator"] = _CONTINUATIONS.get(
                node.storage_property("compression"), ("null", ())
            )
            properties["compression"] = options["operator"][0]
        return DatasetSpec(shape, node.dtype, properties, options, is_local=node.is_local)

    def commit(self, commit: Commit) -> None:
        assert self._steps is not None
        changes, prefix, lists_groups = commit.changes, self._prefix, self.lists_groups
        root = self._root | changes.attributes.get("", {})
        if prefix is None:
            # openPMD's readers look for names with a leading slash, and all others for none.
            prefix = "/" if "openPMD" in root else ""
            lists_groups = bool(prefix) and openpmd.wants_group_table(changes)
        attributes: dict[str, Any] = {}

        def content() -> tuple[list[Variable], dict[str, Any]]:
            if self.ranks.rank == 0:
                is_openpmd = "openPMD" in root or self._stored_attribute("openPMD") is not None
                attributes.update(
                    self._attributes.of_step(
                        changes, prefix, lists_groups=lists_groups, is_openpmd=is_openpmd
                    )
                )
                if prefix:
                    attributes.update(self._openpmd(commit, root, lists_groups))
            variables = self._variables(commit, prefix)
            for path, variable in variables.items():
                if variable.needs_padding:
                    variable.pad(widths.get(path) or 1)
            return list(variables.values()), attributes

        widths = self._text_widths(commit)
        self._has_changed = self._reader_is_stale = True
        self._steps.write(self.step_count, content, commit.scratch)
        self._attributes.settle(attributes)
        self._prefix, self.lists_groups, self._root = prefix, lists_groups, root
        self.step_count += 1

    def _openpmd(self, commit: Commit, root: dict[str, Any], lists_groups: bool) -> dict[str, Any]:
        def of_root(name: str) -> Any:
            return (
                self.shown_attribute(root[name]) if name in root else self._stored_attribute(name)
            )

        return openpmd.bookkeeping(
            commit.changes, self.step_count, of_root, has_group_table=lists_groups
        )

    def _variables(self, commit: Commit, prefix: str) -> dict[str, Variable]:
        own = partial(own_variable, commit, rank=self.ranks.rank)
        found = ((path, own(path, self._spell(path, prefix))) for path in commit.changes.datasets)
        return {path: variable for path, variable in found if variable is not None}

    def _text_widths(self, commit: Commit) -> dict[str, int]:
        """The longest string that any rank has in each dataset. Collective."""
        paths = [path for path, spec in commit.changes.datasets.items() if spec.dtype.hasobject]

        def own_widths() -> list[int]:
            variables = (own_variable(commit, path, path, self.ranks.rank) for path in paths)
            return [variable.longest_text() if variable else 0 for variable in variables]

        if not paths:
            return {}
        widths = self.ranks.decide(own_widths, lambda ranks: [*map(max, zip(*ranks, strict=True))])
        return dict(zip(paths, widths, strict=True))

    def _spell(self, path: str, prefix: str = "") -> str:
        return (self.existed and _stored_name(self._catalog(), path)) or prefix + path

    def close(self, *, together: bool, finished: bool) -> None:
        self.close_reader()
        try:
            if together:
                self.ranks.decide(self._close_steps, lambda _: self._release_folder(finished))
        finally:
            with suppress(OSError):
                self._close_steps()
            self._release_folder(finished)

    def _close_steps(self) -> None:
        steps, self._steps = self._steps, None
        if steps is not None:
            steps.close()

    def _release_folder(self, finished: bool) -> None:
        folder, self._folder = self._folder, None
        if folder is not None:
            try:
                if self._has_changed or not finished:
                    with suppress(OSError):
                        folder.files.set_active(not finished)
                        if self.request.write_options.sync:
                            folder.files.sync()
            finally:
                folder.release()


def _stored_name(catalog: Catalog, path: str) -> str | None:
    entry = catalog.find(path, None)
    return catalog.stored_name(entry[1]) if entry is not None and entry[0] == DATASET else None
