"""Call cuBLAS, through torch. The baseline."""

from task import input_t, output_t


def custom_kernel(data: input_t) -> output_t:
    a, b, c, alpha, beta = data
    return c.addmm_(a, b, alpha=alpha, beta=beta)
