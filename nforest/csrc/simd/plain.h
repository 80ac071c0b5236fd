/* Vectors of one lane, in plain C. This file defines what the other instruction sets compute. */

enum { LANES = 1 };
typedef uint32_t Ints; /* as two 16-bit integers, the first is in the low half */
typedef float Floats;
#define ONE_LANE

INLINE int32_t low(Ints a) { return (int16_t)(a & 0xFFFF); }
INLINE int32_t high(Ints a) { return (int16_t)(a >> 16); }
INLINE Ints halves(int32_t first, int32_t second) { return (first & 0xFFFF) | (Ints)second << 16; }

/* 16-bit lanes */
INLINE Ints load8(const int8_t *from) { return halves(from[0], from[1]); }
INLINE Ints load16(const int16_t *from) { return halves(from[0], from[1]); }
INLINE Ints splat_pair(const int16_t *from) { return load16(from); }
INLINE Ints gather_pairs(const int16_t *from, Ints places) { return load16(from + places); }
INLINE Ints add16(Ints a, Ints b) { return halves(low(a) + low(b), high(a) + high(b)); }
INLINE Ints sub16(Ints a, Ints b) { return halves(low(a) - low(b), high(a) - high(b)); }
INLINE Ints mul16(Ints a, Ints b) { return halves(low(a) * low(b), high(a) * high(b)); }
INLINE Ints min16(Ints a, Ints b) { return halves(MIN(low(a), low(b)), MIN(high(a), high(b))); }
INLINE Ints max16(Ints a, Ints b) { return halves(MAX(low(a), low(b)), MAX(high(a), high(b))); }
INLINE Ints pair_products(Ints a, Ints b) {
    return (Ints)(low(a) * low(b)) + (Ints)(high(a) * high(b));
}

/* A pair from each vector in turn. */
INLINE void store_interleaved(int16_t *to, Ints a, Ints b, Ints c, Ints d) {
    const Ints pairs[4] = {a, b, c, d};
    for (int i = 0; i < 4; i++) {
        to[2 * i] = (int16_t)low(pairs[i]);
        to[2 * i + 1] = (int16_t)high(pairs[i]);
    }
}

/* 32-bit lanes */
INLINE Ints splat32(int32_t value) { return (Ints)value; }
INLINE Ints load32(const int32_t *from) { return (Ints)*from; }
INLINE Ints load_widened(const int16_t *from) { return (Ints)*from; }
INLINE void store_narrowed(int16_t *to, Ints a) { *to = (int16_t)a; } /* which must fit */
INLINE void store32(int32_t *to, Ints a) { *to = (int32_t)a; }
INLINE Ints add32(Ints a, Ints b) { return a + b; }
INLINE Ints and32(Ints a, Ints b) { return a & b; }
INLINE Ints or32(Ints a, Ints b) { return a | b; }
INLINE Ints min32(Ints a, Ints b) { return (int32_t)a < (int32_t)b ? a : b; }
INLINE Ints max32(Ints a, Ints b) { return (int32_t)a > (int32_t)b ? a : b; }
INLINE int32_t total32(Ints a) { return (int32_t)a; }
#define SHIFT_LEFT(a, bits) ((a) << (bits))
#define SHIFT_RIGHT(a, bits) ((Ints)((int32_t)(a) >> (bits)))

/* Floats, which are never NaN where they are compared or truncated */
INLINE Floats splatf(float value) { return value; }
INLINE Floats loadf(const float *from) { return *from; }
INLINE void storef(float *to, Floats a) { *to = a; }
INLINE Floats addf(Floats a, Floats b) { return a + b; }
INLINE Floats mulf(Floats a, Floats b) { return a * b; }
INLINE Floats minf(Floats a, Floats b) { return MIN(a, b); }
INLINE Floats maxf(Floats a, Floats b) { return MAX(a, b); }
INLINE Floats rootf(Floats a) { return sqrtf(a); }
INLINE Floats to_floats(Ints a) { return (float)(int32_t)a; }
INLINE Ints truncated(Floats a) { return (Ints)(int32_t)a; }
