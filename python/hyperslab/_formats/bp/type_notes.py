"""NumPy's types as JSON, with what h5py keeps in their metadata. docs/format-bp.md has the form."""

from __future__ import annotations

from typing import Any

import numpy as np


def describe(dtype: np.dtype[Any]) -> dict[str, Any]:
    if dtype.names:
        fields: Any = dtype.fields
        members = [[name, describe(dtype[name]), fields[name][1]] for name in dtype.names]
        return {"fields": members, "size": dtype.itemsize}
    if dtype.subdtype:
        return {"base": describe(dtype.base), "shape": dtype.shape}
    tags = dict(dtype.metadata or {})
    if dtype.kind == "O":
        return {"text": "ascii" if tags.get("vlen") is bytes else "utf-8"}
    described: dict[str, Any] = {"code": dtype.str}
    if "enum" in tags:
        described["enum"] = {str(name): int(value) for name, value in tags["enum"].items()}
    if "h5py_encoding" in tags:
        described["encoding"] = tags["h5py_encoding"]
    return described


def parse(described: Any) -> np.dtype[Any]:
    """Raises TypeError, ValueError or LookupError for what `describe` cannot have given."""
    if "fields" in described:
        names, types, offsets = zip(*described["fields"], strict=True)
        layout: Any = {"names": names, "formats": [*map(parse, types)], "offsets": offsets}
        record: np.dtype[Any] = np.dtype(layout | {"itemsize": described["size"]})
        return record
    if "base" in described:
        return np.dtype((parse(described["base"]), tuple(described["shape"])))
    if "text" in described:
        return np.dtype(object, metadata={"vlen": bytes if described["text"] == "ascii" else str})
    dtype = np.dtype(str(described["code"]))
    if dtype.kind not in "biufcSV" or dtype.hasobject:
        raise TypeError(dtype)
    keys = {"enum": "enum", "encoding": "h5py_encoding"}
    tags = {tag: described[key] for key, tag in keys.items() if key in described}
    return np.dtype(dtype, metadata=tags) if tags else dtype
