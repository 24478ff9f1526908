"""The request that a probe command writes for the submission's process, and the answer it gets back."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from harness.core.model import Verdict
from harness.judge.request import RunRequest
from harness.task.task import Case

REQUEST_FILE = "request.pickle"  # in the build folder's `temp`
ANSWER_FILE = "answer.json"  # in `temp` too; first written, with no verdict, once CUDA has started
MAX_ANSWER_BYTES = 256 * 2**20

Purpose = Literal["inspect", "trace", "count", "sanitize"]


@dataclass(frozen=True)
class Question:
    purpose: Purpose
    request: RunRequest
    cases: tuple[Case, ...]
    on_cpu: bool


class Launch(Struct, frozen=True):
    name: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    registers: int
    shared_bytes: int


class Occupancy(Struct, frozen=True):
    blocks: int  # resident on one multiprocessor
    fraction: float  # of the multiprocessor's maximum warps
    limit: str


class Code(Struct, frozen=True):
    sass: str
    ptx: str
    local_bytes: int


class InspectedKernel(Struct, frozen=True):
    launch: Launch
    occupancy: Occupancy
    code: Code | None


class KernelTime(Struct, frozen=True):
    """One launch. The percentages are of the card's peak, and come from Nsight Compute."""

    name: str
    us: float
    compute: float | None = None
    memory: float | None = None  # the busiest of DRAM, L2, L1 and shared memory
    dram: float | None = None


class Answer(Struct):
    verdict: Verdict | None = None  # None until the process has finished
    message: str = ""
    kernels: list[tuple[InspectedKernel, int]] = []  # each with its number of launches
    choices: dict[str, str] = {}  # the autotuner's, by kernel name
    times: list[KernelTime] = []
