// A block stays on its multiprocessor and takes tile after tile of queries. For each it goes through the keys:
// scores = q kᵀ, weights = exp(scores - their running maximum), sums += weights v.
// Heads are counted over the whole batch.

#include "hopper.cuh"

constexpr int HEAD = 128;  // values in a query, a key and a value
constexpr int TILE = 128;  // queries in a tile, 64 for each warpgroup, and keys in one step
constexpr float SCALE = 1.4426950409f / 11.313708499f;  // log2(e) / sqrt(HEAD), for exp2
constexpr float SLACK = 8;  // how far a scaled score may pass its row's peak before that moves

template <int ROWS>
struct Rows { bf16 halves[HEAD / LINE][ROWS][LINE]; };

// Two buffers, so that TMA fills one while the other is multiplied.
struct Pipe {
    Barrier filled[2], emptied[2];
};

struct Shared {
    Rows<TILE> q[2], k[2], v[2];
    Rows<16> out[8];  // for each warp
    Pipe of_q, of_k, of_v;
};

// A block's tiles, in order. A late tile sees many keys and an early one few, so they are dealt in pairs of
// equal work. Neighbouring blocks are at the same head, and so share its keys in L2.
struct Schedule {
    int tiles, heads, pair = blockIdx.x;
    bool is_late = true;
    __device__ int pairs() const { return (tiles + 1) / 2; }
    __device__ int head() const { return pair / pairs(); }
    __device__ int tile() const { return is_late ? tiles - 1 - pair % pairs() : pair % pairs(); }
    __device__ bool is_over() const { return pair >= heads * pairs(); }
    __device__ void advance() {
        is_late = !is_late || 2 * tile() == tiles - 1;  // the middle tile has no partner
        if (is_late) pair += gridDim.x;
    }
};

__device__ void fetch(Rows<TILE> (&buffers)[2], Pipe& pipe, Cursor<2> at, const CUtensorMap& map, int head,
                      int tile) {
    pipe.emptied[at.stage].wait(at.parity ^ 1);
    pipe.filled[at.stage].expect(sizeof(buffers[0]));
    for (int half = 0; half < 2; ++half)
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     "[%0], [%1, {%2, %3, %4}], [%5];"
                     :: "r"(shared_address(buffers[at.stage].halves[half])), "l"(&map), "r"(half * LINE),
                        "r"(tile * TILE), "r"(head), "r"(shared_address(&pipe.filled[at.stage])) : "memory");
}

constexpr int HALF_APART = TILE * LINE * sizeof(bf16) / 16;  // in a descriptor's units

// A thread holds parts of two rows, eight apart. Its i-th score or sum is in this one.
__device__ constexpr int row_of(int i) { return i / 2 % 2; }

__device__ void start_scores(float (&scores)[64], uint64_t q, uint64_t k) {
    begin_products();
    #pragma unroll
    for (int step = 0; step < HEAD / 16; ++step) {
        const int offset = step / 4 * HALF_APART + step % 4 * 2;
        asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %66, 0;"
                     "wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {" FIRST_64_OPERANDS "},"
                     "%64, %65, adds, 1, 1, 0, 0; }"
                     : SUMS_64(scores, 0) : "l"(q + offset), "l"(k + offset), "r"(step));
    }
    commit_products();
}

// The weights come from registers, in the layout that the scores had. v is read transposed.
__device__ void start_sums(float (&sums)[64], const uint32_t (&weights)[32], uint64_t v) {
    v |= uint64_t(HALF_APART) << 16;
    begin_products();
    #pragma unroll
    for (int step = 0; step < TILE / 16; ++step) {
        const uint32_t* own = &weights[4 * step];
        asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {" FIRST_64_OPERANDS "},"
                     "{%64, %65, %66, %67}, %68, 1, 1, 1, 1;"
                     : SUMS_64(sums, 0)
                     : "r"(own[0]), "r"(own[1]), "r"(own[2]), "r"(own[3]), "l"(v + 128 * step));
    }
    commit_products();
}

__device__ float power_of_2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// The running softmax of a thread's two rows. Four lanes share a row.
struct Softmax {
    float peak[2], total[2];  // `peak` is the running maximum, scaled. `total` is of this lane's columns

    __device__ static float largest(const float (&scores)[64], int row) {
        float even = scores[2 * row], odd = scores[2 * row + 1];
        #pragma unroll
        for (int i = 4 + 2 * row; i < 64; i += 4)
            even = fmaxf(even, scores[i]), odd = fmaxf(odd, scores[i + 1]);
        float most = fmaxf(even, odd);
        most = fmaxf(most, __shfl_xor_sync(~0u, most, 1));
        return SCALE * fmaxf(most, __shfl_xor_sync(~0u, most, 2));
    }

    __device__ void exponentiate(float (&scores)[64]) {
        #pragma unroll
        for (int i = 0; i < 64; ++i)
            total[row_of(i)] += scores[i] = power_of_2(fmaf(scores[i], SCALE, -peak[row_of(i)]));
    }

    // A tile starts at the diagonal, so no later step needs a mask.
    __device__ void begin(float (&scores)[64]) {
        const int last_seen = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 - threadIdx.x % 4 * 2;
        #pragma unroll
        for (int i = 0; i < 64; ++i)
            if (i / 4 * 8 + i % 2 - 8 * row_of(i) > last_seen) scores[i] = -INFINITY;
        for (int row = 0; row < 2; ++row) peak[row] = largest(scores, row), total[row] = 0;
        exponentiate(scores);
    }

    // Any `peak` gives the same quotient if nothing overflows. So it moves only when a score passes it by
    // SLACK, and most steps need not shrink the sums. Returns whether this one must.
    __device__ bool go_on(float (&scores)[64], float (&shrink)[2]) {
        const float most[] = {largest(scores, 0), largest(scores, 1)};
        const bool moves = __any_sync(~0u, most[0] > peak[0] + SLACK || most[1] > peak[1] + SLACK);
        for (int row = 0; row < 2; ++row) {
            const float moved = moves ? fmaxf(peak[row], most[row]) : peak[row];
            total[row] *= shrink[row] = power_of_2(peak[row] - moved);
            peak[row] = moved;
        }
        exponentiate(scores);
        return moves;
    }

    __device__ float reciprocal(int row) const {
        const float pair = total[row] + __shfl_xor_sync(~0u, total[row], 1);
        return __fdividef(1, pair + __shfl_xor_sync(~0u, pair, 2));
    }
};

// Each warp sends its own 16 rows through shared memory, and does not wait for them to arrive.
__device__ void store(const float (&sums)[64], const float (&factors)[2], Rows<16>& rows,
                      const CUtensorMap& out, int head, int first_row) {
    const int lane = threadIdx.x % 32;
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    __syncwarp();
    #pragma unroll
    for (int step = 0; step < HEAD / 16; ++step) {
        const auto pair = [&](int j) {
            return pack(sums[8 * step + 2 * j] * factors[j % 2], sums[8 * step + 2 * j + 1] * factors[j % 2]);
        };
        const bf16* to = &rows.halves[step / 4][lane % 16][8 * ((step % 4 * 2 + lane / 16) ^ lane % 8)];
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                     :: "r"(shared_address(to)), "r"(pair(0)), "r"(pair(1)), "r"(pair(2)), "r"(pair(3))
                     : "memory");
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncwarp();
    if (lane == 0) {
        for (int half = 0; half < 2; ++half)
            asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
                         :: "l"(&out), "r"(half * LINE), "r"(first_row), "r"(head),
                            "r"(shared_address(rows.halves[half])) : "memory");
        asm volatile("cp.async.bulk.commit_group;");
    }
}

struct Maps { CUtensorMap q, k, v, out; };

__device__ void fetch_all(Shared& shared, const Maps& maps, Schedule schedule) {
    for (Cursor<2> at_q, at_keys; !schedule.is_over(); schedule.advance(), at_q.advance()) {
        const int head = schedule.head();
        fetch(shared.q, shared.of_q, at_q, maps.q, head, schedule.tile());
        #pragma unroll 1
        for (int keys = schedule.tile(); keys >= 0; --keys, at_keys.advance()) {
            fetch(shared.k, shared.of_k, at_keys, maps.k, head, keys);
            fetch(shared.v, shared.of_v, at_keys, maps.v, head, keys);
        }
    }
}

// Each step starts the next keys' scores and the last keys' sums together, and then does the softmax. Meanwhile
// the tensor cores work for the other warpgroup. Making the two take strict turns gains nothing.
__device__ void attend_all(Shared& shared, const Maps& maps, Schedule schedule, int warpgroup) {
    float scores[64], sums[64] = {};
    uint32_t weights[32];
    Softmax softmax;
    Cursor<2> at_q, at_k, at_v;

    const auto await = [](Pipe& pipe, Cursor<2> at) { pipe.filled[at.stage].wait(at.parity); };
    const auto release = [](Pipe& pipe, Cursor<2>& at) {
        if (threadIdx.x % 32 == 0) pipe.emptied[at.stage].arrive();
        at.advance();
    };
    const auto score = [&] {
        const bf16* own_queries = shared.q[at_q.stage].halves[0][64 * warpgroup];
        start_scores(scores, describe(own_queries), describe(&shared.k[at_k.stage]));
    };
    const auto start_step = [&] {
        score();
        await(shared.of_v, at_v);
        start_sums(sums, weights, describe(&shared.v[at_v.stage]));
        await_products<1>();
        pin(scores);
        release(shared.of_k, at_k);
    };
    const auto end_step = [&] {
        pin(scores);
        await_products<0>();
        pin(sums);
        release(shared.of_v, at_v);
    };
    const auto round_weights = [&] {
        #pragma unroll
        for (int i = 0; i < 32; ++i) weights[i] = pack(scores[2 * i], scores[2 * i + 1]);
    };

    await(shared.of_q, at_q);
    await(shared.of_k, at_k);
    score();
    await_products<0>();
    pin(scores);
    release(shared.of_k, at_k);
    softmax.begin(scores);
    round_weights();

    while (!schedule.is_over()) {
        const int head = schedule.head(), tile = schedule.tile();
        #pragma unroll 1
        for (int keys = tile; keys > 0; --keys) {
            await(shared.of_k, at_k);
            start_step();
            float shrink[2];
            const bool shrinks = softmax.go_on(scores, shrink);
            end_step();
            round_weights();
            if (shrinks) {
                #pragma unroll
                for (int i = 0; i < 64; ++i) sums[i] *= shrink[row_of(i)];
            }
            pin(sums);
        }

        // This tile's last sums share a step with the next tile's first scores. After the last tile, that
        // step scores the last queries and keys again, and the result is dropped.
        schedule.advance();
        if (schedule.is_over()) {
            at_k.stage ^= 1;
        } else {
            release(shared.of_q, at_q);
            await(shared.of_q, at_q);
            await(shared.of_k, at_k);
        }
        start_step();
        const float factors[] = {softmax.reciprocal(0), softmax.reciprocal(1)};
        softmax.begin(scores);
        end_step();
        round_weights();
        const int warp = threadIdx.x / 32;
        store(sums, factors, shared.out[warp], maps.out, head, tile * TILE + 16 * warp);
        #pragma unroll
        for (int i = 0; i < 64; ++i) sums[i] = 0;
        pin(sums);
    }
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

__global__ void __launch_bounds__(THREADS, 1)
attention(const __grid_constant__ Maps maps, int tiles, int heads) {
    extern __shared__ __align__(1024) char memory[];
    auto& shared = *(Shared*)memory;
    if (threadIdx.x == 0) {
        for (Pipe* pipe : {&shared.of_q, &shared.of_k, &shared.of_v})
            for (int stage = 0; stage < 2; ++stage) pipe->filled[stage].init(1), pipe->emptied[stage].init(8);
        publish_barriers();
    }
    if (threadIdx.x < 4) asm volatile("prefetch.tensormap [%0];" :: "l"(&maps.q + threadIdx.x));
    __syncthreads();

    if (const int warpgroup = own_warpgroup(); warpgroup == FETCHING_WARPGROUP) {
        give_registers();
        if (threadIdx.x == 128 * FETCHING_WARPGROUP) fetch_all(shared, maps, {tiles, heads});
    } else {
        take_registers();
        attend_all(shared, maps, {tiles, heads}, warpgroup);
    }
}

void launch(uintptr_t q, uintptr_t k, uintptr_t v, uintptr_t out, int heads, int length, int multiprocessors,
            uintptr_t stream) {
    const auto map = [&](uintptr_t data, cuuint32_t rows) {
        return tensor_map(data, {HEAD, cuuint64_t(length), cuuint64_t(heads)}, {LINE, rows, 1});
    };
    const Maps maps = {map(q, TILE), map(k, TILE), map(v, TILE), map(out, 16)};
    const int tiles = (length + TILE - 1) / TILE, blocks = min(multiprocessors, heads * ((tiles + 1) / 2));
    cudaFuncSetAttribute(attention, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared));
    attention<<<blocks, THREADS, sizeof(Shared), cudaStream_t(stream)>>>(maps, tiles, heads);
}
