#include <cstdint>
#include "lane.cuh"

enum { STOP, MAT, ADD, MUL, NEG, EQ, LT, JMP, LD, ST, MOVE, GET, SET };  // as in steps.py

struct Step {
    unsigned op, a, b, c, sb, sc, cost;
    i64 im;
};

// By hand: nvcc takes bit-fields apart a byte at a time, which nearly doubles the cost of a step.
__device__ __forceinline__ Step fetch(const void* code, unsigned pc) {
    const u64* words = static_cast<const u64*>(code) + 2 * u64(pc);
    const unsigned low = words[0], high = words[0] >> 32;
    return {low & 15, low >> 4 & 15, low >> 8 & 15, low >> 12 & 15, low >> 16, high & 1023, high >> 10, i64(words[1])};
}

// An instruction names its registers at run time, so they cannot be the GPU's own. One-limb registers
// lie in shared memory, a column to each thread. Wider ones would crowd it, and lie in local memory.
template <int L> struct Registers {
    Word<L> words[8];
    __device__ Word<L>& operator[](int number) { return words[number]; }
};

template <> struct Registers<1> {
    __device__ Word<1>& operator[](int number) {
        __shared__ Word<1> words[8][THREADS];
        return words[number][threadIdx.x];
    }
};

// A step stands for `cost` of the original instructions. Only the last of them can have stopped the
// lane, and a lane that runs out of steps shows no words, so it does not matter where among them it did.
template <int L>
__device__ __forceinline__ int step(const Lane<L>& lane, Registers<L>& r, unsigned& pc, i64& steps) {
    const Step in = fetch(lane.job.code, pc++);
    steps += in.cost;
    if (steps > lane.job.budget) {
        steps = lane.job.budget;
        return OUT_OF_STEPS;
    }
    switch (in.op) {
        case MAT: r[in.a] = extend<L>(in.im); break;
        case ADD: r[in.a] = add(shift(r[in.b], in.sb), shift(r[in.c], in.sc)); break;
        case MUL: return multiply(r[in.a], r[in.b], r[in.c]) ? RUNNING : OVERFLOW;
        case NEG: r[in.a] = negate(r[in.b]); break;
        case EQ: if (equal(shift(r[in.b], in.sb), shift(r[in.c], in.sc))) pc = in.im; break;
        case LT: if (less(shift(r[in.b], in.sb), shift(r[in.c], in.sc))) pc = in.im; break;
        case JMP: pc = in.im; break;
        case LD: return lane.load(r[in.b].limb[0], r[in.a]);
        case ST: return lane.store(r[in.b].limb[0], r[in.c]);
        case MOVE: r[in.a] = r[in.b]; break;
        case GET: r[in.a] = lane.get(in.im); break;
        case SET: lane.set(in.im, r[in.c]); break;
        default: return in.im;
    }
    return RUNNING;
}

template <int L> __global__ void __launch_bounds__(THREADS) run(const Job job) {
    const Lane<L> lane{job};
    Registers<L> r;
    for (int number = 0; number < 8; number++) r[number] = {};
    unsigned pc = 0;
    i64 steps = 0;
    int report = lane.exists() ? RUNNING : PASSED;
    if (lane.exists()) lane.start();
    do {
        if (report == AT_BARRIER) report = RUNNING;
        while (report == RUNNING) report = step(lane, r, pc, steps);
    } while (job.staged && meet(job.arrivals, report == AT_BARRIER));
    if (lane.exists()) lane.finish(report, steps);
}

int launch(uintptr_t job_address, uintptr_t stream) {
    Job* job = reinterpret_cast<Job*>(job_address);
    const auto kernel = job->limbs == 1 ? run<1> : job->limbs == 4 ? run<4> : run<16>;
    const unsigned blocks = (job->lanes + THREADS - 1) / THREADS;
    void* arguments[] = {job};
    // A cooperative launch has every block resident, or fails. The barrier needs that.
    return job->staged ? cudaLaunchCooperativeKernel((void*)kernel, blocks, THREADS, arguments, 0, cudaStream_t(stream))
                       : cudaLaunchKernel((void*)kernel, blocks, THREADS, arguments, 0, cudaStream_t(stream));
}
