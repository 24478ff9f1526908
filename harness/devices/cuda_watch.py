"""A one-thread kernel that keeps its context on the GPU and reads the GPU's clock until it is stopped.

Contexts take turns on a GPU, and never run side by side. So another context cannot run during a watch
without leaving a gap between two of its readings.
"""

import ctypes

from cuda.bindings import driver

from harness.devices.cuda_driver import checked, load_kernel, send_queued

LIMIT_NS = 1_000_000_000  # a watch stops itself after this, so a stalled judge cannot hog the GPU
LONGEST_HONEST_GAP_NS = 40_000  # a quiet H100's longest is about 13 µs; another context's turn takes 290

_PTX = b"""
.version 6.0
.target sm_60
.address_size 64

.visible .entry watch(.param .u64 notes_address, .param .u64 limit_ns)
{
    .reg .u64 notes, limit, began, last, now, gap, longest, so_far;
    .reg .u32 stop;
    .reg .pred go_on;
    mov.u64 began, %globaltimer;
    ld.param.u64 notes, [notes_address];
    ld.param.u64 limit, [limit_ns];
    st.volatile.global.u32 [notes + 4], 1;
    mov.u64 last, began;
    mov.u64 longest, 0;
LOOK:
    ld.volatile.global.u32 stop, [notes];
    mov.u64 now, %globaltimer;
    sub.u64 gap, now, last;
    max.u64 longest, longest, gap;
    mov.u64 last, now;
    sub.u64 so_far, now, began;
    setp.eq.u32 go_on, stop, 0;
    setp.lt.and.u64 go_on, so_far, limit, go_on;
    @go_on bra LOOK;
    mov.u64 now, %globaltimer;
    sub.u64 gap, now, last;
    max.u64 longest, longest, gap;
    st.volatile.global.u64 [notes + 8], began;
    st.volatile.global.u64 [notes + 16], longest;
    st.volatile.global.u64 [notes + 24], now;
    ret;
}
\0"""


class _Notes(ctypes.Structure):
    _fields_ = (
        ("stop", ctypes.c_uint32),
        ("running", ctypes.c_uint32),
        ("began_ns", ctypes.c_uint64),
        ("longest_gap_ns", ctypes.c_uint64),
        ("ended_ns", ctypes.c_uint64),
    )


class Watch:
    """Belongs to the context that is current when it is made, and must be launched there."""

    def __init__(self, stream: object) -> None:
        self._stream = stream
        self._kernel = load_kernel(_PTX, b"watch")
        flags = driver.CU_MEMHOSTALLOC_PORTABLE | driver.CU_MEMHOSTALLOC_DEVICEMAP
        self._address = int(checked(driver.cuMemHostAlloc(ctypes.sizeof(_Notes), flags)))
        self.notes = _Notes.from_address(self._address)
        self.stop_flag = self._address + _Notes.stop.offset

    def launch(self) -> None:
        ctypes.memset(self._address, 0, ctypes.sizeof(_Notes))
        arguments = (self._address, LIMIT_NS), (ctypes.c_uint64, ctypes.c_uint64)
        checked(driver.cuLaunchKernel(self._kernel, 1, 1, 1, 1, 1, 1, 0, self._stream, arguments, 0))
        send_queued(self._stream)

    @property
    def was_unbroken(self) -> bool:
        notes = self.notes
        return bool(notes.longest_gap_ns < LONGEST_HONEST_GAP_NS and self.duration_us < LIMIT_NS / 1e3)

    @property
    def duration_us(self) -> float:
        return float(self.notes.ended_ns - self.notes.began_ns) / 1e3

    def us_since(self, earlier: "Watch") -> float:
        return float(self.notes.began_ns - earlier.notes.ended_ns) / 1e3
