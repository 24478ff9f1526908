// Wide words in compiled code. A product that fits has a factor of half a word or less, which spares a
// quarter of the digits' products.

#include "lane.cuh"

template <int L> __device__ __forceinline__ Word<L> choose(bool first, const Word<L>& x, const Word<L>& y) {
    Word<L> word;
    #pragma unroll
    for (int i = 0; i < L; i++) word.limb[i] = first ? x.limb[i] : y.limb[i];
    return word;
}

template <int L> __device__ __forceinline__ Word<L / 2> half(const Word<L>& x, int which) {
    Word<L / 2> word;
    #pragma unroll
    for (int i = 0; i < L / 2; i++) word.limb[i] = x.limb[which * L / 2 + i];
    return word;
}

template <int L> __device__ __forceinline__ unsigned sign_of(const Word<L>& x) { return int(digit(x, 2 * L - 1)) >> 31; }

template <int L> __device__ __forceinline__ bool is_all(const Word<L>& x, unsigned sign) {
    unsigned difference = 0;
    #pragma unroll
    for (int i = 0; i < 2 * L; i++) difference |= digit(x, i) ^ sign;
    return difference == 0;
}

// By digits, each of which is then one funnel shift.
template <int BITS, int L> __device__ __forceinline__ Word<L> shift_by(const Word<L>& x) {
    if (L == 1 || BITS % 32 == 0) return shift(x, BITS);
    const auto moved = [&](int i) { return i < BITS / 32 ? 0 : digit(x, i - BITS / 32); };
    const auto shifted = [&](int i) { return __funnelshift_l(moved(i - 1), moved(i), BITS % 32); };
    Word<L> word;
    #pragma unroll
    for (int i = 0; i < L; i++) word.limb[i] = u64(shifted(2 * i + 1)) << 32 | shifted(2 * i);
    return word;
}

// x + y, where y fits its low SHORT limbs. Above those, y's sign and the carry nearly always cancel.
template <int SHORT, int L> __device__ __forceinline__ Word<L> add_short(Word<L> x, const Word<L>& y) {
    u64 rest = i64(y.limb[SHORT - 1]) >> 63;
    asm volatile("add.cc.u64 %0, %0, %1;" : "+l"(x.limb[0]) : "l"(y.limb[0]));
    #pragma unroll
    for (int i = 1; i < SHORT; i++) asm volatile("addc.cc.u64 %0, %0, %1;" : "+l"(x.limb[i]) : "l"(y.limb[i]));
    asm volatile("addc.u64 %0, %0, 0;" : "+l"(rest));
    // As a loop, which runs once at most, this stays a branch. ptxas would turn an `if` into predicates.
    #pragma unroll 1
    for (; rest != 0; rest &= blockIdx.y) {
        const u64 sign = i64(rest) >> 63;
        asm volatile("add.cc.u64 %0, %0, %1;" : "+l"(x.limb[SHORT]) : "l"(rest));
        #pragma unroll
        for (int i = SHORT + 1; i < L; i++) asm volatile("addc.cc.u64 %0, %0, %1;" : "+l"(x.limb[i]) : "l"(sign));
    }
    return x;
}

// How many bits x has below its run of `sign`, found by halving.
template <int L> __device__ __forceinline__ int length(const Word<L>& x, unsigned sign) {
    if constexpr (L == 1) {
        const bool is_short = digit(x, 1) == sign;
        return (is_short ? 32 : 64) - __clz((is_short ? digit(x, 0) : digit(x, 1)) ^ sign);
    } else {
        const bool is_short = is_all(half(x, 1), sign);
        return (is_short ? 0 : 32 * L) + length(choose(is_short, half(x, 0), half(x, 1)), sign);
    }
}

// Seldom needed. Inlined, it would hold registers all through the product.
template <int L> __device__ __noinline__ bool fits_at_the_limit(const Word<L> (&words)[3]) {
    return fits(words[0], words[1], words[2]);
}

// As `multiply` in words.cuh.
template <int L> __device__ __forceinline__ bool multiply_by_shorter(Word<L>& result, Word<L> x, Word<L> y) {
    if constexpr (L == 1) return multiply(result, x, y);
    else {
        const bool x_may = is_all(half(x, 1), sign_of(x)), y_may = is_all(half(y, 1), sign_of(y));
        if (!x_may && !y_may) return false;
        // If both may, x is passed over when it all but fills its half, which would take the slow way below.
        const bool x_is_short = x_may && (!y_may || (digit(x, L - 1) ^ sign_of(x)) >> 30 == 0);
        const Word<L> longer = choose(x_is_short, y, x);
        const Word<L / 2> low = choose(x_is_short, half(x, 0), half(y, 0));
        const unsigned sign = x_is_short ? sign_of(x) : sign_of(y);

        // A negative factor is `low` less 2^(W/2). So the sums start from -longer, half a word up.
        unsigned sums[2][2 * L] = {};
        #pragma unroll
        for (int i = 0; i < L; i++) sums[0][L + i] = ~digit(longer, i) & sign;
        sums[1][L] = sign & 1;
        result = add_products(sums, low, longer);

        if (length(low, sign) + 32 * L + length(half(longer, 1), sign_of(longer)) < 64 * L - 1) return true;
        const Word<L> words[] = {x, y, result};
        return fits_at_the_limit(words);
    }
}
