"""Running a reference with another order among equal values, where torch promises none."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class OrderingTies(TorchFunctionMode):
    """In this mode, topk and unstable sorts keep ties in input order, or reverse them if `last_first`."""

    has_sorted = False

    def __init__(self, last_first: bool) -> None:
        super().__init__()
        self._last_first = last_first

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        options = {"dim" if name == "axis" else name: value for name, value in kwargs.items()}
        is_open = not (kwargs.get("stable") or "out" in kwargs or (len(args) > 0 and _is_scalar(args[0])))
        if is_open and func in (torch.topk, torch.Tensor.topk):
            return self._topk(*args, **options)
        if is_open and func in (torch.sort, torch.Tensor.sort):
            return self._sort(*args, **options)
        if is_open and func in (torch.argsort, torch.Tensor.argsort):
            return self._sort(*args, **options).indices
        return func(*args, **kwargs)

    def _sort(self, input: torch.Tensor, dim: int = -1, descending: bool = False, **_: Any) -> Any:
        self.has_sorted = True
        if not self._last_first:
            return input.sort(dim=dim, descending=descending, stable=True)
        values, places = input.flip(dim).sort(dim=dim, descending=descending, stable=True)
        return torch.return_types.sort((values, input.shape[dim] - 1 - places))

    def _topk(
        self, input: torch.Tensor, k: int, dim: int = -1, largest: bool = True, *_: Any, **__: Any
    ) -> Any:
        values, places = (each.narrow(dim, 0, k).contiguous() for each in self._sort(input, dim, largest))
        return torch.return_types.topk((values, places))


def _is_scalar(value: object) -> bool:
    return isinstance(value, torch.Tensor) and not value.dim()
