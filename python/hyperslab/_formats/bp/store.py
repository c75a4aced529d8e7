"""An open BP dataset."""

from __future__ import annotations

from hyperslab._core import bp
from hyperslab._formats.base import GroupNode, Node, OpenRequest, Store
from hyperslab._formats.bp.conventions import Conventions
from hyperslab._formats.bp.nodes import BpDataset, BpGroup
from hyperslab._formats.bp.openpmd import openpmd_conventions
from hyperslab._ranks import on_root

# Datasets keep their tables, so that ``f[name][i]`` in a loop builds each once. A walk through many
# steps must not pile them up.
_KEPT_DATASETS = 1024


def _conventions_of(reader: bp.Reader) -> Conventions:
    if reader.is_group("__hyperslab__", None):
        from hyperslab._writing.bp_conventions import WrittenConventions

        return WrittenConventions(reader)
    return openpmd_conventions(reader) or Conventions(reader)


class BpStore(Store):
    has_steps = True

    def __init__(self, request: OpenRequest) -> None:
        super().__init__(request)
        self._comm = request.comm
        shared = self._comm is not None and self._comm.Get_size() > 1
        self._loader = bp.MetadataLoader(self.storage, self.path, shared)
        self.reader = bp.Reader(self.storage, self.path, self._load())
        self._take_stock()

    def _load(self) -> bp.Metadata:
        return on_root(self._comm, self._loader.load)

    def _take_stock(self) -> None:
        version, self.step_count, self.writer_active, damage = self.reader.status()
        self.format = f"bp{version}"
        self.damage = damage or None
        self.conventions = _conventions_of(self.reader)
        self._datasets: dict[tuple[str, int | None], BpDataset] = {}

    def root(self, step: int | None) -> GroupNode:
        return BpGroup(self, "", step)

    def node(self, path: str, step: int | None) -> Node | None:
        """The dataset or group at a path from the root."""
        if known := self._datasets.get((path, step)):
            return known
        conventions = self.conventions
        if path.partition("/")[0] in conventions.hidden:
            return None
        variable = conventions.variable(path, step)
        if variable is not None:
            if len(self._datasets) >= _KEPT_DATASETS:
                self._datasets.clear()
            dataset = self._datasets[path, step] = BpDataset(self, path, variable, step)
            return dataset
        return BpGroup(self, path, step) if conventions.has_group(path, step) else None

    def refresh(self) -> None:
        self.reader.extend(self._load())
        self._take_stock()

    def close(self) -> None:
        super().close()
        self.reader.close()
        self._datasets.clear()


def open_store(request: OpenRequest) -> Store:
    return BpStore(request)
