import torch
from task import input_t, output_t

EPSILON = 1e-6


def generate_input(
    rows: int, width: int, seed: int, scale: float = 1.0, constants: tuple[torch.Tensor] | None = None
) -> input_t:
    generator = torch.Generator(torch.get_default_device()).manual_seed(seed)

    def normal(*shape: int) -> torch.Tensor:
        return torch.randn(shape, dtype=torch.bfloat16, generator=generator)

    # Rows of one deviation would have nearly the same norm, and another row's would pass for it.
    deviations = torch.empty(rows, 1).uniform_(scale / 2, scale * 2, generator=generator)
    x, residual = (normal(rows, width).mul_(deviations) for _ in range(2))
    (weight,) = constants or (1 + normal(width) / 4,)
    return x, residual, weight, torch.empty_like(x)


def ref_kernel(data: input_t) -> output_t:
    x, residual, weight, y = data
    r = residual.add_(x).float()
    return y.copy_(r * torch.rsqrt(r.square().mean(1, keepdim=True) + EPSILON) * weight)


def least_bytes(rows: int, width: int, **_: object) -> int:
    return 2 * (4 * rows + 1) * width


def operations(rows: int, width: int, **_: object) -> int:
    """For each element: the add, the square and its sum, and two multiplies."""
    return 5 * rows * width
