"""The classic scan in three passes: scan each tile, scan the tiles' sums, and add those back.

A tile is scanned in shared memory by an up-sweep and a down-sweep, which do O(n) additions. The
outputs cross memory three times, and that is why this rung loses.
"""

import torch
from task import input_t, output_t
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <cstdint>

using u64 = unsigned long long;
constexpr int THREADS = 256;
constexpr int TILE = 2 * THREADS;

struct Sums { u64 plain, squares; };
__device__ Sums operator+(Sums a, Sums b) { return {a.plain + b.plain, a.squares + b.squares}; }

// The sweeps stride by powers of two. A gap after every 128 bytes spreads those over the banks.
__host__ __device__ constexpr int padded(int i) { return i + i / 8 + i / 64; }

// Replaces each thread's two values by their inclusive scan over the tile, and returns the tile's sum.
__device__ Sums scan_tile(Sums (&values)[2]) {
    __shared__ Sums tree[padded(TILE)];
    for (int half = 0; half < 2; ++half) tree[padded(half * THREADS + threadIdx.x)] = values[half];

    for (int stride = 1; stride < TILE; stride *= 2) {  // up: each node takes in its left neighbour
        __syncthreads();
        const int node = 2 * stride * (threadIdx.x + 1) - 1;
        if (node < TILE) tree[padded(node)] = tree[padded(node)] + tree[padded(node - stride)];
    }
    for (int stride = TILE / 4; stride > 0; stride /= 2) {  // down: finished nodes complete those between
        __syncthreads();
        const int node = 2 * stride * (threadIdx.x + 1) - 1 + stride;
        if (node < TILE) tree[padded(node)] = tree[padded(node)] + tree[padded(node - stride)];
    }

    __syncthreads();
    for (int half = 0; half < 2; ++half) values[half] = tree[padded(half * THREADS + threadIdx.x)];
    const Sums total = tree[padded(TILE - 1)];
    __syncthreads();  // the next call writes the tree again
    return total;
}

__global__ void scan_tiles(const uint16_t* x, u64* sums, u64* squares, Sums* carries, int64_t w, int tiles) {
    const int64_t row = blockIdx.x / tiles * w, first = int64_t(blockIdx.x % tiles) * TILE + threadIdx.x;
    Sums values[2];
    for (int half = 0; half < 2; ++half) {
        const int64_t column = first + half * THREADS;
        const u64 pixel = column < w ? x[row + column] : 0;
        values[half] = {pixel, pixel * pixel};
    }
    const Sums total = scan_tile(values);
    for (int half = 0; half < 2; ++half) {
        const int64_t column = first + half * THREADS;
        if (column < w) sums[row + column] = values[half].plain, squares[row + column] = values[half].squares;
    }
    if (threadIdx.x == 0) carries[blockIdx.x] = total;
}

__global__ void scan_tile_sums(Sums* carries, int tiles) {
    Sums* row = carries + int64_t(blockIdx.x) * tiles;
    Sums carry = {};
    for (int start = 0; start < tiles; start += TILE) {
        const int low = start + threadIdx.x, high = low + THREADS;
        Sums values[2] = {low < tiles ? row[low] : Sums{}, high < tiles ? row[high] : Sums{}};
        const Sums total = scan_tile(values);
        if (low < tiles) row[low] = carry + values[0];
        if (high < tiles) row[high] = carry + values[1];
        carry = carry + total;
    }
}

__global__ void add_back(u64* sums, u64* squares, const Sums* carries, int64_t w, int tiles) {
    if (blockIdx.x % tiles == 0) return;
    const int64_t row = blockIdx.x / tiles * w, first = int64_t(blockIdx.x % tiles) * TILE + threadIdx.x;
    const Sums before = carries[blockIdx.x - 1];
    for (int half = 0; half < 2; ++half) {
        const int64_t column = first + half * THREADS;
        if (column < w) sums[row + column] += before.plain, squares[row + column] += before.squares;
    }
}

__global__ void add_rows(u64* totals, const Sums* carries, int64_t h, int64_t w, int tiles) {
    Sums values[2] = {};
    for (int64_t row = threadIdx.x; row < h; row += THREADS)
        values[0] = values[0] + carries[(row + 1) * tiles - 1];
    const Sums total = scan_tile(values);
    if (threadIdx.x == 0) totals[0] = h * w, totals[1] = total.plain, totals[2] = total.squares;
}

void launch(uintptr_t x, uintptr_t sums, uintptr_t squares, uintptr_t totals, uintptr_t scratch,
            int64_t h, int64_t w, uintptr_t stream) {
    const int tiles = (w + TILE - 1) / TILE;
    const cudaStream_t queue = cudaStream_t(stream);
    Sums* carries = (Sums*)scratch;
    scan_tiles<<<h * tiles, THREADS, 0, queue>>>((uint16_t*)x, (u64*)sums, (u64*)squares, carries, w, tiles);
    scan_tile_sums<<<h, THREADS, 0, queue>>>(carries, tiles);
    add_back<<<h * tiles, THREADS, 0, queue>>>((u64*)sums, (u64*)squares, carries, w, tiles);
    add_rows<<<1, THREADS, 0, queue>>>((u64*)totals, carries, h, w, tiles);
}
"""

BINDING = r"""
#include <pybind11/pybind11.h>
void launch(uintptr_t x, uintptr_t sums, uintptr_t squares, uintptr_t totals, uintptr_t scratch,
            int64_t h, int64_t w, uintptr_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch", &launch); }
"""

extension = load_inline("row_scan", BINDING, CUDA, extra_cuda_cflags=["-O3"], no_implicit_headers=True)


TILE = 512  # as in the CUDA source


def custom_kernel(data: input_t) -> output_t:
    x, sums, squares, totals = data
    h, w = x.shape
    scratch = totals.new_empty(h, (w + TILE - 1) // TILE, 2)
    pointers = (tensor.data_ptr() for tensor in (*data, scratch))
    extension.launch(*pointers, h, w, torch.cuda.current_stream().cuda_stream)
    return sums, squares, totals
