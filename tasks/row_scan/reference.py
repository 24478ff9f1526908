import torch
from task import input_t, output_t


def generate_input(h: int, w: int, seed: int, bright: bool = False) -> input_t:
    generator = torch.Generator(torch.get_default_device()).manual_seed(seed)
    x = torch.randint(2**16, (h, w), generator=generator, dtype=torch.int32)
    if bright:
        x = x.where(x < 2**8, 2**16 - 1)
    sums, squares = (torch.empty(h, w, dtype=torch.int64) for _ in range(2))
    return x.to(torch.uint16), sums, squares, torch.empty(3, dtype=torch.int64)


def ref_kernel(data: input_t) -> output_t:
    x, sums, squares, totals = data
    sums.copy_(x)
    torch.mul(sums, sums, out=squares)
    totals[0].fill_(x.numel())
    totals[1], totals[2] = sums.sum(), squares.sum()
    return sums.cumsum_(1), squares.cumsum_(1), totals


def least_bytes(h: int, w: int, bright: bool = False) -> int:
    return 18 * h * w
