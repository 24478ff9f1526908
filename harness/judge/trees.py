"""Inputs and outputs are tensors inside tuples, lists and dicts."""

from collections.abc import Callable, Iterator
from typing import Any

import torch


def children(tree: Any) -> dict[Any, Any]:
    """A dict's keys are taken as text, which is how they come back from a worker."""
    return {str(key): item for key, item in tree.items()} if isinstance(tree, dict) else dict(enumerate(tree))


def named_tensors(tree: Any, name: str) -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(tree, torch.Tensor):
        yield name, tree
    elif isinstance(tree, tuple | list | dict):
        for key, item in children(tree).items():
            yield from named_tensors(item, f"{name}[{key!r}]")


def output_tensors(output: Any) -> dict[str, torch.Tensor]:
    return dict(named_tensors(output, "output"))


def replacing(tree: Any, old: torch.Tensor, new: torch.Tensor) -> Any:
    return map_tensors(lambda tensor: new if tensor is old else tensor, tree)


def map_tensors(change: Callable[[torch.Tensor], Any], tree: Any) -> Any:
    if isinstance(tree, torch.Tensor):
        return change(tree)
    if isinstance(tree, dict):
        return {key: map_tensors(change, item) for key, item in tree.items()}
    if isinstance(tree, list):
        return [map_tensors(change, item) for item in tree]
    return tuple(map_tensors(change, item) for item in tree) if isinstance(tree, tuple) else tree
