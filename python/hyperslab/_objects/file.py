"""Files."""

from __future__ import annotations

import operator
import os
from collections.abc import Sequence
from typing import Any, Self, overload
from weakref import WeakValueDictionary

from hyperslab import _core, _formats, _ranks, _sources
from hyperslab._base.errors import CorruptFileError, Error, warn
from hyperslab._base.policy import OnGap, OnOverlap, check_choices
from hyperslab._engine.nodes import Store
from hyperslab._objects.group import Group
from hyperslab._objects.object import from_h5py

_MODES = {"r": "r", "r+": "r+", "w": "w", "x": "x", "w-": "x", "a": "a"}


class File(Group):
    """A BP, HDF5, .npy or .npz file, told apart by content, and its root group.

    Args:
        name: The path. For BP, the dataset's folder or any file in it. A binary file object can
            stand for a single file.
        mode: ``"r"`` reads. ``"w"`` replaces, ``"x"`` makes a new file, ``"a"`` appends, and
            ``"r+"`` changes an HDF5 file.
        step: Show this step alone. By default each name is shown at the first step that holds it.
        comm: An mpi4py communicator. Opening and closing are then collective.
        on_gap: The default of `Dataset.read`. Without it, BP raises, and HDF5 warns unless the
            dataset declares a fill value. When writing: what to do about cells left unwritten.
        on_overlap: The default of `Dataset.read`.
        threads: For reading and decoding. By default the CPUs that this process may use, shared
            among the ranks of its node.
        format: ``"bp3"``, ``"bp4"``, ``"bp5"``, ``"hdf5"``, ``"npy"`` or ``"npz"``. A new file's
            format follows its suffix by default.
        filesystem: An fsspec file system in which to read `name`, such as an archive or an object
            store. Needs the extra ``fsspec``.
        h5py_options: Passed to h5py for HDF5 files, such as ``libver``.

    >>> with hs.File("sim.bp", step=3) as f:
    ...     plane = f["fields/E"][0]
    """

    __module__ = "hyperslab"
    _closed = True
    #: By store, the files that external links have led to. All of those share it.
    _linked: WeakValueDictionary[int, File] | None = None
    driver = from_h5py("driver")
    in_memory = from_h5py("in_memory")
    libver = from_h5py("libver")
    meta_block_size = from_h5py("meta_block_size")
    swmr_mode = from_h5py("swmr_mode")
    userblock_size = from_h5py("userblock_size")

    def __init__(
        self,
        name: str | bytes | os.PathLike[Any] | Any,
        mode: str = "r",
        *,
        step: int | None = None,
        comm: Any = None,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap = "warn",
        threads: int | None = None,
        format: str | None = None,
        filesystem: Any = None,
        **h5py_options: Any,
    ) -> None:
        if h5py_options.get("driver") == "mpio":
            del h5py_options["driver"]
            h5py_options.pop("info", None)
            comm = _ranks.world() if comm is None else comm
        with _ranks.together(comm) as same:
            shared_threads = _ranks.shared_threads(comm)
            _check_arguments(mode, step, threads)
            check_choices(on_gap, on_overlap)
            _formats.check_options(format, h5py_options)
            text = _sources.name_of(name)
            path, files = _sources.locate(name, filesystem, one_thread=threads == 1)
            same.update(call="File", name=text, mode=mode, step=step, format=format)

        self._comm = comm
        self._given_on_gap = on_gap
        self._on_gap = on_gap if mode == "r" else on_gap or "fill"
        self._on_overlap = on_overlap or "warn"
        self._given_threads = threads
        self._threads = min(threads or shared_threads, 1 << 16)
        self._store = _formats.open_store(
            text,
            path,
            files,
            _MODES[mode],
            format,
            comm=comm,
            on_gap=on_gap,
            on_overlap=self._on_overlap,
            h5py_options=h5py_options,
            threads=self._threads,
        )
        try:
            with _ranks.together(comm):
                # No `_file`: without a reference to itself, a dropped file is freed at once.
                self._step = None if step is None else self._check_step(step)
                self._name = "/"
                self._node = self._store.root(self._step)
                if self.damage and step is None and (comm is None or comm.rank == 0):
                    kept = f"only the first {self._store.step_count} steps can be read"
                    warn(f"{self.filename}: {kept}: {self.damage}", RuntimeWarning)
        except BaseException:
            self._store.close()
            raise
        self._closed = False

    @property
    def file(self) -> File:
        """This file."""
        return self

    @property
    def filename(self) -> str:
        """The path, as it was given."""
        return self._store.name

    @property
    def mode(self) -> str:
        """``"r"``, or ``"r+"`` if it is open for writing."""
        return "r+" if self._store.writable else "r"

    @property
    def format(self) -> str:
        """``"bp3"``, ``"bp4"``, ``"bp5"``, ``"hdf5"``, ``"npy"`` or ``"npz"``."""
        return self._store.format_name

    @property
    def comm(self) -> Any:
        """The communicator that it was opened with, or None."""
        return self._comm

    @property
    def threads(self) -> int:
        """The most threads that a read uses."""
        return self._threads or _core.default_threads(0)

    @property
    def steps(self) -> Steps:
        """The root group of each finished step. HDF5 and NumPy files have one.

        >>> energies = [step["energy"][()] for step in f.steps]
        """
        self._check_open()
        return Steps(self)

    @property
    def writer_active(self) -> bool:
        """The file is marked as unfinished: its writer is still running, was killed or failed."""
        return self._store.writer_active

    @property
    def damage(self) -> str | None:
        """What is wrong with the metadata, if only the steps before the damage can be read."""
        return self._store.damage

    @property
    def counters(self) -> dict[str, int]:
        """This process's work on the file so far.

        The keys are ``requests`` and ``bytes_read`` (of array data), ``blocks_decoded``,
        ``sections_decoded``, ``cache_hits``, ``metadata_bytes`` and ``tables_built``. A large
        Blosc block is decoded by sections, and counts as a block when its first one is.
        """
        return self._store.storage.counters()

    def refresh(self) -> None:
        """Pick up the steps that a running writer has finished since. Collective with `comm`."""
        with _ranks.together(self._comm) as same:
            self._check_open()
            same.update(call="refresh")
        self._store.refresh()
        self._node = self._store.root(self._step)

    def end_step(self) -> None:
        """Finish a step of a BP file that is open for writing. Collective with `comm`."""
        self._check_open()
        self._store.end_step()

    def flush(self) -> None:
        """Hand what was written to the operating system."""
        self._check_open()
        self._store.flush()

    def close(self) -> None:
        """Close the file, after which its groups and datasets raise ValueError.

        If what was written cannot be stored, this raises. The file then stays open, and a later
        call stores it if the cause has passed.
        """
        if self._closed:
            return
        self._closed = True
        try:
            self._store.close()
        finally:
            self._closed = not self._store.stays_open
            for file in list((self._linked or {}).values()):
                file._closed |= file._store.is_closed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._store.block_ending = (exception[1] if exception else None,)
        try:
            self.close()
        finally:
            self._store.block_ending = None

    def _linked_file(self, store: Store) -> File:
        """The file that an external link leads to, with this one's options."""
        if self._linked is None:
            self._linked = WeakValueDictionary({id(self._store): self})
        if (file := self._linked.get(id(store))) is None:
            file = self._linked[id(store)] = File.__new__(File)
            vars(file).update(vars(self), _store=store, _node=store.root(None), _closed=False)
        return file

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError(f"{self.filename} is closed")

    def _check_step(self, step: int) -> int:
        store, step = self._store, operator.index(step)
        if -store.step_count <= step < store.step_count:
            return step % store.step_count
        message = f"{store.name} has no step {step}: it has {store.step_count} finished steps"
        if store.damage:
            raise _LostStepError(f"{message} before its metadata breaks off: {store.damage}")
        unclosed = ", and its writer is still running or was killed" if store.writer_active else ""
        raise _NoStepError(message + unclosed)

    def _root_at(self, step: int | None) -> Group:
        self._check_open()
        return self if step == self._step else Group(self, step, "/", self._store.root(step))

    def _h5py_object(self) -> Any:
        root = self._node.h5py_object()
        return None if root is None else root.file

    def __reduce__(self) -> tuple[Any, ...]:
        self._check_open()
        if self._store.writable or not self._store.has_path:
            raise TypeError(f"{self.filename}: only a file that is read by path can be pickled")
        options: dict[str, Any] = {"on_gap": self._on_gap, "on_overlap": self._on_overlap}
        if self._store.filesystem is not None:
            options["filesystem"] = self._store.filesystem
        return _reopen, (self._store.path, self._step, self._given_threads, options)

    def __repr__(self) -> str:
        if self._closed:
            return "<closed hyperslab.File>"
        details = f"{self.format}, mode {self.mode}{self._describe_step()}"
        return f"<hyperslab.File {self.filename!r} ({details})>"


def _check_arguments(mode: str, step: int | None, threads: int | None) -> None:
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {', '.join(_MODES)}, not {mode!r}")
    if threads is not None and operator.index(threads) < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    if step is not None and mode != "r":
        raise ValueError("step= is for reading; a writer ends its steps with end_step()")


def _reopen(path: str, step: int | None, threads: int | None, options: dict[str, Any]) -> File:
    return File(path, step=step, threads=threads, **options)


class _NoStepError(Error, IndexError):
    pass


class _LostStepError(CorruptFileError, IndexError):
    pass


class Steps(Sequence[Group]):
    """The root groups of a file's finished steps. It grows with `File.refresh`."""

    def __init__(self, file: File) -> None:
        self._file = file

    def __len__(self) -> int:
        return self._file._store.step_count

    @overload
    def __getitem__(self, index: int) -> Group: ...
    @overload
    def __getitem__(self, index: slice) -> list[Group]: ...
    def __getitem__(self, index: int | slice) -> Group | list[Group]:
        if isinstance(index, slice):
            return [self[step] for step in range(len(self))[index]]
        return self._file._root_at(self._file._check_step(index))["/"]  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<{len(self)} steps of {self._file.filename!r}>"


class Writer(File):
    """``File(name, "w")``."""

    __module__ = "hyperslab"

    def __init__(self, name: str | bytes | os.PathLike[Any], **options: Any) -> None:
        super().__init__(name, "w", **options)


def is_hdf5(path: str | bytes | os.PathLike[Any]) -> bool:
    """Whether `File` opens this path, in any format. The name is h5py's, so ported scripts work."""
    try:
        File(path).close()
    except (OSError, Error):
        return False
    return True
