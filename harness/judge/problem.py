"""A task's own code, run in the judge. Whatever goes wrong in it is the task's fault."""

import importlib
import random
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch

from harness.devices.base import Device
from harness.errors import Failure
from harness.model import Verdict, Work
from harness.sources import stage
from harness.tasks import Case, Task
from harness.tracebacks import locate, summarise, with_origins


class Problem:
    def __init__(self, task: Task, device: Device, origins: dict[str, str]) -> None:
        self.task = task
        self._device = device
        self._origins = origins
        self._reference_file = next(s.origin for s in task.sources if s.name == "reference.py")

    def check_functions(self) -> None:
        for name in ("generate_input", "ref_kernel"):
            if not self._defines(name):
                raise self.fault(f"defines no {name}; add it")
        if self.has_checker == (self.task.spec.tolerance is not None):
            raise self.fault(
                "needs either check_implementation here or `tolerance` in task.yml, and not both"
            )

    @property
    def has_checker(self) -> bool:
        return self._defines("check_implementation")

    def draw(self, case: Case, seed: int) -> Any:
        # Some generators draw from the global sources.
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if self._device.info.kind == "cuda":
            torch.cuda.manual_seed(seed)
        with self._running("generate_input") as reference, self._device.torch_device:
            return reference.generate_input(**case.args, seed=seed)

    def expected(self, data: Any) -> Any:
        with self._running("ref_kernel") as reference:
            return reference.ref_kernel(data)

    def objection(self, data: Any, output: Any) -> str | None:
        """What the task's own checker has against an output."""
        with self._running("check_implementation") as reference:
            outcome = reference.check_implementation(data, output)
        match outcome:
            case str():
                return outcome or None
            case (passed, str(reason)):
                return None if passed else reason or "the task's checker refused the output"
        raise self.fault(f"check_implementation returned {type(outcome).__name__}; expected (bool, str)")

    def work(self, case: Case) -> Work:
        least_bytes, operations = self._amount("least_bytes", case), self._amount("operations", case)
        rates = (
            (least_bytes, self._device.info.peak_bytes_per_s),
            (operations, self._device.peak_operations_per_s(self.task.spec.arithmetic)),
        )
        stated = [(amount, rate) for amount, rate in rates if amount]
        # One unknown peak leaves the larger of the two times unknown.
        times_us = [1e6 * amount / rate for amount, rate in stated if rate]
        return Work(
            least_bytes, operations, max(times_us) if times_us and len(times_us) == len(stated) else None
        )

    def fault(self, problem: str) -> Failure:
        return Failure(Verdict.TASK_ERROR, f"{self._reference_file}: {problem}")

    def _amount(self, name: str, case: Case) -> int | None:
        if not self._defines(name):
            return None
        with self._running(name) as reference:
            return int(getattr(reference, name)(**case.args))

    def _defines(self, name: str) -> bool:
        with self._running("its import") as reference:
            return callable(getattr(reference, name, None))

    @contextmanager
    def _running(self, what: str) -> Iterator[ModuleType]:
        try:
            yield importlib.import_module("reference")
            if self._device.info.kind == "cuda":
                torch.cuda.synchronize()  # so that a fault in the task's kernels surfaces here
        except (torch.OutOfMemoryError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            place = locate(error, self._origins) or self._reference_file
            summary = with_origins(summarise(error), self._origins)
            raise Failure(Verdict.TASK_ERROR, f"{place}: the task failed in {what}: {summary}") from None


@contextmanager
def open_problem(task: Task, device: Device) -> Iterator[Problem]:
    """While this lasts, `task` and `reference` name this task's modules and no other's."""
    names = {Path(source.name).parts[0].removesuffix(".py") for source in task.sources}

    def take_modules() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in names}

    with tempfile.TemporaryDirectory(prefix="kernel-harness-") as folder:
        origins = stage(task.sources, Path(folder))
        displaced = take_modules()
        sys.path.insert(0, folder)
        try:
            yield Problem(task, device, origins)
        finally:
            sys.path.remove(folder)
            take_modules()
            sys.modules.update(displaced)
