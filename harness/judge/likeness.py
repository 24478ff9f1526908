"""How much the values in a task's inputs vary."""

import torch

from harness.judge.staging import bytes_of, storage_bytes

SAMPLED_VALUES = 4096


def differing(first: dict[str, torch.Tensor], second: dict[str, torch.Tensor]) -> list[str]:
    """Compared as bytes, so that NaN equals itself."""

    def raw(tensor: torch.Tensor) -> torch.Tensor:
        return bytes_of(tensor, storage_bytes(tensor)).flatten()

    return [
        name for name in first if name not in second or not torch.equal(raw(first[name]), raw(second[name]))
    ]


def distinct(tensor: torch.Tensor) -> int:
    return len(set(tensor.flatten()[:SAMPLED_VALUES].tolist())) if not tensor.isnan().any() else 0
