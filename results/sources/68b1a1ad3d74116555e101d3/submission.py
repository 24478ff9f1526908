"""Ask for all of a row's values at once, so that a block waits for memory only once.

A few rows take about as long as that one trip to memory. Many rows are limited by its bandwidth.
"""

# harness: requires sm>=80

import torch
from task import input_t, output_t
from torch.utils.cpp_extension import load_inline

THREADS = 256  # a power of two, up to 512

CUDA = r"""
#include <cuda_bf16.h>
#include <cstdint>

template <int WIDTH>
struct alignas(2 * WIDTH) Vector { __nv_bfloat16 at[WIDTH]; };

// The hint to evict these lines last makes the kernel a few percent faster on many rows, on an H200.
__device__ Vector<8> read(const Vector<8>& from) {
    uint4 bits;
    asm volatile("{ .reg .b64 policy; createpolicy.fractional.L2::evict_last.b64 policy;"
                 "ld.global.L1::evict_last.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], policy; }"
                 : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w) : "l"(&from));
    return (Vector<8>&)bits;
}

__device__ Vector<1> read(const Vector<1>& from) { return from; }

// A block takes a row, and each thread LOADS vectors of WIDTH values in it.
template <int LOADS, int WIDTH>
__global__ void __launch_bounds__(THREADS)
add_rmsnorm(const Vector<WIDTH>* x, Vector<WIDTH>* residual, const Vector<WIDTH>* weight, Vector<WIDTH>* y,
            unsigned vectors, float inverse_width) {
    __shared__ float of_warps[THREADS / 32];
    const int64_t row = int64_t(blockIdx.x) * vectors;
    Vector<WIDTH> sums[LOADS], added[LOADS], weights[LOADS];
    // A branch around each load would make them wait in turn, so one past the row reads its end instead.
    // That may be before or after the end's own thread has written it, and is dropped.
    #pragma unroll
    for (int i = 0; i < LOADS; ++i) {
        const int at = min(threadIdx.x + i * THREADS, vectors - 1);
        sums[i] = read(residual[row + at]), added[i] = read(x[row + at]), weights[i] = weight[at];
    }

    float squares = 0;
    #pragma unroll
    for (int i = 0; i < LOADS; ++i) {
        float own = 0;
        for (int j = 0; j < WIDTH; ++j) {
            sums[i].at[j] = __hadd(sums[i].at[j], added[i].at[j]);
            own = fmaf(__bfloat162float(sums[i].at[j]), __bfloat162float(sums[i].at[j]), own);
        }
        const int at = threadIdx.x + i * THREADS;
        if (at < vectors) squares += own, residual[row + at] = sums[i];
    }
    for (int apart = 16; apart; apart /= 2) squares += __shfl_xor_sync(~0u, squares, apart);
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = squares;
    __syncthreads();
    squares = 0;
    for (int warp = 0; warp < THREADS / 32; ++warp) squares += of_warps[warp];

    const float scale = rsqrtf(fmaf(squares, inverse_width, 1e-6f));
    #pragma unroll
    for (int i = 0; i < LOADS; ++i) {
        Vector<WIDTH> normed;
        for (int j = 0; j < WIDTH; ++j) {
            const float gain = scale * __bfloat162float(weights[i].at[j]);
            normed.at[j] = __float2bfloat16(__bfloat162float(sums[i].at[j]) * gain);
        }
        if (const int at = threadIdx.x + i * THREADS; at < vectors) y[row + at] = normed;
    }
}

template <int LONGEST, int WIDTH>
void run(uintptr_t x, uintptr_t residual, uintptr_t weight, uintptr_t y, int rows, int width,
         uintptr_t stream) {
    static_assert(LONGEST / WIDTH % THREADS == 0, "the threads must share a row evenly");
    using V = Vector<WIDTH>;
    add_rmsnorm<LONGEST / WIDTH / THREADS, WIDTH><<<rows, THREADS, 0, cudaStream_t(stream)>>>(
        (V*)x, (V*)residual, (V*)weight, (V*)y, width / WIDTH, 1.0f / width);
}

void launch(uintptr_t x, uintptr_t residual, uintptr_t weight, uintptr_t y, int rows, int width,
            uintptr_t stream) {
    const auto chosen = width % 8 ? run<16384, 1> : width > 4096 ? run<16384, 8> : run<4096, 8>;
    chosen(x, residual, weight, y, rows, width, stream);
}
"""

BINDING = r"""
#include <pybind11/pybind11.h>
void launch(uintptr_t x, uintptr_t residual, uintptr_t weight, uintptr_t y, int rows, int width,
            uintptr_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch", &launch); }
"""

extension = load_inline(
    "add_rmsnorm", BINDING, CUDA, extra_cuda_cflags=["-O3", f"-DTHREADS={THREADS}"], no_implicit_headers=True
)


def custom_kernel(data: input_t) -> output_t:
    y = data[3]
    stream = torch.cuda.current_stream().cuda_stream
    extension.launch(*(tensor.data_ptr() for tensor in data), *y.shape, stream)
    return y
