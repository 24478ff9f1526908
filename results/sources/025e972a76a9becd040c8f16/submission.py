"""Choose by size: the fp64 tensor cores for a small product, and the int8 ones for a large.

Splitting and joining take time in proportion to the matrices' elements, which only a large product repays.
The two other files are copies of those rungs.
"""

# harness: requires sm>=90

import int8_split
import ptx_tensor_cores
from task import input_t, output_t

SHORTEST_SIDE_FOR_INT8 = 3072


def custom_kernel(data: input_t) -> output_t:
    (m, k), n = data[0].shape, data[1].shape[1]
    if min(m, n, k) >= SHORTEST_SIDE_FOR_INT8 and k in int8_split.DEPTHS:
        return int8_split.custom_kernel(data)
    return ptx_tensor_cores.custom_kernel(data)
