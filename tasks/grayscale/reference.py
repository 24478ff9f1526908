import torch
from task import input_t, output_t

# Black, white, one step from each, and a subnormal.
EXTREMES = (0.0, 1.0, 2.0**-24, 1.0 - 2.0**-24, 2.0**-140)


def generate_input(size: int, seed: int, extremes: bool = False) -> input_t:
    generator = torch.Generator(torch.get_default_device()).manual_seed(seed)
    if extremes:
        x = torch.tensor(EXTREMES)[torch.randint(len(EXTREMES), (size, size, 3), generator=generator)]
    else:
        x = torch.rand(size, size, 3, generator=generator)
    return x, torch.empty(size, size)


def ref_kernel(data: input_t) -> output_t:
    x, y = data
    red, green, blue = x.unbind(-1)
    # In place, so that the largest case needs no temporaries.
    return torch.mul(red, 0.2989, out=y).add_(green, alpha=0.5870).add_(blue, alpha=0.1140)


def least_bytes(size: int, extremes: bool = False) -> int:
    return 16 * size * size
