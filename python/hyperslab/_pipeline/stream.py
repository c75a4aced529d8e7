"""Where a reader is in its endless stream of samples."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hyperslab._base.errors import warn
from hyperslab._core import pipeline as core
from hyperslab._pipeline.arguments import whole_number
from hyperslab._pipeline.compiler import derive_seed

POLICIES = ("partial", "fill", "drop")


@dataclass(frozen=True)
class Contents:
    """What a reader has found."""

    samples: int
    identify: Callable[[], dict[str, Any]]
    runs: Sequence[str] = ()
    #: `written_only` has left samples out.
    has_holes: bool = False
    #: rocAL's scripts give the reader what DALI's give the iterator.
    last_batch_policy: Any = None

    @cached_property
    def identity(self) -> dict[str, Any]:
        return self.identify()


@dataclass(frozen=True)
class Sharding:
    """The arguments that all readers have."""

    shard_id: int
    num_shards: int
    comm: Any
    stick_to_shard: bool
    pad_last_batch: bool
    random_shuffle: bool
    initial_fill: int | None
    shuffle_after_epoch: bool
    shuffle_after_epoch_seed: int

    def shard(self) -> tuple[int, int]:
        """This shard's number, and how many there are."""
        if self.comm is not None:
            if (self.shard_id, self.num_shards) != (0, 1):
                raise ValueError("comm takes the place of shard_id and num_shards")
            return self.comm.Get_rank(), self.comm.Get_size()
        count = whole_number("num_shards", self.num_shards, 1)
        number = whole_number("shard_id", self.shard_id, 0)
        if number >= count:
            raise ValueError(f"shard_id must be below num_shards ({count}), not {number}")
        return number, count

    def shuffle(self) -> core.Shuffle:
        if not self.shuffle_after_epoch:
            return core.Shuffle.within_shards if self.random_shuffle else core.Shuffle.none
        if self.random_shuffle or self.stick_to_shard:
            raise ValueError(
                "shuffle_after_epoch cannot be used together with random_shuffle or stick_to_shard"
            )
        return core.Shuffle.across_shards


class ReaderStream:
    """Gives out the draws of one reader, batch by batch.

    Its passes follow each other without a break until `align` makes each a whole number of batches.
    """

    def __init__(
        self, name: str | None, contents: Contents, sharding: Sharding, batch_size: int, seed: int
    ) -> None:
        self.name = name
        self.contents = contents
        self.samples = samples = contents.samples
        self.shard, self.shards = sharding.shard()
        if samples < self.shards:
            raise ValueError(f"num_shards is {self.shards}, but there are only {samples} samples")
        self._sharding = sharding
        self._batch_size = batch_size
        self._largest_shard = -(-samples // self.shards)
        self._window = samples
        if sharding.random_shuffle and sharding.initial_fill is not None:
            self._window = min(whole_number("initial_fill", sharding.initial_fill, 1), samples)
        self._order = core.SampleOrder(
            samples,
            self.shards,
            self.shard,
            bool(sharding.stick_to_shard),
            sharding.shuffle(),
            self._window,
            seed,
            derive_seed(sharding.shuffle_after_epoch_seed, "shards"),
        )
        self._pass_length = self.steps("fill") * batch_size if sharding.pad_last_batch else 0
        self._policy: str | None = None
        #: The pass, and the offset in it.
        self.position = (0, 0)

    def meta(self) -> dict[str, Any]:
        padded = bool(self._sharding.pad_last_batch)
        return {
            "epoch_size": self.samples,
            "epoch_size_padded": self._largest_shard * self.shards if padded else self.samples,
            "number_of_shards": self.shards,
            "shard_id": self.shard,
            "pad_last_batch": padded,
            "stick_to_shard": bool(self._sharding.stick_to_shard),
        }

    def settings(self) -> dict[str, Any]:
        """All that gives `position` its meaning, but for the seed and the batch size."""
        return {
            "samples": self.samples,
            "num_shards": self.shards,
            "shard_id": self.shard,
            "stick_to_shard": bool(self._sharding.stick_to_shard),
            "pad_last_batch": bool(self._sharding.pad_last_batch),
            "shuffle": self._sharding.shuffle().name,
            "initial_fill": self._window,
            "shuffle_after_epoch_seed": int(self._sharding.shuffle_after_epoch_seed),
        }

    def steps(self, policy: str) -> int:
        """The batches of an epoch, which are as many on every shard."""
        if policy != "drop":
            return -(-self._largest_shard // self._batch_size)
        smallest = self.samples // self.shards
        if smallest < self._batch_size:
            raise ValueError(
                f"last_batch_policy='drop' leaves nothing: the smallest shard has {smallest} "
                f"samples, and the batch size is {self._batch_size}"
            )
        return smallest // self._batch_size

    def align(self, policy: str, restart_at: int | None) -> None:
        """Make each pass an epoch. `restart_at` is a batch whose epoch is to start again."""
        steps = self.steps(policy)
        self._policy = policy
        self._pass_length = steps * self._batch_size
        epoch, offset = self.position
        if restart_at is not None:
            self.position = (restart_at // steps, 0)
        elif offset >= self._pass_length:
            self.position = (epoch + 1, 0)
        else:
            self.position = (epoch, offset - offset % self._batch_size)

    def wanted(self) -> int:
        """How many of the next batch's samples are to be delivered."""
        if self._policy != "partial":
            return self._batch_size
        epoch, offset = self.position
        return max(0, min(self._batch_size, self._order.shard_size(epoch) - offset))

    def take(self, count: int) -> core.Batch:
        """The next draws. An aligned stream moves on by a whole batch, however few are taken."""
        draws, epoch, offset = self._order.take(*self.position, count, self._pass_length)
        if self._policy is not None:
            passes, offset = divmod(self.position[1] + self._batch_size, self._pass_length)
            epoch = self.position[0] + passes
        self.position = (epoch, offset)
        return draws


def check_pairing(readers: Sequence[ReaderStream]) -> None:
    """Warn of readers that drift apart. That may be meant, as for a small bank of noise."""
    if len({(reader.samples, reader.shards) for reader in readers}) > 1:
        problem = "differ in length or in their shards"
    elif len(readers) > 1 and any(reader.contents.has_holes for reader in readers):
        problem = "each leave out their own unwritten samples"
    else:
        return
    found = ", ".join(
        f"{'one' if r.name is None else repr(r.name)} has {r.samples} samples"
        + (f" in {r.shards} shards" if r.shards > 1 else "")
        for r in readers
    )
    warn(
        f"the pipeline's readers {problem}, so their samples do not stay paired: {found}. Read "
        "what belongs together with one fn.readers.dataset, and consecutive times with its window=",
        UserWarning,
    )
