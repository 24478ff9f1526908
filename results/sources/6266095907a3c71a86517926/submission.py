"""Write it in CUDA: each thread makes four pixels from three float4 loads, and stores one float4.

The extension takes raw pointers and includes none of torch's headers, so it builds in seconds.
"""

import torch
from task import input_t, output_t
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <cstdint>

constexpr int THREADS = 256;

__device__ float luma(float red, float green, float blue) {
    return 0.2989f * red + 0.5870f * green + 0.1140f * blue;
}

__global__ void grayscale(const float4* __restrict__ x, float4* __restrict__ y, int64_t quads) {
    const int64_t quad = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    if (quad >= quads) return;
    const float4 a = x[3 * quad], b = x[3 * quad + 1], c = x[3 * quad + 2];
    y[quad] = {luma(a.x, a.y, a.z), luma(a.w, b.x, b.y), luma(b.z, b.w, c.x), luma(c.y, c.z, c.w)};
}

void launch(uintptr_t x, uintptr_t y, int64_t quads, uintptr_t stream) {
    const int blocks = (quads + THREADS - 1) / THREADS;
    grayscale<<<blocks, THREADS, 0, cudaStream_t(stream)>>>((const float4*)x, (float4*)y, quads);
}
"""

BINDING = r"""
#include <pybind11/pybind11.h>
void launch(uintptr_t x, uintptr_t y, int64_t quads, uintptr_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch", &launch); }
"""

extension = load_inline("grayscale", BINDING, CUDA, extra_cuda_cflags=["-O3"], no_implicit_headers=True)


def custom_kernel(data: input_t) -> output_t:
    x, y = data
    quads = y.numel() // 4  # size is even, so there is no remainder
    extension.launch(x.data_ptr(), y.data_ptr(), quads, torch.cuda.current_stream().cuda_stream)
    return y
