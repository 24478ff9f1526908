#include <cstdint>
#include "lane.cuh"

constexpr unsigned WHOLE_WARP = ~0u, IDLE = ~0u;
enum { HALT, MAT, ADD, MUL, NEG, EQ, LT, JMP, LD, ST, OK, KO, PUT };

struct alignas(16) Instruction {
    unsigned char op, a, b, c;
    unsigned short sb, sc;
    i64 im;
};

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

template <int L>
__device__ __forceinline__ int step(const Lane<L>& lane, Registers<L>& r, unsigned& pc, i64& steps) {
    if (steps == lane.job.budget) return OUT_OF_STEPS;
    steps++;
    if (pc >= lane.job.length) return FAULT;  // a jump to before the start wraps round to here
    const Instruction in = static_cast<const Instruction*>(lane.job.code)[pc];
    const unsigned target = pc++ + unsigned(in.im);
    switch (in.op) {
        case MAT: r[in.a] = extend<L>(in.im); break;
        case ADD: r[in.a] = add(shift(r[in.b], in.sb), shift(r[in.c], in.sc)); break;
        case MUL: return multiply(r[in.a], r[in.b], r[in.c]) ? RUNNING : OVERFLOW;
        case NEG: r[in.a] = negate(r[in.b]); break;
        case EQ: if (equal(shift(r[in.b], in.sb), shift(r[in.c], in.sc))) pc = target; break;
        case LT: if (less(shift(r[in.b], in.sb), shift(r[in.c], in.sc))) pc = target; break;
        case JMP: pc = target; break;
        case LD: return lane.load(r[in.b].limb[0], r[in.a]);
        case ST: return lane.store(r[in.b].limb[0], r[in.c]);
        case OK: return PASSED;
        case KO: return FAILED;
        case PUT: break;
        default: return FAULT;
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
        while (true) {
            const unsigned place = report == RUNNING ? min(pc, unsigned(job.length)) : IDLE;
            const unsigned lowest = __reduce_min_sync(WHOLE_WARP, place);
            if (lowest == IDLE) break;
            if (place == lowest) report = step(lane, r, pc, steps);
        }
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
