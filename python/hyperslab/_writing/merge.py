"""Merging the changes of all ranks."""

from __future__ import annotations

import hashlib
import pickle
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._writing.scratch import bytes_of
from hyperslab._writing.target import Changes, DatasetSpec

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass
class Merged:
    changes: Changes = field(default_factory=Changes)
    #: Objects on which ranks disagree, and which are left out.
    faults: list[str] = field(default_factory=list)
    #: Attributes on which they disagree, and which have the lowest rank's value.
    doubts: list[str] = field(default_factory=list)


def digest(cells: NDArray[Any]) -> bytes:
    """Equal for equal cells, whatever lies between the fields of a record."""
    if cells.dtype.names:
        return b"".join(digest(cells[name]) for name in cells.dtype.names)
    if cells.dtype.char in "gG":  # A long double has padding too.
        cells = cells.astype(object)
    content = pickle.dumps(repr(cells.tolist())) if cells.dtype.hasobject else bytes_of(cells).data
    return hashlib.sha256(content).digest()


def _same_value(a: Any, b: Any) -> bool:
    if not isinstance(a, np.ndarray | np.generic) or not isinstance(b, np.ndarray | np.generic):
        return repr(a) == repr(b)
    return (a.shape, a.dtype, digest(np.asarray(a))) == (b.shape, b.dtype, digest(np.asarray(b)))


def _describe(spec: DatasetSpec) -> str:
    settings = "".join(f", {name}={value}" for name, value in spec.properties.items())
    if spec.is_local:
        return f"a local array with {len(spec.shape)} axes of type {spec.dtype}{settings}"
    return f"a dataset of shape {spec.shape} and type {spec.dtype}{settings}"


def merge(name: str, ranks: list[Changes]) -> Merged:
    """Whatever one rank or several alike have done counts as done by all."""
    if len(ranks) == 1:
        return Merged(ranks[0])
    result = Merged()
    disputed = _find_disputes(name, ranks, result)

    def stands(path: str, deleted: set[str]) -> bool:
        parts = path.split("/")
        above = {"/".join(parts[: n + 1]) for n in range(len(parts))}
        return not (above & disputed or above & deleted)

    merged = result.changes
    merged.deleted = list(dict.fromkeys(path for changes in ranks for path in changes.deleted))
    merged.has_copy = any(changes.has_copy for changes in ranks)
    setters: dict[tuple[str, str], int] = {}
    for rank, changes in enumerate(ranks):
        # This rank's changes below these were made to what another rank has deleted.
        deleted = set(merged.deleted) - set(changes.deleted)
        for kind in ("groups", "datasets", "links"):
            for path, value in getattr(changes, kind).items():
                if stands(path, deleted):
                    getattr(merged, kind).setdefault(path, value)
        for path, values in changes.attributes.items():
            for key, value in values.items() if stands(path, deleted) else ():
                first = setters.setdefault((path, key), rank)
                kept = merged.attributes.setdefault(path, {}).setdefault(key, value)
                if first >= 0 and first != rank and not _same_value(kept, value):
                    setters[path, key] = -1
                    result.doubts.append(
                        f"{name}: /{path}: ranks {first} and {rank} gave the attribute {key!r} "
                        f"different values; that of rank {first} is stored"
                    )
    return result


def _find_disputes(name: str, ranks: list[Changes], result: Merged) -> set[str]:
    disputed = set()
    claims: dict[str, tuple[int, str]] = {}
    for rank, changes in enumerate(ranks):
        own = dict.fromkeys(changes.groups, "a group")
        own.update((path, _describe(spec)) for path, spec in changes.datasets.items())
        own.update((path, repr(link)) for path, link in changes.links.items())
        for path, claim in own.items():
            first, first_claim = claims.setdefault(path, (rank, claim))
            if claim != first_claim and path not in disputed:
                disputed.add(path)
                result.faults.append(
                    f"{name}: ranks disagree on /{path}, so it is not stored: rank {first} has "
                    f"{first_claim}, but rank {rank} has {claim}"
                )
    return disputed
