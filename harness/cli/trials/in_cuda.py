"""For `harness doctor`: the new task's sum, in CUDA."""

import torch
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <cstdint>

__global__ void add(const float* x, const float* y, float* out, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 2 * x[i] + y[i];
}

void launch(uintptr_t x, uintptr_t y, uintptr_t out, int n, uintptr_t stream) {
    add<<<(n + 255) / 256, 256, 0, cudaStream_t(stream)>>>((const float*)x, (const float*)y, (float*)out, n);
}
"""

BINDING = r"""
#include <pybind11/pybind11.h>
void launch(uintptr_t x, uintptr_t y, uintptr_t out, int n, uintptr_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch", &launch); }
"""

extension = load_inline("add", BINDING, CUDA, no_implicit_headers=True)


def custom_kernel(data: tuple[torch.Tensor, ...]) -> torch.Tensor:
    x, y, out = data
    stream = torch.cuda.current_stream().cuda_stream
    extension.launch(x.data_ptr(), y.data_ptr(), out.data_ptr(), len(x), stream)
    return out
