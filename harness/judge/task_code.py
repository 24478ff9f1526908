"""A task's own code, run in the judge. Whatever goes wrong in it is the task's fault."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import torch

from harness.core.errors import Failure
from harness.core.model import Verdict
from harness.core.sources import stage
from harness.core.text import first_line
from harness.core.tracebacks import Place, locate, summarise, with_origins
from harness.devices.base import Hardware
from harness.judge import random_streams
from harness.judge.salting import Salting
from harness.judge.task_status import TaskStatus
from harness.judge.tensors import named_tensors
from harness.task.seeds import SeedParts
from harness.task.task import Case, Task
from harness.worker.layouts import replacing_items
from harness.worker.protocol import MAX_MESSAGE_CHARACTERS

Reference = Callable[[Any], Any]


def is_out_of_memory(error: BaseException) -> bool:
    # On the CPU torch raises a plain RuntimeError.
    on_cpu = isinstance(error, RuntimeError) and "DefaultCPUAllocator: " in str(error)
    return on_cpu or isinstance(error, torch.OutOfMemoryError | MemoryError)


class TaskCode:
    def __init__(
        self, task: Task, device: Hardware, origins: dict[str, str], status: TaskStatus | None = None
    ) -> None:
        self.status = status
        self.task = task
        self.device = device
        self._origins = origins
        self._saltings: dict[int, Salting] = {}  # by case
        self._constants: dict[tuple[int, int], tuple[Any, ...]] = {}  # of the last case and case_seed

    def check_functions(self) -> None:
        if self.task.spec.multi_gpu:
            raise self._cannot_run("needs several GPUs, and a run has one")
        for name in ("generate_input", "ref_kernel"):
            if not self.defines(name):
                if self.task.format.written_for_elsewhere:
                    raise self._cannot_run(f"defines no {name}, so it needs its own evaluator")
                raise self.fault(f"defines no {name}; add it")
        rules = [name for name in ("check_implementation", "error_bound") if self.defines(name)]
        rules += ["`tolerance` in task.yml"] if self.task.spec.tolerance else []
        if len(rules) > 1:
            raise self.fault(f"the task has both {rules[0]} and {rules[1]}; keep one")

    @property
    def declares_roles(self) -> bool:
        """Only then is it known that the other inputs are read-only."""
        return self.task.spec.out_buffers is not None or self.task.spec.in_place is not None

    @property
    def keeps_its_inputs(self) -> bool:
        """Whether a right kernel can be called twice on the same buffers."""
        return self.declares_roles and not self.task.spec.in_place

    @property
    def has_own_checker(self) -> bool:
        return self.defines("check_implementation")

    def tensors_in_role(self, role: Literal["out_buffers", "in_place"], data: Any) -> list[torch.Tensor]:
        found, device = [], self.device.torch_device
        if role == "in_place" and self.task.format.updates_any_input:
            varying = self.without_constants(data)
            return [tensor for _, tensor in named_tensors(varying, "") if tensor.device == device]
        for position in getattr(self.task.spec, role) or ():
            item = data[position] if isinstance(data, tuple | list) and position < len(data) else None
            if not (tensors := [tensor for _, tensor in named_tensors(item, "") if tensor.device == device]):
                raise self.fault(f"`{role}` names data[{position}], which is no tensor on {device}")
            found += tensors
        return found

    def draw(self, case: Case, seed: int) -> Any:
        if not self.task.spec.constants:
            return self._draw(case, seed, None)
        constants = self.constants(case, seed)
        return replacing_items(self._draw(case, seed, constants), self.by_position(constants))

    def constants(self, case: Case, seed: int) -> tuple[Any, ...]:
        """They follow from the seed's `case_seed`, and are drawn once for all the calls that share it."""
        layout = self.task.seeds
        if (key := (case.number, case_seed := layout.split(seed).case_seed)) not in self._constants:
            self._constants.clear()
            own_seed = layout.join(SeedParts(case_seed % 2**layout.own_bits, case_seed, salt=1))
            self._constants[key] = self.constants_in(self._draw(case, own_seed, None))
        return self._constants[key]

    def constants_in(self, data: Any) -> tuple[Any, ...]:
        positions = self.task.spec.constants
        if positions and (not isinstance(data, tuple | list) or max(positions) >= len(data)):
            raise self.fault(
                f"`constants` names data[{max(positions)}]; expected the input to be a tuple that long"
            )
        return tuple(data[position] for position in positions)

    def by_position(self, constants: tuple[Any, ...]) -> dict[int, Any]:
        return dict(zip(self.task.spec.constants, constants, strict=True))

    def without_constants(self, data: Any) -> Any:
        """The input, with None in each constant's place."""
        return replacing_items(data, dict.fromkeys(self.task.spec.constants))

    @cached_property
    def reuses_constants(self) -> bool:
        """Whether generate_input can be handed the constants, so that it need not draw them again."""
        return bool(self.task.spec.constants) and (
            "constants" in inspect.signature(self.module.generate_input).parameters
        )

    def _draw(self, case: Case, seed: int, constants: tuple[Any, ...] | None) -> Any:
        salting = self._saltings.setdefault(case.number, Salting(self.task.seeds))
        return salting.draw(partial(self._generate, case, constants), seed)

    def _generate(
        self, case: Case, constants: tuple[Any, ...] | None, seed: int, mixer: random_streams.Mixer | None
    ) -> Any:
        parts = self.task.seeds.split(seed)
        if self.status:
            self.status.case, self.status.seed = case.number, seed
        reference = self.module  # imported first, so that what its import draws is not salted
        arguments = case.args | {"seed": parts.own}
        arguments |= {"case_seed": parts.case_seed} if self.task.spec.case_seed else {}
        arguments |= {"constants": constants} if self.reuses_constants else {}
        with random_streams.mixing(mixer):
            self.seed_global_generators(parts.own)  # some tasks draw from them
            if self.task.format.chooses_own_device:
                return self._draw_as_written(arguments)
            with self.running("generate_input"), self.device.torch_device:
                return reference.generate_input(**arguments)

    def seed_global_generators(self, seed: int) -> None:
        random_streams.seed_global_generators(seed, on_gpu=self.device.info.kind == "cuda")

    def _draw_as_written(self, arguments: dict[str, Any]) -> Any:
        """Most generators that choose their own device name `cuda`."""
        on_cpu = self.device.info.kind == "cpu"
        try:
            with self.running("generate_input"):
                data = self.module.generate_input(**arguments)
        except Failure as failure:
            if on_cpu and failure.verdict == Verdict.TASK_ERROR:
                cause = first_line(failure.message)
                raise self._cannot_run(f"cannot make its inputs on the CPU; try a GPU ({cause})") from None
            raise
        if on_cpu and any(tensor.is_cuda for _, tensor in named_tensors(data, "")):
            raise self._cannot_run("makes its inputs on the GPU, and this run is on the CPU")
        return data

    def expected(self, data: Any) -> Any:
        return self.apply("ref_kernel", data)

    def prepare_reference(self) -> None:
        with self.running("prepare_reference"):
            self.task.format.prepare_reference(self.module, str(self.device.torch_device))

    def new_reference(self) -> Reference:
        """A reference for one worker. A model may keep state, so it is called in step with that worker."""
        with self.running("new_reference"):
            reference = self.task.format.new_reference(self.module, str(self.device.torch_device))

        def call(data: Any) -> Any:
            with self.running("ref_kernel"):
                return reference(data)

        return call

    def apply(self, function: str, *arguments: Any) -> Any:
        with self.running(function):
            return getattr(self.module, function)(*arguments)

    def objection(self, data: Any, output: Any) -> str | None:
        """What the task's own checker has against an output."""
        match outcome := self.apply("check_implementation", data, output):
            case str():
                return outcome[:MAX_MESSAGE_CHARACTERS] or None
            case (passed, str(reason)):
                return (
                    None
                    if passed
                    else reason[:MAX_MESSAGE_CHARACTERS] or "the task's checker refused the output"
                )
        raise self.fault(f"check_implementation returned {type(outcome).__name__}; expected (bool, str)")

    def fault(self, problem: str) -> Failure:
        return Failure(
            Verdict.TASK_ERROR, f"{self.task.reference_origin}: {problem}", file=self.task.reference_origin
        )

    def _cannot_run(self, why: str) -> Failure:
        return Failure(Verdict.SKIPPED, f"the problem {self.task.name} {why}")

    def defines(self, name: str) -> bool:
        return callable(getattr(self.module, name, None))

    @cached_property
    def module(self) -> ModuleType:
        """The task's reference.py. Call what is in it only under `running`."""
        with self.running("its import"), random_streams.mixing(None):
            return importlib.import_module("reference")

    @contextmanager
    def running(self, what: str) -> Iterator[None]:
        """Turns an error in the block into the task's Failure, which says that it was in `what`."""
        try:
            if self.status:
                self.status.enter(what)
            yield
            if self.device.info.kind == "cuda":
                torch.cuda.synchronize()  # so that a fault in the task's kernels surfaces here
        except (Exception, SystemExit) as error:
            if isinstance(error, Failure) or is_out_of_memory(error):
                raise
            if self.task.format.written_for_elsewhere and (lack := self._lack_shown_by(error)):
                raise self._cannot_run(lack) from None
            place = locate(error, self._origins) or Place(self.task.reference_origin)
            summary = with_origins(summarise(error), self._origins)[:MAX_MESSAGE_CHARACTERS]
            message = f"{place}: the task failed in {what}: {summary}"
            raise Failure(Verdict.TASK_ERROR, message, **place._asdict()) from None
        finally:
            if self.status:
                self.status.leave()

    def _lack_shown_by(self, error: BaseException) -> str | None:
        """What this machine lacks, if that is why the task's code failed."""
        if isinstance(error, ModuleNotFoundError):
            return f"needs the module {error.name}, which is not installed"
        if self.device.info.kind == "cpu" and _asked_for_cuda(error):
            return "needs a GPU, and this run is on the CPU"
        if "CUBLAS_STATUS_NOT_SUPPORTED" in str(error):
            return f"needs a product that cuBLAS lacks on {self.device.info.name}, as fp4 needs Blackwell"
        return None


def _asked_for_cuda(error: BaseException) -> bool:
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__))
    return "torch.cuda" in modules


@contextmanager
def _sparing_the_compiler(task: Task) -> Iterator[None]:
    """Many references ask for determinism, for which torch spends seconds importing its compiler."""
    stock = torch.use_deterministic_algorithms

    def eager_only(mode: bool, *, warn_only: bool = False) -> None:
        torch._C._set_deterministic_algorithms(mode, warn_only=warn_only)

    if not any(b"compile" in source.content for source in task.sources if source.name != "eval.py"):
        torch.use_deterministic_algorithms = eager_only
    try:
        yield
    finally:
        torch.use_deterministic_algorithms = stock


@contextmanager
def open_task_code(
    task: Task, device: Hardware, folder: Path, status: TaskStatus | None = None
) -> Iterator[TaskCode]:
    """While this lasts, `task` and `reference` name this task's modules, staged in `folder`."""
    names = {Path(source.name).parts[0].removesuffix(".py") for source in task.sources}

    def take_modules() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in names}

    origins, displaced = stage(task.sources, folder), take_modules()
    sys.path.insert(0, str(folder))
    try:
        with _sparing_the_compiler(task):
            yield TaskCode(task, device, origins, status)
    finally:
        sys.path.remove(str(folder))
        take_modules()
        sys.modules.update(displaced)
