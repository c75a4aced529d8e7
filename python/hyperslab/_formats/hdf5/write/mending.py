"""What HDF5's own copy to another file leaves null or dangling, made to work."""

from __future__ import annotations

import posixpath
from contextlib import suppress
from typing import Any

from hyperslab._base.real_h5py import h5py
from hyperslab._formats.hdf5.h5py_calls import decode, encode
from hyperslab._formats.hdf5.write.references import (
    SCALED,
    SCALES,
    References,
    has_pointer_fill,
    has_references,
    is_flat,
)


def mend_copy(original: Any, copy: Any, *, is_expanded: bool) -> None:
    """If it `is_expanded`, HDF5 has followed the references, though not those of scales."""
    if original.id.fileno == copy.id.fileno:
        return
    library, names = h5py(), [b"."]
    if isinstance(copy, library.Group):
        library.h5o.visit(copy.id, names.append)
    file, top = copy.file, encode(decode(copy.name))

    def paths(wanted: list[bytes]) -> list[tuple[Any, bytes]]:
        olds = (original if name == b"." else original.get(name) for name in wanted)
        news = (posixpath.normpath(posixpath.join(top, name)) for name in wanted)
        return [(old, new) for old, new in zip(olds, news, strict=True) if old is not None]

    pointing = paths([name for name in names if _may_point(library.h5o.open(copy.id, name))])
    if not pointing:
        return
    references = References(file)
    for old, path in paths(names):
        references.add(old, path)
    rebuilt = {path: _rebuild(old, file, path) for old, path in pointing if _needs_rebuilding(old)}
    for old, path in pointing:
        new = file[path]
        has_cells = isinstance(new, library.Dataset) and has_references(new.id.get_type())
        if path in rebuilt or (has_cells and not is_expanded):
            references.copy_cells(old, new)
        own = rebuilt.get(path) or [decode(name) for name in new.attrs]
        kept = is_expanded and path not in rebuilt
        # Unless some stay, all are made again, so that their order does.
        for name in [name for name in own if not kept or name in (SCALES, SCALED)]:
            if path not in rebuilt:
                library.h5a.delete(new.id, encode(name))
            references.copy_attribute(old, new, name, lambda stored: stored.copy())
    for old, path in pointing:
        if isinstance(old, library.Dataset):
            _attach_earlier_copies(references, old, file[path])


def _may_point(identifier: Any) -> bool:
    library = h5py()
    if isinstance(identifier, library.h5d.DatasetID) and not is_flat(identifier.get_type()):
        return True
    count = library.h5a.get_num_attrs(identifier)
    return any(
        has_references(library.h5a.open(identifier, index=i).get_type()) for i in range(count)
    )


def _needs_rebuilding(original: Any) -> bool:
    return isinstance(original, h5py().Dataset) and has_pointer_fill(original)


def _rebuild(original: Any, file: Any, path: bytes) -> list[str]:
    """Makes an empty dataset in place of the copy. Returns the attributes that the copy had."""
    h5a, copied = h5py().h5a, file[path].id
    names = [name for name in map(decode, original.attrs) if h5a.exists(copied, encode(name))]
    del file[path]
    stored = original.id
    h5py().h5d.create(
        file.id, path, stored.get_type().copy(), stored.get_space(), stored.get_create_plist()
    )
    return names


def _attach_earlier_copies(references: References, old: Any, new: Any) -> None:
    """Members are often copied one by one. A dataset and its scale then meet at the later copy."""

    def copy_of(reference: Any) -> Any:
        other = old.file[reference]
        if references.path_of(other.id) is not None or other.name is None:
            return None
        place = posixpath.relpath(other.name, posixpath.dirname(old.name))
        found = new.file.get(posixpath.normpath(posixpath.join(posixpath.dirname(new.name), place)))
        return found if isinstance(found, h5py().Dataset) and found.shape == other.shape else None

    with suppress(KeyError, ValueError):  # The original's references may dangle.
        for axis, scales in enumerate(old.attrs.get(SCALES, ())):
            for scale in map(copy_of, scales):
                if scale is not None and scale.is_scale:
                    new.dims[axis].attach_scale(scale)
        for reference, axis in old.attrs.get(SCALED, ()) if new.is_scale else ():
            if (dataset := copy_of(reference)) is not None:
                dataset.dims[axis].attach_scale(new)
