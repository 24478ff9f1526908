import numpy as np
import torch
from task import input_t, output_t

UNIT_ROUNDOFF = 2.0**-53
DECADES = 40  # scales run from 10^-40 to 10^40, past float32's range


def generate_input(
    m: int,
    n: int,
    k: int,
    seed: int,
    alpha: float = 1.5,
    beta: float = 0.5,
    layouts: str = "rrr",
    values: str = "normal",
) -> input_t:
    generator = torch.Generator(torch.get_default_device()).manual_seed(seed)

    def scales(*shape: int) -> torch.Tensor:
        return 10.0 ** torch.empty(shape, dtype=torch.float64).uniform_(
            -DECADES, DECADES, generator=generator
        )

    a, b, c = (
        _matrix(rows, columns, layout, generator)
        for (rows, columns), layout in zip(((m, k), (k, n), (m, n)), layouts, strict=True)
    )
    if values == "scaled_rows":  # the small rows of the result must be as good as the large
        rows = scales(m, 1)
        a *= rows
        c *= rows
    elif values == "scaled_inner":  # A·D times D⁻¹·B: no one scale suits a whole row or column
        diagonal = scales(k)
        a *= diagonal
        b /= diagonal[:, None]
    if beta == 0:
        c.fill_(torch.nan)
    return a, b, c, float(alpha), float(beta)


def _matrix(rows: int, columns: int, layout: str, generator: torch.Generator) -> torch.Tensor:
    if layout in "cC":
        return _matrix(columns, rows, "r" if layout == "c" else "R", generator).T
    whole = {"r": (rows, columns), "R": (rows, columns + 4), "s": (2 * rows, 3 * columns)}[layout]
    matrix = torch.randn(whole, dtype=torch.float64, generator=generator)
    return {"r": matrix, "R": matrix[:, 1 : columns + 1], "s": matrix[::2, ::3]}[layout]


def ref_kernel(data: input_t) -> output_t:
    a, b, c, alpha, beta = data
    product = (a @ b).mul_(alpha)
    return c.copy_(product.add_(c, alpha=beta) if beta else product)


def error_bound(data: input_t) -> torch.Tensor:
    a, b, c, alpha, beta = data
    magnitude = ref_kernel((a.abs(), b.abs(), c.abs(), abs(alpha), abs(beta)))
    return magnitude.mul_(2 * (a.shape[1] + 2) * UNIT_ROUNDOFF)


def precise_kernel(data: input_t) -> output_t:
    """For `harness task check`: the same in NumPy's long double."""
    a, b, c = (matrix.cpu().numpy().astype(np.longdouble) for matrix in data[:3])
    alpha, beta = data[3:]
    result = alpha * (a @ b) + (beta * c if beta else 0)
    return torch.from_numpy(result.astype(np.float64)).to(data[2].device)


def least_bytes(m: int, n: int, k: int, beta: float = 0.5, **_: object) -> int:
    return 8 * (m * k + k * n + (2 if beta else 1) * m * n)


def operations(m: int, n: int, k: int, **_: object) -> int:
    return 2 * m * n * k
