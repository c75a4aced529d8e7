"""Attributes in a .npz archive, which has no place of its own for them.

They are JSON, ``{"version": 1, "attributes": {path: {name: value}}}``, where each value is a .npy
file in base 64. That is deflated and put in base 64 into the archive's comment, where NumPy ignores
it. What is too long for a comment becomes a member instead.
"""

from __future__ import annotations

import base64
import io
import json
import zipfile
import zlib
from typing import Any

import numpy as np

from hyperslab._base.errors import CorruptFileError, UnsupportedError
from hyperslab._base.policy import Policy
from hyperslab._engine.nodes import DatasetNode, Store
from hyperslab._engine.reading import read_node
from hyperslab._formats.npz import ATTRIBUTES_MEMBER
from hyperslab._sources.stream import SourceStream

_MEMBER = f"{ATTRIBUTES_MEMBER}.npy"
_PREFIX = b"hyperslab attributes "
_MAX_COMMENT_BYTES = 65535


def encode(value: Any) -> str:
    array = np.asarray(value)
    if array.dtype.kind == "O" and all(isinstance(cell, str | bytes) for cell in array.flat):
        array = np.array(array.tolist())
    if array.dtype.hasobject:
        raise UnsupportedError(".npz holds only numbers, text and records")
    stream = io.BytesIO()
    np.save(stream, array.view(np.lib.format.drop_metadata(array.dtype)), allow_pickle=False)
    return base64.b64encode(stream.getvalue()).decode()


def _decode(text: str) -> Any:
    array = np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)
    return array.tolist() if array.dtype.kind == "U" else array[()]


def save(archive: zipfile.ZipFile, attributes: dict[str, dict[str, str]]) -> None:
    document = json.dumps({"version": 1, "attributes": attributes}).encode()
    packed = _PREFIX + base64.b64encode(zlib.compress(document))
    if len(packed) <= _MAX_COMMENT_BYTES:
        archive.comment = packed
        return
    with archive.open(_MEMBER, "w") as member:
        np.save(member, np.frombuffer(packed, np.uint8))


def load(store: Store) -> dict[str, dict[str, Any]]:
    member = store.root(None).find(ATTRIBUTES_MEMBER)
    if isinstance(member, DatasetNode):
        packed = read_node(member, ..., None, Policy("raise", "last", None, 1)).tobytes()
    else:
        with zipfile.ZipFile(SourceStream(store.storage, store.path)) as archive:
            packed = archive.comment
    if not packed.startswith(_PREFIX):
        return {}
    try:
        document = json.loads(zlib.decompress(base64.b64decode(packed.removeprefix(_PREFIX))))
        if document["version"] != 1:
            raise UnsupportedError(f"{store.name}: its attributes need a later hyperslab")
        return {
            path: {name: _decode(text) for name, text in values.items()}
            for path, values in document["attributes"].items()
        }
    except (zlib.error, ValueError, LookupError, TypeError, AttributeError, EOFError) as error:
        raise CorruptFileError(f"{store.name}: its attributes are damaged ({error})") from error
