// What surrounds a lane's program: its memory, the words that go in and out, and the barrier.

#include "words.cuh"

constexpr int THREADS = 128;
enum { RUNNING = -2, AT_BARRIER = -1, PASSED = 0, FAILED = 42, OVERFLOW = 43, OUT_OF_STEPS = 44, FAULT = 45 };

// job.py fills it in.
struct Job {
    i64 length, limbs, budget, staged, low, work, romlo, romn, slots, alike_count, per_lane_count, watched_count;
    const void* code;
    const i64* places;  // the slots of the words set alike, set per lane, and watched
    unsigned* arrivals;
    i64 lanes;
    u64* memory;  // [slot, limb, lane]
    const u64 *alike, *per_lane;
    u64* band;
    int* report;
    i64* steps;
    u64* watched;
};

template <int L> __device__ __forceinline__ Word<L> gather(const u64* first, i64 stride) {
    Word<L> word;
    #pragma unroll
    for (int i = 0; i < L; i++) word.limb[i] = first[i * stride];
    return word;
}

template <int L> __device__ __forceinline__ void scatter(u64* first, i64 stride, const Word<L>& word) {
    #pragma unroll
    for (int i = 0; i < L; i++) first[i * stride] = word.limb[i];
}

template <int L> struct Lane {
    const Job& job;
    const i64 index = i64(blockIdx.x) * THREADS + threadIdx.x;

    __device__ bool exists() const { return index < job.lanes; }

    // Addresses [0, low) and [work, romlo) lie side by side in slots. -1 for any other.
    __device__ i64 slot_of(i64 address) const {
        if (u64(address) < u64(job.low)) return address;
        return address >= job.work && address < job.romlo ? address - job.work + job.low : -1;
    }
    __device__ Word<L> get(i64 slot) const { return gather<L>(job.memory + slot * L * job.lanes + index, job.lanes); }
    __device__ void set(i64 slot, const Word<L>& word) const {
        scatter(job.memory + slot * L * job.lanes + index, job.lanes, word);
    }

    __device__ bool is_shared(i64 address) const { return u64(address) - job.romlo < u64(job.romn); }
    __device__ Word<L> shared(i64 address) const { return gather<L>(job.band + (address - job.romlo) * L, 1); }

    __device__ int load(i64 address, Word<L>& word) const {
        if (is_shared(address)) word = shared(address);
        else if (slot_of(address) >= 0) word = get(slot_of(address));
        else return FAULT;
        return RUNNING;
    }

    __device__ int store(i64 address, const Word<L>& word) const {
        if (job.staged && is_shared(address)) {
            scatter(job.band + (address - job.romlo) * L, 1, word);
            return AT_BARRIER;
        }
        if (slot_of(address) < 0) return FAULT;
        set(slot_of(address), word);
        return RUNNING;
    }

    __device__ Word<L> alike(i64 i) const { return gather<L>(job.alike + i * L, 1); }
    __device__ Word<L> own(i64 i) const { return gather<L>(job.per_lane + i * L * job.lanes + index, job.lanes); }
    __device__ void show(i64 i, int report, const Word<L>& word) const {
        scatter(job.watched + (index * job.watched_count + i) * L, 1, report == OUT_OF_STEPS ? Word<L>{} : word);
    }

    __device__ void start() const {
        for (i64 slot = 0; slot < job.slots; slot++) set(slot, {});
        for (i64 i = 0; i < job.alike_count; i++) set(job.places[i], alike(i));
        for (i64 i = 0; i < job.per_lane_count; i++) set(job.places[job.alike_count + i], own(i));
    }

    __device__ void finish(int report, i64 steps) const {
        const i64* slots = job.places + job.alike_count + job.per_lane_count;
        for (i64 i = 0; i < job.watched_count; i++) show(i, report, get(slots[i]));
        job.report[index] = report;
        job.steps[index] = steps;
    }
};

// Every thread calls this when its lane is at a barrier or has stopped. False when they have all stopped.
// Lanes store to the band equally often, so each block comes to the same answer by itself.
__device__ __forceinline__ bool meet(unsigned* arrivals, bool at_barrier) {
    if (!__syncthreads_or(at_barrier)) return false;
    if (threadIdx.x == 0) {
        // The blocks' shares add up to 2^31. So the last to arrive flips the top bit, and nothing needs resetting.
        __threadfence();
        const unsigned before = atomicAdd(arrivals, blockIdx.x ? 1u : 0x80000000u - (gridDim.x - 1));
        while ((*(volatile unsigned*)arrivals ^ before) >> 31 == 0) {}
        __threadfence();
    }
    __syncthreads();
    return true;
}
