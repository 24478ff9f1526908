"""Leave out the last step: each block adds its sum straight to the output, and is gone.

Atomics need an output that starts from zero, and a memset is a launch of its own. So block 0 stores the
first value, and then a flag with this call's number. The others look at the flag before they add.
"""

import itertools

import torch
from task import input_t, output_t
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <cstdint>

using u64 = unsigned long long;  // unsigned, so that wrapping is defined
constexpr int THREADS = 256;
constexpr int LOADS = 8;         // 16-byte loads that a thread has in flight
constexpr int TILE = THREADS * LOADS;

// Each value is read once, so it need not pass through L1.
__device__ u64 sum_of_pair(const ulonglong2* pair) {
    u64 a, b;
    asm("ld.global.nc.L1::no_allocate.v2.u64 {%0, %1}, [%2];" : "=l"(a), "=l"(b) : "l"(pair));
    return a + b;
}

__device__ u64 warp_sum(u64 value) {
    for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

__device__ void wait_for(const u64* flag, u64 call) {
    u64 seen;
    do asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(seen) : "l"(flag) : "memory");
    while (seen != call);
}

__global__ void __launch_bounds__(THREADS) sum(const u64* x, int64_t n, u64* out, u64* flag, u64 call) {
    // A value before the first aligned pair, or after the last, is what the output starts from.
    const int head = uintptr_t(x) % 16 != 0;
    const int64_t count = (n - head) / 2;
    const ulonglong2* pairs = (const ulonglong2*)(x + head);
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        *out = (head ? x[0] : 0) + ((n - head) % 2 ? x[n - 1] : 0);
        asm volatile("st.release.gpu.global.u64 [%0], %1;" :: "l"(flag), "l"(call) : "memory");
    }

    u64 total = 0;
    const int64_t first = int64_t(blockIdx.x) * TILE;
    if (first + TILE <= count) {  // no test between the loads, so they all go out together
        #pragma unroll
        for (int i = 0; i < LOADS; ++i) total += sum_of_pair(pairs + first + i * THREADS + threadIdx.x);
    } else {
        for (int64_t i = first + threadIdx.x; i < count; i += THREADS) total += sum_of_pair(pairs + i);
    }

    __shared__ u64 warp_totals[THREADS / 32];
    total = warp_sum(total);
    if (threadIdx.x % 32 == 0) warp_totals[threadIdx.x / 32] = total;
    __syncthreads();
    if (threadIdx.x >= 32) return;
    total = warp_sum(threadIdx.x < THREADS / 32 ? warp_totals[threadIdx.x] : 0);
    if (threadIdx.x == 0) {
        wait_for(flag, call);  // block 0 starts first, so this has nearly always happened
        asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" :: "l"(out), "l"(total) : "memory");
    }
}

void launch(uintptr_t x, int64_t n, uintptr_t out, uintptr_t flag, int64_t call, uintptr_t stream) {
    const int blocks = (n + 2 * TILE - 1) / (2 * TILE);
    sum<<<blocks, THREADS, 0, cudaStream_t(stream)>>>((const u64*)x, n, (u64*)out, (u64*)flag, call);
}
"""

BINDING = r"""
#include <pybind11/pybind11.h>
void launch(uintptr_t x, int64_t n, uintptr_t out, uintptr_t flag, int64_t call, uintptr_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch", &launch); }
"""

extension = load_inline("sum_i64", BINDING, CUDA, extra_cuda_cflags=["-O3"], no_implicit_headers=True)


flag = torch.zeros(1, dtype=torch.int64, device="cuda")
calls = itertools.count(1)


def custom_kernel(data: input_t) -> output_t:
    x, out = data
    stream = torch.cuda.current_stream().cuda_stream
    extension.launch(x.data_ptr(), len(x), out.data_ptr(), flag.data_ptr(), next(calls), stream)
    return out
