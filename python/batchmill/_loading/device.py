"""Copies to a torch device."""

from typing import Any

import numpy as np


class Transfer:
    """Sends arrays to one device. On CUDA the caller never waits for a copy, and the copy overlaps
    the work that is already queued."""

    def __init__(self, torch: Any, device: Any, streams: dict[Any, Any]) -> None:
        """`streams` keeps a stream for each device, since torch pools memory by stream: a new one
        could not reuse what the last one had."""
        self._torch = torch
        self._device = torch.device(device)
        self._stream = None
        if self._device.type == "cuda":
            if not torch.cuda.is_available():
                raise ValueError(f"device={device!r} was asked for, but torch finds no CUDA device")
            if self._device.index is None:
                # Plain "cuda" means the device that is current now, for the whole epoch.
                self._device = torch.cuda.current_stream(self._device).device
            if self._device not in streams:
                streams[self._device] = torch.cuda.Stream(self._device)
            self._stream = streams[self._device]
            self._device = self._stream.device
            self._index = -1 if self._device.index is None else self._device.index

    def send(self, array: Any) -> Any:
        """A NumPy array, or a tensor that a Map made."""
        torch = self._torch
        host = torch.from_numpy(array) if isinstance(array, np.ndarray) else array
        if self._stream is None or not host.is_cpu or host.layout != torch.strided:
            return host.to(self._device)
        # Pinning memory and leaving a stream's context both use the current device, which is GPU 0
        # unless the program chose another, and would open a context there.
        with torch.cuda.device(self._index):
            # torch pools pinned buffers, and reuses one only when the copy out of it has ended.
            pinned = host.pin_memory()
            consumer = torch.cuda.current_stream(self._device)
            with torch.cuda.stream(self._stream):
                tensor = pinned.to(self._device, non_blocking=True)
            consumer.wait_stream(self._stream)
            # The memory belongs to the side stream, which would else reuse it while it is read.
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
