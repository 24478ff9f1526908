"""One thread for each element of C. Every multiplication costs two loads, so the caches set the pace."""

import torch
from task import input_t, output_t
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <cstdint>

constexpr int COLUMNS = 32, ROWS = 8;  // a warp lies along a row, so that it reads B in one piece

struct Matrix {
    double* data;
    int64_t row_stride, column_stride;
    __device__ double& operator()(int64_t row, int64_t column) const {
        return data[row * row_stride + column * column_stride];
    }
};

__global__ void dgemm(Matrix A, Matrix B, Matrix C, int m, int n, int k, double alpha, double beta) {
    const int row = blockIdx.x * ROWS + threadIdx.y, column = blockIdx.y * COLUMNS + threadIdx.x;
    if (row >= m || column >= n) return;
    double sum = 0;
    for (int i = 0; i < k; ++i) sum += A(row, i) * B(i, column);
    C(row, column) = alpha * sum + (beta == 0 ? 0 : beta * C(row, column));
}

void launch(uintptr_t a, int64_t a_row, int64_t a_column, uintptr_t b, int64_t b_row, int64_t b_column,
            uintptr_t c, int64_t c_row, int64_t c_column, int64_t m, int64_t n, int64_t k,
            double alpha, double beta, uintptr_t stream) {
    const Matrix A = {(double*)a, a_row, a_column}, B = {(double*)b, b_row, b_column};
    const Matrix C = {(double*)c, c_row, c_column};
    const dim3 blocks((m + ROWS - 1) / ROWS, (n + COLUMNS - 1) / COLUMNS);
    dgemm<<<blocks, dim3(COLUMNS, ROWS), 0, cudaStream_t(stream)>>>(A, B, C, m, n, k, alpha, beta);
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
