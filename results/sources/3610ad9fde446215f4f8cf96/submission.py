"""Reuse what is loaded: a 64×64×16 tile in shared memory, and 4×4 results in each thread's registers.

A value from global memory now feeds 64 multiplications, and one from shared memory four.
"""

import torch
from task import input_t, output_t
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <cstdint>

constexpr int TILE = 64, DEPTH = 16;
constexpr int SIDE = 16;            // a block is SIDE × SIDE threads
constexpr int EACH = TILE / SIDE;

struct Matrix {
    double* data;
    int64_t row_stride, column_stride;
    __device__ double& operator()(int64_t row, int64_t column) const {
        return data[row * row_stride + column * column_stride];
    }
};

__global__ void __launch_bounds__(SIDE * SIDE)
dgemm(Matrix A, Matrix B, Matrix C, int m, int n, int k, double alpha, double beta) {
    __shared__ double a_tile[TILE][DEPTH + 1], b_tile[DEPTH][TILE];  // + 1: rows start in different banks
    const int x = threadIdx.x, y = threadIdx.y;
    // A thread's rows and columns lie SIDE apart, so that neighbouring threads touch neighbouring words.
    const int row = blockIdx.x * TILE + y, column = blockIdx.y * TILE + x;
    double sums[EACH][EACH] = {};

    for (int start = 0; start < k; start += DEPTH) {
        #pragma unroll
        for (int step = 0; step < TILE; step += SIDE) {
            a_tile[step + y][x] = row + step < m && start + x < k ? A(row + step, start + x) : 0;
            b_tile[y][step + x] = start + y < k && column + step < n ? B(start + y, column + step) : 0;
        }
        __syncthreads();
        #pragma unroll
        for (int depth = 0; depth < DEPTH; ++depth)
            for (int i = 0; i < EACH; ++i)
                for (int j = 0; j < EACH; ++j)
                    sums[i][j] += a_tile[i * SIDE + y][depth] * b_tile[depth][j * SIDE + x];
        __syncthreads();
    }

    #pragma unroll
    for (int i = 0; i < EACH; ++i)
        #pragma unroll
        for (int j = 0; j < EACH; ++j)
            if (row + i * SIDE < m && column + j * SIDE < n) {
                double& result = C(row + i * SIDE, column + j * SIDE);
                result = alpha * sums[i][j] + (beta == 0 ? 0 : beta * result);
            }
}

void launch(uintptr_t a, int64_t a_row, int64_t a_column, uintptr_t b, int64_t b_row, int64_t b_column,
            uintptr_t c, int64_t c_row, int64_t c_column, int64_t m, int64_t n, int64_t k,
            double alpha, double beta, uintptr_t stream) {
    const Matrix A = {(double*)a, a_row, a_column}, B = {(double*)b, b_row, b_column};
    const Matrix C = {(double*)c, c_row, c_column};
    const dim3 blocks((m + TILE - 1) / TILE, (n + TILE - 1) / TILE);
    dgemm<<<blocks, dim3(SIDE, SIDE), 0, cudaStream_t(stream)>>>(A, B, C, m, n, k, alpha, beta);
}
"""

BINDING = r"""
#include <pybind11/pybind11.h>
void launch(uintptr_t a, int64_t a_row, int64_t a_column, uintptr_t b, int64_t b_row, int64_t b_column,
            uintptr_t c, int64_t c_row, int64_t c_column, int64_t m, int64_t n, int64_t k,
            double alpha, double beta, uintptr_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch", &launch); }
"""

extension = load_inline("dgemm", BINDING, CUDA, extra_cuda_cflags=["-O3"], no_implicit_headers=True)


def custom_kernel(data: input_t) -> output_t:
    a, b, c, alpha, beta = data
    matrices = (part for matrix in (a, b, c) for part in (matrix.data_ptr(), *matrix.stride()))
    extension.launch(*matrices, *c.shape, a.shape[1], alpha, beta, torch.cuda.current_stream().cuda_stream)
    return c
