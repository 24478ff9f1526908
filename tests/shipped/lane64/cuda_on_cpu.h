// Just enough of CUDA to run the lane64 rungs' logic on a CPU. It says nothing of speed or memory order.
// A block is a host thread, and each of its CUDA threads is a fiber that yields at every collective.

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <ucontext.h>

#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(threads)
#define __shared__ static thread_local

struct Index { unsigned x, y; };
static thread_local Index threadIdx, blockIdx, gridDim;

namespace emulated {
constexpr unsigned MOST_THREADS = 128, WARP = 32, STACK_BYTES = 1 << 18;

struct Meeting { unsigned arrived, round, value, result; };
struct Block {
    pthread_t host;
    unsigned index, blocks, threads, events;
    void (*body)(void*);
    void* argument;
    ucontext_t scheduler, fibers[MOST_THREADS];
    bool done[MOST_THREADS];
    Meeting whole, warps[MOST_THREADS / WARP];
};
static thread_local Block* block;

// The least of the members' values, once all have given theirs.
static unsigned least(Meeting& meeting, unsigned members, unsigned value) {
    const unsigned round = meeting.round;
    if (meeting.arrived++ == 0 || value < meeting.value) meeting.value = value;
    block->events++;
    if (meeting.arrived == members) meeting = {0, round + 1, 0, meeting.value};
    while (meeting.round == round) swapcontext(&block->fibers[threadIdx.x], &block->scheduler);
    return meeting.result;
}

static void run_fiber() {
    block->body(block->argument);
    block->done[threadIdx.x] = true;
    block->events++;
}

static void* run_block(void* own) {
    block = static_cast<Block*>(own);
    blockIdx.x = block->index, gridDim.x = block->blocks;
    char* stacks = static_cast<char*>(malloc(block->threads * STACK_BYTES));
    for (unsigned i = 0; i < block->threads; i++) {
        getcontext(&block->fibers[i]);
        block->fibers[i].uc_stack = {stacks + i * STACK_BYTES, 0, STACK_BYTES};
        block->fibers[i].uc_link = &block->scheduler;
        makecontext(&block->fibers[i], run_fiber, 0);
    }
    do {
        block->events = 0;
        for (threadIdx.x = 0; threadIdx.x < block->threads; threadIdx.x++)
            if (!block->done[threadIdx.x]) swapcontext(&block->scheduler, &block->fibers[threadIdx.x]);
    } while (block->events);
    free(stacks);
    return nullptr;
}

// Nonzero if a thread was left waiting at a collective that the others never reached.
static int launch(void (*body)(void*), void* argument, unsigned blocks, unsigned threads) {
    Block* all = static_cast<Block*>(calloc(blocks, sizeof(Block)));
    for (unsigned i = 0; i < blocks; i++) {
        all[i].index = i, all[i].blocks = blocks, all[i].threads = threads;
        all[i].body = body, all[i].argument = argument;
        pthread_create(&all[i].host, nullptr, run_block, &all[i]);
    }
    int stuck = 0;
    for (unsigned i = 0; i < blocks; i++) {
        pthread_join(all[i].host, nullptr);
        for (unsigned thread = 0; thread < threads; thread++) stuck += !all[i].done[thread];
    }
    free(all);
    return stuck;
}

// PTX's extended-precision instructions. emulation.py turns each asm statement into one of these.
static thread_local bool flag;
template <class T> T chain(bool subtracts, bool takes_carry, bool sets_carry, T a, T b) {
    const unsigned __int128 carry = takes_carry && flag, wide = subtracts ? a - (b + carry) : a + (b + carry);
    if (sets_carry) flag = wide >> 8 * sizeof(T) != 0;
    return T(wide);
}
static uint32_t lo(uint32_t a, uint32_t b) { return a * b; }
static uint32_t hi(uint32_t a, uint32_t b) { return uint64_t(a) * b >> 32; }
}  // namespace emulated

static void __syncthreads() { emulated::least(emulated::block->whole, emulated::block->threads, 0); }
static bool __syncthreads_or(bool vote) { return !emulated::least(emulated::block->whole, emulated::block->threads, !vote); }
static unsigned __reduce_min_sync(unsigned, unsigned value) {
    return emulated::least(emulated::block->warps[threadIdx.x / emulated::WARP], emulated::WARP, value);
}
static void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
static unsigned atomicAdd(unsigned* place, unsigned value) { return __atomic_fetch_add(place, value, __ATOMIC_SEQ_CST); }
static unsigned min(unsigned a, unsigned b) { return a < b ? a : b; }
static unsigned __funnelshift_l(unsigned low, unsigned high, unsigned bits) { return (uint64_t(high) << 32 | low) << bits >> 32; }
static int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
static uint64_t __umul64hi(uint64_t a, uint64_t b) { return (unsigned __int128)a * b >> 64; }
static int64_t __mul64hi(int64_t a, int64_t b) { return (__int128)a * b >> 64; }

// Every lane64 kernel takes one Job, which is declared later.
using cudaStream_t = void*;
template <class Argument> int launch_with(void* kernel, unsigned blocks, unsigned threads, void** arguments) {
    void* call[] = {kernel, arguments[0]};
    const auto body = [](void* parts) {
        void** call = static_cast<void**>(parts);
        reinterpret_cast<void (*)(Argument)>(call[0])(*static_cast<Argument*>(call[1]));
    };
    return emulated::launch(body, call, blocks, threads);
}
#define cudaLaunchKernel(kernel, blocks, threads, arguments, ...) launch_with<Job>(kernel, blocks, threads, arguments)
#define cudaLaunchCooperativeKernel cudaLaunchKernel
