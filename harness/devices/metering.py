"""The ways to time one call. The judge picks one for each."""

from enum import Enum, auto


class Metering(Enum):
    """Except with WHOLE, the worker queues its launches before the gate opens."""

    TRACE = auto()  # by the worker's trace, from the first kernel's start to the last one's end
    EVENTS = auto()  # by the worker's CUDA events
    LEAN = auto()  # by the judge's clock, with nothing else in its window
    WHOLE = auto()  # by the judge's clock, Python included: the worker makes the call once the gate is open
