"""Inputs and outputs are tensors inside tuples, lists and dicts."""

from collections.abc import Iterator
from typing import Any

import torch


def named_tensors(tree: Any, name: str) -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(tree, torch.Tensor):
        yield name, tree
    elif isinstance(tree, tuple | list | dict):
        for key, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from named_tensors(item, f"{name}[{key!r}]")
