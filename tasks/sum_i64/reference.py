import torch
from task import input_t, output_t

LOWEST, HIGHEST = -(2**63), 2**63 - 1


def generate_input(n: int, seed: int, offset: int = 0, extremes: bool = False) -> input_t:
    generator = torch.Generator(torch.get_default_device()).manual_seed(seed)
    x = torch.empty(offset + n, dtype=torch.int64).random_(LOWEST, None, generator=generator)
    if extremes:
        # Nearly every addition overflows or carries. The rest keep the sum from being guessed.
        x = x.where(x.abs() < 2**59, torch.where(x < 0, LOWEST, HIGHEST))
    return x[offset:], torch.empty(1, dtype=torch.int64)


def ref_kernel(data: input_t) -> output_t:
    x, out = data
    return torch.sum(x, dim=0, keepdim=True, out=out)


def least_bytes(n: int, offset: int = 0, extremes: bool = False) -> int:
    return 8 * n
