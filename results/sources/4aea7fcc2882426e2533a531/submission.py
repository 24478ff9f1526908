"""One fused pass: scan in registers by warp shuffles, and let a long row's tiles look back at each other.

Each tile publishes its own sum as soon as it has it, and then its row's sum so far. A tile adds up the
first kind, going backwards, until it meets one of the second. So every output is written exactly once.
"""

# harness: requires sm>=90

import torch
from task import input_t, output_t
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <cstdint>

using u64 = unsigned long long;
constexpr int WARPS = 8;
constexpr int STEPS = 8;  // a warp scans 64 pixels a step, two to a lane
constexpr int TILE = WARPS * STEPS * 64;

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
__device__ Sums warp_scan(Sums value) { return {warp_scan(value.plain), warp_scan(value.squares)}; }
__device__ u64 last_lane(u64 value) { return __shfl_sync(~0u, value, 31); }
__device__ Sums last_lane(Sums value) { return {last_lane(value.plain), last_lane(value.squares)}; }

// A tile's state shares one 128-bit word with its sums, so a reader never sees one without the other.
enum State { EMPTY, OWN_SUM, ROW_SO_FAR };

__device__ void publish(Sums* slot, Sums sums, State state) {
    asm volatile("{ .reg .b128 word; mov.b128 word, {%1, %2}; st.relaxed.gpu.global.b128 [%0], word; }"
        :: "l"(slot), "l"(sums.plain << 2 | state), "l"(sums.squares) : "memory");
}

__device__ State await(const Sums* slot, Sums& sums) {
    u64 tagged;
    do asm volatile("{ .reg .b128 word; ld.relaxed.gpu.global.b128 word, [%2]; mov.b128 {%0, %1}, word; }"
        : "=l"(tagged), "=l"(sums.squares) : "l"(slot) : "memory");
    while (tagged % 4 == EMPTY);
    sums.plain = tagged >> 2;
    return State(tagged % 4);
}

// One warp finds the sum of all earlier tiles in the row, 32 at a time. Blocks start in order, so
// those tiles are running or done.
__device__ Sums look_back(Sums* slots, int tile, Sums own, int lane) {
    Sums before = {};
    if (tile > 0 && lane == 0) publish(slots + tile, own, OWN_SUM);
    for (int nearest = tile - 1; nearest >= 0; nearest -= 32) {
        Sums sums = {};
        const State state = lane <= nearest ? await(slots + nearest - lane, sums) : EMPTY;
        const unsigned complete = __ballot_sync(~0u, state == ROW_SO_FAR);
        const bool needed = complete == 0 || lane < __ffs(complete);
        before = before + last_lane(warp_scan(needed ? sums : Sums{}));
        if (complete) break;
    }
    if (lane == 0) publish(slots + tile, before + own, ROW_SO_FAR);
    return before;
}

// DRAM loses time whenever it turns from writing to reading, so the pixels are read in bursts: the
// first FETCHERS blocks of every PERIOD bring a whole period's pixels into L2. Fetched any further
// ahead, they would be pushed out by the results before their turn.
constexpr int PERIOD = 512, FETCHERS = 128, AHEAD = 640;  // in tiles

__device__ void prefetch(const uint16_t* x, int64_t tile_start, int64_t pixels) {
    constexpr int SHARE = PERIOD / FETCHERS * TILE;
    const int turn = blockIdx.x % PERIOD;
    const int64_t from = (tile_start + (AHEAD - turn) * TILE + turn * SHARE) / 8 * 8;
    if (turn >= FETCHERS || from + SHARE > pixels) return;
    asm volatile("{ .reg .b64 keep; createpolicy.fractional.L2::evict_last.b64 keep, 1.0;"
                 "  cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, keep; }"
        :: "l"(x + from), "r"(2 * SHARE));
}

// With an even width every pair of pixels is aligned, and a warp's store is 512 bytes in a row.
// Neither a pixel nor a result is needed again, so both are marked as streaming.
template <bool EVEN>
__device__ uint32_t load_pair(const uint16_t* from, int64_t left) {
    if (left <= 0) return 0;
    return EVEN ? __ldcs((const uint32_t*)from) : from[0] | (left > 1 ? uint32_t(from[1]) << 16 : 0);
}

template <bool EVEN>
__device__ void store_pair(u64* to, int64_t left, u64 first, u64 second) {
    if (EVEN && left > 0) __stcs((ulonglong2*)to, {first, second});
    if (!EVEN && left > 0) to[0] = first;
    if (!EVEN && left > 1) to[1] = second;
}

template <bool EVEN>
__global__ void __launch_bounds__(32 * WARPS, 4)
scan(const uint16_t* x, u64* sums, u64* squares, u64* totals, Sums* slots, int64_t h, int64_t w, int tiles) {
    const int row = blockIdx.x / tiles, tile = blockIdx.x % tiles;
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const int64_t column = int64_t(tile) * TILE + warp * STEPS * 64 + 2 * lane;
    const int64_t at = row * w + column, left = w - column;

    uint32_t pairs[STEPS];
    #pragma unroll
    for (int step = 0; step < STEPS; ++step)
        pairs[step] = load_pair<EVEN>(x + at + 64 * step, left - 64 * step);
    if (threadIdx.x == 32) prefetch(x, row * w + int64_t(tile) * TILE, h * w);

    Sums of_lane = {};
    #pragma unroll
    for (int step = 0; step < STEPS; ++step) of_lane = of_lane + unpack(pack(pairs[step]));
    of_lane = warp_scan(of_lane);

    __shared__ Sums of_warp[WARPS];  // first each warp's own sum, then all that comes before it in the row
    if (lane == 31) of_warp[warp] = of_lane;
    __syncthreads();
    if (warp == 0) {
        const Sums own = lane < WARPS ? of_warp[lane] : Sums{};
        Sums through = warp_scan(own);
        if (tiles > 1)
            through = through + look_back(slots + int64_t(row) * tiles, tile, last_lane(through), lane);
        if (lane < WARPS) of_warp[lane] = {through.plain - own.plain, through.squares - own.squares};
        if (lane == 31 && tile == tiles - 1) {
            atomicAdd(totals + 0, w);
            atomicAdd(totals + 1, through.plain);
            atomicAdd(totals + 2, through.squares);
        }
    }
    __syncthreads();

    Sums before = of_warp[warp];
    #pragma unroll
    for (int step = 0; step < STEPS; ++step) {
        const u64 scanned = warp_scan(pack(pairs[step]));
        const Sums second = before + unpack(scanned);
        before = before + unpack(last_lane(scanned));
        const uint32_t pixel = pairs[step] >> 16;
        const int skip = 64 * step;
        store_pair<EVEN>(sums + at + skip, left - skip, second.plain - pixel, second.plain);
        store_pair<EVEN>(squares + at + skip, left - skip, second.squares - pixel * pixel, second.squares);
    }
}

void launch(uintptr_t x, uintptr_t sums, uintptr_t squares, uintptr_t totals, uintptr_t slots,
            int64_t h, int64_t w, uintptr_t stream) {
    const int tiles = (w + TILE - 1) / TILE;
    const cudaStream_t queue = cudaStream_t(stream);
    cudaMemsetAsync((void*)totals, 0, 3 * sizeof(u64), queue);
    if (tiles > 1) cudaMemsetAsync((void*)slots, 0, h * tiles * sizeof(Sums), queue);
    const auto kernel = w % 2 == 0 ? scan<true> : scan<false>;
    kernel<<<h * tiles, 32 * WARPS, 0, queue>>>(
        (const uint16_t*)x, (u64*)sums, (u64*)squares, (u64*)totals, (Sums*)slots, h, w, tiles);
}
"""

BINDING = r"""
#include <pybind11/pybind11.h>
void launch(uintptr_t x, uintptr_t sums, uintptr_t squares, uintptr_t totals, uintptr_t slots,
            int64_t h, int64_t w, uintptr_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch", &launch); }
"""

extension = load_inline("row_scan", BINDING, CUDA, extra_cuda_cflags=["-O3"], no_implicit_headers=True)


TILE = 4096  # as in the CUDA source


def custom_kernel(data: input_t) -> output_t:
    x, sums, squares, totals = data
    h, w = x.shape
    slots = totals.new_empty(h, (w + TILE - 1) // TILE, 2)
    pointers = (tensor.data_ptr() for tensor in (*data, slots))
    extension.launch(*pointers, h, w, torch.cuda.current_stream().cuda_stream)
    return sums, squares, totals
