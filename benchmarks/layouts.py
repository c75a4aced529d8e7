"""How fast each way of storing training samples is to read, on your own file system.

    python benchmarks/layouts.py FOLDER

writes the samples in three layouts, with five codecs, as HDF5 in its default and its latest format
and as BP, and reads each file in six ways with hyperslab and h5py. Every reading is checked against
a checksum. Results are kept in FOLDER, so the same command resumes an interrupted run. The page
cache is warm unless you pass --cold.
"""

from __future__ import annotations

import argparse
import itertools
import json
import math
import os
import time
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import hyperslab
from layouts_files import (
    CODECS,
    FORMATS,
    LAYOUTS,
    PARTS,
    Samples,
    Unavailable,
    ensure_file,
    hdf5_filter,
    make_samples,
    member,
)
from machine import drop_from_page_cache

PATTERNS = ("whole", "slices", "in-order", "values", "random", "by-path")
READERS = {"h5py": h5py, "hyperslab": hyperslab}
#: The table's columns, as (format, reader).
COLUMNS = (*itertools.product(("hdf5", "hdf5-latest"), READERS), ("bp", "hyperslab"))
SLICE_ROWS = 1000
#: A reading is repeated, and its best time kept, until it has taken this long or run five times.
ENOUGH_SECONDS = 1.0
RESULTS_VERSION = 1

#: By cell: microseconds per sample, or why there is no figure.
Results = dict[str, float | str]


def read_arrays(file: Any, part: str, pattern: str, order: Sequence[int]) -> list[Any]:
    rows = file[f"raw/{part}"]
    if pattern == "whole":
        return [rows[()]]
    if pattern == "slices":
        return [rows[first : first + SLICE_ROWS] for first in order[::SLICE_ROWS]]
    if pattern == "values":
        return list(rows)
    if pattern == "by-path":
        return [file[f"raw/{part}"][i] for i in order]
    return [rows[i] for i in order]


def read_members(file: Any, part: str, pattern: str, names: list[str]) -> list[Any]:
    group = file[f"raw/{part}"]
    if pattern == "by-path":
        return [file[f"raw/{part}/{name}"][()] for name in names]
    if pattern == "values":
        if names[0].endswith("/values"):
            return [leaf[()] for sample in group.values() for leaf in sample.values()]
        return [sample[()] for sample in group.values()]
    if pattern in ("whole", "slices") and hasattr(group, "read_many"):
        size = SLICE_ROWS if pattern == "slices" else len(names)
        batches = (names[first : first + size] for first in range(0, len(names), size))
        return [array for batch in batches for array in group.read_many(batch)]
    return [group[name][()] for name in names]


def checksum(arrays: Iterable[Any]) -> int:
    crc = 0
    for array in arrays:
        crc = zlib.crc32(np.ascontiguousarray(array), crc)
    return crc


def measure(
    path: Path, reader: str, layout: str, pattern: str, samples: Samples, options: Any
) -> float:
    """Microseconds per sample, label and opening included."""
    count = options.samples
    order: Sequence[int] = range(count)
    if pattern in ("random", "by-path"):
        order = np.random.default_rng(2).permutation(count)[: options.picks].tolist()
    names = [member(layout, i) for i in order]
    expected = checksum(samples[part][order] for part in PARTS)

    times: list[float] = []
    while sum(times) < ENOUGH_SECONDS and len(times) < 5:
        if options.cold:
            drop_from_page_cache(path)
        arrays = []
        start = time.perf_counter()
        with READERS[reader].File(path, "r") as file:
            for part in PARTS:
                if layout == "arrays":
                    arrays += read_arrays(file, part, pattern, order)
                else:
                    arrays += read_members(file, part, pattern, names)
        times.append(time.perf_counter() - start)
        if checksum(arrays) != expected:
            raise SystemExit(f"{reader} read wrong values from {path} ({pattern})")
    return min(times) / len(order) * 1e6


def cell_name(layout: str, codec: str, pattern: str, format: str, reader: str) -> str:
    return f"{layout} {codec} {pattern} {format} {reader}"


def rows_of(options: Any) -> list[tuple[str, str, str]]:
    return list(itertools.product(options.layouts, options.codecs, options.patterns))


def columns_of(options: Any) -> list[tuple[str, str]]:
    return [column for column in COLUMNS if column[0] in options.formats]


def run(folder: Path, options: Any) -> Results:
    state = "cold" if options.cold else "warm"
    saved = folder / f"results-v{RESULTS_VERSION}-{state}-{options.picks}.json"
    results: Results = json.loads(saved.read_text()) if saved.exists() else {}
    samples = make_samples(options.samples)
    for (layout, codec, pattern), (format, reader) in itertools.product(
        rows_of(options), columns_of(options)
    ):
        name = cell_name(layout, codec, pattern, format, reader)
        if isinstance(results.get(name), float):
            continue
        try:
            path = ensure_file(folder, format, layout, codec, samples)
            if reader == "h5py":
                hdf5_filter(codec)
        except Unavailable as why:
            results[name] = str(why)
            continue
        if not options.write_only:
            results[name] = measure(path, reader, layout, pattern, samples, options)
            print(f"{name}: {results[name]:.2f} us per sample", flush=True)
            saved.with_suffix(".new").write_text(json.dumps(results, indent=0))
            os.replace(saved.with_suffix(".new"), saved)
    return results


def table(results: Results, options: Any) -> str:
    """Markdown. Ratios are to h5py's time on the same file, or for BP on the default HDF5 one."""
    columns = columns_of(options)
    heads = ["layout", "codec", "pattern", *(f"{reader}, {format}" for format, reader in columns)]
    lines = [heads, ["---"] * len(heads)]
    for row in rows_of(options):
        lines.append(list(row))
        for column in columns:
            figure = results[cell_name(*row, *column)]
            peer = results.get(cell_name(*row, column[0].replace("bp", "hdf5"), "h5py"))
            if isinstance(figure, str):
                lines[-1].append(f"n/a: {figure}")
            elif column[1] == "h5py" or not isinstance(peer, float):
                lines[-1].append(f"{figure:.2f}")
            else:
                lines[-1].append(f"{figure:.2f} ({peer / figure:.1f}x)")
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def chart(results: Results, options: Any) -> str:
    """Bars on a logarithmic scale, ten characters to a factor of ten."""
    figures = [figure for figure in results.values() if isinstance(figure, float)]
    lines = []
    for row, column in itertools.product(rows_of(options), columns_of(options)):
        figure = results[cell_name(*row, *column)]
        if isinstance(figure, float):
            bar = "#" * (1 + round(10 * math.log10(figure / min(figures))))
            title = " ".join(row) if column == columns_of(options)[0] else ""
            lines.append(f"{title:24} {column[1]:>9} {column[0]:11} {bar} {figure:.3g}")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="on the file system to be measured")
    parser.add_argument("--samples", type=int, default=70_000, help="default: 70000, about 10 GB")
    parser.add_argument("--picks", type=int, default=2000, help="samples read at random")
    parser.add_argument("--cold", action="store_true", help="empty the page cache before readings")
    parser.add_argument("--write-only", action="store_true", help="make the files and stop")
    choices = {"formats": FORMATS, "layouts": LAYOUTS, "codecs": CODECS, "patterns": PATTERNS}
    for name, values in choices.items():
        parser.add_argument(f"--{name}", nargs="+", choices=values, default=values)
    options = parser.parse_args()
    if min(options.samples, options.picks) < 1:
        parser.error("--samples and --picks must be at least 1")

    folder = options.folder / f"layouts-{options.samples}"
    folder.mkdir(parents=True, exist_ok=True)
    results = run(folder, options)
    if not options.write_only:
        print("\nMicroseconds per sample (logarithmic; shorter is faster)\n")
        print(chart(results, options))
        print("\nMicroseconds per sample (and how many times as fast as h5py)\n")
        print(table(results, options))


if __name__ == "__main__":
    main()
