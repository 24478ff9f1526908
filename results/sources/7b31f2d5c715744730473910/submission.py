"""Call cuDNN's fused attention, through torch. The baseline.

It returns a tensor of its own, since filling the out-buffer would cost a copy.
"""

# harness: requires sm>=80

from task import input_t, output_t
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel


def custom_kernel(data: input_t) -> output_t:
    q, k, v, out = data
    if q.shape[2] == 1:  # torch refuses cuDNN a single key, whose value is the answer
        return out.copy_(v)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True)
