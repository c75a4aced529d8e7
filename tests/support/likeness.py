"""All that HDF5 stores about a file's objects, for comparing a copy with its source."""

import h5py
import numpy as np


def _plain(value, file):
    """With references as the paths that they lead to."""
    if isinstance(value, h5py.Reference):
        if not value:
            return None
        is_region = isinstance(value, h5py.RegionReference)
        target = file[value]
        return _first_name(target), target[value].tolist() if is_region else None
    if isinstance(value, h5py.Empty) or not isinstance(value, np.ndarray | np.void):
        return repr(value)
    array = np.asarray(value)
    if array.dtype.names:
        return [_plain(array[name], file) for name in array.dtype.names]
    if array.dtype.kind == "O":
        return array.shape, [_plain(cell, file) for cell in array.flat]
    return array.shape, repr(array.tolist()) if array.dtype.char in "gG" else array.tobytes()


def _first_name(item):
    return item.file.visititems(lambda path, other: path if other == item else None) or "/"


def _type(stored):
    return stored.committed(), stored.copy()


def likeness(file, *, storage=True):
    found, seen = {"": file.userblock_size}, {}

    def add(path, item):
        if seen.setdefault(item, path) != path:
            found[path] = "the same as", seen[item]
            return
        found[path] = own = {"attributes": list(item.attrs)}
        for name in item.attrs:
            own["@", name] = (
                _type(item.attrs.get_id(name).get_type()),
                _plain(item.attrs[name], file),
            )
        if isinstance(item, h5py.Dataset):
            own["cells"] = _type(item.id.get_type()), item.maxshape, _plain(item[()], file)
            if storage:
                own["storage"] = item.chunks, item.filter_ids, item.id.get_storage_size() > 0
        elif isinstance(item, h5py.Datatype):
            own["type"] = _type(item.id)
        else:
            own["members"] = list(item)
            for name in item:
                link = item.get(name, getlink=True)
                if isinstance(link, h5py.SoftLink):
                    found[f"{path}/{name}"] = link.path
                else:
                    add(f"{path}/{name}", item[name])

    add("root", file["/"])
    return found
