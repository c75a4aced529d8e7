"""Finding the boxes that meet a box, while more are being added."""

from __future__ import annotations

from operator import add, lt, neg
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hyperslab._writing.values import Shape

_RUN = 128


class BoxIndex:
    """Boxes that are written in a row tend to lie together, so each run has one box around it.

    A box is a column of its start and its negated stop: then one comparison tests both ends.
    """

    def __init__(self, rank: int) -> None:
        self._size = 0
        self._boxes = np.empty((2 * rank, 0), np.int64)
        self._runs = np.empty((2 * rank, 0), np.int64)
        # A write beyond all earlier ones is told by `_around_all`, without touching an array.
        self._unsorted: list[list[int]] = []
        self._around_all: list[int] = []

    def add(self, start: Shape, count: Shape) -> None:
        column = [*start, *map(neg, map(add, start, count))]
        self._around_all = list(map(min, self._around_all or column, column))
        self._unsorted.append(column)

    def find(self, start: Shape, count: Shape) -> list[int]:
        """Their numbers, in the order in which they were added."""
        limits = [*map(add, start, count), *map(neg, start)]
        if not (self._size or self._unsorted) or not all(map(lt, self._around_all, limits)):
            return []
        if self._unsorted:
            self._sort_in()
        column = np.array(limits, np.int64)[:, None]
        runs, length = _meeting(self._runs, column), _RUN
        if len(runs) > 8 + self._runs.shape[1] // 16:  # one scan of everything is faster
            runs, length = [0], self._size
        else:
            runs.append(self._runs.shape[1])
        found = []
        for first in (run * length for run in runs):
            boxes = self._boxes[:, first : min(first + length, self._size)]
            found += [first + i for i in _meeting(boxes, column)]
        return found

    def _sort_in(self) -> None:
        size = self._size + len(self._unsorted)
        if size > self._boxes.shape[1]:
            spare = np.empty((len(self._boxes), size), np.int64)
            self._boxes = np.hstack([self._boxes, spare])
        self._boxes[:, self._size : size].T[...] = self._unsorted
        self._size, self._unsorted = size, []
        if new_runs := size // _RUN - self._runs.shape[1]:
            boxes = self._boxes[:, self._runs.shape[1] * _RUN :][:, : new_runs * _RUN]
            around = boxes.reshape(len(boxes), new_runs, _RUN).min(axis=2)
            self._runs = np.hstack([self._runs, around])


def _meeting(boxes: NDArray[np.int64], limits: NDArray[np.int64]) -> list[int]:
    numbers: list[int] = np.flatnonzero((boxes < limits).all(axis=0)).tolist()
    return numbers
