"""Attributes in a .npz archive, which has no place of its own for them.

They are JSON, ``{"version": 1, "attributes": {path: {name: value}}}``, where each value is a .npy
file in base 64. That is deflated and put in base 64 into the archive's comment, where NumPy ignores
it. What is too long for a comment becomes a member instead.
"""

from __future__ import annotations

import base64
import io
import json
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab._base.errors import CorruptFileError, UnsupportedError

if TYPE_CHECKING:
    import zipfile

#: Holds the attributes that are too long for the archive's comment.
MEMBER = "__hyperslab_attributes__"
_PREFIX = b"hyperslab attributes "
_MAX_COMMENT_BYTES = 65535
_TEXT = np.dtype(object, metadata={"vlen": str})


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
    return (array.astype(_TEXT) if array.dtype.kind == "U" else array)[()]


def save(archive: zipfile.ZipFile, attributes: dict[str, dict[str, str]]) -> None:
    document = json.dumps({"version": 1, "attributes": attributes}).encode()
    packed = _PREFIX + base64.b64encode(zlib.compress(document))
    if len(packed) <= _MAX_COMMENT_BYTES:
        archive.comment = packed
        return
    with archive.open(f"{MEMBER}.npy", "w") as member:
        np.save(member, np.frombuffer(packed, np.uint8))


def load(file: str, packed: bytes) -> dict[str, dict[str, Any]]:
    """By path. Empty groups are among those too."""
    if not packed.startswith(_PREFIX):
        return {}
    try:
        document = json.loads(zlib.decompress(base64.b64decode(packed.removeprefix(_PREFIX))))
        if document["version"] != 1:
            raise UnsupportedError(f"{file}: its attributes need a later hyperslab")
        return {
            path: {name: _decode(text) for name, text in values.items()}
            for path, values in document["attributes"].items()
        }
    except (zlib.error, ValueError, LookupError, TypeError, AttributeError, EOFError) as error:
        raise CorruptFileError(f"{file}: its attributes are damaged ({error})") from error
