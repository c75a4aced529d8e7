"""Choosing a device, and keeping its memory safe between streams."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch

from hyperslab._base.errors import UnsupportedError

if TYPE_CHECKING:
    from numpy.typing import NDArray


def find_device(device_id: Any) -> torch.device:
    """The GPU of this number, the current one for None, or the device that a name stands for."""
    if isinstance(device_id, str | torch.device):
        try:
            device = torch.device(device_id)
        except RuntimeError as error:
            raise ValueError(f"device_id names no device: {error}") from None
        if device.type == "cpu":
            return device
        kind, index = device.type, device.index
    else:
        kind, index = None, device_id
    if index is not None and index < 0:
        raise UnsupportedError(f"the GPU was asked for, but device_id={index} means CPU only")
    if not torch.accelerator.is_available():
        raise UnsupportedError(
            f"the GPU was asked for, but PyTorch {torch.__version__} finds none here. Leave out "
            ".gpu() and device='gpu', or try them on the CPU with Pipeline(device_id='cpu')"
        )
    present, count = torch.accelerator.current_accelerator().type, torch.accelerator.device_count()
    index = torch.accelerator.current_device_index() if index is None else index
    if kind not in (None, present) or index >= count:
        raise UnsupportedError(
            f"there is no GPU for device_id={device_id!r}: PyTorch finds {count} of type {present}"
        )
    if not hasattr(torch.get_device_module(present), "Stream"):
        raise UnsupportedError(f"PyTorch has no streams for a GPU of type {present}")
    return torch.device(present, index)


class SideStream:
    """Where a pipeline copies and computes, while the model has the default stream."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._module = torch.get_device_module(device)
        self._stream = self._module.Stream(device)

    def host_memory(self, size_bytes: int) -> NDArray[Any]:
        """Pinned, so that the device copies from it on its own."""
        pinned = self.device.type != "cpu"
        memory = torch.empty(size_bytes, dtype=torch.uint8, device="cpu", pin_memory=pinned)
        return memory.numpy()  # type: ignore[no-any-return]

    @contextmanager
    def working(self) -> Iterator[None]:
        """For the pipeline's own thread. The block ends when all that it started has.

        So the host's memory is free again afterwards, and results are ready on every stream.
        """
        # A new thread starts on device 0, where it would else claim memory.
        self._module.set_device(self.device)
        with self._module.stream(self._stream):
            try:
                yield
            finally:
                # By default CUDA spins while it waits, and takes a CPU from the readers.
                event = self._module.Event(
                    **{"blocking": True} if self.device.type == "cuda" else {}
                )
                event.record(self._stream)
                event.synchronize()


def lend(tensor: torch.Tensor) -> torch.Tensor:
    """Keep the side stream from reusing its memory while the caller's stream has work for it."""
    if tensor.device.type != "cpu":
        tensor.record_stream(torch.get_device_module(tensor.device).current_stream(tensor.device))
    return tensor


def export(tensor: torch.Tensor, **options: Any) -> Any:
    """A DLPack capsule. The stream that its consumer names counts as `lend`'s does."""
    if tensor.device.type != "cuda":
        return tensor.__dlpack__(**options)
    with torch.cuda.device(tensor.device):
        # The numbers up to 2 stand for default streams, or for none.
        if (stream := options.get("stream") or 0) > 2:
            tensor.record_stream(torch.cuda.ExternalStream(stream, tensor.device))
        return tensor.__dlpack__(**options)
