"""The methods of `Dataset` that share work among ranks."""

from __future__ import annotations

from hyperslab._formats.base import DatasetNode
from hyperslab._object import Object


class RankMethods(Object[DatasetNode]):
    pass
