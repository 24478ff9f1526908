"""Call cuBLASLt, which adds the bias and applies GELU in the product's epilogue. The baseline.

On the CPU, torch takes two passes and uses the exact GELU, which is within the tolerance.
"""

import torch
from task import input_t, output_t


def custom_kernel(data: input_t) -> output_t:
    x, weight, bias, y = data
    return torch._addmm_activation(bias, x, weight.T, use_gelu=True, out=y)
