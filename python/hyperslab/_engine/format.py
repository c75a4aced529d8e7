"""The properties of a format, which are all that the layers above may know of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from hyperslab._engine.catalog import CatalogStore

if TYPE_CHECKING:
    from hyperslab._engine.nodes import OpenRequest, Store
    from hyperslab._writing.sink import Clone, CloneRequest, Sink, SinkRequest


@dataclass(frozen=True)
class Format:
    """The defaults suit a format that the core's catalogue reads all of, and nothing writes."""

    # These two come from the core's registry.
    name: str = ""
    has_steps: bool = False

    #: An object can have several paths, and a link can lead nowhere or to another file.
    has_links: bool = False
    #: A link can name a path in the same file.
    has_soft_links: bool = False
    #: All string attributes read as bytes. `Node.attribute_dtype` tells which were `str`.
    blurs_strings: bool = False
    has_dimension_scales: bool = False
    #: A dataset records h5py's `chunks`, filters, `maxshape` and `fillvalue`.
    has_storage_options: bool = False
    #: Slashes in the name of an attribute lead to another object.
    has_attribute_paths: bool = True
    #: The smallest part of an array that it can record as never written. With "cell", blocks lie
    #: wherever their writers put them.
    gap_unit: Literal["cell", "chunk"] | None = None
    holds_one_array: bool = False
    #: If a dataset is a folder, the file that each of them has.
    index_name: str | None = None

    open_reader: Callable[[OpenRequest], Store] = CatalogStore

    #: The names, with or without a version, under which `File` writes it.
    written_as: tuple[str, ...] = ()
    open_writer: Callable[[OpenRequest], Store] | None = None
    #: `open_writer` takes file objects, and h5py's drivers, with which it also reads.
    takes_drivers: bool = False
    #: Locks a dataset's folder. The result has the dataset's `parts()`, and `release()`.
    claim_folder: Callable[[str, str], Any] | None = None

    # For copies into it.
    #: Options of `File` under which it holds the most.
    copy_options: Mapping[str, Any] = field(default_factory=dict)
    #: Of `written_as`, those in which openPMD-api mixes up the steps of a dataset that some lack.
    miscounts_steps: tuple[str, ...] = ()
    #: If `File` does not write it.
    open_sink: Callable[[SinkRequest], Sink] | None = None
    #: All that the sink takes.
    compressions: tuple[str, ...] = ()
    #: h5py's options for a compressor's name and settings, if they are not just those.
    compression_options: Callable[[str, Any], dict[str, Any]] = lambda name, settings: {
        "compression": name,
        "compression_opts": settings,
    }
    #: Makes a file at a path whose objects are those of files of this format, but for some cells.
    clone: Callable[[CloneRequest], Clone] | None = None
    #: After the library's own copy: makes what referred to the originals refer to the copies.
    mend_copy: Callable[[Any, Any, bool], None] = lambda original, copy, is_expanded: None
