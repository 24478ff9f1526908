"""Use the fp64 tensor cores through mma.sync, and keep them fed with a cp.async pipeline.

Plain FMA code cannot pass half the card's fp64 rate. While the warps multiply one slice of A and B
from shared memory, the next slices are already on their way there, without passing through registers.
"""

# harness: requires sm>=90

import torch
from task import input_t, output_t
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <cstdint>

constexpr int TILE_M = 128, TILE_N = 64;  // a block's part of C
constexpr int WARP_M = 64, WARP_N = 32;   // a warp's part of that
constexpr int DEPTH = 16;                 // of a slice of A and B
constexpr int STAGES = 3;                 // slices in shared memory
constexpr int RESIDENT = 2;               // blocks on a multiprocessor: one computes while the other waits
constexpr int BAND = 8;                   // rows of tiles that run together, and so share B in L2
constexpr int THREADS = 32 * (TILE_M / WARP_M) * (TILE_N / WARP_N);

// Half a warp reads a 4 × 4 patch of a slice. With four doubles of padding a row, no bank is hit twice.
constexpr int PAD = 4;
struct Stage { double a[TILE_M][DEPTH + PAD], b[DEPTH][TILE_N + PAD]; };

struct Matrix {
    double* data;
    int64_t row_stride, column_stride;
    __device__ double& operator()(int64_t row, int64_t column) const {
        return data[row * row_stride + column * column_stride];
    }
};

// Start copying a slice whose corner is `from`, WIDTH doubles at a time. Past the matrix it gets zeros.
template <int WIDTH, int ROWS, int PADDED>
__device__ void fetch(double (&slice)[ROWS][PADDED], Matrix from, int rows_left, int columns_left) {
    constexpr int ACROSS = (PADDED - PAD) / WIDTH, DOWN = THREADS / ACROSS;
    const int row = threadIdx.x / ACROSS, column = threadIdx.x % ACROSS * WIDTH;
    const double* source = &from(row, column);
    const uint32_t target = __cvta_generic_to_shared(&slice[row][column]);
    const int wanted = column < columns_left ? rows_left - row : 0;
    #pragma unroll
    for (int step = 0; step < ROWS; step += DOWN, source += DOWN * from.row_stride) {
        const uint32_t to = target + step * sizeof(slice[0]), bytes = step < wanted ? 8 * WIDTH : 0;
        if (WIDTH == 2)
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"(to), "l"(source), "r"(bytes));
        else
            asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" :: "r"(to), "l"(source), "r"(bytes));
    }
}

// A warp's 16 × 8 × 8 product. Lane 4g + t holds A[g, g + 8][t, t + 4], B[t, t + 4][g], and
// C[g, g + 8][2t, 2t + 1].
__device__ void mma(double (&c)[4], const double (&a)[4], const double (&b)[2]) {
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
}

template <int WIDTH>
__global__ void __launch_bounds__(THREADS, RESIDENT)
dgemm(Matrix A, Matrix B, Matrix C, int m, int n, int k, double alpha, double beta) {
    extern __shared__ __align__(16) Stage stages[];
    if (WIDTH == 2) A.column_stride = B.column_stride = 1;  // lets the compiler drop them

    const int tiles_down = (m + TILE_M - 1) / TILE_M, band_tiles = BAND * ((n + TILE_N - 1) / TILE_N);
    const int band_top = blockIdx.x / band_tiles * BAND, height = min(BAND, tiles_down - band_top);
    const int top = (band_top + blockIdx.x % band_tiles % height) * TILE_M;
    const int left = blockIdx.x % band_tiles / height * TILE_N;

    const int warp = threadIdx.x / 32, g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
    const int warp_top = warp / (TILE_N / WARP_N) * WARP_M, warp_left = warp % (TILE_N / WARP_N) * WARP_N;

    const auto fetch_slice = [&](int slice) {
        const int start = slice * DEPTH;
        Stage& stage = stages[slice % STAGES];
        fetch<WIDTH>(stage.a, {&A(top, start), A.row_stride, A.column_stride}, m - top, k - start);
        fetch<WIDTH>(stage.b, {&B(start, left), B.row_stride, B.column_stride}, k - start, n - left);
        asm volatile("cp.async.commit_group;");
    };
    // Two sets of fragments: one is read from shared memory while the other is multiplied.
    double a[2][WARP_M / 16][4], b[2][WARP_N / 8][2];
    const auto read_fragments = [&](int slice, int step) {
        const Stage& stage = stages[slice % STAGES];
        for (int i = 0; i < WARP_M / 16; ++i)
            for (int e = 0; e < 4; ++e)
                a[step % 2][i][e] = stage.a[warp_top + 16 * i + e % 2 * 8 + g][8 * step + e / 2 * 4 + t];
        for (int j = 0; j < WARP_N / 8; ++j)
            for (int e = 0; e < 2; ++e)
                b[step % 2][j][e] = stage.b[8 * step + 4 * e + t][warp_left + 8 * j + g];
    };
    // After this the slice has landed, and no warp will read the one before it again.
    const auto enter_slice = [&](int slice) {
        asm volatile("cp.async.wait_group %0;" :: "n"(STAGES - 2) : "memory");
        __syncthreads();
        read_fragments(slice, 0);
    };

    for (int slice = 0; slice < STAGES - 1; ++slice) fetch_slice(slice);
    enter_slice(0);
    double sums[WARP_M / 16][WARP_N / 8][4] = {};
    for (int slice = 0; slice * DEPTH < k; ++slice) {
        #pragma unroll
        for (int step = 0; step < DEPTH / 8; ++step) {
            if (step + 1 < DEPTH / 8) read_fragments(slice, step + 1);
            else enter_slice(slice + 1);
            if (step == 0) fetch_slice(slice + STAGES - 1);
            for (int i = 0; i < WARP_M / 16; ++i)
                for (int j = 0; j < WARP_N / 8; ++j) mma(sums[i][j], a[step % 2][i], b[step % 2][j]);
        }
    }
    asm volatile("cp.async.wait_all;" ::: "memory");

    // Sixteen rows' old values are loaded together. A branch around each load would make them wait in
    // turn, so one past the matrix reads its edge instead.
    #pragma unroll
    for (int i = 0; i < WARP_M / 16; ++i) {
        const auto row = [&](int e) { return top + warp_top + 16 * i + e % 4 / 2 * 8 + g; };
        const auto column = [&](int e) { return left + warp_left + e / 4 * 8 + 2 * t + e % 2; };
        double old[WARP_N / 2] = {};
        if (beta != 0) {
            #pragma unroll
            for (int e = 0; e < WARP_N / 2; ++e) old[e] = C(min(row(e), m - 1), min(column(e), n - 1));
        }
        #pragma unroll
        for (int e = 0; e < WARP_N / 2; ++e) {
            const double result = alpha * sums[i][e / 4][e % 4] + beta * old[e];
            if (row(e) < m && column(e) < n) C(row(e), column(e)) = result;
        }
    }
}

bool has_aligned_pairs(Matrix matrix, int64_t columns) {
    return matrix.column_stride == 1 && (uintptr_t(matrix.data) / 8 | matrix.row_stride | columns) % 2 == 0;
}

void launch(uintptr_t a, int64_t a_row, int64_t a_column, uintptr_t b, int64_t b_row, int64_t b_column,
            uintptr_t c, int64_t c_row, int64_t c_column, int64_t m, int64_t n, int64_t k,
            double alpha, double beta, uintptr_t stream) {
    const Matrix A = {(double*)a, a_row, a_column}, B = {(double*)b, b_row, b_column};
    const Matrix C = {(double*)c, c_row, c_column};
    const auto kernel = has_aligned_pairs(A, k) && has_aligned_pairs(B, n) ? dgemm<2> : dgemm<1>;
    const int blocks = ((m + TILE_M - 1) / TILE_M) * ((n + TILE_N - 1) / TILE_N);
    const int bytes = STAGES * sizeof(Stage);
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    kernel<<<blocks, THREADS, bytes, cudaStream_t(stream)>>>(A, B, C, m, n, k, alpha, beta);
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
