// Many rows: one warp fetches slices of x and the weights, and two warpgroups multiply them with wgmma.

constexpr int TILE_M = 128;  // 64 rows for each warpgroup
// A cluster is two blocks, one tile above the other. Each fetches half of their weights, for both.
constexpr int PAIR = 2;
constexpr int BAND = 8;  // rows of clusters that run together, and so share the weights in L2

template <int TILE_N_, int STAGES_>
struct Shape {
    static constexpr int TILE_N = TILE_N_, STAGES = STAGES_;
    struct Stage { bf16 x[TILE_M][LINE], weights[TILE_N][LINE]; };
    struct Shared {
        Stage stages[STAGES];
        Barrier filled[STAGES], emptied[STAGES];
    };
    __host__ __device__ static int down(int m) { return (m + PAIR * TILE_M - 1) / (PAIR * TILE_M); }
    __host__ __device__ static int across(int n) { return (n + TILE_N - 1) / TILE_N; }
    // A tile's first column and row. Tiles are numbered down each column of a band, band after band.
    __device__ static int2 corner(const Layer& layer, int tile) {
        const int band_tiles = BAND * across(layer.n), band_top = tile / band_tiles * BAND;
        const int height = min(BAND, down(layer.m) - band_top), place = tile % band_tiles;
        const int row_of_tiles = (band_top + place % height) * PAIR + blockIdx.x % PAIR;
        return {place / height * TILE_N, row_of_tiles * TILE_M};
    }
};

#define NEXT_64_OPERANDS \
    "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, " \
    "%83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98, %99, %100, %101, " \
    "%102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, %115, %116, %117, " \
    "%118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define FIRST_32_OPERANDS \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, " \
    "%21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"

__device__ inline void multiply(float (&sums)[32], uint64_t x, uint64_t weights) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {" FIRST_32_OPERANDS "},"
                 "%32, %33, 1, 1, 1, 0, 0;" : SUMS_16(sums, 0), SUMS_16(sums, 16) : "l"(x), "l"(weights));
}

__device__ inline void multiply(float (&sums)[128], uint64_t x, uint64_t weights) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16"
                 "{" FIRST_64_OPERANDS "," NEXT_64_OPERANDS "}, %128, %129, 1, 1, 1, 0, 0;"
                 : SUMS_64(sums, 0), SUMS_64(sums, 64) : "l"(x), "l"(weights));
}

__device__ inline void sync_cluster() {
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// Writes the GELU of eight neighbours in a row, of which `pair(j)` gives numbers 2j and 2j + 1.
template <class Pairs>
__device__ void finish(const Layer& layer, int row, int column, Pairs pair) {
    uint32_t y[4];
    #pragma unroll
    for (int j = 0; j < 4; ++j) y[j] = pack(gelu(pair(j).x), gelu(pair(j).y));
    if (row < layer.m && column < layer.n)
        *(uint4*)&layer.y[int64_t(row) * layer.n + column] = {y[0], y[1], y[2], y[3]};
}

// A finished tile's sums, rounded. Their GELU is worked out a panel at a time during the next tile's
// products, so that the tensor cores do not wait for it.
template <int PANELS>
struct Backlog {
    uint32_t pairs[PANELS][8];
    int done = PANELS, row, column;
    __device__ void finish_a_panel(const Layer& layer) {
        #pragma unroll
        for (int half = 0; half < 2; ++half) {
            uint32_t own[4];  // picked out one by one, since registers cannot be indexed at run time
            #pragma unroll
            for (int i = 0; i < 4 * PANELS; ++i)
                if (i < 4 || i / 4 == done) own[i % 4] = pairs[i / 4][i % 4 * 2 + half];
            finish(layer, row + 8 * half, column + done * PANEL, [&](int j) { return unpack(own[j]); });
        }
        ++done;
    }
};

struct Maps { CUtensorMap x, weights; };

template <class S>
__device__ void fetch_all(typename S::Shared& shared, const Maps& maps, const Layer& layer, int tiles) {
    const int own_weights = blockIdx.x % PAIR * S::TILE_N / PAIR;
    Cursor<S::STAGES> next;
    for (int tile = blockIdx.x / PAIR; tile < tiles; tile += gridDim.x / PAIR) {
        const int2 corner = S::corner(layer, tile);
        #pragma unroll 1
        for (int slice = 0; slice < layer.slices(); ++slice, next.advance()) {
            auto& stage = shared.stages[next.stage];
            auto& filled = shared.filled[next.stage];
            shared.emptied[next.stage].wait(next.parity ^ 1);
            filled.expect(sizeof(stage));
            asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                         ".multicast::cluster [%0], [%1, {%2, %2, %3, %4}], [%5], %6;"
                         :: "r"(shared_address(stage.weights[own_weights])), "l"(&maps.weights), "r"(0),
                            "r"(slice), "r"((corner.x + own_weights) / PANEL), "r"(shared_address(&filled)),
                            "h"(uint16_t(0b11)) : "memory");
            asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                         "[%0], [%1, {%2, %3}], [%4];"
                         :: "r"(shared_address(stage.x)), "l"(&maps.x), "r"(slice * LINE), "r"(corner.y),
                            "r"(shared_address(&filled)) : "memory");
        }
    }
}

template <class S>
__device__ void multiply_all(typename S::Shared& shared, const Layer& layer, int tiles, int warpgroup) {
    constexpr int PANELS = S::TILE_N / PANEL;
    const int lane = threadIdx.x % 32, slices = layer.slices();
    const auto release = [&](int stage) {  // to both blocks, since both write to it
        if (lane < PAIR)
            asm volatile("{ .reg .b32 theirs; mapa.shared::cluster.u32 theirs, %0, %1;"
                         "mbarrier.arrive.shared::cluster.b64 _, [theirs]; }"
                         :: "r"(shared_address(&shared.emptied[stage])), "r"(lane) : "memory");
    };
    Cursor<S::STAGES> next;
    Backlog<PANELS> backlog;
    float sums[S::TILE_N / 2];
    int row, column;
    for (int tile = blockIdx.x / PAIR;;) {
        const int2 corner = S::corner(layer, tile);
        row = corner.y + threadIdx.x / 32 * 16 + lane / 4, column = corner.x + lane % 4 * 8;
        #pragma unroll
        for (int panel = 0; panel < PANELS; ++panel) {
            const int at = column + panel * PANEL;
            const uint4 bias = at < layer.n ? __ldg((const uint4*)&layer.bias[at]) : uint4{};
            const uint32_t pairs[] = {bias.x, bias.y, bias.z, bias.w};
            #pragma unroll
            for (int i = 0; i < 16; ++i)
                sums[16 * panel + i] = i % 2 ? unpack(pairs[i / 4]).y : unpack(pairs[i / 4]).x;
        }
        pin(sums);

        int last_stage;
        #pragma unroll 1
        for (int slice = 0; slice < slices; ++slice, next.advance()) {
            const auto& stage = shared.stages[next.stage];
            const uint64_t x = describe(stage.x[64 * warpgroup]), weights = describe(stage.weights);
            shared.filled[next.stage].wait(next.parity);
            begin_products();
            #pragma unroll
            for (int step = 0; step < LINE / 16; ++step) multiply(sums, x + 2 * step, weights + 2 * step);
            commit_products();
            await_products<1>();
            if (slice) release(last_stage);
            last_stage = next.stage;
            if (backlog.done < PANELS) backlog.finish_a_panel(layer);
        }
        await_products<0>();
        pin(sums);
        release(last_stage);

        #pragma unroll 1
        while (backlog.done < PANELS) backlog.finish_a_panel(layer);
        if ((tile += gridDim.x / PAIR) >= tiles) break;
        #pragma unroll
        for (int i = 0; i < 8 * PANELS; ++i) backlog.pairs[i / 8][i % 8] = pack(sums[2 * i], sums[2 * i + 1]);
        backlog.done = 0, backlog.row = row, backlog.column = column;
    }
    #pragma unroll
    for (int i = 0; i < 2 * PANELS; ++i) {
        const float* own = &sums[i / 2 * 16 + i % 2 * 2];
        finish(layer, row + i % 2 * 8, column + i / 2 * PANEL,
               [&](int j) { return float2{own[4 * j], own[4 * j + 1]}; });
    }
}

template <class S>
__global__ void __launch_bounds__(THREADS, 1)
many_rows(const __grid_constant__ Maps maps, Layer layer, int tiles) {
    extern __shared__ __align__(1024) char memory[];
    auto& shared = *(typename S::Shared*)memory;
    if (threadIdx.x == 0) {
        asm volatile("prefetch.tensormap [%0]; prefetch.tensormap [%1];" :: "l"(&maps.x), "l"(&maps.weights));
        for (int stage = 0; stage < S::STAGES; ++stage) {
            shared.filled[stage].init(1);
            shared.emptied[stage].init(8 * PAIR);  // each warp that multiplies
        }
        publish_barriers();
    }
    __syncthreads();
    sync_cluster();

    if (const int warpgroup = own_warpgroup(); warpgroup == FETCHING_WARPGROUP) {
        give_registers();
        if (threadIdx.x == 128 * FETCHING_WARPGROUP) fetch_all<S>(shared, maps, layer, tiles);
        __syncwarp();
    } else {
        take_registers();
        multiply_all<S>(shared, layer, tiles, warpgroup);
    }
    sync_cluster();  // no block may end while the other can still arrive at its barriers
}

template <class S>
void launch_tiles(const Layer& layer, cudaStream_t stream) {
    constexpr int BYTES = sizeof(typename S::Shared);
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {PAIR, 1, 1};
    cudaLaunchConfig_t config = {PAIR, THREADS, BYTES, stream, &cluster, 1};
    static const int room = [&] {
        int clusters = 1;
        cudaFuncSetAttribute(many_rows<S>, cudaFuncAttributeMaxDynamicSharedMemorySize, BYTES);
        cudaOccupancyMaxActiveClusters(&clusters, many_rows<S>, &config);
        return clusters;
    }();
    // The fewest clusters that need no more rounds than the whole card would.
    const int tiles = S::down(layer.m) * S::across(layer.n), rounds = (tiles + room - 1) / room;
    config.gridDim = (tiles + rounds - 1) / rounds * PAIR;

    const cuuint64_t m = layer.m, k = layer.k, slices = layer.slices(), panels = layer.panels();
    const Maps maps = {
        tensor_map(uintptr_t(layer.x), {k, m}, {LINE, TILE_M}),
        tensor_map(uintptr_t(layer.weights), {LINE, PANEL, slices, panels},
                   {LINE, PANEL, 1, S::TILE_N / PAIR / PANEL}),
    };
    cudaLaunchKernelEx(&config, many_rows<S>, maps, layer, tiles);
}
