// Hopper's own instructions: barriers in shared memory, TMA, which copies tiles to and from it, and wgmma.
#include <cuda.h>
#include <cuda_bf16.h>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>

using bf16 = __nv_bfloat16;
constexpr int LINE = 64;  // values in the 128 bytes of one row of a tile in shared memory

__device__ inline uint32_t shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ inline uint32_t pack(float low, float high) {
    uint32_t both;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
    return both;
}

// Completes a phase when it has had all its arrivals, and all the bytes that they announced have landed.
struct Barrier {
    uint64_t state;
    __device__ void init(int arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(shared_address(this)), "r"(arrivals));
    }
    __device__ void arrive() {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(shared_address(this)) : "memory");
    }
    __device__ void expect(int bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                     :: "r"(shared_address(this)), "r"(bytes) : "memory");
    }
    __device__ void wait(int parity) {
        asm volatile("{ .reg .pred done;\n"
                     "AGAIN: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
                     "@!done bra AGAIN; }" :: "r"(shared_address(this)), "r"(parity) : "memory");
    }
};

// After `init`, and before TMA or another block may use those barriers.
__device__ inline void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

// A place in a ring of buffers. The parity tells one lap's phase of a barrier from the next one's.
template <int STAGES>
struct Cursor {
    int stage = 0, parity = 0;
    __device__ void advance() {
        if (++stage == STAGES) stage = 0, parity ^= 1;
    }
};

// Tells TMA a contiguous tensor's sizes and the box that one copy moves, innermost first.
// It swizzles each box as wgmma expects, reads zeros past the tensor's edges, and writes nothing there.
inline CUtensorMap tensor_map(uintptr_t data, std::initializer_list<cuuint64_t> sizes,
                              std::initializer_list<cuuint32_t> box) {
    static const auto encode = [] {  // looked up, so that nothing links to the driver
        void* function = nullptr;
#if CUDART_VERSION >= 12050
        cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
#else
        cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault);
#endif
        if (!function) throw std::runtime_error("the driver has no cuTensorMapEncodeTiled; update it");
        return (decltype(&cuTensorMapEncodeTiled))function;
    }();
    cuuint64_t strides[4], bytes = sizeof(bf16), *stride = strides;
    for (const auto size : sizes) *stride++ = bytes *= size;
    const cuuint32_t steps[] = {1, 1, 1, 1};
    CUtensorMap map;
    if (encode(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, sizes.size(), (void*)data, sizes.begin(), strides,
               box.begin(), steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
               CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE))
        throw std::invalid_argument("TMA needs each row to start on a multiple of 16 bytes");
    return map;
}

// How wgmma finds a swizzled tile: groups of eight rows lie 1,024 bytes apart. Adding 1 moves it by 16 bytes.
__device__ inline uint64_t describe(const void* tile) {
    return shared_address(tile) % (1 << 18) / 16 | uint64_t(1024 / 16) << 32 | uint64_t(1) << 62;
}

// A block is two warpgroups that multiply and a third that fetches. They share the registers unevenly.
constexpr int THREADS = 3 * 128, FETCHING_WARPGROUP = 2;
__device__ inline void give_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 40;"); }
__device__ inline void take_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 232;"); }

// The shuffle tells the compiler that a whole warp agrees.
__device__ inline int own_warpgroup() { return __shfl_sync(~0u, threadIdx.x / 128, 0); }

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int STILL_RUNNING>
__device__ void await_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(STILL_RUNNING) : "memory");
}

// The compiler does not know that wgmma writes its sums later. This keeps their uses from moving past it.
template <int COUNT>
__device__ void pin(float (&sums)[COUNT]) {
    #pragma unroll
    for (int i = 0; i < COUNT; ++i) asm volatile("" : "+f"(sums[i]) :: "memory");
}

#define SUMS_4(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SUMS_16(d, i) SUMS_4(d, i), SUMS_4(d, i + 4), SUMS_4(d, i + 8), SUMS_4(d, i + 12)
#define SUMS_64(d, i) SUMS_16(d, i), SUMS_16(d, i + 16), SUMS_16(d, i + 32), SUMS_16(d, i + 48)
#define FIRST_64_OPERANDS \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, " \
    "%21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, " \
    "%40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, " \
    "%59, %60, %61, %62, %63"
