"""The sources of virtual datasets. Importing this imports h5py."""

from __future__ import annotations

from typing import Any

from hyperslab._base.errors import UnsupportedError
from hyperslab._base.real_h5py import h5py
from hyperslab._objects.dataset import Dataset


class VirtualSource(h5py().VirtualSource):  # type: ignore[misc]
    """h5py's, which here also takes a `Dataset` of an HDF5 file for its only argument."""

    __module__ = "hyperslab"

    def __init__(
        self,
        path_or_dataset: Any,
        name: Any = None,
        shape: Any = None,
        dtype: Any = None,
        maxshape: Any = None,
    ) -> None:
        source, described = path_or_dataset, (name, shape, dtype, maxshape)
        if isinstance(source, Dataset | h5py().Dataset):
            if any(value is not None for value in described):
                raise TypeError("with a dataset, VirtualSource takes no other argument")
            if isinstance(source, Dataset):
                source = _in_hdf5(source)
            described = source.name, source.shape, source.dtype, source.maxshape
            source = source.file.filename
        super().__init__(source, *described)


def _in_hdf5(dataset: Dataset) -> Any:
    """What has the names that are stored, which in a series are not those that are shown."""
    store = dataset._node.store
    if not store.file_format.has_storage_options:
        raise UnsupportedError(f"{dataset._label}: a virtual source must be in an HDF5 file")
    return dataset._lent_object() if store.is_series else dataset
