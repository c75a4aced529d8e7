"""The steps of a file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, overload

from hyperslab._objects.group import Group

if TYPE_CHECKING:
    from hyperslab._objects.file import File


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

    def __iter__(self) -> Iterator[Group]:
        return (self[step] for step in self._file._store.whole_steps())

    def __repr__(self) -> str:
        return f"<{len(self)} steps of {self._file.filename!r}>"
