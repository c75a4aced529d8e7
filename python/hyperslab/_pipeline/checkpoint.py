"""The stored form of a pipeline's progress: JSON in UTF-8, described in docs/pipeline.md.

A position means the same samples only while the core's orders and random numbers stay as they are.
If they change, or a field does, the version must too.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any

from hyperslab._base.errors import UnsupportedError, warn
from hyperslab._pipeline.identity import difference
from hyperslab._pipeline.scheduler import Epoch, Progress, Scheduler
from hyperslab._pipeline.stream import POLICIES

_FORMAT = "hyperslab-pipeline-checkpoint"
_VERSION = 2


def save(scheduler: Scheduler) -> bytes:
    progress = scheduler.progress()
    readers = zip(scheduler.readers, progress.readers, strict=True)
    return json.dumps(
        {
            "format": _FORMAT,
            "version": _VERSION,
            "batch_size": scheduler.compiled.batch_size,
            "seeds": scheduler.compiled.seeds.taken,
            "iteration": progress.iteration,
            "readers": [
                {"settings": r.settings(), "data": r.contents.identity, "position": at}
                for r, at in readers
            ],
            "sources": [{"position": at} for at in progress.sources],
            "epoch": asdict(scheduler.saved_epoch()),
        }
    ).encode()


def _number(value: Any, bits: int = 62) -> int:
    if type(value) is not int or not 0 <= value < 1 << bits:
        raise ValueError(f"{value!r} is out of range")
    return value


def _position(entry: Any, length: int) -> Any:
    if len(entry["position"]) != length:
        raise ValueError(f"a position must have {length} numbers")
    return tuple(map(_number, entry["position"]))


def _epoch(stored: Any) -> Epoch:
    epoch = Epoch(**stored["epoch"])
    if _number(epoch.delivered) > 0 and epoch.delivered >= _number(epoch.size):
        raise ValueError("it has more samples than its epoch")
    if epoch.lead is not None and (
        _number(epoch.lead) >= len(stored["readers"]) or epoch.policy not in POLICIES
    ):
        raise ValueError("its epochs follow no reader")
    return epoch


def _identity(reader: Any) -> dict[str, Any]:
    return {key: reader["data"][key] for key in ("files", "datasets", "digest")}


@dataclass(frozen=True)
class Checkpoint:
    batch_size: int
    seeds: list[int]
    settings: list[dict[str, Any]]
    progress: Progress
    #: Version 1 knows neither the readers' data nor the epoch.
    identities: list[dict[str, Any]]
    epoch: Epoch

    @classmethod
    def parse(cls, data: bytes) -> Checkpoint:
        try:
            stored = json.loads(data)
            if stored["format"] != _FORMAT:
                raise ValueError(f"its format is {stored['format']!r}")
            if stored["version"] not in (1, _VERSION):
                raise UnsupportedError(
                    f"the checkpoint has version {stored['version']}, and this release of "
                    f"hyperslab reads versions 1 to {_VERSION}"
                )
            is_first = stored["version"] == 1
            return cls(
                _number(stored["batch_size"]),
                [_number(seed, 64) for seed in stored["seeds"]],
                [dict(reader["settings"]) for reader in stored["readers"]],
                Progress(
                    _number(stored["iteration"]),
                    [_position(reader, 2) for reader in stored["readers"]],
                    [_position(source, 3) for source in stored["sources"]],
                ),
                [] if is_first else [_identity(reader) for reader in stored["readers"]],
                Epoch() if is_first else _epoch(stored),
            )
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise ValueError(
                f"the checkpoint is damaged, or not from Pipeline.checkpoint(): {error!r}"
            ) from None

    def restore(self, scheduler: Scheduler) -> None:
        """Raises ValueError if the pipeline would go on with other samples than it should."""
        pairs: list[tuple[str, Any, Any]] = [
            ("batch_size", self.batch_size, scheduler.compiled.batch_size),
            ("the number of readers", len(self.settings), len(scheduler.readers)),
            ("the number of sources", len(self.progress.sources), len(scheduler.sources)),
            (
                "the number of random operators",
                len(self.seeds),
                len(scheduler.compiled.seeds.taken),
            ),
        ]
        for saved, reader in zip(self.settings, scheduler.readers, strict=False):
            pairs += [(key, saved.get(key), now) for key, now in reader.settings().items()]
        for what, then, now in pairs:
            if then != now:
                raise ValueError(
                    f"the checkpoint is from another pipeline: {what} was {then}, and is {now} here"
                )
        for identity, reader in zip(self.identities, scheduler.readers, strict=False):
            if problem := difference(identity, reader.contents.identity):
                raise ValueError(f"the checkpoint is of other data: {problem}")
        scheduler.resume(self.progress, self.epoch)
        for source in scheduler.sources:
            if not source.resumable:
                warn(
                    f"{source.label} starts from its beginning: only a callable with a parameter "
                    "can resume from a checkpoint",
                    UserWarning,
                )
