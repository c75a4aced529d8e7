"""What each command takes. Nothing heavy is imported here, so that help comes at once."""

from __future__ import annotations

from argparse import REMAINDER, ArgumentParser
from collections.abc import Callable
from typing import Any

from hyperslab._cli import values


def _add_list(
    parser: ArgumentParser, name: str, item: Callable[[str], object], **options: Any
) -> None:
    """An option whose items are separated by commas, or which is repeated."""

    def items(text: str) -> list[object]:
        return [item(word.strip()) for word in text.strip(" ()[],").split(",")]

    items.__name__ = name.lstrip("-")  # argparse's message names the type
    parser.add_argument(name, type=items, action="extend", **options)


_FILE = "a BP, HDF5, .npy or .npz file, or a series: a pattern with %%T, its folder or a .pmd file"


def _add_file(parser: ArgumentParser, metavar: str = "FILE") -> None:
    parser.add_argument("file", metavar=metavar, help=_FILE)
    _add_series(parser)


def _add_series(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--series", action="store_true", help="read a single file's openPMD iterations as steps"
    )


def _add_step(parser: ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--step",
        type=values.steps,
        metavar="N",
        help=f"one step (-1 is the last), START:STOP[:STRIDE], or all (default: {default})",
    )
    parser.add_argument(
        "-i",
        "--iteration",
        type=values.steps,
        metavar="N",
        help="the same by the numbers of iterations; it implies --series",
    )


def _add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")


def _add_cells(parser: ArgumentParser, default: str = "the file's only dataset") -> None:
    _add_file(parser)
    parser.add_argument(
        "dataset", nargs="?", metavar="DATASET", help=f"its path in the file (default: {default})"
    )
    parser.add_argument(
        "selection",
        nargs="?",
        metavar="SELECTION",
        help="an index as in NumPy, such as '0, :, ::2'; it may also follow DATASET in brackets",
    )
    parser.add_argument("-s", "--select", metavar="SELECTION", help="the same, as an option")
    _add_step(parser, "the first that holds the dataset")


def _add_policy(parser: ArgumentParser, choices: list[str], default: str) -> None:
    parser.add_argument(
        "--on-gap", choices=choices, help=f"for cells that nobody wrote (default: {default})"
    )
    parser.add_argument(
        "--fill-value", metavar="VALUE", help="fill gaps with this value, such as 0 or nan"
    )
    parser.add_argument(
        "--on-overlap",
        choices=["warn", "raise", "last"],
        default="warn",
        help="where blocks disagree; the later one always wins (default: warn)",
    )


def _add_output(parser: ArgumentParser, what: str, *, required: bool = False) -> None:
    parser.add_argument("-o", "--output", metavar="OUT", required=required, help=what)


def _add_force(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-f", "--force", "--overwrite", action="store_true", help="replace OUT if it exists"
    )


def _add_progress(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--progress", action="store_true", help="show progress even if stderr is no terminal"
    )


def ls(parser: ArgumentParser) -> None:
    _add_file(parser)
    parser.add_argument("name", nargs="?", default="/", metavar="NAME", help="a group or dataset")
    parser.add_argument("-a", "--attrs", action="store_true", help="show attributes")
    parser.add_argument("-b", "--blocks", action="store_true", help="show blocks")
    _add_step(parser, "each name at the first step that holds it")
    _add_json(parser)


def check(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="files, globs, or series: patterns with %%T, their folders or .pmd files",
    )
    _add_series(parser)
    parser.add_argument(
        "--deep",
        action="store_true",
        help="also decode every block, compare overlaps and check the recorded minima and maxima",
    )
    parser.add_argument(
        "--strict",
        action="store_true",
        help="count gaps as faults even if they are meant, as in a refined level",
    )
    parser.add_argument(
        "--allow-gaps",
        action="append",
        default=[],
        metavar="GLOB",
        help="gaps in datasets or groups of this name are meant, and only noted; may be repeated",
    )
    parser.add_argument(
        "--follow",
        action="store_true",
        help="check each step of a running simulation, and end at the first faulty one",
    )
    parser.add_argument(
        "--timeout",
        type=values.seconds,
        metavar="SECONDS",
        help="with --follow: stop after so long without a new step (default: never)",
    )
    parser.add_argument("--until", type=int, metavar="N", help="with --follow: the last iteration")
    _add_datasets(parser)
    _add_step(parser, "all")
    parser.add_argument("-v", "--verbose", action="store_true", help="shorten no list")
    _add_json(parser)
    _add_progress(parser)


def _add_datasets(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-d",
        "--dataset",
        action="append",
        default=[],
        metavar="NAME",
        help="only this dataset or group; may be a glob, and may be repeated",
    )


def stats(parser: ArgumentParser) -> None:
    _add_cells(parser, "all numeric datasets")
    _add_list(
        parser, "--axis", int, metavar="A[,B]", help="reduce along these axes, and list the others"
    )
    _add_list(
        parser,
        "--only",
        values.measure,
        metavar="NAME[,NAME]",
        help=f"of {', '.join(values.MEASURES)}; with --axis, each reads the data once",
    )
    _add_policy(parser, ["raise", "warn", "fill", "mask"], "mask, which leaves them out")
    _add_json(parser)


def hist(parser: ArgumentParser) -> None:
    _add_file(parser)
    parser.add_argument(
        "dataset", nargs="?", metavar="X", help="a dataset (default: the file's only one)"
    )
    parser.add_argument("second", nargs="?", metavar="Y", help="another, for a 2-D histogram")
    parser.set_defaults(selection=None, select=None)  # Here one can only follow X, in brackets.
    _add_list(parser, "--bins", values.positive, metavar="N[,M]", help="how many (default: 10)")
    _add_list(
        parser,
        "--range",
        values.closed_bounds,
        metavar="LOW:HIGH[,LOW:HIGH]",
        help="(default: of the values)",
    )
    parser.add_argument("-w", "--weights", metavar="NAME", help="the dataset with the weights")
    parser.add_argument(
        "--where",
        type=values.condition,
        action="append",
        default=[],
        metavar="NAME=LOW:HIGH",
        help="only rows with LOW <= value < HIGH; either may be left out; may be repeated",
    )
    parser.add_argument(
        "--species",
        metavar="NAME",
        help="names are then an openPMD species' columns in SI units, such as momentum_z",
    )
    _add_step(parser, "the first that holds X")
    _add_output(parser, ".txt, .csv, .npy (the counts), .npz (with the edges), or a picture")
    _add_force(parser)
    _add_colours(parser)
    _add_policy(parser, ["raise", "warn", "fill", "mask"], "raise for BP, warn for HDF5")
    _add_json(parser)
    _add_progress(parser)


def _add_colours(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--cmap",
        default=values.Default("viridis"),
        help="a colour map of matplotlib (default: viridis, or RdBu_r for values of both signs)",
    )
    parser.add_argument("--vmin", type=float, help="the lower end of the scale")
    parser.add_argument("--vmax", type=float, help="the upper end of the scale")
    parser.add_argument("--log", action="store_true", help="use a logarithmic scale")
    parser.add_argument("--dpi", type=values.positive, default=130, help="pixels per inch")


def dump(parser: ArgumentParser) -> None:
    _add_cells(parser)
    parser.add_argument(
        "--block", type=int, metavar="N", help="one stored block, as for a local array"
    )
    parser.add_argument(
        "--format", choices=["text", "csv", "npy"], help="(default: by OUT's suffix, else text)"
    )
    _add_output(parser, "write to this file instead of the standard output")
    _add_force(parser)
    _add_policy(parser, ["raise", "warn", "fill", "mask"], "raise for BP, warn for HDF5")


def plot(parser: ArgumentParser) -> None:
    _add_cells(parser)
    _add_output(parser, "the picture: .png, .pdf or .svg", required=True)
    _add_colours(parser)
    parser.add_argument("--transpose", action="store_true", help="swap the picture's axes")
    parser.add_argument(
        "--no-values", action="store_true", help="draw the coverage alone, and read no data"
    )
    parser.add_argument(
        "--index-axes",
        action="store_true",
        help="draw an openPMD array as it is stored, by index and with its blocks",
    )
    parser.add_argument("--blocks", action="store_true", help="outline blocks on physical axes too")
    parser.add_argument("--no-blocks", action="store_true", help="leave out the block outlines")
    parser.add_argument(
        "--theta", type=float, default=0.0, metavar="RADIANS", help="of a thetaMode mesh's plane"
    )


def view(parser: ArgumentParser) -> None:
    _add_file(parser)
    parser.add_argument("--port", type=int, default=0, help="on 127.0.0.1 (default: a free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def convert(parser: ArgumentParser) -> None:
    _add_file(parser, "IN")
    parser.add_argument("output", metavar="OUT", help="the new file; with %%T, one for each step")
    parser.add_argument(
        "--format", choices=["bp5", "bp4", "hdf5", "npy", "npz"], help="(default: by OUT's suffix)"
    )
    _add_force(parser)
    _add_datasets(parser)
    parser.add_argument(
        "-x",
        "--exclude",
        action="append",
        default=[],
        metavar="NAME",
        help="not this member or attribute",
    )
    _add_step(parser, "all")
    parser.add_argument(
        "--compression",
        metavar="NAME[:SETTINGS]",
        help="such as zstd, gzip:6, zfp:accuracy=1e-3 or none",
    )
    parser.add_argument(
        "--encoding",
        choices=["group", "variable"],
        help="of an openPMD series in one file (default: variable from such a series to BP)",
    )
    parser.add_argument(
        "--lossy",
        action="store_true",
        help="only warn of attributes and links that OUT cannot hold",
    )
    _add_policy(parser, ["raise", "warn", "fill", "keep"], "raise, unless a fill value is declared")
    _add_progress(parser)


def run(parser: ArgumentParser) -> None:
    parser.add_argument("-m", dest="module", action="store_true", help="SCRIPT names a module")
    parser.add_argument("target", metavar="SCRIPT", help="a Python script")
    rest = parser.add_argument("args", nargs=REMAINDER, metavar="ARGS", help="passed to it")
    rest.required = False
