// Up to 16 rows: the time is that of reading the weights. A block takes one panel of them, and its warps take
// turns along the depth. Each has TMA fetch its slices, and multiplies them with mma.sync.

constexpr int FEW_ROWS = 16, WARPS = 16;

struct alignas(128) OfWarp {
    bf16 weights[PANEL][LINE];
    float sums[FEW_ROWS][PANEL];
    Barrier filled;
};

// mma expects lane t to hold depths 2t, 2t + 1, 2t + 8 and 2t + 9. Here it holds four neighbours, which one
// load can bring. Both operands are reordered alike, so the sum has the same terms.
__device__ inline void multiply(float4& sums, uint2 upper, uint2 lower, uint2 weights) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
        : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(weights.x), "r"(weights.y));
}

__global__ void __launch_bounds__(32 * WARPS, 1) few_rows(Layer layer) {
    extern __shared__ OfWarp of_warps[];
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, g = lane / 4, t = lane % 4;
    const int slices = layer.slices(), column = blockIdx.x * PANEL + lane;
    const bf16* panel = layer.weights + int64_t(blockIdx.x) * slices * PANEL * LINE;
    OfWarp& own = of_warps[warp];

    uint4 x[2][2];  // rows g and g + 8, in each half of the slice
    const auto fetch = [&](int slice) {
        if (lane == 0 && slice < slices) {
            own.filled.expect(sizeof(own.weights));
            asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                         "[%0], [%1], %2, [%3];"
                         :: "r"(shared_address(own.weights)), "l"(panel + slice * PANEL * LINE),
                            "n"(sizeof(own.weights)), "r"(shared_address(&own.filled)) : "memory");
        }
        #pragma unroll
        for (int i = 0; i < 4; ++i) {
            const int row = i / 2 * 8 + g, depth = slice * LINE + i % 2 * 32 + 8 * t;
            const bool is_inside = row < layer.m && depth < layer.k;
            x[i / 2][i % 2] = is_inside ? __ldg((const uint4*)&layer.x[row * layer.k + depth]) : uint4{};
        }
    };
    if (lane == 0) {
        own.filled.init(1);
        publish_barriers();
    }
    __syncwarp();
    fetch(warp);
    const bf16 bias = layer.bias[min(column, layer.n - 1)];  // after the loop, its latency would show

    float4 sums[4] = {};
    #pragma unroll 1
    for (int slice = warp, parity = 0; slice < slices; slice += WARPS, parity ^= 1) {
        own.filled.wait(parity);
        #pragma unroll
        for (int j = 0; j < 4; ++j) {
            // Odd rows read their second half first, so that no bank is hit twice.
            const bf16* row = &own.weights[8 * j + g][8 * t];
            const uint4 read[] = {(const uint4&)row[g % 2 * 32], (const uint4&)row[32 - g % 2 * 32]};
            #pragma unroll
            for (int half = 0; half < 2; ++half) {
                const uint4 upper = x[0][half], lower = x[1][half];
                uint4 weights = read[half];
                if (g % 2) weights = read[1 - half];
                multiply(sums[j], {upper.x, upper.y}, {lower.x, lower.y}, {weights.x, weights.y});
                multiply(sums[j], {upper.z, upper.w}, {lower.z, lower.w}, {weights.z, weights.w});
            }
        }
        __syncwarp();
        fetch(slice + WARPS);
    }

    #pragma unroll
    for (int j = 0; j < 4; j += 2) {
        (float4&)own.sums[g][8 * t + 2 * j] = {sums[j].x, sums[j].y, sums[j + 1].x, sums[j + 1].y};
        (float4&)own.sums[g + 8][8 * t + 2 * j] = {sums[j].z, sums[j].w, sums[j + 1].z, sums[j + 1].w};
    }
    __syncthreads();
    static_assert(WARPS == FEW_ROWS, "each warp finishes one row");
    float sum = __bfloat162float(bias);
    #pragma unroll
    for (int other = 0; other < WARPS; ++other) sum += of_warps[other].sums[warp][lane];
    if (warp < layer.m && column < layer.n) layer.y[warp * layer.n + column] = __float2bfloat16(gelu(sum));
}

inline void launch_few_rows(const Layer& layer, cudaStream_t stream) {
    constexpr int BYTES = WARPS * sizeof(OfWarp);
    cudaFuncSetAttribute(few_rows, cudaFuncAttributeMaxDynamicSharedMemorySize, BYTES);
    few_rows<<<layer.panels(), 32 * WARPS, BYTES, stream>>>(layer);
}
