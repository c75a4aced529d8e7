"""The private modules that pickles of earlier releases name, and where their content is now."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_MODULES = {
    "_blocks": "_objects.blocks",
    "_coverage": "_engine.coverage",
    "_dataset_views": "_objects.dataset_views",
    "_file": "_objects.file",
    "_formats.detect": "_base.errors",
    "_group": "_objects.group_views",
    "_history": "_objects.history",
    "_object": "_objects.object",
    "_ranks.dask_arrays": "_interop.dask_arrays",
    "_selection": "_base.selection",
    "_writing.bp_engine": "_formats.bp.write.adios2_engine",
    "_writing.bp_folder": "_formats.bp.write.folder",
    "_writing.bp_types": "_formats.bp.write.types",
    "_writing.team": "_ranks.meeting",
    "_xarray": "_interop.xarray_arrays",
    "openpmd._layouts": "openpmd._run",
}
_NAMES = {
    "_FolderError": "FolderError",
    "_Items": "Items",
    "_Keys": "Keys",
    "_Values": "Values",
    "_LazyArray": "LazyArray",
    "OneFile": "Run",
    "FilePerIteration": "Run",
}


class _Aliases:
    """An importer. It is asked last, so only for modules that do not exist."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        is_moved = package == "hyperslab" and old in _MODULES
        return ModuleSpec(name, self) if is_moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, alias: ModuleType) -> None:
        content = vars(import_module(f"hyperslab.{_MODULES[alias.__name__.partition('.')[2]]}"))
        vars(alias).update({name: content[name] for name in content if name[:2] != "__"})
        vars(alias).update({old: content[new] for old, new in _NAMES.items() if new in content})


sys.meta_path.append(_Aliases())
