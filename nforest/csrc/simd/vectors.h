/* Short vectors, in whichever instruction set the compiler targets. Each gives the same values.
 *
 * `Floats` holds LANES floats. `Ints` holds LANES 32-bit integers or twice as many 16-bit ones,
 * which wrap round. plain.h says what each operation does.
 */

#if defined(NF_PLAIN)
#include "plain.h"
#elif defined(__wasm_simd128__)
#include "wasm.h"
#elif defined(__SSE2__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#include "x86.h"
#elif defined(__aarch64__) && defined(__ARM_NEON) && !defined(__AARCH64EB__)
#include "neon.h"
#else
#include "plain.h"
#endif

#ifndef KEEP_IN_REGISTER
#define KEEP_IN_REGISTER(vector) (void)(vector)
#endif

#ifndef ADD_PRODUCTS
#define ADD_PRODUCTS(sums, a, b) add32(sums, pair_products(a, b))
#endif

#ifndef MOST_PICKED_ROWS
#define MOST_PICKED_ROWS 0
INLINE Ints pick_pairs(const int16_t *from, int pitch, int rows, Ints x, Ints y) {
    return (void)rows, gather_pairs(from, add32(pair_products(y, splat32(pitch)), x));
}
#endif

#ifndef REGISTERS
#define REGISTERS 16
#endif

/* `Narrow` holds up to eight floats, for work that has no more side by side. */
#ifdef NARROW
enum { NARROW_LANES = 8 };
typedef NARROW_FLOATS Narrow;
#define splatn NARROW(set1)
#define loadn NARROW(loadu)
#define storen NARROW(storeu)
#define addn NARROW(add)
#define muln NARROW(mul)
#else
enum { NARROW_LANES = LANES };
typedef Floats Narrow;
#define splatn splatf
#define loadn loadf
#define storen storef
#define addn addf
#define muln mulf
#endif

enum { PADDING = LANES > 8 ? 32 : 16 }; /* rows are filled with zeros to a multiple of this */

static int rounded_up(int count, int multiple) {
    return (count + multiple - 1) / multiple * multiple;
}

static int padded(int count) { return rounded_up(count, PADDING); }

/* Whole numbers from 0 to `most`, even for NaN. */
INLINE Ints rectified(Floats values, float most) {
    return truncated(minf(maxf(values, splatf(0)), splatf(most)));
}
