"""Where in one file openPMD's iterations are: in groups of their own, or in steps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from hyperslab._base.errors import CorruptFileError, UnfinishedError, UnsupportedError
from hyperslab._base.paths import join, relative
from hyperslab._base.text import decoded, listed
from hyperslab._engine.nodes import DatasetNode, GroupNode, Node, Store
from hyperslab._series.files import Source

_USUAL_BASE = "/data/%T/"


@dataclass(eq=False, slots=True)
class Place:
    """Where one iteration is. The last three fields are known once its file has been opened."""

    number: int
    source: Source
    #: The steps of that file to look in, the latest first. None is the union of all.
    views: tuple[int | None, ...] = (None,)
    #: The group that the series shows in place of the iteration's own. Empty unless it is openPMD.
    base: str | None = None
    #: The iteration's own group.
    group: str = ""

    def stored_path(self, path: str) -> str:
        return _moved(path, self.base or "", self.group)

    def shown_path(self, path: str) -> str:
        return _moved(path, self.group, self.base or "")


def _moved(path: str, old: str, new: str) -> str:
    is_inside = old and path.startswith(old) and path[len(old) : len(old) + 1] in ("", "/")
    return new + path[len(old) :] if is_inside else path


def _text(store: Store, root: GroupNode, name: str) -> str | None:
    value = store.stored_attribute("", name, None)
    if value is None:
        value = root.attributes().get(name)
    return (
        None
        if value is None
        else decoded(value if isinstance(value, bytes) else np.ravel(value)[0])
    )


def encoding_of(store: Store) -> str | None:
    """None if it is no openPMD file."""
    root = store.root(None)
    if _text(store, root, "openPMD") is None:
        return None
    return _text(store, root, "iterationEncoding") or ""


def _base_of(store: Store, *, is_numbered: bool = True) -> str:
    base_path = _text(store, store.root(None), "basePath") or _USUAL_BASE
    base, number, rest = relative(base_path).partition("/%T")
    if rest or not base or (is_numbered and not number):
        raise UnsupportedError(
            f"{store.name}: the basePath {base_path!r} names no iterations; "
            "read the file by itself with hyperslab.File"
        )
    return base


def _groups_by_number(store: Store, base: str) -> dict[int, str]:
    group = store.root(None).find(base)
    names = group.names() if isinstance(group, GroupNode) else ()
    return {int(name): join(base, name) for name in names if name.isdecimal()}


def _snapshots(store: Store, base: str, step: int) -> list[int] | None:
    """The iterations that openPMD-api says it has put in a step."""
    value: Any = store.stored_attribute(base, "snapshot", step)
    if value is None and not store.format.has_steps and (group := store.root(step).find(base)):
        value = group.attributes().get("snapshot")
    return None if value is None else [int(number) for number in np.ravel(value)]


def settle(place: Place, store: Store) -> None:
    """Find the iteration in the file that is named after it."""
    if not store.step_count:
        raise UnfinishedError(
            f"{store.name} does not hold iteration {place.number}: its writer is still running, "
            "or was killed"
        )
    root = store.root(None)
    if _text(store, root, "basePath") == _USUAL_BASE and root.contains(f"data/{place.number}"):
        place.group, place.base = f"data/{place.number}", "data"
    elif _text(store, root, "openPMD") is None:
        place.base = ""
    else:
        base = _base_of(store, is_numbered=False)
        own = join(base, str(place.number))
        if not root.contains(own):
            held = Iterations(place.source).find_new(store)
            same = [other for other in held if other.number == place.number]
            if not same:
                numbers = listed([str(other.number) for other in held], 4)
                raise CorruptFileError(
                    f"{store.name} does not hold iteration {place.number}"
                    + (f", but {numbers}: open it by itself, with series=True" if held else "")
                )
            place.views, own = same[-1].views, same[-1].group
        place.group, place.base = own, base


class Iterations:
    """Those of a single file. If it is not openPMD, each step is one."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._steps_seen = 0
        self._groups: dict[int, Place] = {}

    def find_new(self, store: Store) -> list[Place]:
        """In the order of writing, in which a number may come again."""
        steps = range(self._steps_seen, store.step_count)
        if not steps:
            return []
        encoding = encoding_of(store)
        if encoding is None:
            places = [Place(step, self._source, (step,), "") for step in steps]
        elif encoding == "variableBased":
            base = _base_of(store, is_numbered=False)
            places = [
                Place(number, self._source, (step,), base, base)
                for step in steps
                if store.root(step).contains(base)
                for number in _snapshots(store, base, step) or [step]
            ]
        else:
            places = self._in_groups(store, _base_of(store), steps)
        self._steps_seen = steps.stop
        return places

    def _in_groups(self, store: Store, base: str, steps: range) -> list[Place]:
        places = []
        root, is_named = store.root(None), store.format.has_steps and steps.start > 0

        def add(number: int, views: tuple[int | None, ...], group: str) -> None:
            places.append(Place(number, self._source, views, base, group))
            self._groups[number] = places[-1]

        for step in steps if store.format.has_steps else ():
            before = len(places)
            for number in _snapshots(store, base, step) or ():
                group, earlier = join(base, str(number)), self._groups.get(number)
                if earlier is None and root.contains(group):
                    add(number, (None,), group)
                elif earlier is not None and _has_cells(store.root(step).find(group)):
                    add(number, (step, *earlier.views), group)
            is_named &= len(places) > before
        # Listing takes longer as the run grows, so a running one's steps are taken at their word.
        if not is_named:
            for number, group in sorted(_groups_by_number(store, base).items()):
                if number not in self._groups:
                    add(number, (None,), group)
        return places


def _has_cells(node: Node | None) -> bool:
    """Attributes linger in later steps, so only a dataset shows that a step wrote a group."""
    if isinstance(node, GroupNode):
        return any(_has_cells(node.find(name)) for name in node.names())
    return isinstance(node, DatasetNode)
