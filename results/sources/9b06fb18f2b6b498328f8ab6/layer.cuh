// What both kernels share: the call's arguments and the activation.

constexpr int PANEL = 32;  // columns of y whose weights `prepare` has put together

struct Layer {
    const bf16 *x, *weights, *bias;  // weights[panel][slice][PANEL][LINE]
    bf16* y;
    int m, n, k;
    __host__ __device__ int panels() const { return (n + PANEL - 1) / PANEL; }
    __host__ __device__ int slices() const { return (k + LINE - 1) / LINE; }
};

__device__ inline float2 unpack(uint32_t both) {
    return {__uint_as_float(both << 16), __uint_as_float(both & 0xffff0000)};
}

__device__ inline float gelu(float x) {
    float tanh;
    asm("tanh.approx.f32 %0, %1;" : "=f"(tanh) : "f"(x * fmaf(x * x, 0.0356774081f, 0.7978845608f)));
    return fmaf(0.5f * x, tanh, 0.5f * x);
}
