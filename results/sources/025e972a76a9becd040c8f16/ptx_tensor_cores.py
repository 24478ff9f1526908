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

constexpr int DEPTH = 16;  // of a slice of A and B
constexpr int BAND = 8;    // rows of tiles that run together, and so share B in L2

// A block's part of C, a warp's part of that, and how many slices are in shared memory.
template <int TILE_M_, int TILE_N_, int WARP_M_, int WARP_N_, int STAGES_>
struct Shape {
    static constexpr int TILE_M = TILE_M_, TILE_N = TILE_N_, WARP_M = WARP_M_, WARP_N = WARP_N_;
    static constexpr int STAGES = STAGES_, THREADS = 32 * (TILE_M / WARP_M) * (TILE_N / WARP_N);
    // So that no bank is hit twice, a's odd rows swap their halves, and b's rows are padded.
    struct Stage { double a[TILE_M][DEPTH], b[DEPTH][TILE_N + 2]; };
    __host__ __device__ static int down(int m) { return (m + TILE_M - 1) / TILE_M; }
    __host__ __device__ static int across(int n) { return (n + TILE_N - 1) / TILE_N; }
};
using Large = Shape<128, 128, 64, 32, 3>;
using Small = Shape<128, 64, 32, 32, 4>;  // where large tiles would leave multiprocessors idle

struct Matrix {
    double* data;
    int64_t row_stride, column_stride;
    __device__ double& operator()(int64_t row, int64_t column) const {
        return data[row * row_stride + column * column_stride];
    }
};

// Start copying a slice whose corner is `from`, WIDTH doubles at a time. Past the matrix it gets zeros.
template <int WIDTH, int THREADS, int COLUMNS, int SWAP, int ROWS, int PADDED>
__device__ void fetch(double (&slice)[ROWS][PADDED], Matrix from, int rows_left, int columns_left) {
    constexpr int ACROSS = COLUMNS / WIDTH, DOWN = THREADS / ACROSS;
    const int row = threadIdx.x / ACROSS, column = threadIdx.x % ACROSS * WIDTH;
    const double* source = &from(row, column);
    const uint32_t target = __cvta_generic_to_shared(&slice[row][column ^ row % 2 * SWAP]);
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

// A warp's 16 × 8 × 8 product, with the roles turned round (Cᵀ = BᵀAᵀ) and the rows and depths renumbered.
// Then each operand is two neighbours in memory, and one load: lane 4g + t holds A[g][2t, 2t + 1], and
// columns 2g and 2g + 1 of rows 2t and 2t + 1 of both B and C.
__device__ void mma(double2 (&c)[2], double2 a, const double2 (&b)[2]) {
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+d"(c[0].x), "+d"(c[1].x), "+d"(c[0].y), "+d"(c[1].y)
        : "d"(b[0].x), "d"(b[0].y), "d"(b[1].x), "d"(b[1].y), "d"(a.x), "d"(a.y));
}

template <class S, int WIDTH>
__global__ void __launch_bounds__(S::THREADS, 1)
dgemm(Matrix A, Matrix B, Matrix C, int m, int n, int k, double alpha, double beta) {
    constexpr int STAGES = S::STAGES, DOWN = S::WARP_M / 8, ACROSS = S::WARP_N / 16;
    extern __shared__ double2 shared[];
    const auto stages = (typename S::Stage*)shared;
    if (WIDTH == 2) A.column_stride = B.column_stride = C.column_stride = 1;  // lets the compiler drop them

    const int band_tiles = BAND * S::across(n), band_top = blockIdx.x / band_tiles * BAND;
    const int height = min(BAND, S::down(m) - band_top);
    const int top = (band_top + blockIdx.x % band_tiles % height) * S::TILE_M;
    const int left = blockIdx.x % band_tiles / height * S::TILE_N;

    const int warp = threadIdx.x / 32, g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
    const int warp_top = warp / (S::TILE_N / S::WARP_N) * S::WARP_M;
    const int warp_left = warp % (S::TILE_N / S::WARP_N) * S::WARP_N;

    const auto fetch_slice = [&](int slice) {
        const int start = slice * DEPTH;
        auto& stage = stages[slice % STAGES];
        const Matrix of_a = {&A(top, start), A.row_stride, A.column_stride};
        const Matrix of_b = {&B(start, left), B.row_stride, B.column_stride};
        fetch<WIDTH, S::THREADS, DEPTH, 8>(stage.a, of_a, m - top, k - start);
        fetch<WIDTH, S::THREADS, S::TILE_N, 0>(stage.b, of_b, k - start, n - left);
        asm volatile("cp.async.commit_group;");
    };
    // Two sets of fragments: one is read from shared memory while the other is multiplied.
    double2 a[2][DOWN], b[2][ACROSS][2];
    const auto read_fragments = [&](int slice, int step) {
        const auto& stage = stages[slice % STAGES];
        for (int j = 0; j < ACROSS; ++j)
            for (int e = 0; e < 2; ++e)
                b[step % 2][j][e] = (double2&)stage.b[8 * step + 2 * t + e][warp_left + 16 * j + 2 * g];
        for (int i = 0; i < DOWN; ++i)
            a[step % 2][i] = (double2&)stage.a[warp_top + 8 * i + g][8 * (step ^ g % 2) + 2 * t];
    };
    // After this the slice has landed, and no warp will read the one before it again.
    const auto enter_slice = [&](int slice) {
        asm volatile("cp.async.wait_group %0;" :: "n"(STAGES - 2) : "memory");
        __syncthreads();
        read_fragments(slice, 0);
    };

    for (int slice = 0; slice < STAGES - 1; ++slice) fetch_slice(slice);
    enter_slice(0);
    double2 sums[DOWN][ACROSS][2] = {};
    for (int slice = 0, slices = (k + DEPTH - 1) / DEPTH; slice < slices; ++slice) {
        #pragma unroll
        for (int step = 0; step < DEPTH / 8; ++step) {
            if (step + 1 < DEPTH / 8) read_fragments(slice, step + 1);
            else enter_slice(slice + 1);
            if (step == 0) fetch_slice(slice + STAGES - 1);
            for (int i = 0; i < DOWN; ++i)
                for (int j = 0; j < ACROSS; ++j) mma(sums[i][j], a[step % 2][i], b[step % 2][j]);
        }
    }
    asm volatile("cp.async.wait_all;" ::: "memory");

    // Sixteen rows' old values are loaded together. A branch around each load would make them wait in
    // turn, so one past the matrix reads its edge instead.
    #pragma unroll
    for (int i = 0; i < DOWN; i += 2) {
        const auto row = [&](int e) { return top + warp_top + 8 * (i + e % 4 / 2) + 2 * t + e % 2; };
        const auto column = [&](int e) { return left + warp_left + e / 4 * 16 + 2 * g; };
        double2 old[4 * ACROSS] = {};
        if (beta != 0) {
            #pragma unroll
            for (int e = 0; e < 4 * ACROSS; ++e) {
                const auto at = [&](int j) { return &C(min(row(e), m - 1), min(column(e) + j, n - WIDTH)); };
                old[e] = WIDTH == 2 ? *(double2*)at(0) : double2{*at(0), *at(1)};
            }
        }
        #pragma unroll
        for (int e = 0; e < 4 * ACROSS; ++e) {
            const double2 sum = sums[i + e % 4 / 2][e / 4][e % 2];
            const double2 result = {alpha * sum.x + beta * old[e].x, alpha * sum.y + beta * old[e].y};
            if (row(e) >= m || column(e) >= n) continue;
            if (WIDTH == 2) (double2&)C(row(e), column(e)) = result;
            if (WIDTH == 1) C(row(e), column(e)) = result.x;
            if (WIDTH == 1 && column(e) + 1 < n) C(row(e), column(e) + 1) = result.y;
        }
    }
}

template <class S, int WIDTH>
void run(Matrix A, Matrix B, Matrix C, int m, int n, int k, double alpha, double beta, cudaStream_t stream) {
    constexpr int BYTES = S::STAGES * sizeof(typename S::Stage);
    cudaFuncSetAttribute(dgemm<S, WIDTH>, cudaFuncAttributeMaxDynamicSharedMemorySize, BYTES);
    dgemm<S, WIDTH><<<S::down(m) * S::across(n), S::THREADS, BYTES, stream>>>(A, B, C, m, n, k, alpha, beta);
}

bool has_aligned_pairs(Matrix matrix, int64_t columns) {
    return matrix.column_stride == 1 && (uintptr_t(matrix.data) / 8 | matrix.row_stride | columns) % 2 == 0;
}

void launch(uintptr_t a, int64_t a_row, int64_t a_column, uintptr_t b, int64_t b_row, int64_t b_column,
            uintptr_t c, int64_t c_row, int64_t c_column, int64_t m, int64_t n, int64_t k,
            double alpha, double beta, uintptr_t stream) {
    const Matrix A = {(double*)a, a_row, a_column}, B = {(double*)b, b_row, b_column};
    const Matrix C = {(double*)c, c_row, c_column};
    const bool aligned = has_aligned_pairs(A, k) && has_aligned_pairs(B, n) && has_aligned_pairs(C, n);
    const bool large = Large::down(m) * Large::across(n) > 64;
    const auto chosen = !aligned ? run<Small, 1> : large ? run<Large, 2> : run<Small, 2>;
    chosen(A, B, C, m, n, k, alpha, beta, cudaStream_t(stream));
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
