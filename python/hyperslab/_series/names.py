"""Which steps of a series hold which names. Finding that out opens every file, so it is kept."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hyperslab._base.paths import join
from hyperslab._engine.nodes import DatasetNode, GroupNode
from hyperslab._series.files import FAILURES

if TYPE_CHECKING:
    from collections.abc import Iterator

    from hyperslab._series.encodings import Place
    from hyperslab._series.store import SeriesStore

#: By path, the members of a group, or None for a dataset. It does not go into links.
Tree = dict[str, tuple[str, ...] | None]

#: After this many searches through all files, one more finds the answers to all others.
_SEARCHES_BEFORE_SURVEY = 3


class Names:
    """It stays right while steps are only added at the end."""

    def __init__(self) -> None:
        #: By step, as far as they were surveyed. Equal ones are one object. None if it is damaged.
        self._trees: list[Tree | None] = []
        self._distinct: dict[object, Tree] = {}
        #: By path, the steps that hold a dataset among so many first steps.
        self._steps: dict[str, tuple[tuple[int, ...], int]] = {}

    def steps_of(self, series: SeriesStore, path: str) -> tuple[int, ...]:
        """Those of a dataset. A damaged file may hold it, and so counts."""
        found, searched = self._steps.get(path, ((), 0))
        if searched < series.step_count:
            if not searched and len(self._steps) >= _SEARCHES_BEFORE_SURVEY:
                self._survey(series)
            steps = range(searched, series.step_count)
            held = {step: self._is_dataset(step, path) for step in steps}
            for step, place in series.visit([step for step in steps if held[step] is None]):
                try:
                    held[step] = isinstance(next(series.nodes_at(place, path), None), DatasetNode)
                except FAILURES:
                    held[step] = True
            found += tuple(step for step in steps if held[step])
            self._steps[path] = found, steps.stop
        return found

    def candidates(self, series: SeriesStore, path: str) -> Iterator[tuple[int, Place]]:
        """The steps that may hold a name, of which the first is tried before others are opened."""
        first = next((s for s in range(series.step_count) if self._may_hold(s, path)), None)
        if first is not None:
            yield first, series.places[first]
            later = range(first + 1, series.step_count)
            yield from series.visit([step for step in later if self._may_hold(step, path)])

    def members(self, series: SeriesStore, path: str) -> list[str]:
        """Of a group, in any step."""
        self._survey(series)
        names: dict[str, None] = {}
        for tree in self._distinct.values():
            names |= dict.fromkeys(tree.get(path) or ())
        linked = [
            step
            for step, tree in enumerate(self._trees)
            if tree is not None and path not in tree and self._may_hold(step, path)
        ]
        for _, place in series.visit(linked):
            names |= dict.fromkeys(members_at(series, place, path))
        return list(names) if len(self._distinct) == 1 else sorted(names)

    def _tree(self, step: int) -> Tree | None:
        return self._trees[step] if step < len(self._trees) else None

    def _may_hold(self, step: int, path: str) -> bool:
        if (tree := self._tree(step)) is None or path in tree:
            return True
        while (parent := path.rpartition("/")[0]) not in tree:
            path = parent
        return tree[parent] is not None and path.rpartition("/")[2] in (tree[parent] or ())

    def _is_dataset(self, step: int, path: str) -> bool | None:
        """None unless the survey tells."""
        if (tree := self._tree(step)) is not None and path in tree:
            return tree[path] is None
        return None if self._may_hold(step, path) else False

    def _survey(self, series: SeriesStore) -> None:
        first, trees = len(self._trees), list[Tree | None]()
        for _, place in series.visit(range(first, series.step_count)):
            tree: Tree = {}
            try:
                _walk(series, place, "", tree, set())
            except FAILURES as error:
                series.skip(place, error)
                trees.append(None)
            else:
                trees.append(self._distinct.setdefault(tuple(tree.items()), tree))
        self._trees[first : first + len(trees)] = trees


def members_at(series: SeriesStore, place: Place, path: str) -> list[str]:
    groups = (node for node in series.nodes_at(place, path) if isinstance(node, GroupNode))
    return list({name: None for group in groups for name in group.names()})


def _walk(series: SeriesStore, place: Place, path: str, tree: Tree, above: set[object]) -> None:
    groups = [node for node in series.nodes_at(place, path) if isinstance(node, GroupNode)]
    if not groups or (identity := groups[0].identity()) in above:
        return
    holders = {name: group for group in reversed(groups) for name in group.names()}
    tree[path] = tuple(holders)
    for name, group in holders.items():
        own = join(path, name)
        if own == place.base or group.link(name) is None:
            if own != place.base and isinstance(group.find(name), DatasetNode):
                tree[own] = None
            else:
                _walk(series, place, own, tree, above | {identity} - {None})
