"""Do it in one launch: every block is resident at once, so the whole grid can wait at a barrier.

Threads stride over the values, each block reduces its threads' sums in shared memory, and after the
barrier one block reduces the blocks' sums in the same way.
"""

import torch
from task import input_t, output_t
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <algorithm>
#include <cstdint>
#include <cooperative_groups.h>

using u64 = unsigned long long;  // unsigned, so that wrapping is defined
constexpr int THREADS = 512;

__device__ u64 block_sum(u64 value) {
    __shared__ u64 sums[THREADS];
    sums[threadIdx.x] = value;
    for (int half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    return threadIdx.x == 0 ? sums[0] : 0;
}

__global__ void __launch_bounds__(THREADS) sum(const u64* __restrict__ x, int64_t n, u64* out, u64* partial) {
    u64 total = 0;
    #pragma unroll 4
    for (int64_t i = blockIdx.x * THREADS + threadIdx.x; i < n; i += gridDim.x * THREADS) total += x[i];
    total = block_sum(total);
    if (threadIdx.x == 0) partial[blockIdx.x] = total;

    cooperative_groups::this_grid().sync();
    if (blockIdx.x != 0) return;
    total = 0;
    for (int i = threadIdx.x; i < gridDim.x; i += THREADS) total += partial[i];
    total = block_sum(total);
    if (threadIdx.x == 0) *out = total;
}

void launch(uintptr_t x, int64_t n, uintptr_t out, uintptr_t partial, int64_t processors, uintptr_t stream) {
    int resident;  // a larger grid could never meet at the barrier
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, sum, THREADS, 0);
    const int blocks = std::min(resident * processors, (n + THREADS - 1) / THREADS);
    void* arguments[] = {&x, &n, &out, &partial};
    cudaLaunchCooperativeKernel((void*)sum, blocks, THREADS, arguments, 0, cudaStream_t(stream));
}
"""

BINDING = r"""
#include <pybind11/pybind11.h>
void launch(uintptr_t x, int64_t n, uintptr_t out, uintptr_t partial, int64_t processors, uintptr_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch", &launch); }
"""

extension = load_inline("sum_i64", BINDING, CUDA, extra_cuda_cflags=["-O3"], no_implicit_headers=True)


processors = torch.cuda.get_device_properties().multi_processor_count
partial = torch.empty(4 * processors, dtype=torch.int64, device="cuda")  # 2048 threads to a multiprocessor


def custom_kernel(data: input_t) -> output_t:
    x, out = data
    stream = torch.cuda.current_stream().cuda_stream
    extension.launch(x.data_ptr(), len(x), out.data_ptr(), partial.data_ptr(), processors, stream)
    return out
