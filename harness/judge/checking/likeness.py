"""How much the values in tensors vary. They are compared as bytes, so that NaN equals itself."""

import torch

from harness.judge.elements import bytes_of

SAMPLED_VALUES = 4096
FEW_ELEMENTS = 64  # so few random values may well come out the same twice


def differing(first: dict[str, torch.Tensor], second: dict[str, torch.Tensor]) -> list[str]:
    return [name for name in first if name not in second or not same_bytes(first[name], second[name])]


def same_bytes(first: torch.Tensor, second: torch.Tensor) -> bool:
    return torch.equal(*(bytes_of(tensor.resolve_conj().resolve_neg()) for tensor in (first, second)))


def distinct(tensor: torch.Tensor) -> int:
    elements = bytes_of(tensor).reshape(-1, tensor.element_size())
    return len(set(map(bytes, elements[:SAMPLED_VALUES].tolist())))
