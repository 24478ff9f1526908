// Words of L limbs, with carries in the GPU's carry flag. `.cc` sets it, and addc, subc and madc use it.
// The statements are volatile so that a chain stays in order.

using i64 = long long;
using u64 = unsigned long long;

template <int L> struct Word {
    u64 limb[L];
};

template <int L> __device__ __forceinline__ bool is_negative(const Word<L>& x) { return i64(x.limb[L - 1]) < 0; }

template <int L> __device__ __forceinline__ Word<L> extend(i64 value) {
    Word<L> word;
    #pragma unroll
    for (int i = 0; i < L; i++) word.limb[i] = i ? value >> 63 : value;
    return word;
}

template <int L> __device__ __forceinline__ Word<L> shift(const Word<L>& x, int bits) {
    if (L == 1) return {x.limb[0] << bits};
    Word<L> word;
    u64 below = 0;
    #pragma unroll
    for (int i = 0; i < L; i++) {
        const u64 limb = i >= bits / 64 ? x.limb[i - bits / 64] : 0;
        word.limb[i] = limb << bits % 64 | below >> 1 >> (63 - bits % 64);  // one shift by 64 is undefined
        below = limb;
    }
    return word;
}

template <int L> __device__ __forceinline__ bool equal(const Word<L>& x, const Word<L>& y) {
    u64 difference = 0;
    #pragma unroll
    for (int i = 0; i < L; i++) difference |= x.limb[i] ^ y.limb[i];
    return difference == 0;
}

template <int L> __device__ __forceinline__ bool less(const Word<L>& x, const Word<L>& y) {
    bool below = false;
    #pragma unroll
    for (int i = 0; i < L - 1; i++) below = x.limb[i] < y.limb[i] || (x.limb[i] == y.limb[i] && below);
    return i64(x.limb[L - 1]) < i64(y.limb[L - 1]) || (x.limb[L - 1] == y.limb[L - 1] && below);
}

template <int L> __device__ __forceinline__ Word<L> add(Word<L> x, const Word<L>& y) {
    if (L == 1) return {x.limb[0] + y.limb[0]};  // the compiler cannot see into asm, to fold or reorder it
    asm volatile("add.cc.u64 %0, %0, %1;" : "+l"(x.limb[0]) : "l"(y.limb[0]));
    #pragma unroll
    for (int i = 1; i < L; i++) asm volatile("addc.cc.u64 %0, %0, %1;" : "+l"(x.limb[i]) : "l"(y.limb[i]));
    return x;
}

template <int L> __device__ __forceinline__ Word<L> negate(Word<L> x) {
    if (L == 1) return {0 - x.limb[0]};
    asm volatile("sub.cc.u64 %0, 0, %0;" : "+l"(x.limb[0]));
    #pragma unroll
    for (int i = 1; i < L; i++) asm volatile("subc.cc.u64 %0, 0, %0;" : "+l"(x.limb[i]));
    return x;
}

template <int L> __device__ __forceinline__ unsigned digit(const Word<L>& x, int i) {
    return unsigned(x.limb[i / 2] >> 32 * (i % 2));
}

// The low L limbs of x · y plus both sums. They do not depend on the signs.
//
// The hardware multiplies two 32-bit digits and adds 64 bits and a carry in one instruction, and ptxas
// makes that of a mad.lo and madc.hi pair. The products of every other digit of y do not overlap, so they
// form one chain. Chains that start at even and at odd digits each have their own sum, to keep the
// register pairs aligned.
//
// Left alone, ptxas starts more chains than it has carry flags, and then spends its time saving them. So each
// row waits for an earlier one to end, through blockIdx.y, which is a zero that the compiler cannot see.
template <int X, int L>
__device__ __forceinline__ Word<L> add_products(unsigned (&sums)[2][2 * L], const Word<X>& x, const Word<L>& y) {
    constexpr int DIGITS = 2 * L, ROWS_AT_ONCE = 2;
    unsigned ends[2 * X];
    #pragma unroll
    for (int i = 0; i < 2 * X; i++) {
        const unsigned a = digit(x, i) | (i < ROWS_AT_ONCE ? 0 : ends[i - ROWS_AT_ONCE] & blockIdx.y);
        #pragma unroll
        for (int first = i; first < i + 2; first++) {
            unsigned* sum = sums[first % 2];
            #pragma unroll
            for (int k = first; k < DIGITS; k += 2) {
                const unsigned b = digit(y, k - i);
                if (k == first) asm volatile("mad.lo.cc.u32 %0, %1, %2, %0;" : "+r"(sum[k]) : "r"(a), "r"(b));
                else asm volatile("madc.lo.cc.u32 %0, %1, %2, %0;" : "+r"(sum[k]) : "r"(a), "r"(b));
                if (k + 1 < DIGITS) asm volatile("madc.hi.cc.u32 %0, %1, %2, %0;" : "+r"(sum[k + 1]) : "r"(a), "r"(b));
            }
        }
        ends[i] = sums[0][DIGITS - 1];
    }
    Word<L> even, odd;
    #pragma unroll
    for (int i = 0; i < L; i++) {
        even.limb[i] = u64(sums[0][2 * i + 1]) << 32 | sums[0][2 * i];
        odd.limb[i] = u64(sums[1][2 * i + 1]) << 32 | sums[1][2 * i];
    }
    return add(even, odd);
}

// How many bits x has below its run of sign bits. For n > 0 of them, 2^(n - 1) <= |x| <= 2^n.
template <int L> __device__ __forceinline__ int significant_bits(const Word<L>& x) {
    const unsigned sign = is_negative(x) ? ~0u : 0u;
    unsigned top = sign;
    int end = 32;
    #pragma unroll
    for (int i = 0; i < 2 * L; i++)
        if (digit(x, i) != sign) top = digit(x, i), end = 32 * (i + 1);
    return end - __clz(top ^ sign);
}

// The factors' lengths decide whether a product fits, but for two totals at the limit. There the magnitude
// is at most 2^W, and one that is too large shows in the wrapped product.
template <int L> __device__ __forceinline__ bool fits(const Word<L>& x, const Word<L>& y, const Word<L>& wrapped) {
    const int bits = significant_bits(x) + significant_bits(y);
    if (bits > 64 * L) return false;
    if (bits < 64 * L - 1 || equal(x, {}) || equal(y, {})) return true;
    return is_negative(wrapped) == (is_negative(x) != is_negative(y)) && !equal(shift(wrapped, 1), {});
}

// False if the product does not fit.
template <int L> __device__ __forceinline__ bool multiply(Word<L>& result, Word<L> x, Word<L> y) {
    if (L == 1) {
        result = {x.limb[0] * y.limb[0]};
        return __mul64hi(x.limb[0], y.limb[0]) == i64(result.limb[0]) >> 63 && result.limb[0] != 1ull << 63;
    }
    unsigned sums[2][2 * L] = {};
    result = add_products(sums, x, y);
    return fits(x, y, result);
}
