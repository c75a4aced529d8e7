"""The bookkeeping that openPMD-api needs in BP, which a reader's view hides."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.paths import join, relative
from hyperslab._base.text import decoded
from hyperslab._formats.bp.openpmd import BOOLEANS, GROUP_TABLE, INTERNAL

if TYPE_CHECKING:
    from hyperslab._writing.target import Changes


def wants_group_table(changes: Changes) -> bool:
    """For a first step. Under a table a group lasts one step, which only a copy can intend."""
    encoding = changes.attributes.get("", {}).get("iterationEncoding")
    return changes.has_copy and decoded(np.asarray(encoding)[()]) == "variableBased"


def bookkeeping(
    changes: Changes, step: int, root: Callable[[str], Any], *, has_group_table: bool
) -> dict[str, Any]:
    """`root` gives an attribute of the root as of this step, or None."""
    attributes: dict[str, Any] = {}
    for owner, values in changes.attributes.items():
        for name, value in values.items():
            if isinstance(value, np.bool_):
                attributes[f"{BOOLEANS}/{join(owner, name)}"] = np.array(1, np.uint8)

    groups = _groups_in(changes)
    if has_group_table:
        attributes |= {f"{GROUP_TABLE}/{path}": np.array(step, np.uint64) for path in groups}
    if not step:
        attributes[f"{INTERNAL}/openPMD2_adios2_schema"] = np.array(0, np.uint64)
        attributes[f"{INTERNAL}/useModifiableAttributes"] = np.array(has_group_table, np.uint8)

    # A linear read takes a step's iterations from here.
    base, is_numbered, _ = relative(str(decoded(root("basePath")))).partition("/%T")
    is_variable_based = decoded(root("iterationEncoding")) == "variableBased"
    numbers: list[int] = []
    if is_numbered and not is_variable_based and "snapshot" not in changes.attributes.get(base, ()):
        parts = (path.rpartition("/") for path in groups)
        numbers = [int(name) for parent, _, name in parts if parent == base and name.isdecimal()]
        if numbers and max(numbers) >> 64 == 0:
            attributes[f"/{base}/snapshot"] = np.array(sorted(numbers), np.uint64)
    if not step and len(numbers) <= 1:  # Such a read ends a step with each iteration.
        attributes[f"{INTERNAL}/useSteps"] = np.array(1, np.uint8)
    return attributes


def _groups_in(changes: Changes) -> list[str]:
    """Those that were made, or in or below which something was written."""
    groups = {""}
    parents = (path.rpartition("/")[0] for path in changes.datasets)
    for path in (*changes.groups, *changes.attributes, *parents):
        while path not in groups:
            groups.add(path)
            path = path.rpartition("/")[0]
    return sorted(groups - changes.datasets.keys())
