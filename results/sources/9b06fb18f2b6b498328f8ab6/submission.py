"""Give each warp one job: one fetches tiles with TMA, and two warpgroups multiply them with wgmma.

tiles.cuh has that kernel, and few_rows.cuh a plainer one for up to 16 rows, where only memory matters.
"""

# harness: requires sm==90

from pathlib import Path

import torch
from task import input_t, output_t
from torch.nn import functional
from torch.utils.cpp_extension import load_inline

HERE = Path(__file__).parent
PANEL, LINE = 32, 64  # as in layer.cuh and hopper.cuh
BINDING = r"""
#include <pybind11/pybind11.h>
void launch(uintptr_t x, uintptr_t weights, uintptr_t bias, uintptr_t y, int m, int n, int k,
            uintptr_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch", &launch); }
"""

extension = load_inline(
    "linear",
    BINDING,
    (HERE / "linear.cu").read_text(),
    extra_cuda_cflags=["-O3", "-gencode=arch=compute_90a,code=sm_90a"],
    extra_include_paths=[str(HERE)],
    no_implicit_headers=True,
)


def prepare(weight: torch.Tensor, _bias: torch.Tensor) -> torch.Tensor:
    """Cut the weights into blocks of PANEL rows by LINE, each in one piece, and reorder each block's rows.

    The tensor cores give lane t columns 8j + 2t and the next, for j from 0 to 3. Swapping j and t here makes
    those the eight neighbours from 8t, which the lane writes with one store.
    """
    n, k = weight.shape
    padded = functional.pad(weight, (0, -k % LINE, 0, -n % PANEL))
    by_t_and_j = padded.view(len(padded) // PANEL, 4, 4, 2, -1, LINE)
    return by_t_and_j.permute(0, 4, 2, 1, 3, 5).contiguous()


def custom_kernel(data: input_t, weights: torch.Tensor) -> output_t:
    x, _, bias, y = data
    pointers = (tensor.data_ptr() for tensor in (x, weights, bias, y))
    extension.launch(*pointers, *y.shape, x.shape[1], torch.cuda.current_stream().cuda_stream)
    return y
