"""Let Hopper's copy engine fetch each block's pixels, and keep no more in flight than memory needs.

One instruction fetches 24 KiB in a row, where a warp's load asks for 1.5 KiB with gaps. Three such
blocks on a multiprocessor cover the memory's latency, and on some cards more are slower, so each block
claims shared memory that it does not use. The gain is small: every fused rung is bound by memory.
"""

# harness: requires sm>=90

import torch
from task import input_t, output_t
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <cstdint>

constexpr int THREADS = 256;
constexpr int TILE = 512;                    // quads (four pixels) a block
constexpr int SHARED_BYTES = 72 * 1024;      // three blocks to a multiprocessor

__device__ float luma(float red, float green, float blue) {
    return 0.2989f * red + 0.5870f * green + 0.1140f * blue;
}

// Start copying to shared memory. The barrier opens when all the bytes have landed.
__device__ void start_load(void* to, const void* from, int bytes, uint32_t barrier) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" :: "r"(barrier) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" :: "r"(barrier), "r"(bytes) : "memory");
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
        :: "r"(uint32_t(__cvta_generic_to_shared(to))), "l"(from), "r"(bytes), "r"(barrier) : "memory");
}

__device__ void wait_for(uint32_t barrier) {
    asm volatile("{ .reg .pred open; AGAIN: mbarrier.try_wait.parity.shared.b64 open, [%0], 0;"
                 "  @!open bra AGAIN; }" :: "r"(barrier) : "memory");
}

__global__ void __launch_bounds__(THREADS) grayscale(const float4* x, float4* y, int64_t quads) {
    extern __shared__ __align__(128) float4 tile[];
    __shared__ uint64_t landed;
    const uint32_t barrier = __cvta_generic_to_shared(&landed);
    const int64_t first = int64_t(blockIdx.x) * TILE;
    const int count = min(int64_t(TILE), quads - first);

    if (threadIdx.x == 0) start_load(tile, x + 3 * first, 3 * count * sizeof(float4), barrier);
    __syncthreads();  // nobody waits on the barrier before it is set up
    wait_for(barrier);

    #pragma unroll
    for (int step = 0; step < TILE; step += THREADS) {
        const int quad = step + threadIdx.x;
        if (quad >= count) break;
        // Threads read 48 bytes apart, which touches each bank once.
        const float4 a = tile[3 * quad], b = tile[3 * quad + 1], c = tile[3 * quad + 2];
        const float4 gray =
            {luma(a.x, a.y, a.z), luma(a.w, b.x, b.y), luma(b.z, b.w, c.x), luma(c.y, c.z, c.w)};
        __stcs(y + first + quad, gray);  // streaming: it will not be read again
    }
}

void launch(uintptr_t x, uintptr_t y, int64_t quads, uintptr_t stream) {
    cudaFuncSetAttribute(grayscale, cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED_BYTES);
    const int blocks = (quads + TILE - 1) / TILE;
    grayscale<<<blocks, THREADS, SHARED_BYTES, cudaStream_t(stream)>>>((const float4*)x, (float4*)y, quads);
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
