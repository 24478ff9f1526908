"""What differs between the formats of tasks. The defaults are those of our own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.core.model import Timing
from harness.task.seeds import SEED_BITS


@dataclass(frozen=True)
class Habits:
    version_key: str | None = None  # enters the task's version
    seed_bits: int = SEED_BITS
    timing: Timing = Timing.DEVICE  # unless task.yml says otherwise
    case_value: Callable[[Any], Any] | None = None  # from task.yml's value to the generator's
    chooses_own_device: bool = False  # torch's default device is then left alone
    written_for_elsewhere: bool = False  # so a missing module or function skips it, and is no fault
    has_unused_buffers: bool = False  # its input may hold empty tensors that nothing declares or fills
    answers_are_models: bool = False  # a submission defines ModelNew, and not custom_kernel
    strict: bool = False  # each run also notes what it used, and the baseline what else would pass
    notes: tuple[str, ...] = ()  # for `task check` to point out
