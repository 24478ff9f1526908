import torch
from task import input_t, output_t


def generate_input(n: int, seed: int) -> input_t:
    # The default device is the one being evaluated on.
    generator = torch.Generator(torch.get_default_device()).manual_seed(seed)
    return torch.randn(n, generator=generator), torch.randn(n, generator=generator), torch.empty(n)


def ref_kernel(data: input_t) -> output_t:
    x, y, out = data
    return out.copy_(2 * x + y)


def least_bytes(n: int) -> int:
    """Optional: gives the board its GB/s, and the judge a time that no kernel can beat."""
    return 12 * n
