"""Copies to a torch device."""

from typing import Any

from numpy.typing import NDArray


class Transfer:
    """Sends arrays to one device. On CUDA the caller never waits for a copy, and the copy overlaps
    the work that is already queued."""

    def __init__(self, torch: Any, device: Any) -> None:
        self._torch = torch
        self._device = torch.device(device)
        self._stream = None
        if self._device.type == "cuda":
            if not torch.cuda.is_available():
                raise ValueError(f"device={device!r} was asked for, but torch finds no CUDA device")
            self._stream = torch.cuda.Stream(self._device)
            # Plain "cuda" means the device that is current now, for the whole epoch.
            self._device = self._stream.device

    def send(self, array: NDArray[Any]) -> Any:
        host = self._torch.from_numpy(array)
        if self._stream is None:
            return host.to(self._device)
        # torch pools pinned buffers, and reuses one only when the copy out of it has ended.
        pinned = host.pin_memory()
        consumer = self._torch.cuda.current_stream(self._device)
        with self._torch.cuda.stream(self._stream):
            tensor = pinned.to(self._device, non_blocking=True)
        consumer.wait_stream(self._stream)
        # The memory belongs to the side stream, which would else reuse it while it is still read.
        tensor.record_stream(consumer)
        return tensor

    def densify(self, data: Any, indices: Any, indptr: Any, shape: tuple[int, int]) -> Any:
        """The dense form of CSR parts that were sent. No index repeats within a row."""
        torch = self._torch
        # Told the size of its result, torch need not wait for the device to count it.
        rows = torch.repeat_interleave(indptr.diff().long(), output_size=len(data))
        # Indexed writes are missing for the wider unsigned types, and only the bits matter.
        same_bits = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
        bits = data.view(same_bits.get(data.element_size(), data.dtype)) if len(data) else data
        dense = bits.new_zeros(shape)
        if len(data):
            dense[rows, indices.long()] = bits
        return dense.view(data.dtype)
