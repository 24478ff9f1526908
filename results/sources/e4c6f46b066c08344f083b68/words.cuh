// Words of L limbs in plain C++. A carry is found by comparing a sum with one of its terms.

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
    bool carry = false;
    #pragma unroll
    for (int i = 0; i < L; i++) {
        const u64 sum = x.limb[i] + y.limb[i];
        x.limb[i] = sum + carry;
        carry = sum < y.limb[i] || x.limb[i] < sum;
    }
    return x;
}

template <int L> __device__ __forceinline__ Word<L> negate(Word<L> x) {
    bool carry = true;
    #pragma unroll
    for (int i = 0; i < L; i++) {
        x.limb[i] = ~x.limb[i] + carry;
        carry = carry && x.limb[i] == 0;
    }
    return x;
}

// Schoolbook, on magnitudes. False if the product does not fit.
template <int L> __device__ __forceinline__ bool multiply(Word<L>& result, Word<L> x, Word<L> y) {
    const bool negative = is_negative(x) != is_negative(y);
    if (is_negative(x)) x = negate(x);
    if (is_negative(y)) y = negate(y);
    Word<L> product = {};
    u64 lost = 0, top_of_y = 0;  // the limbs of y that row i would put past the end
    #pragma unroll
    for (int i = 0; i < L; i++) {
        u64 carry = 0;
        #pragma unroll
        for (int j = 0; j < L - i; j++) {
            const u64 low = x.limb[i] * y.limb[j] + carry;
            product.limb[i + j] += low;
            carry = __umul64hi(x.limb[i], y.limb[j]) + (low < carry) + (product.limb[i + j] < low);
        }
        lost |= carry | (x.limb[i] ? top_of_y : 0);
        top_of_y |= y.limb[L - 1 - i];
    }
    result = negative ? negate(product) : product;
    return !lost && !is_negative(product);
}
