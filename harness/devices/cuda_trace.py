"""When a call's kernels and copies ran on the GPU, from CUPTI, the library behind NVIDIA's profilers.

torch has loaded it already. It is called directly, since torch.profiler takes seconds to start.
"""

import ctypes
import struct
from ctypes import CFUNCTYPE, POINTER, byref, c_size_t, c_uint32, c_void_p
from typing import Any

import torch

BUFFER_BYTES = 2**20  # some 4,000 launches
_KINDS = (1, 2, 10)  # CUPTI's numbers for a copy, a memset, and a kernel that may run beside others
_RECORD = struct.Struct("<I12xQQ")  # how each of those records begins: its kind, start and end
_FORCED = 1

_BufferWanted = CFUNCTYPE(None, POINTER(c_void_p), POINTER(c_size_t), POINTER(c_size_t))
_BufferFilled = CFUNCTYPE(None, c_void_p, c_uint32, c_void_p, c_size_t, c_size_t)


class Trace:
    """Yields no spans if CUPTI is missing or refuses to start, as under another profiler."""

    def __init__(self) -> None:
        self._is_on = False
        self._cupti = _load()
        self._spans: list[tuple[int, int]] = []
        self._buffers: list[Any] = []
        self._free: list[int] = []
        self._callbacks = _BufferWanted(self._lend_buffer), _BufferFilled(self._read_buffer)

    def turn_on(self) -> None:
        if self._cupti and not self._is_on:
            self._is_on = True
            # torch.profiler may have set its own
            self._cupti.cuptiActivityRegisterCallbacks(*self._callbacks)
            for kind in _KINDS:
                self._cupti.cuptiActivityEnable(kind)

    def turn_off(self) -> None:
        if self._cupti and self._is_on:
            self.take()
            self._is_on = False
            for kind in _KINDS:
                self._cupti.cuptiActivityDisable(kind)

    def take(self) -> list[tuple[int, int]]:
        """The sorted (start, end) times in ns of all GPU work that finished since the last `take`."""
        if self._cupti and self._is_on:
            self._cupti.cuptiActivityFlushAll(_FORCED)
        spans, self._spans = sorted(self._spans), []
        return spans

    def _lend_buffer(self, address: Any, nbytes: Any, most_records: Any) -> None:
        if not self._free:
            self._buffers.append(ctypes.create_string_buffer(BUFFER_BYTES))
            self._free.append(ctypes.addressof(self._buffers[-1]))
        address[0], nbytes[0], most_records[0] = self._free.pop(), BUFFER_BYTES, 0

    def _read_buffer(self, _context: int, _stream: int, address: int, _nbytes: int, filled: int) -> None:
        assert self._cupti
        record = c_void_p()
        while not self._cupti.cuptiActivityGetNextRecord(c_void_p(address), c_size_t(filled), byref(record)):
            kind, start, end = _RECORD.unpack(ctypes.string_at(record, _RECORD.size))
            if kind in _KINDS and 0 < start <= end:
                self._spans.append((start, end))
        self._free.append(address)


def _load() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(f"libcupti.so.{str(torch.version.cuda).partition('.')[0]}")
    except OSError:
        return None
