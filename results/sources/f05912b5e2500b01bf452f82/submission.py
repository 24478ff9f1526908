"""Give each warp one job, as FlashAttention-3 does, and never let the tensor cores drain between tiles.

One warp fetches tiles with TMA. Two warpgroups multiply them with wgmma, and each works out its exponentials
while the other's products run.
"""

# harness: requires sm==90

from pathlib import Path

import torch
from task import input_t, output_t
from torch.utils.cpp_extension import load_inline

HERE = Path(__file__).parent
BINDING = r"""
#include <pybind11/pybind11.h>
void launch(uintptr_t q, uintptr_t k, uintptr_t v, uintptr_t out, int heads, int length, int multiprocessors,
            uintptr_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch", &launch); }
"""

extension = load_inline(
    "attention",
    BINDING,
    (HERE / "attention.cu").read_text(),
    extra_cuda_cflags=["-O3", "-gencode=arch=compute_90a,code=sm_90a"],
    extra_include_paths=[str(HERE)],
    no_implicit_headers=True,
)


def custom_kernel(data: input_t) -> output_t:
    out = data[3]
    batch, heads, length, _ = out.shape
    multiprocessors = torch.cuda.get_device_properties(out.device).multi_processor_count
    stream = torch.cuda.current_stream().cuda_stream
    extension.launch(*(tensor.data_ptr() for tensor in data), batch * heads, length, multiprocessors, stream)
    return out
