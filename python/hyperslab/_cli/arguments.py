"""The list of commands with their help, and the parsing of a call."""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable
from inspect import cleandoc
from typing import NoReturn

from hyperslab import __version__
from hyperslab._base.text import printable
from hyperslab._cli import flags

_OVERVIEW = """\
examples:
  hyperslab check 'run/sim_%T.bp'             is every cell there?
  hyperslab ls -a sim.bp                      the tree, with attributes
  hyperslab dump sim.bp 'fields/E[0, :4, :4]'
  hyperslab hist sim.bp p/uz --weights w --where x=0:
  hyperslab plot sim.bp fields/E -o E.png
  hyperslab convert sim.bp sim.h5

'hyperslab COMMAND --help' says more. The exit status is 0 for success, 1 when check
finds a fault in the data, and 2 for a wrong call or an unreadable file."""

# Such as -3: and -1e-9, which argparse would take for options.
_NEGATIVE = re.compile(r"-(inf|[\d.]([-+\d.:,e\[\] ]|None)*)")


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"hyperslab: error: {printable(message)} (see '{self.prog} --help')\n")


#: Per command: what adds its options, a summary, and examples.
_COMMANDS: dict[str, tuple[Callable[[ArgumentParser], None] | None, str, str]] = {
    "ls": (
        flags.ls,
        "list groups and datasets with their types, shapes, steps and codecs",
        """hyperslab ls sim.bp
        hyperslab ls --attrs --blocks --step 3 sim.bp fields/E""",
    ),
    "check": (
        flags.check,
        "find unwritten cells, misplaced blocks, lost subfiles and unfinished writers",
        """hyperslab check sim.bp
        hyperslab check --json 'diags/sim_%T.bp' > report.json
        hyperslab check --follow 'diags/sim_%T.bp' || scancel $SLURM_JOB_ID
        mpirun -n 16 hyperslab check --deep sim.bp""",
    ),
    "stats": (
        flags.stats,
        "print the count, minimum, maximum, mean and deviation, in bounded memory",
        """hyperslab stats sim.bp
        hyperslab stats --step -1 sim.bp 'fields/E[:, 100:200]'
        hyperslab stats --step all diags data/meshes/rho
        hyperslab stats --axis 1,2 --only mean sim.bp fields/E
        mpirun -n 16 hyperslab stats --json sim.bp fields""",
    ),
    "hist": (
        flags.hist,
        "count values in the bins of a 1-D or 2-D histogram, in bounded memory",
        """hyperslab hist sim.bp fields/rho --bins 50
        hyperslab hist sim.bp p/x p/uz --weights w --where uz=500: -o phase.png
        mpirun -n 16 hyperslab hist sim.bp momentum_z --species beam -w weighting -o pz.npz""",
    ),
    "dump": (
        flags.dump,
        "print a selection as text, or save it as CSV or .npy",
        """hyperslab dump sim.bp 'fields/E[0, :4, ::2]'
        hyperslab dump sim.bp fields/E 0 --on-gap mask -o plane.csv
        hyperslab dump --step all diags 'data/meshes/E/y[8, 3, 5]'
        hyperslab dump sim.bp particles/x --block 3 -o x.npy""",
    ),
    "plot": (
        flags.plot,
        "draw a slice with its gaps and overlaps, particles, or a trace over time",
        """hyperslab plot sim.bp fields/E -o E.png
        hyperslab plot sim.bp 'fields/rho[:, 64, :]' --log -o rho.pdf
        hyperslab plot --iteration 100 diags data/particles/beam -o phase.png
        hyperslab plot --step all diags 'data/meshes/E/y[8, 3, 5]' -o probe.png""",
    ),
    "view": (
        flags.view,
        "browse a file or a run on a local web page",
        """hyperslab view sim.bp
        hyperslab view --port 8765 sim.bp    # after ssh -L 8765:127.0.0.1:8765 cluster""",
    ),
    "convert": (
        flags.convert,
        "copy a file into another format, with its attributes, in bounded memory",
        """hyperslab convert sim.bp sim.h5      # several steps become /step0, /step1, ...
        hyperslab convert --step -1 -d fields/E --fill-value nan sim.bp E.npy
        mpirun -n 16 hyperslab convert big.h5 big.bp""",
    ),
    "run": (
        flags.run,
        "run a Python script in which 'import h5py' gives hyperslab",
        """hyperslab run analyse.py sim.bp
        hyperslab run -m openpmd_validator.check_h5 -i sim_0.bp""",
    ),
    "demo": (None, "show what hyperslab does, on small files that it writes", "hyperslab demo"),
}


def parse(words: list[str]) -> Namespace:
    parser = _Parser(
        prog="hyperslab",
        description="See, check and convert ADIOS2 BP, HDF5 and NumPy files.",
        epilog=_OVERVIEW,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"hyperslab {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (add_options, summary, examples) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog="\n  ".join(["examples:", *cleandoc(examples).splitlines()]),
            formatter_class=RawDescriptionHelpFormatter,
        )
        command.set_defaults(command=name)
        if add_options:
            add_options(command)

    if not words or words[0] not in _COMMANDS:
        return parser.parse_args(words)
    command = commands.choices[words[0]]
    if words[0] == "run":
        options = command.parse_args(words[1:])
        # argparse drops a "--", which the script may need.
        options.args = words[words.index(options.target, 1) + 1 :]
        return options
    return command.parse_intermixed_args(
        [f" {word}" if _NEGATIVE.fullmatch(word) else word for word in words[1:]]
    )
