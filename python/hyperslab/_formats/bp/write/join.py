"""BP5 from several ranks, each with a serial adios2 writer of its own.

A rank's writer works in a private folder, but its subfile is moved into the dataset at once. After
each step rank 0 appends all ranks' metadata to the dataset's, the index record last. The result is
what ADIOS2's own MPI writer would leave, at every moment.
"""

from __future__ import annotations

import os
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hyperslab._formats.bp.write.engine import Engine
from hyperslab._formats.bp.write.folder import (
    HEADER_BYTES,
    BpFolder,
    descriptor_records,
    index_records,
    remove_private_folder,
)


@dataclass
class StepMetadata:
    """What one rank's writer recorded in one step."""

    header: bytes
    descriptors: list[bytes]
    variables: bytes
    attributes: bytes
    #: The offset and the length of each flush in its subfile, then the offset of the rest.
    segments: tuple[int, ...]


class RankWriter:
    def __init__(self, name: str, path: str, rank: int, subfile: int) -> None:
        self._folder = Path(path, f".writer-{rank}")
        self._folder.mkdir(exist_ok=True)
        self.engine = Engine(name, str(self._folder), "bp5")
        os.rename(self._folder / "data.0", Path(path, f"data.{subfile}"))
        self._seen = {"md.idx": 0, "md.0": 0, "mmd.0": 0}

    def _news(self, name: str) -> bytes:
        with (self._folder / name).open("rb") as file:
            file.seek(self._seen[name])
            news = file.read()
        self._seen[name] += len(news)
        return news

    def last_step(self) -> StepMetadata:
        """Call it once after each step."""
        header_bytes = 0 if self._seen["md.idx"] else HEADER_BYTES
        section_base = self._seen["md.0"]
        index, section = self._news("md.idx"), self._news("md.0")
        (record,) = (body for kind, body, _ in index_records(index, header_bytes) if kind == b"s")
        offset, _, _, *segments = struct.unpack(f"={len(record) // 8}Q", record)
        section = section[offset - section_base :]
        _, variable_bytes, attribute_bytes = struct.unpack_from("=3Q", section)
        return StepMetadata(
            index[:header_bytes],
            list(descriptor_records(self._news("mmd.0"))),
            section[24:][:variable_bytes],
            section[24 + variable_bytes :][:attribute_bytes],
            tuple(segments),
        )

    def remove_folder(self) -> None:
        with suppress(OSError):
            remove_private_folder(self._folder)


def _numbers(*values: int) -> bytes:
    return struct.pack(f"={len(values)}Q", *values)


def _record(kind: bytes, *values: int) -> bytes:
    return kind + _numbers(8 * len(values), *values)


class Joiner:
    """Rank 0's part."""

    def __init__(self, folder: BpFolder, first_subfile: int) -> None:
        self._folder = folder
        self._first_subfile = first_subfile
        self._descriptors: set[bytes] = set()
        self._has_writer_map = False

    def _append(self, name: str, content: bytes) -> int:
        with (self._folder.path / name).open("ab") as file:
            offset = file.tell()
            file.write(content)
        return offset

    def append_step(self, ranks: list[StepMetadata]) -> None:
        descriptors = dict.fromkeys(record for rank in ranks for record in rank.descriptors)
        self._append("mmd.0", b"".join(d for d in descriptors if d not in self._descriptors))
        self._descriptors.update(descriptors)

        records = [rank.variables for rank in ranks] + [rank.attributes for rank in ranks]
        section = _numbers(*map(len, records)) + b"".join(records)
        offset = self._append("md.0", _numbers(len(section)) + section)

        index = b"" if self._folder.index_bytes() else ranks[0].header
        if not self._has_writer_map:
            end = self._first_subfile + len(ranks)
            index += _record(b"w", len(ranks), len(ranks), end, *range(self._first_subfile, end))
        # All ranks must have the same number of flushes, so some get empty ones. Those lie where
        # the rank's step starts, since ADIOS2's restart cuts each subfile at the first offset.
        longest = max(len(rank.segments) for rank in ranks)
        segments: list[int] = []
        for rank in ranks:
            segments += (rank.segments[0], 0) * (
                (longest - len(rank.segments)) // 2
            ) + rank.segments
        index += _record(b"s", offset, 8 + len(section), longest // 2, *segments)
        self._append("md.idx", index)
        if not self._has_writer_map:
            self._folder.set_active("bp5", True)
            self._has_writer_map = True
