"""bfloat16 and fp8 in Triton's interpreter.

NumPy has neither, so the interpreter holds their bits as integers, and then adds and multiplies those
integers. Here each operation is done in float32 instead, and its result is rounded as a GPU would.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

# By Triton's name: the dtype, and the integer that the interpreter keeps it in.
_NARROW = {
    "bf16": (torch.bfloat16, torch.uint16),
    "fp8e4nv": (torch.float8_e4m3fn, torch.uint8),
    "fp8e5": (torch.float8_e5m2, torch.uint8),
}
_ARITHMETIC = ("binary_op", "unary_op", "ternary_op", "create_fma", "create_dot")


def mend_narrow_floats(interpreter: Any) -> None:
    tl, handle_type, builder = interpreter.tl, interpreter.TensorHandle, interpreter.InterpreterBuilder

    def is_narrow(value: Any) -> bool:
        return isinstance(value, handle_type) and value.dtype.scalar.name in _NARROW

    def widened(value: Any) -> Any:
        return (
            handle_type(_decoded(value.data, value.dtype.scalar.name), tl.float32)
            if is_narrow(value)
            else value
        )

    def narrowed(value: Any, dtype: Any) -> Any:
        return handle_type(_encoded(value.data, dtype.name), dtype)

    def in_float32(stock: Callable[..., Any]) -> Callable[..., Any]:
        def operation(self: Any, *operands: Any) -> Any:
            result = stock(self, *map(widened, operands))
            # The last operand has the result's type: a dot's accumulator, or one side of a select.
            *_, last = (each for each in operands if isinstance(each, handle_type))
            is_comparison = result.data.dtype == bool
            return narrowed(result, last.dtype.scalar) if is_narrow(last) and not is_comparison else result

        return operation

    stock_cast, stock_rounding_cast = builder.cast_impl, builder.create_fp_to_fp

    def cast(self: Any, source: Any, wanted: Any) -> Any:
        if wanted.scalar.name in _NARROW:
            return narrowed(widened(source), wanted.scalar)
        return stock_cast(self, widened(source), wanted)

    def rounding_cast(self: Any, source: Any, wanted: Any, rounding: Any) -> Any:
        if rounding == interpreter._ir.ROUNDING_MODE.RTZ:
            return stock_rounding_cast(self, source, wanted, rounding)
        return cast(self, source, wanted)

    stock_reduce = interpreter.ReduceScanOpInterface.apply

    def reduce_or_scan(self: Any, given: Any) -> Any:
        if not (isinstance(given, tuple) and is_narrow(getattr(given[0], "handle", None))):
            return stock_reduce(self, given)
        first, *others = stock_reduce(self, (given[0].to(tl.float32), *given[1:]))
        return first.to(given[0].dtype), *others

    def constant(dtype: Any, value: float) -> Any:
        return narrowed(handle_type(np.array([value], np.float32), tl.float32), dtype)

    for name in _ARITHMETIC:
        setattr(builder, name, in_float32(getattr(builder, name)))
    for name in _NARROW:
        setattr(builder, f"get_{name}", functools.partial(constant, tl.dtype(name)))
    builder.cast_impl, builder.create_fp_to_fp = cast, rounding_cast
    interpreter.ReduceScanOpInterface.apply = reduce_or_scan


def _decoded(bits: Any, name: str) -> Any:
    return torch.from_numpy(np.array(bits)).view(_NARROW[name][0]).float().numpy()


def _encoded(values: Any, name: str) -> Any:
    dtype, integer = _NARROW[name]
    wide = torch.from_numpy(np.array(values, np.float32))
    if dtype.itemsize == 1:  # a GPU's conversion to fp8 saturates
        wide = wide.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
    return wide.to(dtype).view(integer).numpy()
