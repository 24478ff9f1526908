"""Call CUB, NVIDIA's tuned library: one kernel makes partial sums, and a second adds those up."""

import torch
from task import input_t, output_t
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <cstdint>
#include <stdexcept>
#include <cub/device/device_reduce.cuh>

using u64 = unsigned long long;  // unsigned, so that wrapping is defined

void launch(uintptr_t x, int64_t n, uintptr_t out, uintptr_t scratch, int64_t room, uintptr_t stream) {
    size_t bytes = room;
    const cudaError_t status =
        cub::DeviceReduce::Sum((void*)scratch, bytes, (const u64*)x, (u64*)out, n, cudaStream_t(stream));
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}
"""

BINDING = r"""
#include <pybind11/pybind11.h>
void launch(uintptr_t x, int64_t n, uintptr_t out, uintptr_t scratch, int64_t room, uintptr_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch", &launch); }
"""

extension = load_inline("sum_i64", BINDING, CUDA, extra_cuda_cflags=["-O3"], no_implicit_headers=True)


scratch = torch.empty(2**20, dtype=torch.uint8, device="cuda")  # CUB needs 8 bytes for each of its blocks


def custom_kernel(data: input_t) -> output_t:
    x, out = data
    stream = torch.cuda.current_stream().cuda_stream
    extension.launch(x.data_ptr(), len(x), out.data_ptr(), scratch.data_ptr(), len(scratch), stream)
    return out
