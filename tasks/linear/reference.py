import torch
from task import input_t, output_t
from torch.nn import functional


def generate_input(
    m: int,
    n: int,
    k: int,
    seed: int,
    scale: float = 1.0,
    constants: tuple[torch.Tensor, torch.Tensor] | None = None,
) -> input_t:
    generator = torch.Generator(torch.get_default_device()).manual_seed(seed)

    def normal(deviation: float, *shape: int) -> torch.Tensor:
        return torch.empty(shape, dtype=torch.bfloat16).normal_(0, deviation, generator=generator)

    x = normal(scale, m, k)
    weight, bias = constants or (normal(k**-0.5, n, k), normal(1, n))
    return x, weight, bias, torch.empty(m, n, dtype=torch.bfloat16)


def ref_kernel(data: input_t) -> output_t:
    x, weight, bias, y = data
    return y.copy_(functional.gelu(functional.linear(x, weight, bias), approximate="tanh"))


def least_bytes(m: int, n: int, k: int, **_: object) -> int:
    return 2 * (m * k + n * k + n + m * n)


def operations(m: int, n: int, k: int, **_: object) -> int:
    return 2 * m * n * k
