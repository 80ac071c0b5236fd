/* Small arithmetic that every part uses. */

#if defined(__GNUC__)
#define INLINE static inline __attribute__((always_inline, unused))
#define RESTRICT __restrict__
#define ALIGNED __attribute__((aligned(64)))
#define UNROLLED _Pragma("GCC unroll 8")
#else
#define INLINE static inline
#define RESTRICT
#define ALIGNED
#define UNROLLED
#endif

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "compile nforest.c without -ffast-math, which would remove its checks for NaN"
#endif

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Within the bound, even for NaN. */
INLINE double clipped(double value, double bound) {
    return value > -bound ? MIN(value, bound) : -bound;
}

INLINE ptrdiff_t clamped(int64_t place, int last) {
    return (ptrdiff_t)(place < 0 ? 0 : MIN(place, last));
}

/* 16.16 fixed point. */
INLINE int64_t fixed(double value, double bound) {
    return (int64_t)floor(clipped(value, bound) * 65536 + 0.5);
}

INLINE float sigmoid(double logit) { return (float)(1 / (1 + exp(-logit))); }

INLINE double logit_of(double probability) {
    if (probability == 0 || probability == 1) return probability == 0 ? -HUGE_VAL : HUGE_VAL;
    return log(probability / (1 - probability));
}

/* Two 16-bit integers as they lie in memory. */
INLINE int32_t pair_at(const int16_t *from) {
    int32_t pair;
    memcpy(&pair, from, sizeof pair);
    return pair;
}

/* Ask for a byte that will be read soon, as a model is larger than the nearest caches. It may lie
 * past the end of its array. */
INLINE void prefetch_ahead(const void *from, ptrdiff_t bytes) {
#if defined(__GNUC__) && !defined(__wasm__)
    __builtin_prefetch((const void *)((uintptr_t)from + (uintptr_t)bytes));
#else
    (void)from, (void)bytes;
#endif
}

INLINE void prefetch(const void *first, int count) {
    for (int i = 0; i < count; i += 64) prefetch_ahead(first, i);
}
