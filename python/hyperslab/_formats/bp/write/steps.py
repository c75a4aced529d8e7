"""Adding a step to a dataset: in BP5 by the core, and in BP4 by adios2."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperslab import _core
from hyperslab._formats.bp.write.adios2_engine import Engine
from hyperslab._formats.bp.write.operators import encoder_of

if TYPE_CHECKING:
    from hyperslab._engine.nodes import OpenRequest
    from hyperslab._formats.bp.write.folder import BpFolder
    from hyperslab._formats.bp.write.variables import Variable
    from hyperslab._ranks.meeting import Ranks
    from hyperslab._writing.scratch import Scratch

    #: Gives this rank's variables and attributes. It is not collective, and may fail.
    Content = Callable[[], tuple[list[Variable], dict[str, Any]]]


class Bp5Steps:
    """Making one and `write` are collective. A step that fails leaves nothing."""

    def __init__(self, request: OpenRequest, ranks: Ranks) -> None:
        self._ranks = ranks
        folder, options = _core.bp.Folder(request.name, request.path), request.write_options
        settings = min(options.subfiles or 0, ranks.size), options.sync, request.threads
        self._writer = ranks.in_core(lambda link: _core.bp.StepWriter(link, folder, *settings))

    def has_operator(self, name: str) -> bool:
        return self._writer.has_operator(name)

    def write(self, number: int, content: Content, scratch: Scratch) -> None:
        step = _core.bp.Step()
        self._ranks.on_all(lambda: _fill(step, *content()))
        self._ranks.in_core(lambda link: self._writer.write(link, step, scratch.drop_pages))

    def close(self) -> None:
        self._writer.close()


def _fill(step: _core.bp.Step, variables: list[Variable], attributes: dict[str, Any]) -> None:
    for variable in variables:
        name, spec, dtype = variable.name, variable.spec, variable.dtype
        if variable.is_value:
            (cell,) = variable.cells
            bits = {"?": np.uint8, "e": np.uint16}.get(dtype.char, dtype)
            step.add_value(
                name, cell.item() if spec.dtype.hasobject else cell.view(bits).reshape(())
            )
            continue
        operator, chunks = spec.options.get("operator"), spec.options.get("chunks", ())
        encoder = operator and encoder_of(operator, spec.dtype)
        dtype = np.dtype((np.void, dtype.itemsize)) if dtype.char == "G" else dtype
        step.add_array(
            name, dtype, spec.shape, spec.is_local, encoder, chunks, variable.rows, variable.cells
        )
    for name, value in attributes.items():
        step.add_attribute(name, value)


class Bp4Steps:
    """The same for one rank."""

    def __init__(self, request: OpenRequest, folder: BpFolder) -> None:
        self._request = request
        self._folder = folder
        self._engine: Engine | None = None

    def has_operator(self, name: str) -> bool:
        """Here it belongs to each block."""
        return False

    def write(self, number: int, content: Content, scratch: Scratch) -> None:
        variables, attributes = content()
        subfile = self._folder.path / "data.0"
        data_bytes = subfile.stat().st_size if subfile.exists() else 0
        try:
            # adios2 drops a changed attribute, and a step without variables unless it is its
            # first. Another writer that appends has neither fault.
            if self._engine and (self._engine.attribute_names & {*attributes} or not variables):
                self.close()
            self._engine = self._engine or Engine(self._request.name, self._request.path, "bp4")
            self._engine.write_step(variables, attributes, scratch)
            if self._request.write_options.sync:
                self._folder.files.sync()
        except BaseException:
            with suppress(OSError):
                self.close()
            self._folder.files.settle(number)
            self._folder.files.set_active(True)
            with suppress(OSError):
                os.truncate(subfile, data_bytes)
            raise

    def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine is not None:
            engine.close()
