"""Keep reads out of the writes' way: every multiprocessor refills its shared memory at the same moment.

DRAM loses time whenever it turns from writing to reading, and this task writes eight bytes for each that it
reads. So a block stays for many rows, and holds their pixels in a ring of tiles. One thread refills the ring
by bulk copies when the GPU's clock, which all blocks share, enters a new period.
"""

# harness: requires sm>=90

from typing import Any

import torch
from task import input_t, output_t
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <cstdint>

using u64 = unsigned long long;
constexpr int WARPS = 16;  // that scan. One more refills
constexpr int STEPS = 4;   // a warp scans 64 pixels a step, two to a lane
constexpr int TILE = WARPS * STEPS * 64;
constexpr int MOST_SLOTS = 28;
constexpr int PERIOD_NS = 50000;  // an H100 gets through two thirds of its ring in this time

struct Sums { u64 plain, squares; };
__device__ Sums operator+(Sums a, Sums b) { return {a.plain + b.plain, a.squares + b.squares}; }

// Over a step's 64 pixels the sum fits 24 bits and the squares 40, so one word scans both.
__device__ u64 pack(uint32_t pair) {
    const uint32_t low = pair & 0xffff, high = pair >> 16;
    return (u64(low * low) + high * high) << 24 | (low + high);
}
__device__ Sums unpack(u64 packed) { return {packed & 0xffffff, packed >> 24}; }

// The shuffle's predicate says whether there was a lane to read from, which saves a comparison.
__device__ u64 warp_scan(u64 value) {
    #pragma unroll
    for (int distance = 1; distance < 32; distance *= 2)
        asm volatile("{ .reg .b32 low, high; .reg .b64 other; .reg .pred exists;"
                     "  mov.b64 {low, high}, %0;"
                     "  shfl.sync.up.b32 low | exists, low, %1, 0, -1;"
                     "  shfl.sync.up.b32 high, high, %1, 0, -1;"
                     "  mov.b64 other, {low, high};"
                     "  @exists add.u64 %0, %0, other; }" : "+l"(value) : "r"(distance));
    return value;
}

// The hardware sums 32-bit words across a warp. Over a tile, each of these three parts fits one.
__device__ Sums warp_sum(Sums own) {
    const auto sum = [](u64 part) { return u64(__reduce_add_sync(~0u, uint32_t(part))); };
    return {sum(own.plain), (sum(own.squares >> 16) << 16) + sum(own.squares & 0xffff)};
}

struct Barrier {
    u64 word;
    __device__ uint32_t place() const { return __cvta_generic_to_shared(&word); }
    __device__ void start() { asm volatile("mbarrier.init.shared.b64 [%0], 1;" :: "r"(place()) : "memory"); }
    __device__ void arrive(uint32_t awaited_bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
            :: "r"(place()), "r"(awaited_bytes) : "memory");
    }
    __device__ bool has_passed(uint32_t lap) const {
        uint32_t passed;
        asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2;"
                     "  selp.u32 %0, 1, 0, p; }"
            : "=r"(passed) : "r"(place()), "r"(lap % 2) : "memory");
        return passed;
    }
};

// A block's tiles, in order, and the slot of each in the ring.
struct Cursor {
    int64_t row = blockIdx.x, column = 0;
    int slot = 0, lap = 0;
    __device__ void advance(int64_t w, int slots) {
        if ((column += TILE) >= w) column = 0, row += gridDim.x;
        if (++slot == slots) slot = 0, ++lap;
    }
};

extern __shared__ __align__(128) uint16_t ring[][TILE];
__shared__ Barrier filled[MOST_SLOTS], emptied[MOST_SLOTS];

__device__ void refill(const uint16_t* x, int64_t h, int64_t w, int slots) {
    Cursor next, oldest;
    u64 due = 0;
    for (int held = 0; next.row < h; __nanosleep(200)) {
        for (; held && emptied[oldest.slot].has_passed(oldest.lap); --held) oldest.advance(w, slots);
        u64 now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        if (now < due && held > 1) continue;
        const int wanted = now < due ? 2 : slots;  // between refills, just enough to go on
        due = (now / PERIOD_NS + 1) * PERIOD_NS;
        for (; held < wanted && next.row < h; ++held, next.advance(w, slots)) {
            const uint32_t bytes = 2 * min(w - next.column, int64_t(TILE));
            const uint32_t target = __cvta_generic_to_shared(ring[next.slot]);
            filled[next.slot].arrive(bytes);
            asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                         " [%0], [%1], %2, [%3];"
                :: "r"(target), "l"(x + next.row * w + next.column), "r"(bytes),
                   "r"(filled[next.slot].place()) : "memory");
        }
    }
}

// Bulk copies need rows of whole 16-byte pieces. Any other image is read directly, a pixel at a time.
template <bool BULK>
__device__ uint32_t load_pair(const uint16_t* from, int64_t left) {
    if (left <= 0) return 0;
    return BULK ? *(const uint32_t*)from : from[0] | (left > 1 ? uint32_t(from[1]) << 16 : 0);
}

template <bool BULK>
__device__ void store_pair(u64* to, int64_t left, u64 first, u64 second) {
    if (BULK && left > 0) *(ulonglong2*)to = {first, second};
    if (!BULK && left > 0) to[0] = first;
    if (!BULK && left > 1) to[1] = second;
}

template <bool BULK>
__global__ void __launch_bounds__(32 * WARPS + 32)
scan(const uint16_t* x, u64* sums, u64* squares, u64* totals, int64_t h, int64_t w, int slots) {
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, place = warp * STEPS * 64 + 2 * lane;
    if (threadIdx.x < slots) filled[threadIdx.x].start(), emptied[threadIdx.x].start();
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    if (warp == WARPS) {
        if (BULK && lane == 0) refill(x, h, w, slots);
        return;
    }

    __shared__ Sums of_warp[2][WARPS];  // tiles take turns, so that one barrier a tile is enough
    Sums of_row = {}, of_block = {};
    int turn = 0;
    for (Cursor tile; tile.row < h; tile.advance(w, slots), turn ^= 1) {
        const int64_t at = tile.row * w + tile.column + place, left = w - tile.column - place;
        while (BULK && !filled[tile.slot].has_passed(tile.lap)) {}
        const uint16_t* pixels = BULK ? ring[tile.slot] + place : x + at;
        uint32_t pairs[STEPS];
        Sums own = {};
        #pragma unroll
        for (int step = 0; step < STEPS; ++step) {
            pairs[step] = load_pair<BULK>(pixels + 64 * step, left - 64 * step);
            own = own + unpack(pack(pairs[step]));
        }
        own = warp_sum(own);
        if (lane == 0) of_warp[turn][warp] = own;
        asm volatile("bar.sync 1, %0;" :: "n"(32 * WARPS) : "memory");
        if (BULK && threadIdx.x == 0) emptied[tile.slot].arrive(0);

        if (tile.column == 0) of_row = {};
        const Sums other = lane < WARPS ? of_warp[turn][lane] : Sums{}, of_tile = warp_sum(other);
        Sums before = of_row + warp_sum(lane < warp ? other : Sums{});
        of_row = of_row + of_tile, of_block = of_block + of_tile;
        #pragma unroll
        for (int step = 0; step < STEPS; ++step) {
            const u64 scanned = warp_scan(pack(pairs[step]));
            const Sums upto = before + unpack(scanned);
            before = before + unpack(__shfl_sync(~0u, scanned, 31));
            const uint32_t pixel = pairs[step] >> 16;
            const int skip = 64 * step;
            store_pair<BULK>(sums + at + skip, left - skip, upto.plain - pixel, upto.plain);
            store_pair<BULK>(squares + at + skip, left - skip, upto.squares - pixel * pixel, upto.squares);
        }
    }
    if (threadIdx.x == 0) {
        if (blockIdx.x == 0) totals[0] = h * w;
        atomicAdd(totals + 1, of_block.plain);
        atomicAdd(totals + 2, of_block.squares);
    }
}

void launch(uintptr_t x, uintptr_t sums, uintptr_t squares, uintptr_t totals, int64_t h, int64_t w,
            int multiprocessors, int shared_bytes, uintptr_t stream) {
    const int slots = min((shared_bytes - 1024) / (2 * TILE), MOST_SLOTS), bytes = slots * 2 * TILE;
    const auto kernel = (x / 2 | w) % 8 == 0 ? scan<true> : scan<false>;
    cudaMemsetAsync((void*)totals, 0, 3 * sizeof(u64), cudaStream_t(stream));
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    kernel<<<min(h, int64_t(multiprocessors)), 32 * WARPS + 32, bytes, cudaStream_t(stream)>>>(
        (const uint16_t*)x, (u64*)sums, (u64*)squares, (u64*)totals, h, w, slots);
}
"""

BINDING = r"""
#include <pybind11/pybind11.h>
void launch(uintptr_t x, uintptr_t sums, uintptr_t squares, uintptr_t totals, int64_t h, int64_t w,
            int multiprocessors, int shared_bytes, uintptr_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch", &launch); }
"""

extension = load_inline("row_scan", BINDING, CUDA, extra_cuda_cflags=["-O3"], no_implicit_headers=True)


def custom_kernel(data: input_t) -> output_t:
    x, sums, squares, totals = data
    card: Any = torch.cuda.get_device_properties(x.device)  # torch's stubs lack the second attribute
    room = card.multi_processor_count, card.shared_memory_per_block_optin
    pointers = (tensor.data_ptr() for tensor in data)
    extension.launch(*pointers, *x.shape, *room, torch.cuda.current_stream().cuda_stream)
    return sums, squares, totals
