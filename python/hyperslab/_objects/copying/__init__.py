"""The one copy between files of any format, behind `Group.copy` and ``hyperslab convert``.

A tree is listed as `entries`, the `gaps` of each dataset are judged before anything is written, and
a `Copier` hands the cells to a `Sink` in pieces, on one rank or on all.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from hyperslab._base import paths
from hyperslab._base.errors import Error, UnsupportedError
from hyperslab._engine.format import Format
from hyperslab._objects.copying.copier import Copier
from hyperslab._objects.copying.entries import Walk
from hyperslab._objects.copying.gaps import GapRule
from hyperslab._objects.copying.tree_sink import TreeSink
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.group import Group
from hyperslab._objects.object import Object
from hyperslab._writing.target import FILTER_PROPERTIES


def copy_member(
    source: Any,
    group: Group,
    name: str,
    shallow: bool,
    expansions: tuple[bool, bool, bool],
    without_attrs: bool,
    exclude: Sequence[str],
) -> None:
    """`Group.copy`. Between two files that h5py has open, it is h5py's."""
    node, path = group._resolve_for_edit(name)
    h5py_source = source._node.h5py_object() if isinstance(source, Object) else source
    if h5py_source is not None and (h5py_group := node.h5py_object()) is not None:
        node.store.note_change()
        h5py_group.copy(h5py_source, h5py_group, path, shallow, *expansions, without_attrs)
        if exclude:
            _remove_excluded(h5py_group[path], exclude)
        node.store.format.mend_copy(h5py_source, h5py_group[path], expansions[2])
        return
    if not isinstance(source, Group | Dataset):
        raise UnsupportedError(f"{group._label}: named types need HDF5 and a single rank")
    target = paths.join(group._resolve(name)[0]._name, path)
    if source.file is group.file and target.startswith(source._name.rstrip("/") + "/"):
        raise UnsupportedError(f"{source._label} cannot be copied into itself")
    walk = Walk(
        levels=1 if shallow else -1,
        with_attrs=not without_attrs,
        keeps_links=group._format.has_soft_links
        and not (expansions[0] or source._format.has_links),
        keeps_strings=group._format.blurs_strings,
        is_excluded=lambda path: paths.is_named(path, exclude),
    )
    _copy(source, group, name, walk)


def _remove_excluded(copy: Any, exclude: Sequence[str]) -> None:
    """From h5py's object, and all below it."""
    names: list[str] = []
    if hasattr(copy, "visit_links"):
        copy.visit_links(names.append)
    for name in reversed(names):
        if paths.is_named(name, exclude):
            del copy[name]
    owners = {"": copy}
    if names:
        copy.visititems(owners.__setitem__)
    for path, owner in owners.items():
        for name in list(owner.attrs):
            if paths.is_named(paths.join(path, paths.as_text(name)), exclude):
                del owner.attrs[name]


def _copy(source: Group | Dataset, group: Group, name: str, walk: Walk) -> None:
    """By this rank alone. If it fails, what it has made is removed again."""
    entries = list(walk.entries(source))
    rule = GapRule(group._format, tries_to_keep=True)
    for entry in entries:
        if entry.dataset is not None:
            rule.judge(entry.dataset)
    is_new = name not in group
    try:
        if not isinstance(source, Dataset):
            group.create_group(name)
        copier = Copier(TreeSink(group), rule)
        copier.copy(entries, name)
        if findings := copier.findings():
            raise UnsupportedError(
                f"{source._label}: the copy cannot hold {'; '.join(findings)}. exclude= leaves "
                "names out"
            )
    except BaseException:
        if is_new:
            with suppress(Error, KeyError, OSError):
                del group[name]
        raise


def options_like(dataset: Dataset, format: Format) -> dict[str, Any]:
    """The arguments of `create_dataset` for a dataset like this one, in a file of some format."""
    options: dict[str, Any] = {"shape": dataset.shape, "dtype": dataset.dtype}
    if format.has_storage_options and dataset._format.has_storage_options:
        options.update({name: getattr(dataset, name) for name in FILTER_PROPERTIES})
    if dataset.maxshape != dataset.shape:
        options["maxshape"] = dataset.maxshape
    if dataset.dtype.kind in "biufc" and dataset.shape is not None and dataset.fillvalue != 0:
        options["fillvalue"] = dataset.fillvalue
    return options
