"""Which benchmarks a small card leaves out. It turns on the card's size, never on what is free just now."""

from collections.abc import Sequence

from harness.judge.task_code import TaskCode
from harness.task.task import Case

# The judge's copy of the buffers, the arena's, the copy of the outputs, and the temporaries of the reference
# and the kernel. grayscale at 16384 was measured at 2.85 times its bytes.
BUFFER_COPIES = 3.5
FIXED_BYTES = 2.5 * 2**30  # four CUDA contexts, the buffer that flushes L2, and a comparison's chunks


def split_by_size(
    code: TaskCode, cases: Sequence[Case], usable_bytes: float | None, workers: int = 1
) -> tuple[list[Case], list[Case]]:
    """Those to run, and those left out. Tests always run, and so does the smallest ranked case."""
    if usable_bytes is None or len(cases) == 1:
        return list(cases), []
    sizes = {case.number: code.work(case).least_bytes or 0 for case in cases if case.role != "test"}
    smallest = min((sizes[case.number] for case in cases if case.role == "ranked"), default=0)
    largest = max((usable_bytes - FIXED_BYTES) / (BUFFER_COPIES + workers - 1), smallest)
    left_out = [case for case in cases if sizes.get(case.number, 0) > largest]
    return [case for case in cases if case not in left_out], left_out
