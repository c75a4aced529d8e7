"""Files."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Self
from weakref import WeakValueDictionary

from hyperslab import _core, _formats, _ranks, _sources
from hyperslab._base.errors import CorruptFileError, Error, UnfinishedError, warn
from hyperslab._base.policy import OnGap, OnOverlap, check_choices
from hyperslab._base.real_h5py import h5py
from hyperslab._engine.nodes import Store, WriteOptions
from hyperslab._objects import identifiers
from hyperslab._objects.attrs import AttributeManager
from hyperslab._objects.dataset import Dataset
from hyperslab._objects.follow import Patience, follow
from hyperslab._objects.group import Group
from hyperslab._objects.object import Classes, Object, from_h5py
from hyperslab._objects.steps import Steps
from hyperslab._series import open_run
from hyperslab._series.files import Opener, Source

_MODES = {"r": "r", "r+": "r+", "w": "w", "x": "x", "w-": "x", "a": "a"}


class File(Group):
    """A BP, HDF5, .npy or .npz file, told apart by content, or a series; and its root group.

    Args:
        name: The path. For BP, the dataset's folder or any file in it. A binary file object can
            stand for a single file. A series is a pattern with ``%T`` for the iteration, the folder
            of its files, or a .pmd file. The `id` of an open object stands for its file.
        mode: ``"r"`` reads. ``"w"`` replaces, ``"x"`` makes a new file, ``"a"`` appends, and
            ``"r+"`` changes an HDF5 file.
        step: Show this step alone. By default each name is shown at the first step that holds it.
        series: True reads a single file as a series too: its steps are then the iterations, and
            each has the group ``data``, in every openPMD encoding. False takes only single files.
        comm: An mpi4py communicator. Opening and closing are then collective.
        on_gap: The default of `Dataset.read`. Without it, BP raises, and HDF5 warns unless the
            dataset declares a fill value. When writing: what to do about cells left unwritten.
        on_overlap: The default of `Dataset.read`.
        fill_value: The default of `Dataset.read`, with which gaps are filled unless `on_gap` says
            otherwise. The gaps of a dataset whose type cannot hold it raise.
        threads: For reading, decoding and encoding. By default the CPUs that this process may use,
            shared among the ranks of its node.
        format: ``"bp3"``, ``"bp4"``, ``"bp5"``, ``"hdf5"``, ``"npy"`` or ``"npz"``. A new file's
            format follows its suffix by default.
        filesystem: An fsspec file system in which to read `name`, such as an archive or an object
            store. Needs the extra ``fsspec``.
        subfiles: The most data files that the ranks write in BP5. By default each has its own.
        sync: A finished BP step, or a flushed HDF5 file, is on the disk when the call returns.
        keep_steps: With ``"a"``, cut a BP dataset back to so many steps first, as for a restart.
        h5py_options: Passed to h5py for HDF5 files, such as ``libver``. They may follow `mode`
            by position, in h5py's order.

    >>> with hs.File("sim.bp", step=3) as f:
    ...     plane = f["fields/E"][0]
    """

    __module__ = "hyperslab"
    _closed = True
    #: The last files of a series are steps even while they are unfinished.
    _shows_unfinished = False
    #: Reading ignores those options, so that one set serves for writing and for reading.
    _modes_without_new_file_options: tuple[str, ...] = ("r+",)
    #: By store, the files that external links have led to. All of those share it.
    _linked: WeakValueDictionary[int, File] | None = None
    #: By their own `id`, the files that were made from an identifier of this one, and this one.
    _twins: WeakValueDictionary[int, File] | None = None
    libver = from_h5py("libver")
    meta_block_size = from_h5py("meta_block_size")
    swmr_mode = from_h5py("swmr_mode", False)
    userblock_size = from_h5py("userblock_size", 0)

    def __init__(
        self,
        name: str | bytes | os.PathLike[Any] | Any,
        mode: str = "r",
        *h5py_arguments: Any,
        step: int | None = None,
        series: bool | None = None,
        comm: Any = None,
        on_gap: OnGap | None = None,
        on_overlap: OnOverlap = "warn",
        fill_value: Any = None,
        threads: int | None = None,
        format: str | None = None,
        filesystem: Any = None,
        subfiles: int | None = None,
        sync: bool = False,
        keep_steps: int | None = None,
        **h5py_options: Any,
    ) -> None:
        handle = None
        if type(name) is not str and identifiers.is_identifier(name):
            if (owner := identifiers.owner_of(name)) is not None:
                self._share(owner)
                return
            opened = h5py().File(name)
            name, mode, handle = opened.filename, opened.mode, opened.id
        h5py_options = _formats.h5py_options(h5py_arguments, h5py_options)
        if h5py_options.get("driver") == "mpio":
            del h5py_options["driver"]
            h5py_options.pop("info", None)
            comm = _ranks.world() if comm is None else comm
        with _ranks.together(comm) as same:
            shared_threads = _ranks.shared_threads(comm)
            _check_arguments(mode, step, threads)
            if mode != "r" and (series or fill_value is not None):
                raise ValueError("series= and fill_value= are for reading")
            write_options = _write_options(mode, subfiles, sync, keep_steps)
            check_choices(on_gap, on_overlap)
            for option in "userblock_size", "fs_strategy":
                if mode in self._modes_without_new_file_options and h5py_options.get(option):
                    raise ValueError(f"{option}= is only for making a file")
            text = _sources.name_of(name)
            path, files = _sources.locate(name, filesystem, one_thread=threads == 1)
            h5py_options = _formats.checked_options(format, h5py_options, mode, path, files)
            same.update(call="File", name=text, mode=mode, step=step, format=format, series=series)
            if mode != "r":
                same.update(subfiles=subfiles, sync=sync, keep_steps=keep_steps)

        self._comm = comm
        self._given_on_gap = on_gap
        self._on_gap = on_gap if mode == "r" else on_gap or "fill"
        self._on_overlap = on_overlap or "warn"
        self._fill_value = fill_value
        self._given_threads = threads
        self._threads = min(threads or shared_threads, 1 << 16)
        choices = {
            "comm": comm,
            "on_gap": on_gap,
            "on_overlap": self._on_overlap,
            "h5py_options": h5py_options,
            "threads": self._threads,
        }
        if handle is not None:
            self._store = _formats.open_handle(text, mode, handle, **choices)
        elif mode == "r":
            self._open_store = partial(
                open_run,
                Source(text, path),
                Opener(files, format, choices),
                series=series,
                shows_unfinished=self._shows_unfinished,
            )
            self._store = self._open_store()
        else:
            self._store = _formats.open_store(
                text, path, files, _MODES[mode], format, write_options=write_options, **choices
            )
        try:
            with _ranks.together(comm):
                # No `_file`: without a reference to itself, a dropped file is freed at once.
                self._step = None if step is None else self._check_step(step)
                self._found_at = "/"
                self._node = self._store.root(self._step)
                if self.damage and step is None and (comm is None or comm.rank == 0):
                    kept = f"only the first {self._store.step_count} steps can be read"
                    warn(f"{self.filename}: {kept}: {self.damage}", RuntimeWarning)
        except BaseException:
            self._store.close()
            raise
        self._closed = False

    def _share(self, other: File) -> None:
        """Become a second object for an open file. Closing either closes both."""
        if other._twins is None:
            other._twins = WeakValueDictionary({id(other): other})
        vars(self).update(vars(other) | vars(self))
        other._twins[id(self)] = self

    @classmethod
    def in_memory(cls, file_image: Any = None, **h5py_options: Any) -> Self:
        """An HDF5 file that is never stored: a new one, or one from the bytes of a file."""
        return cls(h5py().File.in_memory(file_image, **h5py_options).id)

    @property
    def driver(self) -> str:
        """h5py's name for the way to the file. It is ``"mpio"`` with a `comm`."""
        if self._comm is not None:
            return "mpio"
        original = self._lent_object()
        return "sec2" if original is None else str(original.driver)

    @property
    def file(self) -> File:
        """This file."""
        return self

    @property
    def filename(self) -> str:
        """The path, as it was given. For a series in a folder or a .pmd file, its pattern."""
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
        """The root group of each finished step. A single HDF5 or NumPy file has one.

        A loop over them goes past a damaged file of a series, with a warning.

        >>> energies = [step["energy"][()] for step in f.steps]
        """
        self._check_open()
        return Steps(self)

    @property
    def iterations(self) -> tuple[int, ...]:
        """The number of each step, rising. Outside a series, steps count from 0.

        >>> last = f.steps[f.iterations.index(100)]
        """
        self._check_open()
        return tuple(self._store.iterations())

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

    def follow(self, timeout: float | None = None, until: int | None = None) -> Iterator[Group]:
        """The root group of each finished step, waiting for the next. Collective with `comm`.

        It ends when the writer closes the file, or after the iteration `until`. Nothing marks the
        end of a series of files. With SWMR, the root comes again whenever datasets have grown.

        Args:
            timeout: Raise TimeoutError after so many seconds without a new step.

        >>> for step in f.follow(timeout=60):
        ...     print(step.iteration, step["data/meshes/rho"].stats().max)
        """
        with _ranks.together(self._comm) as same:
            self._check_open()
            if self._store.writable:
                raise ValueError(
                    f"{self.filename} is open for writing, and has no writer to follow"
                )
            patience = Patience(timeout, self._comm)
            same.update(call="follow", timeout=timeout, until=until)
            until = None if until is None else operator.index(until)
        return (self._root_at(step)["/"] for step in follow(self, patience, until))

    def _open_again(self) -> None:
        """In place of what is open, unless the file is still unfinished. Collective."""
        with suppress(UnfinishedError):
            store = self._open_store()
            if _ranks.on_root(self._comm, lambda: not store.writer_active):
                store, self._store = self._store, store
                self._node = self._store.root(self._step)
            store.close()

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
            for file in [*(self._linked or {}).values(), *(self._twins or {}).values()]:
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
            file = self._linked[id(store)] = object.__new__(self._classes.file)
            vars(file).update(vars(self), _store=store, _node=store.root(None), _closed=False)
            file._twins = None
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
        if step == self._step:
            return self
        return self._classes.group._of(self, step, "/", self._store.root(step))

    def _h5py_object(self) -> Any:
        root = self._node.h5py_object()
        return None if root is None else root.file

    def __reduce__(self) -> tuple[Any, ...]:
        self._check_open()
        if self._store.writable or not self._store.has_path:
            raise TypeError(f"{self.filename}: only a file that is read by path can be pickled")
        arguments = self._store.path, self._step, self._given_threads, self._options()
        return _reopen, (*arguments, self._shows_unfinished)

    def _options(self) -> dict[str, Any]:
        """Those with which its path opens as it is open now."""
        options: dict[str, Any] = {"on_gap": self._on_gap, "on_overlap": self._on_overlap}
        if self._store.filesystem is not None:
            options["filesystem"] = self._store.filesystem
        if self._store.is_series:
            options["series"] = True
        if self._fill_value is not None:
            options["fill_value"] = self._fill_value
        return options

    def __repr__(self) -> str:
        if self._closed:
            return "<closed hyperslab.File>"
        details = f"{self.format}, mode {self.mode}{self._describe_step()}"
        return f"<hyperslab.File {self.filename!r} ({details})>"


Object._classes = Classes(File, Group, Dataset, AttributeManager)


def _check_arguments(mode: str, step: int | None, threads: int | None) -> None:
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {', '.join(_MODES)}, not {mode!r}")
    if threads is not None and operator.index(threads) < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    if step is not None and mode != "r":
        raise ValueError("step= is for reading; a writer ends its steps with end_step()")


def _write_options(
    mode: str, subfiles: int | None, sync: bool, keep_steps: int | None
) -> WriteOptions:
    if mode == "r" and (subfiles is not None or sync):
        raise ValueError("subfiles= and sync= are for writing")
    if keep_steps is not None and mode != "a":
        raise ValueError('keep_steps= is for mode "a"')
    for name, value, least in (("subfiles", subfiles, 1), ("keep_steps", keep_steps, 0)):
        if value is not None and operator.index(value) < least:
            raise ValueError(f"{name} must be at least {least}, not {value}")
    return WriteOptions(subfiles, bool(sync), keep_steps)


class WithUnfinished(File):
    _shows_unfinished = True


def _reopen(
    path: str,
    step: int | None,
    threads: int | None,
    options: dict[str, Any],
    shows_unfinished: bool = False,
) -> File:
    return (WithUnfinished if shows_unfinished else File)(
        path, step=step, threads=threads, **options
    )


class _NoStepError(Error, IndexError):
    pass


class _LostStepError(CorruptFileError, IndexError):
    pass


class Writer(File):
    """``File(name, "w")``."""

    __module__ = "hyperslab"

    def __init__(self, name: str | bytes | os.PathLike[Any], **options: Any) -> None:
        super().__init__(name, "w", **options)


def is_hdf5(path: str | bytes | os.PathLike[Any]) -> bool:
    """Whether this is a file of any of the formats. The name is h5py's, so ported scripts work."""
    try:
        File(path, series=False).close()
    except (OSError, Error):
        return False
    return True
