"""Running a KernelBench problem: its Model in the judge, and a submission's ModelNew in the worker."""

import copy
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from harness.core.errors import Failure
from harness.core.model import Verdict
from harness.task.task import Kernel

SEED = 42  # as in KernelBench. Weights are not copied: ModelNew must draw them as Model does
_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_NEEDED = ("Model", "get_inputs", "get_init_inputs")
MOST_COPIED_BYTES = 2**28  # of weights. Copies of a larger model share weights, so must not change them


class Problem:
    def __init__(self, precision: str) -> None:
        self._dtype = _DTYPES[precision]
        torch.manual_seed(SEED)  # so that judge and worker draw the same values at import
        self._module = importlib.import_module("problem")
        if missing := [name for name in _NEEDED if not callable(getattr(self._module, name, None))]:
            raise NameError(f"it defines no {missing[0]}; a KernelBench problem has {', '.join(_NEEDED)}")
        self._unused_model: Any = None  # the judge calls only copies of it
        self._device = torch.device("cpu")

    def build_reference(self, device: torch.device | str) -> None:
        device = torch.device(device)
        if self._unused_model is None:
            with torch.device("cpu"):
                self._unused_model, self._device = self._built(self._module.Model, device), device

    def new_reference(self, device: torch.device | str) -> Kernel:
        """A fresh copy of the reference model, with its own state."""
        self.build_reference(device := torch.device(device))
        try:
            return _as_kernel(_copied(self._unused_model, device))
        except Exception:  # deepcopy fails on a Python module, scripted function or lazy layer: rebuild
            with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.device("cpu"):
                return self.built(self._module.Model, device)

    def generate_input(self, scale: float, seed: int) -> tuple[Any, ...]:
        """The judge has made its device the default."""
        self.build_reference(device := torch.get_default_device())
        if scale != 1 and not self._is_in_domain(self._drawn(scale, seed, device)):
            scale = 1
        return self._drawn(scale, seed, device)

    def ref_kernel(self, data: tuple[Any, ...]) -> Any:
        """The output of a fresh model, with no state from earlier calls."""
        return self.new_reference(self._device)(data)

    def shared_names(self) -> dict[str, Any]:
        """KernelBench runs a submission in the problem's namespace. Here it gets a copy."""
        return {name: value for name, value in vars(self._module).items() if not name.startswith("__")}

    def model_class(self, answer: ModuleType, is_the_problem: bool) -> Callable[..., Any]:
        found = self._module.Model if is_the_problem else getattr(answer, "ModelNew", None)
        if not callable(found):
            raise Failure(Verdict.BUILD_ERROR, "defines no ModelNew; add `class ModelNew(nn.Module):`")
        return found  # type: ignore[no-any-return]

    def built(self, model_class: Callable[..., Any], device: torch.device | str) -> Kernel:
        return _as_kernel(self._built(model_class, torch.device(device)))

    def _built(self, model_class: Callable[..., Any], device: torch.device) -> Any:
        """As in KernelBench: built on the CPU, cast, and left in train mode."""
        torch.empty(0, device=device)  # a build with no GPU in sight stops here, before it draws weights
        torch.manual_seed(SEED)
        arguments = [self._cast(value, device) for value in self._module.get_init_inputs()]
        torch.manual_seed(SEED)
        with torch.no_grad():
            return model_class(*arguments).to(device=device, dtype=self._dtype)

    def _drawn(self, scale: float, seed: int, device: torch.device) -> tuple[Any, ...]:
        torch.manual_seed(seed)
        drawn = self._module.get_inputs()
        if scale != 1:  # masks and labels stay as they are
            drawn = [value * scale if _is_float(value) else value for value in drawn]
        return tuple(self._cast(value, device) for value in drawn)

    def _is_in_domain(self, data: tuple[Any, ...]) -> bool:
        """A logarithm or a probability may have no answer at another scale or sign."""
        with torch.device("cpu"):
            output = self.ref_kernel(data)
        return all(bool(each.isfinite().all()) for each in tree_leaves(output) if _is_float(each))

    def _cast(self, value: Any, device: torch.device) -> Any:
        """Cast every tensor, as KernelBench does, even masks and labels."""
        return value.to(device=device, dtype=self._dtype) if isinstance(value, torch.Tensor) else value


def _copied(model: torch.nn.Module, device: torch.device) -> torch.nn.Module:
    weights = list(model.parameters())
    if sum(weight.nbytes for weight in weights) > MOST_COPIED_BYTES:
        return copy.deepcopy(model, {id(weight): weight for weight in weights})
    return copy.deepcopy(model).to(device)  # `to` flattens an RNN's weights again


def _as_kernel(model: Callable[..., Any]) -> Kernel:
    def call(data: tuple[Any, ...]) -> Any:
        with torch.no_grad():
            return model(*data)

    return call


def _is_float(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()
