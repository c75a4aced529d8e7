"""Saying why a name was not found."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hyperslab._base import paths
from hyperslab._engine.nodes import DatasetNode, GroupNode

if TYPE_CHECKING:
    from hyperslab._objects.group import Group


def describe_missing(group: Group, name: str | bytes) -> str:
    base, path = group._resolve(name)
    wanted = paths.join(base._name, path) if path else ""
    step = "" if group._step is None else f" at step {group._step}"
    message = f"{group.file.filename} has no {wanted!r}{step}"
    if not group.file._store.step_count and not group.file._store.writable:
        return f"{message}: its writer finished no step, and is still running or was killed"
    node, walked = base._node, ""
    for part in path.split("/"):
        child = node.find(part) if part else None
        if isinstance(child, DatasetNode):
            return f"{message}: {walked + part!r} is a dataset"
        if not isinstance(child, GroupNode):
            if part and node.contains(part):
                return f"{message}: {walked + part!r} is a link that leads nowhere"
            return message + paths.suggestion(part, node.names(), walked)
        node, walked = child, f"{walked}{part}/"
    return message
