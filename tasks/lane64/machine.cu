// The reference machine, written to be plainly right: words are arrays of 32-bit digits.
// NVRTC builds it for a GPU and the host's compiler for the CPU, with LIMBS defined.
// One launch is one stage. The lanes' state waits in memory between launches.

#ifndef __CUDACC__
#define __device__
#endif

typedef long long i64;
typedef unsigned long long u64;

enum { HALT, MAT, ADD, MUL, NEG, EQ, LT, JMP, LD, ST, OK, KO, PUT };
enum { RUNNING = -2, AT_BARRIER = -1, PASSED = 0, FAILED = 42, OVERFLOW = 43, OUT_OF_STEPS = 44, FAULT = 45 };
constexpr int DIGITS = 2 * LIMBS;

struct State {
    const i64* code;  // [instruction, 7]
    i64 length, budget, need, work, romlo, romn, staged, lanes;
    u64* memory;  // [word, limb, lane]: the eight registers, then [0, need), then [work, romlo)
    u64* band;    // [word, limb]
    i64* pc;
    i64* steps;
    int* report;
};

struct Word {
    unsigned digit[DIGITS];
};

__device__ Word read(const u64* first, i64 stride) {
    Word word;
    for (int i = 0; i < LIMBS; i++) {
        word.digit[2 * i] = unsigned(first[i * stride]);
        word.digit[2 * i + 1] = unsigned(first[i * stride] >> 32);
    }
    return word;
}

__device__ void write(u64* first, i64 stride, const Word& word) {
    for (int i = 0; i < LIMBS; i++) first[i * stride] = u64(word.digit[2 * i + 1]) << 32 | word.digit[2 * i];
}

__device__ bool is_negative(const Word& x) { return x.digit[DIGITS - 1] >> 31; }

__device__ Word extend(i64 value) {
    Word word;
    for (int i = 0; i < DIGITS; i++) word.digit[i] = unsigned(value >> (i < 2 ? 32 * i : 63));
    return word;
}

__device__ Word shift(const Word& x, int bits) {
    Word word;
    for (int i = 0; i < DIGITS; i++) {
        const int from = i - bits / 32;
        const u64 pair = u64(from >= 0 ? x.digit[from] : 0) << 32 | (from >= 1 ? x.digit[from - 1] : 0);
        word.digit[i] = unsigned(pair << bits % 32 >> 32);
    }
    return word;
}

__device__ Word add(Word x, const Word& y) {
    u64 carry = 0;
    for (int i = 0; i < DIGITS; i++) {
        carry += u64(x.digit[i]) + y.digit[i];
        x.digit[i] = unsigned(carry);
        carry >>= 32;
    }
    return x;
}

__device__ Word negate(Word x) {
    for (int i = 0; i < DIGITS; i++) x.digit[i] = ~x.digit[i];
    return add(x, extend(1));
}

// Negative, zero or positive, as x is below, at or above y.
__device__ int compare(const Word& x, const Word& y) {
    if (is_negative(x) != is_negative(y)) return is_negative(x) ? -1 : 1;
    for (int i = DIGITS - 1; i >= 0; i--)
        if (x.digit[i] != y.digit[i]) return x.digit[i] < y.digit[i] ? -1 : 1;
    return 0;
}

__device__ bool multiply(Word& result, Word x, Word y) {
    const bool negative = is_negative(x) != is_negative(y);
    if (is_negative(x)) x = negate(x);
    if (is_negative(y)) y = negate(y);
    unsigned product[2 * DIGITS] = {};
    for (int i = 0; i < DIGITS; i++) {
        u64 carry = 0;
        for (int j = 0; j < DIGITS; j++) {
            carry += u64(x.digit[i]) * y.digit[j] + product[i + j];
            product[i + j] = unsigned(carry);
            carry >>= 32;
        }
        product[i + DIGITS] = unsigned(carry);
    }
    bool fits = product[DIGITS - 1] >> 31 == 0;
    for (int i = 0; i < DIGITS; i++) {
        fits = fits && product[DIGITS + i] == 0;
        result.digit[i] = product[i];
    }
    if (negative) result = negate(result);
    return fits;
}

__device__ u64* own_word(const State& s, i64 lane, i64 index) { return s.memory + index * LIMBS * s.lanes + lane; }

__device__ int access(const State& s, i64 lane, i64 address, bool storing, Word& word) {
    u64* place;
    i64 stride = s.lanes;
    const bool shared = address >= s.romlo && address - s.romlo < s.romn;
    if (address >= 0 && address < s.need) place = own_word(s, lane, 8 + address);
    else if (address >= s.work && address < s.romlo) place = own_word(s, lane, 8 + s.need + (address - s.work));
    else if (shared && (s.staged || !storing)) place = s.band + (address - s.romlo) * LIMBS, stride = 1;
    else return FAULT;
    if (storing) write(place, stride, word);
    else word = read(place, stride);
    return storing && shared ? AT_BARRIER : RUNNING;
}

__device__ int step(const State& s, i64 lane, Word* r, i64& pc, i64& steps) {
    if (steps == s.budget) return OUT_OF_STEPS;
    steps += 1;
    if (pc < 0 || pc >= s.length) return FAULT;
    const i64* fields = s.code + 7 * pc;
    const i64 op = fields[0], im = fields[6];
    const int a = fields[1], b = fields[2], c = fields[3], sb = fields[4], sc = fields[5];
    const i64 here = pc++, address = i64(u64(r[b].digit[1]) << 32 | r[b].digit[0]);
    switch (op) {
        case MAT: r[a] = extend(im); break;
        case ADD: r[a] = add(shift(r[b], sb), shift(r[c], sc)); break;
        case MUL: return multiply(r[a], r[b], r[c]) ? RUNNING : OVERFLOW;
        case NEG: r[a] = negate(r[b]); break;
        case EQ: if (compare(shift(r[b], sb), shift(r[c], sc)) == 0) pc = here + im; break;
        case LT: if (compare(shift(r[b], sb), shift(r[c], sc)) < 0) pc = here + im; break;
        case JMP: pc = here + im; break;
        case LD: return access(s, lane, address, false, r[a]);
        case ST: return access(s, lane, address, true, r[c]);
        case OK: return PASSED;
        case KO: return FAILED;
        case PUT: break;
        default: return FAULT;
    }
    return RUNNING;
}

__device__ void run_lane(const State& s, i64 lane) {
    if (s.report[lane] != AT_BARRIER) return;
    Word r[8];
    for (int i = 0; i < 8; i++) r[i] = read(own_word(s, lane, i), s.lanes);
    i64 pc = s.pc[lane], steps = s.steps[lane];
    int report;
    do report = step(s, lane, r, pc, steps);
    while (report == RUNNING);
    for (int i = 0; i < 8; i++) write(own_word(s, lane, i), s.lanes, r[i]);
    s.pc[lane] = pc, s.steps[lane] = steps, s.report[lane] = report;
}

#ifdef __CUDACC__
extern "C" __global__ void run_stage(State s) {
    const i64 lane = i64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (lane < s.lanes) run_lane(s, lane);
}
#else
extern "C" void run_stage(const State* s) {
    for (i64 lane = 0; lane < s->lanes; lane++) run_lane(*s, lane);
}
#endif
