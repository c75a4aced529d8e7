"""Arrays written as blocks by ADIOS2, and a model of them that goes cell by cell."""

from dataclasses import dataclass

import numpy as np
import pytest

import hyperslab as hs


def write_steps(path, steps, engine="BP5", attributes=None):
    """Each step maps a name to an array, or to ``(shape, [(start, block), ...])``.

    A shape of None makes a local array.
    """
    adios2 = pytest.importorskip("adios2")
    adios = adios2.Adios()
    io = adios.declare_io("test")
    io.set_engine(engine)
    with adios2.Stream(io, str(path), "w") as stream:
        for step in steps:
            stream.begin_step()
            for name, value in (attributes or {}).items():
                stream.write_attribute(name, value)
            for name, content in step.items():
                if isinstance(content, np.ndarray):
                    content = (content.shape, [((0,) * content.ndim, content)])
                if not isinstance(content, tuple):
                    stream.write(name, content)
                    continue
                shape, blocks = content
                if shape is not None and (variable := io.inquire_variable(name)):
                    variable.set_shape(list(shape))
                for start, block in blocks:
                    place = [[], []] if shape is None else [list(shape), list(start)]
                    stream.write(name, np.ascontiguousarray(block), *place, list(block.shape))
            stream.end_step()
    return path


def tiled(array, tile):
    """`array` as a grid of blocks, for `write_steps`."""
    grid = np.ndindex(*(-(-n // t) for n, t in zip(array.shape, tile, strict=True)))
    starts = [tuple(int(i * t) for i, t in zip(place, tile, strict=True)) for place in grid]
    return array.shape, [
        (start, array[tuple(map(slice, start, np.add(start, tile)))]) for start in starts
    ]


@dataclass
class Model:
    """What a list of blocks amounts to."""

    shape: tuple
    blocks: list

    def __post_init__(self):
        self.values = np.zeros(self.shape, self.blocks[0][1].dtype)
        self.writes = np.zeros(self.shape, int)
        self.conflicts = np.zeros(self.shape, bool)
        for start, block in self.blocks:
            where = tuple(map(slice, start, np.add(start, block.shape)))
            self.conflicts[where] |= (self.writes[where] > 0) & (self.values[where] != block)
            self.values[where] = block
            self.writes[where] += 1


def random_model(rng, shape, *, faults=0.15, stale=0.3, depth=5, dtype="i4"):
    """A decomposition in which some blocks are left out, grown, repeated or empty."""
    field = rng.integers(1, 100, shape).astype(dtype)
    boxes = [np.array([[0] * len(shape), shape])]
    for _ in range(rng.integers(0, depth + 1)):
        halves = []
        for box in boxes:
            axis = rng.integers(len(shape))
            lower, upper = box.copy(), box.copy()
            lower[1, axis] = upper[0, axis] = rng.integers(box[0, axis], box[1, axis] + 1)
            halves += [lower, upper]
        boxes = halves

    blocks = []
    for place in rng.permutation(len(boxes)):
        lo, hi = boxes[place]
        if rng.random() < faults:
            lo = np.maximum(lo - rng.integers(0, 3, len(shape)), 0)
            hi = np.minimum(hi + rng.integers(0, 3, len(shape)), shape)
        for _ in range(rng.choice([0, 2]) if blocks and rng.random() < faults else 1):
            block = field[tuple(map(slice, lo, hi))].copy()
            if rng.random() < stale:
                block[rng.random(block.shape) < 0.1] += 1
            blocks.append((tuple(lo.tolist()), block))
    return Model(tuple(shape), blocks)


def shorten_listings(monkeypatch, limit):
    """Let a report list only so many gaps or overlaps, where it takes a huge layout otherwise."""

    def shortened(list_some):
        def method(coverage):
            found, is_whole = list_some(coverage)
            return found[:limit], is_whole and len(found) <= limit

        return method

    for name in ("_some_gaps", "_some_overlaps"):
        monkeypatch.setattr(hs.Coverage, name, shortened(getattr(hs.Coverage, name)))
