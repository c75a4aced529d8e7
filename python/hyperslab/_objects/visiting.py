"""Going through all names below a group, in h5py's order."""

from __future__ import annotations

from collections.abc import Iterator

from hyperslab._engine.nodes import GroupNode, Node


def links_below(top: GroupNode) -> Iterator[tuple[str, Node | None]]:
    """Each path, with its node unless it is a link or a later name of the same object."""
    seen = {top.identity()}
    pending = [("", top, iter(sorted(top.names())))]
    while pending:
        prefix, group, names = pending[-1]
        if (name := next(names, None)) is None:
            pending.pop()
            continue
        node = None if group.is_link(name) else group.find(name)
        if node is not None and (identity := node.identity()) is not None:
            node = None if identity in seen else node
            seen.add(identity)
        yield prefix + name, node
        if isinstance(node, GroupNode):
            pending.append((f"{prefix}{name}/", node, iter(sorted(node.names()))))
