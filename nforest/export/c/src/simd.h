/* Short vectors, in whichever instruction set the compiler targets. Each gives the same values.
 *
 * `Floats` holds LANES floats. `Ints` holds LANES 32-bit integers or twice as many 16-bit ones,
 * which wrap round. simd_plain.h says what each operation does.
 */

#if defined(NF_PLAIN)
#include "simd_plain.h"
#elif defined(__wasm_simd128__)
#include "simd_wasm.h"
#elif defined(__SSE2__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#include "simd_x86.h"
#elif defined(__aarch64__) && defined(__ARM_NEON) && !defined(__AARCH64EB__)
#include "simd_neon.h"
#else
#include "simd_plain.h"
#endif

#ifndef KEEP_IN_REGISTER
#define KEEP_IN_REGISTER(vector) (void)(vector)
#endif

#ifndef ADD_PRODUCTS
#define ADD_PRODUCTS(sums, a, b) add32(sums, pair_products(a, b))
#endif

enum { PADDING = 16 }; /* rows of weights are filled with zeros to a multiple of this */

static int rounded_up(int count, int multiple) {
    return (count + multiple - 1) / multiple * multiple;
}

static int padded(int count) { return rounded_up(count, PADDING); }

/* int8 weights times int16 values. `count` is padded. */
INLINE int32_t dot(const int8_t *weights, const int16_t *values, int count) {
    Ints sums = splat32(0);
    for (int i = 0; i < count; i += PADDING)
        for (int j = i; j < i + PADDING; j += 2 * LANES)
            sums = add32(sums, pair_products(load8(weights + j), load16(values + j)));
    return total32(sums);
}

/* A vector times a matrix of `count` rows. `pitch` is padded. */
static void combine(const float *vector, int count, const float *matrix, int pitch, float *out) {
    for (int column = 0; column < pitch; column += 2 * LANES) {
        Floats first = splatf(0), second = first;
        for (int row = 0; row < count; row++) {
            const float *values = matrix + (size_t)row * pitch + column;
            first = addf(first, mulf(loadf(values), splatf(vector[row])));
            second = addf(second, mulf(loadf(values + LANES), splatf(vector[row])));
        }
        storef(out + column, first);
        storef(out + column + LANES, second);
    }
}

/* Whole numbers from 0 to `most`. */
INLINE Ints rectified(Floats values, float most) {
    return truncated(minf(maxf(values, splatf(0)), splatf(most)));
}
