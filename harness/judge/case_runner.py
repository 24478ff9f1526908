"""Checked calls of one submission: new values in, and nothing that comes back taken on trust."""

import itertools
import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch

from harness.core.errors import Failure
from harness.core.machine import MEMORY_SETTING
from harness.core.model import Timing, Verdict, Work
from harness.core.text import memory_size
from harness.devices.base import GATE_BYTES, Arena, Device
from harness.devices.metering import Metering
from harness.judge.case_work import stated_work
from harness.judge.checking.checker import Answer, Checker
from harness.judge.checking.problem_faults import check_reference_repeats
from harness.judge.checking.study import Study, study_case
from harness.judge.evidence import save_evidence
from harness.judge.request import RunRequest
from harness.judge.snapshot import ForgedOutput
from harness.judge.staging import StagedConstants, StagedInput
from harness.judge.task_code import Reference, TaskCode, is_out_of_memory
from harness.judge.timing.calibration import Calibration, calibrate
from harness.judge.timing.window import Observation, observe_call
from harness.judge.worker_process import WorkerProcess
from harness.task.seeds import draw_seeds
from harness.task.task import Case
from harness.worker.protocol import Attach, Call, Done, Prepare

PATIENCE_S = 0.01  # how long the gate waits for a call to be queued, unless its Python is known to be slow
LEAST_ARENA_BYTES = 32 * 2**20  # so that small cases share one mapping
PAGE_BYTES = 2 * 2**20
SLOT_STARTS = range(PAGE_BYTES, 68 * 2**20, 33 * 2**16)  # on other 2 MiB pages, and elsewhere within them
# Each case's constants lie this much farther on, so that a cache by address tells them from the last case's.
CONSTANTS_SHIFT = 1024
_MOVED = (
    "\nThis call had its buffers at other addresses than the first, and it passes when they are moved back. "
    "Use those that each call is given."
)
_SMALLER = (
    f" Close other programs, or set {MEMORY_SETTING} to what is free, which leaves out large benchmarks"
)


class _Finding(Failure):
    """A fault that the judge found in a call's outputs or buffers. The worker can still be called."""


class _Order(NamedTuple):
    """One call."""

    seed: int
    start: int  # of its buffers, in the arena
    metering: Metering
    patience_s: float
    building: bool
    poison: bool
    repeats: int


class CaseRunner:
    """Calls one worker on one case at a time."""

    case: Case
    checker: Checker
    _study: Study
    work = Work()
    bytes_to_move = 0  # by any kernel, in each call
    calibration = Calibration()
    has_failed = False  # identifies the failed side of a comparison
    _slot_bytes = 0
    _constants: tuple[StagedConstants, Arena] | None = None

    def __init__(self, code: TaskCode, device: Device, worker: WorkerProcess, request: RunRequest) -> None:
        self.code, self.device, self.worker = code, device, worker
        self.interpreted = False
        self.is_the_reference = request.options.is_the_reference
        self.ranks_device_time = request.timing == Timing.DEVICE and device.clock.can_queue
        self._plain_metering = Metering.EVENTS if self.ranks_device_time else Metering.WHOLE
        self._last_seed = request.options.seed  # of the call that a failure belongs to
        self._request = request
        self._origin = request.submission.origin
        self._tickets = itertools.count(1)
        self._arena: Arena | None = None
        self._first_case: Case | None = None

    def calibrate(self) -> None:
        """Time empty calls before the submission is loaded, while the worker can still be trusted."""

        def empty_call(metering: Metering) -> Observation:
            call = Call(pickle.dumps(None), range(0), next(self._tickets), metering)
            return observe_call(
                self.worker, self.device, self._shared(GATE_BYTES), call, list, 0, PATIENCE_S
            )[1]

        with self.worker.starting():
            self.calibration = calibrate(empty_call, self.device.clock, self.ranks_device_time)

    def begin(self, case: Case, shared_seed: int | None = None) -> None:
        """Size the case's slot from a study of the reference, and make its first call, which may build.
        Runners that are given the same `shared_seed` get the same inputs, call for call."""
        self.case, self._last_seed, self._slot_bytes = case, None, 0
        self._first_case = self._first_case or case
        self._start, self._starts = SLOT_STARTS[0], itertools.cycle(SLOT_STARTS)
        seeds = draw_seeds(self._first_seed() if shared_seed is None else shared_seed, self.code.task.seeds)
        first = self._last_seed = next(seeds)
        self._seeds = itertools.chain([first], seeds)
        with self.inside_case():
            self.work = stated_work(self.code, case)
            self.bytes_to_move = self.work.least_bytes or 0
            self._check_fits()
            study = self._study = study_case(self.code, case, first)
            self.work, self._slot_bytes = study.work, study.slot_bytes
            self.checker = Checker(self.code, case, study, self._reference)
            self.device.free_bytes()
            # A benchmark's buffers may move, and must be able to go back to their first addresses.
            self._shared(SLOT_STARTS[0 if case.role == "test" else -1] + self._slot_bytes)
            if self.code.task.spec.constants:
                self._prepare(first)
            self._room_bytes = self.device.free_bytes() // 2
        self.call(Metering.WHOLE, building=True)

    def test(self) -> None:
        """The rest of a test case's calls."""
        calls = 1
        while not self.checker.is_satisfied_by(calls):
            self.call(self._plain_metering, poison=True)
            calls += 1

    def call(
        self,
        metering: Metering,
        patience_s: float = PATIENCE_S,
        building: bool = False,
        poison: bool = False,
        repeats: int = 1,
    ) -> Observation:
        """With `poison`, what the kernel allocates for itself is poisoned and guarded as its buffers are."""
        with self.inside_case():
            seed = self._last_seed = next(self._seeds)
            order = _Order(seed, self._start, metering, patience_s, building, poison, repeats)
            try:
                return self._checked_call(order)
            except _Finding as error:
                finding = error.adding()  # a copy with no traceback, which would keep tensors alive
            if finding.verdict == Verdict.WRONG_ANSWER:
                check_reference_repeats(self.code, self.case, seed)
            raise self._looked_into(finding, order)

    def move(self) -> None:
        """From now on, calls get their buffers at the next place in the arena."""
        self._start = next(self._starts)

    def close(self) -> None:
        self._close_arena()
        self._close_constants()

    def failure(self, verdict: Verdict, finding: str, **facts: Any) -> Failure:
        """For what the judge itself finds, which names no line."""
        return _Finding(verdict, f"{self._origin}: {finding}", **facts)

    @contextmanager
    def inside_case(self) -> Iterator[None]:
        """Say which case a failure belongs to, and how to get it again."""
        try:
            yield
        except Failure as failure:
            self.has_failed = True
            raise self._request.in_case(
                failure, self.case, self._last_seed, self.device.label, self._first_case
            ) from None
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            detail = ". ".join(str(error).rpartition("CPUAllocator: ")[2].split(". ")[:2])
            size = f" Its buffers take {memory_size(2 * self._slot_bytes)}." if self._slot_bytes else ""
            message = f"{self.case} does not fit the free memory of {self.device.info.name}: {detail}.{size}"
            raise self._request.in_case(
                Failure(Verdict.SKIPPED, message + _SMALLER * bool(self.work.least_bytes)),
                self.case,
                None,
                self.device.label,
            ) from None

    @cached_property
    def _reference(self) -> Reference:
        return self.code.new_reference()

    def _close_arena(self) -> None:
        if self._arena:
            self._arena.close()
        self._arena = None

    def _close_constants(self) -> None:
        if self._constants:
            self._constants[1].close()
        self._constants = None

    def _prepare(self, seed: int) -> None:
        """Hand the worker the case's constants, for good, and have it call the submission's `prepare`."""
        self._close_constants()
        constants = self.code.constants(self.case, seed)
        staged = StagedConstants(self.code, constants, CONSTANTS_SHIFT * self.case.number)
        self._constants = staged, (arena := self.device.new_arena(staged.arena_bytes))
        staged.write(arena.bytes)
        self.worker.ask(Prepare(staged.pickled, len(arena.bytes)), Done, *arena.fds, building=True)
        self._check_constants()
        self.bytes_to_move = max(self.bytes_to_move - staged.nbytes, 0)  # `prepare` may have shrunk them

    def _check_constants(self) -> None:
        if self._constants and (trespass := self._constants[0].trespass(self._constants[1].bytes)):
            raise Failure(Verdict.REJECTED, f"{self._origin}: {trespass}")

    def _first_seed(self) -> int | None:
        """--seed is for --case itself. The cases before it (--from-case) get seeds derived from it."""
        options = self._request.options
        if options.seed is None or options.case in (None, self.case.number):
            return options.seed
        return self.code.task.seeds.sibling(options.seed, random.Random(self.case.number))

    def _looked_into(self, finding: Failure, order: _Order) -> Failure:
        """Repeat the failed call with poison, to find elements that are never written. If the buffers
        had moved, also check whether the kernel passes at their first addresses."""
        has_moved = order.start != SLOT_STARTS[0]
        if not has_moved and (order.poison or finding.verdict != Verdict.WRONG_ANSWER):
            return finding
        try:
            again = self._finding_in(order)
            if again is None or again.verdict != finding.verdict:
                return finding
            needs_first_place = has_moved and not self._finding_in(order._replace(start=SLOT_STARTS[0]))
        except Failure:  # the first finding stands, whatever became of the worker
            return finding
        return again.adding(_MOVED * needs_first_place)

    def _finding_in(self, order: _Order) -> Failure | None:
        try:
            self._checked_call(order._replace(poison=True))
        except _Finding as finding:
            return finding.adding()
        return None

    def _checked_call(self, order: _Order) -> Observation:
        seed, start, metering, patience_s, building, poison, repeats = order
        staged = StagedInput(self.code, self.code.draw(self.case, seed), seed, start)
        arena = self._shared(staged.slot.stop)
        call = Call(staged.pickled, staged.slot, next(self._tickets), metering, poison, repeats)
        unreturned = (name for name in self._study.buffers.unreturned if name in staged.writable)
        buffers = {name: staged.copy_back(name, arena) for name in unreturned}
        copies = [copy for _, copy in buffers.values() if len(copy.source)]
        prepare = partial(staged.prepare, arena)
        try:
            output, observed = observe_call(
                self.worker, self.device, arena, call, prepare, self._room_bytes, patience_s, building, copies
            )
        except ForgedOutput as what:
            finding = f"{self._origin}: the worker described {what}; leave the harness's code alone"
            raise Failure(Verdict.REJECTED, finding) from None
        self.interpreted |= observed.reading.interpreted
        self._check_constants()
        if trespass := staged.trespass(arena):
            raise self.failure(Verdict.REJECTED, trespass)
        is_sample = metering != Metering.LEAN and not (building or poison or repeats > 1 or observed.intruded)
        left = {name: tensor for name, (tensor, _) in buffers.items()}
        answer = Answer(output, left, observed.open_us if is_sample else None)
        if self._must_check(order) and (objection := self.checker.objection(staged, answer)):
            saved = save_evidence(self._request, self.case, partial(self.code.draw, self.case, seed), answer)
            raise self.failure(Verdict.WRONG_ANSWER, objection.text + saved, mismatch=objection.mismatch)
        return observed

    def _must_check(self, order: _Order) -> bool:
        """A task's own reference has no reason to skip work in its timed calls. Those are checked only if it
        has not repeated its output exactly, since it may then miss the tolerance now and then."""
        is_untimed = order.building or order.poison
        is_steady_reference = self.is_the_reference and not self.checker.has_seen_an_error
        return self._request.options.checks_values and (is_untimed or not is_steady_reference)

    def _shared(self, nbytes: int) -> torch.Tensor:
        """The arena's bytes, grown to at least this many."""
        if self._arena is None or len(self._arena.bytes) < nbytes:
            self._close_arena()
            self._arena = self.device.new_arena(max(nbytes, LEAST_ARENA_BYTES))
            self.worker.ask(Attach(len(self._arena.bytes)), Done, *self._arena.fds, building=True)
        return self._arena.bytes

    def _check_fits(self) -> None:
        # The judge holds each buffer twice. On the CPU, trying anyway would wake the out-of-memory killer.
        needed = 2 * (self.work.least_bytes or 0)
        available = self.device.free_bytes() + (len(self._arena.bytes) if self._arena else 0)
        if needed > available:
            raise Failure(
                Verdict.SKIPPED,
                f"{self.case} needs at least {memory_size(needed)} of memory, "
                f"and {self.device.info.name} has {memory_size(available)} free.{_SMALLER}",
            )
