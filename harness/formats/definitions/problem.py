"""A problem in the judge: a workload's inputs, and the reference's outputs."""

import importlib
import math
from functools import cache
from pathlib import Path
from typing import Any

import torch

from harness.core.errors import Failure
from harness.core.model import Verdict
from harness.formats.definitions.calling import as_kernel
from harness.formats.definitions.inputs import dtype_of, random_input
from harness.formats.definitions.schema import (
    CustomInput,
    ScalarInput,
    StoredInput,
    TensorSpec,
    axes_of,
    read_json,
    shape_of,
)
from harness.formats.definitions.staged import PROBLEM_FILE, STAGED_FILE, Staged, blob_name


class Problem:
    def __init__(self, folder: Path) -> None:
        self._folder, self._tensors_in = folder, cache(_tensors_in)
        self._definition, self._workloads = read_json(
            (folder / STAGED_FILE).read_bytes(), Staged, STAGED_FILE
        )
        for workload in self._workloads:
            for each in workload.inputs.values():
                if isinstance(each, StoredInput) and not (folder / blob_name(each.path)).exists():
                    raise Failure(
                        Verdict.SKIPPED,
                        f"the problem needs {each.path}, which is not in its folder or one above; "
                        "put it there, or name the data set's folder in FLASHINFER_TRACE_DIR",
                    )
        self._module = importlib.import_module(PROBLEM_FILE.removesuffix(".py"))
        self._run = as_kernel(self._module.run, self._definition, passes_outputs=False)
        self._allows_negative_inf = any(each.tolerance.allow_negative_inf for each in self._workloads)

    def generate_input(self, workload: int, seed: int, **_axes: int) -> tuple[Any, ...]:
        """The judge has made its device the default, and seeded the global generators."""
        definition, given = self._definition, self._workloads[workload].inputs
        axes, device = axes_of(definition, self._workloads[workload]), torch.get_default_device()
        custom: dict[str, Any] = {}
        if any(isinstance(each, CustomInput) for each in given.values()):
            scalars = {name: each.value for name, each in given.items() if isinstance(each, ScalarInput)}
            with torch.device("cpu"):
                custom = getattr(self._module, definition.custom_inputs_entrypoint or "")(
                    axes | scalars, device
                )

        def value(name: str, spec: TensorSpec) -> Any:
            match source := given.get(name):
                case ScalarInput():
                    return source.value
                case CustomInput():
                    return custom[name].to(device) if isinstance(custom[name], torch.Tensor) else custom[name]
                case StoredInput():
                    return self._stored(source, spec, shape_of(spec, axes)).to(device, copy=True)
            return random_input(name, spec, shape_of(spec, axes))

        inputs = [value(name, spec) for name, spec in definition.inputs.items()]
        return *inputs, *(
            _zeros(shape_of(spec, axes), dtype_of(spec)) for spec in definition.outputs.values()
        )

    def ref_kernel(self, data: tuple[Any, ...]) -> Any:
        if (
            not isinstance(outputs := self._run(data), dict)
            or outputs.keys() != self._definition.outputs.keys()
        ):
            raise TypeError(f"run must return its outputs: {', '.join(self._definition.outputs)}")
        for name, tensor in outputs.items():
            is_wide = isinstance(tensor, torch.Tensor) and tensor.is_floating_point() and tensor.itemsize > 1
            if is_wide and (tensor == math.inf if self._allows_negative_inf else tensor.isinf()).any():
                raise ValueError(f"its own {name} holds infinity, which no answer to it may")
        return outputs

    def _stored(self, source: StoredInput, spec: TensorSpec, shape: tuple[int, ...]) -> torch.Tensor:
        tensor = self._tensors_in(self._folder / blob_name(source.path)).get(source.tensor_key)
        if tensor is None or (tuple(tensor.shape), tensor.dtype) != (shape, dtype_of(spec)):
            raise ValueError(f"{source.path} has no {spec.dtype} `{source.tensor_key}` of shape {shape}")
        return tensor


def _tensors_in(path: Path) -> dict[str, torch.Tensor]:
    from safetensors.torch import load  # only here, as few problems need it

    with torch.device("cpu"):
        return load(path.read_bytes())


def _zeros(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    """torch cannot fill every dtype of one byte."""
    return torch.zeros(shape, dtype=torch.uint8 if dtype.itemsize == 1 else dtype).view(dtype)
