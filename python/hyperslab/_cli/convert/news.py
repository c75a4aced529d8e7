"""What each step of a file may add to the steps before it."""

from __future__ import annotations

from collections import defaultdict


class News:
    """From `Store.spans`. It is quickest if the steps are asked for in rising order."""

    def __init__(self, spans: list[tuple[str, int, int]]) -> None:
        self._starting: dict[int, list[tuple[str, int]]] = defaultdict(list)
        for path, first, last in spans:
            self._starting[first].append((path, last))
        self._step = -1
        #: The spans that hold that step.
        self._current: set[tuple[str, int]] = set()

    def members_in(self, step: int) -> dict[str, set[str]]:
        """By a group's path, the members that may have news or lead to some."""
        if step < self._step:
            self._step, self._current = -1, set()
        for passed in range(self._step + 1, step + 1):
            self._current.update(self._starting.get(passed, ()))
        self._step, self._current = step, {span for span in self._current if span[1] >= step}
        members: dict[str, set[str]] = defaultdict(set)
        for path, _ in self._current:
            while path:
                path, _, name = path.rpartition("/")
                members[path].add(name)
        return members
