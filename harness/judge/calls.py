"""One checked call of a submission: new values in, and nothing that comes back taken on trust."""

import itertools
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from harness.devices.base import Arena, Device
from harness.errors import Failure
from harness.judge.forms import form_of
from harness.judge.grading import grade
from harness.judge.problem import Problem
from harness.judge.returned import output_bytes, overflowed, read_output
from harness.judge.staging import StagedCall, aligned
from harness.judge.worker_process import WorkerProcess
from harness.model import Verdict, Work
from harness.protocol import Attach, Done, Reading, Returned
from harness.seeds import draw_seeds, sibling_seed
from harness.tasks import Case
from harness.text import memory_size

LEAST_ARENA_BYTES = 32 * 2**20  # so that small cases share one mapping
SPILL_HEADROOM_BYTES = 32 * 2**20  # for outputs whose size depends on the seed
SLOT_STARTS = range(0, 72 * 2**20, 9 * 2**20)  # on other 2 MiB pages, and elsewhere within them
_MOVED = "\nThis call had its buffers at other addresses than the first. Use those that each call is given."


@dataclass(frozen=True)
class Draw:
    seed: int
    staged: StagedCall


class Caller:
    """Calls one worker on one case at a time."""

    case: Case
    work: Work
    slot_bytes = 0
    _spill_bytes: int
    _widest_spill_bytes: int

    def __init__(
        self, problem: Problem, device: Device, worker: WorkerProcess, origin: str, seed: int | None
    ) -> None:
        self.problem, self.device, self.worker = problem, device, worker
        self.interpreted = False
        self.last_seed = seed  # of the call that a failure belongs to
        self._origin = origin
        self._first_seed = seed
        self._arena: Arena | None = None

    def begin(self, case: Case) -> None:
        """Size the case's slot from a trial of the reference, and make its first call, which may build."""
        self.case, self.last_seed, self.slot_bytes = case, None, 0
        self._start, self._starts = 0, itertools.cycle(SLOT_STARTS)
        self._circumstance = ""
        task = self.problem.task
        seeds = draw_seeds(self._first_seed, task.seed_bits, task.spec.case_seed)
        first = next(seeds)
        self._seeds = itertools.chain([first], seeds)
        self.work = self.problem.work(case)
        self._check_fits()
        self._measure_slot(sibling_seed(first, task.seed_bits, random.SystemRandom()))
        self.device.free_bytes()
        self.arena(self.slot_bytes)
        self.call(building=True)

    def call(self, building: bool = False) -> Reading:
        draw = self.draw(self._start)
        arena = self.arena(draw.staged.call.slot.stop)
        draw.staged.write(arena)
        self.device.settle()
        reply = self.worker.ask(draw.staged.call, Returned, building=building)
        self.interpreted |= reply.interpreted
        if building and self._spill_bytes < self._widest_spill_bytes and overflowed(reply.output, arena):
            self.slot_bytes += self._widest_spill_bytes - self._spill_bytes
            self._spill_bytes = self._widest_spill_bytes
            self._seeds = itertools.chain([draw.seed], self._seeds)
            del draw, arena
            return self.call(building)
        with self.blaming(self._circumstance):
            self.verify(draw, read_output(reply.output, draw.staged.call, arena))
        return reply.reading

    def move(self) -> None:
        """From now on, calls get their buffers at the next place in the arena."""
        self.arena(SLOT_STARTS[-1] + self.slot_bytes)
        self._start, self._circumstance = next(self._starts), _MOVED

    def draw(self, start: int) -> Draw:
        seed = self.last_seed = next(self._seeds)
        data = self.problem.draw(self.case, seed)
        return Draw(seed, StagedCall(self.problem, data, self.device.torch_device, start, self._spill_bytes))

    def verify(self, draw: Draw, output: Any) -> None:
        self.last_seed = draw.seed
        if trespass := draw.staged.trespass(self.arena(0)):
            raise Failure(Verdict.REJECTED, trespass)
        if mismatch := grade(self.problem, draw.staged.data, output, self._form):
            raise Failure(Verdict.WRONG_ANSWER, mismatch)

    @contextmanager
    def blaming(self, circumstance: str = "") -> Iterator[None]:
        """Put the submission's file in front of what the judge finds inside."""
        try:
            yield
        except Failure as failure:
            if not failure.verdict.blames_submission:
                raise
            raise Failure(failure.verdict, f"{self._origin}: {failure.message}{circumstance}") from None

    def arena(self, nbytes: int) -> torch.Tensor:
        """The shared bytes, grown to at least this many."""
        if self._arena is None or len(self._arena.bytes) < nbytes:
            self.close()
            self._arena = self.device.new_arena(max(nbytes, LEAST_ARENA_BYTES))
            self.worker.ask(Attach(len(self._arena.bytes)), Done, self._arena.fd, building=True)
        return self._arena.bytes

    def close(self) -> None:
        if self._arena:
            self._arena.close()
        self._arena = None

    def _check_fits(self) -> None:
        # The judge holds each buffer twice. On the CPU, trying anyway would wake the out-of-memory killer.
        needed = 2 * (self.work.least_bytes or 0)
        available = self.device.free_bytes() + (len(self._arena.bytes) if self._arena else 0)
        if needed > available:
            raise Failure(
                Verdict.SKIPPED,
                f"{self.case} needs at least {memory_size(needed)} of memory, "
                f"and {self.device.info.name} has {memory_size(available)} free",
            )

    def _measure_slot(self, seed: int) -> None:
        self.last_seed = seed
        data = self.problem.draw(self.case, seed)
        self.slot_bytes = len(StagedCall(self.problem, data, self.device.torch_device, 0, 0).call.slot)
        expected = self.problem.expected(data)
        self._form = form_of(expected)
        self.work = self.problem.with_items(self.work, expected)
        spill_bytes = output_bytes(expected)
        self._spill_bytes = aligned(spill_bytes + min(spill_bytes, SPILL_HEADROOM_BYTES))
        self.slot_bytes += self._spill_bytes
        # A task's own checker may accept any dtype. The room for that is made only when it is needed.
        any_dtype = self.problem.defines("check_implementation")
        self._widest_spill_bytes = aligned(output_bytes(expected, torch.float64)) if any_dtype else 0
